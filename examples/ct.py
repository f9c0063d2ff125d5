"""Sparse-view CT: the operator is a SciPy sparse matrix."""

import numpy as np
import pellucid
from panels import show
from scipy import sparse
from skimage import data, transform

SIDE = 128
truth = transform.resize(data.shepp_logan_phantom(), (SIDE, SIDE))
angles = np.linspace(0, 180, 24, endpoint=False)


def projection(degrees: float) -> sparse.csr_array:
    """Each pixel is shared between the two detector cells nearest to its shadow."""
    row, column = np.indices((SIDE, SIDE)).reshape(2, -1) - SIDE // 2
    shadow = column * np.cos(np.radians(degrees)) - row * np.sin(np.radians(degrees)) + SIDE // 2
    return sparse.csr_array(np.maximum(0, 1 - np.abs(shadow - np.arange(SIDE)[:, None])))


radon = sparse.vstack([projection(angle) for angle in angles])
y = pellucid.degrade(truth, operator=radon, noise=0.2).image

result = pellucid.restore(y, operator=radon, shape=(SIDE, SIDE), noise=0.2)

back_projected = transform.iradon(y.reshape(len(angles), SIDE).T, angles, filter_name="cosine")
show(truth, {"filtered back-projection": back_projected, "restored": result.image})
