"""Bad input gets one line and a status, and nothing is ever lost."""

import io
import os
import resource
import subprocess
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image


@pytest.mark.parametrize(
    "line, says",
    [
        ("sharpen photo.png", "'sharpen' is not a command"),
        ("restore -o out.png", "needs an image"),
        ("restore photo.png", "needs -o"),
        ("restore photo.png -o", "--output needs a value"),
        ("restore photo.png -o out.xyz", "out.xyz: the name must end in png"),
        ("restore photo.png photo.png -o out.png", "need a folder"),
        ("restore photo.png -o out.png --sharpness 3", "--sharpness is not an option"),
        ("restore photo.png -o out.png --psf k.png", "did you mean --blur?"),
        ("restore --report other.png photo.png -o out.png", "must end in html"),
        ("restore photo.png -o out.png -x", "-x is not an option"),
        ("restore photo.png -o out.png --json=yes", "--json takes no value"),
        ("restore photo.png -o out.png --noise 25", "5/255"),
        ("restore photo.png -o out.png --noise nan", "--noise must be"),
        ("restore photo.png -o out.png --blur gausian:2.5", "gaussian:SD"),
        ("restore photo.png -o out.png --blur random-shake", "is for degrade"),
        ("restore photo.png -o out.png --calls 1000000000", "from 1 to 100000"),
        ("restore photo.png -o out.png --camera", "--camera is not an option of restore"),
        ("restore photo.png -o out.png --rank 2/2", "--rank must be"),
        ("restore photo.png -o out/ --format doc", "--format must be"),
        ("compare photo.png", "two files"),
        ("compare photo.png photo.png --hole 1,2", "--hole must be X,Y,W,H"),
    ],
)
def test_wrong_usage(pellucid, photo, line, says):
    pellucid.refuses(*line.split(), says=says, status=2)


@pytest.mark.parametrize(
    "line, says",
    [
        ("missing.png -o out.png", ["missing.png", "No such file"]),
        ("photo.png --blur missing.png -o out.png", ["missing.png", "No such file"]),
        ("photo.png --mask missing.png -o out.png", ["missing.png", "No such file"]),
        ("photo.png --prior ./missing.pt -o out.png", "missing.pt"),
        ("photo.png --mask . -o out.png", "is a folder"),
        ("empty.png -o out.png", ["empty.png", "is empty"]),
        ("drawing.svg -o out.png", ["drawing.svg", "not an image"]),
        ("photo.png -o nowhere/out.png", ["nowhere/out.png", "folder does not exist"]),
        ("photo.png -o out.png --residual nowhere/r.tif", "nowhere/r.tif"),
        ("clear.png -o out.jpg", ["out.jpg", "transparency"]),
        ("photo.png --blur zeros.npy -o out.png", "kernel"),
        ("photo.png --blur nan.npy -o out.png", "kernel"),
        ("photo.png --mask zeros.npy -o out.png", "mask"),
        ("photo.png --crop 60,0,10,10 -o out.png", "crop"),
        ("complex.npy -o out.npy", ["complex.npy", "real numbers"]),
        ("objects.npy -o out.npy", ["objects.npy", "real numbers"]),
        ("batch.npy -o out.npy", ["batch.npy", "4 dimensions"]),
        ("planar.npy -o out.npy", ["planar.npy", "last axis"]),
        ("cifar.npy -o out.npy", ["cifar.npy", "last axis"]),
        ("volume.tif -o out.tif", ["volume.tif", "stack of pages"]),
        ("mosaic.tif -o out.tif", ["mosaic.tif", "raw file"]),
        ("ycbcr.tif -o out.tif", ["ycbcr.tif", "YCbCr"]),
        ("complex.tif -o out.tif", ["complex.tif", "kind of TIFF"]),
        ("floats.pfm -o out.tif", ["floats.pfm", "PFM"]),
        ("short.pgm -o out.tif", ["short.pgm", "cut short"]),
    ],
)
def test_bad_files(pellucid, photo, line, says):
    Path("empty.png").touch()
    Path("drawing.svg").write_text('<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"/>')
    Image.fromarray(photo).convert("RGBA").save("clear.png")
    np.save("zeros.npy", np.zeros((5, 5)))
    np.save("nan.npy", np.full((5, 5), np.nan))
    np.save("complex.npy", np.ones((5, 5), complex))
    np.save("objects.npy", np.ones((5, 5), object))
    np.save("batch.npy", np.ones((1, 3, 5, 5)))
    np.save("planar.npy", np.ones((3, 80, 80)))
    np.save("cifar.npy", np.ones((3, 32, 32)))
    tifffile.imwrite("volume.tif", np.ones((2, 16, 16), "u2"), volumetric=True, tile=(1, 16, 16))
    tifffile.imwrite("mosaic.tif", photo[..., 0], photometric="cfa")
    tifffile.imwrite("complex.tif", np.ones((5, 5), "c8"))
    Image.fromarray(photo).convert("YCbCr").save("ycbcr.tif")
    Path("floats.pfm").write_bytes(b"Pf\n2 2\n-1.0\n" + bytes(16))
    Path("short.pgm").write_text("P2\n2 2\n255\n10 20 30\n")
    pellucid.refuses("restore", *line.split(), says=says)


