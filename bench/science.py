"""The figures for microscopy and astronomy in docs/measurements.md.

    python bench/science.py DATA [TABLE...]

DATA holds field/sky and field/cells. The program is build/pellucid, or PELLUCID_PROGRAM.
"""

import argparse
import importlib
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import tifffile
from astropy.io import fits
from scipy import ndimage

PROGRAM = os.environ.get("PELLUCID_PROGRAM", str(Path(__file__).parents[1] / "build/pellucid"))


def restore(y: np.ndarray, *options: str, blur: np.ndarray | str | None = None, bounds: bool = False) -> np.ndarray:
    """As a FITS file. With bounds, the result, the lower and the upper bound are stacked."""
    with tempfile.TemporaryDirectory() as folder:
        fits.writeto(Path(folder, "y.fits"), y.astype(np.float32))
        if isinstance(blur, np.ndarray):
            fits.writeto(Path(folder, "psf.fits"), blur.astype(np.float32))
        command = [PROGRAM, "restore", "y.fits", "-o", "0.fits", "--threads", "1", *options]
        command += [] if blur is None else ["--blur", blur if isinstance(blur, str) else "psf.fits"]
        command += ["--lower", "1.fits", "--upper", "2.fits"] if bounds else []
        subprocess.run(command, cwd=folder, check=True, stderr=None if os.environ.get("NOTES") else subprocess.DEVNULL)
        return np.squeeze([fits.getdata(Path(folder, f"{i}.fits")).astype(float) for i in range(1 + 2 * bounds)])


def show(*cells: str | float) -> None:
    print("|", " | ".join(cell if isinstance(cell, str) else f"{cell:.2f}" for cell in cells), "|", flush=True)


def psnr(x: np.ndarray, truth: np.ndarray, top: float) -> float:
    return float(10 * np.log10(top**2 / np.mean((x - truth) ** 2)))


def blurred(x: np.ndarray, sd: float) -> np.ndarray:
    return np.asarray(ndimage.gaussian_filter(x, sd, mode="mirror"))


def pixel_noise(y: np.ndarray) -> float:
    return float(np.median(abs(np.diff(np.diff(y, axis=0), axis=1))) / 2 / 0.6745)


def sky_frame(data: Path, name: str) -> tuple[np.ndarray, np.ndarray]:
    """The first 256 x 256 pixels, and the frame's own PSF without its background."""
    frame = fits.getdata(data / f"field/sky/{name}.fits").astype(float)[:256, :256]
    star = fits.getdata(data / f"field/sky/{name}-star.fits").astype(float)
    star = (star - np.median([star[0], star[-1], star[:, 0], star[:, -1]])).clip(0)
    return np.nan_to_num(frame, nan=np.nanmedian(frame)), star / star.sum()


def with_stars(frame: np.ndarray, psf: np.ndarray, places: np.ndarray, fluxes: np.ndarray) -> np.ndarray:
    y, half = frame.copy(), len(psf) // 2 + 2
    for place, flux in zip(places, fluxes, strict=True):
        row, column = np.rint(place).astype(int)
        star = ndimage.shift(np.pad(psf, 2), place - (row, column))
        y[row - half : row + half + 1, column - half : column + half + 1] += flux * star
    return y


def centroid_error(x: np.ndarray, place: np.ndarray) -> float:
    """Of the light within 2.5 pixels that is above the median around it."""
    away = np.indices(x.shape) - place[:, None, None]
    near = np.hypot(*away)
    light = (x[near <= 2.5] - np.median(x[(near > 4) & (near < 8)])).clip(0)
    return float(np.hypot(*(away[:, near <= 2.5] @ light)) / light.sum()) if light.any() else np.inf


def photometry(x: np.ndarray, before: np.ndarray, places: np.ndarray) -> tuple[np.ndarray, float, float]:
    """The flux that x has gained within 4 pixels of each place, and the median error of the centroids of that gain,
    and of x itself."""
    fluxes = [(x - before)[np.hypot(*(np.indices(x.shape) - place[:, None, None])) <= 4].sum() for place in places]
    gained, direct = (float(np.median([centroid_error(image, place) for place in places])) for image in (x - before, x))
    return np.array(fluxes), gained, direct


