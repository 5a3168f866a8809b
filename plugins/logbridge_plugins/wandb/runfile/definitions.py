"""What `define_metric` leaves in a run's config."""

from __future__ import annotations

from typing import Any

from logbridge_plugins.wandb.runfile.messages import Record


def declared(internal: Any) -> list[Any]:
    """The `MetricRecord`s in `_wandb.m`, which spells their fields by number.

    1 is the name, 2 the glob, 5 the axis's position in the list, 6 and 7 the switches that are on.
    """
    listed = internal.get("m") if isinstance(internal, dict) else None
    entries = [m if isinstance(m, dict) else {} for m in listed] if isinstance(listed, list) else []
    names = dict(enumerate((str(m.get("1") or "").replace("\\.", ".") for m in entries), 1))
    records = []
    for name, entry in zip(names.values(), entries, strict=True):
        metric = Record().metric
        metric.name, metric.glob_name = name, "" if name else str(entry.get("2") or "")
        metric.step_metric = names.get(entry["5"], "") if type(entry.get("5")) is int else ""
        metric.goal = entry["8"] if entry.get("8") in (1, 2) else 0
        for switches, on in ((metric.options, entry.get("6")), (metric.summary, entry.get("7"))):
            for switch in switches.DESCRIPTOR.fields:
                if isinstance(on, list) and switch.number in on:
                    setattr(switches, switch.name, True)
        records.append(metric)
    return records


def declared_axes(internal: Any) -> dict[str, str]:
    """By metric name or glob, the key of its x axis."""
    with_axis = (each for each in declared(internal) if each.step_metric)
    return {each.name or each.glob_name: each.step_metric for each in with_axis}
