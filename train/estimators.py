"""Two small networks that the library asks about a picture before it restores it, and their losses.

Both see tiles of 64x64 pixels, and answer for each block of 8x8 with a value and the logarithm of its likely error.
One measures the noise (src/estimate/noise.c). The other measures the misfit: how much more than that noise a kernel
leaves unexplained (src/estimate/misfit.c).
"""

import network
import sensors
import torch
import torch.nn.functional as F
from batch import mean_square
from chance import chance, log_uniform, uniform
from hints import FREQUENCIES, along_curve, jpeg_strength
from network import Weights
from pictures import CROP
from problems import BOLD, TIMID, Instruments, filtered, fragile_band, misfit_of, sharpening
from torch import Tensor

HEADER = {"format": "pellucid-estimators"}
TILE, BLOCK = 64, 8
LEVELS = ((48, 1, 0), (64, 2, 0), (96, 3, 0))
LEAST_ERROR = 0.02

# The noise network's answers: ln level of each channel, the two spectra, and JPEG; then an error for each group.
NOISE_GROUPS = (1, 1, 1, len(FREQUENCIES), len(FREQUENCIES), 3)


def initial_weights() -> Weights:
    def encoder(planes: int, answers: int) -> Weights:
        return network.random_body(planes, LEVELS, 1) | {"tail": network.filters(answers, LEVELS[-1][0], 3, 0.05)}

    noise = encoder(14, sum(NOISE_GROUPS) + len(NOISE_GROUPS))
    return network.named("noise", noise) | network.named("misfit", encoder(8, 2))


def tiles_of(x: Tensor) -> Tensor:
    """Four from each crop, clear of its edges."""
    edge = CROP // 2 - TILE
    grid = x.expand(-1, -1, CROP, CROP)[..., edge:-edge, edge:-edge].unflatten(3, (2, TILE)).unflatten(2, (2, TILE))
    return grid.permute(0, 2, 4, 1, 3, 5).flatten(0, 2)


def for_each_tile(x: Tensor) -> Tensor:
    return x[:, None].expand(-1, 4, -1, -1, -1).flatten(0, 1)


def ask(weights: Weights, planes: list[Tensor]) -> Tensor:
    x = torch.cat([plane.expand(-1, -1, TILE, TILE) for plane in planes], 1)
    return network.run(weights, x, torch.ones(len(x), 1)).float()


