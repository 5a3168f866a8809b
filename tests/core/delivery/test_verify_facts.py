"""`verify` on a run's settings, status, start and end."""

import json
import os
from pathlib import Path

import pytest

import logbridge
from helpers import actions, cli, write
from logbridge import Options
from logbridge._report import Difference, Outcome, RunReport, SourceReport

START = 1_700_000_000
SINKS = ["tensorboard", "wandb"]
# Its first line holds the run's facts, and the rest are rows.
READER = """
import json, logbridge
class Stated(logbridge.Reader):
    name = "stated"
    def detect(self, source): return source.name.endswith(".stated")
    def parts(self, source): return {"id": "run"}
    def read(self, source):
        facts, *rows = map(json.loads, source.lines())
        yield logbridge.Facts(**facts)
        for row in rows:
            yield logbridge.Row(row["step"], {"loss": row["loss"]}, time=row["time"])
@logbridge.hookimpl
def logbridge_readers(): return [Stated()]
"""


def log(times=(0, 10), **facts):
    rows = [{"step": n, "loss": 1 / (n + 2), "time": START + at} for n, at in enumerate(times)]
    return write("run.stated", [facts, *rows])


def options():
    return Options(plugins=[str(write("stated.py", READER))])


def imports(path, to=SINKS, **how):
    (action,) = set(actions(logbridge.import_logs(path, to, options(), **how)))
    return action


def differences(path, to=SINKS):
    """Those that every sink agrees on."""
    outcomes = logbridge.verify(path, to, options()).runs[0].outcomes
    found = [[(d.key or d.field, d.logged, d.stored) for d in o.differences] for o in outcomes]
    assert all(each == found[0] for each in found)
    assert {o.action for o in outcomes} == {"differs" if found[0] else "matches"}
    return found[0]


@pytest.mark.parametrize(
    ("changed", "difference"),
    [
        ({"config": {"lr": 0.2}}, ("lr", 0.2, 0.1)),
        ({"config": {"warmup": True}}, ("warmup", True, 1)),
        ({"status": "failed"}, ("status", "failed", "finished")),
        ({"start": START - 7}, ("start", START - 7, START - 5.5)),
        ({"end": START + 12}, ("end", START + 12, START + 20.5)),
    ],
)
def test_a_fact_that_differs_is_given_with_both_values(changed, difference):
    facts = {"config": {"lr": 0.1, "warmup": 1}, "start": START - 5.5, "end": START + 20.5}
    imports(log(**facts))
    assert differences(log(**facts)) == []
    assert differences(log(**facts | changed)) == [difference]


def test_a_run_that_grew_and_ended_matches():
    imports(log(config={"lr": 0.1}, status="running"))
    assert differences("run.stated") == []
    assert imports(log((0, 10, 20.7), config={"lr": 0.1}, status="killed")) == "appended"
    assert differences("run.stated") == []


def test_a_run_with_no_metrics_and_no_clock_matches_after_its_file_is_touched():
    os.utime(log((), config={"lr": 0.1}), (START, START))
    assert imports("run.stated") == "created"
    assert differences(log((), config={"lr": 0.1})) == []


def test_an_appended_row_from_before_the_start_is_no_difference():
    imports(log())
    assert imports(log((0, 10, -3.4, 20))) == "appended"
    assert differences("run.stated") == []


def test_an_end_that_moved_on_with_no_new_point_is_no_difference():
    imports(log(end=START + 11))
    imports(log(end=START + 60))
    assert differences("run.stated") == []


def test_settings_that_an_append_kept_differ_until_replace():
    imports(log(config={"lr": 0.1}))
    assert imports(log((0, 10, 20), config={"lr": 0.2})) == "appended"
    assert differences("run.stated") == [("lr", 0.2, 0.1)]
    assert imports("run.stated", replace=True) == "replaced"
    assert differences("run.stated") == []


