"""Finds the numbers in a line of text, and the names that they go by."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from typing import Literal, NamedTuple

from logbridge import _vocabulary as words
from logbridge._parsing.numbers import number
from logbridge._parsing.times import duration

# A digit in `acc1`, `top-5`, `3D loss`, `mAP@0.5:0.95`, `AP .5:` or `runs/7` is part of a name;
# in `epoch7` and `Iter-7` it is not.
# The first character is taken before the look back, which lets the engine skip to candidates.
_TOKEN = (
    r"([-+.0-9nNiI](?:(?<=[-+.0-9])(?!D[ _-][A-Za-z])(?!(?<=[A-Za-z] \.)\d{1,2}: )"
    r"(?:(?<![\w.@].)(?<!\w-.)(?<![A-Za-z_]/.)(?<![Tt]op .)(?<!\.\d:.)(?<!\.py:.)"
    r"|(?<=[\u4e00-\u9fff].)|(?<=\.\.\d)|(?<=\dT\d)|(?<=[Ll][Rr]\d)(?=\.\d|e-)"
    r"|(?<=(?:poch|POCH|[Ss]tep|[Ii]ter)\d)|(?<=(?:poch|POCH|[Ss]tep|[Ii]ter)-\d))"
    r"(?:(?<=[0-9])|(?=[0-9])|(?<=[-+])\.(?=[0-9])|(?<=[-+])(?=inf\b|nan\b)...)"
    r"[0-9]{0,400}(?:(?<=\[\d)(?=,)(?!,\d{3}/)|(?:,[0-9]{1,400}){0,9})"
    r"(?:(?:[.:-]|[eE][-+]?|(?<=:\d\d),)[0-9]{1,400}){0,9}"
    r"|(?:(?<=n)an|(?<=N)(?:aN|AN)|(?<=i)nf|(?<=I)nf)(?<![\w.@/-]...)(?<!of ...)(?:inity)?"
    r"(?=ms\b|\b(?![-/]| ?[:=]))))"
)
_UNIT = (
    r"(?:(%|/s(?:/[a-z]{1,6})?\b|[A-Za-zµ]{1,10}(?:/[A-Za-z]{1,8})?\b)"
    r"| (%|(?:[mµu]?s|secs?|seconds?|mins?|minutes?|h|hours?|hrs?|days?|dB|[kKMG]i?B|[AP]M"
    r"|[A-Za-z]{1,10}/(?:s|sec|it|step|iter|batch))\b)"
    r"(?! (?!\d+ (?:hour|min|sec))[-\d]))(?! ?[:=] ?[-\d])"
)
_DELIMITER = (
    r"[,;|\t{}\[\]<>=*#!\"~]|(?<!\d):|:(?!\d)|'(?!s )|"
    r"  |(?:^| )[-/]+ |--+|\. |\.\.+|[^\x00-\u024f\w]"
)
_LINKS = r"(?i)(?:^| )(?:at|after|in|on|for|with|and|to|from|by|the|a|took|has|got|than|over)"
WRAPPER = (
    r"\b(?:(?:np|numpy|jnp|tf|torch)\.)?(?:[Tt]ensor|(?:Device)?[Aa]rray|float\d*|int\d*)(?=\(\[*$)"
)
_LOOK_ALIKES = dict(zip("−：，（）＝\xa0", "-:,()= ", strict=True))
_RANGE = r"\d{1,18}-(\d{1,18})"
TIME_OF_DAY = ("AM", "PM")
LONGEST_CACHED = 200
"""Lines of more numbers are rare, and would fill the memory."""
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


class Slot(NamedTuple):
    """Where a pair stands in a shape of line. It holds for all lines of that shape."""

    key: str
    terms: tuple[tuple[int, float], ...]
    """The tokens that add up to the value, each with its factor: two for `1m 5s`."""
    total: tuple[int, float] | None
    unit: str
    before: str
    after: str
    """The text between the unit and the next key."""


def pairs(text: str) -> list[Pair]:
    """Each number of `key=1`, `key: 1`, `key 1` and `{'key': '1'}`, in order."""
    parts = split_numbers(plain_spelling(text))
    values = list(map(token_value, parts[1::2]))
    found = []
    for key, terms, total, unit, before, _ in slots(parts):
        value = values[terms[0][0]] * terms[0][1]
        for at, factor in terms[1:]:
            value += values[at] * factor
        found.append(Pair(key, value, values[total[0]] * total[1] if total else None, unit, before))
    return found


def plain_spelling(text: str) -> str:
    """Without what a tensor prints after its value, and with ASCII for look-alike marks."""
    if "device=" in text or "dtype=" in text or "grad_fn=" in text:
        text = re.sub(r", ?(?:shape=\(\), ?)?(?:device|dtype|grad_fn)=[^,()\n]{0,60}", "", text)
    if re.search(": [WIE] ", text):
        # Another thread's message, such as TensorFlow's, may begin in the middle of a line.
        text = re.sub(r"(?<=\d)20\d\d-\d\d-\d\d \d\d:\d\d:\d\d[^\n]*", "", text)
    if not text.isascii():
        for look_alike, mark in _LOOK_ALIKES.items():
            text = text.replace(look_alike, mark)
    return text


def split_numbers(text: str) -> list[str]:
    """Text and tokens in turn. A token is a number, or looks like one, as a date does."""
    return _split()(text)


def token_value(token: str) -> float:
    """NaN for a version, a date or a decimal comma. A range gives its end."""
    try:
        return float(token)
    except ValueError:
        if span := re.fullmatch(_RANGE, token):
            return float(span[1])
        value = _compound(token)
        return math.nan if value is None else value


def slots(parts: Sequence[str]) -> Sequence[Slot]:
    """The pairs of a line that `split_numbers` has cut."""
    gaps = tuple(
        gap if len(gap) <= 2 * _GAP else f"{gap[:_GAP]}|{gap[-_GAP:]}" for gap in parts[::2]
    )
    read = _slots if len(gaps) < LONGEST_CACHED else _slots.__wrapped__
    return read(gaps, tuple(map(_spelling, parts[1::2])))


@lru_cache(maxsize=4096)
def _spelling(token: str) -> Literal["number", "stopwatch", "range", "other"]:
    try:
        float(token)
    except ValueError:
        if re.fullmatch(_RANGE, token):
            return "range"
        return "other" if _compound(token) is None else "stopwatch" if ":" in token else "number"
    return "number"


@lru_cache(maxsize=4096)
def _slots(gaps: tuple[str, ...], spellings: tuple[str, ...]) -> Sequence[Slot]:
    found: list[Slot] = []
    _, before, key, _ = _read_gap("|" + gaps[0][-_GAP:])
    before, joint = before[1:], ""
    for at, (spelling, gap) in enumerate(zip(spellings, gaps[1:], strict=True)):
        unit, next_before, next_key, next_joint = _read_gap(gap)
        unit = "s" if spelling == "stopwatch" and unit not in TIME_OF_DAY else unit
        after = next_before + next_key if at + 1 == len(spellings) else next_before
        is_count = spelling == "range" and words.key_kind(key or unit or "") in ("step", "count")
        if (spelling in ("other", "range") and not is_count) or unit is None:
            next_joint = ""
        else:
            term, unit = ((at, 1000.0), "") if unit in ("k", "K") else ((at, 1.0), unit)
            if joint == "/" and found[-1].total is None:
                found[-1] = found[-1]._replace(total=term, unit=unit, after=after)
            elif joint == "+" and (seconds := duration(f"1{unit}")):
                earlier = duration(f"1{found[-1].unit}") or 1.0
                terms = (*((i, f * earlier) for i, f in found[-1].terms), (at, seconds))
                found[-1] = found[-1]._replace(terms=terms, unit="s", after=after)
            else:
                found.append(Slot(key, (term,), None, unit, before, after))
        before, key, joint = next_before, next_key, next_joint
    return found


def subject(text: str) -> str:
    """What a phrase is about: `Train loss` in `| Train loss after `."""
    phrases = [phrase for phrase in re.split(_DELIMITER, text) if re.search(r"[^\W\d_]", phrase)]
    found = re.split(rf"{_LINKS}(?: |$)| of ", phrases[-1])[0] if phrases else ""
    return found.strip(" (-.") if len(found.split()) <= _KEY_WORDS else ""


def name_after(text: str) -> str:
    """The name that follows a number, as in `0.31 avg loss, `."""
    found = re.split(r"[,;:|=()\[\]\t]|  | - |(?<=\w{4})\. ", text)[0].strip(" .")
    return found if re.fullmatch(r"[^\W\d_][\w/@.-]+(?: [\w/@.-]+){0,2}", found) else ""


def quantity(text: str) -> float | None:
    """The one number in `2,579`, `'9.8e+04'`, `213.6ms`, `12k` or `tensor(0.31)`, as printed."""
    if (plain := number(text)) is not None:
        return plain
    found = pairs(text)
    return found[0].value if len(found) == 1 and not found[0].key else None


@cache
def _split() -> Callable[[str], list[str]]:
    return re.compile(_TOKEN).split


@lru_cache(maxsize=4096)
def _compound(token: str) -> float | None:
    """Thousands commas or a stopwatch. A version, a date or a decimal comma is no number."""
    if re.fullmatch(r"[-+]?[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?", token):
        return float(token.replace(",", ""))
    return duration(token) if ":" in token else None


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
    if (
        rest in ("", " ", ":", ", ", " and ")
        and unit
        and unit != "ms"
        and duration(f"1{unit}")
        and (rest[:1] != "," or len(unit) > 1)
    ):
        return unit, rest, "", "+"
    key = _key(rest)
    return unit, rest[: rest.rfind(key.partition(" (")[0])] if key else rest, key, ""


def _key(text: str) -> str:
    text = re.sub(WRAPPER, "", text).rstrip(" \t'\"[(#$")
    text, marked = re.subn(r"(?:[:=]=?|[-=]+>|\.\.+| (?:is|was|of))$", "", text)
    text = re.sub(r"(?<=\w) ?\[([\w%/]+)\]$", r" (\1)", text.rstrip(" '\":"))
    if marked:
        text = re.sub(r"(?:\]| {1,40}is| {1,40}was)$", "", text)
    *earlier, key = re.split(_DELIMITER, text)
    # In `mode=fast loss=1`, `fast` is the value of another key.
    if earlier and " " in key and re.search(r"\w[=:]$", text[: -len(key)]) and key[0] != " ":
        key = key.partition(" ")[2]
    key = re.split(_LINKS + ("(?= )" if marked else "(?= |$)"), _balanced(key))[-1].strip(" -+.")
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
