"""Why a file in a folder was passed over, if its owner may have taken it for a log."""

from __future__ import annotations

import re
from dataclasses import replace

from logbridge import _vocabulary as words
from logbridge._errors import LogbridgeError
from logbridge._files.detect import detect, unrecognised
from logbridge._files.file_types import is_called_a_history
from logbridge._options import LogOptions
from logbridge._parsing.json import is_json
from logbridge._parsing.pickles.files import is_pickle
from logbridge._plugins import Registry
from logbridge._run_names import stem
from logbridge._source.lfs import LFS_POINTER, is_lfs_pointer
from logbridge._source.log_file import LogFile
from logbridge._source.place import Place
from logbridge._source.source import HEAD_BYTES, Source

CHECKPOINT = (
    "it may hold weights, which are never read. If it has a history, load it in Python and save "
    "that with json.dump(history, file, default=float)"
)
_FORMATS = r"(?i)\.(?:jsonl?|[ct]sv|xlsx|npz)(?:\.gz)?$"
NAME_IT = "; name the file itself to import it"
# Not the seconds of a time, a Unix time, or part of an address.
_DECIMAL = re.compile(r"(?<![\w.])(?<!\d:)\d{1,8}\.\d{1,30}(?![\d.])")
_FEWEST_VALUES_OF_A_CURVE = 10


def is_checkpoint(name: str) -> bool:
    return name.lower().endswith((".joblib", ".pt", ".pth", ".ckpt", ".bin"))


def near_miss(
    place: Place, registry: Registry, options: LogOptions, *, unopened: bool
) -> str | None:
    """`unopened` files are of a kind that is judged by name alone."""
    called_a_log = words.names_a_log(stem(place.name).rpartition(".")[0] or stem(place.name))
    if unopened:
        is_history = is_called_a_history(place.name) and not re.search("(?i)model|bin$", place.name)
        return CHECKPOINT if is_history and is_checkpoint(place.name) else None
    source = Source(LogFile(place, options.encoding), named=True)
    if is_json(source):
        # A named document that goes on past its head would be taken on trust.
        source = Source(LogFile(replace(place, content=source.head[: HEAD_BYTES - 1])), named=True)
    if is_lfs_pointer(source):
        return LFS_POINTER if called_a_log else None
    if is_pickle(source):
        return "it is a pickle that shows no training's curves" + NAME_IT if called_a_log else None
    if place.name.endswith((".npy", ".npz")) and not called_a_log:
        return None
    readers = [e for e in registry.readers if e.plugin.generic and not e.plugin.console]
    if detect(source, readers, options, lambda _: None):
        return "it has numbers, but no sign that they are a training's" + NAME_IT
    if why := unread_capture(source):
        return why
    is_zeroed = not source.head and place.size()
    if (
        called_a_log
        and re.search(_FORMATS, place.name)
        and (is_zeroed or (source.head and not source.head_text))
    ):
        raise LogbridgeError(f"it is damaged: {unrecognised(source)}")
    return None


def unread_capture(source: Source) -> str:
    """For a file that gave no metrics: why it may be a training's output all the same."""
    if not source.name.endswith((".out", ".log")):
        return ""
    if b"Traceback (most recent" in source.head:
        return "it has a traceback, and no metrics that were recognised"
    if _has_many_decimals(source.head_text):
        return "it has lines of numbers, but no sign that they are a training's" + NAME_IT
    return ""


def _has_many_decimals(text: str) -> bool:
    """Different ones, since the `HTTP/1.1` on each line of a server's log is no curve."""
    return len(set(_DECIMAL.findall(text))) >= _FEWEST_VALUES_OF_A_CURVE
