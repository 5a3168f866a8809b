"""A real S3-compatible server on loopback: `rclone serve s3`.

pip install s3fs    # and put rclone 1.65 or later on PATH
pytest -m optin tests/optin/test_s3.py
"""

import gzip
import json
import os
import socket
import subprocess
from pathlib import Path

import pytest

from helpers import board, cli, free_port, losses, wait_for, write
from logbridge.testing import check_sink

pytestmark = pytest.mark.optin


@pytest.fixture
def s3(monkeypatch, request):
    """It serves the folder `store`, whose subfolders are its buckets."""
    port = free_port()
    Path("store/runs").mkdir(parents=True)
    command = f"rclone serve s3 store --addr 127.0.0.1:{port} --auth-key key,secret"
    command += getattr(request, "param", "")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "key")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "secret")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{port}")
    # rclone gives the checksum of the whole object with a part of it.
    monkeypatch.setenv("AWS_RESPONSE_CHECKSUM_VALIDATION", "when_required")
    with subprocess.Popen(command.split(), env={"PATH": os.environ["PATH"], "HOME": "."}) as server:
        try:
            wait_for(lambda: socket.create_connection(("127.0.0.1", port)).close() is None)
            yield
        finally:
            server.terminate()


def counts(url, to="tensorboard"):
    done = cli("import", "--json", "--to", to, url)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["counts"]


# Only this test changes the folder behind rclone's back. With no cache, deep listings can hang.
@pytest.mark.parametrize("s3", [" --dir-cache-time 0s"], indirect=True, ids=["uncached"])
def test_bucket_is_imported_like_a_folder(s3):
    write("store/runs/a/log.jsonl.gz", gzip.compress(write("plain", losses([1, 3])).read_bytes()))
    write("store/runs/a/args.json", '{"lr": 3}')
    write("store/runs/b c/metrics.csv", "step,loss\n1,0.5\n3,0.25\n")
    assert counts("s3://runs") == {"created": 2}
    assert board() == {run: {"train/loss": [(1, 0.5), (3, 0.25)]} for run in ("a", "b c")}
    write("store/runs/b c/metrics.csv", "step,loss\n1,0.5\n3,0.25\n7,0.125\n")
    assert counts("s3://runs") == {"unchanged": 1, "appended": 1}
    assert counts("s3://runs/*/log.jsonl.gz") == {"unchanged": 1}
    assert "lr=3" in cli("inspect", "s3://runs/a").stdout


def test_bucket_keeps_the_sink_contract(s3):
    check_sink("tensorboard=s3://runs/tb", project="trial")


def test_large_run_in_a_bucket_grows_by_objects(s3):
    for rows, action in ((60_000, "created"), (60_010, "appended"), (60_020, "appended")):
        log = write("run.jsonl", losses(range(rows)))
        assert counts(log, "tensorboard=s3://runs/tb") == {action: 1}
    assert len(list(Path("store/runs/tb/run").iterdir())) == 2
    assert [step for step, _ in board("store/runs/tb")["run"]["train/loss"]] == list(range(60_020))


def test_bucket_that_is_not_there_is_not_made(s3):
    done = cli("import", "--to", "tensorboard=s3://typo/tb", write("run.jsonl", losses([1, 2])))
    assert (done.returncode, os.listdir("store")) == (1, ["runs"])
    assert "s3://typo/tb failed" in done.stderr
