"""Finds the settings among the lines that a program printed.

    Namespace(lr=0.1, epochs=90)       a call or a dict, on one line or many
    python train.py --lr 0.1           a command
    lr=0.1, epochs=90                  pairs on a line
    lr: 0.1                            a block of pairs, which may be indented as YAML is

Calls and commands are known by their form. Other lines print much else in the same way, so they
need company, or a key that only a training's settings have.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from logbridge import _vocabulary as words
from logbridge._parsing.printed.commands import command_settings
from logbridge._parsing.printed.values import closing, items, members, open_brackets, typed
from logbridge._secrets import mask_text

_NAME = r"[A-Za-z_][\w./-]{0,99}"
_KEY = rf"{_NAME}(?: [A-Za-z(#][\w./()-]{{0,30}}){{0,4}}"
_OPENING = (
    r"(?<![\w.])(?P<call>[A-Z][\w.]{0,80}|namespace|dict)\((?=\w+=|\{|$)|\{(?=\s*(?:u?['\"]|$))"
)
_BULLET = r"(?P<indent>[\s|│├└─*#>=+-]{0,80})"
_SEPARATOR = r"(?P<separator> ?\.{3,200} ?|\s{0,80}(?:[=-]?->|=>|[=:|│])|\t|(?= {2}))"
_PAIR = rf"{_BULLET}(?P<quote>['\"]?)(?P<key>{_KEY})(?P=quote){_SEPARATOR}(?P<value>.*)"
_PAIRS = rf"(?<![\w./'\\-])({_NAME}) ?(=|: ?)(?=[^\s=/])"
_TAG = r"^\[[A-Za-z][\w.-]{0,30}\] "
_RULE = r"[\s|│├┼┤─═*#=+_~:-]*"
_LONGEST_LITERAL = 3000
_LONGEST_VALUE = 300
_FEWEST_ANNOUNCED = 2
_FEWEST_UNANNOUNCED = 3
_MOST_IN_PROGRESS = 20


class Printed(NamedTuple):
    key: str
    value: Any
    line: int
    is_assigned: bool = True
    """False for `key: value`, which is how a program reports its state as well."""


@dataclass
class _PairBlock:
    entries: list[Printed] = field(default_factory=list)
    headings: list[tuple[int, str]] = field(default_factory=list)
    """The keys above the present line, each with its indentation."""
    is_announced: bool = False

    def accepted(self, curves: Collection[str]) -> list[Printed]:
        entries = self.entries
        if len(entries) == 1 and not entries[0].is_assigned and entries[0].key in curves:
            return []
        if any(map(_is_hyperparameter, entries)):
            return entries
        if self.is_announced:
            return entries if len({each.line for each in entries}) >= _FEWEST_ANNOUNCED else []
        # Devices and the shapes of layers are listed too, in other words and with other values.
        like_code = {
            each.key if each.is_assigned else each.line
            for each in entries
            if re.fullmatch(r"[a-z_][a-z\d_.-]*", each.key) and not isinstance(each.value, list)
        }
        return entries if len(like_code) >= max(_FEWEST_UNANNOUNCED, len(entries) / 2) else []


def printed_settings(text: str) -> dict[str, Any]:
    """The settings in a `Namespace(...)`, a dict, lines of `key = value` or a command line."""
    return {each.key: each.value for each in settings_in(list(enumerate(text.splitlines(), 1)))}


def settings_in(lines: Sequence[tuple[int, str]], curves: Collection[str] = ()) -> list[Printed]:
    """The last value of each key. `lines` come with their numbers; `curves` are metrics' keys."""
    found: dict[str, Printed] = {}
    values: dict[str, set[str]] = {}
    for entry in _entries(lines, curves):
        earlier = found.get(entry.key)
        if entry.is_assigned or not (earlier and earlier.is_assigned):
            found[entry.key] = entry
        if not entry.is_assigned:
            values.setdefault(entry.key, set()).add(str(entry.value))
    # What is reported again and again with other values is state.
    return [each for each in found.values() if each.is_assigned or len(values[each.key]) < 3]


