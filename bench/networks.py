"""The networks that the benchmarks run, in PyTorch, each with a weight file that Pellucid loads.

    python bench/networks.py FOLDER ffhq drunet     saves FOLDER/ffhq.pt and FOLDER/drunet.pt

`cifar` is the real google/ddpm-cifar10-32. The others have full size and seeded random weights, and are
deepinv's classes. With `plain`, they are the modules of plain_networks.py, which need only PyTorch.
"""

import argparse
import math
from dataclasses import dataclass
from pathlib import Path

import plain_networks
import torch
from torch import Tensor, nn

NAMES = ("ffhq", "imagenet", "cifar", "drunet")
CIFAR_REPOSITORY = "google/ddpm-cifar10-32"


class Bare(nn.Module):
    """One method of a network, from tensors to a tensor, without the library's scaling around it."""

    def __init__(self, network: nn.Module, method: str) -> None:
        super().__init__()
        self.network, self.method = network, method

    def forward(self, *inputs: Tensor) -> Tensor:
        output = getattr(self.network, self.method)(*inputs)
        return output if isinstance(output, Tensor) else output[0]


@dataclass
class Network:
    module: nn.Module  # Takes (x, t), or for DRUNet an x whose fourth channel is the noise level.
    inputs: tuple[Tensor, ...]  # An example, at the size that is timed.
    path: Path  # For --prior.


def randomise(module: nn.Module) -> None:
    """Weights that keep the signal's size, so that every layer matters. ADM's own start with zeros."""
    generator = torch.Generator().manual_seed(0)
    for name, tensor in sorted(module.state_dict().items()):
        if not name.endswith((".weight", ".bias")):
            continue
        tensor.uniform_(-1, 1, generator=generator)
        if tensor.ndim > 1:
            tensor.mul_(math.sqrt(3 / tensor[0].numel()))
        else:
            tensor.div_(4).add_(1 if name.endswith(".weight") else 0)


def _untrained(name: str, plain: bool) -> Bare:
    if plain:
        return Bare(plain_networks.Drunet() if name == "drunet" else plain_networks.Adm(name), "forward")
    from deepinv.models import DiffUNet, DRUNet

    if name == "drunet":
        return Bare(DRUNet(pretrained=None), "forward_unet")
    return Bare(DiffUNet(large_model=name == "imagenet", pretrained=None), "forward_diffusion")


def _cifar_folder() -> Path:
    from huggingface_hub import hf_hub_download

    files = ("config.json", "scheduler_config.json", "diffusion_pytorch_model.safetensors")
    return [Path(hf_hub_download(CIFAR_REPOSITORY, file)).parent for file in files][-1]


def _cifar() -> tuple[Bare, Path]:
    from diffusers import UNet2DModel

    folder = _cifar_folder()
    return Bare(UNet2DModel.from_pretrained(folder, low_cpu_mem_usage=False), "forward"), folder


def load(name: str, folder: Path, plain: bool = False) -> Network:
    """Builds a network, and saves its weights in `folder` unless they are there already."""
    if name == "cifar":
        bare, path = _cifar()
    else:
        bare, path = _untrained(name, plain), folder / f"{name}.pt"
        if path.exists():
            # deepinv also saves its noise table, which the plain modules lack.
            missing, _ = bare.network.load_state_dict(torch.load(path, mmap=True), strict=False)
            assert not any("." in key for key in missing), f"{path} lacks {missing}"
        else:
            randomise(bare.network)
            folder.mkdir(parents=True, exist_ok=True)
            torch.save(bare.network.state_dict(), path.with_suffix(".part"))
            path.with_suffix(".part").rename(path)

    shape = {"cifar": (3, 32, 32), "drunet": (4, 512, 512)}.get(name, (3, 256, 256))
    x = torch.randn(1, *shape, generator=torch.Generator().manual_seed(1))
    inputs = (x,) if name == "drunet" else (x, torch.tensor([500.0]))
    return Network(bare.eval().requires_grad_(False), inputs, path)


def weight_file(name: str, folder: Path) -> Path:
    """The network's path, without building it if it has been saved."""
    path = _cifar_folder() if name == "cifar" else folder / f"{name}.pt"
    return path if path.exists() else load(name, folder).path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="+", choices=NAMES)
    parser.add_argument("--plain", action="store_true")
    arguments = parser.parse_args()
    for name in arguments.names:
        print(load(name, arguments.folder, arguments.plain).path)


if __name__ == "__main__":
    main()