def flux(data: Path) -> None:
    """Stars are added to a real frame. A signal-to-noise ratio is that of a matched filter, for the noise between
    neighbouring pixels around the star. Denoising is to keep the flux that the input has in the aperture."""
    show(
        "Added stars",
        "median flux",
        "lowest tenth",
        "centroid",
        "direct",
        "Richardson-Lucy",
        "centroid",
        "direct",
        "denoised",
    )
    random = np.random.default_rng(0)
    for name in ("spitzer", "m51"):
        frame, psf = sky_frame(data, name)
        methods = [((), psf), (("--method", "richardson-lucy"), psf), ((), None)]
        plain = [restore(frame, *options, blur=blur) for options, blur in methods]
        for ratio in (7, 20, 100):
            places = 20 + 24 * np.indices((10, 10)).reshape(2, -1).T + random.uniform(-3, 3, (100, 2))
            noise = [pixel_noise(frame[r - 12 : r + 12, c - 12 : c + 12]) for r, c in places.astype(int)]
            fluxes = ratio * np.array(noise) / np.linalg.norm(psf)
            y = with_stars(frame, psf, places, fluxes)
            (ours, *moved), (theirs, *their_moved), (denoised, *_) = (
                photometry(restore(y, *options, blur=blur), before, places)
                for (options, blur), before in zip(methods, plain, strict=True)
            )
            figures = *np.quantile(ours / fluxes, (0.5, 0.1)), *moved, np.median(theirs / fluxes), *their_moved
            show(f"{name}, SNR {ratio}", *figures, np.median(denoised / photometry(y, frame, places)[0]))


def specimens(random: np.random.Generator) -> Iterator[tuple[str, np.ndarray]]:
    threads, points, cells = np.zeros((3, 256, 256))
    for _ in range(25):
        heading = random.uniform(0, 7) + np.cumsum(0.08 * ndimage.gaussian_filter(random.standard_normal(900), 40))
        path = (random.uniform(0, 256, (2, 1)) + np.cumsum([np.sin(heading), np.cos(heading)], 1) / 4).astype(int)
        np.add.at(threads, tuple(path[:, ((path >= 0) & (path < 256)).all(0)]), random.uniform(0.4, 1))
    yield "Filaments", blurred(threads, 0.8)
    points[tuple(random.integers(6, 250, (2, 120)))] = random.pareto(2, 120).clip(0, 4) + 0.3
    for width in (1, 0.7, 0):
        yield f"Stars of SD {width}", blurred(points, width)
    for _ in range(9):
        distance = np.hypot(*(np.indices(cells.shape) - random.uniform(30, 226, (2, 1, 1))))
        cells += random.uniform(0.4, 1) / (1 + np.exp((distance - random.uniform(14, 30)) / 2.5))
    yield "Smooth cells", cells


def best_richardson_lucy(y: np.ndarray, truth: np.ndarray) -> float:
    x, best = np.full(y.shape, y.mean()), -np.inf
    for _ in range(300):
        x *= blurred(y / blurred(x, 2).clip(1e-9), 2)
        best = max(best, psnr(x, truth, truth.max()))
    return best


def points(_: Path) -> None:
    random = np.random.default_rng(3)
    show("dB over the best Richardson-Lucy; 100 counts in", "scene", "measurement")
    for name, specimen in specimens(random):
        leads = []
        for peak in (specimen.max(), blurred(specimen, 2).max()):
            truth = 2 + 98 * specimen / peak
            y = random.poisson(blurred(truth, 2)).astype(float)
            leads.append(psnr(restore(y, blur="gaussian:2"), truth, truth.max()) - best_richardson_lucy(y, truth))
        show(name, *leads)


def counts(_: Path) -> None:
    """On the simulated specimens of the calibration. The constants of src/estimate/photons.c are chosen here."""
    sys.path.insert(0, str(Path(__file__).parents[1] / "train"))
    random = np.random.default_rng(4)
    scenes = [importlib.import_module("specimens").specimen(random)[:112, :112] for _ in range(4)]
    show("dB, by the highest count", "denoised", "deblurred")
    for peak in (8, 50, 400):
        truths = [peak * (x - x.min()) / x.max() + 0.01 for x in scenes]
        scores = [
            [psnr(restore(random.poisson(blurred(x, sd)), blur=blur), x, peak) for x in truths]
            for sd, blur in ((0, None), (1.5, "gaussian:1.5"))
        ]
        show(str(peak), *np.mean(scores, 1))


