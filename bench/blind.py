"""How well `--blur auto` finds a blur, through the pellucid program. docs/measurements.md has the results.

    python bench/blind.py DATA [TABLE...]
    python bench/blind.py DATA simulated --pictures train/clic2025 --try FAINT=0.04 --try FAINT=0.08,CALLS=5

DATA holds photos/ as for prior_quality.py, and in field/:
    captures/     NAME-blurred.npy, NAME-sharp.npy and NAME-measured.npy (Levin et al. 2009)
    long-shakes/  NAME-blurred.png, NAME-sharp.png and NAME-kernel.png (Lai et al. 2016)
    defocused/    pictures whose radius is printed

Each --try builds a copy of the program with other values for constants of src/estimate/blur. Fit those on training
pictures, never on the ones that are scored.
"""

import argparse
import json
import re
import resource
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from scipy import ndimage, optimize, signal

ROOT = Path(__file__).parents[1]
TABLES = ("captures", "long", "simulated", "night", "defocused", "sharp")


def load(path: Path) -> np.ndarray:
    return np.load(path).astype(float) if path.suffix == ".npy" else np.asarray(Image.open(path).convert("RGB")) / 255


def grey(picture: np.ndarray) -> np.ndarray:
    return picture.mean(2) if picture.ndim == 3 else picture


def aligned_psnr(image: np.ndarray, truth: np.ndarray, border: int = 15) -> float:
    """At the best shift, since a blur does not say where the sharp picture lay. Levin et al. interpolate so too."""
    inner = np.s_[border:-border, border:-border]

    def error(shift: np.ndarray) -> float:
        return float(np.mean((ndimage.shift(image.clip(0, 1), shift, order=1, mode="nearest") - truth)[inner] ** 2))

    a, b = ndimage.gaussian_laplace(truth, 2), ndimage.gaussian_laplace(image, 2)
    match = signal.correlate(a, b, mode="same")
    start = np.array(np.unravel_index(match.argmax(), match.shape)) - np.array(match.shape) // 2
    simplex = start + np.array([[0, 0], [0.5, 0], [0, 0.5]])
    best = optimize.minimize(error, start, method="Nelder-Mead", options={"initial_simplex": simplex, "xatol": 0.1})
    return float(-10 * np.log10(best.fun))


def draw_shake(rng: np.random.Generator, length: float) -> np.ndarray:
    """The trace of a point whose velocity wanders smoothly, through a slightly soft lens."""
    velocity = ndimage.gaussian_filter1d(rng.normal(size=(6000, 2)), rng.uniform(120, 400), axis=0)[2000:4000]
    path = np.cumsum(velocity + rng.normal(size=2) * velocity.std() / 2, 0)
    path = (path - path.mean(0)) * length / np.ptp(path, axis=0).max()
    reach = int(np.abs(path).max()) + 3
    edges = np.arange(-reach, reach + 2) - 0.5
    kernel = ndimage.gaussian_filter(np.histogram2d(path[:, 0], path[:, 1], bins=edges)[0], rng.uniform(0.4, 0.7))
    return kernel / kernel.sum()


def by_night(picture: np.ndarray, rng: np.random.Generator, light: np.ndarray) -> np.ndarray:
    """Stored values, dimmed, with 5 to 24 copies of a light that reach far above white."""
    scene = picture**2.2 * rng.uniform(0.01, 0.035) / np.mean(picture**2.2)
    for y, x in rng.integers(20, np.array(scene.shape[:2]) - 40, (rng.integers(5, 25), 2)):
        scene[y : y + light.shape[0], x : x + light.shape[1]] += np.exp(rng.uniform(0, 2.5)) * light[..., None]
    return (scene ** (1 / 2.2)).astype(np.float32)


def show(label: str, *cells: float | str) -> None:
    print(f"{label:32}" + "".join(f"{c:>12}" if isinstance(c, str) else f"{c:12.2f}" for c in cells), flush=True)


