"""Tables among other lines: finds the header that names each row's cells."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from logbridge import _vocabulary as words
from logbridge._model import Ints
from logbridge._parsing.numbers import ABSENT
from logbridge._parsing.streams import Role, Stream
from logbridge._parsing.text.fields import LineLayout, Named, counter_in, unused_key
from logbridge._parsing.text.pairs import Slot
from logbridge._parsing.text.scan import Scan, Shape
from logbridge._parsing.text.tokens import NUMBER
from logbridge._source.source import Source
from logbridge._vocabulary import with_split

_BOX = "|│┃║"
_NUMBER_CELL = r"(?:\w+\()?\0(?: ?/ ?\0)?(?: ?[A-Za-z%]{1,3})?\)?\*?"
_BOXED_PAIR = rf"[{_BOX}] *([^\0{_BOX}]*[^\W\d][^\0{_BOX}]*?) *[{_BOX}] *\0%? *[{_BOX}]"
_CELL = r"\S+(?:(?<=[\0\d]) +(?:m?s|%|[KMG]i?B)(?!\S))?"
# As in `0.31  <- best` and `0.31 *saved*`, which only some of a table's rows have.
_REMARK = r" +(?:[<(\[*]|[^\0-\x7f\w│┃║])[^\0|│┃║]{0,30}$"
_NO_VALUE = {*ABSENT, "no log", "...", "*"}
# A rule, an empty line or another table's header may stand between a header and its first row.
LINES_ABOVE = 4
_MOST_HEADERS = 20


@dataclass
class TableRow:
    """The cells of one shape of line."""

    separator: str
    cells: list[str]
    """With a mark in place of each number."""
    ends: list[int]
    """The column at which each cell of the first line ends."""


def boxed_key(parts: Sequence[str]) -> str:
    """The key of a line such as `| loss | 0.31 |`."""
    if parts[0][:1] not in _BOX or len(parts) > 7:
        return ""
    found = re.fullmatch(_BOXED_PAIR, "".join(parts[:-2]) + NUMBER + parts[-1])
    return found[1] if found and len(parts) > 1 else ""


def with_counters_of_boxes(streams: list[Stream], scan: Scan, source: Source) -> list[Stream]:
    """A box of such lines is one record, so each of its lines gets the box's counters."""
    shapes = [
        s.index for s in scan.shapes if s.width and s.text[:1] in _BOX and boxed_key(s.parts())
    ]
    if not shapes:
        return streams
    in_box = np.isin(scan.shape_of, shapes)
    ruled = [shape.index for shape in scan.shapes if shape.text[:1] not in _BOX]
    box_of = np.cumsum(np.isin(scan.shape_of, ruled))
    counters = [each for stream in streams if in_box[stream.at[0]] for each in stream.counts]
    counted = np.isin(box_of, np.concatenate([box_of[:0], *(box_of[c.at] for c in counters)]))
    is_cut = in_box & (box_of == box_of[-1]) & ~counted & bool(counters)
    if is_cut.any() and not source.growing:
        source.skip("the last box is cut short", line=int(scan.lines[is_cut][0]))
    found = []
    for stream in streams:
        if in_box[stream.at[0]] and stream.values:
            if is_cut[stream.at].all():
                continue
            stream, own = stream.only(~is_cut[stream.at]), []
            for counter in counters:
                at = np.searchsorted(box_of[counter.at], box_of[stream.at])
                at = at.clip(max=len(counter.at) - 1)
                if (same := box_of[counter.at[at]] == box_of[stream.at]).any():
                    own.append(counter.only(at[same], stream.at[same]))
            stream = replace(stream, fields=[*own, *stream.fields])
        found.append(stream)
    return found


def as_row(parts: Sequence[str]) -> TableRow | None:
    """The line's cells, if they are numbers but for a label or two."""
    if len(parts) < 5:
        return None
    outline = re.sub(_REMARK, "", NUMBER.join(parts[::2]))
    separator = next((s for s in (*_BOX, "\t", ",", ";") if s in outline), " ")
    cells = _cells(outline, separator)
    numbers = [cell for cell in cells if NUMBER in cell]
    labels = [cell for cell in cells if NUMBER not in cell and cell.lower() not in _NO_VALUE]
    if (
        len(numbers) < 2
        or len(labels) > 2
        or not all(re.fullmatch(_NUMBER_CELL, n) for n in numbers)
    ):
        return None
    if any(re.search(r"[:=]$|^[\[(#]", label) for label in labels) or len(labels) >= len(numbers):
        return None
    return TableRow(separator, cells, [cell.end() for cell in re.finditer(_CELL, "".join(parts))])


