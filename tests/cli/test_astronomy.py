"""FITS files come back whole, with coordinates that astropy finds unchanged on the sky."""

from pathlib import Path

import numpy as np
import pytest
from astropy import wcs
from astropy.io import fits
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

pytestmark = pytest.mark.filterwarnings("ignore::astropy.wcs.FITSFixedWarning")

TANGENT = {"CTYPE1": "RA---TAN", "CTYPE2": "DEC--TAN", "CRPIX1": 11.5, "CRPIX2": 7.0, "CRVAL1": 10.0, "CRVAL2": 40.0}
MATRIX = {"CD1_1": -1e-3, "CD1_2": 2e-4, "CD2_1": 3e-4, "CD2_2": 1e-3}
STEPS = {"CDELT1": -1e-3, "CDELT2": 2e-3}
SIP = {"CTYPE1": "RA---TAN-SIP", "CTYPE2": "DEC--TAN-SIP", "A_ORDER": 3, "B_ORDER": 3, "A_2_0": 1e-3, "B_1_2": 1e-4}
TPV = {"CTYPE1": "RA---TPV", "CTYPE2": "DEC--TPV", "PV1_1": 1.0, "PV1_4": 0.5, "PV2_1": 1.0, "PV2_5": 0.3}


def sky(dtype="f4", seed=0):
    return np.random.default_rng(seed).uniform(0, 100, (21, 26)).astype(dtype)


def check_sky_positions(pellucid, key=" "):
    """Pixel (0, 0) is at the bottom left, and a crop is counted from the top."""
    pixels = np.array([[0.0, 0], [5, 1], [2, 4]])
    jobs = [
        (["degrade", "--crop", "3,2,16,12"], pixels + [3, 7]),
        (["degrade", "--scale", 2], 2 * pixels + 0.5 + [0, 1]),  # The odd row, at the bottom, is left out.
        (["restore", "--noise", 0.05, "--calls", 1, "--scale", 3, "--crop", "3,2,8,8"], (pixels - 1) / 3 + [3, 11]),
    ]
    with fits.open("in.fits") as file:
        before = wcs.WCS(file[0].header, file, key=key)
        for options, old_pixels in jobs:
            pellucid(*options, "in.fits", "-o", "out.fits")
            with fits.open("out.fits") as out:
                out.verify("exception")
                after = wcs.WCS(out[0].header, out, key=key)
                assert_allclose(after.all_pix2world(pixels, 0), before.all_pix2world(old_pixels, 0), rtol=0, atol=1e-8)


@pytest.mark.parametrize(
    "cards",
    [
        MATRIX,
        STEPS | {"CROTA2": 30.0},
        STEPS | {"PC1_2": 0.2, "PC2_1": -0.1},
        MATRIX | SIP,
        MATRIX | TPV,
        {"PC1_1": 1e-3},
    ],
)
def test_coordinates_follow_the_pixels(pellucid, cards):
    fits.writeto("in.fits", sky(), fits.Header(TANGENT | cards))
    check_sky_positions(pellucid)


def test_an_alternative_system_follows_too(pellucid):
    fits.writeto("in.fits", sky(), fits.Header({f"{k}B": v for k, v in (TANGENT | MATRIX).items()} | {"XPIXSZ": 6.0}))
    check_sky_positions(pellucid, "B")
    assert fits.getval("out.fits", "XPIXSZ") == 2


def test_tables_of_distortions_follow_too(pellucid):
    system = wcs.WCS(fits.Header(TANGENT | MATRIX))
    tables = [wcs.DistortionLookupTable(sky(seed=i)[:9, :9] / 100, (1, 1), (-2, -2), (4, 4)) for i in (1, 2)]
    system.cpdis1, system.cpdis2 = tables
    file = system.to_fits()
    file[0].data = sky()
    file.writeto("in.fits")
    check_sky_positions(pellucid)


@pytest.fixture
def mosaic(pellucid):
    units = [fits.PrimaryHDU(header=fits.Header({"EXPTIME": 300.0, "OBSERVER": "O'Neil " + "long " * 20 + "name"}))]
    for chip in 1, 2:
        for name, dtype in ("SCI", "f4"), ("ERR", "f4"), ("DQ", "u2"):
            units.append(fits.ImageHDU(sky(dtype, chip), fits.Header(TANGENT), name=name, ver=chip))
    units.append(fits.BinTableHDU.from_columns([fits.Column("flux", "E", array=[1, 2])], name="STARS"))
    fits.HDUList(units).writeto("in.fits", checksum=True)
    return units


