"""Weights by name, through the Hugging Face hub's standard cache, which the command line shares."""

from __future__ import annotations

import os
from contextlib import suppress

from . import _core
from ._errors import naming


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
    pipeline = config.endswith("/unet/config.json")
    if pipeline:  # Its index tells whether it works on pixels. An older cache may lack that.
        with suppress(FileNotFoundError, ConnectionError):
            fetch(repo, "model_index.json")
    stem = ("unet/" if pipeline else "") + "diffusion_pytorch_model"
    return fetch(repo, f"{stem}.safetensors", f"{stem}.bin")


def locate_prior(source: str | os.PathLike[str]) -> str | None:
    """The path of its weights, after any download. None for the built-in prior."""
    name = os.fsencode(source if isinstance(source, str) else os.path.abspath(source))
    try:
        with naming():
            path, repo, file = _core.locate_prior(name)
    except OSError as error:
        raise FileNotFoundError(*error.args) from None
    if repo:
        return fetch(repo, file) if file else _fetch_diffusers(repo)
    return os.fsdecode(path) if path else None
