"""What goes in, in what form it comes back, and what is refused."""

import base64
import doctest
import io
import pickle
import re
import tracemalloc

import numpy as np
import pellucid
import pytest
from pellucid import _settings
from PIL import Image

QUICK = {"blur": "disk:1.5", "noise": 0.01, "calls": 2}


@pytest.mark.parametrize("name", ["", "_jobs", "_prior", "_progress", "_result", "_scores"])
def test_docstring_examples(name):
    failed, attempted = doctest.testmod(getattr(pellucid, name) if name else pellucid)
    assert attempted and not failed


@pytest.mark.parametrize(
    ("types", "groups"),
    [("RestoreSettings", "RESTORE"), ("DegradeSettings", "DEGRADE"), ("PriorSettings", "PRIOR")],
)
def test_every_setting_of_the_library_has_a_type(types, groups):
    assert set(getattr(_settings, types).__annotations__) == set(_settings.names_in(getattr(_settings, groups))) - {
        "blur"
    }


def unaligned(array):
    return np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


@pytest.mark.parametrize(
    "rearrange",
    [
        np.asfortranarray,
        unaligned,
        lambda a: a[::-1, ::-1].copy()[::-1, ::-1],
        lambda a: a.repeat(2, 1)[:, ::2],
        lambda a: a.astype(">f4"),
        lambda a: a.astype(np.float64),
        lambda a: a.tolist(),
        lambda a: np.broadcast_to(a, a.shape),  # Read-only.
    ],
)
def test_memory_layout_does_not_matter(blurred, rearrange):
    before = blurred.copy()
    np.testing.assert_array_equal(
        pellucid.restore(rearrange(blurred), **QUICK).image, pellucid.restore(blurred, **QUICK).image
    )
    np.testing.assert_array_equal(blurred, before)


@pytest.mark.parametrize(
    ("given", "white", "returned"),
    [
        ("u1", 255, "u1"),
        ("u2", 65535, "u2"),
        (">u2", 65535, "u2"),
        ("u4", 100000, "u4"),
        ("i2", 4095, "i2"),
        ("i4", 255, "i4"),
        ("i8", 255, "f8"),
        ("f2", 1, "f4"),
        ("f8", 3e-7, "f8"),
    ],
)
def test_types_keep_their_units(blurred, given, white, returned):
    blurred = blurred.clip(0, 1)
    result = pellucid.restore(
        (blurred * white + (0.5 if white > 1 else 0)).astype(given), range=(0, white), light="stored", **QUICK
    )
    assert result.image.dtype == returned
    assert pellucid.compare(result.image / white, pellucid.restore(blurred, light="stored", **QUICK).image).psnr > 45


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (9, 1), (9, 8, 1), (9, 8, 2), (3, 9, 3), (9, 8, 5)])
def test_shapes_are_kept(shape):
    image = pellucid.restore(np.random.default_rng(0).random(shape), scale=2, noise=0.1, calls=2).image
    assert image.shape == (2 * shape[0], 2 * shape[1], *shape[2:])
    assert image.flags.writeable and image.flags.c_contiguous


def test_opacity_is_carried_along(photo):
    rgba = np.dstack([photo, photo[..., 0]])
    np.testing.assert_array_equal(
        pellucid.restore(rgba, **QUICK).image, np.dstack([pellucid.restore(photo, **QUICK).image, photo[..., 0]])
    )
    assert (pellucid.restore(rgba, alpha=False, **QUICK).image[..., 3] != photo[..., 0]).any()


def test_pil_images_keep_their_depth_and_profile(photo):
    deep = Image.fromarray(photo[..., 1].astype(np.uint16) * 128)
    deep.info["icc_profile"] = b"profile"
    restored = pellucid.restore(deep, **QUICK).image
    assert (restored.mode, restored.info["icc_profile"]) == ("I;16", b"profile")
    np.testing.assert_array_equal(restored, pellucid.restore(np.asarray(deep), **QUICK).image)


