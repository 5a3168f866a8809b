"""Console text a line at a time, for dialects that need to follow it so."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import compress, count
from typing import Any, NamedTuple

from logbridge._parsing.text.last_line import is_whole
from logbridge._parsing.text.messages import Bar, MessageBlock, blocks
from logbridge._parsing.text.pairs import pairs
from logbridge._parsing.text.prefixes import NO_PREFIX, Prefix
from logbridge._parsing.text.scan import Scan, Shape
from logbridge._parsing.text.tokens import forms_of
from logbridge._reader import Row
from logbridge._source.source import Source
from logbridge._vocabulary import LOG_CLOCK


class ConsoleLine(NamedTuple):
    """A message. For a progress bar, `text` is its label and the values after it."""

    text: str
    number: int
    time: str | float | None = None
    """A date and time as printed; where the year is not, seconds since the log's first stamp."""
    rank: str | None = None
    logger: str = ""
    bar: Bar | None = None

    def row(self, step: int | float | str | None, values: Mapping[str, Any]) -> Row:
        """A row with this line's number, time and rank."""
        if isinstance(self.time, float):
            return Row(step, {**values, LOG_CLOCK: self.time}, line=self.number, rank=self.rank)
        return Row(step, values, time=self.time, line=self.number, rank=self.rank)


def console_lines(source: Source, *, every_frame: bool = False) -> Iterator[ConsoleLine]:
    """Each message of a capture, keeping `source.line` and `source.unfinished` current.

    Of a progress bar come the frames before a message, after a wipe and at 100%, unless
    `every_frame` is set. A last line with no line end is left out unless it is plainly whole.
    The host accounts for the lines that give no row, and reads the user's own prints among them.
    """
    return lines_of(source.chunks(), new_scan(source), source, every_frame=every_frame)


def scans_of(source: Source) -> list[Scan]:
    """For `source.shared`: the passes over its text. The host reads on from the last one."""
    return []


def new_scan(source: Source) -> Scan:
    source.shared(scans_of)[:] = [scan := Scan(source.head_text)]
    return scan


def scanned(
    chunks: Iterable[str], scan: Scan, source: Source | None, *, every_frame: bool = False
) -> Scan:
    deque(lines_of(chunks, scan, source, every_frame=every_frame, wanted=lambda _: False), 0)
    return scan


def lines_of(
    chunks: Iterable[str],
    scan: Scan,
    source: Source | None,
    *,
    every_frame: bool = False,
    wanted: Callable[[Shape], bool] | None = None,
) -> Iterator[ConsoleLine]:
    """Scan the text, and give the lines of the `wanted` shapes. Only a `source` gets reports."""
    is_wanted: dict[int, bool] = {}
    for block in _whole_blocks(chunks, scan, source, every_frame):
        first, indices = len(scan), scan.add(block)
        for index in set(indices) - is_wanted.keys():
            is_wanted[index] = wanted is None or wanted(scan.shapes[index])
        if not any(map(is_wanted.__getitem__, set(indices))):
            continue
        # A prefix, too, ends at the same place on all lines of one form.
        forms, prefixes = forms_of(block.texts), dict[bytes, Prefix]()
        for at in compress(count(), map(is_wanted.__getitem__, indices)):
            index, text, bar = indices[at], block.texts[at], block.bars.get(at)
            if index and not scan.shapes[index].prefix.end:
                prefix = NO_PREFIX
            elif forms[at] in prefixes:
                prefix = prefixes[forms[at]]
            else:
                prefix = prefixes[forms[at]] = scan.prefixes.find(text)
            if (message := text[prefix.end :].strip()) or bar:
                if source:
                    source.line, source.unfinished = block.lines[at], block.unfinished
                rank = ".".join(text[a:b] for a, b in prefix.ranks) if prefix.ranks else None
                time = scan.time_at(first + at)
                yield ConsoleLine(message, block.lines[at], time, rank, prefix.logger, bar)


def _whole_blocks(
    chunks: Iterable[str], scan: Scan, source: Source | None, every_frame: bool
) -> Iterator[MessageBlock]:
    def skip(reason: str, line: int) -> None:
        if source:
            source.skip(reason, line=line)

    chunks = scan.wrapping.undone(chunks)
    for block in blocks(chunks, skip, every_frame=every_frame, cut_before=scan.cut_before):
        if not block.unfinished:
            yield block
        elif source and not source.growing:
            source.unfinished = True
            text = block.texts[0]
            if is_whole(text, scan):
                yield block
            elif pairs(text[scan.prefixes.find(text).end :]):
                skip("it has no line end and may be cut short, so it is left out", block.lines[0])
