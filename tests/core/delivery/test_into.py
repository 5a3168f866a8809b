import json
from pathlib import Path

import pytest

import logbridge
from helpers import actions, cli, curves, losses, write

STORES = {"tensorboard": "tb_logs", "wandb": "wandb", "mlflow=sqlite:///mlflow.db": "mlflow.db"}


def scores(steps, scale=1.0):
    return write("eval.jsonl", [{"step": step, "bleu": scale * step} for step in steps])


@pytest.fixture(params=STORES)
def to(request):
    logbridge.import_logs(write("main.jsonl", losses([1, 3, 7])), request.param)
    return request.param


def into(to, log, run="main", **options):
    return logbridge.import_logs(log, to, logbridge.Options(**options), into=run)


def stored(to):
    (run,) = logbridge.read(STORES[to])
    return curves(run)


def test_added_metrics_grow_in_any_order_and_outlive_a_rewrite(to):
    assert actions(logbridge.verify(scores([3]), to, into="main")) == ["differs"]
    assert actions(logbridge.import_logs(scores([3]), to, into="main", dry_run=True)) == [
        "appended"
    ]
    assert "bleu" not in stored(to)
    done = [into(to, scores(steps)) for steps in ([3], [3], [3, 7], [3, 7, 1])]
    assert [actions(each)[0] for each in done] == ["appended", "unchanged", "appended", "appended"]
    assert logbridge.verify("main.jsonl", to).ok
    assert actions(logbridge.import_logs("main.jsonl", to)) == ["unchanged"]

    assert logbridge.import_logs(write("main.jsonl", losses([1, 3, 7, 15])), to).ok
    resumed = write("main.jsonl", [*losses([1, 3, 7, 15]), *losses([7], 2)])
    assert actions(logbridge.import_logs(resumed, to)) == ["rewritten"]
    assert stored(to) == {
        "train/loss": [(1, 0.5), (3, 0.25), (7, 0.25)],
        "bleu": [(1, 1.0), (3, 3.0), (7, 7.0)],
    }
    assert logbridge.verify("eval.jsonl", to, into="main").ok and logbridge.verify(resumed, to).ok
    assert actions(into(to, "eval.jsonl")) == ["unchanged"]


def test_a_name_that_is_taken_or_values_that_changed_are_refused(to):
    into(to, scores([1, 3]))
    before = stored(to)
    for report, cause in [
        (into(to, write("other.jsonl", losses([9]))), "already has train/loss"),
        (into(to, scores([1, 3, 7], 2)), "step 1: 1 stored, 2 in this log"),
        (into(to, scores([7])), "step 1: 1 stored, nothing in this log"),
        (
            logbridge.import_logs(
                write("main.jsonl", [*losses([1, 3, 7]), *losses([8], bleu=1)]), to
            ),
            "--into gave the run bleu",
        ),
    ]:
        (outcome,) = report.runs[0].outcomes
        assert outcome.action == "refused"
        assert cause in outcome.message and "--rename" in outcome.message
    assert stored(to) == before
    assert into(to, "other.jsonl", rename={"*": "later/*"}).ok


@pytest.mark.parametrize("to", STORES)
def test_a_run_that_is_not_there_is_not_made(to):
    (outcome,) = into(to, scores([1]), "nope").runs[0].outcomes
    assert (outcome.action, outcome.message[:22]) == ("failed", 'there is no run "nope"')
    assert not Path(STORES[to]).exists()


def test_what_into_does_not_go_with():
    log = scores([1])
    assert cli("import", "--to", "csv", "--into", "a", "--replace", log).returncode == 2
    assert cli("import", "--to", "csv", "--into", "a", "--follow", log).returncode == 2
    done = cli("import", "--to", "csv", "--into", "a", "--json", log)
    assert not json.loads(done.stdout)["ok"] and "takes no --into" in done.stderr
