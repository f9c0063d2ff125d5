"""The tests here run against the installed package: `make test-python`."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pellucid
import pytest
from PIL import Image

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture
def root():
    return ROOT


@pytest.fixture
def photo():
    """A cat's eye, 48 x 64 x 3 bytes."""
    return np.asarray(Image.open(ROOT / "demo" / "chelsea.png").convert("RGB"))[90:138, 140:204].copy()


@pytest.fixture
def psf():
    """Lopsided, so that a flip or a transposition shows."""
    return np.array([[0, 1, 2, 0, 0], [0, 1, 4, 2, 0], [0, 0, 1, 3, 3]], np.float32)


@pytest.fixture
def blurred(photo, psf):
    return pellucid.degrade(photo.astype(np.float32) / 255, blur=psf, noise=0.01).image


@pytest.fixture
def program(tmp_path, monkeypatch):
    """Runs the command in the test's own folder, and returns what it printed."""
    path = os.environ.get("PELLUCID_PROGRAM", ROOT / "build" / "pellucid")
    monkeypatch.chdir(tmp_path)
    return lambda *arguments: subprocess.check_output([path, *map(str, arguments)], text=True, timeout=120)


@pytest.fixture
def fresh_python(tmp_path):
    """Runs a script in a new interpreter, and returns what it printed."""

    def run(source):
        (tmp_path / "script.py").write_text(source)
        return subprocess.check_output([sys.executable, "script.py"], cwd=tmp_path, text=True, timeout=180)

    return run
