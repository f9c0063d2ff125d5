"""Users' text stays text in every output, and sizes that metadata only claims cost nothing."""

import io
import resource
import struct
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import tifffile
from astropy.io import fits
from PIL import Image

TEXT = """</Name><script>alert('x')</script> & "q" ]]> %s%n $(id)"""
PAGES = np.random.default_rng(0).integers(900, 1100, (2, 24, 24)).astype("u2")


def test_text_in_ome_xml(pellucid):
    tifffile.imwrite("in.ome.tif", PAGES, metadata={"axes": "CYX", "Name": "A", "Channel": {"Name": ["B", "é漢"]}})
    root = ElementTree.fromstring(tifffile.tiffcomment("in.ome.tif"))
    root.find("{*}Image").set("Name", TEXT)
    root.find(".//{*}Channel").set("Name", TEXT)
    ElementTree.register_namespace("", root.tag[1:].partition("}")[0])
    tifffile.tiffcomment("in.ome.tif", ElementTree.tostring(root, xml_declaration=True, encoding="utf-8"))
    pellucid("restore", "in.ome.tif", "--scale", 2, "-o", "out.ome.tif", "--report", "out.html")
    written = ElementTree.fromstring(tifffile.tiffcomment("out.ome.tif"))
    assert written.find("{*}Image").get("Name") == TEXT
    assert [channel.get("Name") for channel in written.iterfind(".//{*}Channel")] == [TEXT, "é漢"]
    assert "<script>alert" not in Path("out.html").read_text()


def test_text_in_fits_cards(pellucid):
    header = fits.Header({"OBJECT": TEXT, "NOTE": "'" * 90 + " END"})
    header.add_history("END")
    fits.writeto("it's.fits", PAGES[0], header)
    pellucid("restore", "it's.fits", "--scale", 2, "-o", "out.fits", "--report", "out.html")
    with fits.open("out.fits") as written:
        written.verify("exception")
        assert [written[0].header[key] for key in ("OBJECT", "NOTE")] == [header["OBJECT"], header["NOTE"]]
        assert written[0].data.shape == (48, 48)
    assert "<script>alert" not in Path("out.html").read_text()


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp"])
def test_text_in_exif(pellucid, photo, suffix):
    artist, exif = 315, Image.Exif()
    exif[artist] = TEXT
    Image.fromarray(photo).save("in.jpg", exif=exif)
    pellucid("restore", "in.jpg", "-o", f"out.{suffix}", "--report", "out.html")
    assert Image.open(f"out.{suffix}").getexif()[artist] == TEXT
    assert "<script>alert" not in Path("out.html").read_text()


def tiff_that_says(description):
    file = io.BytesIO()
    tifffile.imwrite(file, PAGES, description=description, metadata=None, photometric="minisblack")
    return file.getvalue()


def ome_that_claims(size):
    sizes = " ".join(f'Size{axis}="{size}"' for axis in "XYCZT")
    return tiff_that_says(
        '<?xml version="1.0"?><OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06"><Image ID="Image:0">'
        f'<Pixels DimensionOrder="XYCZT" Type="uint16" {sizes}><TiffData PlaneCount="{size}"/></Pixels></Image></OME>'
    )


def fits_that_claims(*sides):
    cards = {"SIMPLE": True, "BITPIX": -32, "NAXIS": len(sides)} | {f"NAXIS{i + 1}": n for i, n in enumerate(sides)}
    return fits.Header(cards).tostring().encode() + bytes(2880)


def jpeg_with_endless_exif():
    file = io.BytesIO()
    entry = struct.pack("<HHII", 315, 2, 0xFFFFFFF0, 26)
    Image.new("L", (24, 24)).save(file, "JPEG", exif=b"Exif\0\0II*\0\x08\0\0\0\xff\xff" + entry + b"\x08\0\0\0")
    return file.getvalue()


ENTITIES = "".join(f'<!ENTITY a{i + 1} "{f"&a{i};" * 10}">' for i in range(10))
HOSTILE = {
    "wide.fits": fits_that_claims(2**31 - 1, 2**31 - 1),
    "deep.fits": fits_that_claims(24, 24, 2**40),
    "huge.ome.tif": ome_that_claims(2**31),
    "nan.ome.tif": ome_that_claims("nan"),
    "entities.ome.tif": tiff_that_says(
        f'<?xml version="1.0"?><!DOCTYPE OME [<!ENTITY a0 "x">{ENTITIES}]><OME>&a10;</OME>'
    ),
    "images.tif": tiff_that_says(f"ImageJ=1.54\nimages={2**40}\nslices={2**40}\n"),
    "nan.tif": tiff_that_says("ImageJ=1.54\nimages=2\nchannels=nan\nslices=2\n"),
    "shaped.tif": tiff_that_says('{"shape": [1e18, 1e18, 24, 24], "axes": "TZYX"}'),
    "exif.jpg": jpeg_with_endless_exif(),
}


@pytest.mark.parametrize("name", HOSTILE)
def test_a_claimed_size_is_refused_or_ignored_under_a_cap(pellucid, without_sanitizer, name):
    """The cap on CPU time only stops a run that believes the claim."""
    Path(name).write_bytes(HOSTILE[name])

    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (10**9, 10**9))
        resource.setrlimit(resource.RLIMIT_CPU, (10, 10))

    done = pellucid("degrade", name, "-o", "out.tif", status=None, preexec_fn=limit)
    if done.returncode == 0:
        written = Image.open("out.tif")
        assert written.size == (24, 24) and written.n_frames <= len(PAGES)
    else:
        assert done.returncode == 1 and name in done.stderr and not Path("out.tif").exists()
