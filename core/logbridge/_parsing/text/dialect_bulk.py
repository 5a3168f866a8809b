"""The fast path for a dialect that only declares `line`: its numbers are read by shape, in bulk."""

from __future__ import annotations

import re
from collections.abc import Mapping
from itertools import accumulate

import numpy as np

from logbridge._parsing.streams import Role, Stream, merged
from logbridge._parsing.text.account import Account, UnderKey
from logbridge._parsing.text.fields import LineLayout, Named
from logbridge._parsing.text.pairs import Slot, slots
from logbridge._parsing.text.scan import Scan, Shape
from logbridge._parsing.text.statements import read_shape


def layout_of(shape: Shape, match: re.Match[str], renames: Mapping[str, str]) -> LineLayout | None:
    """None if the lines must be read one by one."""
    parts = shape.parts()
    starts = [0, *accumulate(map(len, parts))]
    token_at = {(starts[at], starts[at + 1]): at // 2 for at in range(1, len(parts), 2)}
    layout = LineLayout(split=match.groupdict().get("split") or "")
    for group, role in (("step", Role.STEP), ("epoch", Role.EPOCH)):
        if match.groupdict().get(group):
            if (token := token_at.get(match.span(group))) is None:
                return None
            layout.fields.append(Named(group, role, Slot("", ((token, 1.0),), None, "", "", "")))
    skipped = sum(start < match.end() for start in starts[1:-1:2])
    if starts[2 * skipped] > match.end():
        return None
    rest = [parts[2 * skipped][match.end() - starts[2 * skipped] :], *parts[2 * skipped + 1 :]]
    values: dict[str, Named] = {}
    for slot in slots(rest):
        if key := renames.get(slot.key, slot.key):
            key = f"{layout.split} {key}".lstrip()
            if key == next(iter(values), None):
                return None
            terms = tuple((token + skipped, factor) for token, factor in slot.terms)
            values[key] = Named(key, Role.VALUE, slot._replace(terms=terms, total=None, unit=""))
    layout.fields += values.values()
    return layout if values else None


def read_bulk(scan: Scan, account: Account) -> Stream | None:
    """The lines of the shapes that have a `layout`."""
    streams = []
    for shape in scan.shapes:
        if shape.layout is not None:
            stream = read_shape(scan, shape, scan.positions[shape.index], shape.layout, account)
            fields = list(stream.counts)
            for each in stream.values:
                account.note(each, "it stands for no measurement")
                if not (measured := np.asarray(scan.is_measured(each.key, each.values))).all():
                    each = each.only(np.broadcast_to(measured, len(each.at)))
                account.note(each, UnderKey(each.key))
                fields += [each] if len(each.at) else []
            streams.append(Stream(stream.at, fields))
    return merged(streams) if streams else None
