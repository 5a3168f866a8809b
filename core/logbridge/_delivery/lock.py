"""Keeps two imports on one machine from writing to a destination at once."""

from __future__ import annotations

import os
import sqlite3
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager

# Destinations share this many lock files, so that the files do not pile up.
_LOCKS = 4096


@contextmanager
def locked(address: str) -> Iterator[None]:
    """SQLite's file lock works on every platform, and dies with its process."""
    user = os.getuid() if hasattr(os, "getuid") else ""
    folder = os.path.join(tempfile.gettempdir(), f"logbridge-locks{user}")
    os.makedirs(folder, mode=0o700, exist_ok=True)
    path = os.path.join(folder, str(zlib.crc32(address.encode("utf-8", "replace")) % _LOCKS))
    with closing(sqlite3.connect(path, timeout=0.25, isolation_level=None)) as lock:
        while not _acquired(lock):
            pass
        yield


def _acquired(lock: sqlite3.Connection) -> bool:
    # Short waits leave Ctrl-C a chance.
    try:
        lock.execute("PRAGMA journal_mode = OFF")
        lock.execute("BEGIN EXCLUSIVE")
    except sqlite3.OperationalError as error:
        if "locked" not in str(error):
            raise
        return False
    return True
