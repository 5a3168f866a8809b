"""Resolves the paths that the user named into logs."""

from __future__ import annotations

import glob
import os
import shutil
import stat
import sys
import tempfile
from collections.abc import Sequence
from typing import IO

from logbridge._errors import LogbridgeError, NotALogError
from logbridge._files.archives import archive_kind, open_archive
from logbridge._files.detect import detect, unrecognised
from logbridge._files.near_misses import CHECKPOINT, is_checkpoint
from logbridge._files.walk import FoundLog, Walker
from logbridge._options import options_for
from logbridge._secrets import mask_text
from logbridge._source.lfs import LFS_POINTER, is_lfs_pointer
from logbridge._source.log_file import LogFile
from logbridge._source.place import Place, file_system, scheme_of
from logbridge._source.source import Source, file_of


def discover(paths: Sequence[str | Place], walker: Walker) -> list[FoundLog]:
    """The logs at or below the paths. Each failure goes to `walker.fail`."""
    found: list[FoundLog] = []
    walker.named = {os.path.realpath(path) for path in paths if isinstance(path, str)}
    for pattern in paths:
        for path in [pattern] if isinstance(pattern, Place) else _expanded(pattern, walker):
            try:
                found += _logs_at(path, walker)
            except Exception as error:
                walker.fail(path if isinstance(path, Place) else _unopened(path), error)
    return found


def _expanded(pattern: str, walker: Walker) -> list[str]:
    scheme = scheme_of(pattern)
    if not glob.has_magic(pattern) or scheme.startswith("http") or os.path.exists(pattern):
        return [pattern]
    if scheme and any(entry.plugin.opens(pattern) for entry in walker.registry.readers):
        return [pattern]
    try:
        if scheme:
            fs, inner = file_system(pattern)
            # The paths of some back ends lack the host and the login.
            server = pattern.removesuffix(inner) if pattern.endswith(inner) else ""
            matches = [server + m if server else fs.unstrip_protocol(m) for m in fs.glob(inner)]
        else:
            matches = sorted(glob.glob(os.path.expanduser(pattern), recursive=True))
        if not matches:
            raise NotALogError("no file matches")
    except Exception as error:
        walker.fail(_unopened(pattern), error)
        return []
    return matches


def _unopened(path: str) -> Place:
    return Place(path, "stdin" if path == "-" else mask_text(path))


def _logs_at(path: str | Place, walker: Walker) -> list[FoundLog]:
    registry = walker.registry
    if isinstance(path, str) and (scheme_of(path) or not os.path.lexists(path)):
        for entry in registry.readers:
            if entry.plugin.opens(path):
                source = Source(LogFile(_unopened(path)), named=True)
                source.options = options_for(
                    entry.plugin.name, walker.rules.options_at(file_of(source).place)
                )
                return [walker.recognise(source, entry.plugin, None)]
    place = path if isinstance(path, Place) else _place(path, walker.scratch)
    options = walker.rules.options_at(place)
    source = Source(LogFile(place, options.encoding), named=True)
    if place.is_folder:
        return _logs_inside(place, walker)
    if not walker.first_visit(place):
        return []
    kind = archive_kind(source.head)
    if kind == "tar":
        reader = None
    elif options.reader and not place.name.lower().endswith(".zip"):
        reader = registry.reader(options.reader)
        source.options = options_for(reader.name, options)
    else:
        reader = detect(source, registry.readers, options, walker.warn)
    if not options.reader and is_lfs_pointer(source):
        raise LogbridgeError(LFS_POINTER)
    if reader:
        return [walker.recognise(source, reader, None)]
    if place.name == "training_args.bin":
        raise NotALogError("it holds only settings; name its folder, or give it to --config")
    if is_checkpoint(place.name):
        raise NotALogError(CHECKPOINT)
    if kind:
        return _logs_inside(open_archive(place, kind, walker.scratch), walker)
    raise unrecognised(source)


def _logs_inside(folder: Place, walker: Walker) -> list[FoundLog]:
    seen_before = walker.passed_over["seen by another path"]
    found = walker.walk(folder)
    if not found and walker.passed_over["seen by another path"] == seen_before:
        raise NotALogError("no training logs were found in it")
    return found


def _place(path: str, scratch: str) -> Place:
    if path == "-":
        return _spooled(sys.stdin.buffer, "stdin", scratch)
    try:
        place = Place.at(path if os.path.exists(path) else os.path.expanduser(path))
    except FileNotFoundError:
        if scheme_of(path):
            raise
        raise LogbridgeError("no such file or folder") from None
    if place.fs is None and stat.S_ISFIFO(os.stat(place.path).st_mode):
        with open(place.path, "rb") as pipe:
            return _spooled(pipe, path, scratch)
    return place


def _spooled(pipe: IO[bytes], name: str, scratch: str) -> Place:
    """A pipe can be read only once, and a log is read more often."""
    with tempfile.NamedTemporaryFile(dir=scratch, delete=False) as copy:
        shutil.copyfileobj(pipe, copy)
    return Place(copy.name, name, label=name)
