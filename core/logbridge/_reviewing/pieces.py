"""Cuts a line into its numbers and the text between them."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass
from typing import Literal

from logbridge._parsing.numbers import number
from logbridge._parsing.text.pairs import slots, split_numbers, token_value

_DATE = r"\d+(?:[-:/T ]\d\d){2,}[\d.:+Z-]*"
_FIGURE = r"[-+]?(?:\d+%s\d*|\.?\d+)(?:[eE][-+]?\d+)?|[-+]?(?i:nan|inf(?:inity)?)"
_IN_DATA = rf"(?<![\w.])({_DATE}|{_FIGURE})(?![\w.])"

PieceUse = Literal["", "point", "counter", "time", "setting", "unread"]


@dataclass(slots=True)
class Piece:
    """A number in a line, or the text between two."""

    text: str
    use: PieceUse = ""
    """What the number became. Empty for text."""
    key: str = ""
    """Its field, if the log has one for it, or else the words before it."""
    why: str = ""
    """It is not read."""
    run: str = ""
    metric: str = ""
    index: int | None = None
    """With `run` and `metric`: which point it is."""


def cut(text: str, *, is_console: bool) -> tuple[list[Piece], dict[int, float]]:
    """Also gives the value of each number, by its position. All are unread so far."""
    if is_console:
        parts = split_numbers(text)
        keys = {2 * slot.terms[0][0] + 1: slot.key for slot in slots(parts)}
    else:
        has_decimal_commas = re.search(r"[;\t]", text) and not re.search(r'\d\.\d|":', text)
        parts = re.split(_IN_DATA % ("," if has_decimal_commas else r"\."), text)
        keys = {at + 1: _json_key(parts[at]) for at in range(0, len(parts), 2)}
    pieces, values = list(map(Piece, parts)), {}
    for at in range(1, len(parts), 2):
        value = _value(parts[at], is_console=is_console)
        if value is not None:
            values[at], pieces[at].use, pieces[at].key = value, "unread", keys.get(at, "")
    return pieces, values


def last_word(key: str) -> str:
    return "".join(re.findall(r"\w+", key.lower())[-1:])


def _json_key(before: str) -> str:
    found = re.search(r'"([^"]*)"\s*:[\s"\[]*$', before[-200:])
    return found[1] if found else ""


def _value(token: str, *, is_console: bool) -> float | None:
    """None for a date or a version."""
    value = token_value(token) if is_console else math.nan
    return number(token.replace(",", ".")) if math.isnan(value) else value
