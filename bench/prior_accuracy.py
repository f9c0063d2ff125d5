"""Relative error of each network's output, and of its input gradient, against PyTorch in float32.

    python bench/prior_accuracy.py FOLDER cifar ffhq imagenet drunet

FOLDER keeps the weight files. Pellucid is called as a prior, through build/prior_call, so its file reader,
its time embedding and its scaling are all on trial. The exit status is 1 if an output is past its limit.
"""

import argparse
import subprocess
import sys
from pathlib import Path

import networks
import numpy as np
import torch
from skimage import data, transform
from torch import Tensor

LIMITS = {"exact": 2e-5, "fast": 3e-3}
DDPM_TAUS = np.sqrt(1 / np.cumprod(1 - np.linspace(1e-4, 0.02, 1000)) - 1)


def reference(name: str, module: torch.nn.Module, z: Tensor, tau: float) -> tuple[Tensor, float, float]:
    """The network's output F, and a and b such that the denoiser is a z + F + b."""
    if name == "drunet":
        return 2 * module(torch.cat([z / 2 + 0.5, torch.full_like(z[:, :1], tau / 2)], dim=1)), 0, -1
    t = np.interp(np.log(tau), np.log(DDPM_TAUS), np.arange(1000))
    return -tau * module(z / np.hypot(1, tau), torch.tensor([t], dtype=torch.float32))[:, :3], 1, 0


def ours(program: Path, prior: Path, precision: str, tau: float, arrays: list[Tensor]) -> Tensor:
    """D(z) and, if `arrays` has a w after its z, the gradient."""
    shape = arrays[0].shape
    command = [str(part) for part in (program, prior, precision, *shape[1:], tau)]
    done = subprocess.run(command, input=torch.cat(arrays).numpy().tobytes(), capture_output=True, check=False)
    if done.returncode:
        sys.exit(done.stderr.decode())
    return torch.from_numpy(np.frombuffer(done.stdout, np.float32).astype(np.float64)).reshape(-1, *shape)


def error(got: Tensor, want: Tensor) -> float:
    return float((got - want).norm() / want.norm())


def compare(name: str, arguments: argparse.Namespace) -> bool:
    network = networks.load(name, arguments.folder)
    side = 32 if name == "cifar" else 256
    photo = transform.resize(data.astronaut(), (side, side))
    x = torch.from_numpy(2 * photo - 1).float().permute(2, 0, 1)[None].contiguous()
    torch.manual_seed(0)

    passed = True
    for tau in (0.02, 0.2, 2) if name == "drunet" else (0.02, 1, 100):
        z, w = x + tau * torch.randn_like(x), torch.randn_like(x)
        leaf = z.clone().requires_grad_(not arguments.no_gradient)
        output, a, b = reference(name, network.module, leaf, tau)
        gradients = torch.autograd.grad(output, leaf, w) if leaf.requires_grad else ()
        for precision, limit in LIMITS.items():
            got = ours(arguments.program, network.path, precision, tau, [z, w] if gradients else [z])
            errors = [error(got[0] - a * z - b, output.detach()), *(error(got[1] - a * w, g) for g in gradients)]
            passed &= errors[0] <= limit
            print(f"{name:10}{tau:<7g}{precision:11}" + "".join(f"{e:<10.1e}" for e in errors), flush=True)
    return passed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="+", choices=networks.NAMES)
    parser.add_argument("--program", type=Path, default=Path("build/prior_call"))
    parser.add_argument("--no-gradient", action="store_true")
    arguments = parser.parse_args()
    print("network   tau    precision  output    gradient")
    results = [compare(name, arguments) for name in arguments.names]
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
