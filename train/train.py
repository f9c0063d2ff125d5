"""Train a prior for `pellucid restore --prior FILE`, or refit the schedules of one. See docs/training.md."""

import argparse
import random
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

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
RESTORATION_WEIGHT = 0.35
CHECKPOINT_SECONDS = 30


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    add = parser.add_argument
    add("folder", type=Path, help="clean, sharp pictures; subfolders count")
    add("-o", "--output", type=Path, required=True, help="the prior file to write")
    add("--start", type=Path, help="a prior file to go on from, such as assets/builtin.safetensors")
    add("--minutes", type=float, default=10, help="how long to train")
    add("--denoising-share", type=float, default=0.4, help="the share of that time spent on denoising alone")
    add("--refit", action="store_true", help="keep the weights of --start, and fit only the schedules")
    add(
        "--calibrate", action="store_true", help="then fit the error bars too, on photographs from Debian 12's packages"
    )
    add("--rate", type=float, default=1, help="a factor on the learning rate of the weights")
    add("--shrink", type=float, default=0.5, help="the typical scale at which pictures are seen")
    add("--synthetic", type=float, default=0.1, help="the share of crops that are synthetic")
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


class Training:
    def __init__(self, args: argparse.Namespace) -> None:
        self.args, self.gpu = args, torch.cuda.is_available()
        weights, text = network.read_prior(args.start) if args.start else (network.initial_weights(), "{}")
        device = torch.get_default_device()
        self.weights = {name: w.to(device).requires_grad_(not args.refit) for name, w in sorted(weights.items())}
        self.table = schedule.from_text(text).requires_grad_()
        self.optimiser = Optimiser(self.weights, self.table)
        self.progress = 0.0  # From 0 to 1, by the clock.
        self.totals = torch.zeros(3)  # Steps, denoising loss and restoration loss since the last report.

        self.checkpoint = args.output.with_name(args.output.name + ".checkpoint")
        self.origin = f"{args.folder.resolve()}, from {args.start.resolve() if args.start else 'random weights'}"
        if self.checkpoint.exists():
            self.resume()
        torch.manual_seed(args.seed + round(self.progress * 1e6))  # A resumed run sees new crops.
        random.seed(args.seed)
        self.pictures = Pictures(args.folder, args.shrink, args.synthetic, 2000 if self.gpu else 200)
        self.restoration_loss = RestorationLoss(self.pictures, Instruments(8000 if self.gpu else 800))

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

    def save(self) -> None:
        steps, denoising, restoration = self.totals.tolist()
        self.totals.zero_()
        losses = f"denoising {denoising / steps:.4f}  restoration {restoration / steps:.4f}"
        print(f"{self.progress:4.0%}  {steps:.0f} more steps  losses: {losses}", flush=True)
        prior = network.prior_bytes(self.weights, schedule.to_text(self.table))  # Raises if it diverged.
        write_whole(self.checkpoint, lambda path: torch.save((self.progress, self.remembered(), self.origin), path))
        if self.progress == 1:
            write_whole(self.args.output, lambda path: path.write_bytes(prior))
            self.checkpoint.unlink()

    def step(self, restoring: bool) -> None:
        weights = network.for_inference(self.weights, torch.float16 if self.gpu else torch.float32)
        denoising = restoration = torch.zeros(())
        if not self.args.refit:
            denoising = denoising_loss(weights, self.pictures, 128 if self.gpu else 4)
        if restoring:
            restoration = self.restoration_loss(weights, self.table)
        torch.autograd.backward(LOSS_SCALE * (denoising + RESTORATION_WEIGHT * restoration))
        self.optimiser.step(LOSS_SCALE)
        self.totals += torch.stack([torch.ones(()), denoising, restoration]).detach().nan_to_num(0, 0, 0)

    def run_until(self, end: float, restoring: bool) -> None:
        """Train with a short warm-up, at a rate that falls linearly to zero at the end of the whole run."""
        if self.progress >= end:
            return
        self.optimiser.weight_rate.zero_()
        self.optimiser.table_rate.zero_()
        step = replayable(lambda: self.step(restoring))
        seconds, steps = 60 * self.args.minutes, 0
        saved = time.monotonic()
        started = saved - self.progress * seconds
        while self.progress < end:
            rate = min(1, (steps + 1) / (200 if self.gpu else 20)) * (1 - self.progress)
            self.optimiser.weight_rate.fill_(rate * self.args.rate)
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
        training.run_until(0 if args.refit else args.denoising_share, restoring=False)
        training.run_until(1, restoring=True)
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
