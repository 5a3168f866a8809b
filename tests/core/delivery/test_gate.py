"""What an import may delete, in each sink. Each tracker's own kinds of edit are tested with it."""

import json
import os
import shutil
import time
from pathlib import Path

import pytest

import logbridge
from helpers import actions, cli, curves, write
from lab.simulation import opened, runs_of
from logbridge import Options
from logbridge._delivery.mark import Mark

FIRST = [4.0, 3.0, 2.5, 2.25, 2.0, 1.75, 1.5, 1.25]


@pytest.fixture(params=["tensorboard", "csv", "mlflow", "wandb"])
def to(request):
    if request.param == "mlflow":
        shutil.copy(request.getfixturevalue("empty_database"), "mlflow.db")
    return request.param


def held(to, metric="train/loss"):
    sink = opened(to)
    runs = {each.name: curves(sink.read(each)) for each in runs_of(sink)}
    return {name: [value for _, value in run.get(metric, ())] for name, run in runs.items()}


def bring(to, path="out", **how):
    report = logbridge.import_logs(path, to, **how)
    return dict(zip((run.name for run in report.runs), actions(report), strict=True))


def printed(values, first=1, head=""):
    return head + "".join(f"step {n} | loss {v}\n" for n, v in enumerate(values, first))


def checkpoint(values, max_steps=1000, **results):
    folder = f"out/exp/checkpoint-{10 * len(values)}"
    history = [{"step": 10 * n, "loss": value} for n, value in enumerate(values, 1)]
    state = {"global_step": 10 * len(values), "max_steps": max_steps, "log_history": history}
    write(f"{folder}/trainer_state.json", json.dumps(state))
    if results:
        write(f"{folder}/eval_results.json", json.dumps(results))
    return Path(folder)


@pytest.mark.parametrize("path", ["out", "out/exp/train.log"])
@pytest.mark.parametrize("shared", [0, 6], ids=["other seed", "same seed"])
def test_a_rerun_at_the_same_path_is_another_run(to, path, shared):
    second = FIRST[:shared] + [value + 0.5 for value in FIRST[shared:]] + [0.5]
    write("out/exp/train.log", printed(FIRST))
    bring(to, path)
    write("out/exp/train.log", printed(second[:-1]))
    assert bring(to, path) == {"exp~2": "created"}
    write("out/exp/train.log", printed(second))
    assert bring(to, path) == {"exp~2": "appended"}
    assert held(to) == {"exp": FIRST, "exp~2": second}


@pytest.mark.parametrize("name", [None, "mine"])
def test_replace_after_a_rerun_takes_the_reruns_own_run(name):
    for values in (FIRST, [9.0, 8.0, 7.0]):
        bring("csv", write("train.log", printed(values)), options=Options(name=name))
    first, second = held("csv")
    options = Options(name=name, step_scale=2)
    assert bring("csv", "train.log", options=options, replace=True) == {second: "replaced"}
    assert held("csv")[first] == FIRST


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (
            printed(FIRST[:2], head="Namespace(lr=0.1)\n"),
            printed(FIRST, head="Namespace(lr=0.2)\n"),
        ),
        tuple(
            "time,step,loss\n"
            + "".join(f"2024-03-0{day} 09:0{n}:07,{n},0.{9 - n}\n" for n in (1, 2, 3))
            for day in (1, 5)
        ),
        tuple(
            "time,step,loss\n"
            + "".join(f"2024-03-0{day} 09:0{n}:07,{n},0.{9 - n}\n" for n in range(1, day))
            for day in (4, 8)
        ),
        tuple(printed(FIRST) + f"Final test accuracy: {figure}\n" for figure in (0.91, 0.42)),
        (printed([2.3, 5.1] + ["nan"] * 9), printed([2.4, 7.7] + ["nan"] * 9)),
        (printed([2.5, 2.4] + [2.3026] * 9), printed([2.6, 2.35] + [2.3026] * 9)),
        tuple("".join(f"step {n} | loss {9 / n}\n" for n in range(k, 9 * k, k)) for k in (10, 20)),
    ],
    ids=["settings", "clock", "clock, and longer", "result", "NaN", "stuck", "interval"],
)
def test_a_rerun_with_the_very_same_values_is_told_by(first, second):
    bring("csv", write("a.log", first))
    assert bring("csv", write("a.log", second)) == {"a~2": "created"}


