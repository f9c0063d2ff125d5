"""DPS, DiffPIR and DDRM against deepinv's, on the same measurements.

    python bench/baselines.py agreement build/pellucid IMAGES WORK     google/ddpm-cifar10-32, at 32 x 32
    python bench/baselines.py speed build/pellucid IMAGES WORK         the ADM FFHQ architecture, at 256 x 256

deepinv is given Pellucid's random draws, so that a gap is never chance. It runs twice for `agreement`: as it
is shipped, with the published settings; and with its departures from the publications undone.
"""

import argparse
import csv
import itertools
import subprocess
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import deepinv
import networks
import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor, nn

METHODS = ("dps", "diffpir", "ddrm")
NOISE = 0.025
KEPT = np.cumprod(1 - np.linspace(1e-4, 0.02, 1000))
TAU = np.sqrt(1 / KEPT - 1)


def gaussian_draw(seed: int, draw: int, count: int) -> NDArray[np.float64]:
    """As src/base/random.h makes it: Philox 4x32-10, then the Box-Muller transform."""
    low = 2**32 - 1
    a: NDArray = np.arange(count // 4, dtype=np.uint64)
    b, c, d = a * 0, a * 0 + draw, a * 0
    for turn in range(10):
        p, q = a * 0xD2511F53, c * 0xCD9E8D57
        keys = (seed + turn * 0x9E3779B9) & low, ((seed >> 32) + turn * 0xBB67AE85) & low
        a, b, c, d = (q >> 32) ^ b ^ keys[0], q & low, (p >> 32) ^ d ^ keys[1], p & low
    radius = np.sqrt(-2 * np.log(((np.stack([a, c], 1) >> 1) + 0.5) / 2**31))
    angle = np.stack([b, d], 1) * (2 * np.pi / 2**32)
    return np.stack([radius * np.cos(angle), radius * np.sin(angle)], 2).ravel()


class Denoiser(nn.Module):
    """A noise predictor, in deepinv's terms: images and noise levels on [0, 1]."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, x: Tensor, sigma: Tensor | float) -> Tensor:
        tau, z = 2 * float(sigma), 2 * x.float() - 1
        t = torch.tensor([np.interp(np.log(tau), np.log(TAU), np.arange(1000))], dtype=torch.float32)
        return (z - tau * self.network(z / (1 + tau**2) ** 0.5, t) + 1) / 2


@dataclass
class Trial:
    """One of Pellucid's, under motion blur."""

    row: dict[str, str]
    y: Tensor
    physics: deepinv.physics.BlurFFT
    truth: Tensor
    ours: Tensor

    def draws(self, *, in_modes: bool) -> Iterator[Tensor]:
        for draw in itertools.count():
            values = gaussian_draw(int(self.row["sampler_seed"]), draw, self.y.numel())
            noise = torch.from_numpy(values).float().view_as(self.y)
            yield self.physics.V_adjoint(noise) * 2**0.5 if in_modes else noise


def evaluate(args: argparse.Namespace, prior: Path, *options: str) -> Iterator[Trial]:
    out = args.work / f"{args.what}-{time.time_ns()}"
    cases = ["--task=motion", f"--method={','.join(METHODS)}", f"--calls={args.calls}", "--device=cpu", "-q"]
    threads = f"--threads={torch.get_num_threads()}"
    subprocess.run(
        [args.program, "evaluate", args.images, "-o", out, "--prior", prior, threads, *cases, *options], check=True
    )

    def picture(file: str) -> Tensor:
        values = np.load(out / file) if file.endswith(".npy") else np.asarray(Image.open(out / file)) / 255
        return torch.from_numpy(np.atleast_3d(values)).float().permute(2, 0, 1)[None].contiguous()

    for row in csv.DictReader((out / "results.csv").read_text().splitlines()):
        y, kernel = (
            picture(row["measurement_file"]),
            picture(row["measurement_file"].replace("/measurement/", "/kernel/")),
        )
        physics = deepinv.physics.BlurFFT(y.shape[1:], kernel, noise_model=deepinv.physics.GaussianNoise(NOISE))
        yield Trial(row, y, physics, picture(row["truth_file"]), picture(row["file"]))


def dps(denoiser: nn.Module, trial: Trial, calls: int, start: Tensor, *, undo: bool) -> Tensor:
    sampler = deepinv.sampling.DPS(denoiser, num_steps=calls + 1, weight=0.3)
    if undo:  # deepinv adds the gradient to the score, which scales it by the step; and it clips only above.
        times = [999 * k // (calls - 1) for k in reversed(range(calls))]
        sampler.solver.timesteps = torch.tensor([(t + 1) / 1000 for t in times] + [0], dtype=torch.float64)
        levels = itertools.pairwise([*TAU[times], 0])
        weights = (0.6 * np.sqrt((1 + a**2) * (1 + b**2)) / (a**2 - b**2) for a, b in levels)
        sampler.data_fidelity.clip = [0, 1]
        hook = denoiser.register_forward_pre_hook(lambda *_: setattr(sampler.data_fidelity, "weight", next(weights)))
    result = sampler(trial.y, trial.physics, x_init=start.double())
    if undo:
        hook.remove()
    return result


def run_deepinv(denoiser: nn.Module, trial: Trial, calls: int, *, undo: bool = False) -> Tensor:
    method = trial.row["method"]
    draws = trial.draws(in_modes=method == "ddrm")
    with (
        mock.patch("torch.randn_like", lambda _: next(draws)),
        mock.patch.object(deepinv.sampling.BaseSDESolver, "randn_like", lambda *_: next(draws)),
    ):
        if method == "dps":
            return dps(denoiser, trial, calls, next(draws), undo=undo)
        if method == "diffpir":  # deepinv doubles the weight of the estimate in the proximal step.
            sampler = deepinv.sampling.DiffPIR(
                denoiser, deepinv.optim.L2(), NOISE, calls, zeta=0.4, lambda_=3.5 if undo else 7
            )
            return sampler(trial.y, trial.physics)
        # deepinv's levels fall evenly from 1 to 0, where a diffusion network is not trained.
        levels = TAU[[1000 * k // calls for k in reversed(range(calls))]] / 2
        return deepinv.sampling.DDRM(denoiser, levels if undo else np.maximum(np.linspace(1, 0, calls), TAU[0] / 2))(
            trial.y, trial.physics
        )


def psnr(image: Tensor, truth: Tensor) -> float:
    return -10 * torch.log10((image.clamp(0, 1) - truth).square().mean()).item()


def agreement(args: argparse.Namespace) -> None:
    network = networks.load("cifar", args.work)
    denoiser = Denoiser(network.module)
    trials = evaluate(args, network.path, "--size=32", "--blur-scale=0.333", f"--limit={args.limit}")
    print("method   Pellucid  deepinv as shipped  departures undone  between the last and Pellucid (dB)")
    for method, group in itertools.groupby(trials, lambda trial: trial.row["method"]):
        scores = []
        for trial in group:
            shipped, undone = (run_deepinv(denoiser, trial, args.calls, undo=undo) for undo in (False, True))
            scores.append(
                (
                    float(trial.row["psnr"]),
                    psnr(shipped, trial.truth),
                    psnr(undone, trial.truth),
                    psnr(undone, trial.ours),
                )
            )
        print("{:8} {:8.2f} {:19.2f} {:18.2f} {:10.1f}".format(method, *np.mean(scores, 0)), flush=True)


def speed(args: argparse.Namespace) -> None:
    network = networks.load("ffhq", args.work)
    denoiser = network.module.network
    denoiser(torch.rand(1, 3, 256, 256), 0.1)  # Only deepinv gets a warm start.
    for trial in evaluate(args, network.path, "--size=256", "--limit=1"):
        started = time.perf_counter()
        run_deepinv(denoiser, trial, args.calls)
        theirs, ours = time.perf_counter() - started, float(trial.row["seconds"])
        print(f"{trial.row['method']:8} Pellucid {ours:.2f} s, deepinv {theirs:.2f} s, {theirs / ours:.1f} times")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=("agreement", "speed"))
    for name in ("program", "images", "work"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--calls", type=int, default=100)
    parser.add_argument("--limit", type=int, default=10)
    args = parser.parse_args()
    (agreement if args.what == "agreement" else speed)(args)


if __name__ == "__main__":
    main()
