"""Measure what the schedule of four calls loses against that of six, on photographs, in dB.

    python train/calls.py PACK

src/samplers/fast.c takes the shorter one where that is about 0.1.
"""

import argparse
from collections import defaultdict
from pathlib import Path

import network
import schedule
import torch
from batch import mean_square
from pictures import Pictures
from problems import Instruments, Problems
from torch import Tensor

BATCH = 4
NOISY_FROM = 0.04
INEXACT_FROM = 0.11  # EXACT_WITHIN in src/estimate/allowance.c.
FLOOR = 1e-4  # Under the squared error, so that flat crops do not decide.


def decibels(weights: network.Weights, table: Tensor, calls: int, problems: Problems) -> Tensor:
    steps = table[list(schedule.SCHEDULES).index(("blur", calls))]
    x = schedule.sample(weights, steps.expand(BATCH, *steps.shape), [calls] * BATCH, problems)
    return -10 * (mean_square((x - problems.truth) * problems.scored) + FLOOR).log10().flatten()


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("pack", type=Path)
    parser.add_argument("--prior", type=Path, default=Path(__file__).parent.parent / "assets/builtin.safetensors")
    parser.add_argument("--problems", type=int, default=600)
    args = parser.parse_args()
    torch.manual_seed(0)
    weights, text = network.read_prior(args.prior)
    table, pictures, instruments = schedule.from_text(text), Pictures(args.pack, 0.7, 0, 60), Instruments(400)

    losses: dict[str, list[float]] = defaultdict(list)
    for _ in range(args.problems // BATCH):
        p = instruments.blur(*pictures.batch(BATCH))
        loss = decibels(weights, table, 6, p) - decibels(weights, table, 4, p)
        enlarged, inexact = p.kept.mean((1, 2, 3)) <= 0.25, p.misfit.flatten() > INEXACT_FROM
        noisy, linear = p.sigma.flatten() >= NOISY_FROM, p.linear.flatten()
        exact = ~enlarged & ~inexact
        kinds = {
            "enlarging": enlarged,
            "an inexact kernel": ~enlarged & inexact,
            "noisy": exact & noisy & ~linear,
            "noisy, in linear light": exact & noisy & linear,
            "quiet": exact & ~noisy,
        }
        for kind, members in kinds.items():
            losses[kind] += loss[members].tolist()
    for kind, values in losses.items():
        worst = torch.tensor(values).quantile(0.95)
        print(f"{kind:24}{len(values):5} crops lose {sum(values) / len(values):.2f}, and one in twenty {worst:.2f}")


if __name__ == "__main__":
    main()
