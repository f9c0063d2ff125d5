"""Restore blurred, small, noisy or damaged images with a diffusion prior.

>>> import numpy as np, pellucid
>>> scene = np.kron(np.indices((4, 4)).sum(0) % 2, np.full((16, 16), 0.6)) + 0.2
>>> psf = np.ones((5, 5))
>>> y = pellucid.degrade(scene, blur=psf, noise=0.01).image
>>> x = pellucid.restore(y, blur=psf).image
>>> pellucid.compare(x, scene).psnr > pellucid.compare(y, scene).psnr + 10
True
"""

from . import _core
from ._calibration import Calibration
from ._jobs import calibrate, degrade, restore
from ._prior import Prior
from ._progress import Progress
from ._psf import psf
from ._result import Result
from ._scores import Scores, compare

__all__ = ["Calibration", "Prior", "Progress", "Result", "Scores", "calibrate", "compare", "degrade", "psf", "restore"]
__version__ = _core.VERSION
