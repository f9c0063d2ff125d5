"""LPIPS with random weights against its definition in NumPy. bench/metrics.py checks the real weights."""

import json

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from safetensors.numpy import save_file

# Each stage: the side of the pool before it, then its convolutions as (index, channels, side).
NETWORKS = {
    "alex": [(0, [(0, 64, 11)]), (3, [(3, 192, 5)]), (3, [(6, 384, 3)]), (0, [(8, 256, 3)]), (0, [(10, 256, 3)])],
    "vgg": [
        (2 if first else 0, [(first + 2 * i, channels, 3) for i in range(count)])
        for first, channels, count in ((0, 64, 2), (5, 128, 2), (10, 256, 3), (17, 512, 3), (24, 512, 3))
    ],
}


def random_weights(network):
    random = np.random.default_rng(1)
    backbone, heads, inputs = {}, {}, 3
    for k, (_, layers) in enumerate(NETWORKS[network]):
        for index, channels, side in layers:
            weight = random.random((channels, inputs, side, side), np.float32) - 0.5
            backbone[f"features.{index}.weight"] = weight * (24 / weight[0].size) ** 0.5
            backbone[f"features.{index}.bias"] = 0.2 * random.random(channels, np.float32) - 0.1
            inputs = channels
        heads[f"lin{k}.model.1.weight"] = random.random((1, inputs, 1, 1), np.float32)
    save_file(backbone, "backbone.safetensors")
    save_file(heads, "heads.safetensors")
    return backbone, heads


def unit_features(image, network, backbone):
    x = (2 * image - 1 - [-0.030, -0.088, -0.188]) / [0.458, 0.448, 0.450]
    for pool, layers in NETWORKS[network]:
        if pool:
            x = sliding_window_view(x, (pool, pool), (0, 1))[::2, ::2].max((3, 4))
        for index, _, side in layers:
            pad, stride = (2, 4) if side == 11 else (side // 2, 1)
            windows = sliding_window_view(np.pad(x, ((pad, pad), (pad, pad), (0, 0))), (side, side), (0, 1))
            x = np.tensordot(windows[::stride, ::stride], backbone[f"features.{index}.weight"], ((2, 3, 4), (1, 2, 3)))
            x = np.maximum(x + backbone[f"features.{index}.bias"], 0)
        yield x / (np.linalg.norm(x, axis=2, keepdims=True) + 1e-10)


@pytest.mark.parametrize("network", NETWORKS)
def test_lpips_matches_its_definition(pellucid, photo, network):
    backbone, heads = random_weights(network)
    a, b = photo[:37, :43] / 255, photo[3:40, 2:45] / 255
    np.save("a.npy", a)
    np.save("b.npy", b)
    files = ("--lpips", "heads.safetensors", "--lpips-backbone", "backbone.safetensors")
    scores = json.loads(pellucid("compare", "a.npy", "b.npy", "--hole", "0,0,8,8", "--json", *files).stdout)
    layers = zip(unit_features(a, network, backbone), unit_features(b, network, backbone), heads.values())
    assert scores["lpips"] == pytest.approx(
        sum(((p - q) ** 2 @ head.ravel()).mean() for p, q, head in layers), abs=1e-5
    )
    assert "hole_lpips" not in scores  # The hole is smaller than the network takes.


def test_weights_of_the_wrong_network_are_refused(pellucid, photo):
    random_weights("alex")
    command = ("compare", "photo.png", "photo.png", "--lpips", "heads.safetensors", "--lpips-backbone")
    pellucid.refuses(*command, "heads.safetensors", says="neither")
    save_file({f"lin{k}.model.1.weight": np.ones((1, 64, 1, 1), np.float32) for k in range(5)}, "heads.safetensors")
    pellucid.refuses(*command, "backbone.safetensors", says=["alex", "lin1"])


def test_a_failed_allocation_never_changes_a_score(pellucid, each_fault):
    random_weights("alex")
    for seed in range(2):
        np.save(f"{seed}.npy", np.random.default_rng(seed).random((31, 31), np.float32))
    line = "compare 0.npy 1.npy --threads 1 --lpips heads.safetensors --lpips-backbone backbone.safetensors".split()
    scores = pellucid(*line).stdout
    for done in each_fault("memory", line, lambda: None, most=15):
        assert done.stdout == (scores if done.returncode == 0 else "")
        assert done.returncode == 0 or "memory" in done.stderr.lower()
