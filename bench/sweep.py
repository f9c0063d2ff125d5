"""Whether the defaults ever make a picture worse: a seeded sweep of unlike scenes, kernels, noises and encodings.

    python bench/sweep.py [--jobs N] [--seed S] [--photos FOLDER]

Nothing is stated but the kernel. The photographs are scikit-image's samples, unless a folder is named.
"""

import argparse
import json
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy.ndimage import gaussian_filter
from scipy.signal import fftconvolve
from skimage import data

SIDE, MARGIN = 128, 12
WHOLE = SIDE + 2 * MARGIN
CAP = 45  # dB. No one sees a difference above it.
WORDS = "the quick brown fox jumps over a lazy dog while 12 jovial zebras vex 3.75 grumpy wizards".split()

Random = np.random.Generator


class Scenes:
    """Each method draws a scene on [0, 1], grey or in colour, with a margin for the blur."""

    def __init__(self, folder: Path | None) -> None:
        paths = sorted(folder.iterdir()) if folder else []
        own = [np.asarray(Image.open(path).convert("RGB")) for path in paths]
        self.photos = own or [data.astronaut(), data.chelsea(), data.coffee(), data.camera(), data.rocket()]
        self.textures = [data.grass(), data.gravel(), data.brick()]

    @staticmethod
    def crop(pictures: list[np.ndarray], random: Random) -> np.ndarray:
        picture = pictures[random.integers(len(pictures))]
        top, left = (random.integers(side - WHOLE) for side in picture.shape[:2])
        return picture[top : top + WHOLE, left : left + WHOLE] / 255

    def photograph(self, random: Random) -> np.ndarray:
        return self.crop(self.photos, random)

    def texture(self, random: Random) -> np.ndarray:
        return self.crop(self.textures, random)

    def dim(self, random: Random) -> np.ndarray:
        return self.photograph(random) * random.uniform(0.08, 0.3)

    def blown(self, random: Random) -> np.ndarray:
        return self.photograph(random) * random.uniform(1.5, 2.5)

    def framed(self, random: Random) -> np.ndarray:
        """Its bars are added after the noise."""
        return self.photograph(random)

    def text(self, random: Random) -> np.ndarray:
        paper, ink = (255, 0) if random.random() < 0.7 else (30, 220)
        page, size = Image.new("L", (WHOLE, WHOLE), paper), int(random.integers(11, 24))
        for top in range(0, WHOLE, int(1.4 * size)):
            words = " ".join(random.choice(WORDS, 8))
            ImageDraw.Draw(page).text((0, top), words, fill=ink, font=ImageFont.load_default(size))
        return np.asarray(page) / 255

    def drawing(self, random: Random) -> np.ndarray:
        page = Image.new("RGB", (2 * WHOLE, 2 * WHOLE), "white")
        draw = ImageDraw.Draw(page)
        for _ in range(14):
            box = np.sort(random.integers(0, 2 * WHOLE, (2, 2)), 0).ravel().tolist()
            colour, width = tuple(random.integers(0, 256, 3).tolist()), int(random.integers(2, 7))
            shape = draw.ellipse if random.random() < 0.5 else draw.rectangle
            shape(box, fill=colour if random.random() < 0.4 else None, outline=colour, width=width)
        return np.asarray(page.reduce(2)) / 255

    def gradient(self, random: Random) -> np.ndarray:
        rows, columns = np.indices((WHOLE, WHOLE))[..., None] / WHOLE - 0.5
        down, across, middle = random.uniform([[-0.3], [-0.3], [0.3]], [[0.3], [0.3], [0.7]], (3, 3))
        return middle + random.integers(2) * down * rows + across * columns


def shake(random: Random) -> np.ndarray:
    path = np.cumsum(gaussian_filter(random.standard_normal((2, 400)), (0, 40)), 1)
    path = (path - path.mean(1, keepdims=True)) / np.ptp(path, axis=1).max() * random.uniform(6, 13)
    rows, columns = (1 - abs(path[..., None] - np.arange(-MARGIN, MARGIN + 1))).clip(0)
    return rows.T @ columns


def kernels() -> dict[str, Callable[[Random], np.ndarray | None]]:
    distance = np.hypot(*np.indices((2 * MARGIN + 1,) * 2) - MARGIN)
    return {
        "none": lambda _: None,
        "gaussian": lambda random: np.exp(-((distance / random.uniform(0.7, 2.5)) ** 2) / 2),
        "disk": lambda random: (random.uniform(2, 6) - distance).clip(0, 1),
        "shake": shake,
    }


