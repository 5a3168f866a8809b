"""Console text as clean lines: no colours, no overwritten frames, prefixes set apart."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from logbridge._reader import Row
from logbridge.syntax._console_frames import LONGEST_TEXT, pieces
from logbridge.syntax._console_pairs import pairs
from logbridge.syntax._console_prefixes import Prefixes
from logbridge.syntax._console_unread import reporting_unread

if TYPE_CHECKING:
    from logbridge._source.source import Source

LOG_CLOCK = "log clock"
DIALECT_LINES: dict[str, str] = {}
"""The `line` that each `ConsoleReader` declares, by the reader's name."""

_ESCAPES = r"\x1b(?:\[[0-9;?]{0,40}[A-Za-z]|\][^\x07\x1b]{0,300}(?:\x07|\x1b\\)|\(B)|\x00+"
_BAR = (
    r"%\|[^|]{0,400}\| *([\d.]{1,18}[kMG]?)/([\d.]{1,18}[kMG]?) "
    r"\[((?:\d{1,9}:)?\d\d:\d\d)<[^,\]]*(?:,[^,\]]*)?(?:, ([^\]]*))?\]"
)


class Bar(NamedTuple):
    """A frame of a tqdm progress bar."""

    done: int
    total: int
    seconds: float
    redrawn: bool
    """The bar was wiped just before, as `tqdm.write` does to print a message."""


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
        """A row with this line's number and time."""
        if isinstance(self.time, float):
            return Row(step, {**values, LOG_CLOCK: self.time}, line=self.number)
        return Row(step, values, time=self.time, line=self.number)


def console_lines(source: Source, *, every_frame: bool = False) -> Iterator[ConsoleLine]:
    """Each message of a capture, keeping `source.line` and `source.unfinished` current.

    Of a progress bar come the frames before a message, after a wipe and at 100%, unless
    `every_frame` is set. A last line with no line end loses its last word, which may be torn.
    If the reader declares a `line`, recurring results on other lines are reported as left out.
    """
    lines = cleaned(source.chunks(), source.head_text, source, every_frame)
    own = DIALECT_LINES.get(source._reader)
    return reporting_unread(lines, own, source) if own else lines


def cleaned(
    chunks: Iterable[str], head: str, source: Source | None, every_frame: bool = False
) -> Iterator[ConsoleLine]:
    """With no `source`, for a sample, nothing is reported."""
    strip_escapes, match_bar = re.compile(_ESCAPES).sub, re.compile(_BAR).match
    split = Prefixes(head).split
    for number, text, after_wipe, unfinished in pieces(chunks, every_frame=every_frame):
        if source:
            source.line, source.unfinished = number, unfinished
        if text is None:
            if source:
                source.skip(f"it is longer than the {LONGEST_TEXT >> 20} MiB read of console text")
            continue
        if "\x1b" in text or "\0" in text:
            text = strip_escapes("", text)
        if "\b" in text:
            text = text.rstrip("\b").rpartition("\b")[2]
        if (at := text.find("%|")) >= 0 and (frame := match_bar(text, at)):
            label = text[:at].rstrip("0123456789")
            label, time, rank, logger = split(label) if label.strip() else ("", None, None, "")
            if frame[1].isdecimal() and frame[2].isdecimal():
                bar = Bar(int(frame[1]), int(frame[2]), _seconds(frame[3]), after_wipe)
                shown = " | ".join(filter(None, (label.strip(" :"), frame[4])))
                yield ConsoleLine(shown, number, time, rank, logger, bar)
            if not (text := text[frame.end() :]):
                continue
        elif at >= 0 and unfinished:
            continue
        if unfinished:
            text = _whole_words(text, source)
        text, time, rank, logger = split(text)
        if text := text.strip():
            yield ConsoleLine(text, number, time, rank, logger)


def _seconds(elapsed: str) -> float:
    """tqdm's `1:02:03`. `duration` would cost more than the rest of a frame."""
    return float(elapsed[:-6] or 0) * 3600 + float(elapsed[-5:-3]) * 60 + float(elapsed[-2:])


def _whole_words(text: str, source: Source | None) -> str:
    if source is None or source.growing:
        return ""
    if text.rstrip().endswith(("}", ")", "]", "|")):
        return text
    kept = text[: max(text.rfind(" "), text.rfind("\t"), 0)]
    if re.search(r"\d", text[len(kept) :]) and any(pair.key for pair in pairs(text)):
        source.skip("it has no line end, so its last value may be cut short and is left out")
    return kept
