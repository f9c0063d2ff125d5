"""Random tensors of a given shape, on the default device."""

import math

import torch
from torch import Tensor


def uniform(low: float, high: float, *shape: int) -> Tensor:
    return low + (high - low) * torch.rand(shape)


def log_uniform(low: float, high: float, *shape: int) -> Tensor:
    return uniform(math.log(low), math.log(high), *shape).exp()


def chance(probability: float, *shape: int) -> Tensor:
    return torch.rand(shape) < probability
