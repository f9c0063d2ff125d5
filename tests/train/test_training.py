"""What train/ writes is a prior, and the library computes with it what PyTorch does: `make test-python`."""

import os
import subprocess
import sys
from pathlib import Path

import pellucid
import pytest
import torch
from PIL import Image

ROOT = Path(__file__).resolve().parents[2]
BUILTIN = ROOT / "assets/builtin.safetensors"
sys.path.insert(0, str(ROOT / "train"))

import network  # noqa: E402
import schedule  # noqa: E402
import synthetic  # noqa: E402
from pictures import CROP  # noqa: E402
from problems import Problems  # noqa: E402

import operators  # noqa: E402
import train  # noqa: E402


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
        wanted = (network.denoise(weights, 2 * y - 1, torch.tensor([2 * sd])) + 1) / 2
        torch.testing.assert_close(
            pellucid.restore(y, noise=sd, range=(0, 1), prior=prior).image, wanted, rtol=0, atol=1e-4
        )


def assert_deblurs_as_pytorch(path):
    weights, text = network.read_prior(path)
    truth, sd = 2 * drawn(1) - 1, 0.02
    kernel = operators.shakes(1)
    transfer = operators.transfer_of(kernel)
    y = torch.fft.irfft2(transfer * torch.fft.rfft2(truth)) + 2 * sd * torch.randn_like(truth)
    no, everywhere = torch.zeros(1, 1, 1, 1, dtype=torch.bool), torch.ones(1, 1, CROP, CROP)
    sigma = torch.full((1, 1, 1, 1), 2 * sd)
    problem = Problems(truth, no, no, no, transfer, everywhere, everywhere, transfer.abs() ** 2, sigma, y, y)
    wanted = schedule.sample(weights, schedule.from_text(text)[:1], [6], problem)

    given = {"noise": sd, "range": (-1, 1), "boundary": "periodic", "light": "stored", "precision": "exact"}
    got = pellucid.restore(y, torch.fft.fftshift(kernel[0]), prior=path, **given).image
    assert (got - wanted).square().mean().sqrt() < 2e-3  # The library takes the strength from one random draw.


def test_training_on_from_the_builtin_prior(run, pictures):
    path = run("--start", BUILTIN, "--rate", 20)
    (before, their_schedule), (after, our_schedule) = network.read_prior(BUILTIN), network.read_prior(path)
    assert all((after[name] != before[name]).any() for name in before) and our_schedule != their_schedule
    assert_denoises_as_pytorch(path)
    assert_deblurs_as_pytorch(path)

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
