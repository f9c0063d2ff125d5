"""Measure what the schedule of four calls loses against that of six, on each kind of problem, in dB.

    python train/calls.py PACK

src/samplers/fast.c takes the shorter one where that is at most 0.1.
"""

import argparse
from pathlib import Path

import network
import schedule
import torch
from batch import mean_square
from pictures import Pictures
from problems import Instruments, Problems
from torch import Tensor

BATCH = 4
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
    table, pictures, instruments = schedule.from_text(text), Pictures(args.pack, 0.7, 0.1, 60), Instruments(400)

    rows = []
    for _ in range(args.problems // BATCH):
        p = instruments.blur(*pictures.batch(BATCH))
        loss = decibels(weights, table, 6, p) - decibels(weights, table, 4, p)
        enlarged = p.kept.mean((1, 2, 3)) <= 0.25
        rows.append(torch.stack([loss, enlarged, p.sigma.flatten() >= 0.04]))
    loss, enlarged, noisy = torch.cat(rows, 1)
    blurred = 1 - enlarged
    for name, share in {
        "enlarging": enlarged,
        "noisy blur": blurred * noisy,
        "quiet blur": blurred * (1 - noisy),
    }.items():
        print(f"{name:12}{share.sum():5.0f} problems lose {(share * loss).sum() / share.sum():.2f}")


if __name__ == "__main__":
    main()
