"""Values, depth, opacity, colour and orientation survive reading and writing."""

import shutil
import struct
import subprocess
from pathlib import Path

import numpy as np
import pytest
import tifffile
from astropy.io import fits
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageCms, ImageOps


def read(path):
    return np.asarray(Image.open(path))


def with_comment(path):
    """The file's bytes, and a PNG's comment, which is compressed."""
    return Path(path).read_bytes() + (Image.open(path).info["Comment"].encode() if path.endswith("png") else b"")


def vips(*arguments):
    subprocess.run(["vips", *arguments], check=True)


def spanning(dtype, shape=(9, 11)):
    """Values over all of a small integer type, or far outside 0..1."""
    dtype = np.dtype(dtype)
    low, high = (-30000, 30000) if dtype.kind == "f" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    return np.random.default_rng(0).uniform(max(low, -(10**5)), min(high, 10**5), shape).astype(dtype)


@pytest.mark.parametrize("suffix", ["png", "tif", "webp"])
@pytest.mark.parametrize("mode", ["L", "LA", "RGB", "RGBA"])
def test_lossless_formats_keep_every_value(pellucid, photo, suffix, mode):
    image = Image.fromarray(photo).convert(mode)
    if "A" in mode:
        image.putalpha(Image.fromarray(photo[::-1, :, 0] | 1))
    image.save(f"in.{suffix}", lossless=True)
    pellucid.copy(f"in.{suffix}", f"out.{suffix}")
    assert Image.open(f"out.{suffix}").mode == Image.open(f"in.{suffix}").mode
    assert_array_equal(read(f"out.{suffix}"), read(f"in.{suffix}"))


@pytest.mark.parametrize("suffix", ["bmp", "gif", "ppm", "jp2", "jpg"])
def test_other_formats_are_read_as_pillow_reads_them(pellucid, photo, suffix):
    Image.fromarray(photo).save(f"in.{suffix}")
    pellucid.copy(f"in.{suffix}", "out.png")
    assert_allclose(read("out.png")[..., :3], np.asarray(Image.open(f"in.{suffix}").convert("RGB"), float), atol=2)


@pytest.mark.parametrize("suffix", ["jpg", "heic", "avif"])
def test_lossy_formats_come_close(pellucid, photo, suffix):
    pellucid.copy("photo.png", f"out.{suffix}")
    pellucid.copy(f"out.{suffix}", "back.png")
    assert np.abs(read("back.png") - photo.astype(float)).mean() < 3


def test_sixteen_bits_survive_png(pellucid):
    grey = spanning("u2")
    Image.fromarray(grey).save("grey.png")
    pellucid.copy("grey.png", "out.png")
    assert_array_equal(read("out.png"), grey)

    colour = spanning("u2", (9, 11, 4))
    tifffile.imwrite("colour.tif", colour, photometric="rgb")
    pellucid.copy("colour.tif", "colour.png")
    pellucid.copy("colour.png", "back.tif")
    assert_array_equal(tifffile.imread("back.tif"), colour)


@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", "i2", "u4", "i4", "f4", "f8"])
def test_scientific_formats_keep_type_and_units(pellucid, dtype):
    values = spanning(dtype)
    np.save("in.npy", values)
    for source, target in ("in.npy", "a.tif"), ("a.tif", "b.fits"), ("b.fits", "c.tif"), ("in.npy", "d.npy"):
        pellucid.copy(source, target)
    for got in tifffile.imread("a.tif"), fits.getdata("b.fits")[::-1], tifffile.imread("c.tif"), np.load("d.npy"):
        assert got.dtype.newbyteorder("=") == values.dtype
        assert_allclose(got, values, atol=0.02)


@pytest.mark.parametrize(
    "layout",
    [
        {"tile": (16, 16)},
        {"planarconfig": "separate"},
        {"compression": "zlib", "predictor": True},
        {"byteorder": ">"},
        {"bigtiff": True},
    ],
)
def test_tiff_layouts(pellucid, layout):
    values = spanning("u2", (20, 18, 3))
    stored = values.transpose(2, 0, 1) if "planarconfig" in layout else values
    tifffile.imwrite("in.tif", stored, photometric="rgb", **layout)
    pellucid.copy("in.tif", "out.tif")
    assert_array_equal(tifffile.imread("out.tif"), values)


