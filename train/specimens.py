"""Simulated skies and fluorescent specimens, in proportion to light, on which error bars are fitted."""

import numpy as np

SIDE = 192


def smooth(x: np.ndarray, deviation: float) -> np.ndarray:
    """A periodic Gaussian blur of a square."""
    frequencies = np.hypot(*np.meshgrid(np.fft.rfftfreq(len(x)), np.fft.fftfreq(len(x))))
    return np.fft.irfft2(np.fft.rfft2(x) * np.exp(-2 * (np.pi * deviation * frequencies) ** 2), x.shape)


def log_uniform(rng: np.random.Generator, least: float, most: float) -> float:
    return float(np.exp(rng.uniform(np.log(least), np.log(most))))


def field(rng: np.random.Generator, deviation: float) -> np.ndarray:
    x = smooth(rng.standard_normal((SIDE, SIDE)), deviation)
    return np.asarray((x - x.mean()) / x.std())


def clouds(rng: np.random.Generator) -> np.ndarray:
    """Positive, with detail of every size."""
    roughness = rng.uniform(0.3, 1.2)
    x = np.sum([field(rng, 0.7 * 2**k) * 2 ** (roughness * k) for k in range(6)], 0)
    return np.asarray(np.exp(rng.uniform(0.3, 1.3) * x / x.std()))


def splat(places: np.ndarray, fluxes: np.ndarray, width: float) -> np.ndarray:
    """Light at any fraction of a pixel."""
    fine = np.zeros((4 * SIDE, 4 * SIDE))
    np.add.at(fine, tuple((4 * places).astype(int) % (4 * SIDE)), fluxes)
    return np.asarray(smooth(fine, 4 * width).reshape(SIDE, 4, SIDE, 4).sum((1, 3)).clip(0))


def points(rng: np.random.Generator, count: int, width: float) -> np.ndarray:
    fluxes = (1 + rng.pareto(rng.uniform(0.8, 2), count)).clip(0, 500)
    return splat(rng.uniform(0, SIDE, (2, count)), fluxes, width)


def sky(rng: np.random.Generator) -> np.ndarray:
    stars = points(rng, round(log_uniform(rng, 20, 2000)), rng.uniform(0.2, 0.9))
    galaxies = points(rng, 10, rng.uniform(1.5, 4)) * log_uniform(rng, 0.1, 30)
    return np.asarray(stars + galaxies + log_uniform(rng, 0.01, 1) * (1 + log_uniform(rng, 0.05, 5) * clouds(rng)))


def filaments(rng: np.random.Generator) -> np.ndarray:
    count, steps = round(log_uniform(rng, 8, 300)), 400
    headings = rng.normal(rng.uniform(0, 7), log_uniform(rng, 0.1, 3), (count, 1))
    headings = headings + np.cumsum(rng.normal(0, log_uniform(rng, 0.003, 0.05), (count, steps)), 1)
    paths = rng.uniform(0, SIDE, (2, count, 1)) + np.cumsum([np.sin(headings), np.cos(headings)], 2) / 4
    return splat(paths.reshape(2, -1), np.repeat(rng.lognormal(0, 0.8, count), steps), rng.uniform(0.4, 1.2))


def membranes(rng: np.random.Generator) -> np.ndarray:
    centres = rng.uniform(0, SIDE, (2, round(log_uniform(rng, 10, 150)), 1, 1))
    warped = np.indices((SIDE, SIDE)) + 2 * np.stack([field(rng, 8), field(rng, 8)])
    nearest, second = np.sort(np.hypot(*(warped[:, None] - centres)), 0)[:2]
    return np.asarray(np.exp(-(((second - nearest) / rng.uniform(1.5, 4)) ** 2)))


def grainy(rng: np.random.Generator, light: np.ndarray) -> np.ndarray:
    """Real specimens have detail too fine to leave a trace in a blurred picture, in their background too."""
    return np.asarray(light * np.exp(log_uniform(rng, 0.03, 0.2) * field(rng, rng.uniform(0.1, 0.8))))


def specimen(rng: np.random.Generator) -> np.ndarray:
    structure = (filaments, membranes, clouds)[rng.integers(3)](rng)
    light = structure / structure.mean() * clouds(rng) ** rng.uniform(0.2, 1)
    light += log_uniform(rng, 0.05, 2) * smooth(light, 6) + points(rng, int(rng.integers(40)), rng.uniform(0.6, 1.5))
    inside = 1 / (1 + np.exp(-(field(rng, 20) + rng.uniform(0, 1.5)) * rng.uniform(5, 30)))
    return grainy(rng, light * inside + log_uniform(rng, 0.01, 0.5))
