"""Undo a camera shake whose kernel is known."""

import pellucid
from panels import show
from skimage import data

truth = data.astronaut()[20:276, 100:356] / 255
shaken = pellucid.degrade(truth, blur="random-shake", noise=0.01, seed=3)

result = pellucid.restore(shaken.image, blur=shaken.kernel)

print(f"estimated noise {result.noise:.4f}, verdict {result.verdict}")
show(truth, {"shaken": shaken.image, "restored": result.image})
