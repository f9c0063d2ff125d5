"""What the Python package costs: per call, on first use, and to cancel. It needs the package installed."""

import argparse
import os
import signal
import statistics
import subprocess
import sys
import threading
import time
from typing import Any

import numpy as np
import pellucid
from pellucid import _core

FIRST_USE = """
import time
started = time.perf_counter()
import numpy, pellucid
imported = time.perf_counter()
pellucid.restore(numpy.random.default_rng(0).random((256, 256, 3), "f"), blur=numpy.ones((9, 9)))
print(imported - started, time.perf_counter() - started)
"""


def scene(height: int, width: int) -> Any:
    blocks = np.random.default_rng(0).random((height // 8, width // 8, 3), np.float32)
    return blocks.repeat(8, 0).repeat(8, 1)


def overhead(rounds: int) -> None:
    """Against the time that pel_restore itself takes when it has no callback to make, in turns."""
    psf = np.ones((9, 9, 1), np.float32)
    y = pellucid.degrade(scene(256, 256), blur=psf, noise=0.025).image
    job: _core.Job = (y, _core.PEL_DEPTH_FLOAT, False), {}, (psf, _core.PEL_DEPTH_FLOAT, False), None, None, False, None
    evidence: _core.Evidence = None, None, None, False
    prior = pellucid.Prior()
    in_c, in_python, outside = [], [], []
    for _ in range(rounds):
        in_c.append(_core.restore(job, evidence, None, prior._network, None, False, False, None)[0]["seconds"])
        started = time.perf_counter()
        result = pellucid.restore(y, blur=psf, prior=prior)
        in_python.append(time.perf_counter() - started)
        outside.append(in_python[-1] - result.seconds)
    ratio = statistics.median(p / c for p, c in zip(in_python, in_c))
    print(f"256x256: C {1e3 * statistics.median(in_c):.2f} ms, Python {1e3 * statistics.median(in_python):.2f} ms")
    print(f"  {ratio - 1:+.2%} in the median pair; {1e3 * statistics.median(outside):.2f} ms outside the library")


def first_use() -> None:
    runs = [subprocess.check_output([sys.executable, "-c", FIRST_USE]).split() for _ in range(7)]
    imports, whole = np.median(np.array(runs, float), axis=0)
    print(f"import, with NumPy's, and a first 256x256 restoration: {whole:.3f} s, of which imports {imports:.3f} s")


def time_to_stop(y: Any, problem: dict[str, Any], after: float) -> float:
    timer = threading.Timer(after, os.kill, (os.getpid(), signal.SIGINT))
    due = time.perf_counter() + after
    try:
        timer.start()
        pellucid.restore(y, progress=False, **problem)
        time.sleep(3600)  # The job ended first.
    except KeyboardInterrupt:
        pass
    return time.perf_counter() - due


def longest_silence(y: Any, problem: dict[str, Any]) -> tuple[float, float]:
    """The longest time, in a whole job, for which a cancellation would have gone unnoticed; and when it began."""
    moments = [time.perf_counter()]
    pellucid.restore(y, progress=lambda _: moments.append(time.perf_counter()), **problem)
    gaps = np.diff([*moments, time.perf_counter()])
    return gaps.max(), moments[gaps.argmax()] - moments[0]


def cancelling() -> None:
    x = scene(3000, 4000)
    problems: dict[str, dict[str, Any]] = {
        "blur": {"blur": "disk:6"},
        "mask": {"mask": x[..., 0] < 0.3},
        "scale": {"scale": 2},
    }
    for name, problem in problems.items():
        y = pellucid.degrade(np.uint8(255 * x), noise=0.02, **problem).image
        worst = max(time_to_stop(y, problem, after) for after in (0.01, 0.1, 0.3, 0.6, 1, 2))
        silence, when = longest_silence(y, {"calls": 2, **problem})
        print(f"12 megapixels, {name}: Ctrl-C returns within {worst:.3f} s at six moments;", end=" ")
        print(f"the longest gap between checks is {silence:.3f} s, at {when:.1f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=200, help="pairs of calls to time")
    parser.add_argument("--only", choices=["calls", "cancelling"])
    arguments = parser.parse_args()
    if arguments.only != "cancelling":
        overhead(arguments.rounds)
        first_use()
    if arguments.only != "calls":
        cancelling()
