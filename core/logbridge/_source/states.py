"""What changes whenever a file does, without its being read."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator

from logbridge._source.place import Place


def file_states(place: Place) -> Iterator[tuple[str, object, object]]:
    if place.is_folder:
        for child in place.children():
            if not (child.is_folder and child.fs is None and os.path.islink(child.path)):
                yield from file_states(child)
    elif place.fs is None:
        status = os.stat(place.path)
        yield place.name, status.st_size, (status.st_mtime_ns, _last_change(place.path, status))
    else:
        info = place.fs.info(place.path)
        yield (
            place.name,
            (info["size"], info.get("CRC"), info.get("ETag") or info.get("blob_id")),
            place.modified(),
        )


def _last_change(path: str, status: os.stat_result) -> int:
    """A time that no program can set back. On Windows, `st_ctime` is that of the creation."""
    if sys.platform != "win32":
        return status.st_ctime_ns
    import ctypes
    import msvcrt

    # FILE_BASIC_INFO: the times of creation, access, write and change, and the attributes.
    info = (ctypes.c_int64 * 5)()
    with open(path, "rb") as file:
        handle = ctypes.c_void_p(msvcrt.get_osfhandle(file.fileno()))
        ctypes.windll.kernel32.GetFileInformationByHandleEx(handle, 0, info, ctypes.sizeof(info))
    return int(info[3])
