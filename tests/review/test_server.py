"""Who may talk to the page's server, and what it gives away and writes."""

import json
import os
import socket
import subprocess
import sys
from contextlib import suppress
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

import psutil
import pytest

from browsing import served
from helpers import ROOT, cli, losses, wait_for, write

pytestmark = pytest.mark.slow

TOKEN = "hf_" + "aB3" * 11


class Client:
    def __init__(self, address):
        self.url = urlsplit(address)
        self.token = self.url.query.removeprefix("token=")
        wait_for(lambda: "sources" in self.call("project")[1])

    def request(self, path, body=None, **headers):
        connection = HTTPConnection(self.url.netloc, timeout=60)
        headers = {"Content-Type": "application/json", **headers}
        connection.request("GET" if body is None else "POST", path, body, headers)
        response = connection.getresponse()
        return response.status, response.read().decode()

    def call(self, action, **what):
        status, text = self.request(f"/{self.token}/api/{action}", json.dumps(what))
        return status, json.loads(text)


def command_of(process):
    with suppress(psutil.Error):
        return process.cmdline()
    return []


@pytest.fixture
def client():
    write("logs/a.jsonl", losses(range(3), note=f"token {TOKEN}"))
    write("logs/diary.txt", "private words\n")
    write("other.jsonl", losses(range(3)))
    with served("logs") as address:
        yield Client(address)


def test_it_needs_the_token_a_loopback_host_and_its_own_origin(client):
    page, api = f"/?token={client.token}", f"/{client.token}/api/project"
    server = next(each for each in psutil.Process().children() if "review" in command_of(each))
    (listening,) = (each for each in server.net_connections() if not each.raddr)
    assert listening.laddr == ("127.0.0.1", client.url.port)
    for path in ("/", "/?token=wrong", "/?token=%C3%A9", "/wrong/app.js", "/app.js"):
        assert client.request(path)[0] == 403
    assert client.request("/wrong/api/project", "{}")[0] == 403
    assert client.request(page, Host="localhost.example.com")[0] == 403
    for origin in ("http://example.com", "http://127.0.0.1:1", "null"):
        assert client.request(api, "{}", Origin=origin)[0] == 403
    assert client.request(page)[0] == 200
    # As through a port that SSH forwards under another number.
    assert (
        client.request(api, "{}", Host="localhost:6007", Origin="http://localhost:6007")[0] == 200
    )


def test_it_serves_only_the_logs_and_masks_them(client):
    status, shown = client.call("lines", file="logs/a.jsonl", first=1, count=9)
    assert status == 200 and "token ***" in str(shown) and TOKEN not in str(shown)
    for file in (
        "logs/diary.txt",
        "other.jsonl",
        "logs/../other.jsonl",
        os.path.abspath("other.jsonl"),
    ):
        assert client.call("lines", file=file, first=1, count=9)[0] == 400
    assert client.call("fix", kind="take", files=["other.jsonl"])[0] == 400
    assert client.request(f"/{client.token}/..%2Fserver.py")[0] in (403, 404)


def test_it_writes_only_the_rules_and_sets_no_key_that_runs_code(client):
    before = set(Path.cwd().parent.glob(f"{Path.cwd().name}*/**/*"))
    fix = {"kind": "reading", "file": "logs/a.jsonl", "alike": False}
    assert client.call("fix", **fix, keys={"plugins": ["x.py"]})[0] == 400
    assert client.call("fix", **fix, keys={"step_offset": 5})[0] == 200
    assert client.call("import_logs")[0] == 400
    assert client.call("save")[0] == 200
    after = set(Path.cwd().parent.glob(f"{Path.cwd().name}*/**/*"))
    assert after - before == {Path.cwd() / "logs/logbridge.toml"}


def test_wrong_usage_is_told_before_anything_is_served():
    write("a.jsonl", losses(range(3)))
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for words, cause in (
            (["a.jsonl", "--port", taken.getsockname()[1]], "in use"),
            (["a.jsonl", "--to", "tensorbord"], "tensorbord"),
            (["-"], "save the log first"),
        ):
            done = cli("review", "--no-browser", *words)
            assert (done.returncode, done.stdout) == (2, "") and cause in done.stderr


def test_installed_wheel_serves_the_whole_page(monkeypatch):
    pip = [sys.executable, "-m", "pip", "--quiet"]
    subprocess.run([*pip, "wheel", "--no-deps", "--wheel-dir", "dist", ROOT], check=True)
    (wheel,) = Path("dist").iterdir()
    subprocess.run([*pip, "install", "--no-deps", "--target", "site", wheel], check=True)
    monkeypatch.setenv("PYTHONPATH", os.path.abspath("site"))
    write("site/logbridge/_cli/page/static/only-here.js", "")
    write("a.jsonl", losses(range(3)))
    static = [file.name for file in (ROOT / "core/logbridge/_cli/page/static").iterdir()]
    with served("a.jsonl") as address:
        client = Client(address)
        for name in (*static, "plotly.js", "only-here.js"):
            assert client.request(f"/{client.token}/{name}")[0] == 200