@pytest.mark.parametrize(
    "as_mask", [np.asarray, np.uint8, np.float64, np.int64, lambda m: np.uint8(m) * 255, Image.fromarray]
)
def test_masks_of_any_type(blurred, as_mask):
    hole = np.zeros(blurred.shape[:2], bool)
    hole[10:14, 5:30] = True
    image = pellucid.restore(np.where(hole[..., None], np.nan, blurred), mask=as_mask(hole), noise=0).image
    np.testing.assert_array_equal(image[~hole], blurred[~hole])
    assert np.abs(image - blurred)[hole].mean() < 0.1


def test_a_contiguous_float32_image_is_copied_neither_in_nor_out():
    x = np.full((512, 512, 3), 0.5, np.float32)
    tracemalloc.start()  # It sees NumPy's memory, and not the library's.
    pellucid.restore(x, noise=0.1, progress=False)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 2


def test_a_problem_as_solved_can_be_given_again(blurred):
    first = pellucid.restore(blurred, blur="disk:1.5", noise=0.02)
    np.testing.assert_array_equal(pellucid.restore(blurred, **first.problem).image, first.image)


def test_the_builtin_prior_gives_bounds(photo, blurred, psf):
    result = pellucid.restore(blurred, blur=psf, bounds=True)
    assert 0.75 < ((result.lower <= photo / 255) & (photo / 255 <= result.upper)).mean() < 0.99


def test_a_report_needs_neither_bounds_nor_a_measured_picture(blurred, tmp_path):
    page = tmp_path / "<b>.html"
    pair = np.ravel, lambda y: y.reshape(blurred.shape)
    result = pellucid.restore(blurred.ravel(), operator=pair, noise=0.01, prior=lambda z, tau: z, report=page)
    html = page.read_text("utf-8")
    assert result.lower is None and "There is no error map" in html and "<b>" not in html
    assert re.findall("<img alt='([^']*)'", html) == ["after"]
    assert "pellucid.restore(y, operator=operator, noise=0.01, prior=prior)" in html


def test_results_and_priors_print_what_matters(photo):
    result = pellucid.restore(Image.fromarray(photo), "disk:1.5", scale=4 / 2, noise=0.01, calls=2)
    assert repr(result).startswith(f"Result(image=<96x128>, noise=0.01, verdict={result.verdict!r}, calls=2, ")
    assert result.advice in str(result) and all(note in str(result) for note in result.notes)
    assert repr(pellucid.degrade(photo, noise=0.1)) == "Result(image=<48x64x3>, noise=0.1)"
    assert repr(pellucid.Prior(precision="exact")) == "Prior('builtin', precision='exact')"


def test_a_result_survives_pickling_and_shows_itself(photo):
    result = pickle.loads(pickle.dumps(pellucid.restore(photo, residual=True, **QUICK)))
    result.notes.append("<script>")
    page = result._repr_html_()
    pictures = [Image.open(io.BytesIO(base64.b64decode(data))) for data in re.findall('base64,([^"]*)', page)]
    assert len(pictures) == 4
    np.testing.assert_array_equal(pictures[0], photo)
    np.testing.assert_array_equal(pictures[1], result.image)
    assert result.verdict in page and "<script>" not in page


GREY = np.full((16, 16), 0.5)
SPOILT = np.where(np.eye(16), np.inf, GREY)


