"""Weights by name, through the Hugging Face hub's standard cache, which the command line shares."""

from __future__ import annotations

import os
import re
from contextlib import suppress

from . import _core

NAMED_PRIORS = dict(_core.list_hub_priors())
HUB_NAME = re.compile(r"(?P<repo>(?P<owner>\w[\w.-]*)/\w[\w.-]*)(?:/(?P<file>.+))?")
WEIGHT_SUFFIXES = (".safetensors", ".pt", ".pth", ".bin", ".ckpt")


def fetch(repo: str, *files: str) -> str:
    """The first of the files that the repository has. Once one is in the cache, no request is made."""
    try:
        import huggingface_hub as hub
        from huggingface_hub.utils import EntryNotFoundError, LocalEntryNotFoundError
    except ImportError:
        raise ImportError(f"downloading {repo} needs huggingface_hub: pip install 'pellucid[hub]'") from None

    cached = {file: hub.try_to_load_from_cache(repo, file) for file in files}  # A path, "absent", or None.
    for path in cached.values():
        if isinstance(path, str):
            return path
    for file in (file for file in files if cached[file] is None):
        try:
            return str(hub.hf_hub_download(repo, file))
        except LocalEntryNotFoundError as error:
            raise ConnectionError(f"cannot reach the hub for {repo}/{file}; download it and give its path") from error
        except EntryNotFoundError:
            continue
    raise FileNotFoundError(f"{repo} has no {files[0]}")


def _fetch_diffusers(repo: str) -> str:
    """The model lies at the top of the repository, or in a pipeline's unet/."""
    config = fetch(repo, "config.json", "unet/config.json")
    with suppress(FileNotFoundError):
        fetch(repo, "scheduler_config.json", "scheduler/scheduler_config.json")
    stem = ("unet/" if config.endswith("/unet/config.json") else "") + "diffusion_pytorch_model"
    return fetch(repo, f"{stem}.safetensors", f"{stem}.bin")


def locate_prior(source: str | os.PathLike[str]) -> str:
    path = os.fspath(source)
    if source in NAMED_PRIORS:
        return fetch(*NAMED_PRIORS[path])
    if os.path.exists(path):
        return path
    # A mistyped path is not sent to the hub.
    name = HUB_NAME.fullmatch(source) if isinstance(source, str) else None
    if name and not os.path.isdir(name["owner"]) and path.endswith(WEIGHT_SUFFIXES) == bool(name["file"]):
        return fetch(name["repo"], name["file"]) if name["file"] else _fetch_diffusers(name["repo"])
    raise FileNotFoundError(f"prior {path!r} is not builtin, {', '.join(NAMED_PRIORS)}, a file, a folder or a hub id")
