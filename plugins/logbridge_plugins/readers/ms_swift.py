"""ms-swift `logging.jsonl`: `{"loss": 1.17, "global_step/max_steps": "10/981", ...}`.

Written by ms-swift 2.0 to 4.6, whose steps are the Trainer's. Rows round to 8 decimals; a finished
run ends with a trailer that holds the whole history in full, rows from before a resume included.
"""

from collections.abc import Iterator
from typing import Any

from logbridge import Facts, Item, Source
from logbridge.syntax import JsonLinesReader, first_records, json_lines
from logbridge_plugins.readers.trainer_state import trainer_results, trainer_rows

_STEP_KEYS = ("global_step/max_steps", "global_step", "iteration")
_OWN_KEYS = {"global_step/max_steps", "train_speed(iter/s)", "train_speed(s/it)", "memory(GiB)"}


class MsSwift(JsonLinesReader):
    name = "ms-swift"
    priority = -9
    trainer = True
    step_keys = ("step",)
    time_keys = ("elapsed_time",)

    def detect(self, source: Source) -> bool:
        return any(
            row.keys() & _OWN_KEYS and row.keys() & set(_STEP_KEYS) for row in first_records(source)
        )

    def read(self, source: Source) -> Iterator[Item]:
        rows: list[tuple[int, dict[str, Any]]] = []
        finished = 0
        for record in json_lines(source):
            if "log_history" in record or "last_model_checkpoint" in record:
                yield Facts(results=trainer_results(record))
                _restore(rows, finished, record.get("log_history"), source.line)
                finished = len(rows)
                continue
            if key := next((key for key in _STEP_KEYS if key in record), None):
                record["step"] = str(record.pop(key)).partition("/")[0]
            rows.append((source.line, record))
        for line, record in rows:
            source.line = line
            yield from trainer_rows([record], source)


def _restore(rows: list[tuple[int, dict[str, Any]]], start: int, history: Any, line: int) -> None:
    """Give the rows from `start` on their full precision, and put the missing ones before them."""
    entries = [e for e in history if isinstance(e, dict)] if isinstance(history, list) else []
    exact = {
        (str(entry.get("step")), key): value for entry in entries for key, value in entry.items()
    }
    for _, row in rows[start:]:
        for key, value in row.items():
            full = exact.get((str(row.get("step")), key))
            if isinstance(full, float) and round(full, 8) == value:
                row[key] = full
    first = next((str(row["step"]) for _, row in rows if "step" in row), "")
    if first.isdecimal() and len(first) < 19 and not start:
        rows[:0] = [
            (line, e) for e in entries if type(e.get("step")) is int and e["step"] < int(first)
        ]