def _entries(lines: Sequence[tuple[int, str]], curves: Collection[str]) -> Iterator[Printed]:
    block, at, unclosed_until = _PairBlock(), 0, 0
    while at < len(lines):
        number, line = lines[at]
        line, first, at = re.sub(_TAG, "", line), at, at + 1
        if re.fullmatch(_RULE, line):
            # A table's header stands above a rule, and has words where values would be.
            is_header = len(block.entries) == 1 and isinstance(block.entries[0].value, str)
            if is_header and re.search(r"[-=─][\s+|┼]+[-=─]", line):
                block.entries.clear()
            continue
        while line.endswith("\\") and at < len(lines):
            line, at = f"{line[:-1]} {lines[at][1]}", at + 1
        # Cut into pieces, these would no longer be known for credentials.
        line = mask_text(line) if "://" in line or "Bearer " in line else line
        whole: Mapping[str, Any] = command_settings(line)
        opening = None if whole else re.search(_OPENING, line[:300])
        if opening and not _is_a_value(line, opening, block):
            # A bracket that never closes is followed once, and not again from each later line.
            most = 1 if first < unclosed_until else _LONGEST_LITERAL
            literal, end = _literal(line[opening.start() :], lines[at : at + most - 1])
            unclosed_until = unclosed_until if literal else max(unclosed_until, first + most)
            label = line[: opening.start()]
            is_announced = words.announces_settings(label) or (block.is_announced and not label)
            whole, at = _members(literal, opening["call"], label, is_announced), at + end
        elif not whole and _add_pairs(block, line, number):
            continue
        yield from block.accepted(curves)
        yield from (Printed(key, value, number) for key, value in whole.items())
        block = _PairBlock(is_announced=len(line) < 80 and words.announces_settings(line))
    yield from block.accepted(curves)


def _is_a_value(line: str, opening: re.Match[str], block: _PairBlock) -> bool:
    """As in `betas = {'a': 1}`, among other pairs."""
    pair = re.fullmatch(_PAIR, line)
    if not pair or not (block.entries or len(re.findall(_PAIRS, line[: opening.start()])) > 1):
        return False
    is_whole = open_brackets(line) == 0 and opening.start() >= pair.start("value")
    return is_whole and not words.announces_settings(pair["key"] + " " + (opening["call"] or ""))


def _literal(start: str, later: Sequence[tuple[int, str]]) -> tuple[str, int]:
    """The text up to the closing bracket, and how many of the later lines that takes."""
    taken, level = [start], open_brackets(start)
    for _, line in later:
        if level <= 0:
            break
        taken.append(line)
        level += open_brackets(line)
    text = "\n".join(taken)
    end = closing(text, len(re.split(r"[({]", text, maxsplit=1)[0]))
    return (text[:end], len(taken) - 1) if end else ("", 0)


def _members(literal: str, call: str | None, label: str, is_announced: bool) -> Mapping[str, Any]:
    inner = literal[len(call or "") + 1 : -1]
    found = typed(inner) if call and inner.startswith("{") else members(inner)
    if not isinstance(found, dict):
        return {}
    # A Python file of settings, as OpenMMLab prints it.
    if call == "dict" and (name := re.fullmatch(rf"({_NAME}) ?= ?", label)):
        return {name[1]: found}
    if call and words.announces_settings(call):
        return found
    entries = [Printed(key, value, 0) for key, value in _leaves(found)]
    if _is_progress(entries):
        return {}
    return found if (is_announced and not call) or any(map(_is_hyperparameter, entries)) else {}