@pytest.mark.parametrize("mode", ["1", "P", "CMYK"])
def test_tiff_that_needs_interpreting(pellucid, photo, mode):
    image = Image.fromarray(photo).convert(mode)
    image.save("in.tif", tiffinfo={0x0112: 6})
    pellucid.copy("in.tif", "out.png")
    assert_array_equal(np.asarray(Image.open("out.png").convert("RGB")), np.rot90(image.convert("RGB"), -1))


def test_tiled_doubles_with_a_preview(pellucid):
    values = spanning("f8", (20, 37))
    tifffile.imwrite("in.tif", values, tile=(16, 16), compression="zlib")
    tifffile.imwrite("in.tif", values[::4, ::4], append=True, subfiletype=1)
    pellucid.copy("in.tif", "out.npy")
    assert_allclose(np.load("out.npy"), values, atol=0.02)


def test_previews_and_masks_between_pages_are_left_out(pellucid):
    pages = spanning("u2", (2, 16, 20))
    with tifffile.TiffWriter("in.tif") as file:
        file.write(pages[0, ::4, ::4], subfiletype=1)
        file.write(pages[0])
        file.write(pages[0] > 0, subfiletype=4, photometric="mask")
        file.write(65535 - pages[1], photometric="miniswhite")  # One that libvips must find.
    pellucid.copy("in.tif", "out.tif")
    assert_array_equal(tifffile.imread("out.tif", key=slice(None)), pages)


def test_premultiplied_floats(pellucid, photo):
    straight = np.dstack([photo / 255, np.full(photo.shape[:2], 0.5)]).astype("f4")
    tifffile.imwrite(
        "in.tif", straight * np.float32([0.5, 0.5, 0.5, 1]), extrasamples=["assocalpha"], photometric="rgb"
    )
    pellucid.copy("in.tif", "out.npy")
    assert_allclose(np.load("out.npy"), straight, atol=1e-6)


def test_inks_keep_their_opacity(pellucid, photo):
    opacity = photo[..., 0]
    inks = np.dstack([255 - photo, 0 * opacity, opacity])
    tifffile.imwrite("in.tif", inks, photometric="separated", extrasamples=["unassalpha"])
    pellucid.copy("in.tif", "out.png")
    assert_array_equal(read("out.png"), np.dstack([photo, opacity]))


@pytest.mark.parametrize("body", [b"P2 3 1 15 0 5 15", b"P5 3 1 15 \0\5\17"])
def test_a_pgm_with_its_own_white(pellucid, body):
    Path("in.pgm").write_bytes(body.replace(b" ", b"\n"))
    pellucid.copy("in.pgm", "out.png")
    assert_array_equal(read("out.png"), [[0, 85, 255]])


def test_a_grey_bmp_stays_grey(pellucid, photo):
    Image.fromarray(photo[..., 1]).save("in.bmp")
    pellucid.copy("in.bmp", "out.png")
    assert_array_equal(read("out.png"), photo[..., 1])


def test_a_result_too_wide_for_its_format_is_refused(pellucid):
    np.save("in.npy", np.zeros((2, 9000), "u1"))
    pellucid.refuses("restore", "in.npy", "--scale", 2, "-o", "out.webp", says=["out.webp", "16383"])


def test_float_rgb_is_not_taken_for_linear_light(pellucid):
    values = np.random.default_rng(0).uniform(-0.05, 1.05, (9, 11, 3)).astype("f4")
    tifffile.imwrite("in.tif", values, photometric="rgb")
    pellucid.copy("in.tif", "out.tif")
    assert_allclose(tifffile.imread("out.tif"), values, atol=1e-6)


@pytest.mark.parametrize("channels", [2, 4, 5])
def test_a_microscopes_channels_are_not_taken_for_opacity(pellucid, channels):
    values = np.full((16, 16, channels), 30000, "u2")
    tifffile.imwrite(
        "in.tif", values, photometric="minisblack", planarconfig="contig", extrasamples=[0] * (channels - 1)
    )
    pellucid("degrade", "in.tif", "--noise", 0.05, "--range", "0,65535", "-o", "out.tif")
    assert_allclose(tifffile.imread("out.tif").std(axis=(0, 1)), 0.05 * 65535, rtol=0.2)
    assert set(tifffile.TiffFile("out.tif").pages[0].extrasamples) == {0}


