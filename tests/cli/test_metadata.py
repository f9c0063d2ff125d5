"""A photograph's and a map's tags survive, follow the pixels, and are named where they cannot be kept."""

import io
import struct
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose
from PIL import ExifTags, Image, IptcImagePlugin, PngImagePlugin

Tag = ExifTags.Base
CAPTION = 'Tom & <Jerry> "é漢"'
XMP = """<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
<rdf:Description rdf:about="" xmlns:dc="http://purl.org/dc/elements/1.1/"><dc:description><rdf:Alt>
<rdf:li xml:lang="x-default">Tom &amp; &lt;Jerry&gt; "é漢"</rdf:li></rdf:Alt></dc:description>
</rdf:Description></rdf:RDF></x:xmpmeta>""".encode()


def camera_tags(orientation=1):
    tags = Image.Exif()
    tags.update({Tag.Model: "Box", Tag.Copyright: "CC0", Tag.ImageDescription: "An eye", Tag.Orientation: orientation})
    tags[Tag.ExifOffset] = {
        Tag.DateTimeOriginal: "2020:01:02 03:04:05",
        Tag.ExposureTime: 1 / 250,
        Tag.ExifImageWidth: 64,
        Tag.ExifImageHeight: 48,
        Tag.FocalPlaneXResolution: 3000.0,
    }
    tags[Tag.GPSInfo] = {ExifTags.GPS.GPSLatitude: (51.0, 30.0, 1.5)}
    return tags


def with_segment(path, marker, body):
    old = Path(path).read_bytes()
    Path(path).write_bytes(old[:2] + struct.pack(">BBH", 0xFF, marker, len(body) + 2) + body + old[2:])


def save_tagged(photo, path):
    text = PngImagePlugin.PngInfo()
    text.add_itxt("XML:com.adobe.xmp", XMP.decode())
    tags = Image.Exif()
    tags.load(camera_tags().tobytes())
    if path.endswith("tif"):
        tags[Tag.XMLPacket] = XMP
    Image.fromarray(photo).save(path, exif=tags, xmp=XMP, pnginfo=text)


@pytest.mark.parametrize(
    ("source", "target"),
    [("jpg", s) for s in ("jpg", "png", "tif", "webp", "avif")]
    + [(s, "jpg") for s in ("png", "tif", "webp", "avif")]
    + [("tif", "tif")],
)
def test_exif_and_xmp_pass_between_formats(pellucid, photo, source, target):
    save_tagged(photo, f"in.{source}")
    assert "cannot hold" not in pellucid("degrade", f"in.{source}", "--scale", 2, "-o", f"out.{target}").stderr
    out = Image.open(f"out.{target}")
    tags = out.getexif()
    assert (tags[Tag.Model], tags[Tag.Copyright], tags[Tag.ImageDescription]) == ("Box", "CC0", "An eye")
    capture = tags.get_ifd(Tag.ExifOffset)
    assert (capture[Tag.DateTimeOriginal], capture[Tag.ExposureTime]) == ("2020:01:02 03:04:05", 1 / 250)
    assert (capture[Tag.ExifImageWidth], capture[Tag.ExifImageHeight]) == out.size == (32, 24)
    assert capture[Tag.FocalPlaneXResolution] == 1500
    assert tags.get_ifd(Tag.GPSInfo)[ExifTags.GPS.GPSLatitude] == (51, 30, 1.5)
    assert [item.text for item in ElementTree.fromstring(out.info["xmp"]).findall(".//{*}li")] == [CAPTION]
    assert b": degrade --scale 2" in Path(f"out.{target}").read_bytes()
    assert np.abs(np.mean(out.convert("RGB"), (0, 1)) - photo.mean((0, 1))).max() < 3


def test_a_turned_photograph_is_upright_and_has_no_thumbnail(pellucid, photo):
    small = io.BytesIO()
    Image.fromarray(photo[:8, :8]).save(small, "JPEG")
    first = struct.pack("<H HHII HHI4s I", 2, Tag.Model, 2, 4, int.from_bytes(b"Box\0", "little"), 274, 3, 1, b"\6", 38)
    second = struct.pack("<H HHII HHII I", 2, 513, 4, 1, 68, 514, 4, 1, small.tell(), 0)
    Image.fromarray(photo).save("in.jpg", exif=b"Exif\0\0II*\0\x08\0\0\0" + first + second + small.getvalue())
    assert Image.open("in.jpg").getexif().get_ifd(ExifTags.IFD.IFD1)
    pellucid.copy("in.jpg", "out.jpg")
    out = Image.open("out.jpg")
    assert (out.size, out.getexif()[Tag.Orientation], out.getexif()[Tag.Model]) == ((48, 64), 1, "Box")
    assert small.getvalue() not in Path("out.jpg").read_bytes()


