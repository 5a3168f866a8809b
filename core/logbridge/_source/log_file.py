"""One pass over a file's bytes. It is the host's, and a `Source` is a reader's view of it."""

from __future__ import annotations

import codecs
import hashlib
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass, field
from typing import Any, cast

import webencodings

from logbridge._errors import LogbridgeError, UsageError
from logbridge._source.compression import uncompressed
from logbridge._source.place import Place
from logbridge._source.remarks import Remarks

_CHUNK_BYTES = 256 * 1024


@dataclass(eq=False)
class LogFile:
    place: Place
    encoding: str = "utf-8"
    remarks: Remarks = field(default_factory=Remarks)
    label: str = ""
    """What its remarks begin with, where a log has several files."""
    on_read: Callable[[int], None] | None = None
    limit: int | None = None
    """For a slice, its size. For a second pass, how many bytes the first one read."""
    start: int = 0
    """With `lines_before`, where a slice begins that is read alone."""
    lines_before: int = 0
    size: int = 0
    """With `digest`, of the bytes that were read as text, so that the mark describes just those."""
    digest: Any = field(default_factory=hashlib.sha256)
    ends_in_number: bool = False
    """Its last line has no line end, and a last number that may be cut short."""
    taken_by_line: bool = False
    """A reader went through its plain lines."""

    def again(self) -> LogFile:
        """The bytes that were read, though the file may have grown. Its faults go unreported."""
        return LogFile(self.place, self.encoding, limit=self.size)

    def text(self) -> Iterator[str]:
        codec = encoding_named(self.encoding)
        return cast(
            Iterator[str], webencodings.iter_decode(self.counted_chunks(), codec, "replace")[0]
        )

    def counted_chunks(self) -> Iterator[bytes]:
        self.digest, self.size = hashlib.sha256(), 0
        for chunk in self.chunks(start=self.start):
            if self.limit is None:
                self.digest.update(chunk)
            else:
                chunk = chunk[: self.limit - self.size]
            self.size += len(chunk)
            if self.on_read:
                self.on_read(len(chunk))
            yield chunk
            if self.size == self.limit:
                return

    def chunks(self, size: int = _CHUNK_BYTES, start: int = 0) -> Generator[bytes, None, None]:
        with uncompressed(self.place) as stream:
            if start:
                stream.seek(start)
            # `read1` hands over what a damaged archive still gives; `read` would lose it.
            read = getattr(stream, "read1", stream.read) if self.place.fs is None else stream.read
            try:
                while chunk := read(size):
                    yield chunk
            except EOFError:
                if size == _CHUNK_BYTES:
                    self.remarks.skip(self.label[:-2], "the compressed data is cut short")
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
