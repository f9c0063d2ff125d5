"""Undersampled MRI: the operator is a pair of functions, and the measurement is complex."""

import numpy as np
import pellucid
from numpy.typing import NDArray
from panels import show
from skimage import data, transform

SIDE = 192
truth = transform.resize(data.shepp_logan_phantom(), (SIDE, SIDE))

# A quarter of the lines of k-space: all of the lowest frequencies, and ever fewer of the higher ones.
weights = 1 / (0.01 + np.abs(np.fft.fftfreq(SIDE))) ** 1.5
lines = np.random.default_rng(0).choice(SIDE, SIDE // 4, replace=False, p=weights / weights.sum())


def forward(x: NDArray) -> NDArray:
    return np.fft.fft2(x, norm="ortho")[lines]


def adjoint(y: NDArray) -> NDArray:
    k_space = np.zeros((SIDE, SIDE), complex)
    k_space[lines] = y
    return np.fft.ifft2(k_space, norm="ortho")


y = pellucid.degrade(truth, operator=(forward, adjoint), noise=0.01).image

result = pellucid.restore(y, operator=(forward, adjoint), noise=0.01)

show(truth, {"zero-filled": np.abs(adjoint(y)), "restored": result.image})
