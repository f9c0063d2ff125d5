"""How the examples report: scores on the terminal, and the pictures side by side in a file."""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import pellucid
from PIL import Image, ImageDraw

SIDE, CAPTION = 224, 20


def show(truth: Any, images: dict[str, Any]) -> None:
    """The file is named by the program's first argument, or else after the program."""
    captions = {f"{name}: {pellucid.compare(x.clip(0, 1), truth).psnr:.1f} dB": x for name, x in images.items()}
    print(*captions, sep="\n")
    sheet = Image.new("RGB", (SIDE * (len(images) + 1), SIDE + CAPTION), "white")
    for i, (caption, x) in enumerate({**captions, "truth": truth}.items()):
        panel = Image.fromarray(np.rint(255 * x.clip(0, 1)).astype(np.uint8))
        sheet.paste(panel.resize((SIDE - 2, SIDE - 2), Image.Resampling.LANCZOS), (i * SIDE + 1, 1))
        ImageDraw.Draw(sheet).text((i * SIDE + 4, SIDE + 2), caption, "black", font_size=13)
    sheet.save(sys.argv[1] if len(sys.argv) > 1 else Path(sys.argv[0]).stem + ".jpg", quality=85)
