"""Threads, signals, fork and memory."""

import ctypes
import gc
import itertools
import multiprocessing
import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

import numpy as np
import pellucid
import pytest

ENDLESS = {"scale": 2, "noise": 0.01, "preset": "paper", "calls": 100_000, "progress": False}


def test_threads_share_a_prior_and_keep_their_own_exceptions(blurred, psf):
    restore = partial(pellucid.restore, blurred, blur=psf, prior=pellucid.Prior(), preset="paper", calls=6)

    def job(seed):
        def progress(p):
            if seed % 2 and p.calls == 3:
                raise KeyError(seed)

        return restore(seed=seed, progress=progress).image

    with ThreadPoolExecutor(4) as pool:
        futures = [pool.submit(job, seed) for seed in range(6)]
    for seed in range(0, 6, 2):
        np.testing.assert_array_equal(futures[seed].result(), restore(seed=seed, threads=1).image)
        assert futures[seed + 1].exception().args == (seed + 1,)


def test_other_threads_run_meanwhile(fresh_python):
    # With this interval Python never takes the GIL from a thread, so the second runs only if it is released.
    fresh_python("""
import sys, threading, numpy as np, pellucid
y, prior, go, ran = np.eye(256, dtype="f"), pellucid.Prior(), threading.Event(), []
def progress(p):
    assert p.calls < 50 or ran
    go.set()
sys.setswitchinterval(1000)
threading.Thread(target=lambda: ran.append(go.wait()), daemon=True).start()
pellucid.restore(y, scale=1, blur="disk:2", calls=50, prior=prior, progress=progress)
assert ran
""")


def test_ctrl_c_ends_a_job_and_the_next_is_unharmed(blurred, psf):
    before = pellucid.restore(blurred, blur=psf).image
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's background job starts with it ignored.
    timer = threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        timer.start()
        pellucid.restore(blurred, **ENDLESS)
    np.testing.assert_array_equal(pellucid.restore(blurred, blur=psf).image, before)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("method", ["fork", "forkserver", "spawn"])
def test_children_of_a_process_that_has_restored(blurred, psf, method):
    restore = partial(pellucid.restore, blur=psf, threads=2, prior=pellucid.Prior())
    expected = restore(blurred).image
    with multiprocessing.get_context(method).Pool(2) as pool:
        for result in pool.map_async(restore, [blurred] * 3).get(timeout=120):
            np.testing.assert_array_equal(result.image, expected)


@pytest.mark.parametrize(
    "job",
    [
        "restore(y, 'disk:3', mask=np.broadcast_to(np.arange(len(y)) == 3, y.shape[:2]))",
        "degrade(y, 'disk:3')",
        "compare(y, y)",
    ],
)
def test_a_job_too_large_is_refused_before_any_copy_and_the_size_offered_fits(fresh_python, job):
    fresh_python(f"""
import re, resource, tracemalloc, numpy as np, pellucid
run = lambda y: pellucid.{job}
run(np.zeros((8, 8, 3), np.uint8))
held = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (held + 300_000_000,) * 2)
tracemalloc.start()
try:
    run(np.broadcast_to(np.uint8(9), (14000, 14000, 3)))
except MemoryError as error:
    side = int(re.search(r"an image of (\\d+)x", str(error))[1])
assert tracemalloc.get_traced_memory()[1] < 1e6 and side > 200
run(np.broadcast_to(np.uint8(9), (side, side, 3)))
""")


def test_a_failed_save_leaves_the_older_file(fresh_python, tmp_path):
    (tmp_path / "page.html").write_text("older")
    assert "page.html" in fresh_python("""
import resource, numpy as np, pellucid
resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
try:
    pellucid.restore(np.eye(16), noise=0.1, report="page.html")
except OSError as error:
    print(error)
""")
    assert {path.name for path in tmp_path.iterdir()} == {"page.html", "script.py"}
    assert (tmp_path / "page.html").read_text() == "older"


def allocated_bytes():
    class Statistics(ctypes.Structure):
        _fields_ = [(name, ctypes.c_size_t) for name in "a b c d mapped e f in_use g h".split()]

    mallinfo2 = ctypes.CDLL(None).mallinfo2
    mallinfo2.restype = Statistics
    gc.collect()
    statistics = mallinfo2()
    return statistics.mapped + statistics.in_use


def test_neither_finished_nor_cancelled_jobs_leak(blurred, psf):
    def cancel_after(count):
        counter = itertools.count()
        return lambda p: (p.preview(), 1 / (count - next(counter)))

    def jobs():
        for count in 0, 1, 3, -1:
            for problem in {"blur": psf}, {"operator": (np.flip, np.flip), "prior": lambda z, tau: z}:
                with suppress(ZeroDivisionError):
                    pellucid.restore(
                        blurred, noise=0.01, calls=4, residual=True, progress=cancel_after(count), **problem
                    )

    jobs()
    before = allocated_bytes()
    for _ in range(5):
        jobs()
    assert allocated_bytes() - before < 2 * blurred.nbytes  # One image lost by one of the jobs would make it 5.
