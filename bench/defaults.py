"""How well restoring does with no settings but the kernel. docs/measurements.md has the results.

    python bench/defaults.py DATA [TABLE...]

It needs the pellucid package, SciPy and scikit-image. DATA is as for prior_quality.py.
"""

import argparse
import io
from pathlib import Path
from typing import Any

import numpy as np
import pellucid
from PIL import Image
from prior_quality import centre, psnr, show
from scipy.signal import fftconvolve


class Data:
    def __init__(self, folder: Path) -> None:
        self.photos = [np.asarray(Image.open(path).convert("RGB")) for path in sorted((folder / "photos").iterdir())]
        self.crops = [centre(photo, 256) for photo in self.photos]
        self.shakes = [np.load(folder / "kernels" / f"levin{i}.npy") for i in (1, 2, 3, 4)]


def score(image: np.ndarray, truth: np.ndarray) -> float:
    return psnr([image / 255], [truth / 255])


def jpeg(image: np.ndarray) -> np.ndarray:
    file = io.BytesIO()
    Image.fromarray(image).save(file, "JPEG", quality=90)
    return np.asarray(Image.open(file))


def photographed(scene: np.ndarray, **problem: Any) -> np.ndarray:
    return jpeg(centre(pellucid.degrade(scene, camera=True, **problem).image, 256))


def textbook(data: Data) -> None:
    show("dB behind stating the noise and light", "gaussian:2", "disk:4", "shake")
    for noise in (0.002, 0.01, 0.025, 0.1):
        losses = np.zeros(3)
        for i, x in enumerate(data.crops):
            for j, blur in enumerate(("gaussian:2", "disk:4", data.shakes[i % 4])):
                problem: dict[str, Any] = {"blur": blur, "boundary": "periodic"}
                y = pellucid.degrade(x / np.float32(255), noise=noise, **problem).image
                told = pellucid.restore(y, noise=noise, light="stored", **problem).image
                losses[j] += psnr([told], [x / 255]) - psnr([pellucid.restore(y, **problem).image], [x / 255])
        show(f"noise {noise}", *losses / len(data.crops))


def verdicts(data: Data) -> None:
    flags: dict[str, list[bool]] = {}

    def judge(case: str, y: np.ndarray, **problem: Any) -> None:
        flags.setdefault(case, []).append(pellucid.restore(y, **problem).verdict != "ok")

    for i, photo in enumerate(data.photos):
        noise, shake = (0.01, 0.025, 0.025)[i % 3], data.shakes[i % 4]
        cases = (
            ("too wide", "gaussian:2", "gaussian:3"),
            ("too wide", "disk:4", "disk:6"),
            ("turned", shake, np.rot90(shake)),
        )
        for case, right, wrong in cases:
            y = centre(pellucid.degrade(photo, blur=right, noise=noise).image, 256)
            judge("right kernel", y, blur=right)
            judge(f"kernel {case}", y, blur=wrong)
            judge("noise stated at half", y, blur=right, noise=noise / 2)
    show("Verdicts other than ok", "flagged", "of")
    for case, seen in flags.items():
        show(case, str(sum(seen)), str(len(seen)))


def quiet(data: Data) -> None:
    show("dB, with the noise left to be estimated", "floats", "8 bits", "noise 0.005")
    problems: dict[str, dict[str, Any]] = {
        "disk:4": {"blur": "disk:4"},
        "shake": {"blur": data.shakes[3]},
        "shake, mirror boundary": {"blur": data.shakes[3], "boundary": "mirror"},
        "shake and x2": {"blur": data.shakes[0], "scale": 2},
    }
    for name, problem in problems.items():
        scores = np.zeros(3)
        for x in data.crops:
            inputs = (
                pellucid.degrade(s, noise=n, **problem).image for s, n in ((x / np.float32(255), 0), (x, 0), (x, 0.005))
            )
            results = (pellucid.restore(y, **problem).image for y in inputs)
            scores += [score(image if image.dtype == np.uint8 else 255 * image, x) for image in results]
        show(name, *scores / len(data.crops))


