#!/usr/bin/env python3
"""Volumes, on simulated specimens whose truth is known. It needs `ninja -C build pellucid_program volume_trial`.

  score          quality, time and the bounds' coverage, beside Richardson-Lucy, RedLionfish and scikit-image
  prior          the diffusion prior's sampler across slices, beside the default
  polish         the prior as a denoiser of the default's result
  fit            the constants of src/samplers/smooth_lucy.c
  fit-bounds     those of src/uncertainty/volume_bounds.c
  field FOLDER   the correlation on the EPFL's bars, from bars-data.tif, bars-kernel.tif and bars-actual.tif

What is fitted is fitted on other seeds, sizes and microscopes than those that are scored.
"""

import argparse
import functools
import resource
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import tifffile
from scipy import ndimage, optimize
from volume_scenes import SPECIMENS, Array, Setup, Shape, accelerated_lucy, psnr

BUILD = Path(__file__).resolve().parents[1] / "build"
SCORED = [Setup(50), Setup(1000)]
FITTED = [
    Setup(40, 1.25),
    Setup(1200, 1.35),
    Setup(200, 1.4, (0.065, 0.2), haze=0.1),
    Setup(100, 1.2, (0.08, 0.2), confocal=True, haze=0.01),
    Setup(60, 1.4, (0.13, 0.3), confined=True),
    Setup(2000, 0.95, (0.16, 0.5), haze=0.02, confined=True),
]
SMOOTHING = {
    "edges": 0.0036,
    "curvature": 0.009,
    "points": 0.03,
    "plain": 2,
    "flat": 0.03,
    "gentle": 0.25,
    "edges_power": 0.5,
    "curvature_power": 0.3,
    "pedestal": 0.4,
}
LEVELS = [0.2, 0.5, 0.68, 0.8, 0.9, 0.95, 0.98, 0.99, 0.999]
FADING, ITERATIONS = 0.004, 52  # More of either helps some volumes, at a cost to others or in time.


@dataclass
class Case:
    name: str
    setup: Setup
    psf: Array
    truth: Array
    y: Array

    @functools.cached_property
    def best_lucy(self) -> tuple[float, int]:
        """The best PSNR that any iteration reaches, and that iteration."""
        best = (-np.inf, 0)
        for i, x in enumerate(accelerated_lucy(self.y, self.psf, 400), 1):
            best = max(best, (psnr(x, self.truth), i))
            if i > best[1] + 10:
                break
        return best


def cases(setups: list[Setup], seed: int, frame: Shape, psf_shape: Shape) -> list[Case]:
    psfs = [setup.psf(*psf_shape) for setup in setups]
    return [
        Case(name, setup, psf, *setup.measure(name, seed + i, frame, psf))
        for name in SPECIMENS
        for i, (setup, psf) in enumerate(zip(setups, psfs))
    ]


def training(seed: int = 100) -> list[Case]:
    return cases(FITTED, seed, (24, 52, 52), (17, 25))


def cpu_seconds() -> float:
    return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def timed(work: Callable[..., Array], *arguments: object) -> tuple[Array, float]:
    start = cpu_seconds()
    return work(*arguments), cpu_seconds() - start


def run(y: Array, psf: Array | None, *options: str) -> Array:
    """The result, then any other files whose names begin with "out"."""
    with tempfile.TemporaryDirectory() as folder:
        np.save(f"{folder}/y.npy", y)
        if psf is not None:
            np.save(f"{folder}/psf.npy", psf)
        job = ["restore", "y.npy", "-o", "out0.npy", "--threads", "1", *options]
        subprocess.run([BUILD / "pellucid", *job], cwd=folder, check=True, capture_output=True)
        return np.stack([np.load(path) for path in sorted(Path(folder).glob("out*"))])


def restore(y: Array, psf: Array, *options: str) -> Array:
    return run(y, psf, "--axes", "ZYX", "--blur", "psf.npy", *options)


def fifty_iterations(y: Array, psf: Array) -> Array:
    return functools.reduce(lambda _, x: x, accelerated_lucy(y, psf, 50))


def red_lionfish(y: Array, psf: Array) -> Array:
    from RedLionfishDeconv.RLDeconv3DScipy import doRLDeconvolution_DL2_4

    return np.asarray(doRLDeconvolution_DL2_4(y, psf, niter=50))


def scikit_image(y: Array, psf: Array) -> Array:
    from skimage.restoration import richardson_lucy

    return np.asarray(richardson_lucy(y, psf, num_iter=50, clip=False))


def score() -> None:
    print("specimen, peak | input | best Richardson-Lucy | ours | RedLionfish | scikit-image | held by 90% bounds")
    gains, seconds = [], []
    for c in cases(SCORED, 0, (32, 128, 128), (21, 31)):
        x, lower, upper = restore(c.y, c.psf, "--lower", "out1.npy", "--upper", "out2.npy")
        peers = [timed(peer, c.y, c.psf) for peer in (red_lionfish, scikit_image)]
        held, bright = (lower <= c.truth) & (c.truth <= upper), x > 0.2 * x.max()
        gains.append(psnr(x, c.truth) - c.best_lucy[0])
        print(
            f"{c.name}, {c.setup.peak} | {psnr(c.y, c.truth):.1f} | {c.best_lucy[0]:.1f} at {c.best_lucy[1]} | "
            f"{psnr(x, c.truth):.1f} | {' | '.join(f'{psnr(theirs, c.truth):.1f}' for theirs, _ in peers)} | "
            f"{held.mean():.0%}, and {held[bright].mean():.0%} where bright",
            flush=True,
        )
        if c.name == "cells":
            seconds.append([timed(work, c.y, c.psf)[1] for work in (restore, fifty_iterations)] + [s for _, s in peers])
    print(f"gain over the best Richardson-Lucy: mean {np.mean(gains):.2f} dB, least {min(gains):.2f}")
    print("CPU seconds of ours, 50 iterations with SciPy, RedLionfish and scikit-image, at each peak:")
    print(np.round(seconds, 2))


