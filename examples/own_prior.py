"""Train a prior on a folder of one's own pictures, here of rings, and restore another such picture with it."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pellucid
from numpy.typing import NDArray
from panels import show
from PIL import Image

ROOT = Path(__file__).resolve().parents[1]


def rings(seed: int) -> NDArray:
    rows, columns = np.indices((256, 256))
    centres = np.random.default_rng(seed).uniform(0, 256, (150, 2))
    return 0.1 + 0.7 * np.max([np.exp(-((np.hypot(rows - r, columns - c) - 7) ** 2) / 2) for r, c in centres], 0)


with tempfile.TemporaryDirectory() as folder:
    for seed in range(8):
        Image.fromarray(np.rint(255 * rings(seed)).astype(np.uint8)).save(f"{folder}/{seed}.png")
    train = [sys.executable, str(ROOT / "train/train.py"), folder, "-o", f"{folder}/rings.safetensors"]
    start = ["--start", str(ROOT / "assets/builtin.safetensors")]
    # Half a minute is only enough to learn denoising. For real work, give it longer and leave the share alone.
    briefly = ["--minutes", "0.5", "--denoising-share", "0.99"]
    subprocess.run([*train, *start, *briefly, "--shrink", "1", "--synthetic", "0"], check=True)
    prior = pellucid.Prior(f"{folder}/rings.safetensors")

truth = rings(100)[:128, :128]
y = pellucid.degrade(truth, noise=0.25).image
general, own = (pellucid.restore(y, noise=0.25, prior=p).image for p in ("builtin", prior))
show(truth, {"noisy": y, "built-in prior": general, "own prior": own})
