"""The short text that a clone without Git LFS has in place of a large file."""

from __future__ import annotations

from logbridge._source.source import Source

LFS_POINTER = "it is a Git LFS pointer; `git lfs pull` brings the file itself"


def is_lfs_pointer(source: Source) -> bool:
    return source.head.startswith(b"version https://git-lfs")
