"""What train/ writes is a prior, and the library computes with it what PyTorch does: `make test-python`."""

import io
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pellucid
import pytest
import tifffile
import torch
from PIL import Image, ImageFilter

ROOT = Path(__file__).resolve().parents[2]
BUILTIN = ROOT / "assets/builtin.safetensors"
sys.path.insert(0, str(ROOT / "train"))

import estimators  # noqa: E402
import gather  # noqa: E402
import jpeg  # noqa: E402
import margin  # noqa: E402
import network  # noqa: E402
import pack  # noqa: E402
import schedule  # noqa: E402
import synthetic  # noqa: E402
from hints import Hint, Noise  # noqa: E402
from pictures import CROP, read_picture  # noqa: E402
from problems import Problems, filtered  # noqa: E402
from sensors import decode, encode  # noqa: E402

import operators  # noqa: E402
import train  # noqa: E402

LAST = Hint.none(1).telling(last=torch.ones(1, 1, 1, 1))


def drawn(count):
    """On [0, 1], and of full contrast: the library would scale a faint picture up for the prior."""
    torch.manual_seed(0)
    planes = synthetic.random_field(torch.full((3 * count, 1, 1, 1), 6), CROP)
    return synthetic.dead_leaves(0.5 + 0.25 * planes.view(count, 3, CROP, CROP))


@pytest.fixture
def pictures(tmp_path):
    folder = tmp_path / "pictures"
    folder.mkdir()
    for i, x in enumerate(drawn(4)):
        Image.fromarray((255 * x).byte().permute(1, 2, 0).numpy()).save(folder / f"{i}.png")
    return folder


@pytest.fixture
def run(monkeypatch, pictures, tmp_path):
    """train.py for one step of each stage, with one problem for each schedule."""
    for key in schedule.SCHEDULES:
        monkeypatch.setitem(schedule.SCHEDULES, key, 2 if key == ("mask", 6) else 1)

    def run(*options):
        words = [pictures, "-o", tmp_path / "mine.safetensors", "--minutes", 1e-6, *options]
        monkeypatch.setattr(sys, "argv", ["train.py", *map(str, words)])
        train.main()
        return tmp_path / "mine.safetensors"

    return run


def assert_denoises_as_pytorch(path):
    weights, prior = network.read_prior(path)[0], pellucid.Prior(path, precision="exact")
    for sd in 0.01, 0.1, 0.5:
        y = drawn(1) + sd * torch.randn(1, 3, CROP, CROP)
        wanted = (network.denoise(weights, 2 * y - 1, torch.tensor([2 * sd]), LAST) + 1) / 2
        torch.testing.assert_close(
            pellucid.restore(y, noise=sd, range=(0, 1), channels="rgb", prior=prior).image, wanted, rtol=0, atol=1e-4
        )


def difference_in_deblurring(path, boundary="periodic", light="stored"):
    """Relative to the error. The kernel fills the margin, so that the library's scene is the crop."""
    weights, text = network.read_prior(path)
    truth, sd, framed, edge = 2 * drawn(1) - 1, 0.006, boundary == "unknown", margin.REACH
    kernel = operators.trails(torch.linspace(0, 1, 64).expand(1, 2, -1), torch.tensor(44.0), torch.ones(1, 1, 1))
    transfer = operators.transfer_of(kernel)
    blurred = filtered(truth, transfer) if light == "stored" else encode(filtered(decode(truth), transfer))
    kept = (margin.inside() | (not framed)).float()[None, None]
    y = kept * (blurred + 2 * sd * torch.randn_like(truth))
    no, zero = torch.zeros(1, 1, 1, 1, dtype=torch.bool), torch.zeros(1, 1, 1, 1)
    kinds = no, no, no | framed, no | (light == "linear")
    noise = zero + 2 * sd, zero, zero, Hint.none(1)
    guess = margin.reflect(y) if framed else y
    problem = Problems(truth, *kinds, transfer, kept, kept, transfer.abs() ** 2, *noise, y, guess)
    frame = np.s_[..., edge:-edge, edge:-edge] if framed else np.s_[...]
    wanted = schedule.sample(weights, schedule.from_text(text)[:1], [6], problem)[frame]

    given = {"noise": sd, "range": (-1, 1), "boundary": boundary, "light": light, "precision": "exact"}
    got = pellucid.restore(y[frame], torch.fft.fftshift(kernel[0]), prior=path, **given).image
    return (got - wanted).square().mean().sqrt() / (wanted - truth[frame]).square().mean().sqrt()


@pytest.mark.parametrize(
    ("boundary", "light", "most"),
    [("periodic", "stored", 0.03), ("unknown", "stored", 0.1), ("periodic", "linear", 0.15)],
)
def test_training_solves_as_the_library_does(boundary, light, most):
    """The library takes the operator's strength from one random draw, and damps with a box in place of the kernel."""
    assert difference_in_deblurring(BUILTIN, boundary, light) < most


