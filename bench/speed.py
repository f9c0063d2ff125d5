"""Times every feature through the command line, C and Python, beside its peers. See docs/measurements.md.

    python bench/speed.py DATA [GROUP...]

DATA is as for prior_quality.py, and large pictures are mosaics of its photographs. It needs `make test`'s build,
GNU time, and the packages of bench/requirements.txt beside pellucid's.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import lpips
import networks
import numpy as np
import pellucid
import speed_peers
import tifffile
from huggingface_hub import hf_hub_download
from PIL import Image, ImageDraw
from prior_quality import psnr
from speed_cases import GROUPS, Case, Size

BENCH = Path(__file__).resolve().parent
FILES = ("kernel", "mask", "matrix", "truth")

# Past these sizes a peer takes minutes.
PEER_MEGAPIXELS = {"biharmonic": 1.1, "non_local_means": 1.1, "richardson_lucy": 3.1, "wiener": 13, "deepinv_dps": 0.1}


@dataclass
class Timing:
    seconds: float
    megabytes: float
    printed: list[str]
    cpu_seconds: float


def launch(*words: object) -> Timing:
    """A child of this process would inherit its peak memory, so GNU time stands between them."""
    started = time.perf_counter()
    done = subprocess.run(["time", "-f", "%U %S %M", *map(str, words)], capture_output=True, text=True, check=False)
    if done.returncode:
        raise SystemExit(f"{' '.join(map(str, words))}\n{done.stderr}")
    user, system, kibibytes = map(float, done.stderr.split()[-3:])
    return Timing(time.perf_counter() - started, kibibytes * 1024 / 1e6, done.stdout.split(), user + system)


def mosaic(data: Path, height: int, width: int) -> np.ndarray:
    photos = [Image.open(path).convert("RGB") for path in sorted((data / "photos").iterdir())]
    photos = [photo if photo.width > photo.height else photo.transpose(Image.Transpose.ROTATE_90) for photo in photos]
    scene = Image.new("RGB", (width, height))
    for row, top in enumerate(range(-100, height, 321)):
        for column, left in enumerate(range(-200, width, 481)):
            scene.paste(photos[(5 * row + column) % len(photos)], (left, top))
    return np.asarray(scene)


def scratches(height: int, width: int) -> np.ndarray:
    mask, random = Image.new("1", (width, height)), np.random.default_rng(0)
    for start in random.random((1 + height * width // 10000, 2)) * (width, height):
        ImageDraw.Draw(mask).line([*start, *(start + random.normal(0, 60, 2))], 1, 4)
    return np.asarray(mask) > 0


def dust(height: int, width: int) -> np.ndarray:
    mask = np.zeros((height, width), bool)
    for row, column in np.random.default_rng(0).integers((height, width), size=(height * width // 50000, 2)):
        mask[row : row + 8, column : column + 8] = True
    return mask


def with_lamps(photo: np.ndarray) -> np.ndarray:
    """Stored values on 0..1, but for ten lamps a megapixel that are 25 times as bright as white."""
    scene, random = photo / np.float32(255), np.random.default_rng(0)
    for row, column in random.integers(photo.shape[:2], size=(photo[..., 0].size // 100000, 2)):
        scene[row : row + 4, column : column + 4] = 4
    return scene


def as_floats(image: np.ndarray) -> np.ndarray:
    return np.atleast_3d(image) / np.float32(255 if image.dtype == np.uint8 else 1)


def save(name: str, array: np.ndarray) -> None:
    """For the command line, and as one_job.c reads it."""
    np.save(f"{name}.npy", array)
    array = np.atleast_3d(array)
    with open(f"{name}.raw", "wb") as file:
        np.array([*array.shape, array.dtype == np.uint8], np.int64).tofile(file)
        array.astype(np.float32).tofile(file)


class Trial:
    """One case at one size, with its files in the current folder."""

    def __init__(self, case: Case, size: Size, arguments: argparse.Namespace) -> None:
        self.case, self.size, self.arguments = case, size, arguments
        self.megapixels = size[0] * size[1] / 1e6
        self.repeats = 3 if self.megapixels < 0.1 and case.name not in networks.NAMES else 1
        self.problem = dict(word.partition("=")[::2] for word in case.problem.split())
        self.settings = dict(word.partition("=")[::2] for word in case.words())
        self.own_operator = bool({"matrix", "functions"} & set(self.problem))
        self.file = Path(f"y.{case.format}")
        self.x = mosaic(arguments.data, *size)[..., 1 if case.grey else slice(None)]
        if case.scene != "photos":
            self.x = with_lamps(self.x) if case.scene == "lamps" else as_floats(self.x)
        self.arrays = {name: self.array(value) for name, value in self.named().items() if name in FILES}
        for name, array in self.arrays.items():
            save(name, array)
        self.y = self.measure()
        save("input", self.y)

    def named(self) -> dict[str, str]:
        return self.problem | self.settings

    def array(self, name: str) -> np.ndarray:
        random, pixels = np.random.default_rng(0), self.size[0] * self.size[1]
        makers = {
            "x": lambda: self.x,
            "levin4": lambda: np.load(self.arguments.data / "kernels/levin4.npy").astype(np.float32),
            "scratches": lambda: scratches(*self.size),
            "dust": lambda: dust(*self.size),
            "half": lambda: random.random(self.size) < 0.5,
            "matrix": lambda: random.standard_normal((pixels // 4, pixels), np.float32) / np.float32(pixels**0.5),
        }
        return makers[name]()

    def measure(self) -> np.ndarray:
        if self.own_operator:
            x = self.x / np.float32(255)
            y = self.arrays["matrix"] @ x.ravel() if "matrix" in self.arrays else (x[::2] + x[1::2]) / 2
            return np.asarray(y + np.random.default_rng(0).normal(0, float(self.problem["noise"]), y.shape), np.float32)
        np.save("x.npy", self.x)
        for name in {self.file.name, "y.tif"}:
            self.program("degrade", "x.npy", "-o", name, *self.options(self.problem))
        return np.asarray(Image.open(self.file) if self.case.format == "jpg" else tifffile.imread("y.tif"))

    def program(self, *words: object) -> Timing:
        return launch(self.arguments.build / "pellucid", *words)

    def value(self, name: str, value: str) -> str:
        if name == "prior":
            return str(networks.weight_file(value, self.arguments.weights))
        if name == "heads":
            return str(Path(lpips.__file__).parent / "weights/v0.1/vgg.pth")
        if name == "backbone":
            return str(hf_hub_download("timm/vgg16.tv_in1k", "model.safetensors"))
        return "report.html" if name == "report" else value

    def options(self, settings: dict[str, str]) -> list[str]:
        flags = {"kernel": "--blur", "heads": "--lpips", "backbone": "--lpips-backbone", "truth": ""}
        words = []
        for name, value in settings.items():
            if name == "bounds":
                words += ["--lower", "lower.png", "--upper", "upper.png"]
            else:
                words += [flags.get(name, f"--{name}"), f"{name}.npy" if name in FILES else self.value(name, value)]
        return [word for word in words if word]

    def through_command_line(self, program: Path | None = None) -> tuple[Timing, np.ndarray | None]:
        case = self.case
        out = Path("out.png") if case.command == "restore" else self.file.with_stem("out")
        words = [case.command, self.file, *self.options(self.settings), *(("-o", out) * (case.command != "compare"))]
        runs = (launch(program, *words) if program else self.program(*words) for _ in range(self.repeats))
        best = min(runs, key=lambda timing: timing.seconds)
        return best, np.asarray(Image.open(out)) / np.float32(255) if case.command == "restore" else None

    def in_memory(self, *program: object) -> Timing:
        words = [f"{n}={n}.raw" if n in FILES else f"{n}={self.value(n, v)}" for n, v in self.settings.items()]
        timing = launch(*program, self.case.command, self.repeats, "input=input.raw", *(w.rstrip("=") for w in words))
        timing.seconds = float(timing.printed[0])
        return timing

    def score(self, image: Any) -> float | None:
        scored = isinstance(image, np.ndarray) and self.case.name not in networks.NAMES
        return psnr([np.atleast_3d(image)], [as_floats(self.x).clip(0, 1)]) if scored else None

    def peer(self, name: str) -> tuple[float, float | None]:
        arrays = dict(self.arrays)
        if "blur" in self.named():
            arrays["kernel"] = np.asarray(
                pellucid.degrade(np.zeros((4, 4)), blur=(self.settings | self.problem)["blur"]).kernel
            )
        y, x = as_floats(self.y), as_floats(self.x)
        work = getattr(speed_peers, name)(
            speed_peers.Problem(y, x, self.file, arrays, self.named(), self.arguments.weights)
        )
        best = np.inf
        for _ in range(self.repeats):
            started = time.perf_counter()
            image = work()
            best = min(best, time.perf_counter() - started)
        return best, self.score(image)


def cells(*values: float | None, form: str, width: int = 8) -> str:
    return "".join(" " * width if value is None else f"{value:{width}{form}}" for value in values)


def report(trial: Trial, only_c: bool) -> list[str]:
    """Prints the trial's row. Returns a line for each peer that reached its quality sooner."""
    case, files_only = trial.case, trial.case in GROUPS["formats"]
    command, image = (None, None) if trial.own_operator or only_c else trial.through_command_line()
    c = None if files_only or "report" in trial.settings else trial.in_memory(trial.arguments.build / "one_job")
    python = None if files_only or only_c else trial.in_memory(sys.executable, BENCH / "one_job.py")
    timings, quality = (
        (command, c, python),
        trial.score(np.load("python.npy") if python and trial.own_operator else image),
    )
    outside = 1 - float(c.printed[1]) / c.seconds if c and case.command == "restore" else None
    row = f"{case.name:30}{trial.size[1]:>6}x{trial.size[0]:<6}" + cells(
        *(t.seconds if t else None for t in timings), form=".3f"
    )
    row += cells(*(t.megabytes if t else None for t in timings), form=".0f", width=6)
    row += cells(outside, form=".0%") + cells(quality, form=".2f")

    # Peers work in memory, as the Python package does. For a file format there is only the command.
    ours, losses = python or command, []
    for name in case.peers if ours else ():
        if ours and trial.megapixels <= PEER_MEGAPIXELS.get(name, np.inf):
            seconds, theirs = trial.peer(name)
            row += f"   {name} {seconds:.3f} s, {seconds / ours.seconds:.2f}x" + (
                f", {theirs:.2f} dB" if theirs else ""
            )
            if seconds < ours.seconds and (not theirs or not quality or theirs >= quality):
                losses.append(
                    f"{case.name} at {trial.size[1]}x{trial.size[0]}: {name}, by {ours.seconds - seconds:.3f} s"
                )
    print(row.rstrip(), flush=True)
    return losses


