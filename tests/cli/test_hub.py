"""Downloads, against a small hub on loopback that can be told to misbehave."""

import hashlib
import json
import os
import shutil
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

MODELS = Path(__file__).resolve().parents[1] / "models"
WEIGHTS = (MODELS / "files" / "drunet.pt").read_bytes()
HALF = len(WEIGHTS) // 2
COMMIT = "c0" * 20
PRIOR = "maker/net/small.pt"


class Handler(BaseHTTPRequestHandler):
    """Like the real hub, it serves settings itself, and redirects to another server for weights."""

    def log_message(self, *_):
        pass

    def answer(self, status, headers=(), body=b""):
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | dict(headers)).items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def do_HEAD(self):
        hub = self.server.hub
        hub.requests.append((self.server, self.command, self.headers))
        if self.server is hub.storage:
            return self.send_stored(hub.files[self.path[1:]])
        if hub.refusals:
            return self.answer(*hub.refusals.pop(0))
        if self.path.startswith("/old/"):
            return self.answer(307, {"Location": self.path.replace("old", "maker", 1)})
        repository, rest = self.path[1:].split("/resolve/")
        name = f"{repository}/{rest.split('/', 1)[1]}"
        if name not in hub.files:
            return self.answer(404, {"X-Error-Code": "EntryNotFound"})
        body = hub.files[name]
        if name.endswith(".json"):
            etag = hashlib.sha1(b"blob %d\0" % len(body) + body).hexdigest()
            return self.answer(200, {"X-Repo-Commit": COMMIT, "ETag": f'W/"{etag}"'}, body)
        facts = {"X-Linked-ETag": f'"{hashlib.sha256(body).hexdigest()}"', "X-Linked-Size": len(body)}
        location = f"http://127.0.0.1:{hub.storage.server_port}/{name}"
        return self.answer(302, {"X-Repo-Commit": COMMIT, "Location": location} | facts | hub.lies, b"Found")

    do_GET = do_HEAD

    def send_stored(self, body):
        hub = self.server.hub
        fault = hub.faults.pop(0) if hub.faults else None
        start = int(self.headers.get("Range", "bytes=0-")[6:-1])
        if fault in ("drop", "stall"):
            self.answer(200, {"Content-Length": len(body)}, body[:HALF])
            if fault == "stall":
                hub.go_on.wait(60)
                self.wfile.write(body[HALF:])
        elif fault:
            self.answer(200, body={"corrupt": body[::-1], "no ranges": body, "too long": body * 2}[fault])
        elif start:
            self.answer(206, {"Content-Range": f"bytes {start}-{len(body) - 1}/{len(body)}"}, body[start:])
        else:
            self.answer(200, body=body)


class Hub:
    def __init__(self, home):
        self.files = {PRIOR: WEIGHTS}
        self.requests, self.refusals, self.faults, self.lies = [], [], [], {}
        self.go_on = threading.Event()
        self.front, self.storage = (ThreadingHTTPServer(("127.0.0.1", 0), Handler) for _ in range(2))
        for server in (self.front, self.storage):
            server.hub = self
            server.handle_error = lambda *_: None  # Some clients are killed on purpose.
            threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        self.home = home
        self.blob = home / "hub" / "models--maker--net" / "blobs" / hashlib.sha256(WEIGHTS).hexdigest()
        self.partial = self.blob.with_suffix(".incomplete")

    def ranges(self):
        return [headers["Range"] for server, _, headers in self.requests if server is self.storage]

    def wait_for_half(self):
        deadline = time.monotonic() + 60
        while not (self.partial.exists() and self.partial.stat().st_size == HALF):
            assert time.monotonic() < deadline
            time.sleep(0.01)


