"""Which framework wrote a log, for those whose logs have no dialect of their own."""

from __future__ import annotations

from logbridge import _vocabulary as words
from logbridge._reader import Reader
from logbridge._runs.draft import Draft
from logbridge._source.source import Source

_PRINT_FROM_ONE = ("keras", "lightgbm", "lightning")


def note_framework(draft: Draft, reader: Reader, source: Source) -> None:
    draft.framework = "trainer" if reader.trainer else reader.framework
    if reader.generic and not draft.framework:
        draft.framework = _by_its_looks(draft, reader, source)
    draft.prints_from_one = reader.console and draft.framework in _PRINT_FROM_ONE


def _by_its_looks(draft: Draft, reader: Reader, source: Source) -> str:
    if reader.console:
        is_lightnings = any(sign in source.head_text for sign in ("TPU available: ", " v_num="))
        return "lightning" if is_lightnings else ""
    keys = {series.key for series in draft.run.metrics.values()}
    if draft.by_epoch or draft.numbered:
        # Keras gives the training loss no prefix, and knows no other split than `val_`.
        has_other_splits = any(words.split_word(key) not in ("", "val") for key in keys)
        return "keras" if "loss" in keys and not has_other_splits else ""
    return "lightning" if "epoch" in keys and source.name.startswith("metrics.csv") else ""
