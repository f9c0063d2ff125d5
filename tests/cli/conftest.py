"""The tests here drive the real program, on files that they make and read back with other libraries."""

import os
import resource
import subprocess
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = os.environ.get("PELLUCID_PROGRAM", str(ROOT / "build" / "pellucid"))


class Program:
    """Runs in the test's own folder."""

    path = PROGRAM

    def __call__(self, *arguments, status=0, env=None, **options):
        clean = {k: v for k, v in os.environ.items() if not k.startswith(("SLURM_", "OMPI_", "PMI_"))}
        done = subprocess.run(
            [self.path, *map(str, arguments)],
            capture_output=True,
            errors="surrogateescape",
            env=clean | (env or {}),
            timeout=300,
            **options,
        )
        assert status is None or done.returncode == status, done.stderr
        return done

    def refuses(self, *arguments, says, status=1, **options):
        """Checks for one line that has all of `says`, and that no file was made or changed."""
        before = snapshot()
        done = self(*arguments, status=status, **options)
        assert done.stderr.count("\n") == 1, done.stderr
        for words in [says] if isinstance(says, str) else says:
            assert words in done.stderr
        assert done.stdout == ""
        assert snapshot() == before

    @staticmethod
    def limited(kind, most):
        """Options for a run under a limit."""
        return {"preexec_fn": lambda: resource.setrlimit(kind, (most, most))}

    def copy(self, source, target):
        """With no problem stated, degrade is the identity: all that it does is read and write."""
        return self("degrade", "-o", target, "--", source)


def snapshot():
    return {path: (path.stat().st_ino, path.stat().st_mtime_ns) for path in Path().rglob("*") if path.is_file()}


@pytest.fixture
def pellucid(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Program()


@pytest.fixture
def without_sanitizer():
    if b"__asan_init" in Path(PROGRAM).read_bytes():
        pytest.skip("AddressSanitizer cannot run under a cap on memory, or with another allocator")


@pytest.fixture(scope="session")
def built_preload(tmp_path_factory):
    library = tmp_path_factory.mktemp("preload") / "preload.so"
    source = Path(__file__).parent / "faults" / "preload.c"
    subprocess.run(["cc", "-shared", "-fPIC", source, "-o", library, "-ldl"], check=True)
    return library


@pytest.fixture
def preload(without_sanitizer, built_preload):
    """The variable that puts faults/preload.c into the program."""
    return {"LD_PRELOAD": str(built_preload)}


@pytest.fixture
def each_fault(pellucid, preload, tmp_path_factory):
    """Runs a command with a fault at each place in turn, or at `most` places evenly spread. `reset` comes before
    each run. With ALL_FAULTS=1 no place is left out."""

    def runs(fault, arguments, reset, most):
        counter = tmp_path_factory.mktemp("count") / "count"
        variables = preload | {"FAULT": fault}
        reset()
        pellucid(*arguments, env=variables | {"FAULT_COUNT": str(counter)})
        count = int(counter.read_text())
        assert count > 3
        for at in range(0, count, 1 if os.environ.get("ALL_FAULTS") else -(-count // most)):
            reset()
            yield pellucid(*arguments, status=None, env=variables | {"FAULT_AT": str(at)})

    return runs


@pytest.fixture
def photo(pellucid):
    """A cat's eye, 64 x 48, also saved as photo.png."""
    pixels = np.asarray(Image.open(ROOT / "demo" / "chelsea.png").convert("RGB"))[90:138, 140:204].copy()
    Image.fromarray(pixels).save("photo.png")
    return pixels


@pytest.fixture
def calibration(pellucid, photo):
    """Error bars fitted to the photo, for a Gaussian blur of 1.5 and noise of 0.01."""
    Path("clean").mkdir()
    for i in range(4):
        Image.fromarray(np.rot90(photo, i)).save(f"clean/{i}.png")
    pellucid(*"calibrate clean --blur gaussian:1.5 --noise 0.01 --trials 8 -o own.json".split())
    return "own.json"
