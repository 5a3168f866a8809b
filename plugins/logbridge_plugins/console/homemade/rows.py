"""Turns the chosen lines into rows: one counter for all, and one key for one kind of line."""

from __future__ import annotations

import heapq
from collections.abc import Iterator

from logbridge import Facts, Item, Restart, Source
from logbridge.syntax import duration, key_kind
from logbridge_plugins.console.homemade.axis import Axis
from logbridge_plugins.console.homemade.choice import Choice
from logbridge_plugins.console.homemade.shapes import is_evaluation
from logbridge_plugins.console.homemade.survey import Kind, Record, Survey

_SIZES = {"": 1.0, "M": 1e6, "B": 1e9, "G": 1e9, "KB": 1e3, "MB": 1e6, "GB": 1e9}
_SIZES |= {"KiB": 2.0**10, "MiB": 2.0**20, "GiB": 2.0**30}


def items(survey: Survey, choice: Choice, source: Source) -> Iterator[Item]:
    axis = Axis(survey, choice.main)
    if axis.length:
        yield Facts(epoch_length=axis.length)
    if axis.inferred:
        yield Facts(steps_inferred=axis.inferred)
    resumes = list(survey.resumes)[::-1]
    streams = [
        _rows(kind, names, axis, source)
        for kind, names in _names(choice.curves, source).items()
        if names
    ]
    for record, values in heapq.merge(*streams, key=lambda row: row[0].position):
        while resumes and resumes[-1] < record.position:
            resumes.pop()
            yield Restart()
        yield record.line.row(None, values)
    if axis.unplaced:
        source.leave_out("lines after a resume, before its first step", axis.unplaced)
    taken = {key for kind in choice.curves for key in kind.keys}
    for kind in choice.summaries:
        shape, numbers = kind.shape, kind.records[0].numbers
        yield kind.records[0].line.row(None, {})  # A summary takes the line and time of a row.
        yield Facts(summary={_final(key, taken): numbers[at] for key, at in shape.values.items()})


def _final(key: str, taken: set[str]) -> str:
    """A bare `accuracy` would be named as one of training."""
    speaks = is_evaluation(key) or key.lower().startswith(("final", "best"))
    return key if speaks and key not in taken else f"final {key}"


def _rows(
    kind: Kind, names: dict[str, str], axis: Axis, source: Source
) -> Iterator[tuple[Record, dict[str, float]]]:
    counters = axis.counters_for(kind)
    first_units: dict[str, str] = {}
    # A bar goes on showing the last evaluation, all through the next epoch.
    lingering = {k: 0.0 for k in names if kind.on_bar and (is_evaluation(k) or "_epoch" in k)}
    place, clashes, before = None, [], kind.records[0]
    for record in kind.records:
        if (values := counters(record)) is None:
            continue
        if values == place and record.numbers != before.numbers:
            clashes.append(record.line.number)
        place, before = dict(values), record
        values |= {f"{name} count": record.counted(name) or 0 for name in kind.lengths}
        for key, at in record.shape.values.items():
            value = record.numbers[at]
            if key not in names or (not kind.evaluates and lingering.get(key) == value):
                continue
            if key in lingering:
                lingering[key] = value
            unit = record.shape.units.get(key, "")
            if unit != (first := first_units.setdefault(key, unit)):
                value *= _ratio(unit, first)
            values[names[key]] = value
        yield record, values
    # The host warns where this is the rule; here it may be an evaluation that is worded alike.
    if kind.counter and 1 < len(clashes) < len(kind.records) / 5:
        source.warn(
            f"{len(clashes)} lines, the first line {clashes[0]}, give other values for the step of "
            "the line before, and replace them; if they are another curve, use -o pattern.line"
        )


def _ratio(unit: str, wanted: str) -> float:
    """A curve stays in its first unit when `900ms` is followed by `1.2s`."""
    if unit in _SIZES and wanted in _SIZES:
        return _SIZES[unit] / _SIZES[wanted]
    seconds, wanted_seconds = duration(f"1{unit}"), duration(f"1{wanted}")
    return seconds / wanted_seconds if seconds and wanted_seconds else 1.0


def _names(kinds: list[Kind], source: Source) -> dict[Kind, dict[str, str]]:
    """Batch loss and epoch mean may both be `loss`, and must not share a curve."""
    owners: dict[str, Kind] = {}
    copies: dict[str, int] = {}
    names: dict[Kind, dict[str, str]] = {}
    for kind in kinds:
        names[kind], moved = {}, []
        for key in kind.keys:
            name = key
            owner = owners.get(_folded(key))
            if owner and not (key_kind(key) == "clock" and "elapsed" in key.lower()):
                name = stem = _qualified(key, kind, owner)
                while _folded(name) in owners:
                    copies[stem] = copies.get(stem, 1) + 1
                    name = f"{stem}_{copies[stem]}"
                moved.append(key)
            owners.setdefault(_folded(name), kind)
            names[kind][key] = name
        if moved:
            first, other = owners[_folded(moved[0])].records[0].line, kind.records[0].line
            renames = ", ".join(f'"{key}" is "{names[kind][key]}"' for key in moved[:3])
            source.warn(
                f"lines like line {other.number} use keys of lines like line {first.number}, "
                f"and get curves of their own: {renames}; --rename names them"
            )
    return names


def _folded(key: str) -> str:
    """`Val loss` and `Val Loss` would get one name."""
    return key.lower() if is_evaluation(key) else key


def _qualified(key: str, kind: Kind, owner: Kind) -> str:
    words = [word for word in kind.shape.label.split() if word not in owner.shape.label.split()]
    if owner.counter and not kind.counter and kind.epochs:
        return f"{key}_epoch"
    return "_".join([key, *words[:2]]) if words else key
