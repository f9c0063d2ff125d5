"""Records whose fields are tensors with one row for each picture."""

from dataclasses import dataclass, fields
from typing import TypeVar

import torch
from torch import Tensor

B = TypeVar("B", bound="Batch")


@dataclass
class Batch:
    def __getitem__(self: B, rows: slice | Tensor) -> B:
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))

    def __add__(self: B, other: B) -> B:
        pairs = ((getattr(self, field.name), getattr(other, field.name)) for field in fields(self))
        return type(self)(*(a + b if isinstance(a, Batch) else torch.cat([a, b]) for a, b in pairs))


def mean_square(x: Tensor) -> Tensor:
    """For each picture."""
    return (x**2).mean((1, 2, 3), keepdim=True)
