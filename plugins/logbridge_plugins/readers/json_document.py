"""Any JSON document with curves in it, at any depth, or several documents in a row."""

import re
from collections.abc import Iterator
from typing import Any

from logbridge import Item, Reader, Source
from logbridge.syntax import (
    first_document,
    first_records,
    holds_curves,
    json_documents,
    looks_like_log,
    nested_items,
)

_LINES_AROUND = 40


class JsonDocument(Reader):
    name = "json"
    priority = -55
    generic = True
    rewrites = True

    def detect(self, source: Source) -> bool:
        if not source.head.lstrip().startswith((b"{", b"[", b"|", b"```")) and not source.named:
            return False
        document = first_document(source)
        if document is None or not _fills(source):
            return False
        if len(records := first_records(source)) > 1:
            return holds_curves(records, source)
        if isinstance(document, list) and b"]\n[" in source.head.replace(b"\r", b""):
            return source.named
        # Indented objects that were appended one after another.
        several = isinstance(document, dict) and bool(re.search(rb"\},?\s*\n\{", source.head))
        return holds_curves(document, source) or (
            several and looks_like_log([document] * 2, named=False)
        )

    def read(self, source: Source) -> Iterator[Item]:
        documents = json_documents(source)
        return nested_items(documents[0] if len(documents) == 1 else _joined(documents), source)


def _fills(source: Source) -> bool:
    """Console output may print a history among much else; that is for the console readers."""
    starts = [at for at in map(source.head.find, (b"{", b"[")) if at >= 0]
    return source.head.count(b"\n", 0, min(starts)) < _LINES_AROUND


def _joined(documents: list[Any]) -> list[Any]:
    """A script that appends its rows at each launch leaves several lists of them."""
    if all(isinstance(each, list) and isinstance(each[0], dict) for each in documents):
        return [row for each in documents for row in each]
    return documents