def test_science_images_are_restored_and_the_rest_is_copied(pellucid, mosaic):
    job = ["restore", "in.fits", "--noise", 0.2, "-o", "out.fits", "--residual", "left.fits"]
    assert "2 (ERR), 3 (DQ)" in pellucid(*job).stderr
    with fits.open("out.fits", checksum=True) as out, fits.open("left.fits") as left:
        out.verify("exception")
        assert [(unit.name, unit.ver) for unit in out] == [(unit.name, unit.ver) for unit in mosaic]
        assert out[0].header["OBSERVER"] == mosaic[0].header["OBSERVER"]
        for before, after in zip(mosaic[1:], out[1:], strict=True):
            assert np.array_equal(before.data, after.data) == (before.name != "SCI")
        assert_allclose(out["SCI", 2].data + left[1].data, mosaic[4].data, atol=1e-3)
    pellucid.refuses("degrade", "in.fits", "-o", "out.png", says="2 image extensions")


def test_errors_and_flags_follow_a_crop(pellucid, mosaic):
    pellucid("degrade", "in.fits", "--crop", "3,2,16,12", "-o", "out.fits")
    with fits.open("out.fits") as out:
        for before, after in zip(mosaic[1:7], out[1:7], strict=True):
            assert_allclose(after.data, before.data[7:19, 3:19], atol=1e-4)
            assert (after.data.dtype.kind, after.header["CRPIX1"]) == (before.data.dtype.kind, 8.5)


def test_a_file_cut_short_in_its_last_extension_is_refused(pellucid, mosaic):
    Path("cut.fits").write_bytes(Path("in.fits").read_bytes()[:-2880])
    pellucid.refuses("degrade", "cut.fits", "-o", "out.fits", says=["cut.fits", "cut short"])


@pytest.mark.parametrize("dtype", ["u2", "i4", "f4"])
def test_compressed_fits_stays_so(pellucid, dtype):
    Path("raw").mkdir()
    chips = [fits.CompImageHDU(sky(dtype, i), fits.Header({"GAIN": 2.0}), name=f"CCD{i}") for i in (1, 2)]
    fits.HDUList([fits.PrimaryHDU(header=fits.Header({"FILTER": "R"})), *chips]).writeto("raw/a.fits.fz")
    Path("raw/a.cat").write_text("a sidecar")
    pellucid.copy("raw", "out")
    assert [path.name for path in Path("out").iterdir()] == ["a.fits.fz"]
    with fits.open("raw/a.fits.fz") as before, fits.open("out/a.fits.fz") as after:
        assert after[0].header["FILTER"] == "R" and len(after) == 3
        for name in "CCD1", "CCD2":
            assert isinstance(after[name], fits.CompImageHDU) and after[name].header["GAIN"] == 2
            assert_allclose(after[name].data, before[name].data, atol=1e-4)


def test_a_gzip_tile_that_ends_early_is_refused(pellucid):
    fits.CompImageHDU(sky("i2"), compression_type="GZIP_1").writeto("in.fits.fz")
    pellucid.copy("in.fits.fz", "whole.fits")
    with fits.open("in.fits.fz") as file:
        first_length = file.fileinfo(1)["datLoc"]
    with open("in.fits.fz", "r+b") as file:
        file.seek(first_length)
        file.write((20).to_bytes(4))
    pellucid.refuses("degrade", "in.fits.fz", "-o", "out.fits", says=["in.fits.fz", "damaged"])


def test_compressed_flags_follow_a_crop(pellucid):
    units = fits.CompImageHDU(sky(), name="SCI"), fits.CompImageHDU(sky("u2") * 600, name="DQ")
    fits.HDUList([fits.PrimaryHDU(), *units]).writeto("in.fits.fz")
    pellucid("degrade", "in.fits.fz", "--crop", "3,2,16,12", "-o", "out.fits.fz")
    assert_array_equal(fits.getdata("out.fits.fz", "DQ"), 600 * sky("u2")[7:19, 3:19])


