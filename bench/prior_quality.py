"""Mean PSNR in dB of a prior and its schedules, through the pellucid program. See docs/measurements.md.

    python bench/prior_quality.py DATA [TABLE...]

DATA holds photos/ (from CBSD68), ffhq/ (256x256 faces) and kernels/levin1.npy to levin4.npy (Levin et al. 2009).
"""

import argparse
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image
from skimage.restoration import inpaint_biharmonic

PAPER = ("--preset", "paper")


class Bench:
    def __init__(self, arguments: argparse.Namespace, work: Path) -> None:
        self.arguments, self.work = arguments, work

    def pictures(self, name: str, side: int | None = 256, every: int = 1) -> list[np.ndarray]:
        paths = sorted((self.arguments.data / name).iterdir())[::every]
        whole = [np.asarray(Image.open(path).convert("RGB"), np.float32) / 255 for path in paths]
        return [centre(picture, side) for picture in whole] if side else whole

    def kernel(self, number: int) -> Path:
        return self.arguments.data / "kernels" / f"levin{number}.npy"

    def run(self, command: str, images: list[np.ndarray], *options: object) -> list[np.ndarray]:
        names = [f"{i}.npy" for i in range(len(images))]
        for name, image in zip(names, images):
            np.save(self.work / name, image)
        if command == "restore" and self.arguments.prior:
            options += ("--prior", self.arguments.prior)
        with tempfile.TemporaryDirectory() as out:
            words = [self.arguments.program, command, *(self.work / name for name in names), "-o", out, *options]
            done = subprocess.run([str(word) for word in words], capture_output=True, text=True, check=False)
            if done.returncode:
                raise SystemExit(done.stderr)
            return [np.load(Path(out, name)) for name in names]

    def scores(self, truths: list[np.ndarray], problem: tuple[object, ...], *ways: tuple[object, ...]) -> list[float]:
        """One score for each way to restore the same measurements. Blur is periodic."""
        problem += ("--range", "0,1", *(("--boundary", "periodic") if "--blur" in problem else ()))
        measured = self.run("degrade", truths, *problem, "--seed", 1)
        return [psnr(self.run("restore", measured, *problem, *way), truths) for way in ways]


