"""Tables 1 to 3 in Markdown, with the paper's figures beside those measured."""

import math
from collections.abc import Iterable, Sequence

from . import published
from .evaluation import Evaluation
from .plan import ABLATION_TASKS, ABLATIONS, METHODS, NOISY_TASKS, TASKS, Case, table_case


def _number(value: float, decimals: int) -> str:
    return "-" if math.isnan(value) else f"{value:.{decimals}f}".removeprefix("0")


def _measured(results: Evaluation, case: Case, prefix: str = "") -> str:
    psnr, error = (results.summary(case, f"{prefix}psnr{part}") for part in ("", "_se"))
    scores = [_number(psnr, 2) + ("" if math.isnan(error) else f" ± {error:.2f}")]
    names = ("ssim", "lpips") if results.has_lpips else ("ssim",)
    return " / ".join(scores + [_number(results.summary(case, prefix + name), 3) for name in names])


def _published(scores: Sequence[float], column: int = 0) -> str:
    psnr, ssim, lpips = scores[3 * column : 3 * column + 3]
    return f"{psnr:.2f} / {_number(ssim, 3)} / {_number(lpips, 3)}"


def _table(title: str, counts: Iterable[float], headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    found = sorted({0 if math.isnan(count) else int(count) for count in counts})
    images = str(found[0]) if len(found) == 1 else f"{found[0]} to {found[-1]}"
    lines = (f"| {' | '.join(cells)} |" for cells in (headings, ["---"] * len(headings), *rows))
    return f"**{title}** (images: {images})\n\n" + "\n".join(lines) + "\n"


def _comparison(
    results: Evaluation,
    title: str,
    cases: dict[str, list[Case]],
    theirs: Sequence[Sequence[float]],
    sources: Sequence[str],
) -> str:
    """A row for each name in `cases`, and for each of its tasks a column of ours and one of the paper's."""
    headings = ["Method", "Calls"]
    for case, source in zip(next(iter(cases.values())), sources, strict=True):
        headings += [TASKS[case.task], f"Paper, {source}"]
    rows = []
    for (name, row), scores in zip(cases.items(), theirs, strict=True):
        cells = [name, _number(results.summary(row[0], "calls"), 0)]
        for column, case in enumerate(row):
            if case.task == "box":
                cells += [
                    f"{_measured(results, case, 'hole_')} / {_number(results.summary(case, 'bge'), 4)}",
                    f"{_published(scores)} / {_number(scores[3], 4)}",
                ]
            else:
                cells += [_measured(results, case), _published(scores, column)]
        rows.append(cells)
    counts = (results.summary(case, "images") for row in cases.values() for case in row)
    return _table(title, counts, headings, rows)


def tables(results: Evaluation, data_set: str) -> str:
    def cases(names: dict[str, str], tasks: Sequence[str]) -> dict[str, list[Case]]:
        return {name: [table_case(task, method, data_set) for task in tasks] for method, name in names.items()}

    ablations = {method: method.upper() for method in ABLATIONS}
    source = "ImageNet" if data_set == "imagenet" else "FFHQ"
    parts = [
        results.protocol,
        "\nCells are PSNR / SSIM / LPIPS, and then BGE in Table 3. The paper's are of its own priors and images.\n",
        _comparison(
            results,
            "Table 1. The methods",
            cases(METHODS, NOISY_TASKS),
            [published.TABLE_1[data_set][m] for m in METHODS],
            [source] * 3,
        ),
        _comparison(
            results,
            "Table 2. The ablations",
            cases(ablations, ABLATION_TASKS),
            [published.TABLE_2[m] for m in ABLATIONS],
            ["FFHQ", "ImageNet"],
        ),
        _comparison(
            results,
            "Table 3. Inside the box",
            cases(METHODS, ["box"]),
            [published.TABLE_3[m] for m in METHODS],
            ["FFHQ"],
        ),
    ]
    return "\n".join(parts)
