"""How much of each kind the trackers' own readers find, under the ledger's names."""

import json
import re
from collections import Counter
from itertools import pairwise

from judges import shown_by, sync
from wandb_stand_in import StandIn

_SDK_FILES = ("config.yaml", "wandb-summary.json")


def counted_by(tracker, where):
    if tracker == "wandb":
        with StandIn() as server:
            sync(where, server)
            return on_server(server)
    counts = Counter()
    for run in shown_by(tracker, where):
        counts["points"] += sum(map(len, run.points.values()))
        for (kind, _, _), values in run.media.items():
            counts[kind] += len(values) if kind != "pr_curves" else len(values) // 6 // 127
            counts["table rows"] += sum(len(rows) - 1 for rows in values if kind == "tables")
        if tracker == "mlflow":
            shown = sum(len(v) * (2 if k[0] == "images" else 1) for k, v in run.media.items())
            counts["files"] += len(run.files) - shown
    return +counts


def on_server(server):
    counts = Counter()
    for run in server.runs.values():
        named, in_tables = set(), set()
        # An x axis gives the steps of the copy, unless it starts again or most rows share a step.
        axis = [row["iteration"] for row in run.rows if "iteration" in row]
        starts_again = any(now == 0 < before for before, now in pairwise(axis))
        is_axis = "iteration" in json.dumps(run.config["_wandb"]["value"].get("m"))
        is_curve = not is_axis or starts_again or 2 * len({*axis}) <= len(axis)
        counts["points"] += len(axis) * is_curve
        for key, cell in (item for row in run.rows for item in row.items()):
            if key.startswith("_") or key == "iteration":
                continue
            if isinstance(cell, dict) and cell["_type"] != "molecule-file":
                named |= set(re.findall(r'"(media/[^"]+)"', json.dumps(cell)))
            if isinstance(cell, dict) and cell["_type"] == "table-file":
                files, name = server.artifact_files(cell["artifact_path"])
                counts["table rows"] += len(json.loads(files.pop(name))["data"])
                in_tables |= files.keys()
            counts.update(_in_cell(cell))
        has_labels = any("class_labels" in key for key in run.config["_wandb"]["value"])
        counts["files"] += len({*run.contents, *in_tables} - named - {*_SDK_FILES}) + has_labels
        counts["system samples"] += len(run.events)
        counts["artifacts"] += sum(kind != "run_table" for _, kind, _ in run.artifacts)
    return +counts


def _in_cell(cell):
    if not isinstance(cell, dict):
        return {{bool: "other values", str: "text"}.get(type(cell), "points"): 1}
    kind = {
        "histogram": "histograms",
        "table-file": "tables",
        "html-file": "text",
        "html": "text",
        "audio-file": "audio",
        "audio": "audio",
        "molecule-file": "molecule cells",
        "video-file": "videos",
        "videos": "videos",
    }.get(cell["_type"], "images")
    counts = Counter({kind: cell.get("count", 1)})
    for overlay in ("masks", "boxes"):
        layers = cell.get(f"all_{overlay}") or [cell.get(overlay)]
        counts[overlay] += sum(len(each or ()) for each in layers)
    return counts
