"""Kernels and masks, as people save them."""

from pathlib import Path

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from scipy import ndimage

KERNEL = np.array([[0, 1.5, 0.25], [1, 4, 2], [0, 1.25, 0.5]])


def blurred(pellucid, kernel_file, source="scene.npy"):
    pellucid("degrade", source, "--blur", kernel_file, "--boundary", "periodic", "--light", "stored", "-o", "out.tif")
    return tifffile.imread("out.tif")


def convolved(plane, kernel):
    return ndimage.convolve(plane, kernel / kernel.sum(), mode="wrap")


@pytest.fixture
def scene(pellucid):
    values = np.random.default_rng(0).random((12, 14, 3), "f4")
    np.save("scene.npy", values)
    return values


TABLES = {
    "spaces": "0 1.5 0.25\n1 4 2\n0 1.25 0.5\n",
    "aligned": "  0   1.5  2.5e-01 \n  1   4    2\n\n  0   1.25 1/2",
    "windows": "\ufeff0,1.5,0.25\r\n1,4,2\r\n0,1.25,0.5\r\n,,\r\n",
    "old mac": "0\t1.5\t0.25\t\r1\t4\t2\t\r0\t1.25\t0.5\t\r",
    "decimal commas": "sep=;\n0;1,5;0,25\n1;4;2\n0;1,25;0,5\n",
    "decimal commas and spaces": "0 1,5 0,25\n1 4 2\n0 1,25 0,5\n",
    "quoted": '"0","1,5","0,25"\n"1","4","2"\n"0","1,25","0,5"\n',
    "titled": "# measured\nPSF of lens 2\nx1, x2, x3\n0, 1.5, 0.25\n1, 4, 2\n0, 1.25, 0.5\nEnd of table\n",
    "pandas": ",0,1,2\n0,0,1.5,0.25\n1,1,4,2\n2,0,1.25,0.5\n",
    "r": '"","V1","V2","V3"\n"1",0,1.5,0.25\n"2",1,4,2\n"3",0,1.25,0.5\n',
    "spreadsheet margin": ",,,\n,0,1.5,0.25\n,1,4,2\n,0,1.25,0.5\n",
    "matlab": "[0 1.5 0.25; 1 4 2; 0 1.25 0.5]",
    "numpy": "[[0.   1.5\n  0.25]\n [1.   4.   2.  ]\n [0.   1.25 0.5 ]]\n",
    "json": "[[0,1.5,0.25],[1,4,2],[0,1.25,0.5]]",
    "utf-16": "0\t1.5\t0.25\n1\t4\t2\n0\t1.25\t0.5\n",
}


@pytest.mark.parametrize("form", TABLES)
def test_tables(pellucid, scene, form):
    Path("k.txt").write_bytes(TABLES[form].encode("utf-16" if form == "utf-16" else "utf-8"))
    assert_allclose(blurred(pellucid, "k.txt")[..., 0], convolved(scene[..., 0], KERNEL), atol=1e-5)


@pytest.mark.parametrize(
    "text, says",
    [
        ("1 2 1\n2 4\n1 2 1\n", "line 2 has 2 numbers, but line 1 has 3"),
        ("1 2 1\n2 4o 2\n1 2 1\n", "line 2: '4o' is not a number"),
        ("l 2 1\n2 4 2\n1 2 1\n", "line 1: 'l' is not a number"),
        ("#DIV/0!,2,1\n2,4,2\n1,2,1\n", "line 1: '#DIV/0!' is not a number"),
        ("1,,1\n2,,2\n", "line 1: cell 2 is empty"),
        ("1,,\n,1,\n,,1\n", "line 2 does not begin in the same column"),
        ("1 1\nsecond kernel\n2 2\n", "line 2 is not a row of numbers"),
        ("900\t1,250\t900\n", "decimals or thousands"),
        ("0,1,2\n0.1,0.2,0.1\n0.2,0.4,0.2\n0.1,0.2,0.1\n", "line 1 may be column numbers"),
        ("1 0 1 0\n2 1 4 1\n3 0 1 0\n", "may be row numbers"),
        ("k = [1 2 1\n2 4 2\n1 2 1\n]\n", "line 1: write the matrix alone"),
        ("0,25\n0,5\n0,25\n", "decimals or part two columns"),
        ("no numbers here\n", "a table of numbers"),
        pytest.param("1 " * 20000, "limit of 16384 columns", id="wide"),
    ],
)
def test_doubtful_tables_are_refused(pellucid, scene, text, says):
    Path("k.txt").write_text(text)
    pellucid.refuses("degrade", "scene.npy", "--blur", "k.txt", "-o", "out.npy", says=["k.txt", says])


