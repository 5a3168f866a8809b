"""Values as Python, JSON and YAML print them. What is no plain literal stays text."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

_WORDS = {"true": True, "false": False, "null": None}
# A leading zero makes an id, as in 007.
_INTEGER = r"[-+]?(?:0|[1-9]\d{0,38}|[1-9]\d{0,2}(?:,\d{3}){1,6})"
_FLOAT = r"[-+]?(?:(?:\d{1,40}\.\d{0,60}|\.\d{1,60})(?:[eE][-+]?\d{1,3})?|\d{1,3}[eE][-+]?\d\d?)"
_QUOTED = r"""'(?:[^'\\\n]|\\.){0,4000}'|"(?:[^"\\\n]|\\.){0,4000}\""""
# The angle brackets are those of <Color.RED: 'red'>.
# The look ahead lets the engine pass over other characters quickly.
_TOKEN = (
    r"""(?=[][(){},<'"bu])"""
    rf"(?:(?<![\w\\])[bu]?(?:{_QUOTED})|<[A-Za-z][^<>\n]{{0,200}}>|[][(){{}},])"
)
_KEYWORD = r"\s*([A-Za-z_]\w{0,99})\s?=(?!=)"
_MEMBER = rf"\s*(u?(?:{_QUOTED})|[\w.-]{{1,100}})\s*:"
_ESCAPED = {"n": "\n", "t": "\t"}
_NESTING = dict.fromkeys("([{", 1) | dict.fromkeys(")]}", -1)
_DEEPEST = 12


def typed(text: str, depth: int = 0) -> Any:
    text = text.strip()
    if text.lower() in _WORDS or text == "None":
        return _WORDS.get(text.lower())
    # `128,256` may as well be two sizes.
    if re.fullmatch(_INTEGER, text) and ("," not in text or text.endswith("000")):
        return int(text.replace(",", ""))
    if re.fullmatch(_FLOAT, text):
        return float(text)
    if scalar := re.fullmatch(r"np\.(?:float|int)\d+\(([^()]+)\)", text):
        return typed(scalar[1])
    if quoted := re.fullmatch(rf"(?:u|\w{{0,10}}Path\()?({_QUOTED})\)?", text):
        return re.sub(r"""\\([\\'"nt])""", lambda m: _ESCAPED.get(m[1], m[1]), quoted[1][1:-1])
    opening = re.match(r"[\w.]{0,100}[(]|[{[]", text)
    if not opening or depth >= _DEEPEST or closing(text, opening.end() - 1) != len(text):
        return text
    inner = text[opening.end() : -1]
    if opening[0] in "[(":
        return [typed(item, depth + 1) for item in items(inner)]
    found = members(inner, depth + 1)
    # `device(type='cuda')` is one value, and `OptimizerConfig(lr=0.1)` holds settings.
    is_object = opening[0] in ("{", "dict(") or opening[0].rpartition(".")[2][0].isupper()
    return found if found is not None and is_object and (found or opening[0] == "{") else text


def members(inner: str, depth: int = 0) -> dict[str, Any] | None:
    """Of `a=1, b=2` or `'a': 1, 'b': 2`. None if it begins otherwise."""
    texts: dict[str, list[str]] = {}
    parts: list[str] | None = None
    for item in items(inner):
        if key := re.match(_KEYWORD, item) or re.match(_MEMBER, item):
            parts = texts[key[1] if key[1].isidentifier() else str(typed(key[1]))] = []
            item = item[key.end() :]
        elif parts is None:
            return None
        # The Trainer prints text without quotes, commas and all.
        parts.append(item)
    return {key: typed(",".join(parts), depth) for key, parts in texts.items()}


def items(text: str) -> Iterator[str]:
    """The pieces between commas that no bracket or quote encloses."""
    start = level = 0
    for token in re.finditer(_TOKEN, text) if "," in text else ():
        level += _NESTING.get(token[0], 0)
        if token[0] == "," and level <= 0:
            yield text[start : token.start()]
            start = token.end()
    if text[start:].strip():
        yield text[start:]


def closing(text: str, at: int) -> int | None:
    """Where the bracket that opens at `at` has closed."""
    level = 0
    for token in re.compile(_TOKEN).finditer(text, at):
        if (level := level + _NESTING.get(token[0], 0)) == 0:
            return token.end()
    return None


def open_brackets(text: str) -> int:
    tokens = re.findall(_TOKEN, text) if re.search(r"[][(){}]", text) else ()
    return sum(_NESTING.get(token, 0) for token in tokens)
