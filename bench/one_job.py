"""Times one job through the Python package, for speed.py. one_job.c describes the words."""

import sys
import time
from typing import Any

import numpy as np
import pellucid


def read_raw(path: str) -> np.ndarray:
    *shape, depth = np.fromfile(path, np.int64, 4)
    values = np.memmap(path, np.float32, "r", 32, tuple(shape)).astype((np.float32, np.uint8, np.uint16)[depth])
    return np.asarray(values[..., 0] if shape[2] == 1 else values)


def keywords_for(words: dict[str, str], y: np.ndarray) -> dict[str, Any]:
    keywords: dict[str, Any] = {}
    for name, value in words.items():
        if name in ("kernel", "mask", "truth"):
            keywords["blur" if name == "kernel" else name] = read_raw(value)
        elif name == "matrix":
            matrix = read_raw(value)
            keywords |= {"operator": matrix, "shape": 2 * (int(matrix.shape[1] ** 0.5),)}
        elif name == "functions":
            keywords["operator"] = (lambda x: (x[::2] + x[1::2]) / 2, lambda y: (y / 2).repeat(2, 0))
            keywords["shape"] = (2 * len(y), *y.shape[1:])
        else:
            keywords[{"heads": "lpips", "backbone": "lpips_backbone"}.get(name, name.replace("-", "_"))] = value or True
    return keywords


def main(command: str, repeats: str, *pairs: str) -> None:
    words = dict(pair.partition("=")[::2] for pair in pairs)
    y = read_raw(words.pop("input"))
    keywords = keywords_for(words, y)
    if command == "restore":
        keywords["prior"] = pellucid.Prior(
            keywords.pop("prior", "builtin"), precision=keywords.pop("precision", "fast")
        )
    best = np.inf
    for _ in range(int(repeats)):
        started = time.perf_counter()
        result = getattr(pellucid, command)(y, **keywords)
        best = min(best, time.perf_counter() - started)
    print(best)
    if "operator" in keywords:  # The command line cannot make this result.
        np.save("python.npy", result.image)


if __name__ == "__main__":
    main(*sys.argv[1:])