class Bench:
    def __init__(self, arguments: argparse.Namespace, program: Path, work: Path) -> None:
        self.arguments, self.data, self.program, self.work = arguments, arguments.data, program, work

    def run(self, *words: object) -> dict[str, Any]:
        """What the program says, and the CPU seconds that it took."""
        before = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime
        command = [str(word) for word in (self.program, *words, "--json", "--threads", self.arguments.threads)]
        said = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
        return said | {"cpu": resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime - before}

    def find(self, blurred: Path, blur: str = "auto") -> dict[str, Any]:
        """Leaves the kernel in found.npy."""
        outputs = ("--save-kernel", self.work / "found.npy", "-o", self.work / "rough.npy")
        return self.run("restore", blurred, "--blur", blur, "--calls", 1, *outputs)

    def score(self, blurred: Path, truth: np.ndarray, kernel: Path | None, *options: object) -> float:
        """In grey, on the middle of the picture. Without a kernel, of the input."""
        h, w = (min(side, self.arguments.side) for side in truth.shape[:2])
        top, left = (truth.shape[0] - h) // 16 * 8, (truth.shape[1] - w) // 16 * 8
        middle, result = np.s_[top : top + h, left : left + w], self.work / f"result{blurred.suffix}"
        result = result.with_suffix(".png") if result.suffix == ".jpg" else result
        if kernel:
            self.run("restore", blurred, "--blur", kernel, "--crop", f"{left},{top},{w},{h}", "-o", result, *options)
        return aligned_psnr(grey(load(result) if kernel else load(blurred)[middle]), grey(truth[middle]))

    def compare(self, title: str, cases: list[tuple[Path, Path, Path]], *options: object) -> None:
        show(title, "input", "true kernel", "found", "behind", "CPU s")
        rows = []
        for blurred, sharp, kernel in cases:
            said, truth = self.find(blurred), load(sharp)
            found = None if said["blur"] == "none" else self.work / "found.npy"
            given = self.run("restore", blurred, "--blur", found or kernel, "--calls", 1, "-o", self.work / "rough.npy")
            scores = [self.score(blurred, truth, k, *options) for k in (None, kernel, found)]
            rows.append([*scores, scores[1] - scores[2], said["cpu"] - given["cpu"]])
            show(blurred.stem[:24] + ("" if found else " (none)"), *rows[-1])
        show("mean", *np.mean(rows, 0))
        show("median", *np.median(rows, 0))

    def pairs(self, folder: str, kernel: str) -> list[tuple[Path, Path, Path]]:
        paths = sorted((self.data / "field" / folder).glob("*-blurred.*"))
        return [(p, *(p.with_name(p.name.replace("blurred", word)) for word in ("sharp", kernel))) for p in paths]

    def pictures(self) -> list[Path]:
        return sorted((self.data / self.arguments.pictures).iterdir())[: self.arguments.count]

    def captures(self) -> None:
        self.compare("Real captures", self.pairs("captures", "measured"), "--noise", 0.01)

    def long(self) -> None:
        self.compare("Long shakes", self.pairs("long-shakes", "kernel"), "--noise", 0.01)

    def simulated(self) -> None:
        rng, cases = np.random.default_rng(0), []
        for i, sharp in enumerate(self.pictures()):
            noise, length = (0.005, 0.01, 0.02, 0.03)[i % 4], rng.integers(10, 30)
            blurred, kernel = self.work / f"{i}, {length} px, noise {noise}.jpg", self.work / f"{i}.npy"
            np.save(kernel, draw_shake(rng, float(length)))
            self.run("degrade", sharp, "--blur", kernel, "--camera", "--noise", noise, "--seed", i, "-o", blurred)
            cases.append((blurred, sharp, kernel))
        self.compare("Simulated camera JPEGs", cases)

    def night(self) -> None:
        """Shaken scenes with lamps, and sharp ones whose windows and signs recur as streaks would."""
        rng, cases, harmed, scene = np.random.default_rng(0), [], 0, self.work / "scene.npy"
        signs = np.full((12, 5), 0.4), np.eye(14) + np.eye(14, k=1), np.tri(9) - np.tri(9, k=-3)
        for i, path in enumerate(self.pictures()):
            blurred, sharp, kernel = (self.work / f"night {i}{end}" for end in (".jpg", "-sharp.npy", ".npy"))
            camera = ("--camera", "--range", "0,1", "--seed", i, "-o")
            np.save(scene, by_night(load(path), rng, np.full((2, 2), 10)))
            np.save(sharp, load(scene).clip(0, 1))
            np.save(kernel, draw_shake(rng, rng.uniform(12, 45)))
            self.run("degrade", scene, "--blur", kernel, *camera, blurred)
            cases.append((blurred, sharp, kernel))

            np.save(scene, by_night(load(path), rng, signs[i % len(signs)]))
            self.run("degrade", scene, "--blur", "disk:0.8", *camera, self.work / "still.jpg")
            harmed += max(self.find(self.work / "still.jpg").get("kernel_size", [1])) > 9
        self.compare("Night scenes", cases)
        show("Sharp ones given a large kernel", f"{harmed} of {len(cases)}")

    def defocused(self) -> None:
        show("Really defocused", "disk:auto", "auto")
        for path in sorted((self.data / "field/defocused").iterdir()):
            show(path.name, *(self.find(path, blur)["blur"] for blur in ("disk:auto", "auto")))

    def sharp(self) -> None:
        found = [self.find(path)["blur"] for path in self.pictures()]
        show("Sharp pictures left alone", f"{found.count('none')} of {len(found)}")


def build_with(constants: str, work: Path) -> Path:
    tree = work / "tree"
    shutil.copytree(ROOT, tree, ignore=shutil.ignore_patterns(".*", "build*"), dirs_exist_ok=True)
    sources = {path: path.read_text() for path in (tree / "src/estimate/blur").glob("*.c")}
    for name, value in (pair.split("=") for pair in constants.split(",")):
        pattern = re.compile(rf"(static const \w+ {re.escape(name)} = )[^;]*")
        if not any(pattern.search(text) for text in sources.values()):
            raise SystemExit(f"src/estimate/blur has no constant {name}")
        sources = {path: pattern.sub(rf"\g<1>{value}", text) for path, text in sources.items()}
    for path, text in sources.items():
        path.write_text(text)
    for words in ([f"-S{tree}", f"-B{work}/build"], ["--build", f"{work}/build", "-j", "-t", "pellucid_program"]):
        subprocess.run(["cmake", *words], stdout=subprocess.DEVNULL, check=True)
    return work / "build/pellucid"


def main(bench: type[Bench], tables: tuple[str, ...], description: str) -> None:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("tables", nargs="*", help=", ".join(tables))
    parser.add_argument("--program", type=Path, default=ROOT / "build/pellucid")
    parser.add_argument("--pictures", default="photos", help="the folder of sharp pictures, within DATA")
    parser.add_argument("--count", type=int, default=12, help="how many of them")
    parser.add_argument("--side", type=int, default=320, help="of the square in the middle that is scored")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--try", dest="trials", action="append", default=[], metavar="NAME=VALUE,...")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as work:
        for constants in ["", *arguments.trials]:
            if constants:
                print(f"\nWith {constants}")
            program = build_with(constants, Path(work)) if constants else arguments.program
            for name in arguments.tables or tables:
                getattr(bench(arguments, program, Path(work)), name)()


if __name__ == "__main__":
    main(Bench, TABLES, __doc__)