def nothing(_: Path) -> None:
    """The result's largest departure from its mean, averaged over each of several widths, in standard deviations of
    the same average of the noise. Chance alone reaches 4 to 5."""
    random = np.random.default_rng(1)
    white = random.standard_normal((192, 192))
    kinds = {
        "White": 100 + 5 * white,
        "Poisson, 3 counts": random.poisson(3, white.shape).astype(float),
        "Poisson, 100 counts": random.poisson(100, white.shape).astype(float),
        "Shifted by half a pixel": 100 + 5 * ndimage.shift(white, 0.5, order=1, mode="grid-wrap"),
        "Enlarged 1.5 times": 100 + 5 * ndimage.zoom(white[:128, :128], 1.5, order=3),
    }
    show("Pure noise", "denoised: strongest feature", "SD over the input's", "deblurred: strongest feature", "SD")
    for name, y in kinds.items():
        figures = []
        for x in (restore(y), restore(y, blur="gaussian:1.5")):
            strongest = max(
                abs(blurred(x - x.mean(), sd))[8:-8, 8:-8].max() / blurred(y, sd).std() for sd in (0, 1, 2, 4)
            )
            figures += [strongest, x.std() / y.std()]
        show(name, *figures)


def grain(x: np.ndarray, y: np.ndarray) -> float:
    return float((x - blurred(x, 1))[y > np.quantile(y, 0.85)].std())


def cells(data: Path) -> None:
    folder = data / "field/cells"
    for name in ("BPAE_G", "fish"):
        y, truth = (tifffile.imread(folder / f"{name}-{kind}.tif").astype(float) for kind in ("noisy", "clean"))
        show(f"{name}, dB before and after", psnr(y, truth, 255), psnr(restore(y), truth, 255))
    for number, y in enumerate(tifffile.imread(folder / "fly.tif").astype(float), 1):
        results = (restore(y, *method, blur="gaussian:1.2") for method in ((), ("--method", "richardson-lucy")))
        show(
            f"fly, channel {number}: growth of grain, ours and Richardson-Lucy's",
            *(grain(x, y) / grain(y, y) for x in results),
        )


def sky_scene(random: np.random.Generator, count: int) -> np.ndarray:
    """Stars at any fraction of a pixel, on a nebula."""
    light = np.zeros((1024, 1024))
    light[tuple(random.integers(0, 1024, (2, count)))] = 300 * (1 + random.pareto(1, count)).clip(0, 300)
    stars = blurred(light, 2).reshape(256, 4, 256, 4).sum((1, 3))
    clouds = blurred(random.standard_normal((256, 256)), 6)
    return np.asarray(stars + 60 + 30 * np.exp(clouds / clouds.std()))


def bounds(data: Path) -> None:
    """The share of true values within the bounds at the level 0.9, by the brightness of the truth."""
    random = np.random.default_rng(2)
    truths = {f"Sky with {count} stars": sky_scene(random, count) for count in (100, 1000)}
    truths["M51"] = blurred(sky_frame(data, "m51")[0], 0.7).clip(1)
    for name in ("BPAE_G", "fish"):
        truths[name] = tifffile.imread(data / f"field/cells/{name}-clean.tif").astype(float)[128:384, 128:384]
    show("Bounds at 90%", "all", "worst tenth", "brightest hundredth", "lowest bound")
    for name, scene in truths.items():
        for exposure in (0.5, 5):
            truth = exposure * scene
            _, lower, upper = restore(random.poisson(blurred(truth, 1.5)), blur="gaussian:1.5", bounds=True)
            order = np.argsort(truth + random.uniform(0, 1e-3, truth.shape), axis=None)
            held = 100 * ((lower <= truth) & (truth <= upper)).ravel()[order]
            tenths = [part.mean() for part in np.array_split(held, 10)]
            show(f"{name}, x{exposure}", held.mean(), min(tenths), held[-len(held) // 100 :].mean(), lower.min())


def main() -> None:
    tables = {table.__name__: table for table in (flux, points, counts, nothing, cells, bounds)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("tables", nargs="*", help=", ".join(tables))
    arguments = parser.parse_args()
    for name in arguments.tables or tables:
        tables[name](arguments.data)


if __name__ == "__main__":
    main()
