"""ImageJ's and OME's stacks come back whole, as tifffile reads them."""

import json
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal

RAMP = np.arange(256, dtype="u1")
GREEN, MAGENTA = np.outer([0, 1, 0], RAMP).astype("u1"), np.outer([1, 0, 1], RAMP).astype("u1")
NAMES = ["GFP <&>", "µ-dye\1"]


def counts(*shape, dtype="u2"):
    return np.random.default_rng(0).integers(0, 250, shape).astype(dtype)


def save_hyperstack(path, values, **options):
    told = {"axes": "TZCYX", "unit": "um", "spacing": 0.3, "finterval": 2.5, "xorigin": 3, "Info": "dish 4"}
    extras = {"LUTs": [GREEN, MAGENTA], "Labels": NAMES * 6, "ROI": b"Iout" + bytes(60)}
    tifffile.imwrite(path, values, imagej=True, resolution=(8, 10), metadata=told | extras, **options)


def pixels_of(path):
    return ElementTree.fromstring(tifffile.TiffFile(path).ome_metadata).find(".//{*}Pixels")


@pytest.mark.parametrize("byteorder", "<>")
def test_a_hyperstack_comes_back_whole(pellucid, byteorder):
    values = counts(2, 3, 2, 12, 16)
    save_hyperstack("in.tif", values, byteorder=byteorder)
    assert pellucid("degrade", "in.tif", "-q", "-o", "out.tif").stderr == ""
    before, after = tifffile.TiffFile("in.tif"), tifffile.TiffFile("out.tif")
    np.testing.assert_equal(after.imagej_metadata, before.imagej_metadata)
    assert after.pages[0].resolution == (8, 10) and after.pages[0].resolutionunit == tifffile.RESUNIT.NONE
    # As ImageJ reads it: all values in a row, from the first page's on.
    stored = np.fromfile("out.tif", byteorder + "u2", values.size, offset=after.pages[0].dataoffsets[0])
    assert_array_equal(stored, values.ravel())
    assert_array_equal([page.asarray() for page in after.pages], values.reshape(-1, 12, 16))


def test_a_hyperstacks_calibration_follows_the_pixels(pellucid):
    save_hyperstack("in.tif", counts(2, 3, 2, 12, 16))
    assert "overlay" in pellucid("degrade", "in.tif", "--crop", "2,4,12,8", "--scale", 2, "-o", "out.tif").stderr
    out = tifffile.TiffFile("out.tif")
    told = out.imagej_metadata
    assert (out.series[0].shape, out.pages[0].resolution) == ((2, 3, 2, 4, 6), (4, 5))
    assert (told["xorigin"], told["yorigin"], told["spacing"], told["Labels"][:2]) == (0.5, -2, 0.3, NAMES)
    assert "ROI" not in told
    assert_array_equal(told["LUTs"], [GREEN, MAGENTA])


@pytest.mark.parametrize("dtype", ["u1", "u2", "f4"])
def test_a_lut_does_not_change_the_counts(pellucid, dtype):
    values, lut = counts(2, 8, 9, dtype=dtype), GREEN.astype("u2") * 257
    tifffile.imwrite("in.tif", values, imagej=True, colormap=lut)
    pellucid.copy("in.tif", "out.tif")
    assert_allclose(tifffile.imread("out.tif"), values, atol=1e-4)
    assert_array_equal(tifffile.TiffFile("out.tif").pages[0].colormap, lut)


def test_an_inverting_lut_does_not_change_the_counts(pellucid):
    values = counts(8, 9)
    tifffile.imwrite("in.tif", values, photometric="miniswhite", description="ImageJ=1.54f\n", metadata=None)
    pellucid.copy("in.tif", "out.tif")
    assert_array_equal(tifffile.imread("out.tif"), values)
    assert tifffile.TiffFile("out.tif").pages[0].photometric == tifffile.PHOTOMETRIC.MINISWHITE
    assert "ImageJ" in pellucid.copy("in.tif", "out.npy").stderr
    assert_allclose(np.load("out.npy") * 65535, values, atol=0.01)


@pytest.mark.parametrize("layout", [{}, {"bigtiff": True}, {"byteorder": ">"}])
def test_each_page_with_a_palette_is_its_own(pellucid, layout):
    values = counts(5, 8, 9, dtype="u1")
    tifffile.imwrite("in.tif", values, photometric="palette", colormap=MAGENTA.astype("u2") * 257, **layout)
    pellucid.copy("in.tif", "out.tif")
    assert_array_equal(tifffile.imread("out.tif"), MAGENTA.T[values])


