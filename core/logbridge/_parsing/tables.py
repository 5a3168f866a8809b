"""Delimited tables, as programs write them and as people and spreadsheets save them."""

from __future__ import annotations

import csv
import io
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import TYPE_CHECKING, Any

from logbridge._errors import LogbridgeError, NotALogError
from logbridge._parsing import table_header as headers
from logbridge._parsing.json import is_json
from logbridge._parsing.table_blocks import all_numbers, plain_cells
from logbridge._parsing.table_header import SAMPLE_LINES, Header, split
from logbridge._parsing.table_numbers import Notation
from logbridge._reader import Columns
from logbridge._report import plural
from logbridge._run_names import stem
from logbridge._vocabulary import is_result

if TYPE_CHECKING:
    from logbridge._source.source import Source

_INDEX = r"|index|unnamed: ?\d+(?:\.\d+)?|#"
_TOTALS = r"(?:grand )?(?:totals?|sum|summe|average|avg|mean|min|max):?"
_LINES_IN_A_CELL = 100
_BYTES_A_COLUMN = 2**13
_LONGEST_BLOCK = 2**22
_WIDEST_ROW = 1_000_000


def table_header(source: Source) -> list[str]:
    """The column names, for `detect`. Empty if the source is no table."""
    header = source.shared(_head_header)
    return list(header.names) if header else []


def first_rows(source: Source) -> list[dict[str, str]]:
    """The first rows of a table as raw cells, for `detect`."""
    header = source.shared(_head_header)
    if header is None:
        return []
    rows = []
    for line in _head_lines(source)[header.index + 1 :]:
        if line.count('"') % 2 == 0 and "\r" not in line and not headers.is_filler(line):
            cells = split(line, header.delimiter)
            if len(cells) >= len(header.names) and headers.has_number(cells):
                rows.append(dict(zip(header.names, map(str.strip, cells), strict=False)))
    return rows


def table_columns(source: Source, rows: Iterable[Sequence[Any]] | None = None) -> Iterator[Columns]:
    """The table in `source`, or in `rows` of a sheet. A row that does not fit is reported."""
    blocks = source.line_blocks() if rows is None else _as_lines(rows)
    start: list[str] = []
    while len(start) < SAMPLE_LINES and (block := next(blocks, None)) is not None:
        start += block
    _refuse_too_wide(start, first_line=1)
    header = _header(start[:SAMPLE_LINES], source)
    if header is None:
        raise NotALogError("no row of column names with numbers under it; is the header missing?")
    named_by_file = len(header.names) == 1 and is_result(header.names[0])
    if header.made_up and not (source.options.get("columns") or named_by_file):
        source.doubt(
            "unnamed",
            f"the table has no header, so its columns are called {', '.join(header.names[:3])}; "
            f"name them with -o {source.reader}.columns=epoch,loss",
            line=1,
        )
    if header.may_be_two_columns and not source.options.get("decimal"):
        source.doubt(
            "unnamed",
            f'the commas under "{header.names[0]}" are read as decimal commas, but the numbers '
            f"before them count up as steps do; settle it with -o {source.reader}.decimal=comma "
            f"or -o {source.reader}.columns=step,{header.names[0]}",
            line=header.index + 1,
            fix=["-o", f"{source.reader}.columns=step,{header.names[0]}"],
        )
    if any(
        headers.has_number(re.split("[,;\t]", line))
        for line in start[: header.index + header.made_up]
    ):
        source.warn(f"the lines above the header, which is line {header.index + 1}, are left out")
    # `unfinished` speaks of the last block alone, so that block must stay apart.
    table = _TableParser(source, header)
    last = [start.pop()] if source.unfinished and rows is None else []
    first = start[header.index + 1 :]
    yield from table.read(first, unfinished=False)
    # Each column costs a few numpy calls a block, so many columns need long blocks.
    gathered, size, least = list[str](), 0, _BYTES_A_COLUMN * len(header.names)
    for block in chain([last] if last else [], blocks):
        if source.unfinished and rows is None:
            last = block
            break
        gathered += block
        if (size := size + sum(map(len, block))) >= min(least, _LONGEST_BLOCK):
            yield from table.read(gathered, unfinished=False)
            gathered, size = [], 0
    for block in filter(None, (gathered, last)):
        yield from table.read(block, unfinished=block is last)
    yield from table.read([], unfinished=False, final=True)


