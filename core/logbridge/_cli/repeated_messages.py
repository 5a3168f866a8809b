"""Keeps a report on many logs from saying the same thing again and again."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import NamedTuple

_PARTICULARS = r"""\d[\d,.]*|"[^"]*"|'[^']*'|\S*/\S*"""
# The last clause or bracket, if it names a flag.
_HINT = r"(?:[.;] |(?= \())(?=[^;]*(?<![\w-])(?:--[a-z]|-o ))(?:(?![.;] | \().)*(?:--[a-z]|-o ).*$"


class Alike(NamedTuple):
    text: str
    """The first's."""
    subjects: list[str]


def alike(remarks: Iterable[tuple[str, str]]) -> list[Alike]:
    """Groups each subject's remark with those that differ only in numbers, quotes and paths."""
    groups: dict[str, tuple[str, dict[str, None]]] = {}
    for subject, text in remarks:
        shape = re.sub(r"\bs\b|(?<=\w)s\b", "", re.sub(_PARTICULARS, "", text))
        groups.setdefault(shape, (text, {}))[1][subject] = None
    return [Alike(text, list(subjects)) for text, subjects in groups.values()]


def without_advice(text: str) -> str:
    return re.sub(_HINT, "", text, count=1) if len(text) < 2000 else text


class Hints:
    def __init__(self) -> None:
        self._given: set[str] = set()

    def once(self, text: str) -> str:
        """The text, less its closing advice if that was given before."""
        bare = without_advice(text)
        if (advice := text[len(bare) :]) in self._given:
            return bare
        self._given.add(advice)
        return text
