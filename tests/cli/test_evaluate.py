import csv
import json
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

QUICK = ("--calls", 3, "--threads", 1)
SMALL = ("evaluate", "in", "--task", "gaussian,box", "--method", "imex,ddrm", *QUICK)


@pytest.fixture
def folder(photo):
    Path("in").mkdir()
    for index, name in enumerate(("2.png", "10.png", "b.jpg")):
        Image.fromarray(photo[:32, 16 * index : 16 * index + 32]).save(f"in/{name}")
    Path("in/README.txt").write_text("Not a picture.")


def table(path):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def outcome(out):
    """All that a run leaves, but for the times."""
    pictures = {path.relative_to(out): path.read_bytes() for path in Path(out, "images").rglob("*.*") if path.is_file()}
    return [row | {"seconds": ""} for row in table(f"{out}/results.csv")], pictures


def picture(path):
    return np.load(path) if str(path).endswith(".npy") else np.asarray(Image.open(path)) / 255


def test_rows_score_the_saved_pictures_and_the_summary_averages_them(pellucid, folder):
    pellucid(*SMALL, "-o", "out")
    rows = table("out/results.csv")
    assert [(row["task"], row["method"], row["image"]) for row in rows] == [
        (task, method, image)
        for task in ("box", "gaussian")
        for method in ("imex", "ddrm")
        for image in ("2.png", "10.png", "b.jpg")
    ]
    for row in rows:
        image, truth = picture(f"out/{row['file']}"), picture(f"out/{row['truth_file']}")
        assert np.abs(truth - picture(f"in/{row['image']}")).max() <= 2 / 255
        assert float(row["psnr"]) == pytest.approx(peak_signal_noise_ratio(truth, image), abs=0.03)
        assert float(row["ssim"]) == pytest.approx(
            structural_similarity(truth, image, channel_axis=2, data_range=1), abs=0.005
        )
        assert row["calls"] == "3"
        if row["task"] == "box":
            assert float(row["hole_psnr"]) == pytest.approx(
                peak_signal_noise_ratio(truth[8:24, 8:24], image[8:24, 8:24]), abs=0.03
            )

    psnr = [float(row["psnr"]) for row in rows[:3]]
    summary = table("out/summary.csv")[0]
    assert float(summary["psnr"]) == pytest.approx(np.mean(psnr))
    assert float(summary["psnr_se"]) == pytest.approx(np.std(psnr, ddof=1) / 3**0.5, rel=1e-4)
    for name, sign in (("summary.md", "±"), ("summary.tex", r"$\pm$")):
        text = Path("out", name).read_text()
        assert "Protocol:" in text
        assert f"{np.mean(psnr):.2f} {sign} {float(summary['psnr_se']):.2f}" in text


def test_measurements_are_those_of_the_protocol(pellucid, photo):
    Path("in").mkdir()
    Image.fromarray(np.tile(photo, (2, 1, 1))[:64]).save("in/a.png")
    pellucid("evaluate", "in", "-o", "out", "--task", "gaussian,motion,sr4,box", *QUICK)
    x = picture("in/a.png")
    y = {task: np.load(f"out/images/{task}/measurement/a.png.npy") for task in ("gaussian", "motion", "sr4", "box")}

    kernel = np.load("out/images/motion/kernel/a.png.npy")
    assert 5 < max(kernel.shape) <= 61
    half = [-7, -45, -75, -49, 93, 399, 745, 987]
    taps = np.array(half + half[::-1]) / 4096
    windows = np.lib.stride_tricks.sliding_window_view(
        np.pad(x, ((6, 6), (6, 6), (0, 0)), "symmetric"), (16, 16), (0, 1)
    )
    clean = {
        "gaussian": ndimage.gaussian_filter(x, (3, 3, 0), mode="wrap"),
        "motion": ndimage.convolve(x, kernel[..., None], mode="wrap"),
        "sr4": windows[::4, ::4] @ taps @ taps,
    }
    for task, values in clean.items():
        assert np.std(y[task] - values) == pytest.approx(0.025, rel=0.06)

    known = np.ones((64, 64), bool)
    known[16:48, 16:48] = False
    assert np.abs(y["box"] - x)[known].max() < 1e-6
    assert np.ptp(y["box"][~known]) == 0


