"""What the command line does, a program can do too."""

import json
import math
import pickle
import signal
import threading

import pytest

import logbridge
from helpers import board, cli, losses, wait_for, write
from logbridge import Attachment, Content, Options

PRINTS = """lr=0.1, batch_size=32
step 10 | loss 2.31
step 20 | loss 1.87
step 30 | loss 1.52
"""


def sweep():
    for name, lr, last in (("a", 0.1, 0.5), ("b", 0.2, 0.2), ("c", 0.3, 0.4)):
        rows = [{"step": 1, "val_loss": 0.9}, {"step": 2, "val_loss": last}]
        write(f"sweep/{name}.jsonl", [{"lr": lr, "seed": 0}, *rows])
    write("sweep/d.jsonl", [{"learning_rate": 0.4, "seed": 0}, *losses([1, 2])])
    return logbridge.inspect("sweep").runs


def test_runs_are_ranked_and_those_without_the_metric_come_last():
    ranking = logbridge.rank_runs(sweep(), "val_loss")
    assert [run.name for run in ranking.runs] == ["b", "c", "a", "d"]
    assert (ranking.by, ranking.settings) == ("eval/loss", ["lr"])
    assert ranking.best(ranking.runs[0], "eval/loss") == 0.2
    assert math.isnan(ranking.best(ranking.runs[-1], "eval/loss"))


def test_ranking_takes_a_direction_and_refuses_an_unknown_metric():
    runs = sweep()
    assert not logbridge.rank_runs(runs, "eval/loss:max").lower_is_better["eval/loss"]
    with pytest.raises(logbridge.UsageError, match="choose from eval/loss"):
        logbridge.rank_runs(runs, "bleu")


def test_explain_puts_the_evidence_in_the_report():
    done = cli("inspect", "--explain", "--json", write("job.out", PRINTS))
    (source,) = json.loads(done.stdout)["sources"]
    (run,) = source["runs"]
    assert run["metrics"][0]["quote"] == "step 10 | loss >>2.31<<"
    assert run["setting_origins"]["lr"] == "printed at line 1"
    assert [entry["used"] for entry in source["account"]] == [
        {"point": 3, "counter": 3},
        {"setting": 2},
    ]
    assert not logbridge.inspect("job.out").sources[0].account


def test_on_source_gets_each_logs_runs_with_unix_times():
    seen = []
    options = Options(start_time=1_700_000_000)
    logbridge.inspect(write("job.out", PRINTS), options, on_source=lambda *args: seen.append(args))
    ((source, (run,)),) = seen
    assert source.path == "job.out"
    assert run.metrics["train/loss"].times.tolist() == [1_700_000_000] * 3


def test_follow_runs_in_a_thread_until_it_is_stopped():
    log, stop, reports = write("run.jsonl", losses([1, 2])), threading.Event(), []
    thread = threading.Thread(
        target=lambda: reports.append(logbridge.follow(log, "tensorboard", stop=stop))
    )
    thread.start()
    try:
        wait_for(board)
        write(log, losses([1, 2, 3]))
        wait_for(lambda: len(board()["run"]["train/loss"]) == 3)
    finally:
        stop.set()
        thread.join()
    assert reports[0].ok


def test_follow_ends_on_a_signal_and_gives_the_handlers_back():
    before = signal.getsignal(signal.SIGINT)
    log = write("run.jsonl", losses([1, 2]))

    def interrupt(message):
        if message.startswith("Following"):
            signal.raise_signal(signal.SIGINT)

    assert logbridge.follow(log, "tensorboard", on_message=interrupt).ok
    assert list(board()) == ["run"]
    assert signal.getsignal(signal.SIGINT) is before


def test_follow_refuses_data_in_memory():
    with pytest.raises(logbridge.UsageError, match="follow takes paths"):
        logbridge.follow(logbridge.Log("exp", {"loss": [1, 2]}), "tensorboard")


def test_list_plugins_is_what_the_command_prints():
    assert logbridge.list_plugins() == json.loads(cli("plugins", "--json").stdout)


@pytest.mark.parametrize("copy", [lambda options: options, lambda o: pickle.loads(pickle.dumps(o))])
def test_option_wins_over_a_rule_even_at_its_default_value(copy):
    write("logbridge.toml", "step_offset = 10")
    log = write("run.jsonl", losses([1, 2]))
    assert logbridge.inspect(log, copy(Options())).runs[0].first_step == 11
    assert logbridge.inspect(log, copy(Options(step_offset=0))).runs[0].first_step == 1


@pytest.mark.parametrize("path", ["/etc/passwd", "../x", "a/../../x", "C:/x", "a//b", ""])
def test_path_that_may_leave_its_run_is_told(path):
    assert not Attachment.stays_inside(path)


def test_attachment_tells_files_from_media():
    image = Attachment("images", "samples", Content.of(b""), step=3)
    assert (image.is_file, image.slot) == (False, ("images", "samples", 3, 0))
    assert Attachment("log", "log/a:b.txt", Content.of(b"")).is_file
    assert Attachment.stays_inside("log/a:b.txt")


def test_file_whose_name_windows_would_take_for_a_drive_is_kept():
    run = logbridge.Run(
        name="run", metrics={}, attachments=[Attachment("files", "a:b.txt", Content.of(b"kept"))]
    )
    assert logbridge.import_logs(run, "tensorboard", logbridge.Options(carry=["files"])).ok
    (stored,) = logbridge.read("tb_logs/run", logbridge.Options(carry=["files"]))
    assert [(each.key, each.content.read()) for each in stored.attachments] == [
        ("a:b.txt", b"kept")
    ]


def test_asking_for_a_name_that_is_not_there_leaves_a_patch_alone(monkeypatch):
    monkeypatch.setattr(logbridge, "read", None)
    assert not hasattr(logbridge, "nothing") and logbridge.read is None
