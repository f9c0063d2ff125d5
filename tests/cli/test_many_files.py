"""Several inputs, in one process or shared among ranks."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from PIL import Image

NAMES = [f"{i}.png" for i in range(5)]


@pytest.fixture
def inputs(photo):
    for i, name in enumerate(NAMES):
        Image.fromarray(photo[8 * i : 8 * i + 16, :16]).save(name)


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def share(pellucid, *more, **variables):
    done = pellucid("degrade", *NAMES, "-o", "out", "--json", *more, env={k: str(v) for k, v in variables.items()})
    return [NAMES.index(json.loads(line)["input"]) for line in done.stdout.splitlines()]


def array(task, least, most, count, step=1):
    values = {"ID": task, "MIN": least, "MAX": most, "COUNT": count, "STEP": step}
    return {f"SLURM_ARRAY_TASK_{name}": str(value) for name, value in values.items()}


def test_a_bad_input_does_not_stop_the_others(pellucid, inputs):
    Path("2.png").write_text("not a picture")
    done = pellucid("restore", *NAMES, "--noise", 0.02, "-o", "new/out", "--format", "tif", status=1)
    assert "2.png: is not an image" in done.stderr
    assert sorted(os.listdir("new/out")) == ["0.tif", "1.tif", "3.tif", "4.tif"]


def test_a_file_is_the_same_alone_or_among_others(pellucid, inputs):
    pellucid("restore", *NAMES[:2], "--blur", "disk:1.5", "-o", "out")
    pellucid("restore", NAMES[1], "--blur", "disk:1.5", "-o", "alone.png")
    assert Path("alone.png").read_bytes() == contents("out")[NAMES[1]]


# The variables are those that the manuals of sbatch and srun list as set in each case.
STEP = {"SLURM_STEP_ID": 0, "SLURM_PROCID": 1, "SLURM_STEP_NUM_TASKS": 2, "SLURM_NTASKS": 8}


@pytest.mark.parametrize(
    "variables, taken",
    [
        ({"PMI_RANK": 2, "PMI_SIZE": 3}, [2]),
        ({"PMI_RANK": 6, "PMI_SIZE": 7}, []),
        (STEP, [1, 3]),
        (STEP | {"OMPI_COMM_WORLD_RANK": 0, "OMPI_COMM_WORLD_SIZE": 4}, [0, 4]),
        ({"SLURM_PROCID": 0, "SLURM_NTASKS": 8}, [0, 1, 2, 3, 4]),  # A batch script, without srun.
        (STEP | {"SLURM_PROCID": 0, "SLURM_STEP_ID": 4294967290}, [0, 1, 2, 3, 4]),  # The shell of salloc.
        (STEP | {"SLURM_PROCID": 0, "SLURM_PTY_PORT": 4000}, [0, 1, 2, 3, 4]),
        (STEP | {"SLURM_PTY_PORT": 4000}, [1, 3]),  # An srun from that shell.
        (STEP | {"SLURM_PROCID": 0, "SLURM_STEP_ID": 1, "SLURM_PTY_PORT": 4000}, [0, 2, 4]),
        (array(3, 1, 5, 3), [1, 4]),  # --array=1,3,5
        (array(1, 1, 2, 2), [0, 2, 4]),
        (array(14, 10, 18, 3, step=4), [1, 4]),
        (array(1, 0, 1, 2) | STEP, [3]),
    ],
)
def test_each_rank_takes_its_share(pellucid, inputs, variables, taken):
    assert share(pellucid, **variables) == taken


def test_the_first_task_is_a_shell_only_if_it_has_a_terminal(pellucid, inputs):
    variables = STEP | {"SLURM_PROCID": 0, "SLURM_PTY_PORT": 4000}
    master, terminal = os.openpty()
    for source, taken in (subprocess.DEVNULL, [0, 2, 4]), (terminal, [0, 1, 2, 3, 4]):
        with subprocess.Popen(["sleep", "300"], stdin=source) as task:
            try:
                assert share(pellucid, **variables, SLURM_TASK_PID=task.pid) == taken
            finally:
                task.kill()
    os.close(master)
    os.close(terminal)


def test_a_stated_rank_wins(pellucid, inputs):
    assert share(pellucid, "--rank", "0/1", **STEP) == [0, 1, 2, 3, 4]


def test_a_task_with_its_own_file_does_it(pellucid, inputs):
    pellucid("degrade", "3.png", "-o", "out.png", env=array(3, 0, 4, 5))
    assert Path("out.png").exists()


def test_an_uneven_array_is_refused(pellucid, inputs):
    pellucid.refuses("degrade", *NAMES, "-o", "out", says="evenly spaced", env=array(3, 1, 7, 3))


@pytest.mark.skipif(not shutil.which("mpirun.openmpi"), reason="Open MPI is not installed")
def test_open_mpi_gives_what_one_process_gives(pellucid, inputs):
    line = ["restore", *NAMES, "--noise", "0.02", "--json", "-o"]
    pellucid(*line, "alone")
    launch = "mpirun.openmpi --allow-run-as-root --oversubscribe --mca plm isolated -n 3".split()
    done = subprocess.run([*launch, pellucid.path, *line, "shared"], capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    assert sorted(json.loads(line)["input"] for line in done.stdout.splitlines()) == NAMES
    assert contents("shared") == contents("alone")


def test_a_folder_is_an_input(pellucid, photo):
    Path("card/inner.png").mkdir(parents=True)
    for name in "a.JPG", "b.png":
        Image.fromarray(photo).save(f"card/{name}")
    for name in "a.xmp", "a.JPG.aae", "._b.png", "Thumbs.db":
        Path("card", name).write_text("not a picture")
    pellucid("degrade", "card", "-o", "done")
    assert sorted(path.name for path in Path("done").iterdir()) == ["a.JPG", "b.png"]
    pellucid.refuses("degrade", "card", "-o", "card", says="never replaced")
    pellucid.refuses("degrade", "card", "-o", "one.png", says="needs a folder", status=2)


@pytest.mark.parametrize("suffix", ["png", "jpg", "ome.tif", "fits", "npy"])
def test_samples_replace_only_samples(pellucid, photo, suffix):
    Image.fromarray(photo[:8, :8]).save("in.png")
    job = ["restore", "in.png", "--noise", 0.05, "--calls", 2]
    pellucid(*job, "-o", f"scan-1.{suffix}")
    pellucid.refuses(*job, "--samples", 1, "-o", f"scan.{suffix}", says=f"scan-1.{suffix}: exists")
    Path(f"scan-1.{suffix}").unlink()
    pellucid(*job, "--samples", 1, "-o", f"scan.{suffix}")
    assert f"scan-1.{suffix}: replacing" in pellucid(*job, "--samples", 1, "-o", f"scan.{suffix}").stderr
