"""Stacks with named axes."""

import numpy as np
import pellucid
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

OPTICS = {"blur": "widefield:1.3,461+600,1.515", "voxel": (0.1, 0.25)}


@pytest.fixture
def kernel():
    z, y, x = np.mgrid[-2:3, -3:4, -4:5]
    return np.exp(-((x - 0.3) ** 2 + y**2) / (2 + z**2) - 0.3 * z**2).astype("f4")


@pytest.fixture
def stack(kernel):
    """TZCYX"""
    points = 500.0 * (np.random.default_rng(0).random((2, 6, 2, 10, 12)) > 0.99)
    return np.random.default_rng(1).poisson(5 + ndimage.convolve(points, kernel[None, :, None])).astype("u2")


def test_a_hyperstack_is_as_the_command_makes_it(program, stack):
    np.save("y.npy", stack)
    program("restore", "y.npy", "--axes", "TZCYX", "--blur", OPTICS["blur"], "--voxel", "0.1,0.25", "-o", "x.npy")
    result = pellucid.restore(stack, axes="TZCYX", **OPTICS)
    assert_allclose(result.image, np.load("x.npy"), atol=0.5)
    assert result.kernel.shape == (11, 2, 19, 23) and "time 2: channel 2: noise" in str(result)
    assert result._repr_html_().count("<img") == 2


def test_the_psf_has_the_axes_of_the_stack(stack, kernel, tmp_path):
    y = stack[0, :, 0].astype("f8")
    result = pellucid.restore(y, kernel, axes="ZYX", bounds=True, report=tmp_path / "page.html")
    turned = pellucid.restore(y.transpose(2, 0, 1), kernel.transpose(2, 0, 1), axes="XZY")
    assert_array_equal(turned.image, result.image.transpose(2, 0, 1), strict=True)
    assert_allclose(turned.kernel, kernel.transpose(2, 0, 1) / kernel.sum(), rtol=1e-5)
    assert (
        result.image.max() > 3 * y.max() and (result.lower <= result.image).all() and result.residual.shape == y.shape
    )
    assert "12 × 10 × 6 voxels" in (tmp_path / "page.html").read_text("utf-8")
    blurred = pellucid.degrade(y, kernel, axes="ZYX").image
    assert_allclose(blurred, ndimage.convolve(y, kernel / kernel.sum(), mode="mirror"), rtol=1e-4)


def test_a_flat_blur_takes_each_picture_alone(stack, kernel):
    y = stack[:, :2, 0].astype("f4")
    each = [[pellucid.degrade(picture, kernel[2]).image for picture in frame] for frame in y]
    assert_array_equal(pellucid.degrade(y, kernel[2], axes="TZYX").image, each)
    assert_allclose(pellucid.degrade(y[0], kernel, axes="TYX").image, each[0], atol=1e-3)
    assert pellucid.restore(y, "gaussian:1", axes="TZYX", calls=1).image.shape == y.shape


def test_beads(kernel):
    points = np.zeros((9, 60, 60))
    points[4, 15::30, 15::30] = 1000
    beads = np.random.default_rng(0).normal(100 + ndimage.convolve(points, kernel), 1)
    psf = pellucid.psf(beads.transpose(1, 2, 0), axes="YXZ", size=9)
    assert psf.shape == (9, 9, 9) and psf.argmax() == psf.size // 2
    assert_allclose(psf.sum((0, 1))[2:7], kernel.sum((1, 2)) / kernel.sum(), atol=0.01)


@pytest.mark.parametrize(
    ("keywords", "words"),
    [
        ({"axes": "ZYX"}, "names 3 axes, but there are 5"),
        ({"axes": "TZQYX"}, "axes must be"),
        ({"axes": "TZCYX", "channel_axis": 0}, "cannot be combined"),
        ({"axes": "TZCYX", "blur": np.ones(3)}, "does not go with the axes"),
        ({"axes": "TZCYX", "blur": OPTICS["blur"]}, "voxel"),
        (OPTICS, "axes="),
    ],
)
def test_mistakes(stack, keywords, words):
    with pytest.raises(ValueError, match=words):
        pellucid.restore(stack, **keywords)