def prior() -> None:
    print("specimen, peak | best Richardson-Lucy | default, seconds | the same with --calls 8")
    for c in cases(SCORED, 50, (24, 52, 52), (17, 25)):
        runs = [timed(restore, c.y, c.psf, *options) for options in ([], ["--calls", "8"])]
        figures = " | ".join(f"{psnr(x[0], c.truth):.1f}, {seconds:.1f}" for x, seconds in runs)
        print(f"{c.name}, {c.setup.peak} | {c.best_lucy[0]:.1f} | {figures}", flush=True)


def polished(x: Array, level: float) -> Array:
    """The prior's denoiser on the roots of a result, across each axis in turn."""
    roots = np.sqrt(x / x.max())
    stated = ["--noise", str(level), "--range", "0,1", "--axes", "TYX"]
    views = [np.moveaxis(run(np.moveaxis(roots, axis, 0).copy(), None, *stated)[0], 0, axis) for axis in range(3)]
    return np.asarray(x.max() * np.mean(views, 0) ** 2)


def polish() -> None:
    print("specimen, peak | default | after the denoiser at 0.01, and at 0.03")
    for c in cases(SCORED, 50, (24, 52, 52), (17, 25)):
        x = restore(c.y, c.psf)[0]
        figures = (psnr(result, c.truth) for result in (x, polished(x, 0.01), polished(x, 0.03)))
        print(f"{c.name}, {c.setup.peak}", *(f"| {figure:.1f}" for figure in figures), flush=True)


def gains_with(constants: dict[str, float], training_set: list[Case]) -> Array:
    def gain(c: Case) -> float:
        numbers = [*c.y.shape, *c.psf.shape[:2], *constants.values(), FADING, ITERATIONS, 1e9]
        command = [str(BUILD / "volume_trial"), *map(str, numbers)]
        done = subprocess.run(command, input=c.y.tobytes() + c.psf.tobytes(), capture_output=True, check=True)
        return psnr(np.frombuffer(done.stdout, "f4").reshape(c.y.shape), c.truth) - c.best_lucy[0]

    return np.array([gain(c) for c in training_set])


def fit() -> None:
    """One constant at a time. A result that is not clearly ahead of Richardson-Lucy counts three times."""
    training_set = training()

    def merit(constants: dict[str, float]) -> float:
        gains = gains_with(constants, training_set)
        value = float(np.mean(gains + 2 * np.minimum(gains - 0.5, 0)))
        print(f"{value:.3f}", {k: float(f"{v:.3g}") for k, v in constants.items()}, *gains.round(1), flush=True)
        return value

    best, best_merit = SMOOTHING, merit(SMOOTHING)
    for factor in 1.5, 1.2:
        for name in SMOOTHING:
            for step in factor, 1 / factor:
                start = best
                while (value := merit(tried := best | {name: best[name] * step})) > best_merit + 0.01:
                    best, best_merit = tried, value
                if best is not start:
                    break
    print(best)


def error_features(x: Array, blurred: Array) -> Array:
    """As in volume_bounds.c, for a gain of 1 and no offset."""
    soft = x
    for _ in range(6):
        soft = soft + ndimage.laplace(soft, mode="wrap") / 7
    return np.stack([abs(x - soft), np.sqrt(x + 0.03), blurred - blurred.min()]).reshape(3, -1)


def fit_bounds() -> None:
    """Errors are taken for Laplace's, with a scale that is linear in the features. Bright voxels are few and matter
    most, so they count as much as all the rest."""
    features, errors = [], []
    for c in training(200):
        x, residual = restore(c.y, c.psf, "--residual", "out1.npy")
        bright = (x > 0.2 * x.max()).ravel()
        for part in bright, ~bright:
            chosen = np.random.default_rng(0).choice(np.flatnonzero(part), 3000)
            features.append(error_features(x, c.y - residual)[:, chosen])
            errors.append(abs(x - c.truth).ravel()[chosen])
    f, e = np.hstack(features).astype("f8"), np.hstack(errors)

    def loss(logarithms: Array) -> float:
        scale = np.exp(logarithms) @ f
        return float(np.mean(np.log(scale) + e / scale))

    shares = np.exp(optimize.minimize(loss, np.full(len(f), -3.0)).x)
    ratios = e / (shares @ f)
    print("shares:", *shares.round(4))
    print("multiples:", *np.quantile(ratios, LEVELS).round(2))
    held = (ratios <= np.quantile(ratios, 0.9)).reshape(-1, 2, 3000).mean(2)
    print("held by 90% bounds in each volume, where bright and elsewhere:", *held.T.round(2), sep="\n")


def field(folder: Path) -> None:
    y, psf, truth = (tifffile.imread(folder / f"bars-{name}.tif") for name in ("data", "kernel", "actual"))
    for name, x in ("input", y), ("result", restore(y, psf)):
        print(f"{name}: {np.corrcoef(x.ravel(), truth.ravel())[0, 1]:.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = {"score": score, "prior": prior, "polish": polish, "fit": fit, "fit-bounds": fit_bounds}
    parser.add_argument("command", choices=[*commands, "field"])
    parser.add_argument("folder", nargs="?", type=Path, default=Path())
    args = parser.parse_args()
    commands.get(args.command, lambda: field(args.folder))()


if __name__ == "__main__":
    main()
