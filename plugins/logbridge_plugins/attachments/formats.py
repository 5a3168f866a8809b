"""The forms of histograms, tables and system metrics, and the size and thumbnail of an image."""

from __future__ import annotations

import io
import json
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from logbridge import Attachment, Content

LARGEST_IN_MEMORY = 16 * 2**20
"""Anything larger is only ever streamed, and so is stored as a plain file."""

SYSTEM_FILE, SYSTEM_TIME = "system_metrics.jsonl", "_timestamp"
"""A line for each sample: its values, and its Unix time."""
_SIGNATURES = {b"\xff\xd8": "jpg", b"GIF8": "gif", b"BM": "bmp", b"<": "svg", b"RIFF": "webp"}
_MOST_PIXELS = 16_000_000
_THUMBNAIL = (256, 256)


def histogram_json(
    edges: Iterable[float], counts: Iterable[float], more: Mapping[str, Any] = {}
) -> bytes:
    """One spelling, so that the same histogram has the same bytes from every tracker."""
    return _json({"edges": list(map(float, edges)), "counts": list(map(float, counts)), **more})


def histogram_in(attachment: Attachment) -> dict[str, Any] | None:
    found = _parsed(attachment)
    try:
        edges, counts = (list(map(float, found[name])) for name in ("edges", "counts"))
    except (KeyError, TypeError, ValueError, OverflowError):
        return None
    is_sound = counts and len(edges) == len(counts) + 1
    return found | {"edges": edges, "counts": counts} if is_sound else None


def table_json(columns: Sequence[Any], data: Sequence[Sequence[Any]]) -> bytes:
    return _json({"columns": columns, "data": data})


def table_in(attachment: Attachment) -> list[list[Any]] | None:
    """Its rows, of which the first names the columns."""
    found = _parsed(attachment)
    if not isinstance(data := found.get("data"), list) or not found.get("columns"):
        return None
    rows = [found["columns"], *data]
    return rows if all(isinstance(r, list) and len(r) == len(rows[0]) for r in rows) else None


def system_line(time: float, values: Mapping[str, Any]) -> bytes:
    numbers = {key: values[key] for key in sorted(values) if type(values[key]) in (int, float)}
    return _json({SYSTEM_TIME: round(time, 6)} | numbers) + b"\n"


def system_samples(content: Content) -> Iterator[tuple[float, dict[str, float]]]:
    for line in content.read().splitlines():
        with suppress(ValueError, TypeError, KeyError, AttributeError, OverflowError):
            values = {key: float(value) for key, value in json.loads(line).items()}
            if 0 <= (time := values.pop(SYSTEM_TIME)) < 2**37:
                yield time, values


def image_format(data: bytes) -> str:
    return next((name for start, name in _SIGNATURES.items() if data.startswith(start)), "png")


def image_size(attachment: Attachment) -> tuple[int, int]:
    """Width and height, or zeros."""
    with suppress(Exception), _opened(attachment) as image:
        return image.width, image.height
    return 0, 0


def thumbnail(attachment: Attachment) -> bytes | None:
    """A small WebP, if the image can be decoded."""
    with suppress(Exception), _opened(attachment) as image:
        if image.width * image.height <= _MOST_PIXELS:
            image.thumbnail(_THUMBNAIL)
            image.convert("RGBA").save(small := io.BytesIO(), "webp", method=0)
            return small.getvalue()
    return None


@contextmanager
def _opened(attachment: Attachment) -> Iterator[Any]:
    from PIL import Image

    content = attachment.content
    data = content.read() if content.size <= LARGEST_IN_MEMORY else next(content.chunks())
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        # Pillow has other decoders that run outside programs.
        with Image.open(io.BytesIO(data), formats=["PNG", "JPEG", "GIF", "BMP", "WEBP"]) as image:
            yield image


def _parsed(attachment: Attachment) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        if attachment.content.size <= LARGEST_IN_MEMORY:
            found = json.loads(attachment.content.read())
            return found if isinstance(found, dict) else {}
    return {}


def _json(value: object) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode()
