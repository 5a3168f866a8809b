"""One evaluation in a checkpoint's folder: `checkpoint-200/eval_results.json`.

Written by the Trainer's `save_metrics` and by home-made scripts. The folder's name is the step.
The host gathers the checkpoints of one training into its run.
"""

import re
from collections.abc import Iterator

from logbridge import Reader, Row, Source
from logbridge.syntax import first_document, json_documents, key_kind

_SPLITS = ("train", "eval", "test")
_PATH = r"(?i)[/\\]checkpoint[-_](\d{1,18})[/\\]((?:[a-z]+_)?(?:results?|metrics|scores))\.json$"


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
        holder = path[2].rpartition("_")[0] if path else ""
        for record in json_documents(source):
            values = {_key(holder, k): v for k, v in record.items() if key_kind(k) != "step"}
            yield Row(int(path[1]) if path else None, values)


def _key(holder: str, key: str) -> str:
    """`accuracy` is `eval/accuracy`, and in `mmlu_results.json` it is `eval/mmlu/accuracy`."""
    if key_kind(key) == "epoch":
        return key
    own, _, rest = key.replace("/", "_", 1).partition("_")
    has_split = bool(rest) and key_kind(own) in _SPLITS
    if key_kind(holder) in _SPLITS or holder.lower() in ("", "all"):
        return key if has_split else f"{holder if key_kind(holder) in _SPLITS else 'eval'}/{key}"
    return f"{own}/{holder}/{rest}" if has_split else f"eval/{holder}/{key}"
