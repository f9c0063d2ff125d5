"""Bounds from the built-in calibration, on a picture that it has not seen, and from one's own."""

import json
from pathlib import Path

import numpy as np
import pytest
from conftest import ROOT
from PIL import Image


@pytest.fixture
def cat(pellucid):
    pixels = np.asarray(Image.open(ROOT / "demo" / "chelsea.png").convert("RGB"))[60:156, 130:258].copy()
    Image.fromarray(pixels).save("cat.png")
    return pixels


def read(name):
    return np.load(name) if name.endswith(".npy") else np.asarray(Image.open(name))


def bounds(pellucid, source, *options, suffix="png"):
    lower, upper = f"lower.{suffix}", f"upper.{suffix}"
    pellucid("restore", source, *options, "-o", f"x.{suffix}", "--lower", lower, "--upper", upper)
    assert np.all(read(lower) <= read(f"x.{suffix}")) and np.all(read(f"x.{suffix}") <= read(upper))
    return read(lower).astype(float), read(upper).astype(float)


def held(truth, lower, upper):
    return np.mean((lower <= truth) & (truth <= upper))


@pytest.mark.parametrize("problem", [("--blur", "gaussian:1.5", "--noise", 0.02), ("--scale", 2, "--noise", 0.01)])
def test_the_built_in_calibration_fits_the_built_in_prior(pellucid, cat, problem):
    pellucid("degrade", "cat.png", *problem, "-o", "y.png")
    assert 0.82 < held(cat, *bounds(pellucid, "y.png", *problem)) < 0.96


def test_without_noise_only_the_hole_is_in_doubt(pellucid, cat):
    hole = np.zeros(cat.shape[:2], bool)
    hole[20:44, 84:116] = True
    np.save("hole.npy", hole)
    lower, upper = bounds(pellucid, "cat.png", "--mask", "hole.npy", "--noise", 0)
    assert np.array_equal(lower[~hole], cat[~hole]) and np.array_equal(upper[~hole], cat[~hole])
    assert held(cat[hole], lower[hole], upper[hole]) > 0.7
    assert (upper - lower)[28:36, 92:108].mean() > (upper - lower)[20, 84:116].mean()


def test_faint_noise_that_was_not_stated_still_counts(pellucid):
    truth = np.tile(np.linspace(0.2, 0.8, 64, dtype=np.float32), (64, 1))
    np.save("y.npy", truth + np.random.default_rng(0).normal(0, 0.005, truth.shape))
    np.save("hole.npy", np.pad(np.ones((4, 4), bool), 30))
    assert 0.85 < held(truth, *bounds(pellucid, "y.npy", "--mask", "hole.npy", suffix="npy")) < 0.95


@pytest.fixture
def grains(pellucid):
    """Nothing like photographs: the prior takes their grain for noise, and errs by more than it expects."""
    pictures = np.random.default_rng(0).normal(0.5, 0.05, (5, 48, 48)).astype(np.float32)
    Path("grains").mkdir()
    for i, picture in enumerate(pictures[1:]):
        np.save(f"grains/{i}.npy", picture)
    np.save("truth.npy", pictures[0])
    return pictures[0]


def test_calibrating_on_ones_own_kind_of_image(pellucid, grains):
    problem = ("--scale", 2, "--noise", 0.02)
    pellucid("calibrate", "grains", *problem, "--trials", 4, "-o", "grains.json")
    assert json.loads(Path("grains.json").read_text())["version"] == 2
    pellucid("degrade", "truth.npy", *problem, "-o", "y.npy")
    own = ("--calibration", "grains.json")
    assert held(grains, *bounds(pellucid, "y.npy", *problem, suffix="npy")) < 0.8
    assert 0.85 < held(grains, *bounds(pellucid, "y.npy", *problem, *own, suffix="npy")) < 0.95
    outputs = ("-o", "a.npy", "--lower", "b.npy")
    pellucid.refuses("restore", "y.npy", "--scale", 2, "--noise", 0.2, *own, *outputs, says="for this problem")


def test_calibrate_refuses_before_it_works(pellucid, grains):
    pellucid.refuses("calibrate", "grains", "-o", "grains/0.npy", says="0.npy")
    pellucid.refuses("calibrate", "grains", "-o", "nowhere/c.json", says="nowhere/c.json")
    np.save("grains/0.npy", grains[:8])
    pellucid.refuses("calibrate", "grains", "-o", "c.json", says=["0.npy", "too small"])
    Path("grains/0.npy").unlink()
    pellucid.refuses("calibrate", "grains", "-o", "c.json", says="at least 4 pictures")
