"""Figures 1 to 5, from nothing but an evaluation folder."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from . import plan
from .evaluation import Evaluation
from .plan import Case

# A picture's file, or None where its trial is missing, and what to write under it.
Tile = tuple[str | None, str]

_SCORE_NAMES = {"psnr": "PSNR (dB)", "ssim": "SSIM", "lpips": "LPIPS"}


def _tiles(results: Evaluation, cases: Sequence[Case], index: int) -> list[Tile]:
    """For one image: the measurement, each case's result, and the truth."""
    rows = max((results.rows(case) for case in cases), key=len)
    shared = rows[index % len(rows)] if rows else {}
    tiles: list[Tile] = [(shared.get("measurement_file"), "")]
    for case in cases:
        row = next((row for row in results.rows(case) if row["image"] == shared["image"]), None)
        tiles.append((row["file"], f"{float(row['hole_psnr'] or row['psnr']):.1f} dB") if row else (None, ""))
    return [*tiles, (shared.get("truth_file"), "")]


def _grid(results: Evaluation, titles: Sequence[str], rows: Sequence[tuple[str, list[Tile]]]) -> Figure:
    titles = ["Measurement", *titles, "Truth"]
    figure = Figure(figsize=(1.3 * len(titles) + 0.2, 1.48 * len(rows) + 0.2), layout="constrained")
    grid = figure.subplots(len(rows), len(titles), squeeze=False)
    for line, (label, tiles) in zip(grid, rows, strict=True):
        line[0].set_ylabel(label, fontsize=9)
        for axes, (file, caption) in zip(line, tiles, strict=True):
            axes.set(xticks=[], yticks=[], frame_on=False)
            axes.set_xlabel(caption, fontsize=8, labelpad=2)
            if file:
                axes.imshow(results.picture(file), cmap="gray", vmin=0, vmax=1)
    for axes, title in zip(grid[0], titles, strict=True):
        axes.set_title(title, fontsize=9)
    return figure


def _methods(results: Evaluation, data_set: str, tasks: Sequence[str]) -> Figure:
    """A row for each of the tasks, each on the next image."""
    rows = [
        (plan.TASKS[task], _tiles(results, [plan.table_case(task, m, data_set) for m in plan.METHODS], index))
        for index, task in enumerate(tasks)
    ]
    return _grid(results, list(plan.METHODS.values()), rows)


def _curve(axes: Axes, results: Evaluation, points: dict[float, Case], score: str, label: str = "") -> None:
    """Over the images that all its points have, since some cases also serve the tables, with more images."""
    values = [{row["image"]: float(row[score] or "nan") for row in results.rows(case)} for case in points.values()]
    done = [set(by_image) for by_image in values if by_image]
    shared = sorted(set.intersection(*done)) if done else []
    means = [np.mean([by_image[name] for name in shared]) if by_image and shared else np.nan for by_image in values]
    axes.plot(range(len(points)), np.array(means), marker="o", markersize=4, label=label)
    axes.set_xticks(range(len(points)), [f"{x:g}" for x in points])
    axes.set_ylabel(_SCORE_NAMES[score.removeprefix("hole_")] + (" in the hole" if "hole_" in score else ""))
    axes.grid(alpha=0.3, visible=True)


def _exploration(results: Evaluation) -> Figure:
    figure = Figure(figsize=(10, 4.6), layout="constrained")
    grid = figure.subplots(2, 3, sharex="col")
    for column, task in enumerate((*plan.ABLATION_TASKS, "box")):
        if task == "box":
            points, prefix = {float(z): plan.box_case(z) for z in plan.BOX_ZETAS}, "hole_"
        else:
            points, prefix = {float(z): plan.noisy_case(task, z) for z in plan.NOISY_ZETAS}, ""
        _curve(grid[0, column], results, points, prefix + "psnr")
        _curve(grid[1, column], results, points, prefix + ("lpips" if results.has_lpips else "ssim"))
        grid[0, column].set_title(plan.TASKS[task])
        grid[1, column].set_xlabel("Exploration ζ")
    return figure


def _placement_of_noise(results: Evaluation) -> Figure:
    figure = Figure(figsize=(10, 2.8), layout="constrained")
    left, right = figure.subplots(1, 2, sharey=True)
    for direct, label in ((False, "VM-IMEX"), (True, "Direct backward Euler")):
        _curve(left, results, {z: plan.box_case(z, direct=direct) for z in plan.BOX_ZETAS}, "hole_psnr", label)
        by_calls = {float(n): plan.box_case(256, calls=n, direct=direct) for n in plan.BOX_CALLS}
        _curve(right, results, by_calls, "hole_psnr", label)
    left.set_xlabel("Exploration ζ, at 100 calls")
    right.set_xlabel("Calls, at ζ = 256")
    left.legend()
    return figure


def _samples(results: Evaluation) -> Figure:
    rows = [
        (f"ζ = {zeta}", _tiles(results, [plan.box_case(zeta, seed=seed) for seed in plan.SAMPLE_SEEDS], 0))
        for zeta in plan.SAMPLE_ZETAS
    ]
    return _grid(results, [f"Seed {seed}" for seed in plan.SAMPLE_SEEDS], rows)


def figures(results: Evaluation, data_set: str) -> list[Figure]:
    """In the paper's order."""
    boxes = len(results.rows(plan.table_case("box", "pc", data_set)))
    return [
        _methods(results, data_set, plan.NOISY_TASKS),
        _exploration(results),
        _placement_of_noise(results),
        _methods(results, data_set, ["box"] * min(max(boxes, 1), 3)),
        _samples(results),
    ]