def test_the_simulated_jpeg_is_pillow_s():
    picture = (255 * drawn(1)[0]).round().byte().permute(1, 2, 0).numpy()
    Image.fromarray(picture).save(file := io.BytesIO(), "JPEG", quality=30)
    saved = Image.open(file)
    tables = torch.tensor([saved.quantization[i] for i in (0, 1)]).view(1, 2, 8, 8) * 2 / 255
    x, theirs = (torch.tensor(np.asarray(p)).permute(2, 0, 1)[None] / 127.5 - 1 for p in (picture, saved))
    ours = jpeg.compress(x, tables, torch.tensor(True)).clamp(-1, 1)
    assert (ours - theirs).std() < 0.3 * (x - theirs).std()


def test_the_library_tells_the_network_of_a_jpeg_as_training_does():
    Image.fromarray((255 * drawn(1)[0, 0]).byte().numpy()).save(file := io.BytesIO(), "JPEG", quality=15)
    saved = Image.open(file)
    y = torch.tensor(np.asarray(saved)).expand(1, 3, -1, -1) / 127.5 - 1
    noise = Noise.white(torch.full((1, 1, 1, 1), 0.003))
    noise.jpeg[:, :1] = jpeg.typical_steps(torch.tensor(saved.quantization[0]).view(1, 1, 8, 8) * 2 / 255)
    hint = noise.hint().telling(last=torch.ones(1, 1, 1, 1))
    wanted = network.denoise(network.read_prior(BUILTIN)[0], y, noise.total().flatten(), hint).mean(1)[0]
    got = torch.tensor(np.asarray(pellucid.restore(saved).image)) / 127.5 - 1
    assert (got - wanted).std() < 0.25 * (y[0, 0] - wanted).std()


def test_pictures_are_read_at_their_full_depth(tmp_path):
    values = np.arange(3 * CROP * CROP, dtype=np.uint16).reshape(CROP, CROP, 3)
    for name, stored in ("a.tif", values), ("b.tif", values.astype(np.float32) - 7):
        tifffile.imwrite(tmp_path / name, stored, photometric="rgb")
        np.testing.assert_allclose(read_picture(tmp_path / name), values / values.max(), atol=1e-7)


def test_a_collection_gives_only_the_pictures_that_were_used(tmp_path, monkeypatch, capsys):
    origin = tmp_path / "origin/google/dreambooth"
    for name in "backpack", "stranger":
        (origin / "dataset" / name).mkdir(parents=True)
        Image.new("RGB", (1024, 768)).save(origin / "dataset" / name / "00.jpg")
    for words in "init -q", "add .", "-c user.name=test -c user.email=test@example.org commit -qm pictures":
        subprocess.run(["git", *words.split()], cwd=origin, check=True)
    monkeypatch.setattr(gather, "GITHUB", f"file://{tmp_path}/origin/")
    gather.gather_collection("dreambooth", tmp_path, tmp_path / "work")
    assert {p.name: Image.open(p).size for p in (tmp_path / "dreambooth").iterdir()} == {"backpack-00.jpg": (512, 384)}
    assert "157 of the pictures" in capsys.readouterr().out


def test_screening_shrinks_only_soft_pictures():
    squares = np.random.default_rng(0).integers(0, 256, (8, 8, 3), np.uint8)
    sharp = Image.fromarray(squares).resize((600, 600), Image.Resampling.NEAREST)
    assert pack.screened(sharp).size == sharp.size
    assert pack.screened(sharp.filter(ImageFilter.GaussianBlur(1))).width < 0.75 * sharp.width


def test_the_estimators_train_on(run):
    before = network.read_tensors(shipped := ROOT / "assets/estimators.safetensors")[0]
    after, metadata = network.read_tensors(run("--estimators", "--start", shipped, "--rate", 20))
    assert metadata == estimators.HEADER and all((after[name] != before[name]).any() for name in before)


def test_training_on_from_the_builtin_prior(run, pictures):
    path = run("--start", BUILTIN, "--rate", 20)
    (before, their_schedule), (after, our_schedule) = network.read_prior(BUILTIN), network.read_prior(path)
    assert all((after[name] != before[name]).any() for name in before) and our_schedule != their_schedule
    assert_denoises_as_pytorch(path)
    assert difference_in_deblurring(path) < 0.03

    y = drawn(1) + 0.05 * torch.randn(1, 3, CROP, CROP)
    with pytest.raises(ValueError, match="calibrat"):  # Those of the built-in prior belong to other weights.
        pellucid.restore(y, noise=0.05, prior=path, bounds=True)
    program = os.environ.get("PELLUCID_PROGRAM", ROOT / "build/pellucid")
    options = [path, "--pictures", pictures, "--trials", "16", "--program", program]
    subprocess.run([sys.executable, ROOT / "train/calibrate.py", *options], check=True)
    result = pellucid.restore(y, noise=0.05, prior=path, bounds=True)
    assert (result.lower < result.upper).all()


def test_a_stopped_run_resumes_but_not_into_another(run, monkeypatch, capsys):
    def stop(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(SystemExit, match="stopped"):
        patch.setattr(train.RestorationLoss, "__call__", stop)
        run()
    with pytest.raises(SystemExit, match="from random weights; remove it"):
        run("--start", BUILTIN)
    path = run()
    assert "at 40%" in capsys.readouterr().out
    assert [file.name for file in path.parent.glob("mine*")] == [path.name]
    assert_denoises_as_pytorch(path)
