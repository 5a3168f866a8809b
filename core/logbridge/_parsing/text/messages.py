"""Console text as blocks of messages: no colours, no overwritten frames, bars taken apart."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from logbridge._parsing.text.frames import LONGEST_TEXT, PlainLines, pieces

_ZEROS = "\0" * 8
ESCAPES = r"\x1b(?:\[[0-9;?]{0,40}[A-Za-z]|\][^\x07\x1b\n]{0,300}(?:\x07|\x1b\\)|\(B)|\x00+"
_COUNTS = r"(?P<done>[\d.]{1,18}[kMG]?)/(?P<total>[\d.]{1,18}[kMG]?) "
_CLOCK = r"(?:\d{1,9}:)?\d\d:\d\d"
# tqdm, with its bar or with none, and then the bars of YOLO, which have no brackets.
# A narrow terminal cuts a frame anywhere, and one that has passed its total shows only `15it`.
_AFTER_COUNTS = (
    rf"(?:\[(?P<clock>{_CLOCK})(?:<[^,\]\n]*)?(?:,[^,\]\n]*)?"
    r"(?:, (?P<values>(?:[^\[\]\n]+(?![^\[\]\n])|\[[^\[\]\n]*\])*))?(?:\]|(?P<cut>$|\[[^\]\n]*$))"
    r"|\[[\d:]*$|(?:[\d.]+(?:it/s|s/it))? ?[\d.:]+s?(?:<[\d.:]+s?)?(?![\d.:<]|it/s|s?/it))"
)
# Each begins with plain text, for which `re` searches far faster than for a choice.
_BAR = (
    rf"(?m)%(?:(?:\|[^|\n]{{0,400}}\| *| (?:[^\x00-\x7f]{{5,60}} )?){_COUNTS}{_AFTER_COUNTS}"
    r"|\|[^|\w\n]{0,400}(?:\|[ \d/]{0,40})?$)"
)
_OVERRUN_BAR = rf"(?m)it (?<=\dit )(?=\[\d)(?P<done>)(?P<total>){_AFTER_COUNTS}"
_BLOCK = 2048


class Bar(NamedTuple):
    """A frame of a progress bar."""

    done: int
    total: int
    """0 if the frame shows none, and so is `done` where that is cut off."""
    seconds: float
    redrawn: bool
    """The bar was wiped just before, as `tqdm.write` does to print a message."""


@dataclass
class MessageBlock:
    texts: list[str] = field(default_factory=list)
    """Each still has its prefix. For a bar, the text is its label and the values after it."""
    lines: list[int] = field(default_factory=list)
    bars: dict[int, Bar] = field(default_factory=dict)
    """By index in `texts`."""
    cut_at: int = 0
    """The first line whose frame is cut off among its values."""
    unfinished: bool = False
    """It is the last line alone, and that has no line end."""

    def add_frame(self, frame: re.Match[str], line: int, redrawn: bool, *, is_last: bool) -> None:
        done, total, clock, values, cut = frame.group("done", "total", "clock", "values", "cut")
        label = (before := frame.string[: frame.start()]).rstrip("0123456789")
        if not done:
            done, total = "0" if done is None else before[len(label) :][:18], "0"
        if values and cut is not None:
            # Its last value may be half a number.
            values = values.rpartition(",")[0]
            self.cut_at = self.cut_at or (0 if is_last else line)
        if done.isdecimal() and total.isdecimal():
            self.bars[len(self.texts)] = Bar(int(done), int(total), _seconds(clock), redrawn)
            self.texts.append(" | ".join(filter(None, (label.rstrip(" :"), values))))
            self.lines.append(line)


def blocks(
    chunks: Iterable[str],
    skip: Callable[[str, int], None],
    *,
    every_frame: bool,
    cut_before: str = "",
) -> Iterator[MessageBlock]:
    strip_escapes, find_usual_bar = re.compile(ESCAPES).sub, re.compile(_BAR).search
    block = MessageBlock()

    def find_bar(text: str) -> re.Match[str] | None:
        return find_usual_bar(text) or (re.search(_OVERRUN_BAR, text) if "it [" in text else None)

    def add(text: str, line: int, after_wipe: bool, unfinished: bool) -> None:
        frame = find_bar(text) if "%" in text or "it [" in text else None
        if frame and not (unfinished and frame["clock"] is None and not frame["done"]):
            block.add_frame(frame, line, after_wipe, is_last=unfinished)
            text = text[frame.end() :]
        elif unfinished and "%|" in text:
            return
        for message in re.split(f"(?={cut_before})", text) if cut_before else [text]:
            if message and not message.isspace():
                block.texts.append(message)
                block.lines.append(line)

    for piece in pieces(chunks, every_frame=every_frame):
        if piece.text is None:
            skip(f"it is longer than the {LONGEST_TEXT >> 20} MiB read of console text", piece[0])
            continue
        text = piece.text
        if _ZEROS in text:
            text = _without_torn_lines(text, piece[0], skip)
        if "\x1b" in text or "\0" in text:
            text = strip_escapes("", text)
        if not isinstance(piece, PlainLines):
            if "\b" in text:
                text = text.rstrip("\b").rpartition("\b")[2]
            before = len(block.texts)
            add(text, piece.line, piece.after_wipe, piece.unfinished)
            if (
                piece.unfinished
                and len(block.texts) > before
                and len(block.texts) - 1 not in block.bars
            ):
                last = MessageBlock([block.texts.pop()], [block.lines.pop()], unfinished=True)
                yield from (block, last)
                block = MessageBlock()
        elif cut_before or find_bar(text):
            for line, each in enumerate(text.split("\n"), piece.first_line):
                add(each, line, False, False)
        else:
            texts = text.split("\n")
            block.texts += texts
            block.lines += range(piece.first_line, piece.first_line + len(texts))
        if len(block.texts) >= _BLOCK or len(text) > _BLOCK * 32:
            yield block
            block = MessageBlock()
    yield block


def _seconds(elapsed: str | None) -> float:
    """tqdm's `1:02:03`. `duration` would cost more than the rest of a frame."""
    if elapsed is None:
        return 0.0
    return float(elapsed[:-6] or 0) * 3600 + float(elapsed[-5:-3]) * 60 + float(elapsed[-2:])


def _without_torn_lines(text: str, first_line: int, skip: Callable[[str, int], None]) -> str:
    """A crash leaves NUL bytes for what it lost, so the text on their two sides is not one line."""
    lines = text.split("\n")
    for at, line in enumerate(lines):
        if line.partition(_ZEROS)[0].strip("\0 \r") and _ZEROS in line:
            skip("a crash left this line unfinished", first_line + at)
            lines[at] = ""
    return "\n".join(lines)
