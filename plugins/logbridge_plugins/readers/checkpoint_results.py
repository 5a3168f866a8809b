"""One evaluation in a checkpoint's folder: `checkpoint-200/eval_results.json`.

Written by the Trainer's `save_metrics` and by home-made scripts. The folder's name is the step.
The host gathers the checkpoints of one training into its run.
"""

import re
from collections.abc import Iterator

from logbridge import Reader, Row, Source
from logbridge.syntax import first_document, json_documents, key_kind

_PATH = r"(?i)[/\\]checkpoint-(\d{1,18})[/\\]((?:[a-z]+_)?(?:results?|metrics|scores))\.json$"


class CheckpointResults(Reader):
    name = "checkpoint-results"
    priority = -23
    rewrites = True

    def detect(self, source: Source) -> bool:
        document = first_document(source) if re.search(_PATH, source.path) else None
        if not isinstance(document, dict) or b"\n{" in source.head.strip():
            return False
        return not any(isinstance(value, list) for value in document.values())

    def read(self, source: Source) -> Iterator[Row]:
        path = re.search(_PATH, source.path)
        split = key_kind(path[2].partition("_")[0]) if path else ""
        for record in json_documents(source):
            values = {}
            for key, value in record.items():
                own = key_kind(re.split("[_/]", key)[0])
                needs_split = split in ("eval", "test") and own in ("", "metric")
                if key_kind(key) != "step":
                    values[f"{split}/{key}" if needs_split else key] = value
            yield Row(int(path[1]) if path else None, values)