def test_ome_follows_the_pixels_and_stands_alone(pellucid):
    told = {"axes": "CTYX", "PhysicalSizeX": 110, "PhysicalSizeXUnit": "nm", "Channel": {"Name": ["a<b", "é"]}}
    tifffile.imwrite("made.ome.tif", counts(2, 3, 12, 16), photometric="minisblack", metadata=told)
    xml = tifffile.tiffcomment("made.ome.tif")
    link = f'><UUID FileName="made.ome.tif">{ElementTree.fromstring(xml).get("UUID")}</UUID></TiffData>'
    tifffile.tiffcomment("made.ome.tif", xml.replace('PlaneCount="6"/>', 'PlaneCount="6"' + link).encode())
    pellucid("degrade", "made.ome.tif", "--scale", 2, "--depth", "float", "-o", "out/")
    out, pixels = tifffile.TiffFile("out/made.ome.tif"), pixels_of("out/made.ome.tif")
    assert (out.series[0].axes, out.series[0].shape, pixels.get("Type")) == ("CTYX", (2, 3, 6, 8), "float")
    assert (pixels.get("PhysicalSizeX"), pixels.get("PhysicalSizeXUnit")) == ("220", "nm")
    assert [channel.get("Name") for channel in pixels.findall("{*}Channel")] == ["a<b", "é"]
    assert "UUID" not in out.ome_metadata
    assert out.asarray().mean() == pytest.approx(125, rel=0.1)


def test_one_position_of_a_set_keeps_its_own_image(pellucid):
    images = "".join(
        f'<Image ID="Image:{name}" Name="{name}"><Pixels DimensionOrder="XYCZT" Type="uint16" SizeX="9" SizeY="8" '
        f'SizeC="1" SizeZ="1" SizeT="2"><TiffData PlaneCount="2"><UUID FileName="{name}.ome.tif">{name}</UUID>'
        "</TiffData></Pixels></Image>"
        for name in "ab"
    )
    tifffile.imwrite("b.ome.tif", counts(2, 8, 9), description=f"<OME>{images}</OME>", metadata=None)
    pellucid.copy("b.ome.tif", "out.ome.tif")
    (series,) = tifffile.TiffFile("out.ome.tif").series
    assert (series.name, series.axes) == ("b", "TYX")
    assert_array_equal(series.asarray(), counts(2, 8, 9))


def test_a_hyperstack_becomes_ome(pellucid):
    values = counts(2, 3, 2, 12, 16)
    save_hyperstack("in.tif", values)
    pellucid.copy("in.tif", "out.ome.tif")
    assert tifffile.TiffFile("out.ome.tif").series[0].axes == "TZCYX"
    assert_array_equal(tifffile.imread("out.ome.tif"), values)
    pixels = pixels_of("out.ome.tif")
    sizes = [float(pixels.get(name)) for name in ("PhysicalSizeX", "PhysicalSizeY", "PhysicalSizeZ", "TimeIncrement")]
    assert sizes == [0.125, 0.1, 0.3, 2.5]
    channels = [(c.get("Name"), int(c.get("Color")) % 2**32) for c in pixels.findall("{*}Channel")]
    assert channels == [("GFP <&>", 0x00FF00FF), ("µ-dye ", 0xFF00FFFF)]


def test_a_photograph_becomes_ome(pellucid, photo):
    pellucid.copy("photo.png", "out.ome.tif")
    assert tifffile.TiffFile("out.ome.tif").series[0].kind == "ome"
    assert_array_equal(tifffile.imread("out.ome.tif"), photo)


@pytest.mark.parametrize("size", ["1e300", "-1", "nan", "0", "4000000000"])
def test_false_sizes_do_no_harm(pellucid, size):
    values = counts(2, 8, 9)
    ome = f'<OME><Image><Pixels DimensionOrder="XYCZT" SizeC="{size}" SizeX="{size}"/></Image></OME>'
    for description in ome, f"ImageJ=1\nchannels={size}\n", f'{{"shape": [{size}, 8, 9], "axes": "CYX"}}':
        tifffile.imwrite("in.tif", values, description=description, metadata=None)
        pellucid("degrade", "in.tif", "--crop", "0,0,9,8", "-o", "out.ome.tif")
        assert_array_equal([page.asarray() for page in tifffile.TiffFile("out.ome.tif", is_ome=False).pages], values)


