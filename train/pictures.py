"""A folder of pictures, held on the training device, and random crops from it."""

import math
import random
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
import synthetic
import torch
import torch.nn.functional as F
from chance import chance, log_uniform, uniform
from torch import Tensor

CROP = 144  # Divisible by 16, for the network and JPEG, and by the enlargement factors 2, 3, 4, 6 and 8.
LOSSLESS = {".png", ".tif", ".tiff", ".bmp", ".ppm", ".pgm"}
LOSSY = {".jpg", ".jpeg", ".webp"}


def read_picture(path: Path) -> np.ndarray:
    """RGB on [0, 1]. Pictures of more than 8 bits are stretched between their darkest and brightest values."""
    values = cv2.imread(str(path), cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH)
    if values is None:
        raise ValueError(f"{path}: cannot be read as a picture")
    if min(values.shape[:2]) < CROP:
        raise ValueError(f"{path}: both sides must be at least {CROP} pixels")
    if not np.isfinite(values).all():
        raise ValueError(f"{path}: has values that are NaN or infinite")
    black, white = (0, 255) if values.dtype == np.uint8 else (float(values.min()), float(values.max()))
    return (values[..., ::-1].astype(np.float32) - black) / (white - black or 1)


def random_view(picture: Tensor, shrink: float, lossless: bool) -> Tensor:
    """The picture, perhaps turned, and shrunk: that hides compression artefacts and makes soft lenses sharp."""
    if random.random() < (0.4 if lossless else 0.1):
        return picture
    _, h, w = picture.shape
    x = picture[None]
    scale = min(1.0, shrink * math.exp(random.gauss(0, 0.35)))
    if scale < 0.7 and random.random() < 0.4:
        angle = random.gauss(0, 0.4)
        c, s = math.cos(angle), math.sin(angle)
        grid = F.affine_grid(torch.tensor([[[c, -s * h / w, 0], [s * w / h, c, 0]]]), [1, 3, h, w], False)
        x = F.grid_sample(x, grid, "bicubic", "reflection", False)
    scale, stretch = max(scale, CROP / min(h, w)), math.exp(random.gauss(0, 0.08))
    size = max(CROP, round(h * scale * stretch)), max(CROP, round(w * scale / stretch))
    return F.interpolate(x, size, mode="bicubic", antialias=True)[0].clamp(0, 1)


def luma_of(x: Tensor) -> Tensor:
    return 0.299 * x[:, :1] + 0.587 * x[:, 1:2] + 0.114 * x[:, 2:]


def recolour(x: Tensor, grey: Tensor) -> Tensor:
    """Vary the hue, saturation, tone curve and exposure of a batch on [0, 1]."""
    one = (len(x), 1, 1, 1)
    x = torch.where(chance(0.08, *one), x.flip(1), x)
    x = torch.where(chance(0.08, *one), x.roll(1, 1), x)
    luma = luma_of(x)
    x = torch.lerp(luma, x, uniform(0.6, 1.15, *one)) * (0.04 * torch.randn(len(x), 3, 1, 1)).exp()
    x = torch.where(grey, luma, x).clamp(0, 1) ** log_uniform(0.8, 1.3, *one)
    exposure = torch.where(chance(0.06, *one), log_uniform(0.1, 0.7, *one), uniform(0.85, 1.12, *one))
    return (x * exposure).clamp(0, 1)


def in_16_bits(x: Tensor) -> Tensor:
    return (x * 65535 - 32768).round().short()


def soften(x: Tensor) -> Tensor:
    """The filter (1, 2, 1) / 4 along both axes."""
    return F.avg_pool2d(F.avg_pool2d(x, 2, 1, 1, count_include_pad=False), 2, 1)


def develop(x: Tensor) -> Tensor:
    """What cameras and codecs do to most photographs: they sharpen the luma and blur the colour."""
    one = (len(x), 1, 1, 1)
    soft = soften(x)
    luma_detail = luma_of(x - soft)
    sharpening = chance(0.5, *one) * uniform(-0.2, 0.6, *one)
    return (x + sharpening * luma_detail - chance(0.5, *one) * (x - soft - luma_detail)).clamp(0, 1)


