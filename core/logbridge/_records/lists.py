"""Lists in a row, such as a score for each class. Short ones of one length become metrics."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from logbridge import _limits
from logbridge import _vocabulary as words
from logbridge._parsing.numbers import count_numbers


@dataclass
class ListCells:
    """What the lists under one key were like."""

    count: int = 0
    lengths: set[int] = field(default_factory=set)
    regular: bool = True

    def opened(self, cell: Any) -> dict[str, Any] | None:
        """The list as a mapping, for as long as all lists are alike."""
        cell = cell.tolist() if isinstance(cell, np.ndarray) else cell
        if not self.regular or not isinstance(cell, list | tuple) or not cell:
            return None
        self.count += 1
        kinds = set(map(type, cell)) - {type(None)}
        if kinds == {dict} and not count_numbers(cell):
            self.regular = False
            return None
        if len(cell) <= _limits.LIST_IN_A_ROW and (named := _by_name(cell)):
            self.lengths.add(0)
            return named
        self.lengths.add(len(cell))
        flat = kinds <= {int, float} or kinds == {dict}
        self.regular = flat and len(self.lengths) == 1 and len(cell) <= _limits.LIST_IN_A_ROW
        return (
            {str(at): _without_id(item, at) for at, item in enumerate(cell)}
            if self.regular
            else None
        )

    def are_metrics(self, rows: int) -> bool:
        """A list on one row of many is a setting, or a closing history."""
        return self.regular and (self.count > 1 or rows == 1 or self.lengths <= {0, 1})


def _by_name(items: Any) -> dict[str, Any] | None:
    """As in `[{"name": "cat", "iou": 0.5}, {"name": "dog", "iou": 0.4}]`."""
    if not all(type(item) is dict for item in items):
        return None
    for key in items[0]:
        names = [item.get(key) for item in items]
        is_name = words.plain(key) in (*words.NAME_WORDS, "class", "label") or words.names_a_run(
            key
        )
        if is_name and all(type(name) is str for name in names) and len(set(names)) == len(names):
            rests = [{k: v for k, v in item.items() if k != key} for item in items]
            return {
                name: rest["value"] if rest.keys() == {"value"} else rest
                for name, rest in zip(names, rests, strict=True)
            }
    return None


def _without_id(item: Any, position: int) -> Any:
    if type(item) is not dict:
        return item
    return {key: value for key, value in item.items() if not (key == "id" and value == position)}
