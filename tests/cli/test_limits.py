"""What is too large is refused from its header, with a size that would fit; and that size does fit."""

import os
import re
import resource
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

GROUPS = Path(__file__).resolve().parents[1] / "restore" / "groups"


def png_that_claims(width, height):
    """Only its header is sound, so any refusal that speaks of memory came before decoding."""

    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(bytes(99))) + chunk(b"IEND", b"")


@pytest.fixture(params=["addresses", "data", "container"])
def cap(request, pellucid, preload):
    """1 GB. The container's is only stated, and not enforced."""
    if request.param == "container":
        return {"env": preload | {"FAULT_ROOT": str(GROUPS / "docker")}}
    return pellucid.limited(resource.RLIMIT_AS if request.param == "addresses" else resource.RLIMIT_DATA, 10**9)


@pytest.mark.parametrize(
    "line, offer",
    [
        ("restore large/0.png -o out.png", "an image of"),
        ("restore medium.png --blur disk:3 -o out.png", "a --crop of"),
        ("restore photo.png --scale 32 --samples 1000 -o out.png", "a --crop of|an image of"),
        ("restore photo.png --mask large/0.png -o out.png", "an image of"),
        ("restore photo.png --blur large/0.png -o out.png", "an image of"),
        ("degrade sparse.npy -o out.png", "an image of"),
        ("compare large/0.png large/1.png", "an image of"),
        ("calibrate large -o out.json", "an image of"),
        ("evaluate large --limit 1 --task gaussian -q -o out", "an image of"),
        ("evaluate . --task box --size 9000 -q -o out", "a --size of"),
    ],
)
def test_too_large_for_the_memory(pellucid, photo, cap, line, offer):
    Path("large").mkdir()
    for i in range(4):
        Path(f"large/{i}.png").write_bytes(png_that_claims(15000, 10000))
    Path("medium.png").write_bytes(png_that_claims(4000, 3000))
    np.lib.format.open_memmap("sparse.npy", "w+", "f4", (15000, 10000, 3))
    said = pellucid(*line.split(), status=1, **cap).stderr
    assert re.search(
        rf"need about [\d.]+ GB of memory, and [01]\.\d+ GB is available; ({offer}) \d+x\d+ would fit", said
    )


def test_a_prior_too_large_for_the_memory(pellucid, photo, cap):
    Path("vast.pt").touch()
    os.truncate("vast.pt", 2 * 10**9)
    pellucid.refuses("restore", "photo.png", "--prior", "vast.pt", "-o", "out.png", says=["2.00 GB", "built-in"], **cap)


@pytest.mark.parametrize("line", ["restore --blur disk:2 --calls 2", "degrade --blur disk:20"])
def test_the_size_that_is_offered_fits(pellucid, photo, without_sanitizer, line):
    cap = pellucid.limited(resource.RLIMIT_DATA, 240 * 10**6)
    arguments = *line.split(), "--noise", "0.02", "in.png", "-o", "out.png"
    Path("in.png").write_bytes(png_that_claims(12000, 9000))
    width, height = map(int, re.search(r"image of (\d+)x(\d+)", pellucid(*arguments, status=1, **cap).stderr).groups())
    assert width > 200
    Image.fromarray(photo).resize((width, height)).save("in.png", compress_level=1)
    Path("twin.png").hardlink_to("in.png")  # What the first job leaves behind must not crowd out the second.
    pellucid(*arguments[:-2], "twin.png", "-o", "out", **cap)


def test_past_the_stated_limits(pellucid, photo):
    Path("vast.png").write_bytes(png_that_claims(60000, 60000))
    with open("vast.npy", "wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "<f4", "fortran_order": False, "shape": (2**62, 2**62)})
    for name in "vast.png", "vast.npy":
        pellucid.refuses("restore", name, "-o", "out.png", says=[name, "250 megapixels"])
    pellucid.refuses("restore", "photo.png", "--blur", "disk:1e9", "-o", "out.png", says="1023")
