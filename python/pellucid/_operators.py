"""The caller's own operators, each reduced to a pair of functions on flat float32 values."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from . import _core
from ._arrays import Floats, Form, as_floats, as_numbers, as_tensor, is_instance, is_tensor, require_finite


@dataclass(frozen=True)
class Layout:
    """How the caller holds a measurement, which need not be an image. Complex values count as two real ones."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    tensor: bool

    @staticmethod
    def of(value: Any, name: str) -> Layout:
        array = as_numbers(value, name)
        if array.size == 0:
            raise ValueError(f"{name} is empty: its shape is {array.shape}")
        single = np.complex64 if array.dtype.kind == "c" else np.float32
        return Layout(array.shape, np.result_type(array.dtype, single), is_tensor(value))

    def flatten(self, value: Any, name: str) -> Floats:
        array = as_numbers(value, name)
        if array.shape != self.shape:
            raise ValueError(f"{name} has the shape {array.shape}, but y has {self.shape}")
        if self.dtype.kind == "c":
            array = np.ascontiguousarray(array, np.complex64).view(np.float32)
        elif array.dtype.kind == "c":
            raise ValueError(f"{name} is complex, but y is real")
        values = as_floats(array)
        require_finite(values, name)
        return values.reshape(1, -1, 1)

    def from_pixels(self, pixels: Floats) -> Any:
        array = pixels.reshape(-1).view(np.complex64 if self.dtype.kind == "c" else np.float32).reshape(self.shape)
        array = array.astype(self.dtype, copy=False)
        return as_tensor(array) if self.tensor else array


@dataclass(frozen=True)
class Pair:
    forward: Callable[[Any], Any]
    adjoint: Callable[[Any], Any]
    dense: Any = None  # A itself, if it is a real matrix: the library can then factorise it.