@pytest.mark.parametrize("at", [0, 3, 7])
def test_an_edited_log_is_refused(to, at):
    bring(to, write("a.log", printed(FIRST)))
    edited = [*FIRST[:at], 9.5, *FIRST[at + 1 :]]
    assert bring(to, write("a.log", printed(edited))) == {"a": "refused"}
    assert held(to) == {"a": FIRST}


@pytest.mark.parametrize("is_wiped", [True, False])
@pytest.mark.parametrize(
    ("first_max", "second", "second_max"),
    [
        (1000, [4.0, 3.0, 2.75, 2.5], 1000),
        (80, [*FIRST[:6], 1.625], 80),
        (1000, [*FIRST[:6], 1.625], 2000),
        (1000, [5.0, 4.5], 1000),
    ],
    ids=["drops more than it keeps", "had ended", "other settings", "other seed"],
)
def test_a_fork_that_proves_no_resume_cuts_nothing(to, first_max, second, second_max, is_wiped):
    old = checkpoint(FIRST, first_max)
    os.utime(old / "trainer_state.json", (1e9, 1e9))
    bring(to)
    if is_wiped:
        shutil.rmtree(old)
    checkpoint(second, second_max)
    assert bring(to)["exp~2"] == "created"
    assert held(to) == {"exp": FIRST, "exp~2": second}
    assert set(bring(to).values()) == {"unchanged"}


def test_results_of_pruned_checkpoints_outlast_appends_and_rewrites(to):
    folders = [checkpoint(FIRST[:n], accuracy=n / 8) for n in (2, 4, 6)]
    bring(to)
    shutil.rmtree(folders[0])
    assert bring(to) == {"exp": "unchanged"}
    for resumed in (2.125, 2.0625):
        checkpoint([*FIRST[:4], resumed, 1.0], accuracy=resumed / 4)
        assert bring(to) == {"exp": "rewritten"}
        assert held(to, "eval/accuracy") == {"exp": [0.25, 0.5, resumed / 4]}


@pytest.mark.parametrize(
    ("head", "first", "expected"),
    [
        ("Resuming from ckpt.pt\n", 6, [*FIRST[:5], 1.625, 1.375]),
        ("Resuming from ckpt.pt\n", 9, [*FIRST, 1.625, 1.375]),
        ("", 6, FIRST),
        ("No checkpoint to resume from\n", 6, FIRST),
        ("Loaded checkpoint pretrained/base.pt\n", 6, FIRST),
    ],
)
def test_a_launch_that_overwrites_its_log_goes_on_only_if_it_says_so(to, head, first, expected):
    bring(to, write("a.log", printed(FIRST)))
    bring(to, write("a.log", printed([1.625, 1.375], first, head)))
    assert held(to) == {"a": expected} | ({"a~2": [1.625, 1.375]} if expected == FIRST else {})


@pytest.mark.parametrize("is_appended", [False, True])
def test_a_launch_that_counts_from_zero_at_another_interval_is_no_resume(is_appended):
    def launch(interval):
        rows = (f"step {n} | loss {90 / (n + 30):.4f}\n" for n in range(interval, 501, interval))
        return "Loaded checkpoint base.pt\n" + "".join(rows)

    bring("csv", write("a.log", launch(10)))
    bring("csv", write("a.log", launch(10) * is_appended + launch(50)))
    assert sorted(map(len, held("csv").values())) == [10, 50]


def test_one_last_row_cuts_no_long_run():
    values = [90 / (n + 30) for n in range(100)]
    first, late = printed(values), printed([values[19] + 0.0078125], 20)
    (run,) = logbridge.read(write("a.log", first + late))
    assert len(run.metrics["train/loss"]) == 100
    head = "Starting the job on node7\n"
    runs = logbridge.read(write("a.log", head + first + head + late))
    assert [len(run.metrics["train/loss"]) for run in runs] == [100, 1]


def test_a_history_whose_flag_moves_gets_no_second_run():
    for last in (3, 5):
        rows = [{"epoch": n, "loss": FIRST[n], "is_best": int(n == last)} for n in range(last + 1)]
        bring("csv", write("a.json", json.dumps(rows)))
    assert list(held("csv")) == ["a"]


def test_a_finished_training_that_is_launched_again_keeps_its_one_run():
    for seconds in (450.0, 0.01):
        history = [{"step": 10 * n, "loss": value} for n, value in enumerate(FIRST, 1)]
        history.append({"step": 80, "train_runtime": seconds, "train_loss": seconds / 200})
        write("out/exp/trainer_state.json", json.dumps({"global_step": 80, "log_history": history}))
        bring("csv")
    assert held("csv") == {"exp": FIRST}


