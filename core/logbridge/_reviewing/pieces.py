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
_IN_DATA = rf"(?<![\w.])({_DATE}|%s|{_FIGURE})(?![\w.])"
_WITH_POINTS = _IN_DATA % (r'(?<=")-?\d{1,3}(?:,\d{3})+(?:\.\d+)?(?=")', r"\.")
_WITH_COMMAS = _IN_DATA % (r"-?\d{1,3}(?:[. \xa0\u202f]\d{3})+(?:,\d+)?", ",")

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
    has_decimal_commas = not is_console and _has_decimal_commas(text)
    if is_console:
        parts = split_numbers(text)
        keys = {2 * slot.terms[0][0] + 1: slot.key for slot in slots(parts)}
    else:
        parts = re.split(_WITH_COMMAS if has_decimal_commas else _WITH_POINTS, text)
        keys = {at + 1: _json_key(parts[at]) for at in range(0, len(parts), 2)}
    pieces, values = list(map(Piece, parts)), {}
    for at in range(1, len(parts), 2):
        token = re.sub(r"[.\s]", "", parts[at]) if has_decimal_commas else parts[at]
        value = _value(token, is_console=is_console, has_decimal_commas=has_decimal_commas)
        if value is not None:
            values[at], pieces[at].use, pieces[at].key = value, "unread", keys.get(at, "")
    return pieces, values


def last_word(key: str) -> str:
    return "".join(re.findall(r"\w+", key.lower())[-1:])


def _json_key(before: str) -> str:
    found = re.search(r'"([^"]*)"\s*:[\s"\[]*$', before[-200:])
    return found[1] if found else ""


def _has_decimal_commas(row: str) -> bool:
    """A point before three digits may stand between thousands."""
    has_decimal_points = re.search(r'\.(?!\d{3}\b)\d|\b0\.\d|":', row)
    return bool(re.search(r"[;\t]", row) and re.search(r"\d,\d", row) and not has_decimal_points)


def _value(token: str, *, is_console: bool, has_decimal_commas: bool) -> float | None:
    """None for a date or a version."""
    value = token_value(token) if is_console else math.nan
    comma = "." if is_console or has_decimal_commas else ""
    return number(token.replace(",", comma)) if math.isnan(value) else value