@pytest.mark.parametrize(
    ("axes", "options"),
    [("TCYX", {"imagej": True}), ("TCYX", {"ome": True}), ("CTYX", {"ome": True}), ("CTYX", {}), ("", {})],
)
def test_each_channel_takes_its_own_kernel_at_every_time(pellucid, axes, options):
    points = np.zeros((3, 2, 9, 9), "f4")
    points[..., 4, 4] = 1
    kernels = np.float32([[[0, 0, 0], [0.25, 0.5, 0.25], [0, 0, 0]], [[0, 0.25, 0], [0, 0.5, 0], [0, 0.25, 0]]])
    tifffile.imwrite("psf.tif", kernels, photometric="minisblack")
    order = (1, 0, 2, 3) if axes == "CTYX" else (0, 1, 2, 3)
    told = {"axes": axes} if axes else {}
    tifffile.imwrite("in.tif", points.transpose(order), photometric="minisblack", metadata=told, **options)
    pellucid("degrade", "in.tif", "--blur", "psf.tif", "-o", "out.tif")
    assert_allclose(tifffile.imread("out.tif").transpose(order)[..., 3:6, 3:6], [kernels] * 3, atol=1e-6)
    tifffile.imwrite("five.tif", kernels[[0] * 5], photometric="minisblack")
    pellucid.refuses("degrade", "in.tif", "--blur", "five.tif", "-o", "no.tif", says=["five.tif", "5 kernels"])


@pytest.fixture
def beads(pellucid):
    """Two frames of a bead under a Gaussian blur of 2. Sharp, only the second one is brighter than 65535."""
    squares = np.add.outer(*2 * [np.arange(-16, 16) ** 2])
    values = np.rint(200 + np.multiply.outer([5000, 50000], np.exp(-squares / (2 * 2.3**2)))).astype("u2")
    tifffile.imwrite("in.tif", values, imagej=True, metadata={"axes": "TYX"})
    return values


def test_peaks_that_would_clip_are_saved_as_floats(pellucid, beads):
    job = ["restore", "in.tif", "--blur", "gaussian:2", "--noise", 0.001, "--range", "0,65535"]
    done = pellucid(*job, "--json", "-o", "out.tif")
    out = tifffile.imread("out.tif")
    assert "floats" in done.stderr and len(done.stdout.splitlines()) == 2
    assert out.dtype == np.float32 and out[1].max() > 70000 > 65535 > out[0].max()
    assert_allclose(out.sum((1, 2)), beads.sum((1, 2)), rtol=0.05)
    assert f"{(out > 65535.5).sum()} values were clipped" in pellucid(*job, "--depth", 16, "-o", "16.tif").stderr
    assert_array_equal(tifffile.imread("16.tif"), np.rint(out).clip(0, 65535))


def test_peaks_that_fit_keep_their_type(pellucid, beads):
    tifffile.imwrite("dim.tif", beads[0])
    pellucid("restore", "dim.tif", "--blur", "gaussian:2", "--noise", 0.001, "-o", "out.tif")
    assert tifffile.imread("out.tif").dtype == np.uint16
    tifffile.imwrite("bright.tif", beads[1])
    said = pellucid("restore", "bright.tif", "--blur", "gaussian:2", "--noise", 0.001, "-o", "out.png").stderr
    assert "values were clipped" in said and Path("out.png").exists()


def test_a_tiff_that_may_be_a_photograph_has_its_clipped_peaks_counted(pellucid, beads):
    tifffile.imwrite("bytes.tif", (beads[1] // 257).astype("u1"))
    said = pellucid("restore", "bytes.tif", "--blur", "gaussian:2", "--noise", 0.002, "-o", "out.tif").stderr
    assert f"{(tifffile.imread('out.tif') == 255).sum()} values were clipped" in said


def test_a_channels_frames_share_their_range_and_noise(pellucid):
    values = np.random.default_rng(0).normal(10, 1, (2, 2, 32, 32)) * np.reshape([30, 500, 8, 90], (2, 2, 1, 1))
    tifffile.imwrite("in.tif", values.astype("f4"), imagej=True, metadata={"axes": "TCYX"})
    lines = pellucid("restore", "in.tif", "--calls", 1, "--json", "-o", "out.tif").stdout.splitlines()
    solved = [(line["range"], line["noise"]) for line in map(json.loads, lines)]
    assert solved[:2] == solved[2:] and solved[0] != solved[1]