def camera(data: Data) -> None:
    show("Simulated camera, periodic blur", "input", "restored")
    for name, blur in (("levin4", data.shakes[3]), ("disk:5", "disk:5")):
        problem: dict[str, Any] = {"blur": blur, "boundary": "periodic"}
        inputs = [photographed(x, **problem) for x in data.crops]
        results = [pellucid.restore(y, **problem).image for y in inputs]
        show(name, *(float(np.mean(list(map(score, images, data.crops)))) for images in (inputs, results)))


def encoded(light: np.ndarray) -> np.ndarray:
    light = light.clip(0, 1)
    return np.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)


def decoded(stored: np.ndarray) -> np.ndarray:
    return np.where(stored <= 0.04045, stored / 12.92, ((stored + 0.055) / 1.055) ** 2.4)


def curves(data: Data) -> None:
    ramp = np.linspace(0, 1, 4096)
    tones = {
        "sRGB": ramp,
        "gamma 2.2": decoded(ramp) ** (1 / 2.2),
        "sRGB, then an S": ramp - np.sin(2 * np.pi * ramp) / 15,
    }
    random = np.random.default_rng(4)
    show("A blur in linear light, noise 0.006", "dB", "flagged", "of")
    for name, tone in tones.items():
        scores, flagged = [], 0
        for i, photo in enumerate(data.photos):
            kernel = data.shakes[i % 4]
            light = decoded(np.interp(photo / 255, tone, ramp))
            blurred = centre(fftconvolve(light, kernel[..., None], "same", axes=(0, 1)), 256)
            y = np.interp(encoded(blurred), ramp, tone) + 0.006 * random.standard_normal(blurred.shape)
            result = pellucid.restore(np.rint(255 * y.clip(0, 1)).astype(np.uint8), blur=kernel)
            scores.append(score(result.image, data.crops[i]))
            flagged += result.verdict != "ok"
        show(name, float(np.mean(scores)), str(flagged), str(len(scores)))


def with_lamps(photo: np.ndarray, kernel: np.ndarray, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The scene and its blur, with lamps of 10 to 40 times white until they clip 2% of the central values."""
    light = decoded(photo / 255)
    rows, columns = np.indices(photo.shape[:2]) - np.reshape(photo.shape[:2], (2, 1, 1)) // 2
    while True:
        blurred = centre(fftconvolve(light, kernel, "same", axes=(0, 1)), 256)
        if np.mean(blurred > 1.001) >= 0.02:
            return encoded(centre(light, 256)), encoded(blurred)
        row, column = random.integers(-120, 120, 2)
        light[np.hypot(rows - row, columns - column) <= random.uniform(1.2, 4)] = random.uniform(10, 40)


def highlights(data: Data) -> None:
    random = np.random.default_rng(2)
    show("Lamps, noise 0.01", "ignored", "restored", "lead")
    for name, blur in (("levin4", data.shakes[3]), ("disk:5", "disk:5"), ("gaussian:2", "gaussian:2")):
        kernel = np.asarray(pellucid.degrade(data.crops[0], blur=blur).kernel)[..., None]
        scores = np.zeros(2)
        for photo in data.photos[::2]:
            truth, blurred = with_lamps(photo, kernel, random)
            y = np.rint(255 * (blurred + 0.01 * random.standard_normal(blurred.shape)).clip(0, 1)).astype(np.uint8)
            # With full scale a little above 255, no value looks clipped.
            ignored = pellucid.restore(y, blur=blur, noise=0.01, light="linear", range=(0, 265))
            scores += [psnr([result.image / 255], [truth]) for result in (ignored, pellucid.restore(y, blur=blur))]
        scores /= len(data.photos[::2])
        show(name, *scores, scores[1] - scores[0])


def main() -> None:
    tables = {table.__name__: table for table in (textbook, verdicts, quiet, camera, curves, highlights)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("tables", nargs="*", help=", ".join(tables))
    arguments = parser.parse_args()
    data = Data(arguments.data)
    for name in arguments.tables or tables:
        tables[name](data)


if __name__ == "__main__":
    main()