@pytest.mark.parametrize("dtype", [">f8", "<f2", ">u2", "<i8", "bool"])
@pytest.mark.parametrize("order", "CF")
def test_arrays_in_any_layout(pellucid, dtype, order):
    values = np.random.default_rng(0).integers(0, 9, (5, 7, 3)).astype(dtype, order=order)
    np.save("in.npy", values)
    pellucid.copy("in.npy", "out.npy")
    assert_allclose(np.load("out.npy"), values * (255 if dtype == "bool" else 1), atol=1e-5)


def test_an_array_keeps_its_dimensions(pellucid):
    np.save("in.npy", np.zeros((5, 7, 1), "f4"))
    pellucid.copy("in.npy", "out.npy")
    assert np.load("out.npy", mmap_mode="r").shape == (5, 7, 1)


def test_a_picture_becomes_an_array_of_unclipped_floats(pellucid, photo):
    pellucid("degrade", "photo.png", "--noise", 0.3, "-o", "out.npy")
    noisy = np.load("out.npy")
    assert noisy.dtype == np.float32 and noisy.min() < -0.2 and noisy.max() > 1.2
    assert (noisy - photo / 255).std() == pytest.approx(0.3, rel=0.03)


def test_floats_saved_as_integers_say_how(pellucid):
    np.save("in.npy", np.linspace(-1000, 3000, 5, dtype="f4")[None])
    assert (
        "-1000 to 3000 became 0 to 65535" in pellucid("degrade", "in.npy", "--range=-1000,3000", "-o", "o.png").stderr
    )
    assert_allclose(read("o.png")[0], np.linspace(0, 65535, 5), atol=0.51)


@pytest.mark.parametrize("suffix", ["png", "jpg", "tif", "webp"])
def test_profile_and_record(pellucid, photo, suffix):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    Image.fromarray(photo).save(f"in.{suffix}", icc_profile=profile)
    pellucid("degrade", f"in.{suffix}", "--blur", "disk:1.5", "--seed", 77, "-o", f"out.{suffix}")
    assert Image.open(f"out.{suffix}").info["icc_profile"] == profile
    assert b"--blur disk:1.5 --seed 77" in with_comment(f"out.{suffix}")


@pytest.mark.parametrize("suffix", ["png", "npy", "fits", "heic"])
def test_the_record_names_files_without_their_folders(pellucid, photo, suffix):
    Path("private").mkdir()
    np.save("private/k<é\n.npy", np.ones((3, 3)))
    pellucid("degrade", "photo.png", "--blur", "private/k<é\n.npy", "-o", f"out.{suffix}")
    saved = with_comment(f"out.{suffix}")
    assert b"degrade --blur" in saved and b"private" not in saved
    assert suffix != "npy" or np.load("out.npy").shape == photo.shape


