"""Screen pictures for sharpness, and pack them small enough to carry to a machine with a GPU.

    python train/pack.py PICTURES... -o PACK

A soft picture is shrunk until its edges are as sharp as a good photograph's. One that never is, as most micrographs, is
kept small if that leaves it free of grain.
"""

import argparse
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

SUFFIXES = {".png", ".jpg", ".jpeg", ".webp"}
LONGEST_SIDE, SHORTEST_SIDE = 768, 176
SHARP = 0.2  # A step edge has about 0.5, and the same after a Gaussian blur of 0.8 pixels has 0.2.
GRAINY = 1.0  # In 8-bit levels.
BLOCK = 16


def detail(grey: np.ndarray, stride: int) -> np.ndarray:
    """The mean squared second difference at this stride, in each block."""
    centre = grey[2:-2, 2:-2]
    around = sum(np.roll(grey, shift, axis)[2:-2, 2:-2] for shift in (-stride, stride) for axis in (0, 1))
    h, w = (side // BLOCK for side in centre.shape)
    return ((4 * centre - around)[: h * BLOCK, : w * BLOCK] ** 2).reshape(h, BLOCK, w, BLOCK).mean((1, 3)).ravel()


def sharpness(picture: Image.Image) -> float:
    """Fine over coarse detail in the busiest tenth of the picture. Grain, which flat parts have too, does not count."""
    grey = np.asarray(picture.convert("L"), np.float32)
    fine, coarse = detail(grey, 1), detail(grey, 2)
    busy = coarse >= np.quantile(coarse, 0.9)
    return float((fine[busy].mean() - 2 * np.quantile(fine, 0.1)) / (coarse[busy].mean() + 1))


def grain(picture: Image.Image) -> float:
    """The standard deviation of white noise that would give the median block its fine detail."""
    return float(np.sqrt(np.median(detail(np.asarray(picture.convert("L"), np.float32), 1)) / 20))


def screened(picture: Image.Image) -> Image.Image | None:
    scale, smaller = min(1, LONGEST_SIDE / max(picture.size)), None
    while scale * min(picture.size) >= SHORTEST_SIDE:
        smaller = picture.resize(
            (round(scale * picture.width), round(scale * picture.height)), Image.Resampling.LANCZOS
        )
        if sharpness(smaller) >= SHARP:
            return smaller
        scale *= 0.84
    return smaller if smaller and grain(smaller) < GRAINY else None


def main() -> None:
    parser = argparse.ArgumentParser(description="Screen pictures for sharpness, and pack them.")
    parser.add_argument("folders", type=Path, nargs="+", help="of 8-bit pictures; subfolders count")
    parser.add_argument("-o", "--output", type=Path, required=True, help="a new folder")
    args = parser.parse_args()
    args.output.mkdir(parents=True)
    paths = sorted(path for folder in args.folders for path in folder.rglob("*") if path.suffix.lower() in SUFFIXES)
    for path in paths:
        picture = ImageOps.exif_transpose(Image.open(path)).convert("RGB")
        kept, name = screened(picture), args.output / f"{path.parent.name}-{path.name}"
        if kept and kept.size == picture.size:  # Encoding it again would only add artefacts.
            name.write_bytes(path.read_bytes())
        elif kept:
            kept.save(name.with_suffix(".jpg"), quality=94, subsampling=0, optimize=True)
    print(f"kept {len(list(args.output.iterdir()))} of {len(paths)} pictures")


if __name__ == "__main__":
    main()
