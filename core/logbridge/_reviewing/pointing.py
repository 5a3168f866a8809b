"""Makes a rule of what a person says that the parts of a line are."""

from __future__ import annotations

import glob
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from logbridge import _vocabulary as words
from logbridge._errors import LogbridgeError
from logbridge._parsing.text.lines import lines_of
from logbridge._parsing.text.pairs import pairs, split_numbers
from logbridge._parsing.text.scan import Scan
from logbridge._reviewing.lines import Lines
from logbridge._reviewing.pieces import Piece
from logbridge._secrets import MASK

_NAMING = ("", "step", "epoch", "curve")
_STAND_IN = 7_391_000
_STAND_INS = r"(?:Qx)?7391(\d{3})"


@dataclass(frozen=True)
class Meaning:
    """What a piece of a line is to be. A word that labels runs is a piece of its own."""

    piece: Piece
    role: Literal["", "step", "epoch", "curve", "run", "left out", "constant"] = ""
    """Empty leaves it as it is. A constant must be the same on all lines that are meant."""
    name: str = ""
    """Of the curve, or of the setting that tells the runs apart."""


def keys_for(
    line: Sequence[Meaning], lines: Lines, *, starts_run: bool, only: bool
) -> dict[str, Any]:
    """Keys say it where the log has fields for these numbers. Otherwise it takes a pattern."""
    said = [each for each in line if each.role]
    if any(each.role in ("curve", "run") and not each.name.strip() for each in said):
        raise LogbridgeError("give each curve, and each label of runs, a name")
    keys: dict[str, Any] = {"run_key": ["run"]} if starts_run else {}
    if lines.is_console and (starts_run or only or not all(map(_has_a_field, said))):
        # A label on a line with results belongs to them, and is no heading of what follows.
        keeps = only or any(each.role in ("run", "step", "epoch") for each in said)
        names = [_field_name(line, at, keeps=keeps) for at in range(len(line))]
        patterns = _patterns(line, names, lines.head, starts_run)
        # Only the reader of patterns can make several rows of one line.
        if not only and len(set(filter(None, names))) < sum(map(bool, names)):
            return keys_for(line, lines, starts_run=starts_run, only=True)
        keys |= {"take": True} if only else {}
        keys["options"] = {"pattern.line" if only else "pattern.also": patterns}
        # The pattern has named the curves. An epoch and a step on one line go together unasked.
        counts = [each for each in said if each.role in ("step", "epoch")]
        said = [
            replace(each, piece=replace(each.piece, key=name or each.piece.key))
            for each, name in zip(line, names, strict=True)
            if each.role == "run"
            or (each.role == "left out" and each.piece.use == "point" and not only)
            or (each.role == "step" and len(counts) == 1)
        ]
    for each in said:
        _add_key(keys, each)
    return keys


def column_names(line: Sequence[Meaning]) -> list[str] | None:
    """For a table with no header, if its columns have yet to be named."""
    numbers = [each for each in line if each.piece.use]
    found = [re.fullmatch(r"column_(\d+)", each.piece.key) for each in numbers]
    if not (numbers and all(found)) or any(each.role not in _NAMING for each in numbers):
        return None
    by_column = {int(match[1]): each for match, each in zip(found, numbers, strict=True) if match}
    last_cells = "" if line[-1].piece.use else line[-1].piece.text
    names = [
        f"column_{at + 1}"
        for at in range(max(by_column) + len(re.findall(r"[,;\t]| \w", last_cells)))
    ]
    for at, each in by_column.items():
        name = each.name.replace(",", " ").strip() if each.role == "curve" else each.role
        names[at - 1] = name or names[at - 1]
    return names


def _has_a_field(each: Meaning) -> bool:
    return each.piece.use == "point" and each.role in ("step", "curve", "left out")


def _add_key(keys: dict[str, Any], each: Meaning) -> None:
    if not (key := each.piece.key):
        raise LogbridgeError(f"{each.piece.text} stands in no field, so no rule can point at it")
    if each.role in ("step", "epoch"):
        keys["step_key"] = key if each.role == "step" else keys.get("step_key", key)
    elif each.role == "run":
        keys.setdefault("run_key", []).append(key)
    elif each.role == "left out":
        keys.setdefault("exclude", []).append(glob.escape(key))
    elif each.role == "constant":
        raise LogbridgeError("only lines of console text can be told apart by a number")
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


