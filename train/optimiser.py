"""Muon (Jordan et al. 2024) for the wide filters and Adam for the rest, in a form that a CUDA graph can hold."""

from collections import defaultdict

import torch
from network import Weights
from torch import Tensor

MUON_RATE, MUON_MOMENTUM, MUON_DECAY = 3e-3, 0.95, 0.03
ADAM_RATE, SCHEDULE_RATE = 1e-3, 4e-3


def orthogonalise(x: Tensor) -> Tensor:
    """Bring the singular values of a stack of wide matrices near 1, by Newton-Schulz iteration."""
    x = x / (x.norm(dim=(1, 2), keepdim=True) + 1e-12)
    x = x.bfloat16() if x.is_cuda else x
    for _ in range(5):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x.float()


class Optimiser:
    """Moves those of the tensors that have a gradient. All that it remembers is in `state`."""

    def __init__(self, weights: Weights, table: Tensor) -> None:
        self.by_shape: dict[torch.Size, list[Tensor]] = defaultdict(list)
        self.narrow: list[Tensor] = []
        for _, w in sorted(weights.items()):
            wide = w.ndim == 4 and min(w.shape[:2]) >= 32
            (self.by_shape[w.shape] if wide else self.narrow).append(w)
        self.table = table
        self.tensors = [*weights.values(), table]
        self.weight_rate, self.table_rate = torch.zeros(()), torch.zeros(())

        self.momenta = [torch.zeros(len(group), *shape).flatten(2) for shape, group in self.by_shape.items()]
        self.narrow_moments = torch.zeros(2, sum(w.numel() for w in self.narrow))
        self.table_moments = torch.zeros(2, table.numel())
        self.state = [*self.momenta, self.narrow_moments, self.table_moments]

    @torch.no_grad()
    def step(self, loss_scale: float) -> None:
        gradients = [t.grad for t in self.tensors if t.grad is not None]
        # Clipping tames a rare hard batch. Overflowed gradients become zeros.
        torch._foreach_mul_(gradients, 1 / torch.nn.utils.get_total_norm(gradients).clamp(min=loss_scale / 2))
        if self.table.grad is not None:
            self._adam([self.table], self.table_moments, SCHEDULE_RATE * self.table_rate)
        if self.narrow[0].grad is not None:
            self._adam(self.narrow, self.narrow_moments, ADAM_RATE * self.weight_rate)
            for group, momentum in zip(self.by_shape.values(), self.momenta, strict=True):
                self._muon(group, momentum, MUON_RATE * self.weight_rate)
        for tensor in self.tensors:
            tensor.grad = None

    @staticmethod
    def _gradient(group: list[Tensor]) -> Tensor:
        return torch.cat([t.grad.flatten() for t in group if t.grad is not None]).nan_to_num(0, 0, 0)

    def _adam(self, group: list[Tensor], moments: Tensor, rate: Tensor) -> None:
        """Without bias correction, for which the warm-up stands in."""
        gradient = self._gradient(group)
        change = rate * moments[0].lerp_(gradient, 0.1) / (moments[1].lerp_(gradient**2, 0.01).sqrt() + 1e-10)
        pieces = change.split([t.numel() for t in group])
        torch._foreach_sub_(group, [piece.view_as(t) for piece, t in zip(pieces, group, strict=True)])

    def _muon(self, group: list[Tensor], momentum: Tensor, rate: Tensor) -> None:
        gradient = self._gradient(group).view_as(momentum)
        momentum.lerp_(gradient, 1 - MUON_MOMENTUM)
        direction = orthogonalise(gradient.lerp(momentum, MUON_MOMENTUM)).view(len(group), *group[0].shape)
        torch._foreach_sub_(group, list(rate * (direction + MUON_DECAY * torch.stack(group))))
