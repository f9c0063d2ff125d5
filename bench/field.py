"""The defaults on real files, through the pellucid program. docs/measurements.md has the results.

    python bench/field.py DATA [TABLE...]

DATA holds photos/ as for prior_quality.py, field/noisy/ with NAME-noisy and NAME-clean pictures, and field/captures/
with NAME-blurred.npy, NAME-sharp.npy, NAME-measured.npy and NAME-estimated.png.
"""

import argparse
import json
import subprocess
import tempfile
from itertools import product
from pathlib import Path

import numpy as np
from PIL import Image
from prior_quality import show
from scipy import ndimage


def load(path: Path) -> np.ndarray:
    return np.load(path).astype(float) if path.suffix == ".npy" else np.asarray(Image.open(path)) / 255


def psnr(image: np.ndarray, truth: np.ndarray) -> float:
    return float(-10 * np.log10(np.mean((image - truth) ** 2)))


def aligned_psnr(image: np.ndarray, truth: np.ndarray) -> float:
    """At the best shift by quarters of a pixel, without a border of 15, as Levin et al. (2009) score."""

    def score(shift: np.ndarray) -> float:
        return psnr(
            ndimage.shift(image.clip(0, 1), shift, order=1, mode="nearest")[15:-15, 15:-15], truth[15:-15, 15:-15]
        )

    best = np.zeros(2)
    for step in (2, 2, 2, 1, 0.5, 0.25, 0.25):
        best = max((best + step * np.array(move) for move in product((-1, 0, 1), repeat=2)), key=score)
    return score(best)


class Field:
    def __init__(self, arguments: argparse.Namespace, work: Path) -> None:
        self.arguments, self.data, self.work = arguments, arguments.data, work

    def restore(self, path: Path, *options: object) -> np.ndarray:
        result = self.work / ("result.npy" if path.suffix == ".npy" else "result.png")
        words = [self.arguments.program, "restore", path, "-o", result, "--json", *options]
        said = json.loads(subprocess.run([str(word) for word in words], capture_output=True, check=True).stdout)
        if self.arguments.verbose:
            print(f"{path.name}: noise {said['noise']:.4f}, {said['verdict']}")
        return load(result)

    def noisy(self) -> None:
        show("High-ISO crops against the mean of many frames", "input", "restored")
        for suffix in ("png", "jpg"):
            paths = sorted((self.data / "field/noisy").glob(f"*-noisy.{suffix}"))
            truths = [load(path.with_name(path.name.replace("-noisy", "-clean"))) for path in paths]
            scores = [[psnr(x, truth) for x in (load(path), self.restore(path))] for path, truth in zip(paths, truths)]
            show(f"{len(paths)} {suffix} pairs", *np.mean(scores, 0))

    def jpeg(self) -> None:
        show("Photographs saved as JPEG: gain", "mean", "least")
        for mode, quality in (("L", 10), ("L", 30), ("RGB", 30), ("RGB", 92)):
            gains = []
            for path in sorted((self.data / "photos").iterdir()):
                picture = Image.open(path).convert(mode)
                picture = picture.crop((3, 3, *picture.size))  # Off the grid of the JPEG that it may once have been.
                picture.save(saved := self.work / "saved.jpg", quality=quality)
                truth = np.asarray(picture) / 255
                gains.append(psnr(self.restore(saved), truth) - psnr(load(saved), truth))
            show(f"{'grey' if mode == 'L' else 'colour'}, quality {quality}", float(np.mean(gains)), min(gains))

    def captures(self) -> None:
        show("Really shaken captures", "restored")
        paths = sorted((self.data / "field/captures").glob("*-blurred.npy"))
        for kernel in ("measured.npy", "estimated.png"):
            scores = []
            for path in paths:
                blur, sharp = (path.with_name(path.name.replace("blurred.npy", end)) for end in (kernel, "sharp.npy"))
                truth = load(sharp)
                top = 255 if truth.max() > 2 else 1
                scores.append(aligned_psnr(self.restore(path, "--blur", blur) / top, truth / top))
            show(f"{kernel.split('.')[0]} kernel", float(np.mean(scores)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("tables", nargs="*", help="noisy, jpeg, captures")
    parser.add_argument("--program", type=Path, default=Path(__file__).parents[1] / "build/pellucid")
    parser.add_argument("--verbose", action="store_true", help="print each file's noise and verdict")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as work:
        field = Field(arguments, Path(work))
        for name in arguments.tables or ("noisy", "jpeg", "captures"):
            getattr(field, name)()


if __name__ == "__main__":
    main()
