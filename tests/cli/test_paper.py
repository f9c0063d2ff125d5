"""The one command that makes the paper's tables and figures."""

import csv
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
from PIL import Image

# The subpackage stands alone, so it runs from the source tree without the compiled module.
SOURCE = Path(__file__).resolve().parents[2] / "python" / "pellucid"


def paper(pellucid, *arguments):
    command = [sys.executable, "-m", "paper", "--program", pellucid.path, *arguments]
    return subprocess.run(
        command, env=os.environ | {"PYTHONPATH": str(SOURCE)}, capture_output=True, text=True, timeout=600
    )


def test_one_command_makes_every_table_and_figure(pellucid, photo):
    Path("in").mkdir()
    Image.fromarray(photo).save("in/$cat_1$.png")
    done = paper(pellucid, "in", "-o", "out", "--size=16", "--blur-scale=0.2", "--calls=8", "--threads=1")
    assert done.returncode == 0, done.stderr

    with open("out/results.csv", newline="") as file:
        rows = list(csv.DictReader(file))
    assert done.stdout.startswith(f"{len(rows)} trials with {sum(int(row['calls']) for row in rows)} calls")
    tables = Path("out/tables.md").read_text()
    assert tables.count("(images: 1)") == 3
    ours = next(row for row in rows if (row["task"], row["method"]) == ("motion", "ddrm"))
    line = next(line for line in tables.splitlines() if line.startswith("| DDRM")).split(" | ")
    assert line[4].startswith(f"{float(ours['psnr']):.2f} / ")
    assert line[5] == "29.23 / .846 / .089"
    for number in range(1, 6):
        assert np.ptp(np.asarray(Image.open(f"out/figure{number}.png"))[..., :3], axis=2).any()  # Data has colour.

    Path("out/experiment.json").write_text('{"format": 2}')
    refused = paper(pellucid, "-o", "out", "--draw-only")
    assert refused.returncode == 1
    assert "format 2" in refused.stderr
