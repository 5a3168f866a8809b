"""What each tracker's own reader shows of its runs, in one form."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections import defaultdict
from dataclasses import dataclass, field
from fnmatch import fnmatch
from pathlib import Path

from wandb_stand_in import KEY, StandIn


@dataclass
class Shown:
    name: str
    project: str = ""
    parent: str = ""
    group: str = ""
    job_type: str = ""
    status: str = ""
    notes: str = ""
    tags: list = field(default_factory=list)
    points: dict = field(default_factory=dict)
    files: dict = field(default_factory=dict)
    media: dict = field(default_factory=lambda: defaultdict(list))
    """By kind, key and step: bytes, a histogram's count, or a table's rows."""


def shown_by(tracker, where):
    return {"tensorboard": _tensorboard, "mlflow": _mlflow, "wandb": _synced}[tracker](where)


def _files_in(folder):
    found = (path for path in Path(folder).rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in found}


def _tensorboard(logdir):
    from tensorboard.backend.event_processing.plugin_event_multiplexer import EventMultiplexer
    from tensorboard.util.tensor_util import make_ndarray

    board = EventMultiplexer(size_guidance={"tensors": 0}).AddRunsFromDirectory(str(logdir))
    runs = []
    for name, tags in sorted(board.Reload().Runs().items()):
        runs.append(run := Shown(name, files=_files_in(Path(logdir, name, "_files"))))
        for tag in set(tags["tensors"]) - {"logbridge"}:
            plugin = board.SummaryMetadata(name, tag).plugin_data.plugin_name
            for event in board.Tensors(name, tag) if plugin != "hparams" else ():
                value, step = make_ndarray(event.tensor_proto), event.step
                if plugin == "scalars":
                    run.points.setdefault(tag, []).append((step, float(value)))
                elif plugin == "histograms":
                    run.media[plugin, tag, step].append(value[:, 2].sum())
                elif plugin == "text" and value.ndim == 2:
                    run.media["tables", tag, step].append([[c.decode() for c in r] for r in value])
                else:
                    value = value.reshape(-1)
                    run.media[plugin, tag, step] += list(value[2 * (plugin == "images") :])
    return runs


def _mlflow(uri):
    import mlflow

    client, runs = mlflow.MlflowClient(str(uri) if "://" in str(uri) else f"sqlite:///{uri}"), []
    for experiment in client.search_experiments():
        for stored in client.search_runs([experiment.experiment_id]):
            info, tags = stored.info, stored.data.tags
            run = Shown(info.run_name, experiment.name, status=info.status.lower())
            if parent := tags.get("mlflow.parentRunId"):
                parent = client.get_run(parent).info
                run.parent = parent.run_name if parent.lifecycle_stage == "active" else "deleted"
            run.group, run.job_type = tags.get("group", ""), tags.get("job_type", "")
            run.notes = tags.get("mlflow.note.content", "")
            run.tags = sorted(f"{key}={text}".rstrip("=") for key, text in tags.items())
            for key in stored.data.metrics:
                history = client.get_metric_history(info.run_id, key)
                run.points[key] = sorted((point.step, point.value) for point in history)
            with tempfile.TemporaryDirectory() as folder:
                if client.list_artifacts(info.run_id):
                    run.files = _files_in(client.download_artifacts(info.run_id, "", folder))
            for path, content in run.files.items() if "mlflow.loggedImages" in tags else ():
                if image := re.fullmatch(r"(images/(.+)[+%]step.(\d+).timestamp.\d+.+)\.png", path):
                    assert any(image[1] + f"{mark}compressed.webp" in run.files for mark in "+%")
                    key = re.sub("[~#]", "/", image[2])
                    run.media["images", key, int(image[3])].append(content)
            for table in json.loads(tags.get("mlflow.loggedArtifacts", "[]")):
                run.media["tables", table["path"], None].append(_rows(run.files[table["path"]]))
            runs.append(run)
    return runs


def _synced(folder):
    with StandIn() as server:
        sync(folder, server)
        return on_server(server)


def sync(folder, server):
    """From a copy, since `wandb sync` marks what it has sent."""
    login = {"WANDB_BASE_URL": server.url, "WANDB_API_KEY": KEY, "WANDB_MODE": "online"}
    with tempfile.TemporaryDirectory() as scratch:
        copy = shutil.copytree(folder, Path(scratch, "wandb"), ignore_dangling_symlinks=True)
        homes = ("WANDB_CONFIG_DIR", "WANDB_CACHE_DIR", "WANDB_DATA_DIR", "NETRC")
        env = os.environ | login | dict.fromkeys(homes, os.path.join(scratch, "home"))
        command = [sys.executable, "-m", "wandb", "sync", "--yes", str(copy)]
        subprocess.run(command, env=env, cwd=scratch, stdin=subprocess.DEVNULL, timeout=120)


def on_server(server):
    runs = []
    for stored in server.runs.values():
        run = Shown(stored.name, stored.project, status=stored.state, files=dict(stored.contents))
        run.group, run.job_type, run.notes = stored.group, stored.job_type, stored.notes
        run.tags = sorted(stored.tags)
        for row in stored.rows:
            step = row.get("iteration", row["_step"])
            for key, cell in row.items():
                if isinstance(cell, dict | str):
                    kind, values = _cell(cell, run.files)
                    run.media[kind, key, step] += values
                elif not key.startswith("_") and key != "iteration":
                    run.points.setdefault(key, []).append((step, cell))
        runs.append(run)
    return runs


def _cell(cell, files):
    if isinstance(cell, str):
        return "text", [cell.encode()]
    if cell["_type"] == "histogram":
        assert len(cell["bins"]) == len(cell["values"]) + 1 <= 513
        return "histograms", [sum(cell["values"])]
    contents = [files[path] for path in cell.get("filenames") or [cell["path"]]]
    if cell["_type"] == "table-file":
        return "tables", list(map(_rows, contents))
    return {"audio-file": "audio", "html-file": "text"}.get(cell["_type"], "images"), contents


def _rows(content):
    table = json.loads(content)
    return [table["columns"], *table["data"]]


# By run, then by chart and x axis, the value at each step.


def tensorboard_charts(logdir="tb"):
    """A chart is a tag. Keras gives each run a line for `train`, and one for `validation`."""
    charts = defaultdict(dict)
    for run in _tensorboard(logdir):
        name, _, part = run.name.partition("/")
        charts[name] |= {(tag, part): dict(points) for tag, points in run.points.items()}
    return charts


def mlflow_charts(database="mlflow.db"):
    runs = _mlflow(Path(database).absolute())
    return {run.name: {(key, ""): dict(run.points[key]) for key in run.points} for run in runs}


def wandb_charts(folder="wandb"):
    with StandIn() as server:
        sync(folder, server)
        return {run.name: _wandb_charts(run) for run in server.runs.values()}


def _wandb_charts(run):
    # The SDK numbers the fields: 1 is a metric's name, 2 a glob, and 5 the position of its axis.
    defined = run.config.get("_wandb", {}).get("value", {}).get("m", [])
    axes = {d.get("1") or d["2"]: defined[d["5"] - 1]["1"] for d in defined if "5" in d}
    charts = defaultdict(dict)
    for row in run.rows:
        for key in (key for key in row if not key.startswith("_") and key not in axes.values()):
            axis = next((axes[pattern] for pattern in axes if fnmatch(key, pattern)), "")
            charts[key, axis][row[axis or "_step"]] = row[key]
    return charts
