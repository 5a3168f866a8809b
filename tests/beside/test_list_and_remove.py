import json
from pathlib import Path

import pytest

import logbridge
from helpers import actions, cli, losses, write


def two_batches(destination):
    first = destination.imports(write("kept.jsonl", losses([1, 2, 3])))
    for seed in (1, 2):
        write(f"sweep/seed{seed}.jsonl", losses([1, 2, 3], scale=seed + 1))
    return first, destination.imports("sweep", name="tpyo")


def test_list_gives_each_runs_id_source_batch_and_status(destination):
    first, second = two_batches(destination)
    listed = json.loads(cli("list", "--to", destination.to, "--json").stdout)["runs"]
    assert [(run["name"], run["batch"]) for run in listed] == [
        ("kept", first.batch), ("tpyo/seed1", second.batch), ("tpyo/seed2", second.batch),
    ]  # fmt: skip
    assert [run["id"] for run in listed] == [r.outcomes[0].id for r in first.runs + second.runs]
    assert listed[0]["source"] == str(Path("kept.jsonl").absolute())
    assert {(run["status"], run["superseded"]) for run in listed} == {("finished", False)}
    again = destination.imports("sweep", name="tpyo")
    assert [run.outcomes[0].id for run in again.runs] == [run["id"] for run in listed[1:]]


def test_last_import_is_undone_and_can_be_done_again(destination):
    two_batches(destination)
    # Neither growing nor replacing a run makes it one of the last batch.
    destination.imports(write("kept.jsonl", losses([1, 2, 3, 4])))
    destination.imports("kept.jsonl", replace=True)
    done = cli("remove", "--to", destination.to, "--last", "--yes")
    assert done.returncode == 0 and "Removed 2 runs." in done.stdout
    assert destination.names() == ["kept"] and destination.verifies("kept.jsonl")
    assert actions(destination.imports("sweep", name="tpyo")) == ["created", "created"]
    assert destination.verifies("sweep", name="tpyo")


@pytest.mark.parametrize(
    ("flags", "answer", "left", "status"),
    [([], "y\n", 1, 0), ([], "n\n", 3, 0), ([], "", 3, 1), (["--dry-run"], "y\n", 3, 0)],
)
def test_it_lists_the_runs_and_asks(tracker_named, flags, answer, left, status):
    two_batches(board := tracker_named("tensorboard"))
    done = cli("remove", "--to", board.to, "tpyo/*", *flags, input=answer)
    assert "tpyo/seed2" in done.stdout and "kept" not in done.stdout
    assert (len(board.names()), done.returncode) == (left, status)


def test_runs_are_chosen_in_just_one_way(tracker_named):
    first, _ = two_batches(table := tracker_named("csv"))
    assert cli("remove", "--to", "csv", "--yes").returncode == 2
    assert cli("remove", "--to", "csv", "--yes", "--last", "kept").returncode == 2
    assert not logbridge.remove_runs("csv", batch="20200101").ok
    assert logbridge.remove_runs("csv", batch=first.batch).ok
    assert table.names() == ["tpyo/seed1", "tpyo/seed2"]
    assert "kept" not in Path("logbridge.csv").read_text()


def test_live_run_is_neither_listed_nor_removed(tracker):
    tracker.logs_live({"loss": [1, 2]})
    assert tracker.names() == []
    result = logbridge.remove_runs(tracker.to, ["live", "*"], force=True)
    assert not result.ok and not result.runs
    assert tracker.steps("live") == {"loss": [1, 2]}


def add_by_others(destination, run_id):
    if destination.name == "tensorboard":
        destination.logs_live({"bleu": [1]}, run_id)
    elif destination.name == "mlflow":
        destination.client().log_metric(run_id, "bleu", 1.0)
    elif destination.name == "wandb":
        (folder,) = Path("wandb").glob(f"*{run_id}")
        write(folder / "files/notes.txt", "mine")
    else:
        with open("logbridge.csv", "a") as table:
            table.write(f"{run_id},bleu,1,0,1.0\n")


def test_run_that_others_added_to_stays_unless_forced(destination):
    _, second = two_batches(destination)
    add_by_others(destination, second.runs[0].outcomes[0].id)
    done = cli("remove", "--to", destination.to, "--last", "--yes")
    assert done.returncode == 1 and "--force" in done.stderr
    assert destination.names() == ["kept", "tpyo/seed1"]
    assert logbridge.remove_runs(destination.to, last=True, force=True).ok
    assert destination.names() == ["kept"]
    if destination.name == "tensorboard":
        assert destination.steps("tpyo") == {("bleu", "seed1"): [1]}


@pytest.mark.parametrize(
    "edit",
    [
        lambda client, run: client.set_tag(run, "mlflow.note.content", "best so far"),
        lambda client, run: client.set_tag(run, "stage", "production"),
        lambda client, run: client.log_param(run, "gpu", "A100"),
        lambda client, run: client.update_run(run, name="the good one"),
        lambda client, run: client.log_metric(run, "train/loss", 0.5, step=9),
    ],
)
def test_what_people_did_in_mlflow_stops_it(tracker_named, edit):
    database = tracker_named("mlflow")
    report = database.imports(write("run.jsonl", losses([1, 2])), tags={"team": "a"})
    assert logbridge.remove_runs(database.to, "run", dry_run=True).ok
    edit(database.client(), report.runs[0].outcomes[0].id)
    assert [run.action for run in logbridge.remove_runs(database.to, "run").runs] == ["refused"]


def test_metrics_that_into_added_stop_it(tracker):
    tracker.imports(write("run.jsonl", losses([1, 2])))
    assert logbridge.import_logs(write("e.csv", "step,bleu\n1,3\n2,4\n"), tracker.to, into="run").ok
    (run,) = logbridge.remove_runs(tracker.to, "run").runs
    assert run.action == "refused" and "bleu" in run.message


def test_run_that_grew_while_the_user_thought_stays(tracker_named):
    board = tracker_named("tensorboard")
    board.imports(write("run.jsonl", losses([1, 2])))

    def confirm(_):
        return board.imports(write("run.jsonl", losses([1, 2, 3]))).ok

    assert not logbridge.remove_runs(board.to, "run", confirm=confirm).ok
    assert board.names() == ["run"]


def test_superseded_runs_are_marked_and_removed(destination):
    write("job/train.jsonl", losses(range(1, 30)))
    write("job/eval.jsonl", [{"step": n, "val_loss": 2 / n} for n in (10, 20, 29)])
    destination.imports("job", apart=True)
    assert len(destination.names()) == 2
    assert logbridge.remove_runs(destination.to, superseded=True).runs == []
    destination.imports("job")
    runs = logbridge.list_runs(destination.to).runs
    assert sorted(run.superseded for run in runs) == [False, True]
    assert logbridge.remove_runs(destination.to, superseded=True).ok
    assert destination.names() == [run.name for run in runs if not run.superseded]
    assert destination.verifies("job")


def test_carried_files_go_with_their_run_and_other_runs_below_it_stay(tracker_named):
    board = tracker_named("tensorboard")
    board.imports(write("a.jsonl", losses([1, 2])), carry="log")
    board.imports(write("b.jsonl", losses([1, 2], scale=3)), name="a/b")
    assert logbridge.remove_runs(board.to, "a").ok
    assert [path.name for path in Path("tb/a").iterdir()] == ["b"]
