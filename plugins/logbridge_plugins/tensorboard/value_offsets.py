"""Where in an event's bytes its scalar values lie."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError
from numpy.typing import NDArray
from tensorboard.compat.proto import types_pb2 as types
from tensorboard.compat.proto.event_pb2 import Event

_TENSORS = {
    types.DT_FLOAT: ("<f4", "float_val"),
    types.DT_DOUBLE: ("<f8", "double_val"),
    types.DT_INT32: ("<i4", "int_val"),
    types.DT_INT64: ("<i8", "int64_val"),
    types.DT_HALF: ("<f2", ""),
}
# In both widths, the bytes of these two differ at every position.
_PROBES = (1.2345678912345, -98765.4321987654)


@dataclass(frozen=True)
class Layout:
    values: list[tuple[str, int, str]]
    """Each value's tag, offset and dtype."""
    keep: NDArray[np.uint8]
    """A mask that blanks the values."""
    plugins: dict[str, str]


def scalar_of(value: Any) -> float | None:
    """The number in a `Summary.Value`, be it a simple value or a tensor of one element."""
    if value.HasField("simple_value"):
        return float(value.simple_value)
    tensor = value.tensor
    if tensor.dtype not in _TENSORS or any(axis.size != 1 for axis in tensor.tensor_shape.dim):
        return None
    dtype, listed = _TENSORS[tensor.dtype]
    if len(tensor.tensor_content) == np.dtype(dtype).itemsize:
        return float(np.frombuffer(tensor.tensor_content, dtype)[0])
    numbers = getattr(tensor, listed, [])
    return float(numbers[0]) if len(numbers) == 1 else None


def layout_of(body: bytes) -> Layout | None:
    """The layout of an event less its time and step, if it holds only fixed-width scalars.

    Protobuf finds the offsets for us: they are where two copies with other values differ.
    """
    try:
        event = Event.FromString(body)
    except (DecodeError, UnicodeDecodeError):
        return None
    values = event.summary.value
    if not values or event.step or event.wall_time or event.SerializeToString() != body:
        return None
    plugins = {v.tag: name for v in values if (name := v.metadata.plugin_data.plugin_name)}
    if any(scalar_of(value) is None for value in values) or "hparams" in plugins.values():
        return None
    copies = []
    for probe in _PROBES:
        dtypes = [_set_scalar(value, probe) for value in values]
        copies.append(np.frombuffer(event.SerializeToString(), np.uint8))
    if not all(dtypes):
        return None
    varying = copies[0] != copies[1]
    sizes = [np.dtype(dtype).itemsize for dtype in dtypes]
    offsets = np.flatnonzero(varying)[np.cumsum(sizes) - sizes].tolist()
    located = [(v.tag, at, dtype) for v, at, dtype in zip(values, offsets, dtypes, strict=True)]
    return Layout(located, np.where(varying, 0, 0xFF).astype(np.uint8), plugins)


def _set_scalar(value: Any, number: float) -> str:
    """Return the dtype, or nothing if the value is not stored as a 4- or 8-byte float."""
    if value.HasField("simple_value"):
        value.simple_value = number
        return "<f4"
    dtype, listed = _TENSORS[value.tensor.dtype]
    if dtype not in ("<f4", "<f8"):
        return ""
    if len(value.tensor.tensor_content) == np.dtype(dtype).itemsize:
        value.tensor.tensor_content = np.array(number, dtype).tobytes()
    else:
        getattr(value.tensor, listed)[0] = number
    return dtype
