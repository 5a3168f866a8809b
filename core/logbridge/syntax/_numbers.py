"""Numbers as logs spell them."""

from __future__ import annotations

import re

ABSENT = frozenset({"", "-", "--", "na", "n/a", "#n/a", "<na>", "null", "none"})

_WRAPPED = re.compile(
    r"(?:(?:np|numpy|jnp|tf|torch)\.)?(?:[Tt]ensor|(?:Device)?[Aa]rray|float\d*|int\d*)"
    r"\(\[*([^,()\[\]]{1,40})\]*(?:, ?\w+=.{0,200})?\)"
)


def number(text: str) -> float | None:
    """The number that `text` spells and nothing more: `2e-05`, `nan`, `tensor(0.31)`, `85%`."""
    text = text.strip().removesuffix("%").replace("\N{MINUS SIGN}", "-")
    if text.endswith(")") and (wrapped := _WRAPPED.fullmatch(text)):
        text = wrapped[1]
    # Python would read an id like 2024_01_02 as a number.
    if "_" in text:
        return None
    try:
        return float(text)
    except ValueError:
        return None