def test_a_run_that_reached_the_end_which_it_stated_is_not_cut():
    bring("csv", write("a.log", printed(FIRST, head="Namespace(lr=0.1, max_steps=8)\n")))
    head = "Namespace(lr=0.1, max_steps=20)\nResuming from ckpt.pt\n"
    assert bring("csv", write("a.log", printed([1.625, 1.375], 6, head))) == {"a~2": "created"}


@pytest.mark.parametrize("replace", [False, True])
def test_a_folder_that_was_moved_aside_keeps_its_run(replace):
    checkpoint(FIRST)
    bring("csv")
    os.rename("out/exp", "out/exp_old")
    checkpoint([*FIRST[:6], 1.625, 1.375, 1.0])
    assert bring("csv", "out/exp", replace=replace) == {"exp~2": "created"}
    assert held("csv")["exp"] == FIRST


def test_a_log_that_lost_its_beginning_keeps_it_in_the_run_through_a_resume(to):
    bring(to, write("a.log", printed(FIRST[:6])))
    assert bring(to, write("a.log", text := printed(FIRST[3:], 4))) == {"a": "appended"}
    assert bring(to, write("a.log", text + printed([1.375], 7))) == {"a": "rewritten"}
    assert held(to) == {"a": [*FIRST[:6], 1.375]}


@pytest.mark.parametrize(
    ("head", "values", "runs"),
    [
        ("Namespace(lr=0.1, width=64, epochs=20, resume='a.pt', port=2)\n", [2.125, 1.875], 1),
        ("Namespace(lr=0.1, width=65, epochs=10, resume='a.pt', port=1)\n", [2.125, 1.875], 1),
        ("Namespace(lr=0.5, width=64, epochs=10, resume=None, port=1)\n", [2.125, 1.875], 2),
        ("Namespace(lr=0.1, width=32, epochs=10, resume=None, port=1)\n", [2.125, 1.875], 2),
        ("", [4.125, 3.25], 2),
    ],
    ids=["a resume", "one that says so", "lr", "width", "loss afresh"],
)
@pytest.mark.parametrize("is_joined", [False, True])
def test_a_launch_with_other_settings_or_a_fresh_loss_is_no_resume(head, values, runs, is_joined):
    first = printed(FIRST, head="Namespace(lr=0.1, width=64, epochs=10, resume=None, port=1)\n")
    second = printed(values, 5, head)
    # `--join` says that it resumed, which only a usual hyperparameter outweighs.
    runs = 1 if is_joined and "width=32" in head else runs
    logs = (
        [write("1.log", first), write("2.log", second)]
        if is_joined
        else write("1.log", first + second)
    )
    found = [
        [v for _, v in curves(run)["train/loss"]]
        for run in logbridge.read(logs, Options(join=is_joined))
    ]
    assert found == ([FIRST, values] if runs == 2 else [FIRST[:4] + values])


def test_a_launch_that_logs_other_settings_as_a_row_is_no_resume():
    def launch(rate, values, first):
        return [
            {"lr": rate, "seed": 1},
            *({"step": n, "loss": v} for n, v in enumerate(values, first)),
        ]

    for rate, runs in ((0.1, 1), (0.5, 2)):
        log = write("a.jsonl", launch(0.1, FIRST, 1) + launch(rate, [2.125, 1.875], 5))
        assert len(logbridge.read(log)) == runs


@pytest.mark.parametrize("values", [[7.0, 6.0], FIRST], ids=["another", "a copy"])
@pytest.mark.parametrize("path", ["b", "b/exp/train.log"])
def test_replace_never_takes_the_run_of_another_log(to, path, values):
    write("a/exp/train.log", printed(FIRST))
    write("b/exp/train.log", printed(values))
    bring(to, "a")
    assert "replaced" not in bring(to, path, replace=True).values()
    assert held(to)["exp"] == FIRST
    named = Options(name="exp")
    assert bring(to, "b/exp/train.log", options=named, replace=True) == {"exp": "replaced"}


@pytest.mark.parametrize("flags", [["--quiet"], ["--json"], ["--quiet", "--replace"]], ids=" ".join)
def test_each_deletion_is_printed_with_its_count(flags):
    bring("csv", write("a.log", text := printed(FIRST)))
    done = cli("import", "--to", "csv", *flags, write("a.log", text + printed([1.625], 6)))
    assert done.returncode == 0 and 'csv deleted 3 stored points of "a"' in done.stderr


