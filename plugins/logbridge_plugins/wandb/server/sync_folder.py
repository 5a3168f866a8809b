"""The temporary folder of a `wandb sync`, which tells other imports whether it still uploads.

The SDK uploads from a process of its own, which looks for its parent ten times a second. So it
outlives a killed import, and that import's lock. It inherits the output file, and with it a lock
on that file, which the system gives up only when the last of these processes has ended.
"""

from __future__ import annotations

import os
import sys
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

if sys.platform != "win32":
    import fcntl

_OUTPUT = "output"


@contextmanager
def sync_folder(address: str) -> Iterator[tuple[str, IO[bytes]]]:
    """The folder, and the file for the output of `wandb sync`."""
    with (
        tempfile.TemporaryDirectory(prefix=_prefix(address), ignore_cleanup_errors=True) as folder,
        open(os.path.join(folder, _OUTPUT), "w+b") as output,
    ):
        if sys.platform != "win32":
            # Some cluster file systems have no locks.
            with suppress(OSError):
                fcntl.flock(output, fcntl.LOCK_EX)
        yield folder, output


def is_syncing(address: str) -> bool:
    return any(map(_is_locked, Path(tempfile.gettempdir()).glob(f"{_prefix(address)}*")))


def _is_locked(folder: Path) -> bool:
    try:
        # Anyone can make a folder of that name.
        if sys.platform != "win32" and folder.lstat().st_uid == os.getuid():
            with open(folder / _OUTPUT, "rb") as output:
                fcntl.flock(output, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def _prefix(address: str) -> str:
    return f"logbridge-{zlib.crc32(address.encode('utf-8', 'replace')):08x}-"
