"""Any JSON document of metrics: rows, lists by metric (Keras `History`), or a pandas layout."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from logbridge import Columns, Curve, Facts, Item, Reader, Row, Source
from logbridge.syntax import first_document, json_documents, looks_like_log
from logbridge_plugins.readers.json_shapes import Lists, Rows, is_counter, shape_of

_RAGGED = (
    "the lists differ in length, so those with no steps of their own are each numbered from 0; "
    "points of one number need not be from one step"
)


class JsonDocument(Reader):
    name = "json"
    priority = -55
    generic = True
    rewrites = True

    def detect(self, source: Source) -> bool:
        if not source.head.lstrip().startswith((b"{", b"[", b"|", b"```")) and not source.named:
            return False
        document = first_document(source)
        shape = shape_of(document)
        if shape is None:
            # Indented objects that were appended one after another.
            several = isinstance(document, dict) and source.head.count(b"\n{") > 0
            return (
                several
                and source.head.lstrip()[:1] == b"{"
                and looks_like_log([document] * 2, named=False)
            )
        rows = list(islice(shape.sample(), 50))
        return looks_like_log(rows, named=source.named and isinstance(document, list)) and _fills(
            source
        )

    def read(self, source: Source) -> Iterator[Item]:
        for document in json_documents(source):
            shape = shape_of(document)
            if shape is not None:
                yield Facts(config=shape.settings)
                yield from (
                    _rows(shape, source) if isinstance(shape, Rows) else _lists(shape, source)
                )
            elif isinstance(document, dict):
                yield Row(None, document)


def _fills(source: Source) -> bool:
    """Console output may print a history among much else; that is for the console readers."""
    starts = [at for at in map(source.head.find, (b"{", b"[")) if at >= 0]
    return source.head.count(b"\n", 0, min(starts)) < 40


def _rows(shape: Rows, source: Source) -> Iterator[Row]:
    for key, count in shape.others.items():
        source.leave_out(f"{key} (list)", count)
    for step, row in shape.rows:
        yield Row(step, row)


def _lists(shape: Lists, source: Source) -> Iterator[Item]:
    lists = shape.lists
    counters = {key: steps for key, steps in lists.items() if _counts(key, steps)}
    ragged = len(set(map(len, lists.values()))) > 1
    if shape.steps is None and not (ragged and counters):
        if ragged:
            source.warn(_RAGGED)
        yield Columns(lists)
        return
    for key, values in lists.items():
        if key in counters:
            continue
        steps: Any = (shape.steps or {}).get(key) or _counter_for(key, values, counters)
        if steps is None:
            steps = range(len(values))
            source.warn(_RAGGED)
        yield Curve(key, steps, values)


def _counts(key: str, values: list[Any]) -> bool:
    last_word = key.replace("/", "_").rpartition("_")[2]
    whole = all(type(value) is int and abs(value) < 2**63 for value in values)
    return is_counter(last_word) and whole and values == sorted(values)


def _counter_for(key: str, values: list[Any], counters: dict[str, list[Any]]) -> list[Any] | None:
    """Of the counters as long as `values`, one named like the key, else the first."""
    fitting = [name for name, steps in counters.items() if len(steps) == len(values)]
    best = max(fitting, key=lambda name: name[:3] == key[:3], default=None)
    return None if best is None else counters[best]
