"""A whole curve on each line, as `print(losses)` or `csv.writerow(losses)` leaves it.

    train_loss: [0.91, 0.72, 0.55, ...]

A line's name stands before its numbers, or on the line above. A printed dict of lists is read too.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from logbridge import Item, Reader, Source
from logbridge.syntax import holds_curves, nested_items, number

_NUMBER = r"(?:[a-z]{2,5}\.?\w{0,7}\()?(?:-?\d[\d.]*(?:[eE][-+]?\d+)?|nan|-?inf)\)?"
_CURVE = re.compile(rf'(?<![\w.])(?:{_NUMBER}(?:"? ?[,;\t] ?"?| )){{7,}}{_NUMBER}')
_MARKS = " \t\r\n\xa0'\",;:=[]{}()#"
_MOST_BETWEEN = 240
_MOST_UNNAMED = 4


class _Line(NamedTuple):
    name: str
    values: list[float | None]
    before: str
    """All the text between the last curve and this."""


class NumberLines(Reader):
    name = "number-lines"
    priority = -58
    generic = True
    rewrites = True

    def detect(self, source: Source) -> bool:
        text = source.head_text
        if not _CURVE.search(text, 0, 2000) or text.lstrip().startswith(('{"', "{\n", "[{", "[[")):
            return False
        lines, rest = _lines(text)
        if max(map(len, [rest, *(line.before for line in lines)])) > _MOST_BETWEEN:
            return False
        return not _are_a_table(lines) and holds_curves(_by_name(lines), source)

    def read(self, source: Source) -> Iterator[Item]:
        lines, rest = _lines("".join(source.chunks()))
        if lines and not rest.strip("eE+-") and "[" in lines[-1].before.rpartition("]")[2]:
            source.skip("the file ends inside the last number", line=0)
            lines[-1].values.pop()
        for text in (rest, *(line.before.replace(line.name, "") for line in lines)):
            if len(re.findall(_NUMBER, text)) > 1:
                source.skip(f"too few numbers for a curve: {text.strip(_MARKS)[:40]}", line=0)
        if len(lines) > 1 and not all(line.name for line in lines):
            source.doubt("unnamed", "some lines have no names; see --rename", line=1)
        return nested_items(_by_name(lines), source)


def _lines(text: str) -> tuple[list[_Line], str]:
    """The curves, and the text after the last."""
    lines, at = [], 0
    for found in _CURVE.finditer(text):
        before, at = text[at : found.start()], found.end()
        name = re.split(r"[\r\n\]]", before.strip(_MARKS))[-1].strip(_MARKS)
        lines.append(_Line(name, list(map(number, re.split(r'[",;\s]+', found[0]))), before))
    return lines, text[at:]


def _are_a_table(lines: list[_Line]) -> bool:
    names = [line.name for line in lines if line.name]
    has_header = len(names) == 1 < len(lines) or any(re.search("[,;\t]", name) for name in names)
    has_many_rows = len(lines) - len(names) > _MOST_UNNAMED or len(lines) > len(lines[0].values)
    return has_header or has_many_rows or len(set(names)) < len(names)


def _by_name(lines: list[_Line]) -> object:
    if len(lines) == 1 and not lines[0].name:
        return lines[0].values
    named: dict[str, object] = {}
    for at, (name, values, _) in enumerate(lines, 1):
        named[name if name and name not in named else f"{name or 'column'}_{at}"] = values
    return named