def test_a_plain_image_is_compressed_and_back(pellucid):
    fits.writeto("in.fits", sky("i2")[None, None], fits.Header({"OBJECT": "M51"}))
    pellucid.copy("in.fits", "packed.fits.fz")
    pellucid.copy("packed.fits.fz", "out.fits")
    data, header = fits.getdata("out.fits", header=True)
    assert_array_equal(data, sky("i2")[None, None], strict=False)
    assert header["OBJECT"] == "M51" and data.shape == (1, 1, 21, 26)
    assert "FITS header" in pellucid.copy("in.fits", "out.tif").stderr


def test_a_bayer_mosaic_is_refused(pellucid):
    fits.writeto("in.fits", sky(), fits.Header({"BAYERPAT": "RGGB"}))
    pellucid.refuses("restore", "in.fits", "-o", "out.fits", says=["in.fits", "Bayer"])


@pytest.mark.parametrize(
    ("name", "cards", "power"),
    [("ERR", {}, 1), ("VAR", {}, 2), ("IVAR", {}, -2), ("UNCERT", {"UTYPE": "VarianceUncertainty"}, 2)],
)
def test_a_files_own_noise_plane_is_its_variance(pellucid, name, cards, power):
    deviation, flags = np.float32(2) ** np.rint(sky(seed=1) / 50), np.eye(21, 26, dtype="u2") * 8
    planes = fits.ImageHDU(deviation**power, fits.Header(cards), name), fits.ImageHDU(flags, name="DQ")
    fits.HDUList([fits.PrimaryHDU(sky()), *planes]).writeto("in.fits")
    fits.writeto("bare.fits", sky())
    fits.writeto("variance.fits", np.where(flags, np.nan, deviation**2))
    said = pellucid("restore", "in.fits", "--calls", 2, "-o", "own.fits").stderr
    assert f"noise from {name}, and 21 flagged" in said
    pellucid("restore", "bare.fits", "--variance", "variance.fits", "--calls", 2, "-o", "named.fits")
    assert_array_equal(fits.getdata("own.fits"), fits.getdata("named.fits"))
    fits.writeto("small.fits", deviation[1:])
    pellucid.refuses("restore", "in.fits", "--variance", "small.fits", "-o", "no.fits", says=["small.fits", "26x21"])


@pytest.mark.parametrize("suffix", ["fits", "fits.fz"])
def test_blank_values_stay_blank_and_stain_nothing(pellucid, suffix):
    values = sky("i2") + 1000
    values[5:9, 7:12] = -32768
    fits.writeto("in.fits", values, fits.Header({"BLANK": -32768}))
    pellucid(
        "restore", "in.fits", "--noise", 0.01, "--blur", "gaussian:0.5", "-o", f"out.{suffix}", "--report", "r.html"
    )
    out = fits.getdata(f"out.{suffix}")
    assert_array_equal(np.isnan(out), values < 0)
    assert np.nanmin(out) > 800


def test_weights_count_only_up_to_a_factor(pellucid):
    deviation = np.where(np.arange(64) < 32, 1, 4) * np.ones((48, 1))
    values = np.random.default_rng(0).normal(100 + np.arange(48)[:, None], deviation).astype("f4")
    for name, factor in ("a", 1), ("b", 1024):
        fits.HDUList([fits.PrimaryHDU(values), fits.ImageHDU(factor / deviation**2, name="WHT")]).writeto(
            f"{name}.fits"
        )
        assert "noise from WHT" in pellucid("restore", f"{name}.fits", "--calls", 2, "-o", f"{name}-out.fits").stderr
    assert_allclose(fits.getdata("a-out.fits"), fits.getdata("b-out.fits"), atol=0.05)


def test_bright_knots_get_no_chequer(pellucid):
    y, x = np.indices((96, 96))
    truth = 2000 + 4e4 * np.exp(-np.hypot(y - 48, x - 48) / 14)
    for row, column in (48, 48), (30, 25), (33, 28), (70, 62):
        truth += 2e5 * np.exp(-np.hypot(y - row, 0.7 * (x - column)) / 1.1)
    np.save("y.npy", np.random.default_rng(0).poisson(ndimage.gaussian_filter(truth, 1.1)).astype("f4"))
    pellucid("restore", "y.npy", "--blur", "gaussian:1.1", "--gain", 1, "-o", "x.npy")
    assert np.abs(np.load("x.npy") / truth - 1).max() < 0.28
