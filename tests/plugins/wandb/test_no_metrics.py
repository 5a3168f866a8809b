"""A run with no metrics, such as a sweep's parent, through the real `wandb sync`."""

import subprocess
import sys

import logbridge
from helpers import actions, write

RUN = f"mlruns/1/{'a' * 32}"


def write_parent():
    meta = f"artifact_uri: ''\nrun_id: {'a' * 32}\nstart_time: 1700000000000\nstatus: 3\n"
    write(f"{RUN}/meta.yaml", meta)
    write(f"{RUN}/tags/mlflow.runName", "parent")
    write(f"{RUN}/params/trials", "8")


def grow():
    write(f"{RUN}/metrics/x", "1700000001000 0.5 0\n1700000002000 0.25 1\n")


def test_it_is_uploaded_once_and_later_takes_its_points(server):
    write_parent()
    assert actions(logbridge.import_logs("mlruns", "wandb")) == ["created"]
    run = server.only_run()
    assert (run.name, run.rows, run.state) == ("parent", [], "finished")
    assert run.config["trials"]["value"] == 8
    server.requests.clear()
    assert actions(logbridge.import_logs("mlruns", "wandb")) == ["unchanged"]
    assert not {"UpsertBucket", "file_stream"} & set(server.requests)
    assert actions(logbridge.verify("mlruns", "wandb")) == ["matches"]
    grow()
    assert actions(logbridge.import_logs("mlruns", "wandb")) == ["appended"]
    assert server.only_run().curve("x") == [(0, 0.5), (1, 0.25)]
    assert actions(logbridge.verify("mlruns", "wandb")) == ["matches"]


def test_its_file_is_synced_and_a_sequel_brings_its_points(server, wandb_sync, monkeypatch):
    monkeypatch.setenv("WANDB_MODE", "offline")
    write_parent()
    assert actions(logbridge.import_logs("mlruns", "wandb")) == ["created"]
    wandb_sync("wandb")
    assert (server.only_run().name, server.only_run().rows) == ("parent", [])
    grow()
    assert actions(logbridge.import_logs("mlruns", "wandb")) == ["appended"]
    wandb_sync("wandb")
    assert server.only_run().curve("x") == [(0, 0.5), (1, 0.25)]


def test_one_that_the_sdk_wrote_is_read_with_its_config():
    script = (
        "import wandb\n"
        "quiet = dict(console='off', x_disable_stats=True, x_disable_meta=True, disable_git=True)\n"
        "quiet |= dict(x_disable_machine_info=True, x_save_requirements=False)\n"
        "wandb.init(name='parent', config={'trials': 8}, settings=quiet).finish()"
    )
    subprocess.run([sys.executable, "-c", script], check=True, timeout=120)
    (run,) = logbridge.read("wandb")
    assert (run.name, run.metrics, run.config) == ("parent", {}, {"trials": 8})
    for done in ("created", "unchanged"):
        assert actions(logbridge.import_logs("wandb", "tensorboard")) == [done]