def test_a_row_depends_on_neither_other_images_nor_other_cases(pellucid, folder):
    pellucid(*SMALL, "-o", "all")
    os.remove("in/2.png")
    pellucid("evaluate", "in", "-o", "some", "--task", "gaussian", "--method", "ddrm", *QUICK)
    rows, pictures = outcome("some")
    assert len(rows) == 2
    assert all(row in outcome("all")[0] for row in rows)
    assert pictures.items() <= outcome("all")[1].items()


def test_sweeps_cross_and_share_their_measurements(pellucid, folder):
    sweeps = ("--sweep", "seed=0,1,1", "--sweep", "blur=disk:2;line:5,30")
    pellucid(
        "evaluate", "in", "-o", "out", "--noise", 0.01, "--method", "nc", "--limit", 1, "--size", 24, *sweeps, *QUICK
    )
    rows = table("out/results.csv")
    assert [(row["sweep_blur"], row["sweep_seed"]) for row in rows] == [
        (b, s) for b in ("disk:2", "line:5,30") for s in "01"
    ]
    assert len({row["measurement_file"] for row in rows}) == 2
    assert len({row["psnr"] for row in rows}) == 4
    assert picture(f"out/{rows[0]['file']}").shape == (24, 24, 3)


def test_kernel_and_mask_files_make_a_problem(pellucid, folder):
    np.save("k.npy", np.ones((3, 3)))
    Image.fromarray(np.pad(np.full((4, 6), 255, np.uint8), ((10, 18), (3, 23)))).save("m.png")
    command = ("evaluate", "in", "-o", "out", "--blur", "k.npy", "--mask", "m.png", "--noise", 0.01, "--limit", 1)
    pellucid(*command)
    (row,) = table("out/results.csv")
    image, truth = picture(f"out/{row['file']}"), picture("in/2.png")
    assert float(row["psnr"]) > 25
    assert float(row["hole_psnr"]) == pytest.approx(
        peak_signal_noise_ratio(truth[10:14, 3:9], image[10:14, 3:9]), abs=0.5
    )
    np.save("k.npy", np.eye(3))
    pellucid.refuses(*command, says="different settings")


def test_a_killed_run_resumes_without_redoing_a_trial(pellucid, folder):
    command = ["evaluate", "in", "--task", "gaussian", "--method", "nc", "--sweep", "seed=0,1,2,3", *QUICK, "-o"]
    pellucid(*command, "whole")
    with subprocess.Popen([pellucid.path, *map(str, command), "out"], stderr=subprocess.PIPE) as process:
        process.stderr.readline()
        process.send_signal(signal.SIGKILL)
    done = {path: path.stat().st_mtime_ns for path in Path("out/rows").rglob("*.json")}
    assert done
    assert json.loads(pellucid(*command, "out", "--dry-run").stdout)["calls"] == 3 * (12 - len(done))
    time.sleep(0.01)
    pellucid(*command, "out")
    assert all(path.stat().st_mtime_ns == then for path, then in done.items())
    assert outcome("out") == outcome("whole")

    next(iter(done)).write_text("{")
    pellucid(*command, "out")
    assert outcome("out") == outcome("whole")


def test_results_of_different_settings_are_never_mixed(pellucid, folder):
    pellucid(*SMALL, "-o", "out", "--limit", 1)
    for change in (("--calls", 4), ("--seed", 1), ("--noise", 0.1), ("--size", 16), ("--blur-scale", 0.5)):
        pellucid.refuses(*SMALL, "-o", "out", *change, says="different settings")
    shutil.copy("in/10.png", "in/2.png")
    pellucid.refuses(*SMALL, "-o", "out", says=["different image", "2.png"])

    Path("out/experiment.json").write_text('{"format": 2}')
    pellucid.refuses(*SMALL, "-o", "out", says="format 2")
    Path("out/experiment.json").unlink()
    pellucid.refuses(*SMALL, "-o", "out", says="would replace")


def test_a_folder_of_the_first_release_keeps_its_numbers_and_takes_no_new_ones(pellucid, folder):
    shutil.copytree(Path(__file__).parent / "stored" / "evaluation-1", "out")
    stored = table("out/results.csv")
    Path("out/results.csv").unlink()
    Path("grey").mkdir()
    Path("grey/a.pgm").write_bytes(b"P5\n16 16\n255\n" + bytes(range(256)))
    command = "evaluate", "grey", *QUICK, "-o", "out", "--task"
    assert "another release" in pellucid(*command, "gaussian").stderr
    assert table("out/results.csv") == stored
    pellucid.refuses(*command, "gaussian,box", says=["another release", "new folder"])