def under_headers(
    scan: Scan, shape: Shape, row: TableRow, known: set[int]
) -> Iterator[tuple[Ints, Ints, list[str]]]:
    """The shape's messages by the header above them: positions, the header's, and its names.

    `known` gathers the shapes that have served as headers, since a table has rows of many shapes.
    """
    at = scan.positions[shape.index]
    above = np.unique(scan.shape_of[(at[:, None] - np.arange(1, LINES_ABOVE + 1)).clip(0)])
    fitting = {}
    for index in {*above.tolist(), *known}:
        if names := _names(scan.shapes[index], shape, row):
            fitting[index] = names
    if not fitting:
        return
    known.update(fitting)
    # Two tables may take turns, with as many columns each.
    counts = row.cells[0].count(NUMBER) == 2
    fitting = {
        i: names for i, names in fitting.items() if bool(counter_in(names[0])) >= counts
    } or fitting
    headers = np.sort(np.concatenate([scan.positions[index] for index in fitting]))
    latest = np.searchsorted(headers, at) - 1
    # Bars go to stderr, so a header in one, or of one, may come after its rows.
    latest = (
        latest.clip(0) if shape.on_bar or scan.shapes[scan.shape_of[headers[0]]].on_bar else latest
    )
    for index, names in fitting.items():
        if (own := (latest >= 0) & (scan.shape_of[headers[latest]] == index)).any():
            yield at[own], scan.positions[index], names


def likely_headers(scan: Scan) -> set[int]:
    """Those that name results or counters in columns. A capture may have lost them elsewhere."""
    wordy = (
        shape for shape in scan.shapes if shape.width == 2 * shape.on_bar and "  " in shape.text
    )
    names = {shape.index: re.split(r"\s{2,}", shape.text[:4000]) for shape in wordy}
    found = (i for i, each in names.items() if len(each) > 3 and any(map(words.key_kind, each)))
    return set(islice(found, _MOST_HEADERS))


def row_layout(row: TableRow, names: Sequence[str], slots: Sequence[Slot]) -> LineLayout:
    labels = [c for c in row.cells if NUMBER not in c and c.lower() not in {*_NO_VALUE, "all"}]
    layout = LineLayout(label=" ".join(labels), split=words.split_word(" ".join(labels)))
    group = "".join(f"{label}/" for label in labels if not words.split_word(label))
    by_token = {slot.terms[0][0]: slot for slot in slots}
    token, taken = 0, set[str]()
    for cell, name in zip(row.cells, names, strict=True):
        if NUMBER in cell and (slot := by_token.get(token)):
            if counter := counter_in(name):
                role = Role.EPOCH if words.key_kind(counter) == "epoch" else Role.STEP
                layout.fields.append(Named(counter, role, slot))
            elif name == "index" and any(map(counter_in, names)):
                layout.fields.append(Named("a table's index", Role.UNREAD, slot))
            else:
                taken.add(key := unused_key(with_split(group + name, layout.split), taken))
                layout.fields.append(Named(key, Role.VALUE, slot))
        token += cell.count(NUMBER)
    return layout


def _cells(text: str, separator: str) -> list[str]:
    if separator == " ":
        return [" ".join(cell.split()) for cell in re.findall(_CELL, text)]
    return [cell.strip() for cell in text.strip().strip(separator).split(separator)]


def _names(header: Shape, shape: Shape, row: TableRow) -> list[str] | None:
    """The header's names, if it has one for each of the row's cells."""
    text = header.text
    if header.width > 2 * header.on_bar or not re.search(r"[^\W\d]", text) or len(text) > 4000:
        return None
    if row.separator != " " and (
        mark := next((s for s in (*_BOX, row.separator) if s in text), "")
    ):
        ways = [_cells(text, mark)]
    else:
        ways = [re.split(r"\s{2,}|\t", text), text.split()]
        known = any(map(words.key_kind, ways[1])) and not re.search(r"[.:,!]( |$)", text)
        if len(ways[0]) < 2 and not known:
            return None
        if len(ways[0]) < len(row.cells) < len(ways[1]) and len(ways[0]) > 1:
            ways.append(_aligned(header, shape, row))
    # A printed DataFrame has no name over its index.
    ways += [["index", *names] for names in ways]
    names = next((names for names in ways if len(names) == len(row.cells)), None)
    if names is None or (counter_in(names[0]) and NUMBER not in row.cells[0]):
        return None
    if not all(names[1:]):
        return None
    return [re.sub(r"^\w+\((?!.*\))|^([^(]*)\)$", r"\1", name) or "index" for name in names]


def _aligned(header: Shape, shape: Shape, row: TableRow) -> list[str]:
    """Join the header's words by the cell under them, for names such as `train acc`."""

    def indent(each: Shape) -> int:
        message = each.first[each.prefix.end :]
        return len(message) - len(message.lstrip())

    ends = np.array(row.ends) + indent(shape) - indent(header)
    names = [""] * len(ends)
    for word in re.finditer(r"\S+", header.text):
        cell = min(int(np.searchsorted(ends, word.start(), "right")), len(ends) - 1)
        names[cell] = f"{names[cell]} {word[0]}".strip()
    return names
