"""Measure the constants with which the library reads its estimators. Run it after training them.

    python train/thresholds.py PACK

Each is a high quantile of what the networks read in simulated files that lack the thing in question. The library pools
many more tiles than the four of a crop, so they err on the safe side.
"""

import argparse
from collections import defaultdict
from pathlib import Path

import estimators
import network
import sensors
import torch
import torch.nn.functional as F
from chance import log_uniform
from pictures import CROP, Pictures, noise_like
from problems import BOLD, TIMID, Instruments, filtered, fragile_band, sharpening
from torch import Tensor

POOLING_ERROR = 0.08  # LEAST_ERROR in src/estimate/noise_fit.c.
HARMLESS = 0.012  # As in src/estimate/allowance.c.
BATCH = 8


def by_crop(x: Tensor) -> Tensor:
    """From [tiles, answers, 8, 8] to [crops, answers, blocks]."""
    return x.unflatten(0, (-1, 4)).transpose(1, 2).flatten(2)


def read_noise(weights: network.Weights, y: Tensor) -> dict[str, Tensor]:
    planes, unit = estimators.noise_planes(y, torch.ones(len(y), 1, CROP, CROP))
    answers = estimators.ask(weights, planes)
    levels, errors = by_crop(answers[:, :3] + unit.log()), by_crop(answers[:, 16:19]).exp() + estimators.LEAST_ERROR
    centres = by_crop(answers).median(2).values
    order = by_crop(F.avg_pool2d(estimators.tiles_of(y), estimators.BLOCK)).argsort(2)
    darker_and_brighter = levels.gather(2, order.expand_as(levels)).unflatten(2, (2, -1))
    weight = (1 / (errors**2 + POOLING_ERROR**2)).mean((1, 2))
    return {
        "level": levels.flatten(1).median(1).values.exp(),
        "spread": darker_and_brighter.median(3).values.flatten(1).std(1),  # Of a curve with two knots.
        "spectrum": centres[:, 3:13].square().mean(1).sqrt(),
        "doubt": (1 / weight - POOLING_ERROR**2).sqrt(),
    }


def read_misfit(weights: network.Weights, y: Tensor, transfer: Tensor, sigma: Tensor) -> Tensor:
    bold, timid = (filtered(y, sharpening(transfer, sigma, variance)) for variance in (BOLD, TIMID))
    unit = estimators.for_each_tile(fragile_band(transfer, sigma)[1] * sigma)
    planes = estimators.misfit_planes([estimators.tiles_of(x) for x in (bold, timid, y)], unit, 0 * unit)
    return (2 * by_crop(estimators.ask(weights, planes)[:, :1]).relu()).exp().mean((1, 2)).log() / 2


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--weights", type=Path, default=Path(__file__).parents[1] / "assets/estimators.safetensors")
    parser.add_argument("--crops", type=int, default=160)
    args = parser.parse_args()
    torch.manual_seed(0)
    torch.set_grad_enabled(False)
    noise, misfit = (network.part(network.read_tensors(args.weights)[0], name) for name in ("noise", "misfit"))
    pictures, kernels = Pictures(args.folder, 0.7, 0, 20), Instruments(80, (1,)).transfers
    seen: dict[str, list[Tensor]] = defaultdict(list)
    for _ in range(args.crops // BATCH):
        x, grey = pictures.batch(BATCH)
        sigma, transfer = log_uniform(0.01, 0.2, BATCH, 1, 1, 1), kernels[torch.randint(len(kernels), [BATCH])]
        white = read_noise(noise, x + sigma * noise_like(x, grey))
        seen["EVEN_WITHIN"].append(white["spread"])
        seen["WHITE_WITHIN"].append(white["spectrum"])
        seen["USUAL_DOUBT"].append(white["doubt"])
        real = read_noise(noise, sensors.record(sensors.through_a_lens(x), grey, 0.02, 0.3, silence=0)[0])
        seen["CREDIBLE"].append(((real["level"] - HARMLESS) * real["doubt"] ** 2)[real["level"] > HARMLESS])
        blurred = filtered(x[:, 1:2], transfer) + sigma / 4 * torch.randn(BATCH, 1, CROP, CROP)
        seen["EXACT_WITHIN"].append(read_misfit(misfit, blurred, transfer, sigma / 4))
    print(f"{'quantile':16}     0.5    0.75     0.9    0.95")
    for name, values in seen.items():
        print(f"{name:16}" + "".join(f"{torch.cat(values).quantile(q):8.4f}" for q in (0.5, 0.75, 0.9, 0.95)))


if __name__ == "__main__":
    main()