def test_what_fails_is_reported_and_the_rest_is_done(pellucid, folder):
    Path("in/3.png").write_bytes(Path("in/2.png").read_bytes()[:200])
    assert "3.png" in pellucid(*SMALL, "-o", "out", "-q", status=1).stderr
    assert len(table("out/results.csv")) == 12
    shutil.copy("in/2.png", "in/3.png")
    pellucid(*SMALL, "-o", "out")
    assert len(table("out/results.csv")) == 16

    assert "ddrm needs" in pellucid(*SMALL, "-o", "mirror", "--boundary", "mirror", "--limit", 1, status=1).stderr
    assert len(table("mirror/results.csv")) == 3


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ((), "--task"),
        (("--task", "haze"), "haze"),
        (("--task", "box", "--method", "dps,magic"), "magic"),
        (("--task", "box", "--sweep", "zeta"), "NAME=VALUE"),
        (("--task", "box", "--sweep", "zeta=1,-2"), "-2"),
        (("--task", "box", "--size", "0"), "--size"),
    ],
)
def test_wrong_usage_is_refused_before_any_work(pellucid, folder, options, says):
    pellucid.refuses("evaluate", "in", "-o", "out", *options, says=says, status=2)


def test_names_stay_text(pellucid, photo):
    names = ['=HYPERLINK("x"),1.png', "a\nb|c.png", "a.jpg.png", "a.jpg", os.fsdecode(b"caf\xe9.png")]
    Path("in").mkdir()
    for name in names:
        Image.fromarray(photo[:16, :16]).save(Path("in", name))
    prior = r"<b>\input{x}_100%.safetensors"
    shutil.copy(Path(__file__).resolve().parents[2] / "assets" / "builtin.safetensors", prior)
    pellucid("evaluate", "in", "-o", "out", "--task", "box", "--prior", prior, *QUICK)
    rows = table("out/results.csv")
    assert {row["image"] for row in rows} == {"'" + names[0], *names[1:4], "caf\ufffd.png"}
    assert len(list(Path("out/images/box/imex").iterdir())) == len(names)
    assert r"\<b\>\\input{x}\_100%" in Path("out/summary.md").read_text()
    assert r"\textless{}b\textgreater{}\textbackslash{}input\{x\}\_100\%" in Path("out/summary.tex").read_text()


def test_a_job_array_gives_the_results_of_one_process(pellucid, folder):
    pellucid(*SMALL, "-o", "one")
    for task in range(5, 8):  # sbatch --array=5-7
        numbers = {"ID": task, "MIN": 5, "MAX": 7, "STEP": 1, "COUNT": 3}
        pellucid(*SMALL, "-o", "array", env={f"SLURM_ARRAY_TASK_{key}": str(value) for key, value in numbers.items()})
        assert len(table("array/results.csv")) == 4 * (task - 4)
    assert outcome("array") == outcome("one")


def mpirun(ranks, *arguments):
    if not shutil.which("mpirun.openmpi"):
        pytest.skip("Open MPI is not installed")
    launcher = ["mpirun.openmpi", "--allow-run-as-root", "--oversubscribe", "--mca", "plm", "isolated", "-n", ranks]
    return subprocess.run(list(map(str, [*launcher, *arguments])), capture_output=True, text=True, timeout=120)


def test_mpirun_gives_the_results_of_one_process(pellucid, folder):
    pellucid(*SMALL, "-o", "one")
    done = mpirun(3, pellucid.path, *SMALL, "-o", "ranks")
    assert done.returncode == 0, done.stderr
    assert done.stderr.count(" dB in ") == 12
    assert outcome("ranks") == outcome("one")


def test_a_rank_with_a_bad_image_does_not_get_the_others_killed(pellucid, folder):
    Path("in/1.png").write_text("All that rank 0 has to do.")
    hold_up_rank_1 = ("bash", "-c", 'exec "$0" "$@" --prior-config <(sleep $((4 * OMPI_COMM_WORLD_RANK)); echo {})')
    done = mpirun(
        2, *hold_up_rank_1, pellucid.path, "evaluate", "in", "-o", "out", "--limit", 2, "--task", "box", *QUICK
    )
    assert done.returncode == 1, done.stderr
    assert [row["image"] for row in table("out/results.csv")] == ["2.png"]
    assert not list(Path("out").glob(".*"))
