"""--blur-grid, --only and random-turn, through files."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image


def psnr(a, b):
    return -10 * np.log10(np.mean((np.asarray(a, float) - np.asarray(b, float)) ** 2) / 255**2)


def test_each_tile_of_a_mosaic_acts_at_the_centre_of_its_cell(pellucid):
    kernels = np.random.default_rng(0).random((2, 3, 3, 3)) + 1
    kernels /= kernels.sum((2, 3), keepdims=True)
    np.save("mosaic.npy", np.block([list(row) for row in kernels]))
    x = np.random.default_rng(1).random((30, 45))
    np.save("x.npy", x)
    pellucid(*"degrade x.npy --blur mosaic.npy --blur-grid 3x2 -o y.npy".split())
    pellucid(*"degrade x.npy --blur mosaic.npy --blur-grid 3x2 --crop 16,3,29,27 -o part.npy".split())
    y = np.load("y.npy").squeeze()
    for row, column in np.ndindex(2, 3):
        top, left = 15 * row + 7, 15 * column + 7
        around = x[top - 1 : top + 2, left - 1 : left + 2]
        assert y[top, left] == pytest.approx((around[::-1, ::-1] * kernels[row, column]).sum(), abs=1e-5)
    assert np.load("part.npy").squeeze()[1:, 1:] == pytest.approx(y[4:, 17:], abs=1e-5)


def test_a_drawn_turn_is_saved_as_the_mosaic_that_removes_it(pellucid, photo):
    said = pellucid(*"degrade photo.png --blur random-turn --noise 0.003 --save-kernel k.npy -o y.png --json".split())
    grid = json.loads(said.stdout)["blur_grid"]
    pellucid("restore", "y.png", *"--blur k.npy -o x.png --report x.html --blur-grid".split(), grid)
    assert psnr(Image.open("x.png"), photo) > psnr(Image.open("y.png"), photo) + 4
    assert "alt='blur map'" in Path("x.html").read_text()


def test_only_the_masked_part_changes(pellucid, photo):
    mask = np.zeros(photo.shape[:2], np.uint8)
    mask[:, 24:32], mask[:, 32:] = 128, 255
    Image.fromarray(mask).save("mask.png")
    pellucid(*"degrade photo.png --blur disk:3 -o all.png".split())
    pellucid(*"degrade photo.png --blur disk:3 --only mask.png -o y.png".split())
    pellucid(*"restore y.png --blur disk:3 --only mask.png -o x.png".split())
    everywhere, y, x = (np.asarray(Image.open(name), float) for name in ("all.png", "y.png", "x.png"))
    assert y == pytest.approx(photo + mask[..., None] / 255 * (everywhere - photo), abs=1)
    assert np.array_equal(x[:, :24], y[:, :24])
    assert psnr(x[:, 24:], photo[:, 24:]) > psnr(y[:, 24:], photo[:, 24:]) + 3


def test_a_grid_of_psfs_follows_the_stars(pellucid):
    def row_of_stars(width):
        return np.exp(-((np.arange(160) % 40 - 20) ** 2) / (2 * width**2))

    field = np.hstack([np.outer(row_of_stars(width), row_of_stars(width)) for width in (1.2, 2)])
    np.save("stars.npy", field + np.random.default_rng(0).normal(0, 0.002, field.shape))
    pellucid(*"psf stars.npy --blur-grid 2x1 --size 17 -o psf.npy".split())
    for tile, width in zip(np.hsplit(np.load("psf.npy").squeeze(), 2), (1.2, 2)):
        assert tile.max() * 2 * np.pi * width**2 == pytest.approx(1, abs=0.06)


@pytest.mark.parametrize(
    "options, says, status",
    [
        ("--blur k.npy --blur-grid 2x2", "does not divide into 2x2", 1),
        ("--blur k.npy --blur-grid 0x2", "COLUMNSxROWS", 2),
        ("--blur disk:3 --blur-grid 2x2", "must be given as one", 1),
        ("--blur disk:3 --only k.npy", "the mask is 5x5 but the image is 64x48", 1),
        ("--only photo.png", "needs a blur", 1),
        ("--blur random-turn", "is for degrade", 2),
    ],
)
def test_a_field_that_makes_no_sense_is_refused(pellucid, photo, options, says, status):
    np.save("k.npy", np.ones((5, 5)))
    pellucid.refuses("restore", "photo.png", *options.split(), "-o", "x.png", says=says, status=status)
