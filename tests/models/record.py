"""Writes cases/ and files/ with PyTorch, diffusers and deepinv, so that the tests need none of them.

A case is a network's settings and tensor shapes, from which cases.c regenerates its weights, and what the
network's own library computes with them. The files are small checkpoints, as each library saves them.
"""

import json
import zlib
from collections import OrderedDict
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from deepinv.models import DRUNet
from diffusers import DDPMScheduler, UNet2DModel

HERE = Path(__file__).parent


def pattern(seed, shape):
    z = (np.uint32(seed) + np.arange(np.prod(shape), dtype=np.uint32)) * np.uint32(2654435761)
    z = (z ^ z >> 16) * np.uint32(2246822519)
    return torch.from_numpy(((z ^ z >> 13) >> 8) / 2**23 - 1).float().reshape(shape)


def filled(module):
    for name, tensor in module.state_dict().items():
        u = pattern(zlib.crc32(name.encode()), tensor.shape)
        tensor.copy_(u * (3 / u[0].numel()) ** 0.5 if u.ndim > 1 else u / 4 + name.endswith(".weight"))
    return module.eval()


def shapes(module):
    return {name: list(tensor.shape) for name, tensor in module.state_dict().items()}


def write(name, **fields):
    lines = (f' "{key}": {json.dumps(value, separators=(",", ":"))}' for key, value in fields.items())
    (HERE / "cases" / f"{name}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


def listed(tensor):
    return [float(f"{value:.6g}") for value in tensor.flatten().tolist()]


def answers(denoise, shape, tau):
    z = pattern(0, (1, *shape)).requires_grad_()
    x, variance = denoise(z)
    (gradient,) = torch.autograd.grad(x, z, pattern(1000, x.shape))
    extra = {"variance": listed(variance)} if variance.numel() else {}
    return {"shape": shape, "tau": tau, "denoised": listed(x), "gradient": listed(gradient), **extra}


def adm_shapes(widths, films, resamples_in_blocks):
    """One residual block on each of two levels, with attention on the second and in the middle."""
    layers, (m, c), e = {}, widths, 4 * widths[0]

    def residual(name, inputs, outputs):
        parts = {"in_layers.0": [inputs], "in_layers.2": [outputs, inputs, 3, 3], "out_layers.0": [outputs]}
        parts |= {"emb_layers.1": [outputs * (1 + films), e], "out_layers.3": [outputs, outputs, 3, 3]}
        parts |= {"skip_connection": [outputs, inputs, 1, 1]} if inputs != outputs else {}
        layers.update({f"{name}.{part}": shape for part, shape in parts.items()})

    layers |= {"time_embed.0": [e, m], "time_embed.2": [e, e], "input_blocks.0.0": [m, 3, 3, 3]}
    layers |= {"out.0": [m], "out.2": [6, m, 3, 3]}
    for name, inputs, outputs in [("input_blocks.1.0", m, m), ("input_blocks.3.0", m, c)]:
        residual(name, inputs, outputs)
    for name in ("middle_block.0", "middle_block.2"):
        residual(name, c, c)
    for i, (inputs, outputs) in enumerate([(2 * c, c), (c + m, c), (c + m, m), (2 * m, m)]):
        residual(f"output_blocks.{i}.0", inputs, outputs)
    for name in ("input_blocks.3.1", "middle_block.1", "output_blocks.0.1", "output_blocks.1.1"):
        layers |= {f"{name}.norm": [c], f"{name}.qkv": [3 * c, c, 1], f"{name}.proj_out": [c, c, 1]}
    if resamples_in_blocks:
        residual("input_blocks.2.0", m, m)
        residual("output_blocks.1.2", c, c)
    else:
        layers |= {"input_blocks.2.0.op": [m, m, 3, 3], "output_blocks.1.2.conv": [c, c, 3, 3]}
    return {f"{n}.{part}": s if part == "weight" else s[:1] for n, s in layers.items() for part in ("weight", "bias")}


def unet(**config):
    config = {
        "sample_size": 8,
        "layers_per_block": 1,
        "down_block_types": ["DownBlock2D", "AttnDownBlock2D"],
        "up_block_types": ["AttnUpBlock2D", "UpBlock2D"],
    } | config
    return filled(UNet2DModel(**config)), config


def diffusers_case(name, t, scheduling, **config):
    model, config = unet(block_out_channels=[8, 16], norm_num_groups=4, **config)
    scheduler = DDPMScheduler(clip_sample=False, **scheduling)
    abar = scheduler.alphas_cumprod[t].double().item()
    shape = [model.config.in_channels, *np.broadcast_to(config["sample_size"], 2).tolist()]

    def denoise(z):
        output = model(abar**0.5 * z, t).sample
        return scheduler.step(output, t, abar**0.5 * z).pred_original_sample, output[:, shape[0] :]

    write(name, settings=config | scheduling, tensors=shapes(model), **answers(denoise, shape, (1 / abar - 1) ** 0.5))


def drunet(channels, nc=(4, 8, 8, 12)):
    return filled(DRUNet(channels, channels, nc=nc, nb=1, pretrained=None))


def drunet_case(name, channels):
    model, tau = drunet(channels), 0.2

    def denoise(z):
        image = torch.cat([z / 2 + 0.5, torch.full_like(z[:, :1], tau / 2)], dim=1)
        return 2 * model.forward_unet(image) - 1, torch.empty(0)

    write(name, settings={}, tensors=shapes(model), **answers(denoise, [channels, 8, 16], tau))


def write_cases():
    # test_families.c holds the answers of these four, which come from guided-diffusion and diffusers.
    write("adm_films", settings={"num_head_channels": 32}, tensors=adm_shapes((64, 128), True, True))
    new_order = {"num_head_channels": 32, "use_new_attention_order": True}
    write("adm_adds", settings=new_order, tensors=adm_shapes((64, 128), False, False))
    ddpm = {"attention_head_dim": None, "norm_eps": 1e-6, "flip_sin_to_cos": False, "freq_shift": 1}
    for name, config in [("diffusers_ddpm", ddpm | {"downsample_padding": 0}), ("diffusers_defaults", {})]:
        model, config = unet(block_out_channels=[64, 128], **config)
        write(name, settings=config, tensors=shapes(model))
    write("adm_small", settings={"num_heads": 2}, tensors=adm_shapes((32, 32), True, False))

    diffusers_case(
        "diffusers_velocity",
        300,
        {"prediction_type": "v_prediction", "beta_schedule": "squaredcos_cap_v2"},
        down_block_types=["AttnDownBlock2D", "DownBlock2D"],
        downsample_type="resnet",
        upsample_type="resnet",
        resnet_time_scale_shift="scale_shift",
        mid_block_scale_factor=2,
        center_input_sample=True,
        time_embedding_dim=12,
        norm_eps=0.05,
    )
    diffusers_case(
        "diffusers_grey",
        900,
        {"prediction_type": "sample", "beta_schedule": "scaled_linear", "rescale_betas_zero_snr": True},
        in_channels=1,
        out_channels=1,
        sample_size=[8, 12],
        add_attention=False,
    )
    sigmoid = {"variance_type": "learned_range", "beta_schedule": "sigmoid", "num_train_timesteps": 200}
    diffusers_case("diffusers_variance", 120, sigmoid, out_channels=6, attn_norm_num_groups=2, attention_head_dim=4)
    betas = {"trained_betas": [0.01, 0.1, 0.2, 0.5], "num_train_timesteps": 4}
    diffusers_case("diffusers_betas", 2, betas, mid_block_type=None)
    drunet_case("drunet_colour", 3)
    drunet_case("drunet_grey", 1)


def write_files():
    """Every float tensor holds [[0, 1, 2], [3, 4, 5]] - 2.5, each stored in another way."""
    values = torch.arange(6.0).reshape(2, 3) - 2.5
    flat = torch.cat([torch.zeros(5), values.flatten(), values.T.flatten()])
    dense = {"f16": values.half(), "bf16": values.bfloat16(), "f32": values, "f64": values.double()}
    dense |= {"count": torch.arange(6).reshape(2, 3), "subnormal": torch.tensor([-(2.0**-24)]).half()}
    safetensors.torch.save_file(dense, HERE / "files" / "plain.safetensors", {"note": "text", "size": "12"})

    views = {"offset": flat[5:11].view(2, 3), "transposed": flat[11:].view(3, 2).T}
    state = OrderedDict(dense | views | {"parameter": torch.nn.Parameter(values.clone())})
    state._metadata = {"": {"version": 1}}
    tree = {"epoch": 3, "loss": np.float64(0.5), "optimizer": [{0: values * 2}], "model": {"f32": -values}}
    tree |= {"model_ema": {"module": state}, "path": Path("runs"), "big": 2**70, "seen": {1, 2}}
    for protocol in (2, 4):
        torch.save(tree, HERE / "files" / f"zip{protocol}.pt", pickle_protocol=protocol)
        legacy = {"pickle_protocol": protocol, "_use_new_zipfile_serialization": False}
        torch.save(tree, HERE / "files" / f"legacy{protocol}.pt", **legacy)
    torch.save(torch.nn.Linear(2, 2), HERE / "files" / "whole_module.pt")
    whole = drunet(1, (2, 2, 2, 2)).state_dict()
    torch.save(whole, HERE / "files" / "drunet.pt", _use_new_zipfile_serialization=False)
    safetensors.torch.save_file(whole, HERE / "files" / "drunet.safetensors")


if __name__ == "__main__":
    write_cases()
    write_files()
