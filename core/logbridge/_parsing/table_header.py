"""Finds a table's separator and header among titles, comments, units and fences."""

from __future__ import annotations

import csv
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import takewhile

import numpy as np

from logbridge import _limits
from logbridge._errors import LogbridgeError
from logbridge._parsing.numbers import ABSENT, number
from logbridge._sequences import counts
from logbridge._vocabulary import is_result, key_kind

SAMPLE_LINES = 80
_DELIMITERS = (",", ";", "\t", "|", " ")
_HEADER_CANDIDATES = 30
_TITLE_LINES = 4
_SEPARATED_NUMBER = re.compile(
    r"\s*[-+]?\d[\d.,'’ \xa0\u202f]{0,40}(?:[eE][-+]?\d+)?%?\s*"
).fullmatch
_UNIT = r"[\[(].*[\])]|[-–%#]+|[mµun]?s|sec|seconds|min|h|[kmg]i?b|n/?a|units?|count|\w+/s|:?-+:?"


@dataclass(frozen=True)
class Header:
    delimiter: str
    names: list[str]
    index: int
    """Its position among the lines."""
    made_up: bool = False
    """The table has none, and `index` is that of the line above its rows."""
    may_be_two_columns: bool = False
    """It is one column of decimal commas, but what stands before them counts as steps do."""


def split(line: str, delimiter: str) -> list[str]:
    """Raises `csv.Error` if a quoted cell is still open at the end."""
    if delimiter == " ":
        return line.split()
    if delimiter == "|":
        line = line.strip().removeprefix("|").removesuffix("|")
    if '"' not in line:
        return line.split(delimiter)
    if len(line) > csv.field_size_limit():
        csv.field_size_limit(_limits.LINE_BYTES)
    try:
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True, strict=True))
    except csv.Error:
        if line.count('"') % 2:
            raise
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))


def is_filler(line: str) -> bool:
    """An empty row, a comment, a code fence or a Markdown rule."""
    return not line.strip(' \t,;|"-:+=\0\xa0') or line.lstrip().startswith(
        ("# ", "##", "```", "~~~")
    )


def is_units(cells: Sequence[str]) -> bool:
    filled = [cell.strip().lower() for cell in cells if cell.strip()]
    return 2 * sum(map(bool, map(re.compile(_UNIT).fullmatch, filled))) > len(filled)


def has_number(cells: Sequence[str]) -> bool:
    # Dates and labels come first, and are slow to rule out.
    return any(map(_is_number, reversed(cells)))


def header_names(cells: Sequence[str]) -> list[str]:
    names = [cell.strip().strip("`").removeprefix("**").removesuffix("**") for cell in cells]
    while names and not names[-1]:
        names.pop()
    return names


def find_header(lines: Sequence[str]) -> Header | None:
    """The line of names under which most of the following lines fit."""
    lines = list(takewhile(lambda line: not line.startswith("Traceback ("), lines))
    stated = next((line for line in lines[:1] if re.fullmatch(r'"?sep=."?[,;\t]*', line, re.I)), "")
    filled = [at for at, line in enumerate(lines) if not is_filler(line)]
    found = []
    for delimiter in [stated.lstrip('"')[4]] if stated else _DELIMITERS:
        if delimiter != "," and not any(delimiter in line for line in lines[:_HEADER_CANDIDATES]):
            continue
        rows = [_cells(line, delimiter) for line in lines]
        numeric = [has_number(cells) for cells in rows]
        if not any(numeric) or (
            delimiter == " " and not any(map(_is_all_numbers, filter(None, rows)))
        ):
            continue
        data = [at for at in filled if numeric[at] or not is_units(rows[at])]
        for at in range(bool(stated), min(len(lines), _HEADER_CANDIDATES)):
            # numpy's savetxt writes the header as a comment.
            names = header_names(_cells(re.sub(r"^# ", "", lines[at]), delimiter))
            named = [name for name in names if name]
            if not named or 2 * sum(map(_is_number, named)) >= len(named) or is_units(named):
                continue
            if len(named) == 1 and re.match(r"\d[\d.]*[,;]", named[0]):
                continue
            if numeric[at] and (
                len(named) < 4 or not _is_number(named[-1]) or _is_number(names[0])
            ):
                continue
            below = [row for row in data if row > at and lines[row] != lines[at]]
            fitting = [row for row in below if numeric[row] and _fits(rows[row], len(names))]
            if (
                fitting
                and _enough(fitting, below, rows, delimiter)
                and not _recurs(lines[at], lines)
            ):
                rank = len(fitting), len(named), not is_filler(lines[at]), -at
                found.append((rank, Header(delimiter, names, at)))
    if not found:
        return None
    best = max(found, key=lambda entry: entry[0])[1]
    # A relaunch may have written a wider header, under which more of the lines fit.
    for at in range(best.index):
        names, row = (_cells(line, best.delimiter) for line in lines[at : at + 2])
        names = header_names(names)
        if is_another_header(names, best.names) and has_number(row) and _fits(row, len(names)):
            return Header(best.delimiter, names, at)
    return best


