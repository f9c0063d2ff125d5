"""Python and the command line give the same values under the same names."""

import base64
import io
import json
import pickle
import re
from pathlib import Path

import numpy as np
import pellucid
import pytest
from PIL import Image
from safetensors.numpy import save_file


def flags(keywords):
    for name, value in keywords.items():
        yield "--" + name.replace("_", "-")
        if value is not True:
            yield ",".join(map(str, value)) if isinstance(value, tuple) else value


@pytest.fixture
def files(program, photo, psf):
    np.save("psf.npy", psf)
    np.savetxt("psf.csv", psf, delimiter=",")
    Image.fromarray((60 * psf).astype(np.uint8)).save("psf.png")
    Image.fromarray(np.random.default_rng(0).random(photo.shape[:2]) < 0.3).save("mask.png")


RESTORATIONS = [
    {},
    {"blur": "psf.npy"},
    {"blur": "psf.csv", "noise": "5/255", "boundary": "periodic", "precision": "exact"},
    {"blur": "psf.png", "crop": (8, 4, 40, 32), "light": "stored"},
    {"blur": "line:5,30", "scale": 2, "calls": 3},
    {"mask": "mask.png", "noise": 0},
    {"blur": "disk:2", "preset": "paper", "calls": 8, "correctors": 2, "tau_c": 0.5, "direct": True, "seed": 7},
    {"blur": "gaussian:1", "method": "diffpir", "calls": 4, "seed": 2**64 - 1},
]


@pytest.mark.parametrize("keywords", RESTORATIONS, ids=str)
def test_restore(program, files, blurred, keywords):
    np.save("y.npy", blurred)
    said = json.loads(program("restore", "y.npy", "-o", "x.npy", "--json", *flags(keywords)))
    result = pellucid.restore(blurred, **keywords)
    np.testing.assert_array_equal(result.image, np.load("x.npy"), strict=True)
    assert (result.calls, result.verdict) == (said["calls"], said["verdict"])
    assert result.noise == pytest.approx(said["noise"], rel=1e-4)


@pytest.mark.parametrize("mode", ["L", "LA", "RGB", "RGBA", "P"])
def test_pictures(program, photo, mode):
    picture = Image.fromarray(photo).convert(mode)
    if "A" in mode:
        picture.putalpha(Image.fromarray(photo[..., 0]))
    picture.save("y.png")
    program("restore", "y.png", "-o", "x.png", "--scale", 2)
    ours, theirs = pellucid.restore(Image.open("y.png"), scale=2).image, Image.open("x.png")
    assert ours.mode == theirs.mode
    np.testing.assert_array_equal(ours, theirs)


def test_samples_and_residual(program, blurred):
    np.save("y.npy", blurred[:24, :24])
    program("restore", "y.npy", "-o", "x.npy", "--blur", "disk:2", "--samples", 2, "--residual", "r.npy")
    result = pellucid.restore(blurred[:24, :24], blur="disk:2", samples=2, residual=True)
    np.testing.assert_array_equal(result.samples, [np.load("x-1.npy"), np.load("x-2.npy")])
    np.testing.assert_array_equal(result.residual, np.load("r.npy"))


@pytest.mark.parametrize(
    "keywords",
    [
        {"blur": "random-shake", "seed": 5, "noise": 0.02},
        {"blur": "psf.npy", "mask": "mask.png"},
        {"scale": 4},
        {"blur": "disk:2", "camera": True},
    ],
    ids=str,
)
def test_degrade(program, files, photo, keywords):
    Image.fromarray(photo).save("x.png")
    program("degrade", "x.png", "-o", "y.png", *flags(keywords))
    np.testing.assert_array_equal(pellucid.degrade(photo, **keywords).image, Image.open("y.png"))


def read_report(path):
    """The text, without what names the run, and the pictures."""
    html = Path(path).read_text("utf-8")
    pictures = [Image.open(io.BytesIO(base64.b64decode(data))) for data in re.findall("base64,([^']*)", html)]
    return re.sub(r"base64,[^']*|<title>.*|<h1>.*|[\d.]+ s</p>|<pre id='command'>.*", "", html), pictures


