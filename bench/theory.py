"""Draws what the theory tests measure.

python bench/theory.py build/tests/test_theory.theory docs/images/theory.png
"""

import csv
import subprocess
import sys
import tempfile
from collections import defaultdict

from matplotlib.figure import Figure

# For each plot: its title, the labels of its axes, and which of them are logarithmic.
PLOTS = {
    "proposition 1": ("Proposition 1", "x", "density", ""),
    "proposition 2": ("Proposition 2", "ων", "variance added / q", "xy"),
    "corrector": ("Corrector", "ην", "stationary variance × ν", "xy"),
    "targets": ("Targets", "τ", "total variation to the posterior", "xy"),
    "defect": ("Transport defect, τ = 0.3", "z", "defect", ""),
    "theorem 3": ("Theorem 3", "γ", "KL to the posterior", "xy"),
    "theorem 4": ("Theorem 4 (dashed: slope 1)", "h", "error / standard deviation", "xy"),
    "corollary 5": ("Corollary 5", "calls", "error / standard deviation", "xy"),
    "default spread": ("Spread at the default setting", "singular value", "SD / the posterior's", "x"),
}


def main(program: str, output: str) -> None:
    curves: dict[str, dict[str, list[tuple[float, float]]]] = defaultdict(lambda: defaultdict(list))
    with tempfile.NamedTemporaryFile("r") as file:
        subprocess.run([program, file.name], check=True)
        for plot, series, x, y in csv.reader(file):
            curves[plot][series].append((float(x), float(y)))

    figure = Figure(figsize=(10.5, 8.4), layout="constrained")
    for axes, (plot, (title, across, up, logarithmic)) in zip(figure.subplots(3, 3).flat, PLOTS.items()):
        for series, points in curves[plot].items():
            if series.startswith("theory"):
                axes.plot(*zip(*points), "k--", linewidth=1)
            else:
                axes.plot(*zip(*points), "o", markersize=4, label=series)
        scales = {f"{axis}scale": "log" for axis in logarithmic}
        axes.set(title=title, xlabel=across, ylabel=up, **scales)
        axes.tick_params(which="minor", labelbottom=False)
        axes.legend(fontsize=8)
    figure.savefig(output, dpi=90)


if __name__ == "__main__":
    main(*sys.argv[1:])
