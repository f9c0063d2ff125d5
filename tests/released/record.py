"""Records the files of 0.1.0/ with that release's own code: python record.py CHECKOUT PROGRAM

CHECKOUT is a copy of commit e5844ae, and PROGRAM the pellucid that was built from it.
"""

import importlib
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
from PIL import Image

checkout, program = (Path(name).resolve() for name in sys.argv[1:])
sys.path.insert(0, str(checkout / "train"))
network, schedule, calibrate = map(importlib.import_module, ("network", "schedule", "calibrate"))

out = Path(__file__).resolve().parent / "0.1.0"
out.mkdir(exist_ok=True)
prior = out / "prior.safetensors"

# A narrow network with random weights. Those that training starts at or near 0 are raised, so that each one counts.
torch.manual_seed(0)
network.LEVELS = ((4, 1, 1), (4, 1, 1), (6, 1, 0))
weights = {name: w + 0.03 * torch.randn_like(w) for name, w in network.initial_weights().items()}
table = schedule.initial_table()
prior.write_bytes(network.prior_bytes(weights, schedule.to_text(table + 0.05 * torch.randn_like(table))))

photo = Image.open(checkout / "demo" / "chelsea.png").convert("RGB")
problem = "--blur gaussian:1.5 --boundary periodic --light stored --noise 0.02 --range 0,1"
with tempfile.TemporaryDirectory() as name:
    work = Path(name)

    def pellucid(line, *more):
        subprocess.run([program, *line.split(), *more, *problem.split(), "-q"], cwd=work, check=True)

    (work / "clean").mkdir()
    for i in range(4):
        np.save(work / "clean" / f"{i}.npy", np.asarray(photo)[60 * i :, 140:][:48, :48] / np.float32(255))
    pellucid("calibrate clean --trials 8 -o calibration.json --prior", prior)
    calibrate.embed(prior, (work / "calibration.json").read_text())

    np.save(work / "scene.npy", np.asarray(photo)[102:126, 160:184] / np.float32(255))
    pellucid("degrade scene.npy -o blurred.npy")
    pellucid("restore blurred.npy -o restored.npy --precision exact --prior", prior)
    for picture in "blurred", "restored":
        np.load(work / f"{picture}.npy").astype("<f4").tofile(out / f"{picture}.f32")
