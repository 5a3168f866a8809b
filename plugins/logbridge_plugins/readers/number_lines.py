"""A whole curve on each line, as `print(losses)` or `csv.writerow(losses)` leaves it.

    train_loss: [0.91, 0.72, 0.55, ...]

A line's name stands before its numbers, or on the line above. A printed dict of lists is read too.
"""

import re
from collections.abc import Iterator

from logbridge import Item, Reader, Source
from logbridge.syntax import holds_curves, nested_items, number

_NUMBER = r"(?:[a-z]{2,5}\.?\w{0,7}\()?(?:-?\d[\d.]*(?:[eE][-+]?\d+)?|nan|-?inf)\)?"
_CURVE = re.compile(rf"(?<![\w.])(?:{_NUMBER}(?:\"? ?[,;\t] ?\"?| )){{7,}}{_NUMBER}")
_LONGEST_NAME = 80
_MOST_UNNAMED = 4


class NumberLines(Reader):
    name = "number-lines"
    priority = -58
    generic = True
    rewrites = True

    def detect(self, source: Source) -> bool:
        text = source.head_text
        if not _CURVE.search(text, 0, 2000) or text.lstrip().startswith(('{"', "{\n", "[{", "[[")):
            return False
        curves = _curves(text)
        return curves is not None and holds_curves(_by_name(curves), source)

    def read(self, source: Source) -> Iterator[Item]:
        curves = _curves("".join(source.chunks()), strict=False) or []
        if len(curves) > 1 and not all(name for name, _ in curves):
            source.doubt("unnamed", "some lines have no names; name them with --rename", line=1)
        return nested_items(_by_name(curves), source)


def _curves(text: str, *, strict: bool = True) -> list[tuple[str, list[float | None]]] | None:
    """With `strict`, None if the text holds much else, or its lines are the rows of a table."""
    curves, at = [], 0
    for found in _CURVE.finditer(text):
        between, at = text[at : found.start()], found.end()
        lines = re.split(r"[\r\n]+", between.strip(" \t\r\n'\",;:=[]{}()"))
        if strict and (len(between) > 3 * _LONGEST_NAME or len(re.split("[,;\t]", lines[-1])) > 3):
            return None
        cells = re.split(r'[",;\s]+', found[0])
        curves.append(
            (lines[-1].strip(" \t'\",;:=[]{}()#")[-_LONGEST_NAME:], list(map(number, cells)))
        )
    names = [name for name, _ in curves if name]
    longest = max((len(values) for _, values in curves), default=0)
    is_table = (
        len(curves) - len(names) > _MOST_UNNAMED
        or len(curves) > longest
        or len(set(names)) < len(names)
    )
    has_header = len(names) == 1 < len(curves) or any(
        number(n[:1]) is not None and "," in n for n in names
    )
    return (
        None
        if strict and (is_table or has_header or len(text) - at > 3 * _LONGEST_NAME)
        else curves
    )


def _by_name(curves: list[tuple[str, list[float | None]]]) -> object:
    if len(curves) == 1 and not curves[0][0]:
        return curves[0][1]
    named: dict[str, object] = {}
    for at, (name, values) in enumerate(curves, 1):
        named[f"{name or 'column'}_{at}" if not name or name in named else name] = values
    return named
