"""Names the trainings in a list of them by their own fields."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

from logbridge import _vocabulary as words
from logbridge._parsing.times import parse_date
from logbridge._plan.documents.blocks import NumberedRunKey, Record, RunKey, all_are, fields_of


def names(records: list[Record]) -> Sequence[str]:
    fields = fields_of(records)
    keys = label_keys(fields, len(records))
    if not keys:
        return [NumberedRunKey(position) for position in range(len(records))]
    labels = ["/".join(map(str, each)) for each in zip(*(fields[key] for key in keys), strict=True)]
    # A chart's series are called `loss` and `val`, and are of one run.
    are_series = all(words.key_kind(name) or words.split_of(name) for name in labels)
    return labels if are_series else list(map(RunKey, labels))


def label_keys(fields: dict[str, list[Any]], count: int) -> list[str]:
    """The fields that tell trainings apart: a name, or as many as it takes of model, fold, seed."""
    usable = [
        key
        for key, values in fields.items()
        if len(values) == count and (all_are(values, str) or all_are(values, int))
        if words.names_a_run(key) or (type(values[0]) is str and _is_a_name(values[0]))
    ]
    label: list[str] = []
    distinct = 1
    for key in sorted(usable, key=lambda key: not words.names_a_run(key)):
        if len(set(fields[key])) == count:
            return [key]
    for key in usable:
        combinations = set(zip(*(fields[each] for each in (*label, key)), strict=True))
        if len(combinations) > distinct:
            label, distinct = [*label, key], len(combinations)
    return label if distinct == count else []


def _is_a_name(text: str) -> bool:
    return len(text) <= 60 and not re.search(r"[/\\]", text) and not parse_date(text, False)
