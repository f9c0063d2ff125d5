"""Z-stacks: their axes, their PSFs and their files. tests/science/test_volumes.c has the numerics."""

import json
import subprocess
from pathlib import Path

import numpy as np
import psfmodels
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage, signal

OIL = {"ni": 1.515, "ni0": 1.515, "ns": 1.515, "model": "scalar"}
PLAIN = {"photometric": "minisblack", "metadata": None}


def hourglass(width=1.1, shape=(7, 11, 11), voxel=(1, 1), shift=(0, 0, 0)):
    z, y, x = ((i - n // 2 - s) * v for i, n, s, v in zip(np.indices(shape), shape, shift, (voxel[1], *voxel[:1] * 2)))
    variance = width**2 + 0.5 * z**2
    psf = np.exp(-(x**2 + y**2) / (2 * variance)) / variance
    return (psf / psf.sum()).astype("f4")


def blurred(seed=0, psf=None):
    """Six points, in 8 x 12 x 14 voxels."""
    rng, scene = np.random.default_rng(seed), np.zeros((8, 12, 14))
    scene[tuple(rng.integers(2, [6, 10, 12], (6, 3)).T)] = 8000
    return rng.poisson(20 + signal.fftconvolve(scene, hourglass() if psf is None else psf, "same")).astype("u2")


def imagej(path, array, axes, xy=None, z=None):
    told = {"unit": "um", "spacing": z} if xy else {}
    tifffile.imwrite(path, array, imagej=True, resolution=xy and (1 / xy, 1 / xy), metadata={"axes": axes, **told})


@pytest.fixture
def alone(pellucid):
    """Restores one volume from arrays."""

    def restore(y, psf):
        np.save("alone.npy", y)
        np.save("alone-psf.npy", psf)
        pellucid("restore", "alone.npy", "--axes", "zyx", "--blur", "alone-psf.npy", "-o", "alone-out.npy")
        return np.load("alone-out.npy")

    return restore


@pytest.fixture
def hyperstack(alone):
    """TZCYX with a PSF for each channel in psf.tif, and what each volume gives alone."""
    psfs = [hourglass(), hourglass(1.6)]
    y = np.array([[blurred(2 * t + c, psfs[c]) for c in range(2)] for t in range(2)])
    x = np.array([[alone(y[t, c], psfs[c]) for c in range(2)] for t in range(2)])
    imagej("psf.tif", np.stack(psfs, 1), "ZCYX")
    return y.swapaxes(1, 2), x.swapaxes(1, 2)


def ordered(array, axes):
    return array.transpose(["TZCYX".index(letter) for letter in axes])


def test_a_thin_layer_returns_to_its_slice(pellucid):
    layer = ndimage.gaussian_filter(np.random.default_rng(0).random((40, 40)) > 0.9, 1, output="f8")
    psf = hourglass(1.5, (9, 21, 21))
    y = np.stack([ndimage.convolve(layer, k / k.sum(), mode="mirror") for k in psf])
    imagej("in.tif", np.random.default_rng(0).poisson(2000 * y).astype("f4"), "ZYX")
    imagej("psf.tif", psf, "ZYX")
    pellucid("restore", "in.tif", "--blur", "psf.tif", "-o", "out.tif")
    x = tifffile.imread("out.tif")
    assert x.min() >= 0 and x[4].sum() > 2 * x.sum() / 9


def test_a_hyperstack_is_a_volume_for_each_time_and_channel(pellucid, hyperstack):
    y, x = hyperstack
    imagej("imagej.tif", y, "TZCYX", 0.1, 0.3)
    tifffile.imwrite("ome.tif", ordered(y, "ZCTYX"), ome=True, metadata={"axes": "ZCTYX"})
    tifffile.imwrite("shaped.tif", ordered(y, "CTZYX"), photometric="minisblack")
    for name, axes, told in ("imagej", "TZCYX", []), ("ome", "ZCTYX", []), ("shaped", "CTZYX", ["--axes", "CTZYX"]):
        done = pellucid("restore", f"{name}.tif", "--blur", "psf.tif", "-o", "out.tif", "--json", *told)
        assert_array_equal(tifffile.imread("out.tif"), ordered(x, axes), strict=True)
        lines = map(json.loads, done.stdout.splitlines())
        assert [(line["time"], line["channel"], line["slices"]) for line in lines] == [
            (1, 1, 8),
            (1, 2, 8),
            (2, 1, 8),
            (2, 2, 8),
        ]
    for axes, order in ("TZYXC", "C"), ("XCYTZ", "C"), ("TCZYX", "F"):
        np.save("in.npy", np.asarray(ordered(y, axes), order=order))
        pellucid("restore", "in.npy", "--axes", axes, "--blur", "psf.tif", "-o", "out.npy")
        assert_array_equal(np.load("out.npy"), ordered(x, axes), strict=True)
    pellucid.refuses("restore", "shaped.tif", "--blur", "psf.tif", "-o", "no.tif", says="--axes")
    pellucid.refuses("restore", "shaped.tif", "--axes", "ZYX", "-o", "no.tif", says="(2, 2, 8, 12, 14)")
    pellucid.refuses("restore", "shaped.tif", "--axes", "ZZYX", "-o", "no.tif", says="--axes must", status=2)


def test_ranks_share_the_volumes(pellucid, hyperstack):
    y, x = hyperstack
    imagej("in.tif", y, "TZCYX")
    job = ["restore", "in.tif", "--blur", "psf.tif", "-o", "out.tif"]
    for rank in 2, 0, 1:
        assert not Path("out.tif").exists()
        assert pellucid(*job, "--rank", f"{rank}/3").stderr.count("noise:") == (2 if rank == 0 else 1)
    assert_array_equal(tifffile.imread("out.tif"), x)
    for ranks in [0, 1, 2], [1]:  # A task of a job array may have been given a file of its own.
        Path("out.tif").unlink()
        running = [
            subprocess.Popen([pellucid.path, *job], env={"PMI_RANK": str(rank), "PMI_SIZE": "3"}) for rank in ranks
        ]
        assert [process.wait() for process in running] == [0] * len(ranks)
        assert_array_equal(tifffile.imread("out.tif"), x)
    assert not list(Path().glob(".pellucid*"))


def test_plain_pages_are_decided_by_clear_evidence_or_refused(pellucid, alone):
    y, psf = blurred(), hourglass(shape=(8, 11, 11))
    tifffile.imwrite("in.tif", y, **PLAIN)
    tifffile.imwrite("psf.tif", psf, **PLAIN)
    job = ["restore", "in.tif", "--blur", "psf.tif", "-o", "out.tif"]
    assert "slices of one volume" in pellucid(*job).stderr
    assert_array_equal(tifffile.imread("out.tif"), alone(y, psf))

    pellucid("restore", "in.tif", "--blur", "psf.tif", "--voxel", "0.1,0.3", "-o", "out.ome.tif")
    assert 'PhysicalSizeZ="0.3"' in tifffile.tiffcomment("out.ome.tif")

    tifffile.imwrite("psf.tif", psf[[1, 4, 0, 3, 7, 5, 2, 6]], **PLAIN)
    pellucid.refuses(*job, says=["psf.tif", "--axes ZYX", "--axes TYX"])
    done = pellucid(*job, "--axes", "TYX", "--json", "--method", "richardson-lucy", "--iterations", 1, "--gain", 1)
    assert [json.loads(line)["page"] for line in done.stdout.splitlines()] == list(range(1, 9))

    tifffile.imwrite("in.tif", y, imagej=True)  # This calls the slices channels.
    tifffile.imwrite("psf.tif", psf, imagej=True)
    pellucid.refuses(*job, says="--axes")
    pellucid(*job, "--axes", "ZYX")
    assert_array_equal(tifffile.imread("out.tif"), alone(y, psf))


def used_psf(pellucid, *options, source="in.tif", out="out.tif"):
    quick = ["--method", "richardson-lucy", "--iterations", 1]
    pellucid("restore", source, *options, *quick, "--save-kernel", "used.tif", "-o", out)
    return tifffile.imread("used.tif")


def distance(got, want):
    """The share of the light that is misplaced, where both have voxels."""

    def middle(psf):
        shape = np.minimum(got.shape, want.shape)
        part = psf[tuple(slice(n // 2 - k // 2, n // 2 + k // 2 + 1) for n, k in zip(psf.shape, shape))]
        return part / part.sum()

    return abs(middle(got) - middle(want)).sum() / 2


def test_a_measured_psf_is_cleaned_and_resampled(pellucid):
    imagej("in.tif", blurred(), "ZYX", 0.1, 0.3)
    psf, rng = hourglass(shape=(7, 25, 25)), np.random.default_rng(0)
    for given, voxel, most in [
        (np.fft.ifftshift(psf), (0.1, 0.3), 1e-6),
        (np.pad(psf, [(80, 0), (0, 6), (0, 0)]), (0.1, 0.3), 1e-6),
        (100 + rng.normal(1e5 * psf, 3), (0.1, 0.3), 0.03),
        (hourglass(shape=(19, 41, 41), voxel=(0.65, 0.4)), (0.065, 0.12), 0.03),
        (hourglass(shape=(7, 21, 21), voxel=(1.2, 1.1)), (0.12, 0.33), 0.03),
    ]:
        imagej("psf.tif", given.astype("f4"), "ZYX", *voxel)
        assert distance(used_psf(pellucid, "--blur", "psf.tif"), psf) < most, voxel
    imagej("psf.tif", psf, "ZYX", 100, 300)
    pellucid.refuses("restore", "in.tif", "--blur", "psf.tif", "-o", "no.tif", says="wrong unit")


def reference_psf(aperture, nanometres, pinhole=0):
    """psfmodels at a fifth of voxels of 0.08 by 0.2 micrometres, summed over them."""

    def fine(wavelength):
        return psfmodels.make_psf(
            45, 135, dxy=0.016, dz=0.04, NA=aperture, wvl=wavelength / 1000, oversample_factor=1, **OIL
        )

    psf = fine(nanometres)
    if pinhole:
        disk = np.hypot(*np.mgrid[-30:31, -30:31]) * 0.016 <= pinhole * 0.61e-3 * nanometres / aperture
        psf = fine(0.94 * nanometres) * signal.fftconvolve(psf, disk[None], "same")
    return psf.reshape(9, 5, 27, 5, 27, 5).sum((1, 3, 5))


@pytest.mark.parametrize(
    ("blur", "optics"),
    [
        ("widefield:1.45,461,1.515", (1.45, 461)),
        ("widefield:0.8,670,1.515", (0.8, 670)),
        ("confocal:1.4,520,1.515", (1.4, 520, 1)),
    ],
)
def test_optics_agree_with_psfmodels(pellucid, blur, optics):
    tifffile.imwrite("in.tif", blurred(), **PLAIN)
    pellucid.refuses("restore", "in.tif", "--blur", blur, "-o", "no.tif", says=["--axes", "--voxel"])
    assert distance(used_psf(pellucid, "--blur", blur, "--voxel", "0.08,0.2"), reference_psf(*optics)) < 0.02


def test_ome_gives_the_optics_and_each_channel_its_wavelength(pellucid):
    told = {"axes": "CZYX", "PhysicalSizeX": 80, "PhysicalSizeXUnit": "nm", "PhysicalSizeY": 0.08, "PhysicalSizeZ": 0.2}
    told["Channel"] = {"EmissionWavelength": [461, 670], "EmissionWavelengthUnit": ["nm", "nm"]}
    tifffile.imwrite("in.ome.tif", np.stack([blurred(), blurred(1)]), metadata=told)
    lens = (
        '<Instrument ID="Instrument:0"><Objective ID="Objective:0" LensNA="1.3" Immersion="Oil"/></Instrument><Image '
    )
    tifffile.tiffcomment("in.ome.tif", tifffile.tiffcomment("in.ome.tif").replace("<Image ", lens))
    psfs = used_psf(pellucid, "--blur", "widefield:auto", source="in.ome.tif", out="out.ome.tif")
    assert distance(psfs[:, 0], reference_psf(1.3, 461)) < 0.02 > distance(psfs[:, 1], reference_psf(1.3, 670))
    assert 'EmissionWavelength="670"' in tifffile.tiffcomment("out.ome.tif")
    imagej("in.tif", np.stack([blurred(), blurred(1)], 1), "ZCYX", 0.08, 0.2)
    assert_array_equal(used_psf(pellucid, "--blur", "widefield:1.3,461+670,1.515"), psfs)
    pellucid.refuses("restore", "in.tif", "--blur", "widefield:1.3,auto,1.515", "-o", "no.tif", says="wavelength")


def test_a_plane_takes_the_focus_of_these_psfs(pellucid):
    imagej("in.tif", blurred()[4], "YX", 0.08, 0.2)
    imagej("psf.tif", hourglass(), "ZYX")
    assert distance(used_psf(pellucid, "--blur", "psf.tif"), hourglass()[3]) < 1e-6
    want = psfmodels.make_psf(1, 21, dxy=0.08, NA=1.3, wvl=0.52, oversample_factor=9, **OIL)[0]
    assert distance(used_psf(pellucid, "--blur", "widefield:1.3,520,1.515"), want) < 0.02


def test_beads_give_their_psf(pellucid):
    rng, shape = np.random.default_rng(0), (15, 90, 120)
    light = np.zeros(shape)
    for y, x in np.ndindex(3, 4):
        place = rng.uniform(-1, 1, 3) + (0, 30 * y - 30, 30 * x - 45)
        bead = hourglass(2.2 if (y, x) == (1, 1) else 1.3, shape, shift=place)  # One is a clump.
        light += rng.uniform(1e5, 2e5) * bead
    imagej("beads.tif", (100 + rng.poisson(light) + rng.normal(0, 2, shape)).astype("u2"), "ZYX", 0.1, 0.3)
    assert "0 crowded, 1 misshapen" in pellucid("psf", "beads.tif", "-o", "psf.tif").stderr
    with tifffile.TiffFile("psf.tif") as file:
        psf = file.asarray()
        assert file.imagej_metadata["spacing"] == 0.3 and file.series[0].axes == "ZYX" and len(psf) >= 11
    assert_allclose(psf.sum(), 1, rtol=1e-4)
    assert distance(psf, hourglass(1.3, psf.shape)) < 0.04
    tifffile.imwrite("noise.tif", rng.normal(100, 2, (9, 40, 40)).astype("f4"), **PLAIN)
    pellucid.refuses("psf", "noise.tif", "-o", "no.tif", says="--axes ZYX")
    pellucid.refuses("psf", "noise.tif", "--axes", "ZYX", "-o", "no.tif", says="no isolated bead")


def test_all_the_files_of_a_cropped_volume(pellucid):
    y = blurred() * np.uint16(60)
    imagej("in.tif", y, "ZYX", 0.1, 0.3)
    imagej("psf.tif", hourglass(), "ZYX")
    files = "-o x.ome.tif --lower lo.tif --upper hi.tif --residual r.tif --report r.html --save-kernel k.npy".split()
    assert "floats" in pellucid("restore", "in.tif", "--blur", "psf.tif", "--crop", "1,2,12,9", *files).stderr
    x, low, high, residual = map(tifffile.imread, ["x.ome.tif", "lo.tif", "hi.tif", "r.tif"])
    assert x.shape == residual.shape == (8, 9, 12) and x.max() > 65535 and ((low <= x) & (x <= high)).all()
    assert 0.5 < residual.std() / np.sqrt(60 * y.mean()) < 1.5 and 'PhysicalSizeZ="0.3"' in tifffile.tiffcomment(
        "x.ome.tif"
    )
    assert_allclose(np.load("k.npy"), hourglass(), rtol=1e-5)
    assert "12 × 9 × 8 voxels" in (page := Path("r.html").read_text("utf-8")) and "--w:39;--h:36" in page
    pellucid.refuses("restore", "in.tif", "--blur", "psf.tif", "-o", "no.png", says="8 pages")


def test_degrade_blurs_in_three_dimensions(pellucid):
    x, psf = blurred().astype("f4"), hourglass(shift=(0.4, -0.3, 0.2))
    imagej("in.tif", x, "ZYX")
    imagej("psf.tif", psf, "ZYX")
    pellucid("degrade", "in.tif", "--blur", "psf.tif", "-o", "out.tif")
    assert_allclose(tifffile.imread("out.tif"), ndimage.convolve(x, psf, mode="mirror"), rtol=1e-4)


def test_a_volume_past_the_limit_is_refused_from_its_header(pellucid):
    with open("huge.npy", "wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "<u2", "fortran_order": False, "shape": (600, 2048, 2048)})
    job = ["restore", "huge.npy", "--axes", "ZYX", "--blur", "confocal:1.4,520,1.515", "--voxel", "0.1,0.3"]
    pellucid.refuses(*job, "-o", "no.npy", says="2000 million voxels")
