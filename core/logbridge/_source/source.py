"""The view of a log that a reader gets."""

from __future__ import annotations

import codecs
import hashlib
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, closing
from functools import cached_property
from itertools import chain
from typing import IO, Any, TypeVar, cast

import webencodings

from logbridge import _limits
from logbridge._content import Content
from logbridge._errors import LogbridgeError, UsageError
from logbridge._source.compression import uncompressed
from logbridge._source.place import Place
from logbridge._source.remarks import Remarks

HEAD_BYTES = 128 * 1024
_LONGEST_HEAD = 8 * 2**20
_CHUNK_BYTES = 256 * 1024

_ZEROED = bytes(1024)

T = TypeVar("T")


class Source:
    """A file or a folder, local or not. The host makes these; readers only use them."""

    def __init__(self, place: Place, encoding: str = "utf-8", *, named: bool = False) -> None:
        self.path: str = place.url
        """An absolute path, or a URL."""
        self.name: str = place.name
        self.is_folder: bool = place.is_folder
        self.named: bool = named
        """The user pointed at this very source; it was not found in a folder."""
        self.options: Mapping[str, str] = {}
        """The user's `-o READER.KEY=VALUE` options for the reader at work."""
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

        self._place = place
        self._encoding, self._codec = encoding, encoding_named(encoding)
        self._remarks = Remarks()
        self._prefix = ""
        self._ends_in_number = False
        self._reader = "csv"
        self._scan: Any = None
        """What the shared syntax saw of console text while the reader read it."""
        self._bulk: Any = None
        self._reader_chosen = False
        """The user chose the reader."""
        self._probing = False
        """It counts as named only to learn whether that would get it read."""
        self._explain = False
        self._by_lines = False
        self._read_by_key = False
        """The shared syntax read it as JSON or as a table, so it is accounted for by key."""
        self._shared: dict[object, Any] = {}
        self._digest = hashlib.sha256()
        self._bytes_read = 0
        self._on_read: Callable[[int], None] | None = None

    @cached_property
    def head(self) -> bytes:
        """About the first 128 KiB, decompressed, as UTF-8 if they are text. Empty for a folder."""
        if self.is_folder:
            return b""
        with closing(self._byte_chunks(HEAD_BYTES)) as chunks:
            raw = bytearray()
            while (len(raw) < HEAD_BYTES or self._needs_more(raw)) and (chunk := next(chunks, b"")):
                # What a crash or a rotation zeroed says nothing of the format.
                raw += chunk.lstrip(b"\0") if not raw and chunk.startswith(_ZEROED) else chunk
        text: str = webencodings.decode(bytes(raw), self._codec, errors="replace")[0]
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
        return uncompressed(self._place)

    def content(self) -> Content:
        """The bytes as they are stored, for an `Attachment`."""
        return self._place.as_content()

    @property
    def is_link(self) -> bool:
        return self._place.is_link

    def chunks(self) -> Iterator[str]:
        """The whole text in pieces that may end anywhere."""
        decoded, _ = webencodings.iter_decode(self._counted(), self._codec, errors="replace")
        return cast(Iterator[str], decoded)

    def lines(self) -> Iterator[str]:
        """Each line without its line end, keeping `line` and `unfinished` current."""
        for self.line, line in self._numbered_lines():  # noqa: B020
            yield line

    def _numbered_lines(self) -> Iterator[tuple[int, str]]:
        self.line, self._by_lines = 0, True
        return enumerate(chain.from_iterable(self._line_blocks()), 1)

    def children(self) -> list[Source]:
        """What a folder holds, in natural order of names."""
        if not self.is_folder:
            return []
        return list(self.shared(_list_children))

    def find(self, relative: str) -> Source | None:
        """The file or folder at that path inside this folder, or beside this file."""
        found = (self._place if self.is_folder else self._place.parent()).find(relative)
        return self._related(found) if found else None

    def shared(self, parse: Callable[[Source], T]) -> T:
        """`parse(self)`, computed once however many readers ask during detection."""
        if parse not in self._shared:
            self._shared[parse] = parse(self)
        return cast(T, self._shared[parse])

    def warn(self, message: str) -> None:
        """Tell the user of something that they should know."""
        self._remarks.warn(self._prefix + message)

    def doubt(self, code: str, message: str, *, line: int | None = None) -> None:
        """Say why the curves may be wrong, and what settles it. `code` is a stable word."""
        self._remarks.doubt(code, self._prefix + message, self.line if line is None else line)

    def skip(self, reason: str, *, line: int | None = None) -> None:
        """Report that the current line was lost. This fails the source under `--strict`."""
        line = self.line if line is None else line
        self._remarks.skip(f"{self._prefix}line {line}" if line else self._prefix[:-2], reason)

    def leave_out(self, what: str, count: int = 1, *, why: str = "") -> None:
        """Count things that are no scalar curves, such as "images", for the report."""
        self._remarks.leave_out(what, count, why)

    def _related(self, place: Place) -> Source:
        other = Source(place, self._encoding)
        other._remarks, other._prefix = self._remarks, f"{place.name}: "
        other.growing, other.options, other._reader = self.growing, self.options, self._reader
        other.carry, other.migrating = self.carry, self.migrating
        return other

    def _line_blocks(self) -> Iterator[list[str]]:
        # Old Mac spreadsheets end lines with a bare carriage return.
        bare_returns = b"\n" not in self.head and self.head.count(b"\r") > 1
        pending: list[str] = []
        pending_size = count = 0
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
            self._ends_in_number = self.unfinished and last[-1] in "0123456789."
            yield [last.rstrip("\r")]

    def _counted(self) -> Iterator[bytes]:
        """The bytes, hashed as they pass, so that the mark describes exactly what was read."""
        self._digest, self._bytes_read = hashlib.sha256(), 0
        for chunk in self._byte_chunks(_CHUNK_BYTES):
            self._digest.update(chunk)
            self._bytes_read += len(chunk)
            if self._on_read:
                self._on_read(len(chunk))
            yield chunk

    def _chunks_again(self) -> Iterator[str]:
        """The text that was read, with no second count and no second report of its faults."""

        def known() -> Iterator[bytes]:
            left = self._bytes_read
            for chunk in Source(self._place)._byte_chunks(_CHUNK_BYTES):
                yield chunk[:left]
                if (left := left - len(chunk)) <= 0:
                    return

        decoded, _ = webencodings.iter_decode(known(), self._codec, errors="replace")
        return cast(Iterator[str], decoded)

    def _byte_chunks(self, size: int) -> Any:
        with self.open() as stream:
            # `read1` hands over what a damaged archive still gives; `read` would lose it.
            read = getattr(stream, "read1", stream.read) if self._place.fs is None else stream.read
            try:
                while chunk := read(size):
                    yield chunk
            except EOFError:
                if size != HEAD_BYTES:
                    self.skip("the compressed data is cut short", line=0)
            except Exception as error:
                raise LogbridgeError(f"it cannot be read to its end: {error}") from error


def encoding_named(name: str) -> Any:
    """By its name on the web, or in Python."""
    try:
        return webencodings.lookup(name) or webencodings.Encoding(name, _text_codec(name))
    except (LookupError, ValueError):
        raise UsageError(f"--encoding {name} is unknown; try cp1252, gbk or utf-16") from None


def _text_codec(name: str) -> codecs.CodecInfo:
    # Unlike `codecs.lookup`, this refuses the likes of "hex" and "zlib".
    b"a".decode(name, "replace")
    return codecs.lookup(name)


def _is_binary(text: str) -> bool:
    """A node that crashes leaves a long run of NUL bytes where its last writes should be."""
    if "\0" not in text[:1024]:
        return False
    rest = re.sub("\0{8,}", "", text)[:1024]
    return not rest or bool(re.search("[\0-\x07\x0e-\x1a\ufffd]", rest))


def _list_children(source: Source) -> list[Source]:
    return [source._related(place) for place in source._place.children()]
