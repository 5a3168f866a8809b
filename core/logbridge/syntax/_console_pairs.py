"""Finds the numbers in a line of text, and the names that they go by."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import cache, lru_cache
from typing import NamedTuple

from logbridge import _vocabulary as words
from logbridge.syntax._numbers import number
from logbridge.syntax._times import duration

# A digit in `acc1`, `top-5`, `mAP@0.5:0.95` or `runs/7` is part of a name; in `epoch7` it is not.
_TOKEN = (
    r"(?=[-+.\dnNiI])"
    r"(?:(?<![\w.@])(?<!\w-)(?<![A-Za-z_]/)(?<![Tt]op )(?<!\.\d:)(?<!\.py:)"
    r"|(?<=[\u4e00-\u9fff])|(?<=poch)|(?<=[Ss]tep)|(?<=[Ii]ter))"
    r"([-+]?(?:\.?[0-9][0-9]{0,400}(?:(?:[.,:-]|[eE][-+]?)[0-9]{1,400}){0,9}"
    r"|(?<!of )(?:nan|NaN|NAN|inf|Inf(?:inity)?)(?=ms\b|\b(?![-/]| ?[:=]))))"
)
_UNIT = (
    r"(?:(%|/s\b|[A-Za-zµ]{1,10}(?:/[A-Za-z]{1,8})?\b)"
    r"| (%|(?:[mµu]?s|secs?|seconds?|mins?|minutes?|h|hours?|dB|[KMG]i?B"
    r"|[A-Za-z]{1,10}/(?:s|sec|it|step|iter|batch))\b)(?! [-\d]))(?! ?[:=] ?[-\d])"
)
_DELIMITER = (
    r"[,;|\t{}\[\]<>=*#!\"~]|(?<!\d):|:(?!\d)|'(?!s )|  |(?:^| )[-/]+ |--+|\. |[^\x00-\u024f\w]"
)
_LINKS = r"(?i)(?:^| )(?:at|after|in|on|for|with|and|to|from|by|the|a|took|has|got|than)"
_WRAPPERS = r"(?:(?:np|numpy|jnp|tf|torch)\.)?(?:[Tt]ensor|(?:Device)?[Aa]rray|float\d*|int\d*)$"
_LOOK_ALIKES = str.maketrans("−：，（）＝", "-:,()=")
_GAP = 160
_KEY_WORDS = 6


class Pair(NamedTuple):
    """A number in a line, such as the second in `[val] step 40/500, loss: 0.31`."""

    key: str
    """Empty if nothing names the number."""
    value: float
    total: float | None
    """The 500 of `40/500` or `40 of 500`."""
    unit: str
    """As printed. `1m 5s` and `0:01:05` are 65 with the unit `s`."""
    before: str
    """The text between the number before and the key."""


def pairs(text: str) -> list[Pair]:
    """Each number of `key=1`, `key: 1`, `key 1` and `{'key': '1'}`, in order."""
    if "device=" in text or "dtype=" in text or "grad_fn=" in text:
        text = re.sub(r", ?(?:device|dtype|grad_fn)=[^,()]{0,60}", "", text)
    parts = _split()(text if text.isascii() else text.translate(_LOOK_ALIKES))
    found: list[Pair] = []
    _, before, key, _ = _read_gap("|" + parts[0][-_GAP:])
    before, joint = before[1:], ""
    for at in range(1, len(parts), 2):
        gap = parts[at + 1]
        if len(gap) > 2 * _GAP:
            gap = gap[:_GAP] + "|" + gap[-_GAP:]
        unit, next_before, next_key, next_joint = _read_gap(gap)
        try:
            value: float | None = float(parts[at])
        except ValueError:
            value = _compound(parts[at])
            unit = "s" if ":" in parts[at] else unit
        if value is None or unit is None:
            next_joint = ""
        else:
            if unit in ("k", "K"):
                value, unit = value * 1000, ""
            if joint == "/" and found[-1].total is None:
                found[-1] = Pair(found[-1].key, found[-1].value, value, unit, found[-1].before)
            elif joint == "+" and (whole := _sum(found[-1], value, unit)) is not None:
                found[-1] = found[-1]._replace(value=whole, unit="s")
            else:
                found.append(Pair(key, value, None, unit, before))
        before, key, joint = next_before, next_key, next_joint
    return found


def quantity(text: str) -> float | None:
    """The one number in `2,579`, `'9.8e+04'`, `213.6ms`, `12k` or `tensor(0.31)`, as printed."""
    if (plain := number(text)) is not None:
        return plain
    found = pairs(text)
    return found[0].value if len(found) == 1 and not found[0].key else None


@cache
def _split() -> Callable[[str], list[str]]:
    return re.compile(_TOKEN).split


def _compound(token: str) -> float | None:
    """Thousands commas or a stopwatch. A version, a date or a decimal comma is no number."""
    if re.fullmatch(r"[-+]?[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?", token):
        return float(token.replace(",", ""))
    return duration(token) if ":" in token else None


def _sum(first: Pair, value: float, unit: str) -> float | None:
    return duration(f"{first.value:f}{first.unit} {value:f}{unit}")


@lru_cache(maxsize=8192)
def _read_gap(gap: str) -> tuple[str | None, str, str, str]:
    """From the text between two numbers: the first's unit, spare text, the second's key, a joint.

    The unit is None where the first only begins a name, as in `7_final` or `7.pt`.
    """
    found = re.match(_UNIT, gap)
    unit: str | None = (found[1] or found[2]) if found else ""
    rest = gap[found.end() :] if found else gap
    if re.match(r"_|\.[A-Za-z]|-[A-Za-z]", rest):
        unit = None
    if rest.strip() in ("/", "of", "out of"):
        return unit, rest, "", "/"
    if rest in ("", " ", ":") and unit in ("d", "h", "m", "min", "s"):
        return unit, rest, "", "+"
    key = _key(rest)
    return unit, rest[: rest.rfind(key.partition(" (")[0])] if key else rest, key, ""


def _key(text: str) -> str:
    text = text.rstrip(" \t'\"[(#$")
    text = re.sub(_WRAPPERS, "", text).rstrip(" [(")
    text, marked = re.subn(r"(?:[:=]=?|[-=]+>|\.\.+| (?:is|was|of))$", "", text)
    text = re.sub(r"(?<=\w) ?\[([\w%/]+)\]$", r" (\1)", text.rstrip(" '\":"))
    if marked:
        text = text.removesuffix("]")
    *earlier, key = re.split(_DELIMITER, text)
    # In `mode=fast loss=1`, `fast` is the value of another key.
    if earlier and " " in key and re.search(r"\w[=:]$", text[: -len(key)]) and key[0] != " ":
        key = key.partition(" ")[2]
    key = re.split(_LINKS + (" " if marked else "(?: |$)"), _balanced(key))[-1].strip(" -+.")
    key = re.sub(r"^\([^()]*\) ?", "", key)
    *leading, last = key.split(" ")
    if leading and re.search(r"[a-z][_/][a-z]", last) and "(" not in last:
        # A key spelled as an identifier is whole, but for a word such as `val` or `best`.
        kept = leading[-1].lower() in (*words.SPLITS, "best", "avg", "mean", "max", "min")
        return f"{leading[-1]} {last}" if kept else last
    return key if len(leading) < _KEY_WORDS and re.search(r"[^\W\d_]", key) else ""


def _balanced(key: str) -> str:
    """The end of the key, from after its last parenthesis that has no partner."""
    opened: list[int] = []
    start = 0
    for at, character in enumerate(key):
        if character == "(":
            opened.append(at + 1)
        elif character == ")" and opened:
            opened.pop()
        elif character == ")":
            start = at + 1
    return key[max([start, *opened]) :]