class Pictures:
    """Many views of each picture in one flat array, so that a batch of crops is one gather."""

    def __init__(self, folder: Path, shrink: float, synthetic_share: float, megapixels: float) -> None:
        paths = sorted(p for p in folder.rglob("*") if p.suffix.lower() in LOSSLESS | LOSSY and p.name[0] != ".")
        if not paths:
            raise ValueError(f"{folder}: no PNG, JPEG, WebP or TIFF pictures found")
        views: list[Tensor] = []
        odds: list[float] = []
        with ThreadPoolExecutor() as pool:
            for path, array in zip(paths, pool.map(read_picture, paths), strict=True):
                picture, lossless = torch.as_tensor(array).permute(2, 0, 1), path.suffix.lower() in LOSSLESS
                count = int(np.clip(megapixels * 1e6 / len(paths) / (picture[0].numel() * shrink**2), 1, 16))
                views += [in_16_bits(random_view(picture, shrink, lossless)) for _ in range(count)]
                odds += [picture[0].numel() ** 0.7 / count] * count  # A small picture is soon learned by heart.
        self.real = len(views)
        self._store(views, torch.tensor(odds))

        if synthetic_share > 0:
            count = int(np.clip(megapixels / 2, 4, 1000))
            kinds = synthetic.fluorescence, synthetic.sky, synthetic.drawings
            drawn = torch.cat([synthetic.dead_leaves(self._cut(count)[0]), *(draw(count, CROP) for draw in kinds)])
            drawn_odds = [sum(odds) * synthetic_share / (1 - synthetic_share) / len(drawn)] * len(drawn)
            self._store(views + list(in_16_bits(drawn.clamp(0, 1))), torch.tensor(odds + drawn_odds))

    def _store(self, views: list[Tensor], odds: Tensor) -> None:
        self.pixels = torch.cat([view.permute(1, 2, 0).reshape(-1, 3) for view in views])
        self.sizes = torch.tensor([view.shape[1:] for view in views])
        self.starts = self.sizes.prod(1).cumsum(0) - self.sizes.prod(1)
        self.thresholds = (odds.cumsum(0) / odds.sum())[:-1]

    def _cut(self, n: int) -> tuple[Tensor, Tensor]:
        """Crops on [0, 1], in any of the eight orientations but most often upright, and which of them are synthetic."""
        view = torch.searchsorted(self.thresholds, torch.rand(n))
        sizes, steps = self.sizes[view], torch.arange(CROP)
        corner = (torch.rand(n, 2) * (sizes - CROP + 0.99)).long()
        upright = chance(0.5, n, 1, 1)
        forwards = torch.cat([upright | chance(0.5, n, 1, 1), chance(0.5, n, 1, 1)], 1)
        rows, columns = (corner[..., None] + torch.where(forwards, steps, CROP - 1 - steps)).unbind(1)
        index = (self.starts[view, None] + rows * sizes[:, 1:])[:, :, None] + columns[:, None]
        index = torch.where(upright | chance(0.5, n, 1, 1), index, index.mT)
        crops = (self.pixels[index].permute(0, 3, 1, 2).contiguous() + 32768.0) / 65535
        return crops, (view >= self.real).view(n, 1, 1, 1)

    def batch(self, n: int) -> tuple[Tensor, Tensor]:
        """Crops on [-1, 1], and which of them are grey. A few are up to four times brighter than white."""
        one = (n, 1, 1, 1)
        (first, drawn), (second, second_drawn) = self._cut(n), self._cut(n)
        detail, second_detail = (x.diff().abs().mean((1, 2, 3), keepdim=True) for x in (first, second))
        # Sky and blurred backgrounds teach little, so half the time the busier of two photographs wins.
        x = torch.where((second_detail > detail) & chance(0.5, *one) & ~drawn & ~second_drawn, second, first)
        grey = torch.rand(one) < torch.where(drawn, 0.55, 0.2)
        x = torch.where(drawn, torch.where(grey, luma_of(x), x), recolour(develop(x), grey))
        bright = torch.rand(one) < torch.where(drawn, 0.15, 0.02)
        return 2 * x * torch.where(bright, log_uniform(1, 4, *one), 1) - 1, grey


def noise_like(x: Tensor, grey: Tensor) -> Tensor:
    """A grey picture reaches the network as three equal channels, so its noise is equal in them too."""
    noise = torch.randn_like(x)
    return torch.where(grey, noise[:, :1], noise)