def _from_physics(physics: Any) -> Pair:
    import torch

    def method(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
        def call(value: Any) -> Any:
            if not is_tensor(value):
                raise TypeError(f"a deepinv operator takes one tensor with a batch axis, not {type(value).__name__}")
            with torch.no_grad():
                return function(value)

        return call

    return Pair(method(physics.A), method(physics.A_adjoint))


def _unstack(physics: Any, y: Any) -> tuple[Any, Any]:
    """A stack of deepinv operators and its list of measurements, as a pair of functions and one flat tensor."""
    import torch

    pair = _from_physics(physics)

    def join(parts: Any) -> Any:
        return torch.cat([part.flatten() for part in parts])

    def adjoint(flat: Any) -> Any:
        pieces = flat.split([part.numel() for part in y])
        with torch.no_grad():
            return physics.A_adjoint(type(y)([piece.reshape(part.shape) for piece, part in zip(pieces, y)]))

    return (lambda x: join(pair.forward(x)), adjoint), join(y)


def _scene_shape(columns: int, shape: Sequence[int] | None, y: Any) -> Sequence[int]:
    if shape is None and (np.ndim(y) < 2 or math.prod(np.shape(y)) != columns):
        raise ValueError(f"shape is needed: the operator does not say how its {columns} columns make up an image")
    shape = np.shape(y) if shape is None else shape
    if math.prod(shape) != columns:
        raise ValueError(f"shape {tuple(shape)} has {math.prod(shape)} values, but the operator has {columns} columns")
    return shape


def _from_matrix(a: Any, shape: Sequence[int] | None, y: Any) -> Pair:
    """y is None when the measurement is still to be made."""
    linear_operator = hasattr(a, "rmatvec")
    if not (linear_operator or hasattr(a, "nnz")):
        a = as_numbers(a, "operator")
        require_finite(a, "operator")
    if len(a.shape) != 2:
        raise ValueError(f"operator must be a matrix, not of shape {a.shape}")
    rows, columns = a.shape
    scene, measurement = _scene_shape(columns, shape, y), (rows,) if y is None else np.shape(y)
    if math.prod(measurement) != rows:
        raise ValueError(f"y has {math.prod(measurement)} values, but the operator has {rows} rows")
    transposed = a.H if linear_operator else a.conj().T if a.dtype.kind == "c" else a.T

    def product(matrix: Any, shape: Sequence[int]) -> Callable[[Any], Any]:
        def apply(value: Any) -> Any:
            array = np.reshape(matrix @ as_numbers(value, "y").ravel(), shape)
            return as_tensor(array) if is_tensor(value) else array

        return apply

    real = isinstance(a, np.ndarray) and a.dtype.kind != "c"
    return Pair(product(a, measurement), product(transposed, scene), a if real else None)


def as_pair(operator: Any, shape: Sequence[int] | None, y: Any) -> Pair:
    if is_instance(operator, "deepinv.physics", "Physics") and not is_instance(
        operator, "deepinv.physics", "LinearPhysics"
    ):
        raise TypeError(f"operator must be linear, and deepinv's {type(operator).__name__} is not a LinearPhysics")
    if hasattr(operator, "A_adjoint"):
        return _from_physics(operator)
    if isinstance(operator, tuple | list) and len(operator) == 2 and all(map(callable, operator)):
        return Pair(*operator)
    if hasattr(operator, "shape") and not is_instance(operator, "torch.nn", "Module"):
        return _from_matrix(operator, shape, y)
    raise TypeError(
        "operator must be a pair of functions (forward, adjoint), a matrix, a SciPy LinearOperator "
        f"or a deepinv LinearPhysics, not {type(operator).__name__}"
    )


class Operator:
    """A pair of functions between the scene and one measurement, as the library calls them."""

    def __init__(self, operator: Any, shape: Sequence[int] | None, y: Any) -> None:
        if is_instance(y, "deepinv.utils", "TensorList") and hasattr(operator, "A_adjoint"):
            operator, y = _unstack(operator, y)
        self.measurement = Layout.of(y, "y")
        self.y = self.measurement.flatten(y, "y")
        self.pair = as_pair(operator, shape, y)

        # The adjoint's answer shows what a scene looks like.
        example = self.pair.adjoint(self.measurement.from_pixels(self.y.copy()))
        array = as_numbers(example, "the operator's adjoint(y)").real
        if shape is not None and tuple(shape) != array.shape:
            raise ValueError(f"shape is {tuple(shape)}, but the operator's adjoint(y) has {array.shape}")
        like_y = array.astype(np.finfo(self.measurement.dtype).dtype, copy=False)
        self.scene = Form.of(example, like_y, "the operator's adjoint(y)" if shape is None else "shape")
        self.shape = array.shape
        self.height, self.width, self.channels = self.scene.to_pixels(array).shape

    def forward(self, values: bytearray) -> Floats:
        pixels = np.frombuffer(values, np.float32).reshape(self.height, self.width, self.channels)
        return self.measurement.flatten(self.pair.forward(self.scene.from_pixels(pixels)), "the operator's forward(x)")

    def adjoint(self, values: bytearray) -> Floats:
        name = "the operator's adjoint(y)"
        x = as_numbers(self.pair.adjoint(self.measurement.from_pixels(np.frombuffer(values, np.float32))), name)
        if x.shape != self.shape:
            raise ValueError(f"{name} changed its shape from {self.shape} to {x.shape}")
        # The scene is real, and Re <A x, y> = <x, Re A^H y>.
        pixels = as_floats(self.scene.to_pixels(x.real))
        require_finite(pixels, name)
        return pixels

    def for_library(self, noise: float) -> _core.Operator:
        matrix = None
        if self.pair.dense is not None and self.measurement.dtype.kind != "c" and "chw" not in self.scene.axes:
            matrix = as_floats(self.pair.dense[..., None]), _core.PEL_DEPTH_FLOAT, False
        return self.forward, self.adjoint, matrix, (self.height, self.width, self.channels), self.y.size, noise