def compare_builds(trial: Trial, other: Path) -> None:
    """Whole commands in turns, and the faster of two runs of each."""
    row = f"{trial.case.name:30}{trial.size[1]:>6}x{trial.size[0]:<6}"
    programs = other, trial.arguments.build / "pellucid"
    runs = [trial.through_command_line(program) for _ in range(2) for program in programs]
    best = [min(runs[i::2], key=lambda run: run[0].seconds) for i in range(2)]
    for timing, image in best:
        row += f"{timing.seconds:8.2f} s{timing.megabytes:6.0f} MB" + cells(trial.score(image), form=".2f") + " dB"
    ours = best[1][0]
    row += f"{best[0][0].seconds / ours.seconds:6.2f}x on {ours.cpu_seconds / ours.seconds:.2f} cores"
    if "richardson_lucy" in trial.case.peers and trial.megapixels <= PEER_MEGAPIXELS["richardson_lucy"]:
        seconds, quality = trial.peer("richardson_lucy")
        row += f"   richardson_lucy {seconds:.2f} s, {seconds / ours.seconds:.2f}x, {quality:.2f} dB"
    print(row, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=lambda text: Path(text).resolve())
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=", ".join(GROUPS) + " (default: all)")
    parser.add_argument("--cases", default="", metavar="PATTERN", help="only those whose names match")
    parser.add_argument("--megapixels", type=float, nargs=2, default=(0, np.inf), metavar=("LEAST", "MOST"))
    parser.add_argument("--only-c", action="store_true", help="leave out the other interfaces and the peers")
    parser.add_argument(
        "--against", type=lambda text: Path(text).resolve(), metavar="PROGRAM", help="only the command: that, then ours"
    )
    parser.add_argument("--build", type=lambda text: Path(text).resolve(), default=BENCH.parent / "build")
    parser.add_argument("--weights", type=lambda text: Path(text).resolve(), default=BENCH.parent / "build/weights")
    arguments = parser.parse_args()
    if unknown := set(arguments.groups) - set(GROUPS):
        parser.error(f"there is no group {unknown.pop()}")

    if not arguments.against:
        print(f"{'':43}{'seconds':^24}{'peak MB':^18} outside")
        print(f"{'':43} command       C  Python   cmd     C    Py network      dB   peer: its time, over ours")
    losses, (least, most) = [], arguments.megapixels
    with tempfile.TemporaryDirectory() as work:
        os.chdir(work)
        for group in arguments.groups or GROUPS:
            print(f"-- {group}")
            for case, size in [(each, size) for each in GROUPS[group] for size in each.sizes]:
                if not (least <= size[0] * size[1] / 1e6 <= most and re.search(arguments.cases, case.name)):
                    continue
                if arguments.against:
                    compare_builds(Trial(case, size, arguments), arguments.against)
                else:
                    losses += report(Trial(case, size, arguments), arguments.only_c)
    if not arguments.against:
        print("-- peers that reach the same quality sooner", *losses or ["none"], sep="\n")


if __name__ == "__main__":
    main()
