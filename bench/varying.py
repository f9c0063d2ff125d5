"""Blurs that vary across the picture, through the pellucid program. docs/measurements.md has the results.

    python bench/varying.py DATA [TABLE...]
    python bench/varying.py DATA subject unfit --pictures train/gb82 --try IN_ROOTS=0.5 --try SURE_FROM=1

DATA is as for blind.py, with field/turning/ (N-blurred.png and sharp.jpg, from Köhler et al. 2012), and --try is
too. The blurs are simulated here, not by the program.
"""

from pathlib import Path

import blind
import numpy as np
from blind import load, show
from PIL import Image
from scipy import ndimage, optimize, signal

TABLES = ("subject", "unfit", "alarms", "roll", "turning", "speed")
NOISE, ROLL, CELLS = 0.01, 15, 12
GRID = ("--blur-grid", f"{CELLS}x{CELLS}")
LARGEST = 512  # Pictures are cut to this side.

# Of Wen et al.'s published results (PMP), as scored below.
PUBLISHED = {"1": 34.9, "4": 33.7, "6": 34.2, "11": 27.5}


def psnr(image: np.ndarray, truth: np.ndarray, where: np.ndarray | None = None) -> float:
    squares = (image - truth) ** 2
    return float(-10 * np.log10((squares if where is None else squares[where]).mean()))


def shifted_psnr(image: np.ndarray, truth: np.ndarray, border: int) -> float:
    """In colour, at the best shift and with matched means."""
    image, inner = image * truth.mean() / image.mean(), np.s_[border:-border, border:-border]

    def error(shift: np.ndarray) -> float:
        whole, (down, right) = np.roll(image, np.floor(shift).astype(int), (0, 1)), shift % 1
        moved = (1 - down) * whole + down * np.roll(whole, 1, 0)
        return -psnr(((1 - right) * moved + right * np.roll(moved, 1, 1))[inner], truth[inner])

    match = signal.correlate(*(ndimage.gaussian_laplace(v.mean(2), 2) for v in (truth, image)), mode="same")
    start = np.array(np.unravel_index(match.argmax(), match.shape)) - np.array(match.shape) // 2
    options = {"initial_simplex": start + np.array([[0, 0], [0.5, 0], [0, 0.5]]), "xatol": 0.15, "fatol": 1}
    return -float(optimize.minimize(error, start, method="Nelder-Mead", options=options).fun)


def disk(radius: float) -> np.ndarray:
    side = 2 * int(np.ceil(radius - 0.5)) + 1
    fine = (np.arange(16 * side) + 0.5) / 16 - side / 2
    kernel = (np.hypot(*np.meshgrid(fine, fine)) < radius).reshape(side, 16, side, 16).mean((1, 3))
    return kernel / kernel.sum()


def convolved(x: np.ndarray, kernel: np.ndarray) -> np.ndarray:
    pad = max(kernel.shape)
    padded = np.pad(x, ((pad, pad), (pad, pad), (0, 0)), "reflect")
    return signal.fftconvolve(padded, kernel[..., None], "same", axes=(0, 1))[pad:-pad, pad:-pad]


def oval(x: np.ndarray) -> np.ndarray:
    """The middle 29% of the picture."""
    down, right = np.meshgrid(*(np.linspace(-0.5, 0.5, side) for side in x.shape[:2]), indexing="ij")
    return np.hypot(down / 0.33, right / 0.28) < 1


def rolled(x: np.ndarray) -> np.ndarray:
    """The mean of the scene at 31 angles, over which its corners move ROLL pixels."""
    angles = np.degrees((np.arange(31) - 15) / 31 * ROLL / (np.hypot(*x.shape[:2]) / 2))
    planes = [Image.fromarray(np.pad(plane, ROLL, "reflect").astype("f")) for plane in np.moveaxis(x, 2, 0)]
    means = [np.mean([np.asarray(p.rotate(a, Image.Resampling.BICUBIC)) for a in angles], 0) for p in planes]
    return np.stack(means, 2)[ROLL:-ROLL, ROLL:-ROLL]


