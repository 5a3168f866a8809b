import json
import subprocess
import sys
import urllib.parse
import urllib.request
from pathlib import Path

import pytest
from tensorboardX import SummaryWriter

import logbridge
from helpers import actions, free_port, losses, wait_for, write

RUNS = ["plain", "started", "resumed", "imported"]


@pytest.mark.parametrize("load_fast", ["true", "false"])
@pytest.mark.slow
def test_both_loaders_show_added_metrics_beside_the_runs_own_which_go_on(load_fast):
    writers = {"plain": SummaryWriter("tb_logs/plain", flush_secs=1)}
    writers["started"] = SummaryWriter("tb_logs/started", purge_step=0, flush_secs=1)
    for writer in writers.values():
        writer.add_scalar("train/loss", 0.5, 1)
        writer.add_scalar("train/loss", 0.25, 3)
    for launch, (step, loss) in enumerate([(1, 0.5), (3, 0.25)]):
        with SummaryWriter("tb_logs/resumed", purge_step=step, filename_suffix=f".{launch}") as w:
            w.add_scalar("train/loss", loss, step)
    logbridge.import_logs(write("imported.jsonl", losses([1, 3])), "tensorboard")
    for writer in writers.values():
        writer.flush()
    wait_for(lambda: [run.last_step for run in logbridge.inspect("tb_logs").runs] == [3] * 3)
    theirs = {path: path.read_bytes() for path in Path("tb_logs").rglob("*tfevents*")}
    for steps in ([3], [1, 3]):
        log = write("eval.jsonl", [{"step": step, "bleu": step} for step in steps])
        for run in RUNS:
            assert actions(logbridge.import_logs(log, "tensorboard", into=run)) == ["appended"]
    assert theirs == {path: path.read_bytes() for path in theirs}

    port = free_port()
    flags = f"--logdir tb_logs --host 127.0.0.1 --port {port} --load_fast {load_fast}"
    command = [sys.executable, "-m", "tensorboard.main", *flags.split(), "--reload_interval=1"]
    server = subprocess.Popen(command, stderr=subprocess.DEVNULL)

    def shows(run, tag, expected):
        query = urllib.parse.urlencode({"run": run, "tag": tag})

        def points():
            url = f"http://127.0.0.1:{port}/data/plugin/scalars/scalars?{query}"
            with urllib.request.urlopen(url) as answer:
                return [point[1:] for point in json.load(answer)]

        wait_for(lambda: points() == expected, 30)

    try:
        for run in RUNS:
            shows(run, "train/loss", [[1, 0.5], [3, 0.25]])
            shows(run, "bleu", [[1, 1], [3, 3]])
        for run, writer in writers.items():
            writer.add_scalar("train/loss", 0.125, 7)
            writer.close()
            shows(run, "train/loss", [[1, 0.5], [3, 0.25], [7, 0.125]])
    finally:
        server.terminate()
        server.wait()


def test_a_tag_of_text_is_taken_too_and_the_name_leads_nowhere_outside():
    for folder in ("tb_logs/live", "outside"):
        with SummaryWriter(folder) as writer:
            writer.add_text("bleu", "high")
    log = write("eval.jsonl", [{"step": 1, "bleu/text_summary": 1}])
    assert actions(logbridge.import_logs(log, "tensorboard", into="live")) == ["refused"]
    assert actions(logbridge.import_logs(log, "tensorboard", into="../outside")) == ["failed"]