def with_noise(kind: str, x: np.ndarray, random: Random) -> np.ndarray:
    level, white = np.exp(random.uniform(np.log(0.004), np.log(0.06))), random.standard_normal(x.shape)
    if kind == "photons":
        return random.poisson(x.clip(0) / (2 * level**2)) * 2 * level**2
    if kind == "grain":
        grain = gaussian_filter(white, (0.7, 0.7, 0)[: x.ndim])
        return x + level / 2 * grain / grain.std()
    return x + (kind == "white") * level * white


def save(y: np.ndarray, encoding: str, stem: Path, random: Random) -> tuple[Path, float]:
    """The file, and its full scale."""
    if encoding in ("8 bits", "jpeg"):
        path = stem.with_suffix(".jpg" if encoding == "jpeg" else ".png")
        Image.fromarray(np.rint(255 * y.clip(0, 1)).astype(np.uint8)).save(path, quality=int(random.integers(40, 96)))
        return path, 255
    rounded = np.rint(255 * y.clip(0, 1))
    values, top = {
        "floats": (y.astype(np.float32), 1),
        "8 bits as floats": (rounded / 255, 1),
        "16 bits": (np.rint(65535 * y.clip(0, 1)).astype(np.uint16), 65535),
    }[encoding]
    np.save(stem.with_suffix(".npy"), values)
    return stem.with_suffix(".npy"), top


def load(path: Path) -> np.ndarray:
    return np.asarray(np.load(path) if path.suffix == ".npy" else Image.open(path), float)


@dataclass
class Outcome:
    """PSNR in dB of the input, of the default result, and of the result with the true noise stated as white."""

    name: str
    before: float
    after: float
    stated: float
    verdict: str


def run_job(program: Path, scenes: Scenes, seed: list[int], work: Path, *options: str) -> Outcome:
    random = np.random.default_rng(seed)
    scene = random.choice("photograph photograph text drawing gradient texture dim blown framed".split())
    blur, noise = random.choice(list(kernels())), random.choice(["none", "white", "white", "photons", "grain"])
    encoding = random.choice(["8 bits", "8 bits", "jpeg", "jpeg", "floats", "8 bits as floats", "16 bits"])
    whole, kernel = getattr(scenes, scene)(random), kernels()[blur](random)
    blurred = truth = whole[MARGIN:-MARGIN, MARGIN:-MARGIN].copy()
    if kernel is not None:
        np.save(work / "kernel.npy", kernel)
        options += ("--blur", str(work / "kernel.npy"))
        blurred = fftconvolve(whole, (kernel / kernel.sum()).reshape(kernel.shape + (1,) * (whole.ndim - 2)), "valid")
    y = with_noise(noise, blurred, random)
    if scene == "framed":
        for image in (y, truth, blurred):
            image[:20] = image[-20:] = 0
    path, top = save(y, encoding, work / "input", random)

    def score(image: np.ndarray) -> float:
        error = np.mean(((image / top).clip(0, 1) - truth.clip(0, 1)) ** 2)
        return float(-10 * np.log10(max(error, 10 ** (-CAP / 10))))

    def restore(*words: str) -> tuple[float, str]:
        result = work / ("result.npy" if path.suffix == ".npy" else "result.png")
        command = [str(program), "restore", str(path), "-o", str(result), "--json", *options, *words]
        verdict = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)["verdict"]
        return score(load(result)), verdict

    level = np.sqrt(np.mean((load(path) / top - (blurred if encoding == "floats" else blurred.clip(0, 1))) ** 2))
    (stated, _), (after, verdict) = restore("--noise", f"{level:.6f}"), restore()
    return Outcome(f"{scene}, {blur}, noise {noise}, {encoding}", score(load(path)), after, stated, verdict)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--jobs", type=int, default=300)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--photos", type=Path)
    parser.add_argument("--program", type=Path, default=Path(__file__).parents[1] / "build/pellucid")
    arguments = parser.parse_args()
    scenes, outcomes = Scenes(arguments.photos), []
    with tempfile.TemporaryDirectory() as work:
        for i in range(arguments.jobs):
            o = run_job(arguments.program, scenes, [arguments.seed, i], Path(work), "--threads", "1")
            outcomes.append(o)
            if o.after < max(o.before - 0.5, o.stated - 1.5) or o.verdict != "ok":
                print(
                    f"{i:3} {o.name:56} {o.before:4.1f} -> {o.after:4.1f}, stated {o.stated:4.1f}, {o.verdict}",
                    flush=True,
                )
    gains = np.array([o.after - o.before for o in outcomes])
    print(
        f"{len(gains)} jobs gain {gains.mean():.2f} dB; {(gains < -1).sum()} lose over 1 dB; worst {gains.min():+.1f}"
    )
    print(f"{np.mean([o.after - o.stated for o in outcomes]):+.2f} dB against stating the noise")
    print(f"{sum(o.verdict != 'ok' for o in outcomes)} verdicts other than ok")


if __name__ == "__main__":
    main()
