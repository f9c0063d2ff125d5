"""PSNR, SSIM and LPIPS against scikit-image and the lpips package, for agreement and for speed.

    python bench/metrics.py build/pellucid

Needs torch, torchvision, lpips, safetensors, scikit-image and huggingface_hub. VGG-16 has its real weights, and
AlexNet random ones.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import lpips
import numpy as np
import torch
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from safetensors.torch import load_file, save_file
from scipy import ndimage
from skimage import data, metrics

Picture = NDArray[np.float32]


def ours(work: Path, image: Picture, truth: Picture, *options: str | Path) -> tuple[dict[str, float], float]:
    """The scores, and the seconds that the whole program took."""
    np.save(work / "image.npy", image)
    np.save(work / "truth.npy", truth)
    started = time.perf_counter()
    line = subprocess.check_output([sys.argv[1], "compare", work / "image.npy", work / "truth.npy", "--json", *options])
    return json.loads(line), time.perf_counter() - started


def scikit_image(image: Picture, truth: Picture) -> dict[str, float]:
    common = {"data_range": 1, "channel_axis": 2}
    wang = {"gaussian_weights": True, "sigma": 1.5, "use_sample_covariance": False}
    return {
        "psnr": metrics.peak_signal_noise_ratio(truth, image, data_range=1),
        "ssim": metrics.structural_similarity(truth, image, **common),
        "ssim_gaussian": metrics.structural_similarity(truth, image, **common, **wang),
    }


def check_lpips(work: Path, network: str, image: Picture, truth: Picture) -> float:
    heads = Path(lpips.__file__).parent / "weights" / "v0.1" / f"{network}.pth"
    model = lpips.LPIPS(net=network, pretrained=False, pnet_rand=True, verbose=False)
    # The package's own file, in a format that PyTorch no longer opens by default.
    model.load_state_dict(torch.load(heads, map_location="cpu", weights_only=False), strict=False)
    names = {key: "features." + key.partition(".")[2] for key in model.net.state_dict()}
    if network == "vgg":
        backbone = Path(hf_hub_download("timm/vgg16.tv_in1k", "model.safetensors"))
        weights = load_file(backbone)
        model.net.load_state_dict({key: weights[name] for key, name in names.items()})
    else:
        backbone = work / "alexnet.safetensors"
        save_file({names[key]: tensor for key, tensor in model.net.state_dict().items()}, backbone)
    got, _ = ours(work, image, truth, "--hole", "64,64,128,128", "--lpips", heads, "--lpips-backbone", backbone)
    gaps = []
    for key, part in (("lpips", slice(None)), ("hole_lpips", slice(64, 192))):
        pair = (torch.from_numpy(x[part, part]).permute(2, 0, 1)[None] for x in (image, truth))
        want = model(*pair, normalize=True).item()
        gaps.append(abs(got[key] - want))
        print(f"{key} ({network}): {got[key]:.6f}, lpips package {want:.6f}, gap {gaps[-1]:.1e}")
    return max(gaps)


def main(work: Path) -> int:
    torch.manual_seed(0)
    torch.set_grad_enabled(False)
    truth = (data.astronaut()[:256, 96:352] / 255).astype(np.float32)
    noise = 0.02 * np.random.default_rng(0).standard_normal(truth.shape, np.float32)
    image = ndimage.gaussian_filter(truth, (1.5, 1.5, 0)) + noise

    got, _ = ours(work, image, truth)
    gaps = [check_lpips(work, network, image, truth) for network in ("alex", "vgg")]
    for key, want in scikit_image(image.astype(float), truth.astype(float)).items():
        gaps.append(abs(got[key] - want))
        print(f"{key}: {got[key]:.6f}, scikit-image {want:.6f}, gap {gaps[-1]:.1e}")

    large = [np.tile(x, (12, 16, 1)) for x in (image, truth)]
    _, seconds = ours(work, large[0], large[1], "--threads", "1")
    started = time.perf_counter()
    scikit_image(*large)
    theirs = time.perf_counter() - started
    print(f"12.6 megapixels on one thread: {seconds:.2f} s with reading the files, scikit-image {theirs:.2f} s without")
    return 0 if all(gap <= 1e-4 for gap in gaps) else 1


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(main(Path(folder)))