def _head_lines(source: Source) -> list[str]:
    text = source.head_text
    lines = text.split("\n" if "\n" in text else "\r", SAMPLE_LINES)[:SAMPLE_LINES]
    return [line.rstrip("\r") for line in lines]


def _head_header(source: Source) -> Header | None:
    if source.head_text.lstrip()[:2] in ("", '{"', "[{", "[[", "{\n", "{\r") or is_json(source):
        return None
    return _header(_head_lines(source), source)


def _header(lines: Sequence[str], source: Source) -> Header | None:
    """Bare numbers may be anything, so they are a log only if the user named the file."""
    found = headers.find_header(lines)
    if not source.named or (found and len(found.names) > 1):
        return found
    bare = headers.without_header(lines, source.options.get("columns"), stem(source.name))
    # One name above several numbers with spaces between them is a title.
    return bare if bare and (not found or bare.delimiter == " ") else found


def _as_lines(rows: Iterable[Sequence[Any]]) -> Iterator[list[str]]:
    rows = iter(rows)
    while batch := list(islice(rows, 2000)):
        text = io.StringIO()
        flat = ([" ".join(c.split()) if isinstance(c, str) else c for c in row] for row in batch)
        csv.writer(text, lineterminator="\n").writerows(flat)
        yield text.getvalue().split("\n")[:-1]


def _refuse_too_wide(lines: list[str], first_line: int) -> None:
    if max(map(len, lines), default=0) > _WIDEST_ROW:
        for number, line in enumerate(lines, first_line):
            if max(map(line.count, ",;\t| ")) > _WIDEST_ROW:
                raise LogbridgeError(
                    f"line {number} has more than the limit of {_WIDEST_ROW:,} cells"
                )


