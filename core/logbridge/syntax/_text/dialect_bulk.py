"""The fast path for a dialect that only declares `line`: its numbers are read by shape, in bulk."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from itertools import accumulate

import numpy as np
from numpy.typing import ArrayLike

from logbridge._model import Floats, Ints
from logbridge.syntax._text.account import Account, UnderKey
from logbridge.syntax._text.fields import Field, Layout, Role
from logbridge.syntax._text.group_lines import read_shape
from logbridge.syntax._text.pairs import Slot, slots
from logbridge.syntax._text.rows import RANK, STEP, RowCollector
from logbridge.syntax._text.scan import Scan, Shape, padded


@dataclass
class Bulk:
    """The shapes that a dialect leaves to be read at the end."""

    is_measured: Callable[[str, Floats], ArrayLike]
    layouts: dict[Shape, Layout] = field(default_factory=dict)


def layout_of(shape: Shape, match: re.Match[str], renames: Mapping[str, str]) -> Layout | None:
    """None if the lines must be read one by one."""
    parts = shape.parts()
    starts = [0, *accumulate(map(len, parts))]
    token_at = {(starts[at], starts[at + 1]): at // 2 for at in range(1, len(parts), 2)}
    layout = Layout(split=match.groupdict().get("split") or "")
    for group, role in (("step", Role.STEP), ("epoch", Role.EPOCH)):
        if match.groupdict().get(group):
            if (token := token_at.get(match.span(group))) is None:
                return None
            layout.fields.append(Field(group, role, Slot("", ((token, 1.0),), None, "", "", "")))
    skipped = sum(start < match.end() for start in starts[1:-1:2])
    if starts[2 * skipped] > match.end():
        return None
    rest = [parts[2 * skipped][match.end() - starts[2 * skipped] :], *parts[2 * skipped + 1 :]]
    values: dict[str, Field] = {}
    for slot in slots(rest):
        if key := renames.get(slot.key, slot.key):
            key = f"{layout.split} {key}".lstrip()
            if key == next(iter(values), None):
                return None
            terms = tuple((token + skipped, factor) for token, factor in slot.terms)
            values[key] = Field(key, Role.VALUE, slot._replace(terms=terms, total=None, unit=""))
    layout.fields += values.values()
    return layout if values else None


def add_dialect_rows(
    scan: Scan, bulk: Bulk, rows: RowCollector, account: Account
) -> tuple[Ints, Floats, Floats, set[str]]:
    """Return the positions of the lines, their steps and epochs or NaN, and their keys."""
    counts = {Role.STEP: np.full(len(scan), np.nan), Role.EPOCH: np.full(len(scan), np.nan)}
    keys: set[str] = set()
    for shape, layout in bulk.layouts.items():
        for series in read_shape(scan, shape, scan.positions[shape.index], layout, account).series:
            if series.role in counts:
                counts[series.role][series.at] = series.values
                continue
            account.note(series, "it stands for no measurement")
            if not (measured := np.asarray(bulk.is_measured(series.key, series.values))).all():
                series = series.only(np.broadcast_to(measured, len(series.at)))
            rows.add(series.key, series.at, series.values)
            account.note(series, UnderKey(series.key))
            keys.add(series.key)
    at = np.flatnonzero(np.isin(scan.shape_of, [shape.index for shape in bulk.layouts]))
    steps, epochs = counts[Role.STEP][at], counts[Role.EPOCH][at]
    rows.add_counter(STEP, at, steps)
    rows.add_counter("epoch", at, epochs)
    if scan.ranks:
        rows.add_counter(RANK, at, padded(scan.ranks, len(scan))[at])
    return at, steps, epochs, keys
