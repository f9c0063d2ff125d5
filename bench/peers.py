"""One network call in Pellucid and in each peer, taking turns on the same cores. Start it through bench/peers.

    bench/peers                    the whole table
    bench/peers ffhq builtin       some of its rows
    bench/peers --avx2 ffhq        with everyone capped to AVX2

A machine's speed drifts, so each peer is timed in turns with Pellucid, and its ratio is the median over those turns.
Errors are relative to PyTorch's float32. They show that everybody computes the same function.
"""

import argparse
import copy
import ctypes
import logging
import os
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import networks
import numpy as np
import onnxruntime
import openvino
import torch
import torch.nn.functional as F
from torch import Tensor, nn

ROOT = Path(__file__).resolve().parent.parent
sys.path.append(str(ROOT / "train"))
import network as compact  # noqa: E402

ROWS = ("convolution", "builtin", "cifar", "drunet", "ffhq", "gradient", "imagenet")
THREADS = len(os.sched_getaffinity(0))
HAS_BFLOAT16 = torch.ops.mkldnn._is_mkldnn_bf16_supported()
# The noise level at step 500, where networks.py calls the diffusion models.
TAU = float(np.sqrt(1 / np.cumprod(1 - np.linspace(1e-4, 0.02, 1000)) - 1)[500])

Call = Callable[[], Tensor]


@dataclass
class Job:
    name: str
    network: networks.Network
    cotangent: Tensor | None = None  # With one, a call returns the input gradient.


