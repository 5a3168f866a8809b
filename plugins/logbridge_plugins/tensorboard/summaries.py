"""Converts between the bytes of media and the `Summary.Value` that TensorBoard shows."""

from __future__ import annotations

import io
import json
import wave
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from tensorboard.compat.proto import types_pb2 as types
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.plugins.audio.plugin_data_pb2 import AudioPluginData

from logbridge import Attachment, AttachmentKind
from logbridge_plugins.attachments import formats

_SHOWN_FORMATS = {
    "images": ("png", "jpg", "jpeg", "gif", "bmp", "svg"),
    "audio": ("wav",),
    # As `add_video` writes them.
    "videos": ("gif",),
    "masks": (),
    "boxes": (),
}
_STATISTICS = ("min", "max", "num", "sum", "sum_squares")
_FLOATS = {types.DT_FLOAT: ("<f4", "float_val"), types.DT_DOUBLE: ("<f8", "double_val")}


class Media(NamedTuple):
    kind: AttachmentKind
    format: str
    data: bytes
    caption: str = ""


def media_in(value: Any, plugin: str) -> list[Media]:
    """Nothing, if the value is of another kind or misshapen."""
    form, tensor = value.WhichOneof("value"), value.tensor
    strings, shape = tensor.string_val, [axis.size for axis in tensor.tensor_shape.dim]
    if form == "image" or plugin == "images":
        images = [value.image.encoded_image_string] if form == "image" else strings[2:]
        return [Media("images", formats.image_format(each), each) for each in images]
    if form == "audio":
        return [Media("audio", "wav", value.audio.encoded_audio_string)]
    if form == "histo":
        return _old_histogram(value.histo)
    if plugin == "histograms":
        return _histogram(tensor)
    width = shape[1] if len(shape) == 2 and shape[0] * shape[1] == len(strings) else 0
    rows = [strings[at : at + width] for at in range(0, len(strings), width)] if width > 0 else []
    if plugin == "audio":
        return [Media("audio", "wav", r[0], b"".join(r[1:]).decode(errors="replace")) for r in rows]
    if plugin == "text" and rows:
        columns, *data = ([cell.decode(errors="surrogateescape") for cell in row] for row in rows)
        return [Media("tables", "json", formats.table_json(columns, data))]
    return [Media("text", "md", each) for each in strings] if plugin == "text" else []


def value_of(tag: str, group: Sequence[Attachment]) -> Any:
    """One value for the media of a step, or None if TensorBoard cannot show them."""
    kind, value = group[0].kind, Summary.Value(tag=tag)
    is_shown = all(each.format in _SHOWN_FORMATS.get(kind, [each.format]) for each in group)
    if not is_shown or sum(each.content.size for each in group) > formats.LARGEST_IN_MEMORY:
        return None
    if kind == "histograms":
        return _with_histogram(value, formats.histogram_in(group[-1]))
    if kind == "tables":
        rows = formats.table_in(group[-1]) or []
        cells = [_cell(cell) for row in rows for cell in row]
        return _with_strings(value, "text", cells, [len(rows), len(rows[0])]) if rows else None
    data = [each.content.read() for each in group]
    if kind == "text":
        return _with_strings(value, "text", data, [len(data)])
    if kind in ("images", "videos"):
        return _with_images(value, data, *formats.image_size(group[0]))
    return _with_audio(value, data)


def _with_strings(value: Any, plugin: str, strings: list[bytes], shape: list[int]) -> Any:
    value.metadata.plugin_data.plugin_name = plugin
    value.tensor.dtype = types.DT_STRING
    value.tensor.string_val.extend(strings)
    for size in shape:
        value.tensor.tensor_shape.dim.add(size=size)
    return value


def _with_images(value: Any, images: list[bytes], width: int, height: int) -> Any:
    if len(images) > 1:
        strings = [b"%d" % width, b"%d" % height, *images]
        return _with_strings(value, "images", strings, [len(strings)])
    value.image.width, value.image.height = width, height
    value.image.encoded_image_string = images[0]
    return value


def _with_audio(value: Any, clips: list[bytes]) -> Any:
    if len(clips) > 1:
        encoding = AudioPluginData(encoding=AudioPluginData.WAV)
        value.metadata.plugin_data.content = encoding.SerializeToString()
        strings = [string for clip in clips for string in (clip, b"")]
        return _with_strings(value, "audio", strings, [len(clips), 2])
    audio = value.audio
    audio.encoded_audio_string, audio.content_type = clips[0], "audio/wav"
    with suppress(wave.Error, EOFError, RuntimeError), wave.open(io.BytesIO(clips[0])) as clip:
        audio.num_channels, _, audio.sample_rate, audio.length_frames = clip.getparams()[:4]
    return value


def _cell(cell: object) -> bytes:
    text = cell if isinstance(cell, str) else json.dumps(cell, ensure_ascii=False)
    try:
        return text.encode(errors="surrogateescape")
    except UnicodeEncodeError:
        return text.encode(errors="replace")


def _default_statistics(edges: Sequence[float], counts: Sequence[float]) -> dict[str, Any]:
    """`Value.histo` has right edges alone. An empty bucket, the padding, can give the first."""
    filled = np.flatnonzero(counts).tolist() or [0]
    low, high = edges[filled[0]], edges[filled[-1] + 1]
    statistics = {"min": low, "max": high, "num": sum(counts), "sum": 0.0, "sum_squares": 0.0}
    return statistics | {"padded": not counts[0]}


def _old_histogram(histo: Any) -> list[Media]:
    edges, counts = list(histo.bucket_limit), list(histo.bucket)
    if not counts or len(edges) != len(counts):
        return []
    is_padded = len(counts) > 1 and not counts[0]
    edges, counts = (edges, counts[1:]) if is_padded else ([histo.min, *edges], counts)
    facts = {name: getattr(histo, name) for name in _STATISTICS} | {"padded": is_padded}
    usual = _default_statistics(edges, counts)
    more = {name: fact for name, fact in facts.items() if fact != usual[name]}
    return [Media("histograms", "json", formats.histogram_json(edges, counts, more))]


def _histogram(tensor: Any) -> list[Media]:
    dtype, listed = _FLOATS.get(tensor.dtype, _FLOATS[types.DT_DOUBLE])
    try:
        content = tensor.tensor_content
        numbers = np.frombuffer(content, dtype) if content else np.array(getattr(tensor, listed))
        left, right, counts = numbers.reshape(-1, 3).T
    except ValueError:
        return []
    if not len(counts) or not np.array_equal(left[1:], right[:-1], equal_nan=True):
        return []
    return [Media("histograms", "json", formats.histogram_json([left[0], *right], counts))]


def _with_histogram(value: Any, histogram: dict[str, Any] | None) -> Any:
    if histogram is None:
        return None
    edges, counts = histogram["edges"], histogram["counts"]
    usual = _default_statistics(edges, counts)
    facts = usual | {n: histogram[n] for n in usual if type(histogram.get(n)) is type(usual[n])}
    value.histo.bucket_limit.extend(edges if facts["padded"] else edges[1:])
    value.histo.bucket.extend([0.0] * facts["padded"] + counts)
    for name in _STATISTICS:
        setattr(value.histo, name, facts[name])
    return value
