"""Pictures for web pages. NumPy is all that this package requires, and it has no encoder."""

import base64
import struct
import zlib

import numpy as np

from ._arrays import Floats

DIFFERENCE_FROM_ABOVE = 2  # PNG's "up" filter.


def _chunk(kind: bytes, data: bytes) -> bytes:
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


def data_url(levels: Floats) -> str:
    """From grey or RGB on 0..255."""
    height, width, channels = levels.shape
    rows = np.rint(np.nan_to_num(levels).clip(0, 255)).astype(np.uint8).reshape(height, -1)
    filtered = np.insert(np.diff(rows, axis=0, prepend=np.uint8(0)), 0, DIFFERENCE_FROM_ABOVE, axis=1)
    header = struct.pack(">IIBBBBB", width, height, 8, 2 if channels == 3 else 0, 0, 0, 0)
    chunks = _chunk(b"IHDR", header), _chunk(b"IDAT", zlib.compress(filtered.tobytes(), 1)), _chunk(b"IEND", b"")
    return "data:image/png;base64," + base64.b64encode(b"".join([b"\x89PNG\r\n\x1a\n", *chunks])).decode()
