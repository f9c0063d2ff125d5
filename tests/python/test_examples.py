"""Each example runs as a user would run it, and its result beats its baseline."""

import re
import subprocess
import sys

import pytest
from PIL import Image

# The example, a module that it needs, and by how many dB which picture must beat which.
CLAIMS = [
    ("deblur", "skimage", "restored", "shaken", 8),
    ("mri", "skimage", "restored", "zero-filled", 5),
    ("ct", "skimage", "restored", "filtered back-projection", 5),
    ("with_deepinv", "deepinv", "deepinv's TV", "30% of the values", 13),
    ("own_prior", "torch", "own prior", "noisy", 8),
    ("dask_batch", "distributed", "restored", "blurred", 3),
]


@pytest.mark.parametrize(("name", "needs", "better", "baseline", "margin"), CLAIMS, ids=[c[0] for c in CLAIMS])
def test_example(root, tmp_path, name, needs, better, baseline, margin):
    pytest.importorskip(needs)
    command = [sys.executable, root / "examples" / f"{name}.py"]
    printed = subprocess.check_output(command, cwd=tmp_path, text=True, timeout=600)
    scores = {picture: float(score) for picture, score in re.findall(r"(.*): (\S+) dB", printed)}
    assert scores[better] >= scores[baseline] + margin
    Image.open(tmp_path / f"{name}.jpg").verify()
