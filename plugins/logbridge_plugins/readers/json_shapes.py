"""The ways in which one JSON document holds a table."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import zip_longest
from typing import Any, NamedTuple

from logbridge.syntax import key_kind

_INDEX = r"(?:(?:epoch|step|iter|iteration|round)[_ -]?)?(\d{1,18})"


class Rows(NamedTuple):
    rows: list[tuple[int | None, dict[str, Any]]]
    settings: dict[str, Any]
    others: dict[str, int]
    """Lists beside the rows, with their lengths."""

    def sample(self) -> Iterator[dict[str, Any]]:
        return (row for _, row in self.rows)


class Lists(NamedTuple):
    lists: dict[str, list[Any]]
    steps: dict[str, list[Any]] | None
    settings: dict[str, Any]

    def sample(self) -> Iterator[dict[str, Any]]:
        rows = zip_longest(*self.lists.values())
        return (dict(zip(self.lists, row, strict=True)) for row in rows)


def shape_of(document: Any, depth: int = 3) -> Rows | Lists | None:
    if _is_rows(document):
        return Rows([(None, row) for row in document if row], {}, {})
    if not isinstance(document, dict) or not document or not depth:
        return None
    columns, data = document.get("columns"), document.get("data")
    if _is_list_of(columns, str) and _is_list_of(data, list):  # pandas: orient="split"
        rows = (dict(zip(document["columns"], row, strict=False)) for row in document["data"])
        index = document.get("index")
        labels = index if isinstance(index, list) else []
        return _indexed([(str(label), row or {}) for label, row in zip_longest(labels, rows)])
    if "schema" in document and _is_rows(data):  # pandas: orient="table"
        return _indexed([(str(row.pop("index", "")), row) for row in map(dict, document["data"])])
    if _is_index(document) and _is_list_of(list(document.values()), dict):  # orient="index"
        return _indexed(list(document.items()))
    if all(map(_is_index, document.values())) and not _is_list_of(
        list(next(iter(document.values())).values()), dict
    ):
        by_label: dict[str, dict[str, Any]] = {}  # pandas: orient="columns"
        for key, cells in document.items():
            for label, cell in cells.items():
                by_label.setdefault(label, {})[key] = cell
        return _indexed(sorted(by_label.items(), key=lambda pair: (len(pair[0]), pair[0])))
    return _rows_under_keys(document) or _lists(document) or _wrapped(document, depth)


def is_counter(key: str) -> bool:
    return key_kind(key) in ("step", "count", "epoch")


def _is_list_of(value: Any, kind: type) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(item, kind) for item in value)


def _is_rows(value: Any) -> bool:
    return _is_list_of(value, dict)


def _is_index(value: Any) -> bool:
    return (
        isinstance(value, dict)
        and bool(value)
        and all(re.fullmatch(_INDEX, key, re.I) for key in value)
    )


def _has_counter(rows: list[dict[str, Any]]) -> bool:
    return any(is_counter(key) for row in rows[:50] for key in row)


def _indexed(pairs: list[tuple[str, dict[str, Any]]]) -> Rows:
    """The labels are the steps, unless a field counts them."""
    labels = [re.fullmatch(_INDEX, label, re.I) for label, _ in pairs]
    steps = [int(label[1]) if label else None for label in labels]
    rows = [row for _, row in pairs]
    if _has_counter(rows) or None in steps or steps == list(range(len(steps))):
        steps = [None] * len(rows)
    return Rows(list(zip(steps, rows, strict=True)), {}, {})


def _rows_under_keys(document: dict[str, Any]) -> Rows | Lists | None:
    tables = {key: value for key, value in document.items() if _is_rows(value)}
    counted = {key: rows for key, rows in tables.items() if _has_counter(rows)} or tables
    if not counted:
        return None
    settings = {key: value for key, value in document.items() if not isinstance(value, list)}
    others = {k: len(v) for k, v in document.items() if isinstance(v, list) and k not in counted}
    if len(counted) == 1:
        return Rows([(None, row) for rows in counted.values() for row in rows], settings, others)
    if not any(map(_has_counter, counted.values())):
        lists = {
            f"{name}/{key}": [row.get(key) for row in rows]
            for name, rows in counted.items()
            for key in rows[0]
        }
        return Lists(lists, None, settings)
    # As in {"train": [...], "val": [...]}: the name of the list tells its metrics apart.
    prefixed: list[tuple[int | None, dict[str, Any]]] = [
        (None, {key if is_counter(key) else f"{name}/{key}": value for key, value in row.items()})
        for name, rows in counted.items()
        for row in rows
    ]
    return Rows(prefixed, settings, others)


def _lists(document: dict[str, Any]) -> Lists | None:
    found = Lists({}, {}, {})
    _gather(document, "", found, 3)
    if not found.lists:
        return None
    return found if found.steps else found._replace(steps=None)


def _gather(document: dict[str, Any], prefix: str, found: Lists, depth: int) -> None:
    for key, value in document.items():
        name = prefix + key
        if isinstance(value, dict) and depth and key not in ("config", "args", "params", "hparams"):
            # Keras keeps its lists under "history", which is no part of their names.
            _gather(
                value, prefix if key in ("history", "metrics") else name + "/", found, depth - 1
            )
        elif _is_pairs(value) and found.steps is not None:
            found.steps[name], found.lists[name] = map(list, zip(*value, strict=True))
        elif isinstance(value, list) and any(isinstance(item, int | float | str) for item in value):
            found.lists[name] = value
        elif value != []:
            found.settings[name.replace("/", ".")] = value


def _is_pairs(value: Any) -> bool:
    return _is_list_of(value, list) and all(
        len(pair) == 2 and type(pair[0]) is int and abs(pair[0]) < 2**63 for pair in value
    )


def _wrapped(document: dict[str, Any], depth: int) -> Rows | Lists | None:
    for key, value in document.items():
        if isinstance(value, dict) and (shape := shape_of(value, depth - 1)):
            around = {name: other for name, other in document.items() if name != key}
            return shape._replace(settings=around | shape.settings)
    return None
