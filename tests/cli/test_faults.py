"""Wherever memory runs out, the disk fills or the program is killed, every file is whole and the next run works."""

import csv
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image

JOBS = {
    "array": "restore in.npy --noise 0.05 --blur k.txt --calls 2 --threads 1 -o out/a.npy --residual out/b.fits",
    "stack": "degrade in.tif --noise 0.05 --threads 1 -o out/a.tif",
    "picture": "restore in.png --noise 0.05 --threads 1 -o out/a.png --upper out/b.jpg",
}
EVALUATION = "evaluate pictures --task sr4 --method imex,diffpir --calls 2 --threads 1 -o out".split()


def contents():
    return {path: path.read_bytes() for path in Path("out").rglob("*") if path.is_file()}


def start_over():
    shutil.rmtree("out", ignore_errors=True)
    Path("out").mkdir()


@pytest.fixture
def inputs(photo):
    np.save("in.npy", photo[:8, :8])
    Image.fromarray(photo[:8, :8]).save("in.png")
    tifffile.imwrite("in.tif", np.stack([photo[:8, :8, 0]] * 2))
    Path("k.txt").write_text("1 2\n2 1\n")
    Path("pictures").mkdir()
    Image.fromarray(photo[:16, :16]).save("pictures/a.png")
    start_over()


def check_ending(done, fault):
    if fault == "kill":
        assert done.returncode == -signal.SIGKILL
    elif fault == "full":
        assert done.returncode == 1 and "No space left" in done.stderr.splitlines()[-1], done.stderr
    elif done.returncode >= 0:  # Some libraries abort or crash when an allocation of theirs fails.
        assert done.returncode == 0 or done.stderr


@pytest.mark.parametrize("fault", ["memory", "full", "kill"])
@pytest.mark.parametrize("job", JOBS)
def test_each_file_is_the_old_one_or_the_new_one(pellucid, inputs, each_fault, job, fault):
    arguments = JOBS[job].split()
    pellucid(*arguments)
    new = contents()

    def reset():
        start_over()
        for path in new:
            path.write_text("precious")

    for done in each_fault(fault, arguments, reset, most=15):
        check_ending(done, fault)
        left = contents()
        if fault == "kill":  # Between the two steps that replace a file, the new one has a hidden name.
            left = {path: data for path, data in left.items() if not (path.match(".*.part") and data in new.values())}
        assert left.keys() == new.keys()
        assert all(data in (new[path], b"precious") for path, data in left.items()), done.stderr
        assert done.returncode != 0 or left == new
    pellucid(*arguments)
    assert new.items() <= contents().items()


def test_a_fits_file_is_whole_whichever_allocation_fails(pellucid, inputs, each_fault):
    """CFITSIO loses the failure of its last one."""
    arguments = "degrade in.npy --threads 1 -o out/a.fits".split()
    pellucid(*arguments)
    whole = contents()
    for done in each_fault("memory", arguments, start_over, most=200):
        assert contents() in ([whole] if done.returncode == 0 else [whole, {}])  # Cleaning up may fail too.


def results():
    """All that an evaluation leaves, but for its times."""
    with open("out/results.csv") as file:
        rows = [row | {"seconds": None} for row in csv.DictReader(file)]
    return rows, {path: data for path, data in contents().items() if path.suffix in (".png", ".npy")}


@pytest.mark.parametrize("fault", ["memory", "full", "kill"])
def test_an_evaluation_goes_on_to_the_same_results(pellucid, inputs, each_fault, fault):
    pellucid(*EVALUATION)
    whole = results()
    assert len(whole[0]) == 2
    for done in each_fault(fault, EVALUATION, start_over, most=12):
        check_ending(done, fault)
        if done.returncode != 0:
            pellucid(*EVALUATION)
        assert results() == whole, done.stderr