@pytest.mark.parametrize("suffix", ["png", "jpg", "tif", "webp", "heic", "fits", "npy", "gif", "bmp", "ppm", "jp2"])
def test_files_cut_short(pellucid, photo, suffix):
    path = Path(f"in.{suffix}")
    if suffix in ("heic", "fits", "npy"):
        pellucid.copy("photo.png", path)
    else:
        Image.fromarray(photo).save(path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    pellucid.refuses("degrade", path, "-o", "out.png", says=[path.name, "cut short"])


def test_a_jpeg_that_has_lost_its_middle(pellucid, photo):
    whole = io.BytesIO()
    Image.fromarray(photo).save(whole, "JPEG", quality=95)
    data = whole.getvalue()
    Path("in.jpg").write_bytes(data[:-900] + data[-300:])
    pellucid.refuses("degrade", "in.jpg", "-o", "out.png", says=["in.jpg", "damaged"])


def test_a_stack_that_has_lost_its_last_pages(pellucid):
    with tifffile.TiffWriter("in.tif") as file:
        for _ in range(3):
            file.write(np.zeros((40, 40), "u2"))
    os.truncate("in.tif", tifffile.TiffFile("in.tif").pages[2].offset)
    pellucid.refuses("degrade", "in.tif", "-o", "out.tif", says=["in.tif", "cut short"])


def test_a_tile_far_wider_than_its_page(pellucid):
    tifffile.imwrite("in.tif", np.zeros((16, 16), "u2"), tile=(16, 16))
    with tifffile.TiffFile("in.tif", mode="r+") as file:
        file.pages[0].tags["TileWidth"].overwrite(2**30, dtype="I")
    pellucid.refuses("degrade", "in.tif", "-o", "out.tif", says=["in.tif", "damaged"])


def test_inputs_are_never_replaced(pellucid, photo):
    Image.fromarray(photo).save("mask.png")
    Image.fromarray(photo).save("out-1.png")
    os.symlink("photo.png", "symbolic.png")
    os.link("photo.png", "hard.png")
    os.symlink(".", "here")
    for output in "photo.png", "./photo.png", "symbolic.png", "hard.png", "here/photo.png", ".", "mask.png":
        pellucid.refuses("restore", "photo.png", "--mask", "mask.png", "-o", output, says="is an input")
    pellucid.refuses("restore", "photo.png", "-o", "new/../", says="is an input")
    pellucid.refuses("restore", "photo.png", "-o", "out.png", "--residual", "photo.png", says="is an input")
    pellucid.refuses("restore", "out-1.png", "-o", "out.png", "--samples", 2, says="is an input")
    pellucid.refuses("restore", "photo.png", "-o", "out.png", "--lower", "here/out.png", says="two results")
    pellucid.refuses("degrade", "photo.png", "here/photo.png", "-o", "folder", says="two results")


def test_a_replaced_file_stays_private_and_a_link_stays_a_link(pellucid, photo):
    Path("real.png").touch(0o600)
    os.symlink("real.png", "link.png")
    pellucid.copy("photo.png", "link.png")
    assert Path("link.png").is_symlink() and Image.open("real.png").size == (64, 48)
    assert Path("real.png").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("suffix", ["png", "tif", "fits", "npy"])
def test_a_failed_write_leaves_the_old_file(pellucid, photo, suffix):
    Path(f"out.{suffix}").write_text("precious")
    no_room = pellucid.limited(resource.RLIMIT_FSIZE, 1000)
    pellucid.refuses("degrade", "photo.png", "-o", f"out.{suffix}", says=[f"out.{suffix}", "too large"], **no_room)
    pellucid.copy("photo.png", f"out.{suffix}")


def test_no_file_appears_unless_all_do(pellucid, photo):
    room_for_the_image_alone = pellucid.limited(resource.RLIMIT_FSIZE, 20000)
    line = "restore photo.png --noise 0.02 -q -o out.png --residual residual.tif"
    pellucid.refuses(*line.split(), says="residual.tif", **room_for_the_image_alone)


def test_a_full_standard_output_is_a_failure(pellucid, photo):
    with open("/dev/full", "w") as full:
        done = subprocess.run([pellucid.path, "compare", "photo.png", "photo.png"], stdout=full, stderr=subprocess.PIPE)
    assert done.returncode == 1 and b"standard output" in done.stderr