@pytest.mark.parametrize("mode", ["L", "P", "RGB", "RGBA"])
def test_kernel_pictures(pellucid, scene, mode):
    Image.fromarray((KERNEL * 60).astype("u1")).convert(mode).save("k.png")
    assert_allclose(blurred(pellucid, "k.png")[..., 2], convolved(scene[..., 2], KERNEL), atol=1e-5)


def test_a_kernel_for_each_channel_or_page(pellucid, scene):
    kernels = np.stack([KERNEL, KERNEL.T, KERNEL[::-1]]).astype("f4")
    want = np.stack([convolved(scene[..., c], kernels[c]) for c in range(3)], axis=-1)
    np.save("k.npy", kernels.transpose(1, 2, 0))
    tifffile.imwrite("k.tif", kernels, photometric="minisblack")
    tifffile.imwrite("pages.tif", scene.transpose(2, 0, 1), photometric="minisblack")
    assert_allclose(blurred(pellucid, "k.npy"), want, atol=1e-5)
    assert_allclose(blurred(pellucid, "k.tif"), want, atol=1e-5)
    assert_allclose(blurred(pellucid, "k.tif", "pages.tif").transpose(1, 2, 0), want, atol=1e-5)


def test_a_saved_shake_kernel_gives_the_same_blur(pellucid):
    np.save("scene.npy", np.random.default_rng(0).random((70, 70), "f4"))
    pellucid("degrade", "scene.npy", "--blur", "random-shake", "--save-kernel", "k.npy", "-o", "first.npy")
    pellucid("degrade", "scene.npy", "--blur", "k.npy", "-o", "second.npy")
    assert_allclose(np.load("second.npy"), np.load("first.npy"), atol=1e-5)


def test_masks_in_every_form_mark_the_same_pixels(pellucid, photo):
    hole = np.zeros(photo.shape[:2], bool)
    hole[10:20, 5:30] = True
    white = hole.astype("u1") * 255
    palette = Image.fromarray((~hole).astype("u1"), "P")
    palette.putpalette([255, 255, 255, 0, 0, 0])
    palette.save("palette.png")
    Image.fromarray(hole).save("one-bit.png")
    Image.fromarray(white).convert("RGBA").save("opaque.png")
    Image.fromarray(np.dstack([white] * 4)).save("strokes-on-clear.png")
    np.save("bool.npy", hole)
    np.save("bytes.npy", hole.astype("u1"))
    np.savetxt("table.txt", hole, "%d")
    for mask in (
        "palette.png",
        "one-bit.png",
        "opaque.png",
        "strokes-on-clear.png",
        "bool.npy",
        "bytes.npy",
        "table.txt",
    ):
        pellucid("degrade", "photo.png", "--mask", mask, "-o", "out.png")
        assert_array_equal((np.asarray(Image.open("out.png")) != photo).any(axis=2), hole, mask)


def test_a_refusal_names_the_file_at_fault(pellucid, photo):
    np.save("zeros.npy", np.zeros((5, 5)))
    pellucid.refuses("restore", "photo.png", "--blur", "zeros.npy", "-o", "out.png", says="pellucid: zeros.npy: ")
    pellucid.refuses("restore", "photo.png", "--mask", "zeros.npy", "-o", "out.png", says="zeros.npy, for photo.png: ")
