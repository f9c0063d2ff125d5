"""Trains the small network that reads a defocus from the spectrum of a window, for src/estimate/blur/focus.c.

    python train/defocus.py PICTURES... -o src/estimate/blur/focus_weights.h

PICTURES are folders of sharp photographs. It takes about four minutes on one core.
"""

import argparse
import io
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from scipy import fft, ndimage, signal

# focus.c has the same window, rings, features and classes.
WINDOW, RINGS, FLOOR = 32, 15, 1e-7
LEAST_RADIUS, RATIO, RADII = 1.5, 1.12, 17
SHARP, OTHER = 0, RADII + 1  # The radii lie between. The other is a wider defocus, or a smear.
SHARES = np.array([0.2, *[0.62 / RADII] * RADII, 0.18])

HIDDEN, CROP, MARGIN, STRIDE = 48, 128, 24, 16

Random = np.random.Generator


def features_of(grey: np.ndarray) -> np.ndarray:
    """For each window: ln of each ring's mean power, the mean of its logarithm, the brightness and the clipping."""

    def windows(plane: np.ndarray) -> np.ndarray:
        views = np.lib.stride_tricks.sliding_window_view(plane.astype(np.float32), (WINDOW, WINDOW))
        return views[::STRIDE, ::STRIDE].reshape(-1, WINDOW, WINDOW)

    hann = np.sin(np.pi * (np.arange(WINDOW, dtype=np.float32) + 0.5) / WINDOW) ** 2
    taper = np.outer(hann, hann)
    ring = np.rint(np.hypot(*np.meshgrid(np.arange(WINDOW // 2 + 1), fft.fftfreq(WINDOW, 1 / WINDOW)))).ravel()
    means = np.stack([(ring == i) / (ring == i).sum() for i in range(1, RINGS + 1)], 1).astype(np.float32)
    spectra = fft.rfft2(windows(ndimage.laplace(grey)) * taper, norm="ortho")
    power = (np.abs(spectra) ** 2).reshape(len(spectra), -1) + FLOOR
    plain = [np.einsum("nij,ij->n", windows(plane), taper / taper.sum()) for plane in (grey, grey > 0.98)]
    return np.column_stack([np.log(power @ means), np.log(power) @ means, *plain])


def defocus(radius: float, rng: Random) -> np.ndarray:
    """A disk, whose rim a real lens softens and whose light it shares unevenly. Its spread stays the disk's."""
    softness = rng.choice([0, rng.uniform(0, 0.3)]) * radius
    hard = np.sqrt(radius**2 - 4 * softness**2)
    side = 2 * min(int(radius + 2 * softness) + 1, MARGIN) + 1
    fine = (np.arange(4 * side) + 0.5) / 4 - side / 2
    distance = np.hypot(*np.meshgrid(fine, fine)) / max(hard, 0.2)
    lit = np.clip((1 - distance) * 4 * hard + 0.5, 0, 1) * (1 + rng.choice([0, rng.uniform(-0.3, 0.3)]) * distance**2)
    kernel = ndimage.gaussian_filter(lit.reshape(side, 4, side, 4).mean((1, 3)), softness)
    return kernel / kernel.sum()


def smear(rng: Random) -> np.ndarray:
    heading = rng.uniform(0, 2 * np.pi) + np.cumsum(rng.normal(0, rng.uniform(0, 0.15), 200))
    path = np.cumsum([np.cos(heading), np.sin(heading)], 1) * rng.uniform(7, 36) / 200
    edges = np.arange(-MARGIN, MARGIN + 2) - 0.5
    down, right = path - path.mean(1, keepdims=True)
    kernel = ndimage.gaussian_filter(np.histogram2d(down, right, bins=[edges, edges])[0], 0.5)
    return kernel / kernel.sum()


def kernel_for(label: int, rng: Random) -> np.ndarray:
    if label == SHARP:
        return defocus(rng.choice([0.3, rng.uniform(0.3, 1.3)]), rng)
    if label == OTHER:
        return smear(rng) if rng.random() < 0.5 else defocus(rng.uniform(10.5, 22), rng)
    return defocus(LEAST_RADIUS * RATIO ** (label - 1 + rng.uniform(-0.5, 0.5)), rng)


def photograph(scene: np.ndarray, kernel: np.ndarray, rng: Random) -> np.ndarray:
    """In light or on the stored values, with lamps, noise of any grain, sharpening and JPEG, each now and then."""
    gamma = rng.choice([1, 2.2])
    light = scene**gamma * np.where(scene > 0.97, rng.choice([1, rng.uniform(1, 8)]) if gamma > 1 else 1, 1)
    y = np.clip(signal.fftconvolve(light, kernel, "same"), 0, 1)[MARGIN:-MARGIN, MARGIN:-MARGIN] ** (1 / gamma)
    noise = ndimage.gaussian_filter(rng.normal(size=y.shape), rng.choice([0, rng.uniform(0.3, 0.9)]))
    y += noise / noise.std() * np.exp(rng.uniform(np.log(0.0007), np.log(0.025)))
    if rng.random() < 0.3:
        y += rng.uniform(0.2, 1) * (y - ndimage.gaussian_filter(y, rng.uniform(0.6, 1.2)))
    if rng.random() < 0.5:
        return y.clip(0, 1)
    file = io.BytesIO()
    Image.fromarray(np.uint8(255 * y.clip(0, 1) + 0.5)).save(file, "jpeg", quality=int(rng.integers(65, 98)))
    return np.roll(np.asarray(Image.open(file)), rng.integers(0, 2, 2), (0, 1)) / 255


def examples(paths: list[Path], each: int, rng: Random) -> tuple[torch.Tensor, torch.Tensor]:
    features, labels, side = [], [], CROP + 2 * MARGIN
    for path in paths:
        whole = Image.open(path).convert("L")
        # Reducing hides most of the blur that a picture has of its own.
        sizes = [(int(whole.width / f), int(whole.height / f)) for f in (max(min(whole.size) / 512, 1), 2.5)]
        scenes = [np.asarray(whole.resize(s, Image.Resampling.LANCZOS), np.float32) / 255 for s in sizes]
        scenes = [scene for scene in scenes if min(scene.shape) > side]
        for _ in range(each if scenes else 0):
            scene, label = scenes[rng.integers(len(scenes))], rng.choice(len(SHARES), p=SHARES)
            top, left = (rng.integers(length - side) for length in scene.shape)
            y = photograph(scene[top : top + side, left : left + side], kernel_for(label, rng), rng)
            features.append(features_of(y[2:-2, 2:-2]))
            labels += [label] * len(features[-1])
    return torch.tensor(np.concatenate(features), dtype=torch.float32), torch.tensor(labels)


def train(x: torch.Tensor, labels: torch.Tensor, steps: int) -> list[tuple[torch.Tensor, torch.Tensor]]:
    """Each layer's weights and biases. The first takes plain features, and the last gives log-likelihoods."""
    mean = x.mean(0)
    variances, axes = torch.linalg.eigh(torch.cov(x.T))
    whitening = axes / (variances + 1e-3).sqrt()
    x = (x - mean) @ whitening
    widths = [x.shape[1], HIDDEN, HIDDEN, len(SHARES)]
    layers = [torch.nn.Linear(a, b) for a, b in zip(widths, widths[1:])]
    network = torch.nn.Sequential(layers[0], torch.nn.ReLU(), layers[1], torch.nn.ReLU(), layers[2])
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.02)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 6e-3, total_steps=steps)
    for _ in range(steps):
        batch = torch.randint(len(x), (512,))
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(network(x[batch]), labels[batch]).backward()
        optimiser.step()
        schedule.step()
    print(f"{torch.nn.functional.cross_entropy(network(x[::10]), labels[::10]):.3f} nats a window")
    (first, start), middle, (last, end) = ((layer.weight.detach().T, layer.bias.detach()) for layer in layers)
    first = whitening @ first
    return [(first, start - mean @ first), middle, (last, end - torch.tensor(SHARES).log())]


def as_header(layers: list[tuple[torch.Tensor, torch.Tensor]]) -> str:
    lines = ["/* Written by train/defocus.py. Each layer has a row of weights for each input, and then its biases. */"]
    lines += ["/* clang-format off */"]
    for name, (weights, biases) in zip(("FIRST", "MIDDLE", "LAST"), layers):
        values = [f"{value:.5f}F," for value in [*weights.flatten().tolist(), *biases.tolist()]]
        lines += [f"static const float {name}_LAYER[] = {{"]
        lines += ["".join(values[i : i + 11]) for i in range(0, len(values), 11)] + ["};"]
    return "\n".join([*lines, "/* clang-format on */", ""])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("pictures", type=Path, nargs="+")
    parser.add_argument("-o", "--output", type=Path, required=True)
    parser.add_argument("--crops", type=int, default=70, help="from each picture")
    parser.add_argument("--steps", type=int, default=25000)
    arguments = parser.parse_args()
    torch.manual_seed(0)
    paths = sorted(path for folder in arguments.pictures for path in folder.iterdir())
    x, labels = examples(paths, arguments.crops, np.random.default_rng(0))
    arguments.output.write_text(as_header(train(x, labels, arguments.steps)))


if __name__ == "__main__":
    main()
