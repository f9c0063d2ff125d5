"""Priors by name, from a cache like the one that the command line fills. No test here may download."""

import pickle
import sys

import numpy as np
import pellucid
import pytest
from pellucid._hub import locate_prior

hub = pytest.importorskip("huggingface_hub")
COMMIT = "c0" * 20


@pytest.fixture
def remote(tmp_path, monkeypatch):
    """The hub's files, by repository and name. Its `requests` are those that were asked for."""

    class Remote(dict):
        requests = []

    def download(repo, file):
        files.requests.append(file)
        folder = tmp_path / "cache" / f"models--{repo.replace('/', '--')}"
        path = folder / ("snapshots" if (repo, file) in files else ".no_exist") / COMMIT / file
        for written, content in (folder / "refs/main", COMMIT.encode()), (path, files.get((repo, file), b"")):
            written.parent.mkdir(parents=True, exist_ok=True)
            written.write_bytes(content)
        (folder / "snapshots" / COMMIT).mkdir(parents=True, exist_ok=True)
        if (repo, file) not in files:
            raise hub.utils.EntryNotFoundError(file)
        return path

    files = Remote()
    monkeypatch.setattr(hub, "hf_hub_download", download)
    monkeypatch.setattr(hub.constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
    return files


def test_one_file_of_a_repository_is_a_prior(remote, root, blurred):
    weights = root / "tests/models/files/drunet.pt"
    remote["maker/net", "small.pt"] = weights.read_bytes()
    by_name, by_path = (pellucid.restore(blurred, noise=0.1, prior=p).image for p in ("maker/net/small.pt", weights))
    np.testing.assert_array_equal(by_name, by_path)


def test_a_pickled_prior_does_not_depend_on_the_working_folder(remote, root, tmp_path, blurred):
    remote["deepinv/diffunet", "diffusion_ffhq_10m.pt"] = (root / "assets/builtin.safetensors").read_bytes()
    (tmp_path / "ffhq").mkdir()  # The data set, as a researcher would have it.
    (tmp_path / "config.json").write_text("{}")
    prior = pellucid.Prior("ffhq", config="config.json")
    (tmp_path / "config.json").unlink()
    copy = pickle.loads(pickle.dumps(prior))
    np.testing.assert_array_equal(*(pellucid.restore(blurred, noise=0.1, prior=p).image for p in (prior, copy)))


def test_a_pipeline_is_fetched_once(remote):
    wanted = [
        "model_index.json",
        "unet/config.json",
        "scheduler/scheduler_config.json",
        "unet/diffusion_pytorch_model.bin",
    ]
    remote.update({("maker/net", file): b"{}" for file in [*wanted, "vae/config.json"]})
    path = locate_prior("maker/net")
    assert path.endswith(wanted[-1]) and set(wanted) <= set(remote.requests)
    remote.requests.clear()
    assert locate_prior("maker/net") == path and not remote.requests


@pytest.mark.parametrize("name", ["weights/mine", "other/mine.pt", "../mine", "mine"])
def test_a_mistyped_path_is_not_sent_to_the_hub(remote, tmp_path, name):
    (tmp_path / "weights").mkdir()
    with pytest.raises(FileNotFoundError, match="prior"):
        pellucid.Prior(name)
    assert not remote.requests


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    with pytest.raises(ImportError, match=r"pellucid\[hub\]"):
        pellucid.Prior("ffhq")
