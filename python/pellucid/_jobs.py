"""Restoring an image, simulating a measurement, and fitting error bars."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, Unpack

import numpy as np

from . import _core
from ._arrays import Floats, Form, Pixels, Volume, as_floats, as_numbers, is_tensor, take
from ._calibration import Calibration
from ._depth import Depth, Output
from ._errors import naming
from ._files import pass_through_jpeg, read_if_path, with_jpeg_tables, write_whole
from ._operators import Layout, Operator, as_pair
from ._prior import Config, Prior, Source, as_prior
from ._progress import Progress, reporting
from ._report import page_for
from ._result import Image, Result, make_result
from ._settings import (
    CALIBRATE,
    DEGRADE,
    PRIOR,
    RESTORE,
    CalibrateSettings,
    DegradeSettings,
    RestoreSettings,
    as_texts,
    documented,
    names_in,
)
from ._stacks import Stack


def _is_formula(blur: Any) -> bool:
    """Such as "disk:2.5" or "random-shake", rather than the name of a file."""
    return isinstance(blur, str) and not os.path.exists(blur) and (":" in blur or not {".", "/"} & set(blur))


def _pixels_of(value: Any, name: str) -> Pixels | None:
    return None if value is None else Pixels(read_if_path(value, name), name)


def _job(
    image: Pixels | None,
    blur: Any,
    mask: Any,
    texts: dict[str, str],
    tell: _core.Report,
    alpha: bool | None = None,
    prior: object = None,
    bounds: bool = False,
    output: Output | None = None,
    only: Any = None,
) -> _core.Job:
    """Copying a large image takes seconds, so there must first be room for the whole job. No prior is degrading."""
    if isinstance(blur, int | float):
        raise ValueError(f"blur must say its shape too, as in 'gaussian:{blur}' or 'disk:{blur}'")
    if _is_formula(blur):
        texts, blur = texts | {"blur": blur}, None
    kernel, holes = _pixels_of(blur, "blur"), _pixels_of(mask, "mask")
    lent_kernel = kernel.lend() if kernel else None
    lent_only = subject.lend() if (subject := _pixels_of(only, "only")) else None
    if image and image.view.ndim == 3 and (copied := image.copied() + (holes.copied() if holes else 0)):
        _core.check_job(
            image.shape, copied, (None, texts, lent_kernel, None, None, False, lent_only), bool(holes), prior, bounds
        )
    lent_image, lent_mask = image.lend(alpha) if image else None, holes.lend() if holes else None
    return lent_image, texts, lent_kernel, lent_mask, tell, bool(output and output.unrounded), lent_only


def _refuse_beside_operator(**keywords: Any) -> None:
    for name, value in keywords.items():
        if value is not None:
            raise ValueError(f"{name} cannot be combined with operator, which is the whole measurement")


def _refuse_beside_axes(**keywords: Any) -> None:
    for name, value in keywords.items():
        if value is not None:
            raise ValueError(f"{name} cannot be combined with axes; pass one picture at a time")


def _split(value: Any, name: str, axes: str, blur: Any) -> tuple[Stack, Any, bool]:
    """The stack, its blur, and whether it is to be taken as volumes."""
    stack = Stack(value, axes, name)
    if blur is None or isinstance(blur, int | float) or _is_formula(blur):
        deep = isinstance(blur, str) and blur.startswith(("widefield:", "confocal:"))
    else:
        blur = stack.kernel_from(blur)
        deep = len(blur.array) > 1
    return stack, blur, deep and stack.array.shape[1] > 1


def _lend_like(value: Any, name: str, image: Pixels) -> _core.Lent | None:
    """An image that goes with another, and so has its layout."""
    if value is None:
        return None
    value = read_if_path(value, name)
    channel_axis = (
        None if isinstance(value, Volume) or np.ndim(value) != 3 else 0 if image.form.axes.endswith("chw") else -1
    )
    return Pixels(value, name, channel_axis).lend(name == "reference" and image.has_alpha(None))


def _lend_variance(variance: Any, a: Operator) -> _core.Lent | None:
    """A complex value's two parts each have it."""
    if variance is None:
        return None
    values = as_numbers(variance, "variance")
    if values.shape != a.measurement.shape or values.dtype.kind == "c":
        raise ValueError(f"variance must be real and have the shape of y, {a.measurement.shape}, not {values.shape}")
    return as_floats(np.repeat(values, a.y.size // values.size).reshape(a.y.shape)), _core.PEL_DEPTH_FLOAT, False


def _absolute_noise(texts: dict[str, str], otherwise_known: bool = False) -> float:
    """Takes it out of the settings, where it would be held to a fraction of full scale."""
    text = texts.pop("noise", None)
    if text is None and (otherwise_known or "gain" in texts):
        return math.nan
    with suppress(ValueError):
        if text and 0 <= float(text) < math.inf:
            return float(text)
    raise ValueError(f"noise must be stated for an operator, as a standard deviation in the units of y, not {text}")


@documented(RESTORE)
def restore(
    y: Image,
    blur: Any = None,
    *,
    only: Any = None,
    mask: Any = None,
    variance: Any = None,
    reference: Any = None,
    operator: Any = None,
    shape: Sequence[int] | None = None,
    prior: Prior | Source | None = "builtin",
    prior_config: Config | None = None,
    bounds: bool = False,
    calibration: Calibration | str | os.PathLike[str] | None = None,
    residual: bool = False,
    report: str | os.PathLike[str] | None = None,
    alpha: bool | None = None,
    channel_axis: int | None = None,
    axes: str | None = None,
    depth: Depth = None,
    progress: bool | Callable[[Progress], object] | None = None,
    **settings: Unpack[RestoreSettings],
) -> Result[Image]:
    """Estimate the scene x from y = A x + noise. With no blur, scale, mask or operator, the job is denoising.

    Args:
        y: An array (H x W or H x W x C), a CPU tensor (also C x H x W or 1 x C x H x W) or a PIL image; or the
            path of a JPEG file, which gives an upright PIL image.
        blur: "auto", which finds the shake or defocus; the kernel, as an array or a file; or "gaussian:SD",
            "disk:RADIUS" or "line:LENGTH,DEGREES", where "auto" in place of the numbers fits them; or a microscope,
            "widefield:NA,NM,INDEX" or "confocal:NA,NM,INDEX", with `voxel`.
        only: Sharpen only where this mask is true, or white. Grey blends.
        mask: True, or white, where a pixel of y is missing.
        variance: In place of `noise`: that of each value or pixel of y, in its units squared.
        reference: Another frame, such as the first of a time-lapse, from which the range and the noise are found.
        operator: A itself: a pair of functions (forward, adjoint), a matrix, a SciPy LinearOperator or a deepinv
            LinearPhysics. Then y may have any shape and be complex, and `noise` must be given, in the units of y.
        shape: The scene's shape, which a matrix or a LinearOperator cannot tell.
        prior: A `Prior`, or what one is made from. The built-in one stays loaded.
        prior_config: What the weights of a prior cannot tell, as a dictionary or a JSON file.
        bounds: Also compute `lower` and `upper`. Giving `level` or `calibration` implies it.
        calibration: For the bounds, from `calibrate`. By default the prior's own.
        residual: Also return y - A x.
        report: An .html file to write, as the command line does. It implies `residual`, and `bounds` if it can.
        alpha: Whether the last channel is opacity. By default a fourth one is, if it is uint8 or flat.
        channel_axis: 0 or -1, where the shape does not show which axis has the channels.
        axes: Those of a stack: Y, X and any of T, Z and C, in any order. With a microscope or a PSF that has slices,
            each time and channel is one volume, and otherwise each slice is a picture. A PSF has the same axes without
            T, and may lack C.
        depth: 8, 16 or "float". By default the input's type, or floats where a measured peak would be clipped.
        progress: A function that is given a `Progress`; or whether to show a tqdm bar. By default one appears
            after a second, in a terminal or a notebook.
        {settings}

    >>> import numpy as np, pellucid
    >>> y = np.tile(np.linspace(0, 1, 32), (32, 1))
    >>> hole = np.zeros(y.shape, bool)
    >>> hole[12:20, 12:20] = True
    >>> x = pellucid.restore(np.where(hole, np.nan, y), mask=hole, noise=0).image
    >>> bool(abs(x - y).max() < 0.05)
    True
    """
    texts = as_texts(settings, RESTORE, "restore")
    loaded = as_prior(prior, prior_config, texts)
    if axes is not None:
        _refuse_beside_axes(operator=operator, channel_axis=channel_axis, alpha=alpha, variance=variance)
        stack, kernel, deep = _split(y, "y", axes, blur)
        # Pictures share the range and the noise of the first time's middle slice, as in the command.
        alike = None if deep or stack.array.shape[:2] == (1, 1) else Volume(stack.array[0, len(stack.array[0]) // 2])
        shared: dict[str, Any] = {"only": only, "mask": mask, "reference": alike if reference is None else reference}
        shared |= {"prior": loaded, **{k: v for k, v in settings.items() if k not in names_in(PRIOR)}}
        shared |= {"bounds": bounds, "calibration": calibration, "residual": residual, "progress": progress}
        return stack.each(
            lambda piece, n: restore(piece, kernel, depth=depth, report=None if n else report, **shared), deep
        )
    if not isinstance(calibration, Calibration | None):
        calibration = Calibration(calibration)
    bounds = bounds or "level" in texts or calibration is not None
    page = None
    if report is not None:
        given = {"blur": blur, "mask": mask, "operator": operator, "shape": shape, "alpha": alpha, **settings}
        given |= {"only": only}
        given |= {"channel_axis": channel_axis, "depth": depth, "variance": variance, "reference": reference}
        models = {"prior": prior, "prior_config": prior_config, "calibration": calibration}
        page = page_for(report, given | models)
    y, tables = with_jpeg_tables(y, "y")
    if operator is None:
        if shape is not None:
            raise ValueError("shape is only for an operator")
        image = Pixels.of_subject(y, "y", channel_axis)
        alpha = image.has_alpha(alpha)
        sharpens = blur is not None or texts.get("scale", "1") != "1"
        output = Output(image, depth, alpha, sharpens, at_no_strength=texts.get("strength") == "0")
        evidence = _lend_like(variance, "variance", image), _lend_like(reference, "reference", image), *tables
        custom, scene, as_residual = None, image.form, image.form.unrounded().from_pixels
    else:
        _refuse_beside_operator(
            blur=blur, mask=mask, scale=texts.get("scale"), crop=texts.get("crop"), depth=depth, reference=reference
        )
        _refuse_beside_operator(only=only)
        output, a = None, Operator(operator, shape, y)
        image, alpha = Pixels(a.y[..., 0], "y"), False
        evidence = _lend_variance(variance, a), None, None, False
        custom = a.for_library(_absolute_noise(texts, variance is not None))
        scene, as_residual = a.scene, a.measurement.from_pixels

    with reporting(progress, scene) as tell, naming(image="y"):
        denoiser = loaded._for_library(scene)
        job = _job(image, blur, mask, texts, tell, alpha, denoiser, bounds or page is not None, output, only)
        fields, html = _core.restore(
            job, evidence, custom, denoiser, calibration and calibration._parsed, bounds, residual, page
        )
    if report is not None:
        write_whole(report, html.encode())
    return make_result(
        fields, y if operator is None else None, output.converter(fields) if output else scene.from_pixels, as_residual
    )


def _add_noise(y: Any, texts: dict[str, str]) -> Result[Any]:
    """To what an operator has measured. The library gets the identity in its place, so no adjoint is needed."""
    layout = Layout.of(y, "the operator's forward(x)")
    values = layout.flatten(y, "the operator's forward(x)")

    def identity(given: bytearray) -> Floats:
        return np.frombuffer(given, np.float32).reshape(values.shape)

    custom = identity, identity, None, (1, values.size, 1), values.size, _absolute_noise(texts, otherwise_known=True)
    image = Pixels(values[..., 0], "x")
    with reporting(False, image.form) as tell, naming(image="x"):
        fields = _core.degrade(_job(image, None, None, texts, tell), custom)
    return make_result(fields, None, layout.from_pixels, np.asarray)


@documented(DEGRADE)
def degrade(
    x: Image,
    blur: Any = None,
    *,
    only: Any = None,
    mask: Any = None,
    operator: Any = None,
    alpha: bool | None = None,
    channel_axis: int | None = None,
    axes: str | None = None,
    depth: Depth = None,
    **settings: Unpack[DegradeSettings],
) -> Result[Image]:
    """Simulate a measurement of the scene x: blur, shrink, mask and add noise, in that order.

    Integers are rounded and clipped, as a file would have them. Floats are not.

    Args:
        x: An array, a CPU tensor or a PIL image, as for `restore`.
        blur: As for `restore`; or "random-shake" or "random-turn", and the result's `kernel` is what was drawn.
        only: Blur only where this mask is true, or white. Grey blends.
        mask: True, or white, where a pixel of the measurement is to be missing.
        operator: As for `restore`. The noise is added to the real and to the imaginary part of a complex result.
        alpha: As for `restore`.
        channel_axis: Likewise.
        axes: Likewise.
        depth: Likewise.
        {settings}

    >>> import numpy as np, pellucid
    >>> pellucid.degrade(np.array([[0.0, 0, 1, 0, 0]]), blur=[[1, 2, 5]]).image.round(3) + 0
    array([[0.   , 0.125, 0.25 , 0.625, 0.   ]])
    """
    texts = as_texts(settings, DEGRADE, "degrade")
    if axes is not None:
        _refuse_beside_axes(operator=operator, channel_axis=channel_axis, alpha=alpha)
        stack, kernel, deep = _split(x, "x", axes, blur)
        shared: dict[str, Any] = {"only": only, "mask": mask, "depth": depth, **settings}
        seed = int(texts.get("seed", 0))  # The pieces must not share their noise.
        shared.pop("seed", None)
        return stack.each(lambda piece, n: degrade(piece, kernel, seed=(seed + n) % 2**64, **shared), deep)
    image = Pixels.of_subject(x, "x", channel_axis)
    if operator is not None:
        parts = {name: texts.get(name) for name in ("scale", "crop", "camera")}
        _refuse_beside_operator(blur=blur, only=only, mask=mask, depth=depth, **parts)
        floats = image.form.unrounded().from_pixels(image.lend()[0].copy())
        return _add_noise(as_pair(operator, as_numbers(x, "x").shape, None).forward(floats), texts)

    alpha = image.has_alpha(alpha)
    output = Output(image, depth, alpha, sharpens=False)
    with reporting(False, image.form) as tell, naming(image="x"):
        fields = _core.degrade(_job(image, blur, mask, texts, tell, alpha, output=output, only=only), None)
    if texts.get("camera") == "true":
        pass_through_jpeg(take(fields["image"])[..., : -1 if alpha else None], *fields["range"])
    return make_result(fields, x, output.converter(fields), np.asarray)


@documented(CALIBRATE)
def calibrate(
    pictures: Sequence[Any],
    *,
    blur: Any = None,
    mask: Any = None,
    prior: Prior | Source | None = "builtin",
    prior_config: Config | None = None,
    trials: int | None = None,
    progress: bool | Callable[[Progress], object] | None = None,
    **settings: Unpack[CalibrateSettings],
) -> Calibration:
    """Fit error bars for a prior, a sampler and a kind of image, by degrading and restoring clean examples.

    With blur, scale, mask or noise the fit is for that problem. Without them it is for all problems.

    Args:
        pictures: At least four images, or their paths, which are read one at a time.
        blur: As for `restore`.
        mask: Likewise.
        prior: Likewise.
        prior_config: Likewise.
        trials: How many small crops to degrade and restore. By default about 1000.
        progress: As for `restore`, counting trials.
        {settings}

    >>> import numpy as np, pellucid
    >>> ramps = [np.tile(np.linspace(0.1, top, 48), (48, 1)) for top in (0.5, 0.6, 0.7, 0.8, 0.9)]
    >>> calibration = pellucid.calibrate(ramps[1:], noise=0.1, trials=8)
    >>> y = pellucid.degrade(ramps[0], noise=0.1).image
    >>> result = pellucid.restore(y, noise=0.1, calibration=calibration)
    >>> bool(((result.lower <= ramps[0]) & (ramps[0] <= result.upper)).mean() > 0.5)
    True
    """
    texts = as_texts(settings, CALIBRATE, "calibrate")
    if isinstance(pictures, str) or not hasattr(pictures, "__len__"):
        raise TypeError(f"pictures must be a list of images or of their paths, not a {type(pictures).__name__}")
    if trials is not None and not (isinstance(trials, int | np.integer) and trials > 0):
        raise ValueError(f"trials must be a whole number above 0, not {trials!r}")
    form = Form(np.dtype(np.float32), "hwc", tensor=any(map(is_tensor, pictures)))
    loaded = as_prior(prior, prior_config, texts)._for_library(form)
    lent = (Pixels(read_if_path(picture, "pictures"), "pictures").lend() for picture in pictures)
    with reporting(progress, form) as tell, naming(image="pictures"):
        return Calibration(
            _core.calibrate(_job(None, blur, mask, texts, tell), loaded, lent, len(pictures), trials or 0)
        )
