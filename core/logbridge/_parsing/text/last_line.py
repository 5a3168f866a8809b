"""Whether a last line that has no line end is whole. `0.3` may be the start of `0.31`."""

from __future__ import annotations

import re

from logbridge._parsing.text.pairs import split_numbers
from logbridge._parsing.text.scan import Scan
from logbridge._parsing.text.tokens import NUMBER

_CLOSED = r"\s|[%)\]}|,;'\"!>]|\.$|(?:m?s|dB|[KMG]i?B|\w*/s)$"


def is_whole(text: str, scan: Scan) -> bool:
    """It must have all the fields of the lines like it, and a last number that plainly ends."""
    parts = split_numbers(scan.respell(text))
    outline = _unpadded(NUMBER.join(parts[::2]))
    known = {_unpadded(each): index for each, index in scan.by_text.items()}
    if outline not in known and any(each.startswith(outline) for each in known):
        return False
    if len(parts) == 1:
        return True
    last, end = parts[-2:]
    if end and not (end == "." and last.lstrip("+-").isdecimal()):
        return outline in known or bool(re.match(_CLOSED, end))
    if outline not in known:
        return False
    if re.search(r"[eE][-+]0\d$", last):
        return True
    shape = scan.shapes[known[outline]]
    first, latest = (
        split_numbers(scan.respell(line))[-2] for line in (shape.first, scan.latest[shape.index])
    )
    if _ending(last) != _ending(first) or _ending(last) != _ending(latest):
        return last.lower().endswith(("nan", "inf"))
    return bool(_ending(last)) or len(last) >= len(latest)


def _unpadded(outline: str) -> str:
    return "".join(outline.split())


def _ending(token: str) -> str:
    """The decimals and the exponent as a pattern: `.00e00` for `12.75e-03`."""
    return re.sub(r"\d", "0", re.sub(r"^[-+]?[\d,]*|[-+]", "", token))