def _field_name(line: Sequence[Meaning], at: int, *, keeps: bool) -> str:
    """Empty if the piece is to be no field. With `keeps`, points and counters stay so."""
    each = line[at]
    if each.role in ("curve", "run"):
        if re.search(r"[{}:]", each.name):
            raise LogbridgeError(f'"{each.name}": a name in a pattern cannot have {{, }} or :')
        return each.name.strip()
    if each.role:
        return each.role if each.role in ("step", "epoch") else ""
    if not keeps or each.piece.use not in ("point", "counter"):
        return ""
    printed = pairs("".join(before.piece.text for before in line[: at + 1]))[-1:]
    key = printed[0].key if printed and printed[0].total is None else ""
    if each.piece.use == "counter":
        # The 200 of `[200] auc: 0.8` has no word before it.
        key = key or each.piece.key * (words.key_kind(each.piece.key) in ("step", "epoch"))
        has_other_step = words.key_kind(key) != "epoch" and any(o.role == "step" for o in line)
        is_said = any(other.role == words.key_kind(key) for other in line if other.role)
        return "" if has_other_step or is_said else key
    # Its key may have gained a suffix, to tell it from that of another kind of line.
    is_suffixed = (
        key and each.piece.key.startswith(f"{key}_") and any(o.role == "run" for o in line)
    )
    return re.sub(r"[{}:]", " ", key if is_suffixed else each.piece.key)


def _patterns(line: Sequence[Meaning], names: list[str], head: str, starts_run: bool) -> list[str]:
    fields, text = list[str](), ""
    # The reader takes off prefixes and takes bars apart, so the line goes through it in disguise.
    for each, name in zip(line, names, strict=True):
        if name or each.role == "constant":
            is_word = not each.piece.use
            text += f"{'Qx' * is_word}{_STAND_IN + len(fields)}"
            fields.append(f"{{{name}{':word' * is_word}}}" if name else each.piece.text)
        else:
            text += each.piece.text
    if not (any(names) or starts_run):
        raise LogbridgeError("say what one of its numbers is")
    messages = [each.text for each in lines_of([text, "\n"], Scan(head), None)]
    patterns = [p for message in messages for p in _of_message(message, fields, starts_run)]
    if len(re.findall(_STAND_INS, " ".join(messages))) < len(fields) or not patterns:
        raise LogbridgeError("a pattern cannot reach into a line's prefix, or a bar's counts")
    return patterns


def _of_message(message: str, fields: list[str], starts_run: bool) -> Iterator[str]:
    """A name that comes again begins another pattern, as in `teacher 0.6, student 0.4`."""
    first, *rest = re.split(_STAND_INS, message)
    pattern, names = "^" + _literal(first), set[str]()
    for at in range(0, len(rest), 2):
        field, after = fields[int(rest[at])], rest[at + 1]
        if not field.startswith("{"):
            # What follows a constant keeps it from matching a longer number.
            pattern += field + _literal(after) + "$" * (at + 2 == len(rest) and not after)
            continue
        if field in names:
            yield pattern.rstrip()
            pattern, names = _literal(split_numbers(rest[at - 1])[-1]), set()
        names.add(field)
        pattern += field
        is_last = at + 2 == len(rest)
        if not (is_last and re.search(r"[^\W\d]", re.sub(r"\{.*?\}", "", pattern) + after)):
            # With no word in it, only its length tells the line from others.
            pattern += _literal(after) + "$" * is_last
    if names or starts_run:
        yield re.sub(
            r"\$?$", r"{run:count}\g<0>" if starts_run else r"\g<0>", pattern.rstrip(), count=1
        )


def _literal(text: str) -> str:
    parts = split_numbers(text)
    parts[::2] = [re.sub(r"[{}]", r"\g<0>\g<0>", part) for part in parts[::2]]
    parts[1::2] = ["{_}"] * len(parts[1::2])
    # A tensor prints `1.` on one line and `1.25` on the next.
    parts[::2] = [re.sub(r"^\.(?=[,)\]])", "", part) for part in parts[::2]]
    return re.sub(r"\s+", " ", "".join(parts)).replace(MASK, "{}")
