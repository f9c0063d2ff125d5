"""Whole jobs, from file to file."""

import json
import os
import pty
import subprocess
from pathlib import Path

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image
from scipy import ndimage
from skimage.metrics import peak_signal_noise_ratio, structural_similarity


def read(path):
    return np.asarray(Image.open(path))


@pytest.fixture
def blurred(photo):
    values = ndimage.gaussian_filter(photo.astype(float), (1.5, 1.5, 0), mode="mirror")
    values = (values + np.random.default_rng(0).normal(0, 0.01 * 255, values.shape)).round().clip(0, 255).astype("u1")
    Image.fromarray(values).save("blurred.png")
    return values


def test_deblurring_needs_nothing_but_the_kernel(pellucid, photo, blurred):
    line = json.loads(pellucid("restore", "blurred.png", "--blur", "gaussian:1.5", "-o", "out.png", "--json").stdout)
    assert peak_signal_noise_ratio(photo, read("out.png")) > peak_signal_noise_ratio(photo, blurred) + 1.5
    assert line["noise"] == pytest.approx(0.01, rel=0.25)
    assert line["verdict"] == "ok" and 1 <= line["calls"] <= 10 and line["seconds"] > 0


def test_the_same_bytes_with_any_number_of_threads(pellucid, blurred):
    for threads in 1, 2, 5:
        pellucid("restore", "blurred.png", "--blur", "gaussian:1.5", "--threads", threads, "-o", f"{threads}.npy")
    assert Path("1.npy").read_bytes() == Path("2.npy").read_bytes() == Path("5.npy").read_bytes()


def test_opacity_is_carried_along(pellucid, photo):
    Image.fromarray(np.dstack([photo, photo[::-1, :, 0]])).save("in.png")
    pellucid("restore", "in.png", "--noise", 0.05, "-o", "out.png")
    assert_array_equal(read("out.png")[..., 3], photo[::-1, :, 0])


def test_crop_and_scale(pellucid, photo):
    pellucid("restore", "photo.png", "--crop", "20,10,16,12", "--scale", 2, "-o", "out.png")
    assert np.abs(np.asarray(Image.open("out.png").reduce(2), float) - photo[10:22, 20:36]).mean() < 4


def test_each_page_is_restored_as_if_alone(pellucid, photo):
    pages = photo[:24, :24].transpose(2, 0, 1).astype("u2") * 257
    tifffile.imwrite("stack.tif", pages, photometric="minisblack")
    tifffile.imwrite("last.tif", pages[2])
    done = pellucid("restore", "stack.tif", "--noise", 0.02, "-o", "stack-out.tif", "--json")
    pellucid("restore", "last.tif", "--noise", 0.02, "-o", "last-out.tif")
    assert [json.loads(line)["page"] for line in done.stdout.splitlines()] == [1, 2, 3]
    assert_array_equal(tifffile.imread("stack-out.tif")[2], tifffile.imread("last-out.tif"))


def test_bounds_hold_the_truth_at_the_stated_level(pellucid, photo, blurred, calibration):
    line = "restore blurred.png --blur gaussian:1.5 -o out.npy --lower lower.npy --upper upper.npy --calibration"
    pellucid.refuses(*line.split(), "photo.png", says="photo.png")
    for level in 0.5, 0.9:
        pellucid(*line.split(), calibration, "--level", level)
        held = (np.load("lower.npy") <= photo / 255) & (photo / 255 <= np.load("upper.npy"))
        assert held.mean() == pytest.approx(level, abs=0.07)


def test_samples_are_numbered_and_differ(pellucid, blurred):
    pellucid(*"restore blurred.png --blur gaussian:1.5 --crop 0,0,16,16 --samples 2 -o out.png".split())
    assert len({read(name).tobytes() for name in ("out.png", "out-1.png", "out-2.png")}) == 3


def test_the_residual_of_denoising_is_what_was_removed(pellucid, photo):
    pellucid(*"restore photo.png --noise 0.05 -o out.npy --residual residual.npy".split())
    assert np.abs(np.load("residual.npy") - (photo / 255 - np.load("out.npy"))).max() < 1e-4


def test_a_terminal_gets_a_bar_with_the_time_left(pellucid, blurred):
    ours, theirs = pty.openpty()
    line = "restore blurred.png --blur gaussian:1.5 --preset paper --calls 100000 -o out.png"
    with subprocess.Popen([pellucid.path, *line.split()], stderr=theirs) as process:
        os.close(theirs)
        shown = b""
        while b" left" not in shown:
            shown += os.read(ours, 1000)
        process.kill()
    assert b"of 100000 calls" in shown and not Path("out.png").exists()


def test_compare_agrees_with_scikit_image_across_formats(pellucid, photo, blurred):
    np.save("blurred.npy", blurred / 255)
    scores = json.loads(pellucid("compare", "blurred.npy", "photo.png", "--json").stdout)
    assert scores["psnr"] == pytest.approx(peak_signal_noise_ratio(photo, blurred), abs=1e-4)
    assert scores["ssim"] == pytest.approx(structural_similarity(photo, blurred, channel_axis=2), abs=1e-4)
    assert "inf dB" in pellucid("compare", "photo.png", "photo.png").stdout


def test_info_follows_the_cap_on_the_instruction_set(pellucid):
    assert json.loads(pellucid("info", "--json", env={"PELLUCID_ISA": "portable"}).stdout)["kernels"] == "portable"


def test_the_manual_has_every_option(pellucid):
    manual = (Path(__file__).resolve().parents[2] / "docs" / "command-line.md").read_text()
    for command in "restore", "degrade", "compare":
        text = pellucid(command, "--help").stdout
        assert f"  pellucid {command} " in text
        options = {word for line in text.splitlines() if line.startswith("  -") for word in line.split()[:2]}
        assert [word for word in options if word.startswith("--") and word not in manual] == []


def test_a_white_frame_in_a_jpeg_is_no_part_of_the_blur(pellucid, photo):
    scene = np.tile(photo, (3, 3, 1)).astype(float) * 0.7
    soft = ndimage.gaussian_filter(scene, (2, 2, 0)) + np.random.default_rng(0).normal(0, 2, scene.shape)
    framed = np.pad(soft.clip(0, 255).astype("u1"), ((27, 21), (13, 19), (0, 0)), constant_values=255)
    Image.fromarray(framed).save("framed.jpg", quality=85)
    done = pellucid("restore", "framed.jpg", "--blur", "gaussian:2", "-o", "out.png", "--json")
    outside = np.pad(np.zeros(scene.shape, bool), ((27, 21), (13, 19), (0, 0)), constant_values=True)
    assert_array_equal(read("out.png")[outside], read("framed.jpg")[outside])
    assert json.loads(done.stdout)["noise"] < 0.03
