"""Numbers as logs spell them."""

from __future__ import annotations

import re
from collections import Counter

ABSENT = frozenset({"", "-", "--", "na", "n/a", "#n/a", "<na>", "null", "none"})

_WRAPPED = re.compile(
    r"(?:(?:np|numpy|jnp|tf|torch)\.)?(?:[Tt]ensor|(?:Device)?[Aa]rray|float\d*|int\d*)"
    r"\(\[*([^,()\[\]]{1,40})\]*(?:, ?\w+=.{0,200})?\)"
    r"|<tf\.Tensor: shape=\(1?,?\), dtype=\w+, numpy=([^,()<>]{1,40})>"
)


def number(text: str) -> float | None:
    """The number that `text` spells and nothing more: `2e-05`, `nan`, `tensor(0.31)`, `85%`."""
    text = text.strip().removesuffix("%").replace("\N{MINUS SIGN}", "-")
    if text.endswith((")", ">")) and (wrapped := _WRAPPED.fullmatch(text)):
        text = wrapped[1] or wrapped[2]
    # Python would read an id like 2024_01_02 as a number. For a word, it is slow to fail.
    if "_" in text or (text[:1].isalpha() and text[:3].lower() not in ("nan", "inf")):
        return None
    try:
        return float(text)
    except ValueError:
        return None


def printed_list(text: str) -> list[float] | None:
    """The numbers of `[0.5, 0.25]`, or of NumPy's `[0.5 0.25]`, in a table's cell."""
    text = text.strip()
    if not (text.startswith("[") and text.endswith("]")):
        return None
    items = [number(item) for item in text.strip("[]").replace(",", " ").split()]
    return None if None in items else [item for item in items if item is not None]


def count_numbers(value: object) -> int:
    if not isinstance(value, dict | list):
        return int(type(value) in (int, float))
    items = value.values() if isinstance(value, dict) else value
    kinds = Counter(map(type, items))
    if kinds[dict] or kinds[list]:
        return sum(map(count_numbers, items))
    return kinds[int] + kinds[float]