def test_report(program, files, blurred):
    np.save("y.npy", blurred)
    program("restore", "y.npy", "-o", "x.npy", "--blur", "psf.npy", "--report", "theirs.html")
    pellucid.restore(blurred, blur="psf.npy", report="ours.html")
    (our_text, ours), (their_text, theirs) = read_report("ours.html"), read_report("theirs.html")
    assert our_text == their_text and "class='slider'" in our_text and len(ours) == 5
    for our_picture, their_picture in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(np.asarray(our_picture, int), np.asarray(their_picture, int), atol=1)


def test_compare(program, photo, blurred):
    np.save("image.npy", blurred)
    Image.fromarray(photo).save("truth.png")
    said = json.loads(program("compare", "image.npy", "truth.png", "--json", "--hole", "8,4,20,30"))
    scores = pellucid.compare(blurred, photo, hole=(8, 4, 20, 30))._asdict()
    assert {name: value for name, value in scores.items() if not np.isnan(value)} == pytest.approx(said)


def test_lpips(program, photo, blurred):
    rng = np.random.default_rng(0)
    backbone, heads, inputs = {}, {}, 3
    for k, (index, channels, side) in enumerate([(0, 64, 11), (3, 192, 5), (6, 384, 3), (8, 256, 3), (10, 256, 3)]):
        backbone[f"features.{index}.weight"] = 0.05 * rng.standard_normal((channels, inputs, side, side), np.float32)
        backbone[f"features.{index}.bias"] = np.zeros(channels, np.float32)
        heads[f"lin{k}.model.1.weight"], inputs = np.ones((1, channels, 1, 1), np.float32), channels
    save_file(backbone, "alexnet.safetensors")
    save_file(heads, "heads.safetensors")
    np.save("image.npy", blurred)
    np.save("truth.npy", photo)
    files = {"lpips": "heads.safetensors", "lpips_backbone": "alexnet.safetensors"}
    said = json.loads(program("compare", "image.npy", "truth.npy", "--json", *flags(files)))
    assert pellucid.compare(blurred, photo, **files).lpips == pytest.approx(said["lpips"])


def test_calibrating_and_bounds(program, photo, blurred):
    Path("clean").mkdir()
    for turns in range(4):
        Image.fromarray(np.rot90(photo, turns)).save(f"clean/{turns}.png")
    program("calibrate", "clean", "-o", "theirs.json", "--noise", 0.05, "--trials", 8)
    calibration = pellucid.calibrate(sorted(Path("clean").iterdir()), noise=0.05, trials=8)
    calibration.save("ours.json")
    assert Path("ours.json").read_bytes() == Path("theirs.json").read_bytes()

    np.save("y.npy", blurred)
    keywords = {"noise": 0.05, "level": 0.8, "calibration": "theirs.json"}
    program("restore", "y.npy", "-o", "x.npy", "--lower", "lower.npy", "--upper", "upper.npy", *flags(keywords))
    for given in "theirs.json", pickle.loads(pickle.dumps(calibration)):
        result = pellucid.restore(blurred, **keywords | {"calibration": given})
        np.testing.assert_array_equal([result.lower, result.upper], [np.load("lower.npy"), np.load("upper.npy")])
    assert "Width of the bounds" in result._repr_html_()


@pytest.mark.parametrize("orientation", [1, 6])
def test_a_jpeg_tells_both_the_same_of_its_compression(program, photo, orientation):
    tags = Image.Exif()
    tags[0x0112] = orientation
    Image.fromarray(photo).save("in.jpg", quality=40, exif=tags)
    program("restore", "in.jpg", "-o", "out.png")
    for y in ["in.jpg", Image.open("in.jpg")][: 2 if orientation == 1 else 1]:
        np.testing.assert_array_equal(pellucid.restore(y).image, Image.open("out.png"))


def test_a_variance_is_the_same_to_both(program, blurred):
    variance = np.linspace(1e-4, 1e-2, blurred.size, dtype="f4").reshape(blurred.shape)
    np.save("in.npy", blurred)
    np.save("variance.npy", variance)
    program("restore", "in.npy", "--variance", "variance.npy", "--calls", 2, "-o", "out.npy")
    np.testing.assert_array_equal(pellucid.restore(blurred, variance=variance, calls=2).image, np.load("out.npy"))
    assert not np.array_equal(pellucid.restore(blurred, calls=2).image, np.load("out.npy"))
