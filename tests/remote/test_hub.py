"""The real `huggingface_hub` against a server on loopback that answers as the Hub's API does."""

import argparse
import json
import pickle
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, unquote, urlsplit

import pytest

from helpers import board, cli

pytestmark = pytest.mark.slow

STATE = {"global_step": 3, "log_history": [{"step": n, "loss": 1 / n} for n in (1, 2, 3)]}
FILES = {
    "README.md": b"# A model\n",
    "config.json": b'{"hidden_size": 8}',
    "training_args.bin": pickle.dumps(argparse.Namespace(learning_rate=0.5), 2),
    "model.safetensors": bytes(1000),
    "pytorch_model.bin": bytes(1000),
    "last-checkpoint/optimizer.pt": bytes(1000),
    "trainer_state.json": json.dumps(STATE).encode(),
}
COMMIT = {"id": "c" * 40, "title": "Add", "date": "2024-03-01T10:00:00.000Z"}


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        path, files = unquote(url.path), self.server.files
        self.server.asked.append(path)
        if found := re.fullmatch(r"/owner/bert/resolve/\w+/(.+)", path):
            content = files[found[1]]
            if part := re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", "")):
                return self.reply(content[int(part[1]) : int(part[2]) + 1], 206)
            return self.reply(content)
        if not (found := re.fullmatch(r"/api/models/owner/bert(?:/([\w-]+)/\w+/?(.*))?", path)):
            return self.reply({}, 404, "RepoNotFound")
        if found[1] == "paths-info":
            asked = parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode())
            return self.reply([each for each in self.entries() if each["path"] in asked["paths"]])
        if found[1] == "commits":
            return self.reply([COMMIT | {"authors": [], "message": ""}])
        if found[1] != "tree":
            return self.reply({"id": "owner/bert", "sha": COMMIT["id"]})
        listed = [each for each in self.entries() if each["path"].rpartition("/")[0] == found[2]]
        return self.reply(listed) if listed else self.reply({}, 404, "EntryNotFound")

    do_POST = do_GET

    def entries(self):
        files, common = self.server.files, {"oid": "0" * 40, "lastCommit": COMMIT}
        folders = {path[: slash.start()] for path in files for slash in re.finditer("/", path)}
        return [{"type": "directory", "path": path, **common} for path in folders] + [
            {"type": "file", "path": path, "size": len(files[path]), **common} for path in files
        ]

    def reply(self, content, status=200, error=""):
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(content)))
        self.send_header("X-Error-Code", error)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(monkeypatch, tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.files, server.asked = dict(FILES), []
        server.url = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("HF_ENDPOINT", server.url)
        monkeypatch.setenv("HF_HOME", f"{tmp_path}-hub")
        monkeypatch.setenv("HF_HUB_DISABLE_TELEMETRY", "1")
        monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def imported(*sources):
    done = cli("import", "--to", "tensorboard", "--json", *sources)
    assert done.returncode == 0, done.stderr
    return [run for source in json.loads(done.stdout)["sources"] for run in source["runs"]]


@pytest.mark.parametrize(
    "source",
    [
        "hf://owner/bert",
        "hf://owner/bert@main/",
        "hf://owner/bert/trainer_state.json",
        "hf://owner/bert/*.json",
        "https://huggingface.co/owner/bert",
        "https://huggingface.co/owner/bert/tree/main",
        "https://hf.co/owner/bert/blob/main/trainer_state.json",
        "{url}/owner/bert/resolve/main/trainer_state.json?download=true",
    ],
)
def test_run_is_named_after_the_model_has_its_settings_and_no_weights_are_fetched(hub, source):
    if "*" in source:
        del hub.files["config.json"]
    (run,) = imported(source.format(url=hub.url))
    assert run["name"] == "bert" and run["config"]["learning_rate"] == 0.5
    assert [step for step, _ in board()["bert"]["train/loss"]] == [1, 2, 3]
    assert not [path for path in hub.asked if re.search(r"model\.|optimizer\.", path)]
    assert all("owner/bert" in path for path in hub.asked), hub.asked
    (again,) = imported("hf://owner/bert")
    assert (again["name"], again["outcomes"][0]["action"]) == ("bert", "unchanged")


def test_other_revision_is_in_the_name(hub):
    assert imported("https://huggingface.co/owner/bert/tree/v2")[0]["name"] == "bert@v2"


def test_model_with_only_event_files_names_its_runs_too(hub):
    from tensorboardX import SummaryWriter

    with SummaryWriter("events") as writer:
        for step in (1, 2, 3):
            writer.add_scalar("train/loss", 1 / step, step)
    (file,) = Path("events").iterdir()
    hub.files[f"runs/Mar01_10-00-00_node/{file.name}"] = file.read_bytes()
    (run,) = imported("--dry-run", "hf://owner/bert")
    assert run["name"] == "bert"
    del hub.files["trainer_state.json"]
    (run,) = imported("hf://owner/bert")
    assert run["name"] == "bert"


@pytest.mark.parametrize("source", ["hf://owner/missing", "hf://owner/bert/missing.json", "hf://x"])
def test_what_is_not_there_gives_one_clear_line(hub, source):
    done = cli("inspect", source)
    assert done.returncode == 1 and "bug" not in done.stderr and done.stderr.count("\n") == 1
