"""Each tracker to each, judged by the trackers' own readers."""

import functools
import json
from collections import Counter
from pathlib import Path

import pytest

import logbridge
from helpers import actions, curves
from judges import shown_by
from team_runs import FILES, LOSS, ODD_FILES, TABLE, clip

TRACKERS = ("tensorboard", "mlflow", "wandb")
# By source, what the ledger must count.
COUNTS = {
    "tensorboard": {"runs": 3, "parents": 1, "images": 6, "histograms": 4, "text": 3, "audio": 2},
    "mlflow": {"projects": 2, "runs": 4, "parents": 2, "notes": 1, "images": 6, "files": 12},
    "wandb": {"projects": 2, "groups": 2, "job types": 2, "images": 12, "text": 4, "files": 6},
}
shown_once = functools.cache(shown_by)


def trials(runs):
    found = [run for run in runs if "Loss/train" in run.points]
    assert len(found) == 2
    return sorted(found, key=lambda run: run.points["Loss/train"])


def held_in(where):
    """What logbridge reads, less the names that tell runs of one name apart."""
    options = logbridge.Options(carry="all", names="original")
    return Counter(
        json.dumps(
            [
                curves(run),
                [run.status, run.notes],
                sorted(
                    [a.kind, a.key, str(a.step), a.index, a.caption, a.content.read().hex()]
                    for a in run.attachments
                    if a.kind != "log"
                ),
            ],
            sort_keys=True,
        )
        for run in logbridge.read(where, options)
    )


def file_states(folder):
    files = (path for path in Path(folder).rglob("*") if path.suffix != ".lock")
    return {
        path: (path.stat().st_mtime_ns, path.stat().st_size) for path in files if path.is_file()
    }


def check_media(before, after, to):
    """Each is in the tracker's own form where it has one, and else a file."""
    for (kind, key, step), values in before.media.items():
        if kind == "tables" and step is None:
            key = key.removesuffix(".json")
        if to == "mlflow" and kind == "tables":
            path = f"{key}.json" if step is None else f"media/tables/{key}/step_{step}.json"
            assert after.media[kind, path, None] == values == [TABLE]
        elif to == "mlflow" and kind != "images":
            stored = [after.files[p] for p in after.files if p.startswith(f"media/{kind}/{key}/")]
            counted = [sum(json.loads(each)["counts"]) for each in stored if kind == "histograms"]
            assert (counted or stored) == values
        elif step is not None or to == "tensorboard":
            assert sorted(after.media[kind, key, step or 0]) == sorted(values)


def check_structure(origin, to, runs):
    first, second = trials(runs)
    if to == "tensorboard":
        folders = {"tensorboard": "sweep/trial", "mlflow": "vision/sweep/trial-"}
        assert first.name.startswith(folders.get(origin, "vision/trial-"))
        assert first.name != second.name
    elif origin == "tensorboard":
        assert (first.name, first.parent or first.group) == ("trial", "sweep")
        assert (second.name, second.group) == ("other/trial", "other")
    else:
        (other,) = (run for run in runs if run.project != "vision")
        assert (other.name, other.status, other.project[:3]) == ("trial", "failed", "nlp")
        for run in (first, second):
            assert (run.name, run.project, run.status) == ("trial", "vision", "finished")
            assert (run.parent if origin == to == "mlflow" else run.group) == "sweep"
            assert run.job_type == ("train" if origin == "wandb" else "")
            assert ("best" if origin == "wandb" else "team=a") in run.tags
        assert "Why we swept" in [run.notes for run in runs]


@pytest.mark.slow
@pytest.mark.parametrize("to", TRACKERS)
@pytest.mark.parametrize("origin", TRACKERS)
def test_a_team_moves_there_and_back(origin, to, source, empty):
    there, back = empty(to, "there"), empty(origin, "back")
    report = logbridge.migrate(source(origin), f"{to}={there}")
    assert report.ok and set(actions(report)) == {"created", "matches"}
    arrived = {entry.kind: entry.arrived for entry in report.ledger}
    assert arrived.items() >= (COUNTS[origin] | {"tables": 2}).items()
    left = {entry.kind: entry.left for entry in report.ledger if entry.left}
    assert not left

    before, after = shown_once(origin, source(origin)), shown_by(to, there)
    assert len(after) == len(before)
    check_structure(origin, to, after)
    for number, (old, new) in enumerate(zip(trials(before), trials(after), strict=True)):
        assert new.points == {"Loss/train": [(step, loss + number) for step, loss in LOSS]}
        assert len(old.media) >= 4 and (
            origin == "mlflow" or old.media["audio", "clip", 10] == [clip()]
        )
        check_media(old, new, to)
        assert origin == "tensorboard" or new.files.items() >= FILES.items()
        assert origin != "mlflow" or {*new.files.values()} >= {*ODD_FILES.values()}

    written = file_states("there")
    again = logbridge.migrate(source(origin), f"{to}={there}")
    assert set(actions(again)) == {"unchanged", "matches"} and again.ledger == report.ledger
    assert logbridge.verify(source(origin), f"{to}={there}").ok
    assert file_states("there") == written

    home = logbridge.migrate(there, f"{origin}={back}")
    assert home.ok and held_in(back) == held_in(source(origin))
    assert {e.kind: e.arrived for e in home.ledger}.items() >= COUNTS[origin].items()
    if origin != "wandb" or to == "mlflow":
        returned = shown_by(origin, back)
        assert [run.media for run in trials(returned)] == [run.media for run in trials(before)]
    if origin != "tensorboard":
        configs = [[r.config for r in logbridge.read(each)] for each in (source(origin), back)]
        assert all(
            json.dumps(c, sort_keys=True) in json.dumps(configs[1], sort_keys=True)
            for c in configs[0]
        )