def _leaves(nested: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    for key, value in nested.items():
        yield from _leaves(value) if isinstance(value, dict) else [(key, value)]


def _add_pairs(block: _PairBlock, line: str, number: int) -> bool:
    """False if the line is of another kind, and so ends the block."""
    pair, several = re.fullmatch(_PAIR, line), _pairs_on_a_line(line, number)
    if len(several) > 1 or (several and not pair):
        is_settings = not (_is_progress(several) or re.match(words.COUNTING_LINE, line))
        if is_settings and (pair or any(map(_is_hyperparameter, several))):
            block.entries += several
        return is_settings and bool(pair)
    if not pair or re.match(words.COUNTING_LINE, line):
        return False
    key, indent = re.sub(words.BEFORE_A_SETTING, "", pair["key"]), len(pair["indent"])
    text = pair["value"].strip().strip("|│").strip()
    if not text.startswith(("'", '"')):
        text = text.partition(" # ")[0].strip()
    text = text.removesuffix(",")
    text = text.removesuffix(".") if " " in key and text[:-1].isdecimal() else text
    block.headings = [heading for heading in block.headings if heading[0] < indent]
    if not text:
        is_title = words.announces_settings(key) and not block.entries
        block.is_announced |= is_title
        if not is_title and " " not in key:
            block.headings.append((indent, key))
        return True
    # Columns with nothing between them have one word each, as prose and headers do not.
    has_spaces = " " in key or (" " in text and text[0] not in "[('\"")
    is_prose = has_spaces and not pair["separator"].strip()
    if len(text) > _LONGEST_VALUE or is_prose:
        return bool(block.entries) and len(text) > _LONGEST_VALUE
    name = ".".join([*(heading for _, heading in block.headings), key])
    entry = Printed(name, typed(text), number, pair["separator"].strip() == "=")
    if not _is_progress([entry._replace(key=key)]) and key.lower() not in words.NO_SETTING:
        block.entries.append(entry)
    return True


def _pairs_on_a_line(line: str, number: int) -> list[Printed]:
    found: list[Printed] = []
    if "=" not in line and ":" not in line:
        return found
    pieces = [part for item in _listed(line) for part in re.split(r" \| |; |\t", item)]
    for piece in pieces:
        keys = list(_outer_keys(piece[:2000]))
        for key, after in zip(keys, [*keys[1:], None], strict=False):
            text = piece[key.end() : after.start() if after else None].strip()
            text = text.rstrip(")]") if open_brackets(text) < 0 else text
            # A key of several words is known only where nothing else stands before it.
            words_before = re.fullmatch(rf"\s*({_KEY}) ?[=:] ?", piece[: key.end()])
            name = words_before[1] if words_before and key[2] != "=" else key[1]
            # In prose, more words follow a value. In a long list, they are part of it.
            is_listed = len(pieces) > _MOST_IN_PROGRESS and after is None
            if not (is_listed or text.startswith(("'", '"', "[", "(", "{"))):
                text = text.partition(" ")[0].rstrip(".")
            if text and len(text) <= _LONGEST_VALUE:
                found.append(Printed(name, typed(text), number, key[2] == "="))
    return found


def _listed(line: str) -> list[str]:
    """The pieces between commas, but for those inside `10,000` and `gpus=0,1`."""
    pieces: list[list[str]] = []
    for item in items(line):
        if pieces and item[:1].isdecimal():
            pieces[-1].append(item)
        else:
            pieces.append([item])
    return list(map(",".join, pieces))


def _outer_keys(piece: str) -> Iterator[re.Match[str]]:
    """Those that are part of no value in brackets, and of no URL."""
    level, done = 0, len(piece) - len(piece.lstrip("(["))
    for key in re.finditer(_PAIRS, piece):
        level, done = level + open_brackets(piece[done : key.start()]), key.start()
        if level <= 0 and "://" not in piece[: key.start()].rpartition(" ")[2]:
            yield key


def _is_hyperparameter(entry: Printed) -> bool:
    return type(entry.value) in (int, float) and words.is_hyperparameter(entry.key)


def _is_progress(entries: Sequence[Printed]) -> bool:
    """Whether a result is among them: `loss: 2.3`, as against `loss: mse` or `loss_weight: 0.5`."""
    # A threshold such as `iou=0.7` does not make progress of a whole config.
    if len(entries) > _MOST_IN_PROGRESS and sum(map(_is_hyperparameter, entries)) > 1:
        return False
    return any(
        words.ends_in_a_result(key) and re.match(r"[-+]?\d+\.\d|nan|tensor\(", str(value))
        for key, value, _, _ in entries
    )