@pytest.fixture
def hub(pellucid, tmp_path_factory, monkeypatch):
    np.save("in.npy", np.random.default_rng(0).random((8, 8), np.float32))
    hub = Hub(tmp_path_factory.mktemp("home"))
    for name in list(os.environ):
        if name.startswith(("HF_", "HUGGING", "TRANSFORMERS_")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HF_HOME", str(hub.home))
    monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{hub.front.server_port}/")
    yield hub
    hub.go_on.set()
    for server in (hub.front, hub.storage):
        server.shutdown()
        server.server_close()


def job(prior=PRIOR, output="out.npy"):
    return "restore", "in.npy", "--noise", "0.1", "--prior", prior, "-o", output


def start(pellucid, output, env=None):
    line = [pellucid.path, *job(output=output)]
    return subprocess.Popen(line, stderr=subprocess.PIPE, text=True, env=os.environ | (env or {}))


def test_downloads_once_into_the_standard_cache(pellucid, hub):
    assert "downloading small.pt of maker/net" in pellucid(*job()).stderr
    link = hub.blob.parents[1] / "snapshots" / COMMIT / "small.pt"
    assert os.readlink(link) == f"../../blobs/{hub.blob.name}"
    assert link.read_bytes() == WEIGHTS
    assert (hub.blob.parents[1] / "refs" / "main").read_text() == COMMIT

    hub.requests.clear()
    pellucid(*job(output="cached.npy"))
    pellucid(*job(MODELS / "files" / "drunet.pt", "local.npy"))
    assert not hub.requests
    assert np.array_equal(np.load("cached.npy"), np.load("local.npy"))


@pytest.mark.parametrize(("name", "file"), [("ffhq", "diffusion_ffhq_10m.pt"), ("imagenet", "diffusion_openai.pt")])
def test_the_papers_priors_have_names(pellucid, hub, name, file):
    address = f"https://huggingface.co/deepinv/diffunet/resolve/main/{file}"
    pellucid.refuses(*job(name), says=[address, "--prior"])
    hub.files[f"deepinv/diffunet/{file}"] = WEIGHTS
    pellucid(*job(name))


def serve_diffusers(hub, *folders):
    case = json.loads((MODELS / "cases" / "diffusers_grey.json").read_text())
    rng = np.random.default_rng(0)
    tensors = {name: rng.normal(0, 0.1, shape).astype(np.float32) for name, shape in case["tensors"].items()}
    scheduler = {"prediction_type": case["settings"].pop("prediction_type")}
    files = {"diffusion_pytorch_model.safetensors": safetensors.numpy.save(tensors)}
    files["config.json"] = json.dumps(case["settings"]).encode()
    hub.files = {f"maker/net/{folders[0]}{name}": body for name, body in files.items()}
    if folders[1] is not None:
        hub.files[f"maker/net/{folders[1]}scheduler_config.json"] = json.dumps(scheduler).encode()
    return case, scheduler, files


@pytest.mark.parametrize("folders", [("", ""), ("unet/", "scheduler/"), ("", None)])
def test_a_diffusers_model_comes_with_its_settings(pellucid, hub, folders):
    case, scheduler, files = serve_diffusers(hub, *folders)
    pellucid(*job("maker/net"))

    hub.requests.clear()
    pellucid(*job("maker/net", "cached.npy"))
    pellucid(*job(hub.blob.parents[1] / "snapshots" / COMMIT, "folder.npy"))
    assert not hub.requests
    Path("bare.safetensors").write_bytes(files["diffusion_pytorch_model.safetensors"])
    pellucid.refuses(*job("bare.safetensors", "bare.npy"), says="config.json")
    Path("config.json").write_text(json.dumps(case["settings"] | ({} if folders[1] is None else scheduler)))
    pellucid(*job("bare.safetensors", "bare.npy"))
    for name in ("cached.npy", "folder.npy", "bare.npy"):
        assert np.array_equal(np.load(name), np.load("out.npy"))


def test_the_token_goes_only_to_the_hub(pellucid, hub):
    (hub.home / "token").write_text("made-up\n")
    pellucid(*job("old/net/small.pt"))  # A renamed repository.
    sent = {(server, headers["Authorization"]) for server, _, headers in hub.requests}
    assert sent == {(hub.front, "Bearer made-up"), (hub.storage, None)}


@pytest.mark.parametrize(
    ("faults", "ranges"),
    [
        (["drop"], [None, f"bytes={HALF}-"]),
        (["drop", "no ranges"], [None, f"bytes={HALF}-", None]),
        (["corrupt"], [None, None]),
        (["stall"], [None, f"bytes={HALF}-"]),
    ],
)
def test_passing_faults_are_overcome(pellucid, hub, faults, ranges):
    hub.faults = list(faults)
    hub.refusals = [(status, {"Retry-After": 0}) for status in (503, 429)]
    pellucid(*job(), env={"HF_HUB_DOWNLOAD_TIMEOUT": "1" if "stall" in faults else "60"})
    assert hub.ranges() == ranges
    assert hub.blob.read_bytes() == WEIGHTS


@pytest.mark.parametrize(
    ("setting", "value", "says"),
    [
        ("faults", ["corrupt"] * 2, "wrong checksum"),
        ("faults", ["too long"], "more than the size"),
        ("refusals", [(503, {"Retry-After": 0})] * 6, "answered 503"),
        ("refusals", [(401, {})], "no such repository"),
        ("refusals", [(403, {"X-Error-Code": "GatedRepo"})], "gated"),
        ("refusals", [(200, {}, b"<html>Log in to this network")], "not a hub's"),
        ("refusals", [(307, {"Location": "/again"})] * 11, "in circles"),
        ("lies", {"X-Linked-ETag": "../../../escaped"}, "not a hub's"),
        ("lies", {"X-Repo-Commit": "../../../escaped"}, "not a hub's"),
    ],
)
def test_lasting_faults_are_explained_and_leave_no_damage(pellucid, hub, setting, value, says):
    setattr(hub, setting, value.copy())
    message = pellucid(*job(), status=1).stderr.splitlines()[-1]
    assert says in message
    assert "Download https://huggingface.co/maker/net/resolve/main/small.pt and give its path to --prior" in message
    assert not hub.blob.exists() and not Path("out.npy").exists()
    hub.lies = {}
    pellucid(*job())


@pytest.mark.parametrize("fault", ["full", "kill"])
def test_a_download_that_meets_a_fault_at_any_point_can_be_finished(pellucid, hub, each_fault, fault):
    pellucid(*job(MODELS / "files" / "drunet.pt", "local.npy"))

    def reset():
        shutil.rmtree(hub.home / "hub", ignore_errors=True)
        Path("out.npy").unlink(missing_ok=True)

    for done in each_fault(fault, job(), reset, most=30):
        assert done.returncode == -9 if fault == "kill" else "No space left" in done.stderr.splitlines()[-1]
        assert not hub.blob.exists() or hub.blob.read_bytes() == WEIGHTS
        assert not Path("out.npy").exists()
        pellucid(*job())
        assert np.array_equal(np.load("out.npy"), np.load("local.npy"))


def test_a_killed_download_resumes(pellucid, hub):
    hub.faults = ["stall"]
    with start(pellucid, "out.npy") as first:
        hub.wait_for_half()
        first.kill()
    assert not hub.blob.exists()
    assert "resuming" in pellucid(*job()).stderr
    assert hub.ranges() == [None, f"bytes={HALF}-"]
    assert hub.blob.read_bytes() == WEIGHTS and not hub.partial.exists()


def test_two_downloads_at_once_fetch_the_file_once(pellucid, hub):
    hub.faults = ["stall"]
    with start(pellucid, "first.npy") as first:
        hub.wait_for_half()
        with start(pellucid, "second.npy") as second:
            said = second.stderr.readline()
            hub.go_on.set()
            assert "waiting for another download" in said
            assert (first.wait(60), second.wait(60)) == (0, 0)
    assert hub.ranges() == [None]
    assert np.array_equal(np.load("first.npy"), np.load("second.npy"))


@pytest.mark.parametrize("lacking", [["LOCKS"], ["LOCKS", "LINKS"]])
def test_downloads_at_once_succeed_without_locks_or_links(pellucid, hub, preload, lacking):
    variables = preload | {f"FAULT_{name}": "1" for name in lacking}
    hub.faults = ["stall"]
    with start(pellucid, "first.npy", variables) as first:
        hub.wait_for_half()
        pellucid(*job(output="second.npy"), env=variables)
        hub.go_on.set()
        assert first.wait(60) == 0, first.stderr.read()
    assert hub.ranges() == [None, f"bytes={HALF}-"]
    stored = hub.blob.parents[1] / "snapshots" / COMMIT / "small.pt"
    assert stored.read_bytes() == WEIGHTS and stored.is_symlink() == ("LINKS" not in lacking)


def test_the_hubs_own_wait_is_kept(pellucid, hub):
    hub.refusals = [(429, {"RateLimit": '"resolvers";r=0;t=1'})]
    assert "trying again in 1 s" in pellucid(*job()).stderr


def test_a_rejected_token_is_named(pellucid, hub):
    hub.refusals = [(401, {"X-Error-Message": "Invalid credentials in Authorization header"})]
    pellucid.refuses(*job(), says="rejects your token", env={"HF_TOKEN": "made-up"})


@pytest.mark.parametrize("decoder", ["vae", "vqvae"])
def test_a_latent_pipeline_is_refused(pellucid, hub, decoder):
    serve_diffusers(hub, "unet/", "scheduler/")
    hub.files["maker/net/model_index.json"] = json.dumps({decoder: ["diffusers", "VQModel"]}).encode()
    snapshot = hub.blob.parents[1] / "snapshots" / COMMIT
    for prior in "maker/net", snapshot, snapshot / "unet", snapshot / "unet" / "diffusion_pytorch_model.safetensors":
        assert "latent" in pellucid(*job(prior), status=1).stderr


def test_offline_and_mistyped_paths_make_no_request(pellucid, hub):
    pellucid.refuses(*job(), says="HF_HUB_OFFLINE", env={"HF_HUB_OFFLINE": "Yes"})
    Path("mine").mkdir()
    for name in ("ffqh", "mine/model", "mine/a/b.pt", "other/secret.pt", "a/b/c", "a/b/../../c.pt", "/a/b"):
        pellucid.refuses(*job(name), says="no such file or folder")
    assert not hub.requests
