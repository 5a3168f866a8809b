"""Keeps two imports from writing to a destination at once."""

from __future__ import annotations

import os
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from logbridge._sink import Sink

# Only a path that can never be made, such as a broken link, vanishes so often.
_MOST_VANISHINGS = 1000


def lock_path(sink: Sink) -> str:
    return sink.lock_file or _machine_wide(sink)


@contextmanager
def locked(sink: Sink) -> Iterator[None]:
    """The lock lies at the destination if it can, where other users and machines see it too."""
    with ExitStack() as stack:
        try:
            stack.enter_context(_locked_file(lock_path(sink)))
        except OSError:
            # A destination that cannot be written may still be up to date, or give a better error.
            stack.enter_context(_locked_file(_machine_wide(sink)))
        yield


@contextmanager
def _locked_file(path: str) -> Iterator[None]:
    from filelock import FileLock

    absent = [folder for folder in Path(path).parents if not folder.exists()]
    vanished = 0
    while True:
        with ExitStack() as stack:
            # The import before removes the file as it ends, and a lock on that would keep no one
            # out. Older releases of filelock do not notice.
            try:
                Path(path).parent.mkdir(parents=True, exist_ok=True)
                before = os.open(path, os.O_RDONLY | os.O_CREAT, 0o666)
                stack.callback(os.close, before)
                stack.enter_context(FileLock(path, mode=0o666))
                if not os.path.samestat(os.fstat(before), os.stat(path)):
                    continue
            except FileNotFoundError:
                if (vanished := vanished + 1) == _MOST_VANISHINGS:
                    raise
                continue
            try:
                yield
            finally:
                if os.name == "nt":
                    # It removes no open file, and so neither one that the next import has locked.
                    stack.close()
                with suppress(OSError):
                    Path(path).unlink(missing_ok=True)
                    for folder in absent:
                        folder.rmdir()
            return


def _machine_wide(sink: Sink) -> str:
    """Not under TMPDIR, which schedulers set for each job."""
    is_shared = os.name == "posix" and os.access("/tmp", os.W_OK)
    user = os.getuid() if hasattr(os, "getuid") else ""
    folder = os.path.join("/tmp" if is_shared else tempfile.gettempdir(), f"logbridge-locks{user}")
    os.makedirs(folder, mode=0o700, exist_ok=True)
    address = f"{sink.name} {sink.address or sink.target.where}"
    return os.path.join(folder, f"{zlib.crc32(address.encode('utf-8', 'replace')):08x}.lock")
