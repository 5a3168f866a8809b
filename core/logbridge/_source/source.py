"""The view of a log that a reader gets."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, suppress
from dataclasses import replace
from functools import cached_property
from itertools import chain
from typing import IO, Any, TypeVar, cast

import webencodings

from logbridge import _limits
from logbridge._content import Content
from logbridge._source.compression import uncompressed
from logbridge._source.log_file import LogFile, encoding_named
from logbridge._source.place import Place
from logbridge._source.states import file_states

HEAD_BYTES = 128 * 1024
_LONGEST_HEAD = 8 * 2**20
_ZEROED = bytes(1024)

T = TypeVar("T")


class Source:
    """A file or a folder, local or not. The host makes these; readers only use them."""

    def __init__(self, file: LogFile, *, named: bool = False) -> None:
        place = file.place
        self.path: str = place.url
        """An absolute path, or a URL."""
        self.name: str = place.name
        self.is_folder: bool = place.is_folder
        self.named: bool = named
        """The user pointed at this very source; it was not found in a folder."""
        self.options: Mapping[str, str] = {}
        """The user's `-o READER.KEY=VALUE` options for the reader at work."""
        self.run_keys: Sequence[str] = ()
        """The user's `--run-key` values, for a reader that divides runs itself."""
        self.part: str | None = None
        """Which of the ids from `Reader.parts` to read."""
        self.line: int = 0
        """The number of the line last given by `lines`, from 1. Messages cite it."""
        self.unfinished: bool = False
        """That line is the last and has no line end, so its writer may have been cut off."""
        self.growing: bool = False
        """The log is being followed: `lines` holds back an unfinished line."""
        self.carry: frozenset[str] = frozenset()
        """The kinds of `Attachment` that are wanted. A reader counts others with `leave_out`."""
        self.migrating: bool = False
        """The command is `migrate`, which keeps parents and groups, so they need no tags."""
        self.reader: str = ""
        """The name of the reader at work, as `-o` spells it."""
        self._file = file
        self._shared: dict[object, Any] = {}

    @cached_property
    def head(self) -> bytes:
        """About the first 128 KiB, decompressed, as UTF-8 if they are text. Empty for a folder."""
        if self.is_folder:
            return b""
        with closing(self._file.chunks(HEAD_BYTES)) as chunks:
            raw, zeroed = bytearray(), b""
            while (len(raw) < HEAD_BYTES or self._needs_more(raw)) and (chunk := next(chunks, b"")):
                # What a crash or a rotation zeroed says nothing of the format.
                zeroed = _ZEROED if not raw and chunk.startswith(_ZEROED) else b""
                raw += chunk.lstrip(b"\0") if zeroed else chunk
        # A file that is all zeros is damaged, and not empty.
        raw += b"" if raw else zeroed
        codec = encoding_named(self._file.encoding)
        text: str = webencodings.decode(bytes(raw), codec, errors="replace")[0]
        self._shared["binary"] = _is_binary(text)
        return bytes(raw) if self._shared["binary"] else text.encode()

    def _needs_more(self, raw: bytearray) -> bool:
        """A very wide table or record can be recognised only by two whole lines."""
        by_lines = self.named or bool(re.search(r"\.(?:jsonl|ndjson|csv|tsv)\b", self.name))
        is_text = b"\0" not in raw[:1024] and b"\r" not in raw[:HEAD_BYTES].replace(b"\r\n", b"")
        return by_lines and is_text and len(raw) < _LONGEST_HEAD and raw.count(b"\n") < 2

    @cached_property
    def head_text(self) -> str:
        """`head` as text, or empty if it is binary. Its last line may be cut short."""
        is_text = self.head and not self._shared["binary"]
        return self.head.decode().replace("\0", "") if is_text else ""

    def open(self) -> AbstractContextManager[IO[bytes]]:
        """The decompressed bytes, for a binary format."""
        return uncompressed(self._file.place)

    def content(self) -> Content:
        """The bytes as they are stored, for an `Attachment`."""
        return self._file.place.as_content()

    @property
    def is_link(self) -> bool:
        return self._file.place.is_link

    def version(self) -> str:
        """For `Reader.versions`: it changes with this file, or all in this folder. May be empty."""
        with suppress(Exception):
            states = list(file_states(self._file.place))
            if all(modified is not None for _, _, modified in states):
                return hashlib.sha256(ascii(states).encode()).hexdigest()
        return ""

    def chunks(self) -> Iterator[str]:
        """The whole text in pieces that may end anywhere."""
        return self._file.text()

    def lines(self) -> Iterator[str]:
        """Each line without its line end, keeping `line` and `unfinished` current."""
        self.line, self._file.taken_by_line = self._file.lines_before, True
        lines = chain.from_iterable(self.line_blocks())
        for self.line, line in enumerate(lines, self.line + 1):  # noqa: B020
            yield line

    def children(self) -> list[Source]:
        """What a folder holds, in natural order of names."""
        if not self.is_folder:
            return []
        if "children" not in self._shared:
            self._shared["children"] = list(map(self._related, self._file.place.children()))
        return list(self._shared["children"])

    def find(self, relative: str) -> Source | None:
        """The file or folder at that path inside this folder, or beside this file."""
        found = (self._file.place if self.is_folder else self._file.place.parent()).find(relative)
        return self._related(found) if found else None

    def shared(self, parse: Callable[[Source], T]) -> T:
        """`parse(self)`, computed once however many readers ask during detection."""
        if parse not in self._shared:
            self._shared[parse] = parse(self)
        return cast(T, self._shared[parse])

    def warn(self, message: str) -> None:
        """Tell the user of something that they should know."""
        self._file.remarks.warn(self._file.label + message)

    def doubt(
        self, code: str, message: str, *, line: int | None = None, fix: Sequence[str] = ()
    ) -> None:
        """Say why the curves may be wrong. `code` is a stable word.

        `fix` is flags, each with its value, that may settle it. The host tries them first.
        """
        line = self.line if line is None else line
        self._file.remarks.doubt(code, self._file.label + message, line, [fix] if fix else ())

    def skip(self, reason: str, *, line: int | None = None, torn: bool = False) -> None:
        """Report that the current line was lost. This fails the source under `--strict`.

        It also fails the migration of a tracker's run, unless it is the `torn` end of a file.
        """
        self._file.remarks.torn_count += torn
        line = self.line if line is None else line
        self._file.remarks.skip(
            f"{self._file.label}line {line}" if line else self._file.label[:-2], reason
        )

    def leave_out(self, what: str, count: int = 1, *, why: str = "") -> None:
        """Count things that are no scalar curves, such as "images", for the report."""
        self._file.remarks.leave_out(what, count, why)

    def lacks(self, what: str, count: int = 1, *, why: str, key: str = "") -> None:
        """Count what the run has and should be read, but is out of reach. The exit status is 1.

        `--exclude` with that `key` accepts the loss.
        """
        self._file.remarks.lacking[what, why, key] += count

    def _related(self, place: Place) -> Source:
        other = Source(LogFile(place, self._file.encoding, self._file.remarks, f"{place.name}: "))
        other.growing, other.options, other.reader = self.growing, self.options, self.reader
        other.carry, other.migrating = self.carry, self.migrating
        return other

    def line_blocks(self) -> Iterator[list[str]]:
        """The same lines many at a time, which is faster. It does not count `line`."""
        # Old Mac spreadsheets end lines with a bare carriage return.
        bare_returns = b"\n" not in self.head and self.head.count(b"\r") > 1
        pending: list[str] = []
        pending_size, count = 0, self._file.lines_before
        self.unfinished = False
        for chunk in self.chunks():
            lines = chunk.split("\r" if bare_returns else "\n")
            pending.append(lines[0])
            pending_size += len(lines[0])
            if pending_size > _limits.LINE_BYTES:
                raise _limits.line_too_long(count + 1)
            if len(lines) > 1:
                lines[0] = "".join(pending)
                pending = [lines.pop()]
                pending_size = len(pending[0])
                count += len(lines)
                returns = "\r" in chunk or lines[0].endswith("\r")
                yield [line.rstrip("\r") for line in lines] if returns else lines
        if pending_size and not self.growing:
            last = "".join(pending)
            self.unfinished = not last.endswith("\r")
            self._file.ends_in_number = self.unfinished and last[-1] in "0123456789."
            yield [last.rstrip("\r")]


def slice_of(whole: Source, start: int, size: int, lines_before: int) -> Source:
    """Some whole lines of a plain file, with that file's head. It can go to a worker."""
    file = whole._file
    place = replace(file.place, lister=None, arrivals=None)
    part = LogFile(place, file.encoding, label=file.label, limit=size, digest=None)
    part.start, part.lines_before = start, lines_before
    source = Source(part, named=whole.named)
    source.options, source.reader = whole.options, whole.reader
    source.run_keys, source.growing = whole.run_keys, whole.growing
    return source


def file_of(source: Source) -> LogFile:
    """For the host, where it gets a source back from a reader or a folder's listing."""
    return source._file


def _is_binary(text: str) -> bool:
    """A node that crashes leaves a long run of NUL bytes where its last writes should be."""
    if "\0" not in text[:1024]:
        return False
    rest = re.sub("\0{8,}", "", text)[:1024]
    # Text may have a stray one, and UTF-16 has one for each letter.
    return not rest or rest.count("\0") > 2 or bool(re.search("[\1-\x07\x0e-\x1a\ufffd]", rest))
