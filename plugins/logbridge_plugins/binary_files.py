"""What the readers of event files and of W&B's run files share."""

from __future__ import annotations

from typing import IO

from logbridge import LogbridgeError, Source


def is_lfs_pointer(file: Source) -> bool:
    """Whether Git LFS left a few lines of text in place of the file."""
    return file.head.startswith(b"version https://git-lfs.github.com/spec/")


def read_up_to(stream: IO[bytes], size: int) -> tuple[bytes, bool]:
    """Up to `size` bytes, and whether a compressed stream was cut short before that."""
    pieces = []
    # `read1` hands over what a truncated archive still gives.
    read = getattr(stream, "read1", stream.read)
    try:
        while size and (piece := read(size)):
            pieces.append(piece)
            size -= len(piece)
    except EOFError:
        return b"".join(pieces), True
    except Exception as error:
        raise LogbridgeError(f"it cannot be read to its end: {error}") from error
    return b"".join(pieces), False
