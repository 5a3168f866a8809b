"""Cuts console text into pieces, and passes over most progress frames without parsing them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from logbridge import _limits

LONGEST_TEXT = 2**20
_FRAME_LENGTH = 500
# tqdm blanks its bar with spaces before it prints a message, and then draws it again.
_WIPE = " " * 8
_BAR_ENDS = ("]", "]\r", "]\x1b[A", "]\x1b[A\r")
_ERASED = ("\b", "\b\r")


class Piece(NamedTuple):
    line: int
    text: str | None
    """None stands for text that was too long to keep."""
    after_wipe: bool = False
    unfinished: bool = False


class PlainLines(NamedTuple):
    """Whole lines with no frames among them, which need no look one by one."""

    first_line: int
    text: str


def pieces(chunks: Iterable[str], *, every_frame: bool) -> Iterator[Piece | PlainLines]:
    """The last piece of each line, and tqdm's frames before a message, after a wipe or at 100%."""
    frame_filter = _FrameFilter(every_frame)
    rest, dropped = "", 0
    for chunk in chunks:
        text, line_end, rest = (rest + chunk).rpartition("\n")
        if line_end and not dropped and _is_plain(text):
            yield from frame_filter.plain_lines(text)
        elif line_end:
            lines = text.split("\n")
            if dropped:
                yield from frame_filter.too_long(dropped + len(lines[0].partition("\r")[0]))
                lines[0], dropped = lines[0].partition("\r")[2], 0
            yield from frame_filter.whole_lines(lines)
        if len(rest) > 16 * _FRAME_LENGTH:
            # The last frames may be the ones that count, so they wait for the line's end.
            cut = rest.rfind("\r", 0, max(0, len(rest.rstrip("\r \b")) - _FRAME_LENGTH))
            if cut > 0:
                yield from frame_filter.frames(rest[rest.find("\r") if dropped else 0 : cut], False)
                rest, dropped = rest[cut:], 0
            if len(rest) > LONGEST_TEXT:
                rest, dropped = "", dropped + len(rest)
                frame_filter.check_length(dropped)
    if dropped:
        yield from frame_filter.too_long(dropped + len(rest))
    elif rest:
        yield from frame_filter.frames(rest, True, unfinished=not rest.endswith("\r"))
    yield from frame_filter.release()


def _is_plain(text: str) -> bool:
    if (
        "%|" in text
        or "\b" in text
        or len(text) > LONGEST_TEXT
        or text.rstrip("\r").endswith(_WIPE)
    ):
        return False
    return "\r" not in text or text.count("\r", 0, -1) == text.count("\r\n")