class _TableParser:
    def __init__(self, source: Source, header: Header) -> None:
        self._source = source
        self._delimiter = header.delimiter
        self._line = header.index + 1
        self._notation = Notation(source.options.get("decimal"), f"-o {source.reader}.decimal")
        self._waiting: list[str] = []
        self._recent: deque[str] = deque(maxlen=20)
        self._first_cells_count = False
        """Rows begin with a number or a date, so one that begins with "Total" is no data."""
        self._use(header.names)

    def _use(self, names: list[str]) -> None:
        self._names = names
        self._keys: dict[str, int] = {}
        copies: Counter[str] = Counter()
        for index, name in enumerate(names):
            if re.fullmatch(_INDEX, name.lower()) and (name or index == 0):
                continue
            key = name or f"column {index + 1}"
            while key in self._keys:
                copies[name] += 1
                key = f"{name}_{copies[name] + 1}"
            if copies[name]:
                self._source.warn(f'two columns are called "{name}"; the later is read as {key}')
            self._keys[key] = index

    def read(self, lines: list[str], *, unfinished: bool, final: bool = False) -> Iterator[Columns]:
        if unfinished and not self._waiting and self._looks_torn(lines[0]):
            self._source.skip("the file ends inside this row", line=self._line + 1)
            return
        self._recent.extend(lines[-20:])
        lines, self._waiting = self._waiting + lines, []
        span = range(self._line + 1, self._line + 1 + len(lines))
        columns: Sequence[Any]
        _refuse_too_wide(lines, span.start)
        block = lines, self._delimiter, len(self._names)
        if not self._notation.uses_commas and (numbers := all_numbers(*block)) is not None:
            columns = list(numbers.T)
        elif cells := plain_cells(*block):
            columns = self._notation.normalized(cells, span)
        else:
            yield from self._row_by_row(lines, final)
            return
        self._line += len(lines)
        self._first_cells_count = True
        yield Columns({key: columns[at] for key, at in self._keys.items()}, lines=span)

    def _row_by_row(self, lines: list[str], final: bool) -> Iterator[Columns]:
        rows: list[list[str]] = []
        numbers: list[int] = []
        at = 0
        while at < len(lines):
            if "\0" in lines[at]:
                torn, _, lines[at] = lines[at].rpartition("\0")
                if torn.strip("\0"):
                    self._source.skip("a crash left this row unfinished", line=self._line + 1)
            cells, used = self._cells(lines, at, final)
            if not used:
                self._waiting = lines[at:]
                break
            width = len(self._names)
            if (
                cells
                and len(cells) == width
                and (cells[0][:1].isdigit() and headers.has_number(cells))
            ):
                rows.append(cells)
                self._first_cells_count = True
                numbers.append(self._line + 1)
            elif cells is None:
                self._source.skip("a quote is never closed", line=self._line + 1)
            elif headers.is_filler(lines[at]):
                pass
            elif headers.is_another_header(cells, self._names):
                yield from self._columns(rows, numbers)
                rows, numbers = [], []
                self._use(headers.header_names(cells))
            elif not headers.has_number(cells) and headers.is_units(cells):
                pass
            elif re.fullmatch(_TOTALS, cells[0].strip().lower()) and self._first_cells_count:
                self._source.skip("a row of totals", line=self._line + 1)
            elif len(cells) < width or "".join(cells[width:]).strip():
                self._source.skip(
                    f"{plural(len(cells), 'cell')} under {width} column names", line=self._line + 1
                )
            else:
                rows.append(cells[:width])
                numbers.append(self._line + 1)
            at += used
            self._line += used
        yield from self._columns(rows, numbers)

    def _cells(self, lines: list[str], at: int, final: bool) -> tuple[list[str] | None, int]:
        """A row's cells and the count of its lines, which is 0 if more must be read first."""
        try:
            return split(lines[at], self._delimiter), 1
        except csv.Error:
            pass
        for end in range(at + 1, min(at + _LINES_IN_A_CELL, len(lines))):
            if lines[end].count('"') % 2:
                try:
                    cells = split("\n".join(lines[at : end + 1]), self._delimiter)
                except csv.Error:
                    return None, 1
                return (cells, end + 1 - at) if len(cells) == len(self._names) else (None, 1)
        return None, int(final or len(lines) - at >= _LINES_IN_A_CELL)

    def _columns(self, rows: list[list[str]], numbers: list[int]) -> Iterator[Columns]:
        if rows:
            columns = self._notation.normalized(list(zip(*rows, strict=True)), numbers)
            yield Columns({key: columns[at] for key, at in self._keys.items()}, lines=numbers)

    def _looks_torn(self, line: str) -> bool:
        """People leave out the last line end, and so does a killed writer. Digits tell which."""
        last = line.rpartition(self._delimiter)[2].strip()
        if not last or not headers.has_number([last, last + "0"]):
            return False
        above = (row.rpartition(self._delimiter)[2].strip() for row in self._recent)
        earlier = [cell for cell in above if headers.has_number([cell]) and cell[-1].isdigit()]
        if not earlier or last[-1] in ".,eE+-":
            return last[-1] not in "%)nf"
        # Where each number is as short as it can be, `1.0` is a whole one.
        may_be_cut = not last.endswith(".0") or len(set(map(_decimals, earlier))) == 1
        for measure, enough in ((len, 5), (_decimals, 3)) if may_be_cut else ():
            usual = min(map(measure, earlier))
            is_telling = usual >= enough or len(earlier) >= 5
            if last[-1].isdigit() and measure(last) < usual and is_telling:
                return True
        if last[-1].isdigit() and len(last) < max(map(len, earlier)):
            self._source.warn(
                f"line {self._line + 1} has no line end; if the file was cut short, so is {last}"
            )
        return False


def _decimals(cell: str) -> int:
    return len(cell.replace(",", ".").partition(".")[2])
