"""Train a prior for `pellucid restore --prior FILE`, its schedules, or the estimators. See docs/training.md."""

import argparse
import random
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import estimators
import network
import schedule
import torch
from files import write_whole
from losses import RestorationLoss, denoising_loss
from optimiser import Optimiser
from pictures import Pictures
from problems import Instruments
from safetensors import SafetensorError
from torch import Tensor

LOSS_SCALE = 2048.0  # Lifts the gradients into the range of float16.
RESTORATION_WEIGHT = 0.7
SECOND_STAGE_RATE = 0.6  # The weights are then good already.
CHECKPOINT_SECONDS = 30

Stage = Callable[[network.Weights], tuple[Tensor, Tensor]]  # Draws a batch, and gives two losses.


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    add = parser.add_argument
    add("folder", type=Path, help="clean, sharp pictures; subfolders count")
    add("-o", "--output", type=Path, required=True, help="the prior file to write")
    add("--start", type=Path, help="a prior file to go on from, such as assets/builtin.safetensors")
    add("--minutes", type=float, default=10, help="how long to train")
    add("--denoising-share", type=float, default=0.4, help="the share of that time spent on denoising alone")
    add("--denoiser", type=Path, help="also write the prior as it is after that stage")
    add("--estimators", action="store_true", help="train the library's estimators of noise and misfit, not a prior")
    add("--refit", action="store_true", help="keep the weights of --start, and fit only the schedules")
    add(
        "--calibrate", action="store_true", help="then fit the error bars too, on photographs from Debian 12's packages"
    )
    add("--rate", type=float, default=1, help="a factor on the learning rate of the weights")
    add("--shrink", type=float, default=0.5, help="the typical scale at which pictures are seen")
    add("--synthetic", type=float, default=0.16, help="the share of crops that are synthetic")
    add("--seed", type=int, default=0, help="for the random numbers")
    args = parser.parse_args()
    if args.refit and not args.start:
        parser.error("--refit needs --start")
    if not (args.minutes > 0 and args.rate > 0 and 0 < args.shrink <= 1):
        parser.error("--minutes and --rate must be positive, and --shrink above 0 and at most 1")
    if not (0 <= args.denoising_share < 1 and 0 <= args.synthetic < 1):
        parser.error("--denoising-share and --synthetic must be at least 0 and below 1")
    if not args.output.parent.is_dir() or args.output.is_dir():
        parser.error(f"-o {args.output} must name a file in a folder that exists")
    return args


def replayable(step: Callable[[], None]) -> Callable[[], None]:
    """On a GPU, record the step's thousands of small kernels once, to launch them as one."""
    if not torch.cuda.is_available():
        return step
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        step()  # cuDNN and cuFFT make their plans on first use, which cannot be recorded.
        step()
    torch.cuda.current_stream().wait_stream(stream)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step()
    return graph.replay


def starting_point(args: argparse.Namespace) -> tuple[network.Weights, str]:
    """The weights, and the text of the schedule."""
    if args.estimators:
        return network.read_tensors(args.start)[0] if args.start else estimators.initial_weights(), "{}"
    return network.read_prior(args.start) if args.start else (network.initial_weights(), "{}")