class Builtin(nn.Module):
    """The built-in prior's network, without the scaling around it."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        weights, _ = compact.read_prior(path)
        self.names = [name for name in weights if not name.startswith("draft.")]
        self.tensors = nn.ParameterList(weights[name] for name in self.names)
        self.register_buffer("conditions", compact.conditions_of(weights, torch.tensor([TAU]), compact.Hint.none(1)))

    def forward(self, x: Tensor) -> Tensor:
        return nn.functional.pixel_shuffle(compact.run(dict(zip(self.names, self.tensors)), x, self.conditions), 2)


def make_job(name: str, arguments: argparse.Namespace) -> Job:
    torch.manual_seed(0)
    if name == "convolution":
        module, x = nn.Conv2d(128, 128, 3, padding=1), torch.randn(1, 128, 256, 256)
    elif name == "builtin":
        module, x = Builtin(arguments.builtin), torch.randn(1, 6, 512, 512)
    elif name == "gradient":
        return Job(name, networks.load("ffhq", arguments.folder, plain=True), torch.randn(1, 6, 256, 256))
    else:
        return Job(name, networks.load(name, arguments.folder, plain=True))
    return Job(name, networks.Network(module.requires_grad_(False), (x,), arguments.builtin))


def address(tensor: Tensor | None) -> ctypes.c_void_p:
    return ctypes.c_void_p(None if tensor is None else tensor.data_ptr())


@contextmanager
def pellucid(library: ctypes.CDLL, job: Job, exact: bool, like: Tensor) -> Iterator[Callable[..., Tensor]]:
    module, x = job.network.module, job.network.inputs[0]
    if job.name == "convolution":
        weight = module.weight.contiguous()
        handle = library.peers_open_convolution(address(weight), address(module.bias), 128, exact, 256)
    else:
        handle = library.peers_open(bytes(job.network.path), exact, x.shape[-1], job.cotangent is not None)
    handle = ctypes.c_void_p(handle)
    if message := library.peers_error(handle):
        sys.exit(message.decode())
    y, dx = torch.empty((like if job.cotangent is None else job.cotangent).shape), torch.empty_like(x)

    def call(threads: int = THREADS) -> Tensor:
        tau, count = ctypes.c_double(TAU), ctypes.c_size_t(threads)
        library.peers_call(handle, address(y), address(x), tau, address(dx), address(job.cotangent), count)
        return y if job.cotangent is None else dx

    def convolve() -> Tensor:
        library.peers_convolve(handle)
        return y

    call()
    yield convolve if job.name == "convolution" else call
    library.peers_close(handle)


def pytorch(job: Job, dtype: torch.dtype, compiled: bool = False) -> Call:
    module = job.network.module if dtype == torch.float32 else copy.deepcopy(job.network.module)
    module = module.to(dtype, memory_format=torch.channels_last)
    module = torch.compile(module, options={"freezing": job.cotangent is None}) if compiled else module
    x, *rest = job.network.inputs
    x = x.to(dtype, memory_format=torch.channels_last, copy=True).requires_grad_(job.cotangent is not None)

    def call() -> Tensor:
        if job.cotangent is not None:
            return torch.autograd.grad(module(x, *rest), x, job.cotangent.to(dtype))[0]
        with torch.no_grad():
            return module(x, *rest)

    return call


def onednn(job: Job) -> Call:
    """With the weights packed, and the image in the blocked layout that the layer before would leave."""
    from torch.utils.mkldnn import to_mkldnn

    layer = to_mkldnn(copy.deepcopy(job.network.module).to(memory_format=torch.contiguous_format))
    identity = torch.eye(128)[..., None, None].to_mkldnn()
    x = F.conv2d(job.network.inputs[0].to_mkldnn(), identity)
    return lambda: layer(x)


def exported(job: Job, folder: Path) -> str:
    path = folder / f"{job.name}.onnx"
    if not path.exists() or job.name == "builtin":  # Whose weights can change.
        module = job.network.module.to(memory_format=torch.contiguous_format).eval()
        torch.onnx.export(module, job.network.inputs, path, external_data=True, verbose=False)
    return str(path)


def with_openvino(job: Job, folder: Path, precision: str) -> Call:
    settings = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_PRECISION_HINT": precision, "INFERENCE_NUM_THREADS": THREADS}
    request = openvino.Core().compile_model(exported(job, folder), "CPU", settings).create_infer_request()
    inputs = [tensor.numpy() for tensor in job.network.inputs]
    return lambda: torch.from_numpy(request.infer(inputs, share_inputs=True, share_outputs=True)[0])


def with_onnxruntime(job: Job, folder: Path) -> Call:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = THREADS
    options.add_session_config_entry("session.force_spinning_stop", "1")  # Only between calls.
    session = onnxruntime.InferenceSession(exported(job, folder), options, providers=["CPUExecutionProvider"])
    inputs = {slot.name: tensor.numpy() for slot, tensor in zip(session.get_inputs(), job.network.inputs)}
    return lambda: torch.from_numpy(session.run(None, inputs)[0])


def peers(job: Job, exact: bool, arguments: argparse.Namespace) -> dict[str, Callable[[], Call]]:
    """`exact` meets float32, and `fast` meets bfloat16 where the CPU has it. Each peer is built only on its turn."""
    narrow = not exact and HAS_BFLOAT16
    dtype, label = (torch.bfloat16, "bfloat16") if narrow else (torch.float32, "float32")
    found: dict[str, Callable[[], Call]] = {f"PyTorch {label}": lambda: pytorch(job, dtype)}
    if job.name == "convolution":
        return found if narrow else found | {"oneDNN float32, packed": lambda: onednn(job)}
    if job.name in arguments.compile:
        found[f"torch.compile {label}"] = lambda: pytorch(job, dtype, compiled=True)
    if job.cotangent is None:
        found[f"OpenVINO {label}"] = lambda: with_openvino(job, arguments.folder, "bf16" if narrow else "f32")
        if not narrow and not arguments.avx2:  # ONNX Runtime cannot be capped.
            found["ONNX Runtime float32"] = lambda: with_onnxruntime(job, arguments.folder)
    return found


def seconds_of(call: Call) -> float:
    """Short calls are repeated, so that they run with their caches warm, as they do in a sampler."""
    time.sleep(0.03)  # Until the threads of the last turn have stopped spinning.
    times: list[float] = []
    while sum(times) < 0.1:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return median(times)


def take_turns(ours: Call, theirs: Call, budget: float) -> str:
    turns: list[tuple[float, float]] = []
    end = time.perf_counter() + budget
    while len(turns) < 3 or time.perf_counter() < end:
        turns.append((seconds_of(ours), seconds_of(theirs)))
    mine, other = (1000 * median(column) for column in zip(*turns))
    return f"{mine:10.1f}{other:10.1f}{median(b / a for a, b in turns):8.2f}"


def error(call: Call, want: Tensor) -> float:
    return float((call().to_dense().float() - want).norm() / want.norm())


def compare(library: ctypes.CDLL, job: Job, arguments: argparse.Namespace) -> None:
    want = pytorch(job, torch.float32)()
    for precision in arguments.precisions:
        with pellucid(library, job, precision == "exact", want) as ours:
            row, ours_error = f"{job.name:13}{precision:7}", error(ours, want)
            if not ours_error < 0.01:
                sys.exit(f"{row}has the error {ours_error}, so its time means nothing")
            for name, build in peers(job, precision == "exact", arguments).items():
                theirs = build()
                errors = f"{ours_error:11.1e}{error(theirs, want):9.1e}"  # Which also warms the peer up.
                print(f"{row}{name:24}{take_turns(ours, theirs, arguments.seconds)}{errors}", flush=True)
                del theirs
            if job.name in ("builtin", "ffhq") and THREADS > 1:
                turns = take_turns(ours, lambda: ours(1), arguments.seconds)
                print(f"{row}{'Pellucid on one thread':24}{turns}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser("bench/peers", None, __doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=", ".join(ROWS))
    parser.add_argument("--library", required=True, help=argparse.SUPPRESS)
    parser.add_argument("--folder", type=Path, default=ROOT / "build/networks", help="keeps the weight files")
    parser.add_argument("--builtin", type=Path, default=ROOT / "assets/builtin.safetensors")
    parser.add_argument("--precisions", nargs="+", choices=("fast", "exact"), default=("fast", "exact"))
    parser.add_argument("--compile", nargs="*", choices=ROWS, default=["gradient"], help="rows with torch.compile")
    parser.add_argument("--seconds", type=float, default=5, help="for each peer; there are at least three turns")
    parser.add_argument("--avx2", action="store_true")
    arguments = parser.parse_args()
    if unknown := set(arguments.rows) - set(ROWS):
        parser.error(f"there is no row {unknown.pop()}")
    arguments.folder.mkdir(parents=True, exist_ok=True)

    library = ctypes.CDLL(arguments.library)
    library.peers_open.restype = library.peers_open_convolution.restype = ctypes.c_void_p
    library.peers_error.restype = library.peers_kernels.restype = ctypes.c_char_p
    torch.set_num_threads(THREADS)
    warnings.simplefilter("ignore", FutureWarning)
    logging.disable(logging.WARNING)  # The ONNX exporter is talkative.
    versions = f"OpenVINO {openvino.__version__}, ONNX Runtime {onnxruntime.__version__}, PyTorch {torch.__version__}"
    print(f"{THREADS} threads, {library.peers_kernels().decode()} kernels; {versions}")
    print(
        f"{'network':13}{'ours':7}{'peer':24}{'our ms':>10}{'their ms':>10}{'ratio':>8}{'our error':>11}{'theirs':>9}"
    )
    for name in arguments.rows or ROWS:
        compare(library, make_job(name, arguments), arguments)


if __name__ == "__main__":
    main()
