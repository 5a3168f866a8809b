"""A log's text by line number, fit to be shown: decoded, without colours, credentials masked."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import pairwise

from logbridge._errors import LogbridgeError
from logbridge._options import LogOptions
from logbridge._parsing.text.messages import ESCAPES
from logbridge._parsing.text.tokens import kinds_of
from logbridge._parsing.text.wrapping import wrapping_of
from logbridge._secrets import MASK, is_secret_key, mask, mask_log_text
from logbridge._source.log_file import LogFile
from logbridge._source.place import Place
from logbridge._source.source import Source

_LARGEST = 2**30
_WIDTH = 100
_TITLE_LINES = 20
_VALUE_ALONE = r'(\s*)("[^"]*"|[^\s:=,]+)(,?\s*)'
LONGEST_SHOWN = 4000
_IN_A_PRIVATE_KEY = re.compile(
    r"(?s)(?<=PRIVATE KEY-----\n).*?(?=-----END |\Z)|\A[\w+/=\s]*(?=-----END [A-Z ]*PRIVATE KEY)"
)


class Lines:
    def __init__(self, place: Place, encoding: str, inner: str | None, is_console: bool) -> None:
        """`inner` stands in for the file's own text."""
        if inner is not None:
            place, encoding = replace(place, content=inner.encode("utf-8", "replace")), "utf-8"
        source = Source(LogFile(place, encoding, limit=2 * _LARGEST), named=True)
        self.is_console, self.head = is_console, ""
        self._blocks: list[str] = []
        self._firsts = [1]
        """The number of each block's first line, and then one more than the last."""
        self.is_whole = True
        with suppress(OSError, LogbridgeError):
            self.head = source.head_text
            self._store(self._chunks(source) if self.head else ())

    def __len__(self) -> int:
        return self._firsts[-1] - 1

    @property
    def size(self) -> int:
        return sum(map(len, self._blocks))

    def raw(self, first: int, count: int) -> list[str]:
        """Unmasked, and with any frames that carriage returns part."""
        start = bisect_right(self._firsts, first) - 1
        end = bisect_right(self._firsts, first + count - 1)
        lines = "".join(self._blocks[start:end]).split("\n")[:-1]
        return lines[first - self._firsts[start] :][:count]

    def without_secrets(self, first: int, count: int) -> Iterator[str]:
        """Masks the values whose keys stand on another line: the one before, or a header."""
        lines = self.raw(max(first - 1, 1), count + (first > 1))
        for before, line in pairwise(lines if first > 1 else ["", *lines]):
            key = re.search(r"""([\w-]{1,64})["']?[:=]\s*$""", before[-100:])
            if key and (value := re.fullmatch(_VALUE_ALONE, line[:LONGEST_SHOWN])):
                line = value[1] + _masked_value(key[1], value[2]) + value[3]
            if self._secret_header and line.strip() != self._secret_header[1]:
                line = _masked_cells(line, *self._secret_header)
            yield line

    @cached_property
    def _secret_header(self) -> tuple[str, str] | None:
        """Its separator and its text."""
        for line in self.head.splitlines()[:_TITLE_LINES]:
            separator = max(",;\t", key=line.count)
            names = [name.strip(' "') for name in line.split(separator)]
            is_header = len(names) > 1 and not re.search(r"[=:]", line[:LONGEST_SHOWN])
            # A sentence with commas is no header.
            keys = (name for name in names if not (self.is_console and " " in name))
            if is_header and any(is_secret_key(key) for key in keys if len(key) < 64):
                return separator, line.strip()
        return None

    def break_long_lines(self) -> None:
        """For a document that is all on one line: after an object or a list, or else a comma."""
        text = "".join(self._blocks)
        self._blocks, self._firsts = [], [1]
        piece = rf"[^\n]{{20,{2 * _WIDTH}}}?[}}\]],|[^\n]{{{_WIDTH}}}[^\n,]*,"

        def broken(line: re.Match[str]) -> str:
            # Masking needs a key and its value on one line, so the break goes after a number.
            return re.sub(rf"({piece})(?<=[\d}}\]],) ?", "\\1\n", line[0])

        text = re.sub(rf"(?m)^.{{{2 * _WIDTH},}}", broken, text)
        self._store(text[at : at + 2**18] for at in range(0, len(text), 2**18))

    def _chunks(self, source: Source) -> Iterable[str]:
        """With the lines that the reader counted."""
        if self.is_console:
            return wrapping_of(self.head).undone(source.chunks())
        has_bare_returns = "\n" not in self.head and self.head.count("\r") > 1
        return (c.replace("\r", "\n") if has_bare_returns else c for c in source.chunks())

    def _store(self, chunks: Iterable[str]) -> None:
        size = 0
        for block in _whole_lines(chunks):
            if (size := size + len(block)) > _LARGEST:
                self.is_whole = False
                return
            if "PRIVATE KEY-----" in block:
                # A window of lines may begin in the middle of a key.
                block = block.replace("\r\n", "\n")
                block = _IN_A_PRIVATE_KEY.sub(lambda key: re.sub(".+", MASK, key[0]), block)
            self._blocks.append(block)
            self._firsts.append(self._firsts[-1] + block.count("\n"))


def shown(frame: str) -> str:
    text = re.sub(ESCAPES, "", frame[: 4 * LONGEST_SHOWN]).rstrip("\b").rpartition("\b")[2]
    text = mask_log_text(text[: 2 * LONGEST_SHOWN])
    return text if len(text) <= LONGEST_SHOWN else f"{text[:LONGEST_SHOWN].rstrip('0123456789.')}…"


def _masked_value(key: str, value: str) -> str:
    is_secret = is_secret_key(key) and mask(key, value.strip(' "\r')) == MASK
    return MASK if is_secret else value


def _masked_cells(row: str, separator: str, header: str) -> str:
    if row.count(separator) < header.count(separator):
        return row
    names = (name.strip(' "') for name in header.split(separator))
    cell = rf'(?:^|(?<=[{separator}]))(?:"[^"]*"|[^{separator}])*'
    return re.sub(cell, lambda value: _masked_value(next(names, ""), value[0]), row)


def kinds_at_start(place: Place, options: LogOptions) -> list[bytes]:
    with suppress(OSError, LogbridgeError):
        head = Source(LogFile(place, options.encoding)).head_text
        return kinds_of(re.sub(ESCAPES, "", head).replace("\r", "\n"))
    return []


def _whole_lines(chunks: Iterable[str]) -> Iterator[str]:
    pending: list[str] = []
    for chunk in chunks:
        lines, line_end, rest = chunk.rpartition("\n")
        if line_end:
            yield "".join([*pending, lines, line_end])
            pending = []
        pending.append(rest)
    if last := "".join(pending):
        yield last + "\n"
