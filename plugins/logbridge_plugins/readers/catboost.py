"""CatBoost's `catboost_info` folder, or its `catboost_training.json` alone.

    {"meta": {"learn_sets": ["learn"], "learn_metrics": [{"name": "RMSE"}], ...},
     "iterations": [{"learn": [0.046], "iteration": 0, "passed_time": 0.52, "test": [0.044]}]}

Written by CatBoost 0.26 to 1.2. Iterations count from 0. The folder has the same values again as
`learn_error.tsv`, `test_error.tsv` and event files; the tables stand in for a missing document.
"""

import re
from collections.abc import Iterator
from typing import Any

from logbridge import Columns, Item, Reader, Row, Source
from logbridge.syntax import first_document, json_documents, table_columns

_DOCUMENT = "catboost_training.json"
_TABLE = r"((?:learn|test)\d*)_error\.tsv"


class CatBoost(Reader):
    name = "catboost"
    # Above the reader of event files, which would take the folder for their sake.
    priority = -1
    rewrites = True
    step_keys = ("iteration", "iter")
    time_keys = ("passed_time",)

    def detect(self, source: Source) -> bool:
        if source.is_folder:
            return any(child.name in (_DOCUMENT, "learn_error.tsv") for child in source.children())
        document = first_document(source) if b'"learn_sets"' in source.head else None
        return isinstance(document, dict) and isinstance(document.get("meta"), dict)

    def files(self, source: Source) -> list[Source]:
        own = rf"{_DOCUMENT}|{_TABLE}|time_left\.tsv"
        sets = [c for c in source.children() if re.fullmatch(r"(?:learn|test)\d*", c.name)]
        events = [folder.find("events.out.tfevents") for folder in sets if folder.is_folder]
        return [c for c in source.children() if re.fullmatch(own, c.name)] + [*filter(None, events)]

    def read(self, source: Source) -> Iterator[Item]:
        file = source.find(_DOCUMENT) if source.is_folder else source
        documents = json_documents(file) if file else []
        if documents and isinstance(documents[0], dict):
            yield from _rows(documents[0])
            return
        for child in source.children():
            if table := re.fullmatch(_TABLE, child.name):
                for block in table_columns(child):
                    named = {
                        k if k == "iter" else _key(table[1], k): v for k, v in block.values.items()
                    }
                    yield Columns(named)


def _rows(document: dict[str, Any]) -> Iterator[Row]:
    meta = document.get("meta", {})
    names = {
        data_set: [metric["name"] for metric in meta.get(f"{kind}_metrics", ())]
        for kind in ("learn", "test")
        for data_set in meta.get(f"{kind}_sets", ())
    }
    for record in document.get("iterations", ()):
        for data_set, metrics in names.items():
            values = zip(metrics, record.pop(data_set, ()), strict=False)
            record |= {_key(data_set, name): value for name, value in values}
        yield Row(None, record)


def _key(data_set: str, metric: str) -> str:
    return f"{data_set.replace('learn', 'train')}/{metric}"
