"""Reading a folder that `pellucid evaluate` wrote."""

import csv
import json
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from .plan import Case

FORMAT = 1

Row = dict[str, str]


def _read(path: Path) -> dict[Case, list[Row]]:
    cases: dict[Case, list[Row]] = {}
    with path.open(newline="", encoding="utf-8") as file:
        for row in csv.DictReader(file):
            swept = {k.removeprefix("sweep_"): v for k, v in row.items() if k.startswith("sweep_") and v}
            cases.setdefault(Case(row["task"], row["method"], frozenset(swept.items())), []).append(row)
    return cases


class Evaluation:
    def __init__(self, folder: Path) -> None:
        settings = json.loads((folder / "experiment.json").read_text(encoding="utf-8"))
        if settings["format"] > FORMAT:
            raise ValueError(
                f"{folder} is an evaluation folder of format {settings['format']}, "
                f"and this release reads format {FORMAT}; use a newer Pellucid"
            )
        self.folder = folder
        self.has_lpips = settings["lpips"] is not None
        self.protocol = (folder / "summary.md").read_text(encoding="utf-8").partition("\n")[0]
        self._summaries = _read(folder / "summary.csv")
        self._rows = _read(folder / "results.csv")

    def summary(self, case: Case, column: str) -> float:
        """A column of summary.csv, or NaN where there is no result."""
        return float(self._summaries.get(case, [{}])[0].get(column) or "nan")

    def rows(self, case: Case) -> list[Row]:
        return self._rows.get(case, [])

    def picture(self, file: str) -> NDArray[np.float64]:
        """On 0..1, and grey unless it has three channels."""
        path = self.folder / file
        values = np.load(path) if path.suffix == ".npy" else np.asarray(Image.open(path))
        full_scale = np.iinfo(values.dtype).max if values.dtype.kind == "u" else 1
        if values.ndim == 3 and values.shape[2] != 3:
            values = values[..., 0]
        return np.asarray(np.clip(values / full_scale, 0, 1), dtype=np.float64)