def test_iptc_is_kept_or_named(pellucid, photo):
    Image.fromarray(photo).save("in.jpg", comment="scanned")
    byline = b"\x1c\x02\x50\x00\x03Ada"
    with_segment("in.jpg", 0xED, b"Photoshop 3.0\0" + b"8BIM\4\4\0\0" + struct.pack(">I", len(byline)) + byline)
    for name in "out.jpg", "out.tif":
        assert pellucid.copy("in.jpg", name).stderr == ""
        assert byline in Path(name).read_bytes()
    assert IptcImagePlugin.getiptcinfo(Image.open("out.jpg"))[2, 80] == b"Ada"
    assert Image.open("out.jpg").info["comment"].rstrip(b"\0") == b"scanned"
    assert "PNG cannot hold the input's IPTC" in pellucid.copy("in.jpg", "out.png").stderr


def test_xmp_that_is_too_long_for_a_jpeg_leaves_exif_alone(pellucid, photo):
    history = b'<h:steps xmlns:h="urn:editor/">' + b"step " * 20000 + b"</h:steps></rdf:Description>"
    Image.fromarray(photo).save("in.webp", exif=camera_tags(), xmp=XMP.replace(b"</rdf:Description>", history))
    assert "XMP does not fit" in pellucid.copy("in.webp", "out.jpg").stderr
    assert Image.open("out.jpg").getexif()[Tag.Model] == "Box" and b": degrade" in Image.open("out.jpg").info["xmp"]


def test_xmp_past_its_limit_is_named(pellucid, photo):
    Image.fromarray(photo).save("in.webp", xmp=XMP.replace(b"Jerry", b"Jerry" * 110000))
    assert "limit of 500 kB" in pellucid.copy("in.webp", "out.png").stderr


def test_faces_go_with_a_crop_but_not_with_a_scale(pellucid, photo):
    faces = b"""<r:Regions xmlns:r="http://www.metadataworkinggroup.com/schemas/regions/" rdf:parseType="Resource">
        <r:RegionList><rdf:Bag><rdf:li r:Name="Spike"/></rdf:Bag></r:RegionList></r:Regions></rdf:Description>"""
    Image.fromarray(photo).save("in.jpg", xmp=XMP.replace(b"</rdf:Description>", faces))
    for option, kept in ("--scale=2", True), ("--crop=0,0,8,8", False):
        pellucid("degrade", "in.jpg", option, "-o", "out.jpg")
        xmp = Image.open("out.jpg").info["xmp"]
        assert b"Jerry" in xmp and (b"Spike" in xmp) == kept


def test_a_tagged_tiff_keeps_its_values_opacity_and_profile(pellucid, photo):
    values = np.dstack([photo, photo[..., 0]]).astype("u2") * 250
    extras = {"extratags": [(700, "B", len(XMP), XMP)], "iccprofile": b"profile" * 20, "resolution": (300, 300)}
    tifffile.imwrite("in.tif", values, extrasamples=["unassalpha"], metadata=None, **extras)
    pellucid.copy("in.tif", "out.tif")
    page = tifffile.TiffFile("out.tif").pages[0]
    assert (page.extrasamples, page.iccprofile, page.resolution) == ((2,), b"profile" * 20, (300, 300))
    assert np.array_equal(page.asarray(), values) and b"Jerry" in page.tags[700].value


def test_arrays_and_reports_have_no_tags(pellucid, photo):
    save_tagged(photo, "in.jpg")
    said = pellucid("restore", "in.jpg", "--noise", 0.02, "-o", "out.npy", "--report", "page.html").stderr
    assert "out.npy: .npy cannot hold the input's EXIF, XMP" in said
    assert not any(word in Path("page.html").read_text() for word in ("Jerry", "An eye", "2020:01"))


def test_our_own_results_have_nothing_to_lose(pellucid, photo):
    for suffix in "png", "jpg", "tif", "webp":
        pellucid.copy("photo.png", f"first.{suffix}")
        assert pellucid.copy(f"first.{suffix}", "second.npy").stderr == ""