def test_text_and_json_name_what_differs():
    imports(log(config={"lr": 0.1, "prompt": "x" * 500 + "a"}), "tensorboard")
    config = {"lr": 0.2, "prompt": "x" * 500 + "b", "seed": 1}
    command = "verify", "--plugin", "stated.py", "--to", "tensorboard", "run.stated"
    log(config=config, status="failed", start=START - 1)
    done = cli(*command)
    assert done.returncode == 1
    assert done.stdout.splitlines()[-6:] == [
        "    setting lr: 0.2 in the log, 0.1 stored",
        f'    setting prompt: ...{"x" * 40}b" in the log, ...{"x" * 40}a" stored',
        "    setting seed: 1 in the log, nothing stored",
        "    status: failed in the log, finished stored",
        "    start: 2023-11-14 22:13:19.000 UTC in the log, 2023-11-14 22:13:20.000 UTC stored",
        "    an import leaves a stored setting as it is; --replace takes the log's",
    ]
    (outcome,) = json.loads(cli(*command, "--json").stdout)["sources"][0]["runs"][0]["outcomes"]
    missing = {"field": "config", "key": "seed", "logged": 1, "stored": None, "missing": True}
    assert outcome["differences"][2] == missing
    assert [(each["metric"], each["matching"]) for each in outcome["comparisons"]] == [
        ("train/loss", 2)
    ]


def test_a_sink_that_reads_back_only_points_is_asked_for_no_more():
    assert imports(log(config={"lr": 0.1}, status="failed"), "csv") == "created"
    assert differences(log(config={"lr": 0.2}), "csv") == []


def test_a_run_that_logbridge_did_not_make_is_compared_by_its_points_alone():
    imports(log(config={"lr": 0.1}), "tensorboard")
    (file,) = Path("tb_logs").rglob("*tfevents*")
    file.rename(file.with_name("events.out.tfevents.1700000000.host"))
    assert differences(log(config={"lr": 0.2}, status="failed"), "tensorboard") == []


def test_nan_inside_a_setting_is_valid_json():
    outcome = Outcome(sink="any", destination="", action="differs")
    outcome.differences = [Difference(field="config", stored=[{"clip": float("nan")}])]
    source = SourceReport(path="run.jsonl", runs=[RunReport(name="run", outcomes=[outcome])])
    report = logbridge.Report(sources=[source])
    assert '[{"clip": "nan"}]' in json.dumps(report.to_dict(), allow_nan=False)


def test_a_closing_figure_that_was_imported_as_a_point_matches():
    rows = [{"step": step, "loss": 0.5, "time": START + step} for step in (0, 1)]
    write("stated.py", READER.replace('"loss": row["loss"]', '"loss": row["loss"], **row["more"]'))
    write("run.stated", [{}, rows[0] | {"more": {}}, rows[1] | {"more": {"test/acc": 0.75}}])
    assert logbridge.import_logs("run.stated", SINKS, Options(plugins=["stated.py"])).ok
    last = "        yield logbridge.Facts(summary={'test/acc': 0.75})\n@logbridge.hookimpl"
    later = Options(plugins=[str(write("later.py", READER.replace("@logbridge.hookimpl", last)))])
    assert [list(run.summary) for run in logbridge.read("run.stated", later)] == [["test/acc"]]
    assert actions(logbridge.verify("run.stated", SINKS, later)) == ["matches"] * 2


@pytest.mark.parametrize(("stored", "action"), [(START + 50, "matches"), (START - 50, "differs")])
def test_a_later_run_of_a_log_may_be_stored_with_a_start_since_the_first_run(stored, action):
    def two_runs(second_start):
        rows = [{"step": n % 30, "loss": 1 / (n % 30 + 1), "time": START + n} for n in range(60)]
        for row in rows[30:]:
            row["time"] += 100
        opening = [{"step": 0, "time": second_start}] if second_start else []
        return write("run.jsonl", rows[:30] + opening + rows[30:])

    assert actions(logbridge.import_logs(two_runs(stored), "tensorboard")) == ["created"] * 2
    assert actions(logbridge.verify(two_runs(None), "tensorboard")) == ["matches", action]
