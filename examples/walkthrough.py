"""Four pictures for the guides in docs/, from scikit-image's samples: python examples/walkthrough.py FOLDER"""

import io
import sys
from pathlib import Path
from typing import Any

import numpy as np
import pellucid
from PIL import Image, ImageDraw
from skimage import data


def photographed(scene: np.ndarray, **problem: Any) -> tuple[np.ndarray, np.ndarray | None]:
    taken, file = pellucid.degrade(scene, camera=True, **problem), io.BytesIO()
    Image.fromarray(taken.image).save(file, "JPEG", quality=90)
    return np.asarray(Image.open(file)), taken.kernel


def scratches(side: int) -> np.ndarray:
    random, mask = np.random.default_rng(0), Image.new("1", (side, side))
    for _ in range(14):
        path = random.uniform(0, side, 2) + np.cumsum(random.normal(random.normal(0, 9, 2), 3, (25, 2)), 0)
        ImageDraw.Draw(mask).line(path.ravel().tolist(), 1, int(random.integers(1, 5)))
    return np.asarray(mask)


def save(name: str, y: np.ndarray, **problem: Any) -> None:
    result = pellucid.restore(y, **problem)
    print(name, result.notes, result.advice, sep="\n")
    pair = np.concatenate([y, result.image], axis=1).clip(0, 255).astype(np.uint8)
    Image.fromarray(pair).save(Path(sys.argv[1], f"{name}.jpg"), quality=88)


save("defocused", photographed(data.coffee()[10:310, 90:490], blur="disk:4.5")[0], blur="disk:auto")

shaken, kernel = photographed(data.chelsea()[:, 20:420], blur="random-shake", seed=3)
save("shaken", shaken, blur=kernel)

mask = scratches(400)[:300]
save("scratched", np.where(mask[..., None], np.uint8(235), data.astronaut()[:300, 30:430]), mask=mask)

# The stain of a bright-field micrograph stands in for a fluorescent dye.
dye = 120 * (1 - data.immunohistochemistry()[:300, :400, 2] / np.float32(255)) ** 3
save("fluorescence", pellucid.degrade(2 * dye, blur="gaussian:1.8", gain=2).image, blur="gaussian:1.8")
