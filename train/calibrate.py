"""Fit a prior's error bars, and store them in its file.

    python train/calibrate.py assets/builtin.safetensors

The pictures are the built-in prior's training photographs, and more that it has not seen, all from Debian 12's
packages; simulated skies and specimens; and the micrographs given.
Run it again after any change to the weights, the schedule or the fast preset.
"""

import argparse
import io
import json
import random
import shutil
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import specimens
from files import write_whole
from gather import PHOTOGRAPHS, files_of, pictures_in
from PIL import Image

UNSEEN = {
    "gimp-help-en": r"/(taj_orig(?=.png)|duck_orig|keyfob_orig|high-pass-origin|colors-retinex1|mean_curvature-ex-1"
    r"|apple-orchard-truck-tone.*|power-lines|tree-exposed-for-sky.*|kvitveis-fractal)\.(png|jpg)",
    "opencv-doc": r"examples/.*/(input_images/plant|aero1|aloeL|apple|basketball1|board|box_in_scene|building"
    r"|chicky_512|fruits|ela_original|graf1|data/home|reg/home|leuvenA|orange|rubberwhale1|squirrel_cls"
    r"|starry_night|sudoku|000|data/butterfly|scenetext0[1-6])\.(png|jpg)",
    "python3-skimage": r"data/(astronaut|brick|camera|coffee|coins|grass|gravel|hubble_deep_field|ihc|moon"
    r"|motorcycle_left|rocket)\.(png|jpg)",
    "python3-sklearn": r"images/(china|flower)\.jpg",
    "scribus-template": r"/(nature|sunset|pizza)\.jpg",
    "wordpress-theme-twentytwentyone": r"images/(Reading|self-portrait-1885|young-woman-in-mauve)\.jpg",
}
LEAST_SIDE = 256
SKIES, SPECIMENS, MICROGRAPHS = 70, 90, 30


def gather(out: Path, work: Path) -> None:
    """Most pictures are shrunk, as most photographs have been: that makes them sharp, and hides their JPEG blocks."""
    rng = random.Random(0)
    found = (data for _, path in files_of(PHOTOGRAPHS | UNSEEN, work) for data in pictures_in(path))
    for number, data in enumerate(dict.fromkeys(found)):
        picture: Image.Image = Image.open(io.BytesIO(data))
        if min(picture.size) < LEAST_SIDE:
            continue
        picture = picture.convert("L" if picture.mode == "L" or rng.random() < 0.06 else "RGB")
        side = max(min(min(picture.size) * rng.uniform(0.4, 1.1), rng.uniform(300, 600), *picture.size), LEAST_SIDE)
        size = [round(length * side / min(picture.size)) for length in picture.size]
        kernel = rng.choice([Image.Resampling.LANCZOS, Image.Resampling.BICUBIC])
        picture.resize((size[0], size[1]), kernel).save(out / f"{number}.png", compress_level=1)


def add_measurements(out: Path, micrographs: Path | None) -> None:
    """As floats, which the calibration takes for an instrument's. Halving a micrograph takes away much of its noise."""
    rng = np.random.default_rng(0)
    scenes = [specimens.sky(rng) for _ in range(SKIES)] + [specimens.specimen(rng) for _ in range(SPECIMENS)]
    for path in sorted(micrographs.iterdir())[:MICROGRAPHS] if micrographs else []:
        scenes.append(np.asarray(Image.open(path).convert("F").reduce(2)))
    for number, scene in enumerate(scenes):
        np.save(out / f"measurement-{number}.npy", (1000 * scene / np.quantile(scene, 0.999)).astype(np.float32))


def embed(prior: Path, calibration: str) -> None:
    """Rewrite only the header, so that the weights keep their fingerprint."""
    data = prior.read_bytes()
    (size,) = struct.unpack_from("<Q", data)
    header = json.loads(data[8 : 8 + size])
    header["__metadata__"]["calibration"] = calibration
    text = json.dumps(header, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 8)
    write_whole(prior, lambda path: path.write_bytes(struct.pack("<Q", len(text)) + text + data[8 + size :]))


def main() -> None:
    parser = argparse.ArgumentParser(description="Fit a prior's error bars, and store them in its file.")
    parser.add_argument("prior", type=Path, help="a file that train.py wrote")
    parser.add_argument("--pictures", type=Path, help="a folder of your own, which the prior was not trained on")
    parser.add_argument("--micrographs", type=Path, help="a folder of them, to add to the usual pictures")
    parser.add_argument("--packages", type=Path, help="keep the unpacked packages here, for another run")
    parser.add_argument("--trials", default="1124", help="how many restorations to simulate")
    parser.add_argument("--program", default=Path(__file__).parents[1] / "build/pellucid", help="the pellucid program")
    args = parser.parse_args()
    if not shutil.which(args.program):
        parser.error(f"there is no program {args.program}; run make, or name it with --program")
    with tempfile.TemporaryDirectory() as temporary:
        pictures, fitted = args.pictures or Path(temporary, "pictures"), Path(temporary, "calibration.json")
        if not args.pictures:
            work = args.packages or Path(temporary)
            work.mkdir(parents=True, exist_ok=True)
            pictures.mkdir()
            gather(pictures, work)
            add_measurements(pictures, args.micrographs)
        command = [args.program, "calibrate", pictures, "--prior", args.prior, "--trials", args.trials, "-o", fitted]
        if status := subprocess.call(command):
            sys.exit(status)  # The program has said why.
        embed(args.prior, fitted.read_text())
    print(f"The error bars are now in {args.prior}, which needs no --calibration.")


if __name__ == "__main__":
    main()
