"""A folder of pictures, held on the training device, and random crops from it."""

import math
import random
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import synthetic
import torch
import torch.nn.functional as F
from chance import chance, log_uniform, uniform
from PIL import Image, ImageOps
from torch import Tensor

CROP = 144  # Divisible by 8, for the network, and by the enlargement factors 2, 3, 4, 6 and 8.
LOSSLESS = {".png", ".tif", ".tiff", ".bmp", ".ppm", ".pgm"}
LOSSY = {".jpg", ".jpeg", ".webp"}


def read_picture(path: Path) -> np.ndarray:
    """8-bit RGB. Deeper grey pictures are stretched between their darkest and brightest values."""
    try:
        picture = ImageOps.exif_transpose(Image.open(path))
    except OSError as error:
        raise ValueError(f"{path}: {error}") from error
    if min(picture.size) < CROP:
        raise ValueError(f"{path}: both sides must be at least {CROP} pixels")
    if picture.mode.startswith(("I", "F")):
        values = np.asarray(picture, np.float32)
        picture = Image.fromarray(np.interp(values, (values.min(), values.max()), (0, 255)).round().astype("u1"))
    return np.array(picture.convert("RGB"))


def random_view(picture: Tensor, shrink: float, lossless: bool) -> Tensor:
    """The picture, perhaps turned, and shrunk: that hides compression artefacts and makes soft lenses sharp."""
    if lossless and random.random() < 0.4:
        return picture
    _, h, w = picture.shape
    x = picture[None].float()
    scale = min(1.0, shrink * math.exp(random.gauss(0, 0.35)))
    if scale < 0.7 and random.random() < 0.4:
        angle = random.gauss(0, 0.4)
        c, s = math.cos(angle), math.sin(angle)
        grid = F.affine_grid(torch.tensor([[[c, -s * h / w, 0], [s * w / h, c, 0]]]), [1, 3, h, w], False)
        x = F.grid_sample(x, grid, "bicubic", "reflection", False)
    scale, stretch = max(scale, CROP / min(h, w)), math.exp(random.gauss(0, 0.08))
    size = max(CROP, round(h * scale * stretch)), max(CROP, round(w * scale / stretch))
    return F.interpolate(x, size, mode="bicubic", antialias=True)[0].round().clamp(0, 255).byte()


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
        with ThreadPoolExecutor() as pool:
            for path, array in zip(paths, pool.map(read_picture, paths), strict=True):
                picture = torch.as_tensor(array).permute(2, 0, 1)
                count = np.clip(megapixels * 1e6 / len(paths) / (picture[0].numel() * shrink**2), 1, 24)
                views += [random_view(picture, shrink, path.suffix.lower() in LOSSLESS) for _ in range(int(count))]
        self._store(views, torch.ones(len(views)))

        if synthetic_share > 0:
            count = int(np.clip(megapixels / 2, 4, 1000))
            leaves = synthetic.dead_leaves(self._cut(count))
            drawn = list((255 * torch.cat([leaves, synthetic.fluorescence(count // 2, CROP)])).round().byte())
            real_odds = torch.full([len(views)], (1 - synthetic_share) / len(views))
            self._store(views + drawn, torch.cat([real_odds, torch.full([len(drawn)], synthetic_share / len(drawn))]))

    def _store(self, views: list[Tensor], odds: Tensor) -> None:
        self.pixels = torch.cat([view.permute(1, 2, 0).reshape(-1, 3) for view in views])
        self.sizes = torch.tensor([view.shape[1:] for view in views])
        self.starts = self.sizes.prod(1).cumsum(0) - self.sizes.prod(1)
        self.thresholds = (odds.cumsum(0) / odds.sum())[:-1]

    def _cut(self, n: int) -> Tensor:
        """Crops on [0, 1], in any of the eight orientations, but most often upright."""
        view = torch.searchsorted(self.thresholds, torch.rand(n))
        sizes, steps = self.sizes[view], torch.arange(CROP)
        corner = (torch.rand(n, 2) * (sizes - CROP + 0.99)).long()
        upright = chance(0.5, n, 1, 1)
        forwards = torch.cat([upright | chance(0.5, n, 1, 1), chance(0.5, n, 1, 1)], 1)
        rows, columns = (corner[..., None] + torch.where(forwards, steps, CROP - 1 - steps)).unbind(1)
        index = (self.starts[view, None] + rows * sizes[:, 1:])[:, :, None] + columns[:, None]
        index = torch.where(upright | chance(0.5, n, 1, 1), index, index.mT)
        return self.pixels[index].permute(0, 3, 1, 2).contiguous() / 255

    def batch(self, n: int) -> tuple[Tensor, Tensor]:
        """Crops on [-1, 1], and which of them are grey."""
        pairs = self._cut(2 * n).view(2, n, 3, CROP, CROP)
        detail = pairs.diff().abs().mean((2, 3, 4), keepdim=True)
        # Sky and blurred backgrounds teach little, so half the time the busier of two crops wins.
        x = torch.where((detail[1] > detail[0]) & chance(0.5, n, 1, 1, 1), pairs[1], pairs[0])
        grey = chance(0.1, n, 1, 1, 1)
        return 2 * recolour(develop(x), grey) - 1, grey


def noise_like(x: Tensor, grey: Tensor) -> Tensor:
    """A grey picture reaches the network as three equal channels, so its noise is equal in them too."""
    noise = torch.randn_like(x)
    return torch.where(grey, noise[:, :1], noise)