def test_png_colour_and_text(pellucid, photo):
    colour = {b"gAMA": struct.pack(">I", 100000), b"cHRM": bytes(range(32)), b"cICP": bytes([12, 13, 0, 1])}
    chunks = PngImagePlugin.PngInfo()
    for name, body in colour.items():
        chunks.add(name, body)
    chunks.add_text("Comment", "mine", zip=True)
    chunks.add_itxt("Author", CAPTION)
    Image.fromarray(photo).save("in.png", pnginfo=chunks)
    pellucid.copy("in.png", "out.png")
    assert all(Path("out.png").read_bytes().count(name + body) == 1 for name, body in colour.items())
    text = Image.open("out.png").text
    assert (text["Comment"], text["Author"], text["pellucid"][:9]) == ("mine", CAPTION, "pellucid ")
    assert "gamma and primaries, PNG text" in pellucid.copy("in.png", "out.jpg").stderr


def test_a_tiffs_own_description_stays(pellucid, photo):
    maker = [(315, "s", 0, "Ada", True), (34682, "s", 0, "[Beam]\r\nHV=5000", True), (40000, "B", 3, b"abc", True)]
    tifffile.imwrite("in.tif", photo, description="slide 7", software="scope", metadata=None, extratags=maker)
    assert "40000" in pellucid.copy("in.tif", "first.tif").stderr
    pellucid.copy("first.tif", "out.tif")
    page = tifffile.TiffFile("out.tif").pages[0]
    assert (page.description, page.tags[315].value, page.tags[34682].value) == (
        "slide 7",
        "Ada",
        {"Beam": {"HV": 5000}},
    )
    assert page.software.startswith("scope\npellucid ") and page.software.count("pellucid") == 1


def place_on_map(path, column, row):
    """Of a point that is so many pixels from the top left corner, after OGC GeoTIFF 1.1."""
    tags = tifffile.TiffFile(path).pages[0].tags
    shift = 0.5 * (tags[34735].value[-1] == 2)
    raster = np.array([column - shift, row - shift])
    if 34264 in tags:
        return (np.reshape(tags[34264].value, (4, 4)) @ [*raster, 0, 1])[:2]
    tie, scale = np.array(tags[33922].value), np.array(tags[33550].value)
    return tie[3:5] + (raster - tie[:2]) * scale[:2] * [1, -1]


@pytest.mark.parametrize("raster_type", [1, 2])
@pytest.mark.parametrize(
    "model",
    [
        [(33550, "d", 3, (30, 20, 0)), (33922, "d", 6, (1, 2, 0, 5e5, 4e6, 0))],
        [(34264, "d", 16, (30, 4, 0, 5e5, 3, -20, 0, 4e6, 0, 0, 0, 0, 0, 0, 0, 1))],
    ],
)
def test_map_coordinates_follow_the_pixels(pellucid, photo, model, raster_type):
    keys = [(34735, "H", 8, (1, 1, 0, 1, 1025, 0, 1, raster_type)), (34737, "s", 0, "WGS 84|")]
    tifffile.imwrite("in.tif", photo[..., 0], extratags=model + keys)
    pellucid("degrade", "in.tif", "--crop", "6,4,40,32", "--scale", 2, "-o", "out.tif")
    for column, row in (0, 0), (7, 3):
        assert_allclose(
            place_on_map("out.tif", column, row), place_on_map("in.tif", 6 + 2 * column, 4 + 2 * row), 1e-12
        )
    assert tifffile.TiffFile("out.tif").pages[0].tags[34737].value == "WGS 84|"
    assert "GeoTIFF" in pellucid.copy("in.tif", "out.png").stderr


@pytest.mark.parametrize(("dtype", "no_data"), [("u2", 0), ("f4", -9999)])
def test_a_maps_no_data_stays_so_and_nothing_else_becomes_it(pellucid, dtype, no_data):
    values = np.random.default_rng(0).choice([1, 1, 1, 900], (24, 24)).astype(dtype)
    values[:6, :9] = no_data
    tifffile.imwrite("in.tif", values, extratags=[(42113, "s", 0, str(no_data))])
    pellucid("restore", "in.tif", "--blur", "gaussian:0.7", "--noise", 0.02, "-o", "out.tif")
    assert np.array_equal(tifffile.imread("out.tif") == no_data, values == no_data)
    assert tifffile.TiffFile("out.tif").pages[0].tags[42113].value == str(no_data)
