"""Simulated specimens, microscopes and the classical reference, for bench/volumes.py."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import fft, ndimage

Array: TypeAlias = NDArray[Any]
Shape: TypeAlias = tuple[int, ...]


def texture(rng: Generator, shape: Shape, width: Any) -> Array:
    field = ndimage.gaussian_filter(rng.normal(size=shape), width, mode="wrap")
    return field / field.std()


def splat(shape: Shape, points: Array, weights: Array) -> Array:
    """Each point is shared among its eight voxels."""
    scene, corner = np.zeros(shape), np.floor(points).astype(int)
    for step in np.ndindex(2, 2, 2):
        share = np.prod(1 - abs(points - corner - step), axis=1)
        np.add.at(scene, tuple(((corner + step) % shape).T), weights * share)
    return scene


def filaments(rng: Generator, shape: Shape, squat: float) -> Array:
    count, length = int(np.prod(shape) / 13000 * rng.uniform(0.4, 1.6)), 400
    turns = ndimage.gaussian_filter1d(rng.normal(size=(count, length, 3)), 60, axis=1)
    steps = 0.3 * turns / np.linalg.norm(turns, axis=2, keepdims=True) / (squat, 1, 1)
    points = rng.uniform(0, shape, (count, 1, 3)) + steps.cumsum(1)
    scene = splat(shape, points.reshape(-1, 3), rng.uniform(0.4, 1, count).repeat(length))
    return ndimage.gaussian_filter(scene, rng.uniform(0.6, 1))


def beads(rng: Generator, shape: Shape, squat: float) -> Array:
    count = int(np.prod(shape) / rng.uniform(2000, 8000))
    scene = splat(shape, rng.uniform(0, shape, (count, 3)), rng.uniform(0.3, 1, count))
    return ndimage.gaussian_filter(scene, rng.uniform(0.4, 1.3))


def bodies(rng: Generator, shape: Shape, squat: float, radius: float) -> tuple[Array, Array]:
    """How far each voxel is from the nearest centre, in radii, and that body's brightness."""
    grid = np.moveaxis(np.indices(shape), 0, -1) * (squat, 1, 1)
    distance, level = np.full(shape, np.inf), np.zeros(shape)
    for _ in range(2 + int(np.prod(shape) * squat / (26 * radius**3))):
        centre = rng.uniform(0.1, 0.9, 3) * shape * (squat, 1, 1)
        own = np.linalg.norm((grid - centre) / (radius * rng.uniform(0.7, 1.3, 3)), axis=-1)
        level[own < distance] = rng.uniform(0.5, 1)
        distance = np.minimum(distance, own)
    return distance * (1 + 0.05 * texture(rng, shape, (6 / squat, 6, 6))), level


def nuclei(rng: Generator, shape: Shape, squat: float) -> Array:
    distance, level = bodies(rng, shape, squat, rng.uniform(12, 18))
    width = rng.uniform(1, 2.5)
    chromatin = np.exp(rng.uniform(0.1, 0.35) * texture(rng, shape, (width / squat, width, width)))
    return ndimage.gaussian_filter((distance < 1) * level * chromatin, 0.7)


def cells(rng: Generator, shape: Shape, squat: float) -> Array:
    """Membranes around a mottled cytoplasm with vesicles."""
    radius = rng.uniform(16, 24)
    distance, level = bodies(rng, shape, squat, radius)
    membrane = np.exp(-(((distance - 1) * radius / 1.2) ** 2) / 2)
    vesicles = beads(rng, shape, squat)
    inside = 0.25 * np.exp(0.4 * texture(rng, shape, (2 / squat, 2, 2))) + 1.5 * vesicles / vesicles.max()
    return ndimage.gaussian_filter(level * (membrane + (distance < 1) * inside), 0.6)


SPECIMENS = {"filaments": filaments, "cells": cells, "nuclei": nuclei, "beads": beads}


class Blur:
    """The frame, cut from the blur of a scene that reaches past all six faces."""

    def __init__(self, frame: Shape, psf: Array) -> None:
        self.canvas = tuple(fft.next_fast_len(n + k - 1, True) for n, k in zip(frame, psf.shape))
        self.frame = tuple(slice(k // 2, k // 2 + n) for n, k in zip(frame, psf.shape))
        padded = np.zeros(self.canvas, "f4")
        padded[tuple(map(slice, psf.shape))] = psf / psf.sum()
        self.transfer = fft.rfftn(np.roll(padded, [-(k // 2) for k in psf.shape], (0, 1, 2)))
        self.conjugate = self.transfer.conj()

    def forward(self, x: Array) -> Array:
        return fft.irfftn(fft.rfftn(x) * self.transfer, self.canvas)[self.frame]

    def adjoint(self, y: Array) -> Array:
        padded = np.zeros(self.canvas, "f4")
        padded[self.frame] = y
        return fft.irfftn(fft.rfftn(padded) * self.conjugate, self.canvas)


@dataclass(frozen=True)
class Setup:
    """A microscope and an exposure. The defaults are those of the scores."""

    peak: float  # Photons in the brightest voxel of the measurement.
    aperture: float = 1.3
    voxel: tuple[float, float] = (0.1, 0.25)
    confocal: bool = False
    haze: float = 0  # An even background, as a share of the peak.
    confined: bool = False  # The specimen ends within the stack. Otherwise it goes on past all six faces.

    def psf(self, slices: int, side: int) -> Array:
        import psfmodels

        oil: dict[str, Any] = {"ni": 1.515, "ni0": 1.515, "ns": 1.515}
        xy, z = self.voxel
        psf = psfmodels.make_psf(slices, side, dxy=xy, dz=z, NA=self.aperture, wvl=0.52, model="scalar", **oil)
        psf = psf**2 if self.confocal else psf
        return np.asarray(psf / psf.sum(), "f4")

    def measure(self, name: str, seed: int, frame: Shape, psf: Array) -> tuple[Array, Array]:
        """The truth, and its counted photons."""
        rng, blur = np.random.default_rng([seed, *name.encode()]), Blur(frame, psf)
        scene = SPECIMENS[name](rng, blur.canvas, self.voxel[1] / self.voxel[0]).astype("f4")
        if self.confined:
            depth = (np.arange(len(scene)) - blur.frame[0].start + 0.5) / frame[0]
            scene *= ((0.32 - abs(depth - 0.5)) * frame[0] / 2).clip(0, 1)[:, None, None].astype("f4")
        light = blur.forward(scene).clip(0)
        scale, background = self.peak * (1 - self.haze) / light.max(), self.haze * self.peak
        return scale * scene[blur.frame] + background, rng.poisson(scale * light + background).astype("f4")


def psnr(x: Array, truth: Array) -> float:
    return float(10 * np.log10(truth.max() ** 2 / np.mean((x - truth) ** 2, dtype="f8")))


def accelerated_lucy(y: Array, psf: Array, iterations: int) -> Iterator[Array]:
    """Yields each estimate of Richardson-Lucy with Nesterov's momentum."""
    blur = Blur(y.shape, psf)
    coverage = blur.adjoint(np.ones_like(y)).clip(1e-3)
    x = last = np.full(blur.canvas, y.mean(), "f4")
    for i in range(iterations):
        ahead = np.maximum(x + np.float32(max(i - 1, 0) / (i + 2)) * (x - last), 1e-6)
        last, x = x, ahead * blur.adjoint(y / blur.forward(ahead).clip(1e-6)).clip(0) / coverage
        yield x[blur.frame]
