"""How often the error bars hold, and how wide they are. docs/measurements.md has the results.

    python bench/error_bars.py DATA [--plot coverage.png]

DATA holds photos/ (from CBSD68), ffhq/ (256x256 faces) and kernels/levin1.npy to levin4.npy (Levin et al. 2009).
"""

import argparse
import json
import subprocess
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from PIL import Image, ImageDraw

SIDE = 256
NOISES = (0.005, 0.015, 0.05)
LEVELS = (0.5, 0.9, 0.99)
TASKS = ("Gaussian", "shake", "x2", "x4", "random loss", "holes")


@dataclass
class Case:
    """One picture under one problem, at one level. The arrays hold every seventh value."""

    pictures: str
    task: str
    noise: float
    level: float
    error: np.ndarray
    half_width: np.ndarray
    held: np.ndarray
    missing: np.ndarray


def draw_holes(rng: np.random.Generator, kind: int) -> np.ndarray:
    """Scratches, a square of 64 pixels, or the paper's of 128."""
    mask = Image.new("L", (SIDE, SIDE))
    draw = ImageDraw.Draw(mask)
    for _ in range(0 if kind else 8):
        draw.line(rng.integers(0, SIDE, 4).tolist(), 255, int(rng.integers(3, 12)))
    if kind:
        left, top = rng.integers(16, SIDE - 16 - 64 * kind, 2).tolist()
        draw.rectangle((left, top, left + 64 * kind - 1, top + 64 * kind - 1), 255)
    return np.asarray(mask) > 0


def pose(task: str, variant: int, data: Path, work: Path) -> tuple[list[object], np.ndarray]:
    """The options of one of the task's operators, and its missing pixels."""
    rng = np.random.default_rng(variant)
    blurs = {"Gaussian": f"gaussian:{(1.5, 2, 3)[variant % 3]}", "shake": data / f"kernels/levin{variant % 4 + 1}.npy"}
    if task in ("random loss", "holes"):
        lost = (0.5, 0.7, 0.9)[variant % 3]
        missing = draw_holes(rng, variant % 3) if task == "holes" else rng.random((SIDE, SIDE)) < lost
        np.save(work / "mask.npy", missing)
        return ["--mask", work / "mask.npy"], missing
    return ["--blur", blurs[task]] if task in blurs else ["--scale", task[1:]], np.zeros((SIDE, SIDE), bool)


def measure(args: argparse.Namespace, work: Path, pictures: str, index: int, truth: np.ndarray) -> Iterable[Case]:
    """Every task at every noise for the level 0.9, and at one noise for the other levels."""

    def run(*words: object) -> None:
        subprocess.run([args.program, *map(str, words), "--quiet", "--seed", str(index)], check=True)

    x, y, lower, upper = (work / f"{name}.npy" for name in ("x", "y", "lower", "upper"))
    np.save(x, truth)
    for task in TASKS:
        for n, noise in enumerate(NOISES):
            problem, missing = pose(task, index + n, args.data, work)
            problem += ["--noise", noise, "--range", "0,1"]
            run("degrade", x, "-o", y, *problem)
            for level in LEVELS if n == index // 3 % 3 and not args.quick else (0.9,):
                outputs = ["-o", work / "restored.npy", "--lower", lower, "--upper", upper, "--level", level]
                run("restore", y, *problem, *outputs, *args.restore)
                low, high = np.load(lower), np.load(upper)
                error, held = np.abs(truth - np.load(work / "restored.npy")), (low <= truth) & (truth <= high)
                maps = error, (high - low) / 2, held, np.dstack([missing] * 3)
                yield Case(pictures, task, noise, level, *(values.ravel()[::7].copy() for values in maps))


def joined(cases: Iterable[Case], name: str) -> np.ndarray:
    return np.concatenate([getattr(case, name) for case in cases])


def width_ratio(error: np.ndarray, half_width: np.ndarray, held: np.ndarray) -> float:
    """The mean width, over the constant one that holds as many values."""
    return float(half_width.mean() / np.quantile(error, np.mean(held)))


def show_row(label: str, cases: list[Case]) -> None:
    usual = [case for case in cases if case.level == 0.9]
    shares = np.array([case.held.mean() for case in usual])
    by_level = ([case.held.mean() for case in cases if case.level == level] for level in (0.5, 0.9, 0.99))
    cells = [float(np.mean(held)) if held else np.nan for held in by_level]
    cells += [float(np.mean((low <= shares) & (shares <= high))) for low, high in ((0.82, 0.96), (0.85, 0.95))]
    missing = joined(usual, "missing")
    cells.append(joined(usual, "held")[missing].mean() if missing.any() else np.nan)
    ratios = [float(np.mean([width_ratio(case.error, case.half_width, case.held) for case in usual]))]
    ratios.append(width_ratio(joined(usual, "error"), joined(usual, "half_width"), joined(usual, "held")))
    text = [f"{100 * cell:.1f}" for cell in cells] + [f"{ratio:.2f}" for ratio in ratios]
    print(f"{label:24}" + "".join(f"{word.replace('nan', '-'):>9}" for word in text))


