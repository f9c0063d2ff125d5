"""ADM and DRUNet in nothing but PyTorch, for machines without deepinv. They load the same state dicts."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

# Base width, residual blocks per level, and the levels with attention.
ADM_SIZES = {"ffhq": (128, 1, (4,)), "imagenet": (256, 2, (3, 4, 5))}
ADM_MULTIPLIERS = (1, 1, 2, 2, 4, 4)
HEAD_WIDTH = 64


def _head(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.GroupNorm(32, inputs), nn.SiLU(), nn.Conv2d(inputs, outputs, 3, padding=1))


class Residual(nn.Module):
    def __init__(self, inputs: int, outputs: int, embedding: int, resample: nn.Module | None = None) -> None:
        super().__init__()
        self.in_layers = _head(inputs, outputs)
        self.emb_layers = nn.Sequential(nn.SiLU(), nn.Linear(embedding, 2 * outputs))
        self.out_layers = _head(outputs, outputs).insert(2, nn.Identity())  # In the place of dropout.
        self.skip_connection = nn.Identity() if inputs == outputs else nn.Conv2d(inputs, outputs, 1)
        self.resample = resample or nn.Identity()

    def forward(self, x: Tensor, embedding: Tensor) -> Tensor:
        h = self.in_layers[2](self.resample(F.silu(self.in_layers[0](x))))
        scale, shift = self.emb_layers(embedding)[..., None, None].chunk(2, dim=1)
        h = self.out_layers[3](F.silu(self.out_layers[0](h) * (1 + scale) + shift))
        return torch.add(self.skip_connection(self.resample(x)), h)


class Attention(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.GroupNorm(32, width)
        self.qkv = nn.Conv1d(width, 3 * width, 1)
        self.proj_out = nn.Conv1d(width, width, 1)

    def forward(self, x: Tensor, _embedding: Tensor) -> Tensor:
        heads = self.qkv(self.norm(x).flatten(2)).unflatten(1, (-1, 3, HEAD_WIDTH))
        q, k, v = heads.permute(2, 0, 1, 4, 3).contiguous()
        mixed = F.scaled_dot_product_attention(q, k, v).transpose(2, 3).flatten(1, 2)
        return torch.add(x, self.proj_out(mixed).reshape(x.shape))


class Stage(nn.ModuleList):
    def forward(self, x: Tensor, embedding: Tensor) -> Tensor:
        for layer in self:
            x = layer(x) if isinstance(layer, nn.Conv2d) else layer(x, embedding)
        return x


class Adm(nn.Module):
    def __init__(self, name: str) -> None:
        super().__init__()
        base, blocks, attention_levels = ADM_SIZES[name]
        e, width, skips = 4 * base, base, [base]
        self.base = base
        self.time_embed = nn.Sequential(nn.Linear(base, e), nn.SiLU(), nn.Linear(e, e))

        def stage(inputs: int, level: int) -> tuple[Stage, int]:
            outputs = base * ADM_MULTIPLIERS[level]
            attention = [Attention(outputs)] if level in attention_levels else []
            return Stage([Residual(inputs, outputs, e), *attention]), outputs

        self.input_blocks = nn.ModuleList([Stage([nn.Conv2d(3, base, 3, padding=1)])])
        for level in range(len(ADM_MULTIPLIERS)):
            if level:
                self.input_blocks.append(Stage([Residual(width, width, e, nn.AvgPool2d(2))]))
                skips.append(width)
            for _ in range(blocks):
                layers, width = stage(width, level)
                self.input_blocks.append(layers)
                skips.append(width)

        self.middle_block = Stage([Residual(width, width, e), Attention(width), Residual(width, width, e)])

        self.output_blocks = nn.ModuleList()
        for level in reversed(range(len(ADM_MULTIPLIERS))):
            for _ in range(blocks + 1):
                layers, width = stage(width + skips.pop(), level)
                self.output_blocks.append(layers)
            if level:
                layers.append(Residual(width, width, e, nn.Upsample(scale_factor=2)))
        self.out = _head(width, 6)

    def forward(self, x: Tensor, t: Tensor) -> Tensor:
        n = self.base // 2
        angles = t[:, None].float() * (-math.log(10000) * torch.arange(n, device=x.device) / n).exp()
        embedding = self.time_embed(torch.cat([angles.cos(), angles.sin()], dim=1).to(x.dtype))
        skips = []
        for stage in self.input_blocks:
            skips.append(x := stage(x, embedding))
        x = self.middle_block(x, embedding)
        for stage in self.output_blocks:
            x = stage(torch.cat([x, skips.pop()], dim=1), embedding)
        output: Tensor = self.out(x)
        return output


def _conv(inputs: int, outputs: int) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)


class DrunetBlock(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.res = nn.Sequential(_conv(width, width), nn.ReLU(inplace=True), _conv(width, width))

    def forward(self, x: Tensor) -> Tensor:
        return torch.add(x, self.res(x))


class Drunet(nn.Module):
    def __init__(self) -> None:
        super().__init__()

        def blocks(width: int) -> list[nn.Module]:
            return [DrunetBlock(width) for _ in range(4)]

        self.m_head, self.m_body, self.m_tail = _conv(4, 64), nn.Sequential(*blocks(512)), _conv(64, 3)
        for level, width in enumerate((64, 128, 256), start=1):
            down = nn.Conv2d(width, 2 * width, 2, stride=2, bias=False)
            up = nn.ConvTranspose2d(2 * width, width, 2, stride=2, bias=False)
            self.add_module(f"m_down{level}", nn.Sequential(*blocks(width), down))
            self.add_module(f"m_up{level}", nn.Sequential(up, *blocks(width)))

    def forward(self, x: Tensor) -> Tensor:
        skips = [self.m_head(x)]
        for level in (1, 2, 3):
            skips.append(self.get_submodule(f"m_down{level}")(skips[-1]))
        x = self.m_body(skips[-1])
        for level in (3, 2, 1):
            x = self.get_submodule(f"m_up{level}")(x + skips.pop())
        output: Tensor = self.m_tail(x + skips.pop())
        return output
