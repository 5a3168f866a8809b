"""Makes a rule of what a person says that the parts of a line are."""

from __future__ import annotations

import glob
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from logbridge._errors import LogbridgeError
from logbridge._options import LogOptions
from logbridge._parsing.text.lines import lines_of
from logbridge._parsing.text.pairs import split_numbers
from logbridge._parsing.text.scan import Scan
from logbridge._reviewing.lines import Lines
from logbridge._reviewing.pieces import Piece
from logbridge._reviewing.rule import Rule
from logbridge._secrets import MASK

_STAND_IN = 7_391_000
_STAND_INS = r"(?:Qx)?7391(\d{3})"


@dataclass(frozen=True)
class Meaning:
    """What a piece of a line is to be. A word that labels runs is a piece of its own."""

    piece: Piece
    role: Literal["", "step", "epoch", "curve", "run", "left out"] = ""
    """Empty leaves it as it is."""
    name: str = ""
    """Of the curve, or of the setting that tells the runs apart."""


def rule_for(
    file: str,
    line: Sequence[Meaning],
    lines: Lines,
    options: LogOptions,
    has_runs: bool,
    starts_run: bool,
) -> Rule:
    """Keys say it where the log has fields for these numbers. Otherwise it takes a pattern."""
    said = [each for each in line if each.role]
    if any(each.role in ("curve", "run") and not each.name.strip() for each in said):
        raise LogbridgeError("give each curve, and each label of runs, a name")
    keys: dict[str, Any] = {}
    if lines.is_console and (starts_run or not all(map(_has_a_field, said))):
        line = [_as_a_field(each, line) for each in line]
        option = "pattern.line" if "pattern.line" in options.plugin_options else "pattern.also"
        keys["options"] = {option: _patterns(line, lines.head, starts_run)}
        keys |= {} if has_runs else {"take": True}
        keys |= {"run_key": ["run"]} if starts_run else {}
        # The pattern has named the curves, and an epoch beside the step is found by its name.
        has_epoch = any(each.role == "epoch" for each in line)
        said = [
            replace(each, piece=replace(each.piece, key=each.name or each.piece.key))
            for each in line
            if each.role in ("run", "left out") or (each.role == "step" and not has_epoch)
        ]
    for each in said:
        _add_key(keys, each)
    return Rule([file], keys)


def _has_a_field(each: Meaning) -> bool:
    return each.piece.use == "point" and each.role in ("step", "curve", "left out")


def _add_key(keys: dict[str, Any], each: Meaning) -> None:
    if not (key := each.piece.key):
        raise LogbridgeError(f"{each.piece.text} stands in no field, so no rule can point at it")
    if each.role in ("step", "epoch"):
        keys["step_key"] = key
    elif each.role == "run":
        keys.setdefault("run_key", []).append(key)
    elif each.role == "left out":
        keys.setdefault("exclude", []).append(glob.escape(key))
    elif each.piece.use == "point":
        keys.setdefault("rename", {})[key] = each.name.strip()
    elif each.piece.use == "time":
        keys["time_key"] = "none"
    elif each.piece.use == "counter":
        keys.setdefault("step_key", "none")
    else:
        raise LogbridgeError(
            f'"{key}" cannot be made a curve: {each.piece.why or "it is no metric"}'
        )


def _as_a_field(each: Meaning, line: Sequence[Meaning]) -> Meaning:
    """With the name that it has in the pattern, or none if it is not to be in it."""
    name = each.role if each.role in ("step", "epoch") else each.name.strip()
    if each.role == "left out":
        return replace(each, role="left out" if each.piece.use == "point" else "", name="")
    if re.search(r"[{}:]", name):
        raise LogbridgeError(f'"{name}": a name in a pattern cannot have {{, }} or :')
    return replace(each, name=name if each.role else "")


def _patterns(line: Sequence[Meaning], head: str, starts_run: bool) -> list[str]:
    fields = [each for each in line if each.name]
    # The reader takes off prefixes and takes bars apart, so the line goes through it in disguise.
    stand_ins = {
        id(each): f"{'' if each.piece.use else 'Qx'}{_STAND_IN + at}"
        for at, each in enumerate(fields)
    }
    text = "".join(stand_ins.get(id(each), each.piece.text) for each in line)
    messages = [each.text for each in lines_of([text, "\n"], Scan(head), None)]
    patterns = [p for message in messages for p in _of_message(message, fields, starts_run)]
    if len(re.findall(_STAND_INS, " ".join(messages))) < len(fields) or not patterns:
        raise LogbridgeError("a pattern cannot reach into a line's prefix, or a bar's counts")
    return patterns


def _of_message(message: str, fields: Sequence[Meaning], starts_run: bool) -> Iterator[str]:
    """A name that comes again begins another pattern, as in `teacher 0.6, student 0.4`."""
    first, *rest = re.split(_STAND_INS, message)
    pattern, names = "^" + _literal(first), set[str]()
    for at in range(0, len(rest), 2):
        each, after = fields[int(rest[at])], rest[at + 1]
        if each.name in names:
            yield pattern.rstrip()
            pattern, names = _literal(split_numbers(rest[at - 1])[-1]), set()
        names.add(each.name)
        pattern += f"{{{each.name}{'' if each.piece.use else ':word'}}}"
        is_last = at + 2 == len(rest)
        if not (is_last and re.search(r"[^\W\d]", re.sub(r"\{.*?\}", "", pattern) + after)):
            # With no word in it, only its length tells the line from others.
            pattern += _literal(after) + "$" * is_last
    if names or starts_run:
        yield pattern.rstrip() + "{run:count}" * starts_run


def _literal(text: str) -> str:
    parts = split_numbers(text)
    parts[::2] = [re.sub(r"[{}]", r"\g<0>\g<0>", part) for part in parts[::2]]
    parts[1::2] = ["{_}"] * len(parts[1::2])
    return re.sub(r"\s+", " ", "".join(parts)).replace(MASK, "{}")