@pytest.mark.parametrize(
    ("keywords", "error", "name"),
    [
        ({"y": np.ones(9)}, ValueError, "y"),
        ({"y": np.ones((2, 9, 9, 3))}, ValueError, "y"),
        ({"y": np.ones((3, 32, 32))}, ValueError, "y"),
        ({"y": np.ones((9, 9, 65))}, ValueError, "y"),
        ({"y": np.ones((10, 32, 32))}, ValueError, "y .* channel_axis"),
        ({"depth": 12}, ValueError, "depth"),
        ({"y": np.ones((0, 9))}, ValueError, "y"),
        ({"y": np.broadcast_to(np.uint8(0), (200000, 200000))}, ValueError, "y"),
        ({"y": [[1, 2], [3]]}, ValueError, "y"),
        ({"y": GREY * 1e300}, ValueError, "y"),
        ({"y": np.ma.masked_invalid(SPOILT)}, ValueError, "y"),
        ({"y": GREY * 1j}, TypeError, "y"),
        ({"y": "photo.png"}, TypeError, "y .* read the file first"),
        ({"y": pellucid.degrade(GREY)}, TypeError, r"y .* pass its \.image"),
        ({"y": None}, TypeError, "y"),
        ({"blur": SPOILT}, ValueError, "blur"),
        ({"blur": np.zeros((3, 3))}, ValueError, "blur"),
        ({"blur": np.ones(3)}, ValueError, "blur"),
        ({"blur": np.arange(50).reshape(5, 5, 2)}, ValueError, "blur"),
        ({"blur": np.ones((1, 2000))}, ValueError, "blur"),
        ({"blur": 2}, ValueError, "blur .* 'gaussian:2"),
        ({"psf": np.eye(3)}, TypeError, "Did you mean 'blur"),
        ({"blur": "gauss:2"}, ValueError, "blur"),
        ({"blur": "random-shake"}, ValueError, "blur"),
        ({"blur": "missing.npy"}, FileNotFoundError, "blur"),
        ({"mask": np.eye(15)}, ValueError, "mask"),
        ({"mask": SPOILT}, ValueError, "mask"),
        ({"noise": float("nan")}, ValueError, "noise"),
        ({"noise": -1}, ValueError, "noise"),
        ({"noise": {}}, TypeError, "noise"),
        ({"scale": 1.5}, ValueError, "scale"),
        ({"tau_c": -1}, ValueError, "tau_c"),
        ({"crop": (8, 8, 16, 16)}, ValueError, "crop"),
        ({"shape": (16, 16)}, ValueError, "shape"),
        ({"method": "magic"}, ValueError, "method"),
        ({"prior": "no-such-prior"}, FileNotFoundError, "prior"),
        ({"prior": 3}, TypeError, "prior"),
        ({"progress": "yes"}, TypeError, "progress"),
        ({"report": "photo.png"}, ValueError, "report"),
        ({"report": "no/folder/report.html"}, FileNotFoundError, "report"),
        ({"calibration": __file__}, ValueError, "calibration"),
        ({"calibration": 3}, TypeError, "calibration"),
        ({"bounds": True, "prior": lambda z, tau: z}, ValueError, "calibration"),
        ({"camera": True}, TypeError, "camera"),
        ({"nosie": 0.1}, TypeError, "'nosie'. Did you mean 'noise"),
    ],
)
def test_bad_arguments_are_named(keywords, error, name):
    with pytest.raises(error, match=rf"(?<!\w){name}\b"):
        pellucid.restore(**{"y": GREY, **keywords})


@pytest.mark.parametrize(
    ("keywords", "name"),
    [
        ({"truth": GREY[1:]}, "truth"),
        ({"image": SPOILT}, "image"),
        ({"hole": (1, 2)}, "hole"),
        ({"range": (1, 0)}, "range"),
    ],
)
def test_bad_comparisons_are_named(keywords, name):
    with pytest.raises(ValueError, match=name):
        pellucid.compare(**{"image": GREY, "truth": GREY, **keywords})


@pytest.mark.parametrize("pictures", [[GREY] * 3, [GREY, SPOILT, GREY, GREY], [GREY, GREY[0], GREY, GREY]])
def test_bad_pictures_for_calibrating_are_named(pictures):
    with pytest.raises(ValueError, match="pictures"):
        pellucid.calibrate(pictures, noise=0.1, trials=4)


@pytest.mark.parametrize("text", ["1 2\n3 4\n", "\ufeff1,2\r\n3,4\r\n", "# psf, measured\n1\t2\n\n3\t4", "[1 2; 3 4]"])
def test_kernel_tables(tmp_path, text):
    (tmp_path / "psf.txt").write_text(text, "utf-8")
    x = np.eye(8)
    np.testing.assert_array_equal(
        pellucid.degrade(x, blur=tmp_path / "psf.txt").image, pellucid.degrade(x, blur=[[1, 2], [3, 4]]).image
    )