def roll_kernel(down: float, right: float) -> np.ndarray:
    """At an offset from the middle, in units of half the diagonal, as bicubic interpolation draws it."""

    def cubic(distance: np.ndarray) -> np.ndarray:
        d = np.abs(distance)
        return np.where(d < 1, (1.5 * d - 2.5) * d * d + 1, np.where(d < 2, ((2.5 - 0.5 * d) * d - 4) * d + 2, 0))

    taps, path = np.arange(-ROLL // 2 - 1, ROLL // 2 + 3), (np.arange(200)[:, None] - 99.5) / 200 * ROLL
    kernel = cubic(taps - path * right).T @ cubic(taps + path * down)
    return kernel / kernel.sum()


def roll_mosaic(height: int, width: int) -> np.ndarray:
    across, down = (((np.arange(CELLS) + 0.5) / CELLS - 0.5) * side for side in (width, height))
    radius = np.hypot(height, width) / 2
    return np.block([[roll_kernel(y / radius, x / radius) for x in across] for y in down])


class Bench(blind.Bench):
    def scenes(self) -> list[tuple[str, np.ndarray]]:
        return [(path.stem[:24], load(path)[:LARGEST, :LARGEST]) for path in self.pictures()]

    def measured(self, blurred: np.ndarray) -> Path:
        noisy = blurred + NOISE * np.random.default_rng(0).normal(size=blurred.shape)
        Image.fromarray(np.uint8(255 * noisy.clip(0, 1) + 0.5)).save(self.work / "y.png")
        return self.work / "y.png"

    def stored(self, kernel: np.ndarray) -> Path:
        np.save(self.work / "kernel.npy", kernel)
        return self.work / "kernel.npy"

    def restored(self, y: Path, blur: object, *options: object) -> np.ndarray:
        self.said = self.run("restore", y, "--blur", blur, "-o", self.work / "x.png", *options)
        return load(self.work / "x.png")

    def summed_up(self, rows: list[list[float]]) -> None:
        show("mean", *np.mean(rows, 0))
        show("least", *np.min(rows, 0))

    def partly(self, title: str, blur: str) -> None:
        show(title, "subject", "its gain", "the rest", "CPU s")
        rows = []
        for name, x in self.scenes():
            inside = oval(x)
            y = self.measured(np.where(inside[..., None], convolved(x, disk(4)), x))
            result, before = self.restored(y, blur), psnr(load(y), x, inside)
            rows.append([before, psnr(result, x, inside) - before, psnr(result, x, ~inside), self.said["cpu"]])
            show(f"{name} {self.said['blur']}", *rows[-1])
        self.summed_up(rows)

    def subject(self) -> None:
        self.partly("A defocused subject, auto", "auto")

    def unfit(self) -> None:
        self.partly("The same, disk:4", "disk:4")

    def alarms(self) -> None:
        """Kernels that fit everywhere, exactly or roughly, in textbook pictures and camera JPEGs."""
        rng, alarms, count = np.random.default_rng(0), 0, 0
        for path in self.pictures():
            shake = self.stored(blind.draw_shake(rng, float(rng.integers(10, 30))))
            pairs = [(shake, shake), ("disk:4", "disk:4.4"), ("gaussian:1.2",) * 2, ("line:15,30", "line:16,32")]
            for i, (true, stated) in enumerate(pairs):
                camera = rng.random() < 0.5
                y, how = self.work / ("y.jpg" if camera else "y.png"), ["--camera"] * camera
                self.run("degrade", path, "--blur", true, *how, "--noise", rng.choice([0.002, 0.01]), "-o", y)
                self.restored(y, stated, "--calls", 1)
                count += 1
                if "left as it was" in self.said["advice"]:
                    alarms += 1
                    print(f"{path.name}, {stated if i else 'shake'}, {y.suffix}: {self.said['advice'][:45]}")
        show("Fitting kernels held back", f"{alarms} of {count}")

    def roll(self) -> None:
        show("A roll", "input", "one kernel", "given", "found", "CPU s")
        rows = []
        for name, x in self.scenes():
            y = self.measured(rolled(x))
            # The middle has no blur, so the best single kernel is mild, and may be none.
            single = max(psnr(self.restored(y, blur), x) for blur in ("none", "gaussian:1"))
            given = psnr(self.restored(y, self.stored(roll_mosaic(*x.shape[:2])), *GRID), x)
            rows.append([psnr(load(y), x), single, given, psnr(self.restored(y, "auto"), x), self.said["cpu"]])
            show(f"{name} {self.said.get('blur_grid', '')}", *rows[-1])
        self.summed_up(rows)

    def turning(self) -> None:
        show("Real camera motions", "input", "PMP", "found", "CPU s")
        folder, rows = self.data / "field/turning", []
        for name, published in PUBLISHED.items():
            y, truth = folder / f"{name}-blurred.png", load(folder / "sharp.jpg")
            before, after = (shifted_psnr(image, truth, 70) for image in (load(y), self.restored(y, "auto")))
            rows.append([before, published, after, self.said["cpu"]])
            show(f"{name} {self.said.get('blur_grid', '')}", *rows[-1])
        self.summed_up(rows)

    def speed(self) -> None:
        scene, y = self.work / "large.tif", self.work / "y.tif"
        tile = np.asarray(Image.open(self.pictures()[0]).convert("RGB"))
        Image.fromarray(np.pad(tile, ((0, 3000 - len(tile)), (0, 4000 - tile.shape[1]), (0, 0)), "reflect")).save(scene)
        times = []
        for kernel, options in ((roll_kernel(0.5, 0.6), ()), (roll_mosaic(3000, 4000), GRID)):
            blur = ("--blur", self.stored(kernel), *options)
            self.run("degrade", scene, *blur, "--noise", NOISE, "-o", y)
            times.append(self.run("restore", y, *blur, "-o", self.work / "x.tif")["cpu"])
        show("CPU s at 12 megapixels", "one kernel", "a grid", "ratio")
        show("", *times, times[1] / times[0])


if __name__ == "__main__":
    blind.main(Bench, TABLES, __doc__)
