"""Hugging Face `trainer_state.json`: `{"log_history": [{"loss": 1.19, "step": 1}], ...}`.

Written by transformers 4.36 to 5.27. Steps count finished optimizer updates from 1; 0 is an
evaluation before training. Most have no times. A resume reloads the history, so none overlaps.
"""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from logbridge import Facts, Item, LogbridgeError, Reader, Row, Source
from logbridge.syntax import first_document, json_documents
from logbridge.syntax import settings as settings_in

_SUMMARY = (
    "train_loss",
    "train_runtime",
    "train_samples_per_second",
    "train_steps_per_second",
    "total_flos",
)
_SHORT = 4096
_RESULTS = ("best_metric", "best_global_step", "best_model_checkpoint")
_MOVING = (
    "log_history",
    "epoch",
    "global_step",
    "total_flos",
    "num_input_tokens_seen",
    "stateful_callbacks",
)
# With token counting on, each row has the seconds so far. Live runs plot them too.
_CLOCK = "elapsed train_runtime"


class TrainerState(Reader):
    name = "trainer-state"
    priority = -10
    trainer = True
    rewrites = True
    step_keys = ("step",)
    time_keys = (_CLOCK,)

    def detect(self, source: Source) -> bool:
        if b'"log_history"' in source.head and _history(first_document(source)) is not None:
            return True
        # A full disk leaves this file empty or cut short, and that must not pass unnoticed.
        text = source.head_text.strip()
        return source.name == "trainer_state.json" and len(text) < _SHORT and not text.endswith("}")

    def read(self, source: Source) -> Iterator[Item]:
        # A page that was copied whole may hold the document twice.
        states = [
            state
            for state in json_documents(source, long_list="log_history")
            if _history(state) is not None
        ]
        if not states:
            raise LogbridgeError("it is empty, cut short or damaged: it has no log_history")
        state: dict[str, Any] = max(
            states, key=lambda state: (len(state["log_history"]), len(state)), default={}
        )
        if any(
            other["log_history"] != state["log_history"][: len(other["log_history"])]
            for other in states
            if other is not state
        ):
            source.warn("it holds several different histories; the longest is read")
        settings = {
            key: value
            for key, value in state.items()
            if key not in _RESULTS + _MOVING and not key.startswith("is_") and value is not None
        }
        yield Facts(
            config=_arguments_of_last_checkpoint(state, source) | settings,
            results=trainer_results(state),
        )
        history = state.get("log_history", [])
        is_timed = any(_has_runtime(row) and "loss" in row for row in history)
        yield from trainer_rows(map(_with_clock, history) if is_timed else history, source)


def _arguments_of_last_checkpoint(state: Mapping[str, Any], source: Source) -> dict[str, Any]:
    """`save_state` without `save_model` leaves none beside it."""
    step = state.get("global_step")
    if (
        type(step) is not int
        or source.name != "trainer_state.json"
        or source.path.startswith("http")
    ):
        return {}
    with suppress(LogbridgeError, OSError):
        file = source.find(f"checkpoint-{step}/training_args.bin")
        if file and not source.find("training_args.bin"):
            return settings_in(file)
    return {}


def _has_runtime(row: Any) -> bool:
    return isinstance(row, dict) and "train_runtime" in row


def _with_clock(row: Any) -> Any:
    return row | {_CLOCK: row["train_runtime"]} if _has_runtime(row) else row


def _history(state: object) -> Iterable[Any] | None:
    history = state.get("log_history") if isinstance(state, dict) else None
    return (
        history if isinstance(history, Iterable) and not isinstance(history, str | dict) else None
    )


def trainer_results(state: Mapping[str, Any]) -> dict[str, Any]:
    return {key: state[key] for key in _RESULTS if state.get(key) is not None}


def trainer_rows(records: Iterable[Any], source: Source) -> Iterator[Item]:
    """Rows of the Trainer or a descendant, with the closing summary set apart."""
    for record in records:
        if not isinstance(record, dict):
            source.skip("an entry of the history is no object")
        # Ordinary rows may carry `train_runtime` too, and a custom loop may log a `train_loss`.
        elif "train_loss" in record and "loss" not in record and record.keys() & set(_SUMMARY[1:]):
            yield Row(None, {key: value for key, value in record.items() if key not in _SUMMARY})
            yield Facts(summary={key: value for key, value in record.items() if key in _SUMMARY})
        else:
            yield Row(None, record)