def test_a_tables_column_numbers_do_not_become_a_row_of_the_kernel(tmp_path):
    (tmp_path / "psf.csv").write_text("0,1,2\n0.0,0.1,0.0\n0.1,0.6,0.1\n0.0,0.1,0.0\n")  # pandas, with index=False.
    with pytest.raises(ValueError, match="blur: .*line 1 may be column numbers"):
        pellucid.degrade(GREY, blur=tmp_path / "psf.csv")


def test_a_kernel_of_several_pages_is_not_cut_to_its_first(tmp_path, psf):
    Image.fromarray(psf).save(tmp_path / "psf.tif", save_all=True, append_images=[Image.fromarray(psf[::-1])])
    with pytest.raises(ValueError, match="blur: .*2 pages"):
        pellucid.degrade(GREY, blur=tmp_path / "psf.tif")


@pytest.mark.parametrize("mode", ["L", "RGB", "P", "I;16"])
def test_a_transparent_colour_becomes_opacity(tmp_path, mode):
    values = np.arange(16, dtype="u1").reshape(4, 4)
    picture = Image.fromarray(values.astype("u2")) if mode == "I;16" else Image.fromarray(values).convert(mode)
    picture.save(tmp_path / "in.png", transparency=(5, 5, 5) if mode == "RGB" else 5)
    out = np.asarray(pellucid.degrade(Image.open(tmp_path / "in.png")).image)
    np.testing.assert_array_equal(out[..., 0], values)
    np.testing.assert_array_equal(out[..., -1], (values != 5) * np.iinfo(out.dtype).max)


@pytest.mark.parametrize("dtype", ["f8", "i4", "u4"])
def test_known_pixels_come_back_bit_for_bit(dtype):
    y = (np.random.default_rng(0).random((24, 20)) * 2**30).astype(dtype)
    hole = np.eye(24, 20, dtype=bool)
    x = pellucid.restore(y, mask=hole, noise=0, crop=(2, 3, 16, 18), prior=None).image
    np.testing.assert_array_equal(x == y[3:21, 2:18], ~hole[3:21, 2:18])


def test_peaks_that_would_clip_come_back_as_floats():
    y = np.rint(200 + 50000 * np.exp(-np.add.outer(*2 * [np.arange(-16, 16) ** 2]) / (2 * 2.3**2))).astype("u2")
    x = pellucid.restore(y, "gaussian:2", noise=0.001).image
    assert x.dtype == np.float32 and x.max() > 70000 and x.sum() == pytest.approx(y.sum(), rel=0.05)
    with pytest.warns(match=f"{(x > 65535.5).sum()} values were clipped"):
        clipped = pellucid.restore(y, "gaussian:2", noise=0.001, depth=16).image
    np.testing.assert_array_equal(clipped, np.rint(x).clip(0, 65535).astype("u2"), strict=True)
    assert pellucid.restore(y // 10, "gaussian:2", noise=0.001).image.dtype == np.uint16


def test_depth_keeps_a_photographs_white(photo):
    np.testing.assert_array_equal(pellucid.degrade(photo, depth=16).image, photo.astype("u2") * 257, strict=True)
    np.testing.assert_allclose(pellucid.degrade(photo, depth="float").image, photo / 255, atol=1e-6)
    np.testing.assert_array_equal(pellucid.degrade(photo / 255, depth=8).image, photo, strict=True)


def test_a_stated_channel_axis_is_kept():
    frames = np.random.default_rng(0).random((6, 8, 9), "f4")
    out = pellucid.degrade(frames, blur=[[0, 0, 0], [1, 2, 1], [0, 0, 0]], boundary="periodic", channel_axis=0).image
    np.testing.assert_allclose(out, (np.roll(frames, 1, 2) + 2 * frames + np.roll(frames, -1, 2)) / 4, atol=1e-6)


def test_what_is_not_data_comes_back_as_it_was(blurred):
    blurred[3:6, 4:9] = np.nan
    result = pellucid.restore(blurred, residual=True, **QUICK)
    np.testing.assert_array_equal(np.isnan(result.image), np.isnan(blurred))
    assert "white is +nan" not in result._repr_html_()


def test_no_strength_returns_every_bit():
    y = np.random.default_rng(0).random((12, 14))
    np.testing.assert_array_equal(pellucid.restore(y, "gaussian:1", strength=0).image, y)
