"""A real S3-compatible server on loopback: `rclone serve s3`.

pip install s3fs    # and put rclone 1.65 or later on PATH
pytest -m optin tests/optin/test_s3.py
"""

import gzip
import json
import os
import socket
import subprocess

import pytest

from helpers import board, cli, free_port, losses, wait_for, write

pytestmark = pytest.mark.optin


def test_bucket_is_imported_like_a_folder():
    write("store/runs/a/log.jsonl.gz", gzip.compress(write("plain", losses([1, 3])).read_bytes()))
    write("store/runs/a/args.json", '{"lr": 3}')
    write("store/runs/b c/metrics.csv", "step,loss\n1,0.5\n3,0.25\n")
    port = free_port()
    command = (
        f"rclone serve s3 store --addr 127.0.0.1:{port} --auth-key key,secret --dir-cache-time 0s"
    )
    env = {
        "AWS_ACCESS_KEY_ID": "key",
        "AWS_SECRET_ACCESS_KEY": "secret",
        "AWS_EC2_METADATA_DISABLED": "true",
        "FSSPEC_S3_ENDPOINT_URL": f"http://127.0.0.1:{port}",
    }

    def counts(url):
        return json.loads(cli("import", "--json", "--to", "tensorboard", url, env=env).stdout)[
            "counts"
        ]

    server = subprocess.Popen(command.split(), env={"PATH": os.environ["PATH"], "HOME": "."})
    try:
        wait_for(lambda: socket.create_connection(("127.0.0.1", port)).close() is None)
        assert counts("s3://runs") == {"created": 2}
        assert board() == {run: {"train/loss": [(1, 0.5), (3, 0.25)]} for run in ("a", "b c")}
        write("store/runs/b c/metrics.csv", "step,loss\n1,0.5\n3,0.25\n7,0.125\n")
        assert counts("s3://runs") == {"unchanged": 1, "appended": 1}
        assert counts("s3://runs/*/log.jsonl.gz") == {"unchanged": 1}
        assert "lr=3" in cli("inspect", "s3://runs/a", env=env).stdout
    finally:
        server.terminate()
        server.wait()