def centre(image: np.ndarray, side: int) -> np.ndarray:
    top, left = ((n - side) // 2 for n in image.shape[:2])
    return image[top : top + side, left : left + side]


def psnr(images: list[np.ndarray], truths: list[np.ndarray]) -> float:
    errors = [np.mean((image.clip(0, 1) - truth) ** 2) for image, truth in zip(images, truths)]
    return float(np.mean(-10 * np.log10(errors)))


def show(label: str, *cells: float | str) -> None:
    print(f"{label:44}" + "".join(f"{c:>12}" if isinstance(c, str) else f"{c:12.2f}" for c in cells), flush=True)


def denoising(bench: Bench) -> None:
    colour = bench.pictures("photos", None)
    grey = [picture @ np.array([0.299, 0.587, 0.114], np.float32) for picture in colour]
    show("Denoising whole photos", "colour", "grey")
    for level in (15, 25, 50):
        show(f"{level}/255", *(bench.scores(truths, ("--noise", f"{level}/255"), ())[0] for truths in (colour, grey)))


def six_problems(bench: Bench) -> dict[str, tuple[object, ...]]:
    operators = {"Gaussian": ("--blur", "gaussian:3"), "levin4": ("--blur", bench.kernel(4)), "x4": ("--scale", 4)}
    return {name: (*operator, "--noise", 0.025) for name, operator in operators.items()}


def six(bench: Bench) -> None:
    show("The six cases", "fast", "paper")
    for pictures in ("ffhq", "photos"):
        for name, problem in six_problems(bench).items():
            show(f"{pictures}, {name}", *bench.scores(bench.pictures(pictures), problem, (), PAPER))


def unseen(bench: Bench) -> None:
    """Training draws its kernels at random: these measured ones, and the factor 5, are not among them."""
    truths = bench.pictures("ffhq", 240, every=5) + bench.pictures("photos", 240, every=4)
    blurs = ["gaussian:1.3", "gaussian:6", "disk:4.5", "line:21,35", *(bench.kernel(i) for i in (1, 2, 3))]
    operators = [("--blur", blur) for blur in blurs] + [("--scale", factor) for factor in (2, 3, 5)]
    show("Other operators and noise levels", "fast", "paper", "lead")
    leads = []
    for i, operator in enumerate(operators):
        for noise in ((0.005, 0.04), (0.012, 0.1))[i % 2]:
            fast, paper = bench.scores(truths, (*operator, "--noise", noise), (), PAPER)
            leads.append(fast - paper)
            show(f"{operator[0]} {Path(str(operator[1])).name} --noise {noise}", fast, paper, fast - paper)
    show("mean and least lead", float(np.mean(leads)), min(leads))


def calls(bench: Bench) -> None:
    counts = (1, 2, 3, 4, 5, 6, 7, 10, 12, 24, 48)
    truths = bench.pictures("ffhq", every=3) + bench.pictures("photos", every=3)
    show("--calls", *map(str, counts))
    for name, problem in six_problems(bench).items():
        show(name, *bench.scores(truths, problem, *(("--calls", count) for count in counts)))


def frames(bench: Bench) -> None:
    scenes = bench.pictures("photos", 320)
    truths = [centre(scene, 256) for scene in scenes]
    show("A crop of a larger blurred scene", "periodic", "unknown")
    for blur in ("gaussian:3", "disk:5", bench.kernel(1), bench.kernel(4)):
        for noise in (0.025, 0.005):
            problem = ("--blur", blur, "--noise", noise)
            cut = [centre(image, 256) for image in bench.run("degrade", scenes, *problem, "--seed", 1)]
            unknown = psnr(bench.run("restore", cut, *problem), truths)
            show(f"{Path(blur).name} --noise {noise}", *bench.scores(truths, problem, ()), unknown)


def holes(bench: Bench) -> None:
    truths = bench.pictures("photos")
    masks = {}
    for side in (8, 16, 32, 64, 128):
        period = min(256, 4 * side)
        inside = abs(np.arange(256) % period - (period - 1) / 2) < side / 2
        masks[f"holes of {side} pixels"] = inside[:, None] & inside
    for share in (0.5, 0.8):
        masks[f"{share:.0%} lost at random"] = np.random.default_rng(0).random((256, 256)) < share

    show("Inpainting, scored on the missing pixels", "fast", "biharmonic", "lead")
    for name, mask in masks.items():
        Image.fromarray(mask).save(bench.work / "mask.png")
        damaged = [truth * ~mask[..., None] for truth in truths]
        ours = bench.run("restore", damaged, "--mask", bench.work / "mask.png", "--noise", 0, "--range", "0,1")
        theirs = [inpaint_biharmonic(image, mask, channel_axis=-1) for image in damaged]
        fast, smooth = (psnr([i[mask] for i in images], [t[mask] for t in truths]) for images in (ours, theirs))
        show(name, fast, smooth, fast - smooth)


def main() -> None:
    tables = {table.__name__: table for table in (denoising, six, unseen, calls, frames, holes)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("tables", nargs="*", metavar="TABLE", help=", ".join(tables) + " (default: all)")
    parser.add_argument("--prior", help="default: the built-in one")
    parser.add_argument("--program", type=Path, default=Path("build/pellucid"))
    arguments = parser.parse_args()
    if unknown := set(arguments.tables) - set(tables):
        parser.error(f"there is no table {unknown.pop()}")
    with tempfile.TemporaryDirectory() as work:
        for name in arguments.tables or tables:
            tables[name](Bench(arguments, Path(work)))
            print()


if __name__ == "__main__":
    main()
