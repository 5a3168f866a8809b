"""Decimal commas and thousands separators in a table's cells."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache

from logbridge._errors import LogbridgeError
from logbridge._parsing.table_blocks import filled_cells

_SPACED = "'’ \xa0\u202f"
_EXPONENT = r"(?:[eE][-+]?\d+)? ?%?"
_GROUPED = {
    ".": rf"[-+]?[1-9]\d{{0,2}}(?:[,{_SPACED}]\d{{3}})+(?:\.\d*)?{_EXPONENT}",
    ",": rf"[-+]?[1-9]\d{{0,2}}(?:[.{_SPACED}]\d{{3}})+(?:,\d*)?{_EXPONENT}",
}
_PLAIN = {mark: rf"[-+]?\d*\{mark}\d+{_EXPONENT}" for mark in ".,"}
_TO_PLAIN = {".": str.maketrans("", "", f",{_SPACED}"), ",": str.maketrans(",", ".", f".{_SPACED}")}
_SEPARATED = rf"\d[,{_SPACED}]\d"


@dataclass
class Notation:
    """Learns from unambiguous cells, such as `0,75`, how to read ones like `1,234`."""

    chosen: str | None
    option: str
    """The option by which the user settles it."""
    _by_column: dict[int, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.chosen = {"comma": ",", "point": "."}.get(self.chosen or "", self.chosen)
        if self.chosen not in (None, ".", ","):
            raise LogbridgeError(f"{self.option} must be comma or point")

    @property
    def uses_commas(self) -> bool:
        return self.chosen == "," or "," in self._by_column.values()

    def normalized(self, columns: list[Sequence[str]], lines: Sequence[int]) -> list[Sequence[str]]:
        """The columns with each number in Python's own notation."""
        separated = [
            bool(re.search(_SEPARATED, "\n".join(filled_cells(cells)))) for cells in columns
        ]
        if not any(separated) and not self.uses_commas:
            return columns
        for index, cells in enumerate(columns):
            if index not in self._by_column:
                marks = (_readings(cell.strip()) for cell in cells[:1000])
                if mark := next((each[0] for each in marks if len(each) == 1), None):
                    self._by_column[index] = mark
        return [
            self._column(index, cells, lines) if separated[index] or self.uses_commas else cells
            for index, cells in enumerate(columns)
        ]

    def _column(self, index: int, cells: Sequence[str], lines: Sequence[int]) -> list[str]:
        in_file = set(self._by_column.values())
        mark = (
            self.chosen
            or self._by_column.get(index)
            or (in_file.pop() if len(in_file) == 1 else None)
        )
        result = []
        for cell, line in zip(cells, lines, strict=True):
            text = cell.strip()
            readings = _readings(text)
            if len(readings) == 2 and mark is None and re.search("[.,]", text):
                raise LogbridgeError(
                    f"line {line}: {text} is ambiguous, with a decimal mark or a thousands "
                    f"separator. Settle it with {self.option}=comma or {self.option}=point"
                )
            if readings:
                decimal = mark if mark and mark in readings else readings[0]
                cell = text.translate(_TO_PLAIN[decimal])
            result.append(cell)
        return result


def _readings(text: str) -> list[str]:
    """The decimal marks under which `text` is a number with some separator in it."""
    if len(text) > 48 or text.isdecimal() or ":" in text:
        return []
    return [mark for mark in ".," if _reads_with(mark)(text)]


@cache
def _reads_with(mark: str) -> Callable[[str], object]:
    return re.compile(f"{_PLAIN[mark]}|{_GROUPED[mark]}").fullmatch
