"""Jupyter notebooks, format 4: the saved outputs of each cell, and never its source or images.

Streams are console text. The Trainer and fastai draw an HTML table, which becomes a text table.
"""

import html
import re
from collections.abc import Iterator
from typing import Any

from logbridge import LogbridgeError, Reader, Source
from logbridge.syntax import json_documents, key_kind


class Notebook(Reader):
    name = "notebook"
    priority = -8
    console = True
    rewrites = True
    sidecars = ()

    def detect(self, source: Source) -> bool:
        if not source.head.lstrip().startswith(b"{"):
            return False
        return source.name.endswith(".ipynb") or bool(
            re.search(rb'"cell_type": ?"(?<!\\"cell_type":")(?<!\\"cell_type": ")', source.head)
        )

    def inner_logs(self, source: Source) -> Iterator[tuple[str, str]]:
        notebook = next(iter(json_documents(source)), None)
        if not isinstance(notebook, dict) or not isinstance(notebook.get("cells"), list):
            if source.named:
                raise LogbridgeError(
                    "it is no notebook of format 4; `jupyter nbconvert` upgrades one"
                )
            return
        for number, cell in enumerate(notebook["cells"], 1):
            outputs = cell.get("outputs") if isinstance(cell, dict) else None
            if text := "".join(_texts(outputs if isinstance(outputs, list) else [])):
                yield f"cell {number}", text if text.endswith("\n") else text + "\n"


def _texts(outputs: list[Any]) -> Iterator[str]:
    stream = None
    for output in filter(lambda each: isinstance(each, dict), outputs):
        # A stream may be cut anywhere, even inside a number, and goes on in its next output.
        if output.get("name") != stream or stream is None:
            yield "\n"
        stream = output.get("name")
        data = output["data"] if isinstance(output.get("data"), dict) else {}
        if "text" in output:
            yield _joined(output["text"])
        elif "text/html" in data:
            yield from _tables(_joined(data["text/html"]))
        # A widget keeps only the first frame of its bar.
        elif "%|" in (plain := _joined(data.get("text/plain"))):
            yield plain


def _joined(text: object) -> str:
    return "".join(map(str, text)) if isinstance(text, list) else str(text or "")


def _tables(page: str) -> Iterator[str]:
    for table in page.split("<table")[1:]:
        rows = [
            [html.unescape(cell).strip() for cell in re.findall(r"<t[hd][^<>]*>([^<]*)", row)]
            for row in table.partition("</table")[0].split("<tr")[1:]
        ]
        if rows and rows[0] and key_kind(rows[0][0]) in ("step", "epoch"):
            rows[0] = list(_names(rows[0]))
            yield "".join("\t".join(row) + "\n" for row in rows)


def _names(header: list[str]) -> Iterator[str]:
    """The metrics after the validation loss are of validation too."""
    split = ""
    for name in header:
        first = re.split("[ _]", name)[0]
        split = first if key_kind(first) == "eval" else split
        yield f"{split} {name}" if split and key_kind(first) in ("", "metric") else name
