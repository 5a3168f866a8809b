"""Reads the tables, dicts and lists that a program hands over in place of a path."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from logbridge import _limits
from logbridge import _vocabulary as words
from logbridge._errors import LogbridgeError
from logbridge._files.in_memory import READER
from logbridge._plan.documents.items import nested_items
from logbridge._reader import Columns, Item, Reader, Row
from logbridge._source.source import Source, file_of


class DataReader(Reader):
    name = READER
    generic = True
    sidecars = ()

    def read(self, source: Source) -> Iterable[Item]:
        data = file_of(source).place.data.data
        if columns := _table_columns(data, source):
            return [Columns(columns)]
        if isinstance(history := getattr(data, "history", None), Mapping):
            epochs = list(getattr(data, "epoch", ()))
            is_by_epoch = epochs and len(epochs) == max(map(len, history.values()), default=0)
            data = {"epoch": epochs, **history} if is_by_epoch else history
        if isinstance(data, Mapping):
            return _mapping_items(_plain(data), source)
        if isinstance(data, list | tuple) and all(isinstance(row, Mapping) for row in data):
            return (Row(None, _plain(row)) for row in data)
        raise LogbridgeError(
            f"its data is a {type(data).__name__}; give a pandas, Polars or Arrow table, "
            "a dict of lists, a list of dicts or a Keras History"
        )


def _mapping_items(data: dict[str, Any], source: Source) -> Iterable[Item]:
    # In a document, a list of one number is no curve. Here the user has said that it is.
    is_one_row = all(isinstance(each, list) and len(each) < 2 for each in data.values())
    return [Columns(data)] if is_one_row else nested_items(data, source)


def _plain(value: Any, depth: int = 0) -> Any:
    """As JSON would hold it. Arrays, tensors and their scalars all have `tolist` or `numpy`."""
    if depth > _limits.NESTING:
        raise _limits.too_deep()
    if isinstance(value, Mapping):
        return {str(key): _plain(inner, depth + 1) for key, inner in value.items()}
    if isinstance(value, Sequence) and not isinstance(value, str | bytes):
        return [each if type(each) is float else _plain(each, depth + 1) for each in value]
    value = value.numpy() if hasattr(value, "numpy") and not hasattr(value, "tolist") else value
    return value.tolist() if hasattr(value, "tolist") else value


def _table_columns(table: Any, source: Source) -> dict[str, Any]:
    """By their methods, so that none of these libraries is imported."""
    if hasattr(table, "to_pydict"):
        _refuse_duplicate_names(table.schema.names)
        return dict(table.to_pydict())
    if hasattr(table, "get_columns"):
        return {column.name: column.to_list() for column in table.get_columns()}
    if not hasattr(table, "reset_index"):
        return {}
    table = table.to_frame() if table.ndim == 1 else table
    named = [name for name in table.index.names if name is not None and name not in table.columns]
    table = table.reset_index(named) if named else table
    keys = ["/".join(filter(None, map(str, k))) if type(k) is tuple else str(k) for k in table]
    _refuse_duplicate_names(keys)
    columns = [column for _, column in table.items()]
    gaps = _gaps({key: each.isna().to_numpy() for key, each in zip(keys, columns, strict=True)})
    return dict(_cells(keys, columns, gaps, source))


def _refuse_duplicate_names(keys: Sequence[str]) -> None:
    if len(set(keys)) < len(keys):
        raise LogbridgeError(f'two columns are called "{Counter(keys).most_common(1)[0][0]}"')


def _cells(
    keys: list[str], columns: list[Any], gaps: dict[str, NDArray[np.bool_]], source: Source
) -> Iterator[tuple[str, Any]]:
    for key, column in zip(keys, columns, strict=True):
        is_numpy = isinstance(column.dtype, np.dtype) and column.dtype.kind in "fiu"
        # Pandas' other types have a mark for absence, which is no NaN.
        empty = gaps[key] if is_numpy else column.isna().to_numpy()
        if is_numpy and not empty.any():
            yield key, column.to_numpy()
            continue
        if is_numpy:
            source.leave_out(f"{key} (NaN, taken for no value)", int(empty.sum()))
        cells = zip(column.tolist(), empty.tolist(), strict=True)
        yield key, [None if is_empty else _plain(cell) for cell, is_empty in cells]


def _gaps(nans: dict[str, NDArray[np.bool_]]) -> dict[str, NDArray[np.bool_]]:
    """Which NaNs are empty cells. Pandas spells those as it does a loss that diverged.

    A NaN is empty in a column that is logged only now and then, before a column's first number, and
    in a row where such a sparse column has a number.
    """
    sparse = {}
    for key, is_nan in nans.items():
        filled = np.flatnonzero(~is_nan)
        is_axis = words.key_kind(key) in ("step", "count", "epoch", "clock")
        takes_turns = min(is_nan.sum(), len(filled)) >= 2 and np.diff(filled).min() > 1
        # Else a frame's first rows would be read otherwise than they are once it has grown.
        is_first_evaluation = len(filled) == 1 and words.names_evaluation(key)
        if (
            is_axis
            or takes_turns
            or is_first_evaluation
            or not len(filled)
            or 2 * len(filled) <= filled[-1] + 1
        ):
            sparse[key] = is_axis
    of_others = np.zeros(len(next(iter(nans.values()), ())), bool)
    for key in (key for key, is_axis in sparse.items() if not is_axis):
        of_others |= ~nans[key]
    return {
        key: is_nan & (key in sparse or of_others | np.logical_and.accumulate(is_nan))
        for key, is_nan in nans.items()
    }