class _FrameFilter:
    def __init__(self, every_frame: bool) -> None:
        self._every_frame = every_frame
        self._line = 1
        self._wiped = False
        self._held = ""
        self._held_line = 0

    def plain_lines(self, text: str) -> Iterator[Piece | PlainLines]:
        yield from self.release()
        yield PlainLines(self._line, text.replace("\r", ""))
        self._line += text.count("\n") + 1
        self._wiped = self._wiped and not text.strip()

    def whole_lines(self, lines: list[str]) -> Iterator[Piece]:
        number, first = self._line - 1, self._line
        skipping = False
        for number, line in enumerate(lines, self._line):
            # Nested bars, and pipes that turn CR into LF, put each frame on a line of its own.
            if (
                skipping
                and line.endswith(_BAR_ENDS)
                and "%|" in line
                and "100%" not in line
                and line.find("\r", 1, -1) < 0
                and len(line) < _FRAME_LENGTH
            ):
                self._held, self._held_line = line, number
            elif line and not _is_drawn_over(line, lines, number - first):
                self._line = number
                yield from self.frames(line, True)
                skipping = not (self._every_frame or self._wiped or "100%" in self._held)
        self._line = number + 1

    def frames(self, text: str, ends_line: bool, unfinished: bool = False) -> Iterator[Piece]:
        if "\r" not in text and "%|" in text:
            text = _returns_restored(text)
        few = self._every_frame or len(text) < _FRAME_LENGTH
        frames = text.split("\r") if few else _notable_frames(text.rstrip("\r"))
        last = len(frames) - 1
        while last and not frames[last].strip(" \b"):
            last -= 1
        for index, frame in enumerate(frames):
            final = ends_line and index == last
            if not frame or frame.isspace():
                self._wiped = self._wiped or frame.startswith(_WIPE)
            elif len(frame) > LONGEST_TEXT:
                yield from self.too_long(len(frame))
            elif "%|" in frame and frame.rstrip(" ").endswith(_BAR_ENDS):
                if "100%" in self._held and not self._draws_held_again(frame):
                    yield from self.release()
                # An inner bar, which ends by moving up a line, may be the first drawn again.
                redrawn = self._wiped and not frame.endswith("\x1b[A")
                if redrawn or self._every_frame:
                    yield from self.release()
                    yield Piece(self._line, frame, redrawn)
                    self._wiped = self._wiped and not redrawn
                else:
                    self._held, self._held_line = frame, self._line
            # Another process may draw its bar between a printed dict and its line end.
            elif (
                final
                or self._every_frame
                or frame.rstrip().endswith("}")
                or "%|" in frame
                or (ends_line and index == last - 1 and _is_replaced(frame, frames[last]))
            ):
                yield from self.release()
                torn = unfinished and index == len(frames) - 1
                yield Piece(self._line, frame, self._wiped, torn)
                self._wiped = self._wiped and "%|" not in frame

    def _draws_held_again(self, frame: str) -> bool:
        same_label = self._held.partition("%|")[0] == frame.partition("%|")[0]
        return same_label and self._held_line == self._line

    def release(self) -> Iterator[Piece]:
        if self._held:
            yield Piece(self._held_line, self._held.strip("\r"))
            self._held = ""

    def check_length(self, length: int) -> None:
        if length > _limits.LINE_BYTES:
            raise _limits.line_too_long(self._line)

    def too_long(self, length: int) -> Iterator[Piece]:
        self.check_length(length)
        yield Piece(self._line, None)


def _is_drawn_over(line: str, lines: list[str], at: int) -> bool:
    """A frame ends in backspaces. A tracker's capture keeps them after the last one too."""
    if not line.endswith(_ERASED) or line.find("\r", 1, -1) > 0:
        return False
    return not re.match(r"(?:\x1b\[\d*m)*[A-Za-z]", "".join(lines[at + 1 : at + 2]))


def _is_replaced(frame: str, following: str) -> bool:
    """A result that was last drawn before another message took its line."""
    opening = re.match(r"[^\d%\b]{4,}", frame)
    return bool(opening and "." in frame and not following.startswith(opening[0][:4]))


def _returns_restored(text: str) -> str:
    """Web pages and some editors drop carriage returns, so that frames run together."""
    if text.find("]") in (-1, len(text) - 1):
        return text
    text = re.sub(r"(?:it/s|s/it)[^\[\]]{0,300}\](?!\x1b)", "\\g<0>\r", text)
    return re.sub(r"\r {20,}", "\\g<0>\r", text).rstrip("\r")


def _notable_frames(text: str) -> list[str]:
    """The frames near either end, near a wipe and near a dict, found with `str.find` alone."""
    marks = [0, len(text), *_positions(text, "\r" + _WIPE), *_positions(text, "}")]
    frames: list[str] = []
    taken = 0
    for mark in sorted(marks):
        start = end = mark
        for _ in range(2):
            start = max(taken, text.rfind("\r", taken, start))
        for _ in range(3):
            end = text.find("\r", end + 1) % (len(text) + 1)
        if end > taken:
            frames += text[start:end].split("\r")
            taken = end
    return frames or [""]


def _positions(text: str, wanted: str) -> Iterator[int]:
    """The first in each frame."""
    at = text.find(wanted)
    while at >= 0:
        yield at
        following = text.find("\r", at + 1)
        at = text.find(wanted, following) if following >= 0 else -1
