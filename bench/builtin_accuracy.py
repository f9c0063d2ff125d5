"""Relative error of a compact prior in Pellucid, against train/network.py in PyTorch's float64.

    python bench/builtin_accuracy.py [FILE]

The error is given for the denoised image D, and for the network's own share of it, F. The exit status is 1 if
`--precision exact` is past 1e-5 on D.
"""

import argparse
import sys
from pathlib import Path

import torch
from prior_accuracy import error, ours
from skimage import data

ROOT = Path(__file__).resolve().parent.parent
sys.path.append(str(ROOT / "train"))
import network  # noqa: E402


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("prior", type=Path, nargs="?", default=ROOT / "assets/builtin.safetensors")
    parser.add_argument("--program", type=Path, default=ROOT / "build/prior_call")
    arguments = parser.parse_args()
    weights = {name: w.double() for name, w in network.read_prior(arguments.prior)[0].items()}
    x = torch.from_numpy(data.astronaut()[:256, 96:352] / 127.5 - 1).float().permute(2, 0, 1)[None].contiguous()
    torch.manual_seed(0)

    passed = True
    print("tau    precision  D         F")
    for tau in (0.002, 0.02, 0.2, 2, 160):
        z = x + tau * torch.randn_like(x)
        want = network.denoise(weights, z.double(), torch.tensor([tau], dtype=torch.float64))
        linear = z.double() / (1 + (tau / network.SIGMA_DATA) ** 2)
        for precision in ("exact", "fast"):
            got = ours(arguments.program, arguments.prior, precision, tau, [z])[0]
            passed &= precision == "fast" or error(got, want) <= 1e-5
            print(f"{tau:<7g}{precision:11}{error(got, want):<10.1e}{error(got - linear, want - linear):.1e}")
    sys.exit(not passed)


if __name__ == "__main__":
    main()
