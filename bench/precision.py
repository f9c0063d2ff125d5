"""How far `--precision fast` moves the PSNR of whole runs from `exact`. The exit status is 1 from 0.02 dB up.

python bench/precision.py FOLDER --task gaussian,sr4 --size 256 [more options of pellucid evaluate]
"""

import csv
import subprocess
import sys
import tempfile
from pathlib import Path

PROGRAM = Path(__file__).resolve().parent.parent / "build/pellucid"


def scores(precision: str) -> list[float]:
    with tempfile.TemporaryDirectory() as folder:
        options = ["-o", folder, "--precision", precision, "--device", "cpu", "--quiet"]
        subprocess.run([str(PROGRAM), "evaluate", *sys.argv[1:], *options], check=True)
        with open(Path(folder) / "results.csv", newline="") as file:
            return [float(row["psnr"]) for row in csv.DictReader(file)]


def main() -> None:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    moves = [abs(fast - exact) for fast, exact in zip(scores("fast"), scores("exact"), strict=True)]
    print(f"{len(moves)} runs; the PSNR moves by at most {max(moves):.5f} dB")
    sys.exit(not all(move < 0.02 for move in moves))


if __name__ == "__main__":
    main()
