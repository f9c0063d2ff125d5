"""Checks the GPU against the CPU, and then times it beside PyTorch.

    python bench/gpu.py pack build FOLDER     builds all that is needed, and copies it to FOLDER
    python FOLDER/gpu.py run                  on a machine with an NVIDIA GPU and PyTorch, and nothing else

The networks have their full size and seeded random weights, so nothing is downloaded.
"""

import argparse
import copy
import importlib.util
import json
import multiprocessing
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path

HERE = Path(__file__).resolve().parent
TESTS = ("test_cuda.vectors", "test_cuda.layers", "test_cuda.priors")
CASES = (("ffhq", 1), ("ffhq", 16), ("imagenet", 1), ("imagenet", 16))
SYSTEM_LIBRARIES = re.compile(r"/(libc|libm|libdl|librt|libpthread|ld-linux[^/]*)\.so")


def pack(build: Path, folder: Path) -> None:
    subprocess.run(["cmake", "--build", build, "--target", "cuda", "gpu_calls", *TESTS], check=True)
    programs = [build / "gpu_calls", *(build / "tests" / name for name in TESTS)]
    linked = subprocess.run(["ldd", *programs], check=True, capture_output=True, text=True).stdout
    libraries = {path for path in re.findall(r"=> (/\S+)", linked) if not SYSTEM_LIBRARIES.search(path)}
    (folder / "lib").mkdir(parents=True, exist_ok=True)
    for library in libraries:
        shutil.copy(library, folder / "lib")
    scripts = [HERE / name for name in ("gpu.py", "networks.py", "plain_networks.py")]
    for file in (*programs, *scripts, build / "libpellucid-cuda.so"):
        shutil.copy(file, folder)


def environment() -> dict[str, str]:
    """Our programs use the packed libraries, and PyTorch's own copies of NVIDIA's."""
    nvidia = importlib.util.find_spec("nvidia")
    roots = nvidia.submodule_search_locations or [] if nvidia else []
    folders = [HERE / "lib", *(lib for root in roots for lib in Path(root).glob("*/lib"))]
    path = os.pathsep.join([*map(str, folders), *filter(None, [os.environ.get("LD_LIBRARY_PATH")])])
    return {**os.environ, "LD_LIBRARY_PATH": path}


def milliseconds(call: Callable[[], object], calls: int) -> float:
    """As gpu_calls measures: the median of rounds that end by waiting for the GPU, after one to warm up."""
    import torch

    times = []
    for _ in range(4):
        start = time.perf_counter()
        for _ in range(calls):
            call()
        torch.cuda.synchronize()
        times.append(1e3 * (time.perf_counter() - start) / calls)
    return statistics.median(times[1:])


def peer(name: str, batch: int, parent: Connection) -> None:
    """Compiles one case, which takes a minute of CPU time, and then waits for its turn to have the GPU alone."""
    import networks
    import plain_networks
    import torch

    torch.set_grad_enabled(False)
    eager = plain_networks.Adm(name).eval()
    networks.randomise(eager)
    half = copy.deepcopy(eager.cuda()).half().to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    x, t = torch.randn(batch, 3, 256, 256, device="cuda"), torch.full((batch,), 500.0, device="cuda")
    x_half = x.half().contiguous(memory_format=torch.channels_last)
    compiled = torch.compile(half, mode="reduce-overhead", fullgraph=True)
    with torch.backends.cudnn.flags(enabled=True, benchmark=True):
        for _ in range(3):  # The third call replays a CUDA graph.
            compiled(x_half, t)
        torch.cuda.synchronize()
        parent.send("ready")
        parent.recv()
        times = {"compiled": milliseconds(lambda: compiled(x_half, t), 50 if batch == 1 else 5)}
    if batch == 1:
        times["eager"] = milliseconds(lambda: eager(x, t), 20)
    parent.send(times)


def start_peer(name: str, batch: int) -> Connection:
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    context.Process(target=peer, args=(name, batch, theirs), daemon=True).start()
    return ours


def time_ours(prior: str, precision: str, *batches: int) -> dict[str, float]:
    command = [str(HERE / "gpu_calls"), prior, precision, *map(str, batches)]
    line = subprocess.run(command, env=environment(), check=True, stdout=subprocess.PIPE, text=True).stdout
    print(Path(prior).stem, precision, line, end="", flush=True)
    figures: dict[str, float] = json.loads(line)
    return figures


def print_table(ours: dict[str, dict[str, float]], theirs: dict[tuple[str, int], dict[str, float]]) -> None:
    print(f"\n{'ms a call':<20}{'Pellucid':>10}{'eager':>18}{'torch.compile':>18}")
    for name, batch in CASES:
        own, peers = ours[name][f"call_{batch}"], theirs.get((name, batch), {})
        cells = [f"{peers[key]:.2f} ({peers[key] / own:.2f}x)" if key in peers else "" for key in ("eager", "compiled")]
        print(f"{f'{name}, batch {batch}':<20}{own:>10.2f}{cells[0]:>18}{cells[1]:>18}")
    for name, figures in ours.items():
        print(f"{name}: the 100-call run takes {figures['paper_run'] / figures['bare']:.3f} times its bare calls")


def run(with_peers: bool) -> bool:
    import networks

    peers = {case: start_peer(*case) for case in CASES if with_peers}
    with tempfile.TemporaryDirectory() as folder:
        checks = [subprocess.Popen([HERE / name], env=environment()) for name in TESTS[::2]]
        paths = {name: str(networks.load(name, Path(folder), plain=True).path) for name in ("ffhq", "imagenet")}
        passed = [check.wait() == 0 for check in checks]
        for connection in peers.values():
            connection.recv()
        # One of these tests fills the GPU's memory, so it must wait until PyTorch has taken its own.
        passed.append(subprocess.run([HERE / TESTS[1]], env=environment(), check=False).returncode == 0)
        ours = {name: time_ours(path, "fast", 1, 16) for name, path in paths.items()}
        time_ours(paths["ffhq"], "exact", 1)
        time_ours("builtin", "fast", 1, 16)
    theirs = {}
    for case, connection in peers.items():
        connection.send("go")
        theirs[case] = connection.recv()
    print_table(ours, theirs)
    print("all checks passed" if all(passed) else "CHECKS FAILED")
    return all(passed)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    commands = parser.add_subparsers(dest="command", required=True)
    packing = commands.add_parser("pack")
    packing.add_argument("build", type=Path)
    packing.add_argument("folder", type=Path)
    commands.add_parser("run").add_argument("--alone", action="store_true", help="leave out PyTorch's timings")
    arguments = parser.parse_args()
    if arguments.command == "pack":
        pack(arguments.build, arguments.folder)
        return 0
    return 0 if run(not arguments.alone) else 1


if __name__ == "__main__":
    sys.exit(main())
