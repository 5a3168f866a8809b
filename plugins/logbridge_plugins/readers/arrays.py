"""NumPy's `.npy` and `.npz` files. An array of objects is a pickle, and is read as plain data.

Stable-Baselines3 2.9 writes `evaluations.npz`: `timesteps`, and for each of them the `results` and
`ep_lengths` of several episodes. Its live runs plot their means, under the names used here.
"""

import zipfile
import zlib
from collections.abc import Iterator
from io import BytesIO
from typing import Any

import numpy as np

from logbridge import Columns, Item, LogbridgeError, Reader, Source
from logbridge.syntax import Unpickled, holds_curves, nested_items, unpickled
from logbridge_plugins.readers.pickled import report_skipped

_NPY, _ZIP = b"\x93NUMPY", b"PK\x03\x04"
_MOST_BYTES = 128 * 2**20
_EVALUATIONS = {
    "results": "eval/mean_reward",
    "ep_lengths": "eval/mean_ep_length",
    "successes": "eval/success_rate",
}


class Arrays(Reader):
    name = "numpy"
    priority = -63
    generic = True
    rewrites = True

    def detect(self, source: Source) -> bool:
        head = source.head
        first_member = head[30 : 30 + int.from_bytes(head[26:28], "little")]
        if not head.startswith(_NPY) and not (head[:4] == _ZIP and first_member.endswith(b".npy")):
            return False
        if source.named:
            return True
        try:
            arrays, pickled = _arrays(source)
        except _TooLargeError:
            return False
        except LogbridgeError:
            return True  # so that it fails by name
        if _are_evaluations(arrays):
            return True
        return holds_curves(_plain(arrays, pickled, source, 2000), source)

    def read(self, source: Source) -> Iterator[Item]:
        arrays, pickled = _arrays(source)
        for found in pickled.values():
            report_skipped(found, source)
        if _are_evaluations(arrays):
            means = {
                new: arrays[old].mean(axis=1) for old, new in _EVALUATIONS.items() if old in arrays
            }
            yield Columns({"total_timesteps": arrays["timesteps"], **means})
        elif arrays or pickled:
            yield from nested_items(_plain(arrays, pickled, source), source)


def _without_padding(array: Any, key: str, source: Source) -> Any:
    """An array is often made for all epochs, and stays zero where training did not get to."""
    if array.ndim != 1 or array.dtype.kind != "f":
        return array
    filled = np.trim_zeros(array, "b")
    if len(array) - len(filled) < 2 or 10 * (filled % 1 == 0).sum() >= len(filled):
        return array
    source.leave_out(f"{key or source.name} (zeros after its last value)", len(array) - len(filled))
    return filled


class _TooLargeError(LogbridgeError):
    pass


def _arrays(source: Source) -> tuple[dict[str, Any], dict[str, Unpickled]]:
    """By name, the plain arrays and those that hold objects."""
    with source.open() as stream:
        content = stream.read(_MOST_BYTES + 1)
    arrays, pickles = {}, {}
    try:
        for key, file in _members(content):
            header = np.lib.format.read_array_header_1_0
            if np.lib.format.read_magic(file) != (1, 0):
                header = np.lib.format.read_array_header_2_0
            shape, _, kind = header(file)
            _check_size(int(np.prod(shape, dtype=object)) * max(kind.itemsize, 1))
            if kind.hasobject:
                pickles[key] = file.read()
            else:
                file.seek(0)
                arrays[key] = np.load(file, allow_pickle=False)
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise LogbridgeError(f"the NumPy file is damaged: {error}") from error
    size = sum(map(len, pickles.values())) or 1
    return arrays, {key: unpickled(each, share=len(each) / size) for key, each in pickles.items()}


def _members(content: bytes) -> Iterator[tuple[str, BytesIO]]:
    _check_size(len(content))
    if content.startswith(_NPY):
        yield "", BytesIO(content)
        return
    with zipfile.ZipFile(BytesIO(content)) as archive:
        _check_size(sum(member.file_size for member in archive.infolist()))
        for name in archive.namelist():
            if name.endswith(".npy"):
                yield name.removesuffix(".npy"), BytesIO(archive.read(name))


def _check_size(size: int) -> None:
    if size > _MOST_BYTES:
        raise _TooLargeError(f"its arrays are larger than the limit of {_MOST_BYTES >> 20} MiB")


def _are_evaluations(arrays: dict[str, Any]) -> bool:
    return (
        "results" in arrays
        and "timesteps" in arrays
        and all(
            arrays[key].ndim == 2 and arrays[key].shape[:1] == arrays["timesteps"].shape
            for key in _EVALUATIONS
            if key in arrays
        )
    )


def _plain(
    arrays: dict[str, Any], pickled: dict[str, Unpickled], source: Source, most: int | None = None
) -> Any:
    """As JSON would hold them. `np.savez(file, losses)` calls its one array `arr_0`."""
    data = {key: found.data for key, found in pickled.items()}
    for key, array in arrays.items():
        array = array.squeeze() if array.ndim > 1 else array
        if array.ndim > 2 or array.dtype.kind not in "fiubUV":
            source.leave_out(f"{key or source.name} (no curve)", array.size)
            continue
        array = _without_padding(array, key, source)
        cells = array[(slice(most),) * array.ndim].tolist()
        if array.dtype.names and array.ndim == 1:
            cells = [dict(zip(array.dtype.names, row, strict=True)) for row in cells]
        data[key] = cells
    return data.popitem()[1] if data.keys() in ({""}, {"arr_0"}) else data