def test_resolution_follows_the_scale(pellucid, photo):
    Image.fromarray(photo).save("in.tif", dpi=(600, 600))
    pellucid("degrade", "in.tif", "--scale", 2, "-o", "out.png")
    assert_allclose(Image.open("out.png").info["dpi"], 300, atol=0.1)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation(pellucid, photo, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(photo).save("in.jpg", exif=exif, quality=95)
    pellucid.copy("in.jpg", "out.jpg")
    want, got = (np.asarray(ImageOps.exif_transpose(Image.open(name)), float) for name in ("in.jpg", "out.jpg"))
    assert np.abs(got - want).mean() < 3


def test_cmyk_with_and_without_a_profile(pellucid, photo):
    Image.fromarray(photo).convert("CMYK").save("plain.jpg", quality=98)
    vips("icc_transform", "photo.png", "profiled.jpg[Q=98]", "cmyk", "--input-profile", "srgb")
    for name, tolerance in ("plain.jpg", 2), ("profiled.jpg", 12):  # Inks cannot make every colour.
        assert "CMYK" in pellucid.copy(name, "out.png").stderr
        assert np.abs(read("out.png") - photo.astype(float)).mean() < tolerance
        assert "icc_profile" not in Image.open("out.png").info


def test_fits_header_scaling_and_extension(pellucid):
    values = np.arange(-40, 40, dtype="f4").reshape(8, 10) / 4
    image = fits.ImageHDU(values.copy(), fits.Header({"OBJECT": "M31", "BUNIT": "Jy", "CRPIX1": 3.0}))
    image.scale("int16", bscale=0.25, bzero=5)
    fits.HDUList([fits.PrimaryHDU(), image]).writeto("in.fits")
    pellucid.copy("in.fits", "out.fits")
    data, header = fits.getdata("out.fits", header=True)
    assert_allclose(data, values, atol=1e-4)
    assert (header["OBJECT"], header["BUNIT"], header["CRPIX1"]) == ("M31", "Jy", 3)


def test_pages_of_different_sizes(pellucid):
    pages = [spanning("u2", (9, 11)), spanning("u2", (4, 5)), spanning("u1", (6, 5, 3))]
    with tifffile.TiffWriter("in.tif") as file:
        for page in pages:
            file.write(page)
    pellucid.copy("in.tif", "out.tif")
    for got, want in zip(tifffile.TiffFile("out.tif").pages, pages, strict=True):
        assert_array_equal(got.asarray(), want)
    pellucid.refuses("degrade", "in.tif", "-o", "out.png", says=["out.png", "3 pages"])


@pytest.mark.parametrize(
    "name", ["a[Q=1]", "-dash", " sp ace", "ünï漢", "\udcff\udcfe", "%s%n$(x)'\"", "~!x+1", "n" * 250]
)
@pytest.mark.parametrize("suffix", ["tif", "fits"])
def test_any_file_name(pellucid, photo, name, suffix):
    shutil.copy("photo.png", f"{name}.jpg[1]"[:255])  # The content tells the format.
    pellucid.copy(f"{name}.jpg[1]"[:255], f"{name}.{suffix}")
    pellucid.copy(f"{name}.{suffix}", "back.png")
    assert_array_equal(read("back.png"), photo)


def test_camera_output_has_been_through_jpeg(pellucid, photo):
    for name in "out.jpg", "out.png":
        pellucid("degrade", "photo.png", "--blur", "disk:2", "--camera", "-o", name)
    Image.fromarray(photo).save("reference.jpg", quality=90)
    assert Image.open("out.jpg").quantization == Image.open("reference.jpg").quantization
    assert_allclose(read("out.png"), read("out.jpg").astype(float), atol=2)


def write_exr(path, channels):
    """Uncompressed, after OpenEXR's "File Layout". Each channel is float16 or float32."""
    names = sorted(channels)
    height, width = channels[names[0]].shape
    window = struct.pack("<4i", 5, -3, width + 4, height - 4)
    listed = b"".join(name.encode() + struct.pack("<x4i", channels[name].itemsize // 2, 0, 1, 1) for name in names)
    attributes = {
        b"channels\0chlist": listed + b"\0",
        b"compression\0compression": b"\0",
        b"dataWindow\0box2i": window,
        b"displayWindow\0box2i": window,
        b"lineOrder\0lineOrder": b"\0",
        b"pixelAspectRatio\0float": struct.pack("<f", 1),
        b"screenWindowCenter\0v2f": bytes(8),
        b"screenWindowWidth\0float": struct.pack("<f", 1),
    }
    head = b"v/1\1\2\0\0\0" + b"".join(k + struct.pack("<xi", len(v)) + v for k, v in attributes.items()) + b"\0"
    rows = [b"".join(channels[name][y].tobytes() for name in names) for y in range(height)]
    chunks = [struct.pack("<2i", y - 3, len(row)) + row for y, row in enumerate(rows)]
    offsets = len(head) + 8 * height + len(chunks[0]) * np.arange(height, dtype="<u8")
    Path(path).write_bytes(head + offsets.tobytes() + b"".join(chunks))


@pytest.mark.parametrize("dtype", ["<f2", "<f4"])
@pytest.mark.parametrize("names", [["R", "G", "B"], ["Y"], ["Z"], [f"View.Combined.{c}" for c in "RGB"]])
def test_openexr_keeps_its_precision(pellucid, dtype, names):
    values = spanning(dtype, (len(names), 9, 11))
    others = {f"View.Albedo.{c}": 0 * values[0] for c in "RGB" if "." in names[0]}
    write_exr("in.exr", dict(zip(names, values, strict=True)) | others)
    assert ("other layers" in pellucid.copy("in.exr", "out/").stderr) == bool(others)
    assert_allclose(tifffile.imread("out/in.tif"), values.transpose(1, 2, 0).squeeze(), atol=0.01)
    Path("cut.exr").write_bytes(Path("in.exr").read_bytes()[:-9])
    pellucid.refuses("degrade", "cut.exr", "-o", "out.tif", says=["cut.exr", "cut short"])


@pytest.mark.parametrize("dtype", ["<f2", "<f4"])
def test_openexr_colours_are_divided_by_their_opacity(pellucid, dtype):
    write_exr("in.exr", {c: np.full((2, 2), v, dtype) for c, v in zip("RGBA", [1, 2, 3, 0.5], strict=True)})
    pellucid.copy("in.exr", "out.tif")
    assert_allclose(tifffile.imread("out.tif")[0, 0], [2, 4, 6, 0.5], atol=1e-5)


@pytest.mark.parametrize(("depth", "dtype", "top"), [(8, "u1", 255), (16, "u2", 65535), ("float", "f4", 1)])
def test_a_photograph_keeps_its_white_at_any_depth(pellucid, photo, depth, dtype, top):
    pellucid("degrade", "photo.png", "--depth", depth, "-o", "out.tif")
    assert tifffile.imread("out.tif").dtype == dtype
    assert_allclose(tifffile.imread("out.tif") / top, photo / 255, atol=1e-6)


def test_more_bits_hold_finer_values(pellucid, photo):
    pellucid("degrade", "photo.png", "--blur", "gaussian:1", "--depth", 16, "-o", "out.tif")
    assert (tifffile.imread("out.tif") % 257 != 0).mean() > 0.9
    pellucid.refuses("degrade", "photo.png", "--depth", 16, "-o", "out.jpg", says=["out.jpg", "--depth 16"])
    pellucid.refuses("degrade", "photo.png", "--depth", 12, "-o", "out.tif", says="--depth", status=2)


def test_pages_of_floats_share_one_scale_as_integers(pellucid):
    tifffile.imwrite("in.tif", np.float32([[[1e6, 3e6]] * 2, [[1e6, 2e6]] * 2]), photometric="minisblack")
    pellucid("degrade", "in.tif", "--depth", 8, "-o", "out.tif")
    (low, high), (same, middle) = tifffile.imread("out.tif")[:, 0].astype(int)
    assert same == low and abs(middle - (low + high) / 2) <= 1


def test_quality(pellucid, photo):
    pellucid("degrade", "photo.png", "--quality", 60, "-o", "out.jpg")
    Image.fromarray(photo).save("reference.jpg", quality=60)
    assert Image.open("out.jpg").quantization == Image.open("reference.jpg").quantization
    pellucid("degrade", "photo.png", "--quality", 60, "-o", "out.webp")
    assert 0 < np.abs(read("out.webp") - photo.astype(float)).mean() < 6
    pellucid.refuses("degrade", "photo.png", "--quality", 60, "-o", "out.png", says="--quality", status=2)


@pytest.mark.parametrize("dtype", ["f8", "i4", "u4"])
@pytest.mark.parametrize("suffix", ["npy", "tif", "fits"])
def test_known_pixels_come_back_bit_for_bit(pellucid, dtype, suffix):
    values = (np.random.default_rng(0).random((24, 20)) * 2**30).astype(dtype)
    hole = np.zeros(values.shape, bool)
    hole[9, 9] = True
    np.save("hole.npy", hole)
    np.save("in.npy", values)
    tifffile.imwrite("in.tif", values)
    fits.writeto("in.fits", values[::-1])
    pellucid("restore", f"in.{suffix}", "--mask", "hole.npy", "--noise", 0, "--crop", "2,3,16,18", "-o", "out.npy")
    assert_array_equal(np.load("out.npy") == values[3:21, 2:18], ~hole[3:21, 2:18])


def test_no_strength_returns_every_bit(pellucid):
    values = np.random.default_rng(0).random((12, 14))
    np.save("in.npy", values)
    pellucid("restore", "in.npy", "--blur", "gaussian:1", "--strength", 0, "-o", "out.npy")
    assert_array_equal(np.load("out.npy"), values)