@pytest.mark.parametrize("is_old_mark", [False, True])
@pytest.mark.parametrize(
    ("row", "action"),
    [
        ("a,train/loss,99,5,0.125", "rewritten"),
        ("a,train/loss,2,5,0.125", "refused"),
        ("a,note,,,odd", "refused"),
    ],
)
def test_a_row_that_a_person_added_to_the_table_stays(row, action, is_old_mark, monkeypatch):
    with monkeypatch.context() as patch:
        if is_old_mark:
            patch.setattr(Mark, "text", lambda mark: json.dumps(vars(mark) | {"written": ""}))
        bring("csv", write("a.log", text := printed(FIRST)))
    write("logbridge.csv", f"{Path('logbridge.csv').read_text()}{row}\n")
    for launch in ([1.625, 1.5], [1.6875, 1.5625]):
        text += printed(launch, 6)
        assert bring("csv", write("a.log", text)) == {"a": action}
        assert row.rpartition(",")[2] in Path("logbridge.csv").read_text()


def test_points_of_others_never_pass_for_those_of_an_abandoned_checkpoint():
    checkpoint(FIRST)
    bring("csv")
    write("logbridge.csv", Path("logbridge.csv").read_text() + "exp,train/loss,90,5,0.125\n")
    checkpoint([*FIRST[:7], 1.125])
    assert bring("csv") == {"exp": "refused"} and held("csv") == {"exp": [*FIRST, 0.125]}


def test_a_carried_file_that_a_person_changed_is_not_overwritten():
    options = Options(carry="log")
    bring("tensorboard", write("a.log", text := printed(FIRST)), options=options)
    copy = write("tb_logs/a/_files/log/a.log", text + "# it diverges here\n")
    for more in (printed([1.0], 9), printed([1.625], 6)):
        assert bring("tensorboard", write("a.log", text + more), options=options) == {
            "a": "refused"
        }
    assert "diverges" in copy.read_text()


@pytest.fixture
def in_zone(monkeypatch):
    def move(zone):
        monkeypatch.setenv("TZ", zone)
        time.tzset()

    yield move
    monkeypatch.undo()
    time.tzset()


def dated(*days):
    return "time,step,loss\n" + "".join(
        f"2024-03-{day} 09:00:00,{day},0.{99 - day}\n" for day in days
    )


@pytest.mark.skipif(not hasattr(time, "tzset"), reason="changes the process's time zone")
@pytest.mark.parametrize("is_old_mark", [False, True])
def test_times_stay_in_the_zone_of_the_first_import(to, in_zone, is_old_mark, monkeypatch):
    in_zone("EST5EDT,M3.2.0,M11.1.0")
    days = [8, 9, 11] if is_old_mark else [8, 9]
    with monkeypatch.context() as patch:
        if is_old_mark:
            patch.setattr(Mark, "text", lambda m: json.dumps(vars(m) | {"written": "", "zone": []}))
        bring(to, write("a.csv", dated(*days)))
    in_zone("JST-9")
    assert bring(to, "a.csv") == {"a": "unchanged"}
    assert bring(to, write("a.csv", dated(8, 9, 11, 12))) == {"a": "appended"}
    assert logbridge.verify("a.csv", to).ok
    assert bring(to, "a.csv", replace=True) == {"a": "replaced"}
    sink = opened(to)
    times = sink.read(*runs_of(sink)).metrics["train/loss"].times
    # Summer time began on the tenth.
    assert [time.gmtime(each).tm_hour for each in times] == [14, 14, 13, 13]


def test_after_an_upgrade_a_log_is_read_once(to, monkeypatch):
    write("out/a.log", printed(FIRST))
    bring(to)
    monkeypatch.setattr(logbridge._plugins, "_built_in_code", lambda: "newer")
    reports = [logbridge.import_logs("out", to) for _ in range(2)]
    assert [(each.sources[0].read, *actions(each)) for each in reports] == [
        (True, "unchanged"),
        (False, "unchanged"),
    ]
    assert logbridge.verify("out", to).ok


def test_an_event_file_that_was_restored_is_not_taken_for_a_cut_off_rewrite():
    bring("tensorboard", write("a.log", text := printed(FIRST)))
    (file,) = Path("tb_logs/a").iterdir()
    backup = file.read_bytes()
    bring("tensorboard", write("a.log", text := text + printed([1.625], 6)))
    file.write_bytes(backup)
    assert bring("tensorboard", "a.log") == {"a": "unchanged"}
    assert bring("tensorboard", write("a.log", text + printed([1.875], 5))) == {"a": "refused"}
    assert file.read_bytes() == backup
