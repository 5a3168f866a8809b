"""Tells event files from other files, and those that can be read from those that cannot."""

from __future__ import annotations

import re

from logbridge import LogbridgeError, Source
from logbridge_plugins.binary_files import is_lfs_pointer
from logbridge_plugins.tensorboard.file_names import COLUMNS_FILE
from logbridge_plugins.tensorboard.manifest import PREFIX
from logbridge_plugins.tensorboard.records import FOOTER, HEADER, header, record

# Exports, scripts, archives and the notes of other tools are often named after event files.
_OTHER_FORMAT = (
    r"(?i)\.(?:[ct]sv|jsonl?|parquet|txt|log|md|html|png|py|pyc|ipynb|sh|ya?ml|zip|tar|tgz"
    r"|dvc|crc|md5|sha\d+|lock|metadata|identifier)(?:\.(?:gz|bz2|xz|zst))?$"
)


def begins_with_header(file: Source) -> bool:
    start = file.head[:HEADER]
    return len(start) == HEADER and start == header(int.from_bytes(start[:8], "little"))


def is_named_event_file(file: Source) -> bool:
    if "tfevents" not in file.name or file.is_folder or file.name == COLUMNS_FILE:
        return False
    return not re.search(_OTHER_FORMAT, file.name) or begins_with_header(file)


def is_ours(file: Source) -> bool:
    return PREFIX.encode() in file.head[:4096]


def why_unreadable(file: Source) -> str:
    """Nothing, if the file is empty or has an intact record anywhere."""
    from logbridge_plugins.tensorboard.recovery import Recovery

    try:
        head = file.head
        first = head[: HEADER + int.from_bytes(head[:8], "little") + FOOTER]
        if record(first[HEADER:-FOOTER]) == first:
            return ""
        with file.open() as stream:
            recovery = Recovery(stream)
            if any(recovery.payloads()) or not recovery.loss():
                return ""
    except (LogbridgeError, OSError) as error:
        return str(error)
    if is_lfs_pointer(file):
        return "it is a Git LFS pointer, not the event file itself; fetch that with `git lfs pull`"
    return f"no record of this event file can be read: {recovery.loss()}"
