"""Simulated specimens, microscopes and the classical reference, for bench/volumes.py."""

import numpy as np
from scipy import fft, ndimage


def texture(rng, shape, width):
    field = ndimage.gaussian_filter(rng.normal(size=shape), width, mode="wrap")
    return field / field.std()


def splat(shape, points, weights):
    """Each point is shared among its eight voxels."""
    scene, corner = np.zeros(shape), np.floor(points).astype(int)
    for step in np.ndindex(2, 2, 2):
        share = np.prod(1 - abs(points - corner - step), axis=1)
        np.add.at(scene, tuple(((corner + step) % shape).T), weights * share)
    return scene


def filaments(rng, shape, squat):
    count, length = int(np.prod(shape) / 13000 * rng.uniform(0.6, 1.6)), 400
    turns = ndimage.gaussian_filter1d(rng.normal(size=(count, length, 3)), 60, axis=1)
    steps = 0.3 * turns / np.linalg.norm(turns, axis=2, keepdims=True) / (squat, 1, 1)
    points = rng.uniform(0, shape, (count, 1, 3)) + steps.cumsum(1)
    scene = splat(shape, points.reshape(-1, 3), rng.uniform(0.4, 1, count).repeat(length))
    return ndimage.gaussian_filter(scene, rng.uniform(0.6, 1))


def beads(rng, shape, squat):
    count = int(np.prod(shape) / rng.uniform(2000, 8000))
    scene = splat(shape, rng.uniform(0, shape, (count, 3)), rng.uniform(0.3, 1, count))
    return ndimage.gaussian_filter(scene, rng.uniform(0.6, 1.3))


def bodies(rng, shape, squat, radius):
    """How far each voxel is from the nearest centre, in radii, and that body's brightness."""
    grid = np.stack(np.indices(shape), -1) * (squat, 1, 1)
    distance, level = np.full(shape, np.inf), np.zeros(shape)
    for _ in range(2 + int(np.prod(shape) * squat / (26 * radius**3))):
        centre = rng.uniform(0.1, 0.9, 3) * shape * (squat, 1, 1)
        own = np.linalg.norm((grid - centre) / (radius * rng.uniform(0.7, 1.3, 3)), axis=-1)
        level[own < distance] = rng.uniform(0.5, 1)
        distance = np.minimum(distance, own)
    return distance * (1 + 0.05 * texture(rng, shape, (6 / squat, 6, 6))), level


def nuclei(rng, shape, squat):
    distance, level = bodies(rng, shape, squat, rng.uniform(12, 18))
    width = rng.uniform(1, 2.5)
    chromatin = np.exp(rng.uniform(0.1, 0.35) * texture(rng, shape, (width / squat, width, width)))
    return ndimage.gaussian_filter((distance < 1) * level * chromatin, 0.7)


def cells(rng, shape, squat):
    """Membranes around a mottled cytoplasm with vesicles."""
    radius = rng.uniform(16, 24)
    distance, level = bodies(rng, shape, squat, radius)
    membrane = np.exp(-(((distance - 1) * radius / 1.2) ** 2) / 2)
    vesicles = beads(rng, shape, squat)
    inside = 0.25 * np.exp(0.4 * texture(rng, shape, (2 / squat, 2, 2))) + 1.5 * vesicles / vesicles.max()
    return ndimage.gaussian_filter(level * (membrane + (distance < 1) * inside), 0.6)


SPECIMENS = {"filaments": filaments, "cells": cells, "nuclei": nuclei, "beads": beads}


def optics(shape, aperture=1.3, wavelength=0.52, voxel=(0.1, 0.25), confocal=False, aberration=0.0):
    import psfmodels

    same = dict(dxy=voxel[0], dz=voxel[1], NA=aperture, ni=1.515, ni0=1.515, ns=1.47, model="scalar")
    psf = psfmodels.make_psf(shape[0], shape[1], wvl=wavelength, pz=aberration, **same) ** (2 if confocal else 1)
    return (psf / psf.sum()).astype("f4")


class Blur:
    """The frame, cut from the blur of a scene that reaches past all six faces."""

    def __init__(self, frame, psf):
        self.canvas = tuple(fft.next_fast_len(n + k - 1, True) for n, k in zip(frame, psf.shape))
        self.frame = tuple(slice(k // 2, k // 2 + n) for n, k in zip(frame, psf.shape))
        padded = np.zeros(self.canvas, "f4")
        padded[tuple(map(slice, psf.shape))] = psf / psf.sum()
        self.transfer = fft.rfftn(np.roll(padded, [-(k // 2) for k in psf.shape], (0, 1, 2)))
        self.conjugate = self.transfer.conj()

    def forward(self, x):
        return fft.irfftn(fft.rfftn(x) * self.transfer, self.canvas)[self.frame]

    def adjoint(self, y):
        padded = np.zeros(self.canvas, "f4")
        padded[self.frame] = y
        return fft.irfftn(fft.rfftn(padded) * self.conjugate, self.canvas)


def measure(name, seed, frame, psf, peak, squat=2.5, haze=0.0, confined=False):
    """The truth and its counted photons. `haze` is an even background, as a share of the peak. A
    `confined` specimen ends within the stack, and any other goes on past all six faces."""
    rng, blur = np.random.default_rng([seed, *name.encode()]), Blur(frame, psf)
    scene = SPECIMENS[name](rng, blur.canvas, squat).astype("f4")
    if confined:
        depth = (np.arange(len(scene)) - blur.frame[0].start + 0.5) / frame[0]
        scene *= ((0.32 - abs(depth - 0.5)) * frame[0] / 2).clip(0, 1)[:, None, None].astype("f4")
    light = blur.forward(scene).clip(0)
    scale = peak * (1 - haze) / light.max()
    return scale * scene[blur.frame] + haze * peak, rng.poisson(scale * light + haze * peak).astype("f4")


def psnr(x, truth):
    return float(10 * np.log10(truth.max() ** 2 / np.mean((x - truth) ** 2, dtype="f8")))


def accelerated_lucy(y, psf, iterations):
    """Yields each estimate of Richardson-Lucy with Nesterov's momentum."""
    blur = Blur(y.shape, psf)
    coverage = blur.adjoint(np.ones_like(y)).clip(1e-3)
    x = last = np.full(blur.canvas, y.mean(), "f4")
    for i in range(iterations):
        ahead = np.maximum(x + np.float32(max(i - 1, 0) / (i + 2)) * (x - last), 1e-6)
        last, x = x, ahead * blur.adjoint(y / blur.forward(ahead).clip(1e-6)).clip(0) / coverage
        yield x[blur.frame]
