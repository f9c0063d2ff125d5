"""Time and peak memory of whole commands. docs/speed.md has the results.

    python bench/speed.py DATA [TABLE...]

DATA is as for prior_quality.py. Large pictures are mosaics of its photographs.
"""

import argparse
import os
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image
from prior_quality import psnr, show
from skimage.restoration import richardson_lucy

PROGRAM = Path(__file__).resolve().parent.parent / "build" / "pellucid"


def run(*words: object) -> tuple[float, float]:
    """Seconds, and megabytes at the peak."""
    started = time.perf_counter()
    child = subprocess.Popen([PROGRAM, *map(str, words)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise SystemExit(f"failed: pellucid {' '.join(map(str, words))}")
    return time.perf_counter() - started, usage.ru_maxrss * 1024 / 1e6


def write_scene(data: Path, height: int, width: int) -> None:
    photos = [Image.open(path).convert("RGB") for path in sorted((data / "photos").iterdir())]
    photos = [photo if photo.width > photo.height else photo.transpose(Image.Transpose.ROTATE_90) for photo in photos]
    scene = Image.new("RGB", (width, height))
    for row, top in enumerate(range(0, height, 321)):
        for column, left in enumerate(range(0, width, 481)):
            scene.paste(photos[(5 * row + column) % len(photos)], (left, top))
    scene.save("x.png", compress_level=1)


def read(name: str) -> np.ndarray:
    return np.asarray(Image.open(name), np.float32) / 255


def peer(data: Path) -> None:
    kernel = data / "kernels" / "levin4.npy"
    write_scene(data, 1500, 2000)
    run("degrade", "x.png", "-o", "y.png", "--blur", kernel, "--noise", 0.025)
    seconds = min(run("restore", "y.png", "-o", "out.png", "--blur", kernel)[0] for _ in range(2))
    show("3 megapixels, levin4, noise 0.025", "seconds", "dB")
    show("pellucid restore, the whole command", seconds, psnr([read("out.png")], [read("x.png")]))
    y, psf = read("y.png"), np.load(kernel).astype(np.float32)
    started = time.perf_counter()
    theirs = np.dstack([richardson_lucy(y[..., c], psf, num_iter=30) for c in range(3)])
    show("richardson_lucy, 30 iterations, in memory", time.perf_counter() - started, psnr([theirs], [read("x.png")]))


def sizes(data: Path) -> None:
    kernel = data / "kernels" / "levin4.npy"
    show("Defaults, levin4, noise 0.025", "seconds", "s a Mpixel", "MB")
    for height, width in ((256, 256), (866, 1155), (3000, 4000), (6000, 8000)):
        write_scene(data, height, width)
        run("degrade", "x.png", "-o", "y.png", "--blur", kernel, "--noise", 0.025)
        repeats = 3 if width < 2000 else 1
        seconds, peak = min(run("restore", "y.png", "-o", "out.png", "--blur", kernel) for _ in range(repeats))
        show(f"{width}x{height}", seconds, seconds * 1e6 / (height * width), f"{peak:.0f}")


# How each input is made, its format, and how it is restored.
FEATURES = {
    "denoising": ("--noise 0.05", "png", ""),
    "blur": ("--blur disk:4 --noise 0.025", "png", "--blur disk:4"),
    "blur, periodic": ("--blur disk:4 --noise 0.025 --boundary periodic", "png", "--blur disk:4 --boundary periodic"),
    "blur, mirror": ("--blur disk:4 --noise 0.025", "png", "--blur disk:4 --boundary mirror"),
    "blur, no noise but rounding": ("--blur disk:4", "png", "--blur disk:4"),
    "blur 255 pixels wide": ("--blur disk:127 --noise 0.025", "png", "--blur disk:127"),
    "blur with bounds": ("--blur disk:4 --noise 0.025", "png", "--blur disk:4 --lower l.png --upper u.png"),
    "camera file": ("--blur disk:4 --camera", "jpg", "--blur disk:4"),
    "camera file, disk:auto": ("--blur disk:4 --camera", "jpg", "--blur disk:auto"),
    "camera file, line:auto": ("--blur line:15,40 --camera", "jpg", "--blur line:auto"),
    "photon counts": ("--blur gaussian:2 --gain 1", "png", "--blur gaussian:2 --gain 1"),
    "enlarging by 2, to this size": ("--scale 2 --noise 0.01", "png", "--scale 2"),
    "blur and enlarging": ("--blur disk:3 --scale 2 --noise 0.025", "png", "--blur disk:3 --scale 2"),
    "inpainting": ("--mask mask.png", "png", "--mask mask.png"),
}


def features(data: Path) -> None:
    show("1154x866, colour", "seconds", "MB")
    write_scene(data, 866, 1154)
    Image.fromarray(np.random.default_rng(0).random((866, 1154)) < 0.5).save("mask.png")
    for name, (problem, suffix, options) in FEATURES.items():
        run("degrade", "x.png", "-o", f"y.{suffix}", *problem.split())
        seconds, peak = run("restore", f"y.{suffix}", "-o", "out.png", *options.split())
        show(name, seconds, f"{peak:.0f}")


def main() -> None:
    tables = {table.__name__: table for table in (peer, sizes, features)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("tables", nargs="*", help=", ".join(tables))
    arguments = parser.parse_args()
    data = arguments.data.resolve()
    with tempfile.TemporaryDirectory() as work:
        os.chdir(work)
        for name in arguments.tables or tables:
            tables[name](data)


if __name__ == "__main__":
    main()