def without_header(lines: Sequence[str], given: str | None, file_name: str) -> Header | None:
    """For lines that are numbers throughout. `given` are the user's names, with commas between."""
    filled = [at for at, line in enumerate(lines) if not is_filler(line)]
    # A title may stand above the rows.
    starts = (at for at in filled[:_TITLE_LINES] if re.match(r'[\s"]*[-+.]?\d', lines[at]))
    if (first := next(starts, None)) is None:
        return None
    # Words set in columns are a printed table's header, which the console reader understands.
    if any(re.search(r"\S {2,}\S", lines[at]) for at in filled if at < first):
        return None
    body = [lines[at] for at in filled if at >= first]
    above = lines[first - 1].strip() if first else ""
    if not given and _is_column_of_decimal_commas(above, body):
        return Header(";", [above], first - 1, may_be_two_columns=_counts_before_comma(body))
    for delimiter in (*(d for d in ("\t", ";", ",", " ") if d in lines[first].strip()), ","):
        rows = [_cells(line, delimiter) for line in body]
        width = max(len(header_names(row)) for row in rows[:-1] or rows)
        fitting = [
            row
            for row in rows
            if _fits(row, width) and all(_is_number(c) or c.strip().lower() in ABSENT for c in row)
        ]
        if len(fitting) > 1 and len(fitting) >= len(rows) - 1 and fitting[0] is rows[0]:
            names = [f"column_{at}" for at in range(1, width + 1)]
            if given:
                names = [name.strip() for name in given.split(",")]
            elif len(names) == 1:
                names = [file_name]
            if len(names) != width:
                raise LogbridgeError(f"columns={given} has {len(names)} names for {width} columns")
            return Header(delimiter, names, first - 1, made_up=True)
    return None


def _is_column_of_decimal_commas(name: str, body: Sequence[str]) -> bool:
    """A spreadsheet saves one such column with no separator at all, so it looks like two."""
    if not is_result(name) or "," in name:
        return False
    return all(re.fullmatch(r"-?\d+(?:,\d+)?", line) for line in body)


def _counts_before_comma(body: Sequence[str]) -> bool:
    before = [float(line.partition(",")[0][:18]) for line in body if "," in line]
    # The last line may be cut short of its comma.
    return len(before) >= len(body) - 1 and counts(np.array(before), printed_first=False)


def is_another_header(cells: Sequence[str], names: Sequence[str]) -> bool:
    """Whether a row is the header of a relaunch, which may have other columns."""
    known = {name.lower() for name in names if name}
    given = {name.lower() for name in header_names(cells) if name}
    has_counter = len(given) > 1 and any(key_kind(name) in ("step", "epoch") for name in given)
    return not has_number(cells) and (has_counter or len(known & given) >= min(2, len(known)))


def _enough(fitting: list[int], below: list[int], rows: list[list[str]], delimiter: str) -> bool:
    if delimiter != " " and len(rows[fitting[0]]) > 1:
        return 2 * len(fitting) >= len(below) and fitting[0] in below[:3]
    # Any prose splits at spaces, so such a table must be numbers throughout.
    numbers = [row for row in fitting if _is_all_numbers(rows[row])]
    return 10 * len(numbers) >= 9 * (len(below) - 1) and below[0] in numbers


def _is_all_numbers(cells: Sequence[str]) -> bool:
    return all(_is_number(cell) or cell.lower() in ABSENT for cell in cells)


def _recurs(line: str, lines: Sequence[str]) -> bool:
    """Console lines have commas too, and recur with other numbers in them."""
    shape, digits = _shape(line[:1000]), _digits(line)
    return any(_shape(other[:1000]) == shape and _digits(other) != digits for other in lines)


@lru_cache(maxsize=SAMPLE_LINES)
def _shape(line: str) -> str:
    return re.sub(r"[\d.,\s+-]+", "", line)


def _digits(line: str) -> list[str]:
    return re.findall(r"\d+", line[:1000])


def _fits(cells: list[str], width: int) -> bool:
    return len(cells) >= width and not "".join(cells[width:]).strip()


def _cells(line: str, delimiter: str) -> list[str]:
    try:
        return split(line, delimiter)
    except csv.Error:
        return []


def _is_number(cell: str) -> bool:
    return number(cell) is not None or bool(_SEPARATED_NUMBER(cell))
