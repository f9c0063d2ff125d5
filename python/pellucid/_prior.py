"""Priors: networks that the library runs, and denoisers that Python does."""

from __future__ import annotations

import functools
import json
import math
import os
import warnings
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias, Unpack

import numpy as np

from . import _core
from ._arrays import Floats, Form, as_floats, as_numbers, is_instance, require_finite
from ._errors import naming
from ._hub import locate_prior
from ._settings import PRIOR, PriorSettings, as_texts, documented, names_in

Denoiser: TypeAlias = Callable[[Any, float], Any]
Source: TypeAlias = "str | os.PathLike[str] | Denoiser"
Config: TypeAlias = "str | os.PathLike[str] | Mapping[str, Any]"


class Prior:
    """What is known about images before the measurement. It stays loaded, and threads may share it.

    Attributes:
        device: "cpu", or the name of the GPU that it runs on.

    >>> import numpy as np, pellucid
    >>> exact = pellucid.Prior("builtin", precision="exact")
    >>> [pellucid.restore(np.eye(8), noise=sd, prior=exact).calls for sd in (0.05, 0.1)]
    [1, 1]

    Any denoiser is a prior. This one knows only that values lie around 0.5, with a spread of 0.2:

    >>> grey = pellucid.Prior(lambda z, tau: 0.5 + (z - 0.5) * 0.2**2 / (0.2**2 + tau**2))
    >>> pellucid.restore(np.array([[0.1, 0.9]]), noise=0.2, prior=grey).image.round(4)
    array([[0.3, 0.7]])
    """

    @documented(PRIOR)
    def __init__(
        self,
        source: Source = "builtin",
        *,
        config: Config | None = None,
        range: tuple[float, float] = (0, 1),
        taus: tuple[float, float] = (0.001, 0.5),
        tensors: bool | None = None,
        **settings: Unpack[PriorSettings],
    ) -> None:
        """Load a network, or wrap a denoiser.

        Args:
            source: "builtin", "ffhq", "imagenet", a weight file, a model folder or a hub id. Or a denoiser
                D(z, tau), which estimates x from z = x + tau * (standard Gaussian noise).
            config: For a network, what its weights cannot tell, as a dictionary or a JSON file.
            range: For a denoiser, the values that it takes for black and white. tau is in the same units.
            taus: For a denoiser, the least and greatest tau that it can take, as fractions of its range.
            tensors: Whether a denoiser takes 1 x C x H x W tensors rather than H x W (x C) arrays. By default it
                does if it is a torch module, or if the image being restored is a tensor.
            {settings}
        """
        texts = as_texts(settings, PRIOR, "Prior")
        self._source, self._range, self._taus, self._tensors = source, range, taus, tensors
        self._settings, self._config = settings, _as_json(config)
        if callable(source):
            self.device = "cpu"
            if config is not None or texts:
                raise ValueError(f"{next(iter(texts), 'config')} is for a network, but the prior is a function")
            for name, pair, least in ("range", range, -math.inf), ("taus", taus, 0):
                if not (len(pair) == 2 and least < pair[0] < pair[1] < math.inf):
                    raise ValueError(f"{name} must be two numbers above {least}, the smaller first, not {pair}")
        elif isinstance(source, str | os.PathLike):
            path = locate_prior(source)
            if path == source or isinstance(source, os.PathLike):
                self._source = os.path.abspath(source)  # A copy may be loaded from another working directory.
            with naming():
                self._network, self.device = _core.load_prior(os.fsencode(path) if path else None, self._config, texts)
            if self.device.startswith("cpu, because"):
                warnings.warn(f"the prior runs on the {self.device}", RuntimeWarning, stacklevel=2)
        else:
            raise TypeError(f"prior must be a name, a path, a denoiser or a Prior, not {type(source).__name__}")

    def _keywords(self) -> dict[str, Any]:
        if callable(self._source):
            return {"range": self._range, "taus": self._taus, "tensors": self._tensors}
        return {"config": self._config and json.loads(self._config), **self._settings}

    def __repr__(self) -> str:
        given = (f", {name}={value!r}" for name, value in self._keywords().items() if value is not None)
        return f"Prior({self._source!r}{''.join(given)})"

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process loads its own copy from the same source."""
        return functools.partial(Prior, **self._keywords()), (self._source,)

    def _for_library(self, image: Form) -> object:
        if not callable(self._source):
            return self._network
        denoiser, tensors = self._source, self._tensors
        if tensors is None:
            tensors = image.tensor or is_instance(denoiser, "torch.nn", "Module")
        return functools.partial(_denoise, denoiser, self._range, tensors), 2 * self._taus[0], 2 * self._taus[1]


def _as_json(config: Config | None) -> str | None:
    if isinstance(config, str | os.PathLike):
        with open(config, encoding="utf-8-sig") as file:
            return file.read()
    return None if config is None else json.dumps(dict(config))


def _denoise(
    denoiser: Denoiser,
    its_range: tuple[float, float],
    tensors: bool,
    values: bytearray,
    shape: tuple[int, int, int],
    tau: float,
) -> Floats:
    """The library's images are planar and on [-1, 1]."""
    middle, half = (its_range[1] + its_range[0]) / 2, (its_range[1] - its_range[0]) / 2
    form = Form(np.dtype(np.float32), "nchw" if tensors else "hw" if shape[0] == 1 else "hwc", tensors)
    planes = np.frombuffer(values, np.float32).reshape(shape)
    z = form.from_pixels((middle + half * planes).transpose(1, 2, 0))
    x = as_numbers(_without_gradients(denoiser, z, half * tau) if tensors else denoiser(z, half * tau), "prior(z, tau)")
    if x.shape != z.shape:
        raise ValueError(f"prior(z, tau) has the shape {x.shape}, but z has {tuple(z.shape)}")
    answer = as_floats((form.to_pixels(x).transpose(2, 0, 1) - middle) / half)
    require_finite(answer, "prior(z, tau)")
    return answer


def _without_gradients(denoiser: Denoiser, z: Any, tau: float) -> Any:
    import torch

    with torch.no_grad():
        return denoiser(z, tau)


@functools.cache
def _builtin(_process: int, **settings: Unpack[PriorSettings]) -> Prior:
    """A forked child loads its own, since it cannot use what its parent put on a GPU."""
    return Prior("builtin", **settings)


def as_prior(prior: Prior | Source | None, config: Config | None, texts: Mapping[str, str]) -> Prior:
    settings: dict[str, Any] = {name: texts[name] for name in names_in(PRIOR) if name in texts}
    prior = "builtin" if prior is None else prior
    if isinstance(prior, Prior):
        if settings or config is not None:
            raise ValueError(
                f"{next(iter(settings), 'prior_config')} is chosen when a prior is loaded: give it to Prior()"
            )
        return prior
    if isinstance(prior, str) and prior == "builtin" and config is None:
        return _builtin(os.getpid(), **settings)
    return Prior(prior, config=config, **settings)