class Training:
    def __init__(self, args: argparse.Namespace) -> None:
        self.args, self.gpu = args, torch.cuda.is_available()
        weights, text = starting_point(args)
        device = torch.get_default_device()
        self.weights = {name: w.to(device).requires_grad_(not args.refit) for name, w in sorted(weights.items())}
        self.table = schedule.from_text(text).requires_grad_()
        self.optimiser = Optimiser(self.weights, self.table)
        self.progress = 0.0  # From 0 to 1, by the clock.
        self.totals = torch.zeros(3)  # Steps and the two losses since the last report.

        self.checkpoint = args.output.with_name(args.output.name + ".checkpoint")
        self.origin = f"{args.folder.resolve()}, from {args.start.resolve() if args.start else 'random weights'}"
        if self.checkpoint.exists():
            self.resume()
        torch.manual_seed(args.seed + round(self.progress * 1e6))  # A resumed run sees new crops.
        random.seed(args.seed)
        self.pictures = Pictures(args.folder, args.shrink, args.synthetic, 1300 if self.gpu else 200)
        stock = 8000 if self.gpu else 200
        self.instruments = Instruments(stock, (1,), worst=2.5) if args.estimators else Instruments(stock)
        self.restoration_loss = RestorationLoss(self.pictures, self.instruments)

    def remembered(self) -> list[Tensor]:
        return self.optimiser.tensors + self.optimiser.state

    @torch.no_grad()
    def resume(self) -> None:
        self.progress, stored, *origin = torch.load(self.checkpoint, map_location="cpu")
        if origin and origin[0] != self.origin:
            raise ValueError(f"{self.checkpoint} is of training on {origin[0]}; remove it, or choose another -o")
        for tensor, value in zip(self.remembered(), stored, strict=True):
            tensor.copy_(value)
        print(f"resuming from {self.checkpoint}, at {self.progress:.0%}")

    def file_bytes(self) -> bytes:
        if self.args.estimators:
            return network.file_bytes(self.weights, estimators.HEADER)
        return network.prior_bytes(self.weights, schedule.to_text(self.table, "draft.head" in self.weights))

    def save(self) -> None:
        steps, first, second = self.totals.tolist()
        self.totals.zero_()
        print(
            f"{self.progress:4.0%}  {steps:.0f} more steps  losses {first / steps:.4f} {second / steps:.4f}", flush=True
        )
        weights = self.file_bytes()  # Raises if it diverged.
        write_whole(self.checkpoint, lambda path: torch.save((self.progress, self.remembered(), self.origin), path))
        if self.progress == self.args.denoising_share and self.args.denoiser:
            write_whole(self.args.denoiser, lambda path: path.write_bytes(network.prior_bytes(self.weights, None)))
        if self.progress == 1:
            write_whole(self.args.output, lambda path: path.write_bytes(weights))
            self.checkpoint.unlink()

    def crops(self, on_a_gpu: int) -> int:
        return on_a_gpu if self.gpu else 4

    def denoising(self, weights: network.Weights) -> tuple[Tensor, Tensor]:
        return denoising_loss(weights, self.pictures, self.crops(128), with_draft=True), torch.zeros(())

    def restoring(self, weights: network.Weights) -> tuple[Tensor, Tensor]:
        restoration = RESTORATION_WEIGHT * self.restoration_loss(weights, self.table)
        if self.args.refit:
            return torch.zeros(()), restoration
        return denoising_loss(weights, self.pictures, self.crops(96), with_draft=False), restoration

    def estimating(self, weights: network.Weights) -> tuple[Tensor, Tensor]:
        return estimators.losses(weights, *self.pictures.batch(self.crops(128)), self.instruments)

    def step(self, stage: Stage) -> None:
        first, second = stage(network.for_inference(self.weights, torch.float16 if self.gpu else torch.float32))
        torch.autograd.backward(LOSS_SCALE * (first + second))
        self.optimiser.step(LOSS_SCALE)
        self.totals += torch.stack([torch.ones(()), first, second]).detach().nan_to_num(0, 0, 0)

    def run(self, stage: Stage, begin: float, end: float) -> None:
        """Train for that part of the time, with a short warm-up, at a rate that falls linearly to zero."""
        if self.progress >= end:
            return
        self.optimiser.weight_rate.zero_()
        self.optimiser.table_rate.zero_()
        step = replayable(lambda: self.step(stage))
        seconds, steps = 60 * self.args.minutes, 0
        saved = time.monotonic()
        started = saved - self.progress * seconds
        while self.progress < end:
            rate = min(1, (steps + 1) / (200 if self.gpu else 20)) * (end - self.progress) / (end - begin)
            self.optimiser.weight_rate.fill_(rate * self.args.rate * (SECOND_STAGE_RATE if begin else 1))
            self.optimiser.table_rate.fill_(rate)
            step()
            steps += 1
            if self.gpu and steps % 10 == 0:
                torch.cuda.synchronize()  # Keeps the clock honest.
            self.progress = min(end, (time.monotonic() - started) / seconds)
            if self.progress == end or time.monotonic() - saved > CHECKPOINT_SECONDS:
                self.save()
                saved = time.monotonic()


def main() -> None:
    args = parse_arguments()
    torch.manual_seed(args.seed)
    if torch.cuda.is_available():
        torch.set_default_device("cuda")
    try:
        training = Training(args)
        share = 0 if args.refit or args.estimators else args.denoising_share
        training.run(training.denoising, 0, share)
        training.run(training.estimating if args.estimators else training.restoring, share, 1)
    except SafetensorError as error:
        sys.exit(f"train.py: {args.start} is not a prior file ({error})")
    except (OSError, ValueError) as error:
        sys.exit(f"train.py: {error}")
    except KeyboardInterrupt:
        sys.exit("train.py: stopped; the same command resumes from the last checkpoint")
    if args.calibrate:
        sys.exit(subprocess.call([sys.executable, Path(__file__).with_name("calibrate.py"), args.output]))


if __name__ == "__main__":
    main()