def noise_planes(y: Tensor, known: Tensor) -> tuple[list[Tensor], Tensor]:
    """Detail of three sizes in units of the tile's own finest, which is also returned; then what those hide."""

    def around(x: Tensor, side: int) -> Tensor:
        return F.avg_pool2d(known * x, side, 1, side // 2) / (F.avg_pool2d(known, side, 1, side // 2) + 1e-7)

    fine, smooth = y - around(y, 3), around(y, 7)
    finest, wide, smooth, known = (tiles_of(x) for x in (fine - around(fine, 3), y - smooth, smooth, known))

    def mean(x: Tensor) -> Tensor:
        return (known * x).mean((2, 3), keepdim=True) / (known.mean((2, 3), keepdim=True) + 1e-7)

    unit = mean(finest.abs().sqrt()).mean(1, keepdim=True) ** 2 + 3e-5  # Roots, so that a few edges count little.
    details = finest / 3, wide / 6, (smooth - mean(smooth)) / 30
    planes = [*((detail / unit).asinh() for detail in details), smooth.clamp(-2, 2), unit.log() / 3 + 1.5]
    return [*(known * plane for plane in planes), known], unit


def misfit_planes(tiles: list[Tensor], unit: Tensor, raised: Tensor) -> list[Tensor]:
    """Of tiles. `unit` is what the assumed noise, e^raised times the true one, would put between the solves."""
    bold, timid, picture = tiles
    centre = picture.mean((2, 3), keepdim=True)
    pictures = [(2 * (x - centre)).asinh() for x in (bold, timid, picture)]
    differences = ((bold - timid) / (2 * unit)).asinh(), ((timid - picture) / (8 * unit)).asinh()
    return [*differences, *pictures, picture.clamp(-2, 2), unit.log() / 3 + 1, raised]


def laplace(error: Tensor, log_scale: Tensor) -> Tensor:
    """Minus the log-likelihood, for each block, weighted so that the easy blocks do not take all the learning."""
    scale = log_scale.clamp(max=2).exp() + LEAST_ERROR
    return scale.detach().sqrt() * (error.abs().mean(1, keepdim=True) / scale + scale.log())


def noise_loss(weights: Weights, scene: Tensor, grey: Tensor, instruments: Instruments) -> Tensor:
    n, one = len(scene), grey.shape
    transfers, masks = (stock[torch.randint(len(stock), [n])] for stock in (instruments.transfers, instruments.masks))
    sharp = torch.where(chance(0.35, *one), sensors.made_crisp(scene), sensors.through_a_lens(scene))
    clean = torch.where(chance(0.3, *one), filtered(scene, transfers), sharp)
    y, noise = sensors.record(clean, grey, sensors.LEAST_NOISE, 0.7, silence=0.25)
    extent = torch.where(chance(0.05, n, 2, 1), log_uniform(9, 80, n, 2, 1), CROP)  # Small pictures, and thin ones.
    rows, columns = ((torch.arange(CROP) < extent) & (torch.arange(CROP) >= 8 * (extent < CROP))).unbind(1)
    known = ((masks | chance(0.88, *one)) & (rows[:, None, :, None] & columns[:, None, None])).float()

    planes, unit = noise_planes(y, known)
    level = F.avg_pool2d(tiles_of(along_curve(noise.curve, clean) ** 2), BLOCK).log() / 2 - unit.log()
    jpeg = torch.cat([jpeg_strength(noise.jpeg[:, :2]), noise.jpeg[:, 2:] / 2], 1)
    wanted = [*level.chunk(3, 1), *for_each_tile(noise.spectrum).movedim(2, 1).chunk(2, 2), for_each_tile(jpeg)]
    *answers, errors = ask(weights, planes).split([*NOISE_GROUPS, len(NOISE_GROUPS)], 1)
    losses = torch.cat([laplace(a - w, e) for a, w, e in zip(answers, wanted, errors.chunk(6, 1), strict=True)], 1)
    return (losses * (F.avg_pool2d(planes[-1], BLOCK) > 0)).mean()


def misfit_loss(weights: Weights, scene: Tensor, grey: Tensor, instruments: Instruments) -> Tensor:
    n, one = len(scene), grey.shape
    scene = torch.where(chance(0.4, *one), sensors.through_a_lens(scene), scene)
    exposure = instruments.expose(scene, torch.randint(len(instruments.transfers), [n]), chance(0.8, *one))
    y, noise = sensors.record(exposure.actual, grey, sensors.LEAST_NOISE, 0.1)
    textbook, stated = chance(0.4, *one), log_uniform(sensors.LEAST_NOISE, 0.06, *one)
    y = torch.where(textbook, exposure.actual + stated * torch.randn_like(y), y)
    sigma = torch.where(textbook, stated, sensors.as_estimated(noise, grey).equivalent())
    actual = torch.where(y.amax((1, 2, 3), keepdim=True) <= 1.001, exposure.actual.clamp(max=1), exposure.actual)

    slope = mean_square(sensors.decode_slope(y[:, 1:2])).sqrt()

    def in_light(x: Tensor) -> Tensor:
        """The middle channel, in the light of the blur, and scaled so that the noise keeps its mean square."""
        return torch.where(exposure.linear, sensors.decode(x[:, 1:2]) / slope - 1, x[:, 1:2])

    picture, error = in_light(y), in_light(actual) - in_light(exposure.expected)
    raised = (
        chance(0.5, *one) * uniform(0, 1.3, *one) * (0.15 + misfit_of(error.expand_as(y), exposure.transfer, sigma))
    )
    assumed = sigma * raised.exp()
    band, gain = fragile_band(exposure.transfer, assumed)
    unmodelled = (mean_square(filtered(picture - in_light(actual), band)) / (gain * sigma) ** 2 - 1.5).relu()
    local = F.avg_pool2d((filtered(error, band) / (gain * sigma)) ** 2, 17, 1, 8, count_include_pad=False)
    wanted = F.avg_pool2d(tiles_of(local + unmodelled), BLOCK).log1p() / 2

    bold, timid = (filtered(picture, sharpening(exposure.transfer, assumed, c)) for c in (BOLD, TIMID))
    tiles = [tiles_of(x) for x in (bold, timid, picture)]
    answer, log_scale = ask(weights, misfit_planes(tiles, for_each_tile(gain * assumed), for_each_tile(raised))).chunk(
        2, 1
    )
    return laplace(answer - wanted, log_scale).mean()


def losses(weights: Weights, scene: Tensor, grey: Tensor, instruments: Instruments) -> tuple[Tensor, Tensor]:
    some = 2 * len(scene) // 3
    return (
        noise_loss(network.part(weights, "noise"), scene[:some], grey[:some], instruments),
        0.5 * misfit_loss(network.part(weights, "misfit"), scene[some:], grey[some:], instruments),
    )