def show(cases: list[Case]) -> None:
    heads = ("50%", "90%", "99%", "82-96", "85-95", "missing", "w/image", "w/task")
    print(" " * 24 + "".join(f"{head:>9}" for head in heads))
    for pictures in dict.fromkeys(case.pictures for case in cases):
        for task in TASKS:
            show_row(f"{pictures}, {task}", [c for c in cases if (c.pictures, c.task) == (pictures, task)])
    for noise in NOISES:
        show_row(f"noise {noise}", [case for case in cases if case.noise == noise])
    show_row("all", cases)
    usual = [case for case in cases if case.level == 0.9]
    widest = [c.held[c.half_width >= np.quantile(c.half_width, 0.9)].mean() for c in usual]
    narrowest = [c.held[c.half_width <= np.quantile(c.half_width, 0.1)].mean() for c in usual]
    print(f"Each image's widest tenth holds {np.mean(widest):.1%}, and its narrowest {np.mean(narrowest):.1%}.")
    holes = [case for case in usual if case.task == "holes"]
    inside = [width_ratio(c.error[c.missing], c.half_width[c.missing], c.held[c.missing]) for c in holes]
    print(f"Inside the holes alone, the width ratio is {np.mean(inside):.2f}.")


def show_times(args: argparse.Namespace, work: Path, truth: np.ndarray) -> None:
    """The best of five, as the program reports it."""

    def seconds(*words: object) -> float:
        command = [args.program, *map(str, words), "--json", "--quiet"]
        runs = (subprocess.run(command, check=True, capture_output=True) for _ in range(5))
        return float(min(json.loads(run.stdout)["seconds"] for run in runs))

    np.save(work / "x.npy", truth)
    for task in (*TASKS, "denoising"):
        problem = [*(pose(task, 1, args.data, work)[0] if task in TASKS else []), "--noise", 0.025]
        subprocess.run([args.program, "degrade", work / "x.npy", "-o", work / "y.npy", *map(str, problem)], check=True)
        restore = "restore", work / "y.npy", "-o", work / "restored.npy", *problem, *args.restore
        plain, bounded = seconds(*restore), seconds(*restore, "--lower", work / "lower.npy")
        print(f"{task:24}{plain:6.3f} s, with bounds {bounded:6.3f} s: {bounded / plain:.2f} times")


def plot(cases: list[Case], path: Path) -> None:
    figure, (by_level, by_image) = plt.subplots(1, 2, figsize=(9, 3.6), width_ratios=(2, 3), layout="constrained")
    by_level.plot((45, 100), (45, 100), color="0.7", linewidth=1)
    by_image.axhline(90, color="0.7", linewidth=1)
    rng = np.random.default_rng(0)
    for t, task in enumerate(TASKS):
        shares = [[100 * c.held.mean() for c in cases if (c.task, c.level) == (task, level)] for level in LEVELS]
        by_level.plot(100 * np.array(LEVELS), [np.mean(s) for s in shares], ".-", linewidth=0.8, label=task)
        usual = shares[LEVELS.index(0.9)]
        by_image.plot(t + rng.uniform(-0.3, 0.3, len(usual)), usual, ".", markersize=4)
    by_level.set(xlabel="stated level, %", ylabel="true values inside the bounds, %", title="Each task")
    by_level.legend(frameon=False)
    by_image.set(xticks=range(len(TASKS)), xticklabels=TASKS, title="Each image and noise, at the level 90%")
    figure.savefig(path, dpi=90)


def main() -> None:
    parser = argparse.ArgumentParser(description="How often the error bars hold, and how wide they are.")
    parser.add_argument("data", type=Path)
    parser.add_argument("--sets", nargs="+", default=["photos", "ffhq"], help="folders of pictures inside DATA")
    parser.add_argument("--quick", action="store_true", help="only the level 0.9")
    parser.add_argument("--most", type=int, help="how many pictures of each folder")
    parser.add_argument("--plot", type=Path)
    parser.add_argument("--program", default=str(Path(__file__).parents[1] / "build/pellucid"))
    parser.add_argument("--restore", nargs=argparse.REMAINDER, default=[], help="more options for pellucid restore")
    args = parser.parse_args()
    cases: list[Case] = []
    with tempfile.TemporaryDirectory() as work:
        for pictures in args.sets:
            for index, path in enumerate(sorted((args.data / pictures).iterdir())[: args.most]):
                picture = Image.open(path).convert("RGB")
                left, top = (picture.width - SIDE) // 2, (picture.height - SIDE) // 2
                truth = np.asarray(picture.crop((left, top, left + SIDE, top + SIDE)), np.float32) / 255
                cases += measure(args, Path(work), pictures, index, truth)
        show(cases)
        if args.plot:
            plot(cases, args.plot)
        show_times(args, Path(work), truth)


if __name__ == "__main__":
    main()
