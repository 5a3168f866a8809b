"""What each number of a line is: a counter, a value of some split, or nothing."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from functools import lru_cache

from logbridge.syntax import Pair, key_kind

SPLITS = ("train", "eval", "test")
AVERAGE = "_avg"

# A line that tells of an event repeats values of other steps.
_NOTICE = re.compile(
    r"(?i)\b(?:sav(?:e[sd]?|ing)|load(?:ed|ing)|resum|restor|improv|decreased|increased|reducing"
    r"|checkpoint|ckpt|early.?stop|new best|best (?:model|epoch|so far)|warning|traceback|wandb)"
)
_COUNTER_LEAD = re.compile(
    r"(?i)(?:(?:start|begin|end|finish|complet|runn|curr?|this|now|mini|global|done)\w*|of|\W+)"
)
_SPLIT_FORMS = re.compile(
    r"(?i)(?:(val)idat|(eval)uat|(test)|(train))(?:e|ed|ing|ion|set)|(dev|vali)"
)
_OF_THE_RUN = re.compile(r"(?i)lr\b|learning.?rate|best|grad|mem|elapsed")
_RESULT = re.compile(
    r"(?i)loss|accura|score|reward|precision|recall|ssim|prec@"
    r"|(?<![a-z])(?:err|error|cost|return|bp[bcd]|cer|rouge|ndcg|hr|mrr|fid|auroc)(?![a-z])"
)
_RATE = re.compile(r"(?i)lr\b|learning.?rate")
_WORDS = re.compile(r"[^\W\d_]+")
_NO_VALUES = ("v_num", "pid", "seed", "eta", "remaining", "line")

_COUNTERS = ("epoch", "step", "count")

Sign = tuple[str, str, str, bool, bool]
"""A pair's key, the text before it, its unit, whether it has a total, and whether it may count."""
_END: Sign = ("", "", "", False, False)


@dataclass(eq=False)
class Shape:
    """Positions count the line's pairs, and after them their totals."""

    label: str = ""
    split: str = ""
    """The word, as printed, that makes the first value one of training, validation or test."""
    epoch: int | None = None
    epoch_key: str = "epoch"
    rank: int | None = None
    counters: dict[str, int] = field(default_factory=dict)
    totals: dict[int, int] = field(default_factory=dict)
    values: dict[str, int] = field(default_factory=dict)
    units: dict[str, str] = field(default_factory=dict)
    notice: bool = False


def signs(found: list[Pair]) -> tuple[Sign, ...]:
    """All of a line that its shape depends on."""
    return tuple(
        [
            (
                key,
                before,
                unit,
                total is not None,
                (not key or total is not None) and value.is_integer(),
            )
            for key, value, total, unit, before in found
        ]
    )


@lru_cache(maxsize=4096)
def split_in(text: str) -> str:
    """The last word of the text that names a split, in a form that the host knows."""
    for word in reversed(_WORDS.findall(text)):
        if key_kind(word) in SPLITS:
            return str(word)
        if form := _SPLIT_FORMS.fullmatch(word):
            return "val" if form[5] else form[form.lastindex or 0]
    return ""


def is_evaluation(text: str) -> bool:
    return key_kind(split_in(text)) in SPLITS[1:]


@lru_cache(maxsize=4096)
def strength(key: str) -> int:
    """2 for a result such as a loss, 1 for a learning rate, 0 for any other key."""
    if _RATE.search(key) or key_kind(key) in SPLITS:
        return 1
    return 2 if key_kind(key) == "metric" or _RESULT.search(key) else 0


def tells_of_training(key: str) -> bool:
    """A server or a listing may well have a `cost`, an `error` or a `return`, but no `val_loss`."""
    return key_kind(key) in ("metric", *SPLITS) or bool(re.search(r"(?i)loss|accuracy", key))


@lru_cache(maxsize=4096)
def shape_of(line: tuple[Sign, ...], section: str) -> Shape:
    """`section` is the split of a line that names none."""
    reading = _Reading(line, section)
    for at, (key, before, *_) in enumerate(line):
        if _NOTICE.search(f"{before} {key}"):
            reading.shape.notice = not reading.shape.values
            break
        if not reading.add(at):
            break
    shape = reading.shape
    _name_counters(shape, reading.unnamed, line)
    shape.label = " ".join(reading.label[-6:])
    shape.split = shape.split if shape.values else reading.split
    return shape


class _Reading:
    """Goes through a line from left to right, since a word such as `val` rules what follows."""

    def __init__(self, line: tuple[Sign, ...], section: str) -> None:
        with_total = [at for at, sign in enumerate(line) if sign[3]]
        self.shape = Shape(totals={at: len(line) + order for order, at in enumerate(with_total)})
        self.split = section
        self.unnamed: list[int] = []
        self.label: list[str] = []
        self._line = line
        self._copies: dict[str, int] = {}
        self._last_key = self._last_split = self._parent = ""

    def add(self, at: int) -> bool:
        """False where another process's line has run into this one."""
        shape = self.shape
        key, before, _, _, _ = self._line[at]
        self.split = split_in(before) or self.split
        if "{" in before or "}" in before:
            nested = re.search(r"(\w+)['\"]: \{['\"]$", before)
            self._parent = f"{nested[1]}/" if nested and not split_in(nested[1]) else ""
        role, name = _role(self._line, at, late=bool(shape.values))
        if not shape.values:
            self.label += _WORDS.findall(before + (key if role in ("position", "index") else ""))
        last_key, self._last_key = self._last_key, ""
        if role == "value":
            self._add_value(name, at)
        elif name in shape.counters or (role == "epoch" and shape.epoch is not None):
            return not shape.values
        elif role == "epoch":
            shape.epoch, shape.epoch_key = at, name
        elif role in ("step", "count"):
            shape.counters[name] = at
        elif role == "position":
            self.unnamed.append(at)
        elif role == "rank":
            shape.rank = at
        elif last_key and not key:
            self._add_aside(last_key, at)
        if role != "value":
            self.split = split_in(key) or self.split
        return True

    def _add_aside(self, key: str, at: int) -> None:
        values = self.shape.values
        _, before, unit, _, _ = self._line[at]
        _, _, its_unit, is_fraction, _ = self._line[at - 1]
        if is_fraction and before.strip() in ("(", "="):  # `Accuracy: 9661/10000 (97%)`
            values[f"{key}_count"], values[key] = values[key], at
        elif before.strip() == "/":  # `p/r/f: 0.7/0.8/0.9`
            self._store(key, at, unit)
        elif before.strip() == "(" and unit == its_unit:
            values[key + AVERAGE] = at

    def _add_value(self, printed: str, at: int) -> None:
        shape = self.shape
        _, before, unit, has_total, whole = self._line[at]
        key, own = self._parent + printed, split_in(printed)
        second = ""
        both = re.fullmatch(r"(\w+)/(\w+)( .+)", key) if has_total else None
        if both and split_in(both[1]) and split_in(both[2]):  # `train/val loss: 0.3/0.4`
            key, second = both[1] + both[3], both[2] + both[3]
        elif own and " " in key and (rest := _without(own, key)):
            key = f"{own} {rest}"  # The host knows a split by the first word.
        elif own == key and (named := _WORDS.findall(before)):
            key = f"{key} {named[-1]}"  # `Loss: train 0.3`
        elif not own and self.split and self._belongs_to_split(key):
            key = f"{self.split} {key}"
        elif not own and self._last_split and key in shape.values:
            key = f"{self._last_split} {key}"  # `train_loss=1 acc=2 val_loss=3 acc=4`
        if unit in ("ms", "s") and key_kind(printed) in _COUNTERS:
            key = f"{key} duration"  # The host would count by `Step: 50ms`.
        elif key_kind(key) == "clock" and unit not in ("", "s"):
            key = f"{key} ({unit})"
        self._last_key = self._store(key, at, unit)
        if second or (has_total and not whole):
            self._store(second or key, shape.totals[at], unit)
        # `Val loss: 1 acc: 2` is all of validation, but `val_loss=1 acc=2` may not be.
        self.split = own if own and " " in printed else self.split
        self._last_split = own or self._last_split
        if len(shape.values) == 1:
            shape.split = own or self.split

    def _belongs_to_split(self, key: str) -> bool:
        if key_kind(key) == "clock":
            # After values of both splits, the time is that of the whole epoch.
            opening = self.shape.split if self.shape.values else self.split
            return key.lower() == "time" and is_evaluation(self.split) and is_evaluation(opening)
        return not _OF_THE_RUN.match(key)

    def _store(self, key: str, at: int, unit: str) -> str:
        shape = self.shape
        name = key
        while name in shape.values:
            self._copies[key] = self._copies.get(key, 1) + 1
            name = f"{key}_{self._copies[key]}"
        shape.values[name], shape.units[name] = at, unit
        return name


def _without(split: str, key: str) -> str:
    words = key.replace(" set ", " ").split(" ")
    return " ".join(word for word in words if split_in(word) != split or "_" in word)


def _role(line: tuple[Sign, ...], at: int, *, late: bool) -> tuple[str, str]:
    """The number's role and name. It is `late` if a value came before it."""
    key, before, unit, has_total, whole = line[at]
    next_key, next_before, _, next_has_total, _ = line[at + 1] if at + 1 < len(line) else _END
    if not key:
        opens = at < 2 and re.fullmatch(
            r"[ \t#|]*[\[(]?" if at == 0 else r"(?:,|\] ?\[)", before.strip()
        )
        counts = (has_total and "[" in before) if late else (has_total or opens)
        if counts and whole and not unit:
            return "position", ""
        return ("value", unit) if "/" in unit[1:] else ("", "")
    if not unit and (name := _counter_in(key, late)):
        return key_kind(name), name
    if not late and not unit and strength(key) < 2 and not _RATE.search(key):
        if key.lower() in ("rank", "local_rank", "global_rank"):
            return "rank", ""
        if has_total and whole:
            return "position", ""
        if key_kind(key) in SPLITS and next_has_total and not next_key:
            return "epoch", "epoch"  # `Train: 3 [40/500]`
        if next_before.startswith(":"):
            return "index", ""  # `Fold 3: loss 0.2`
    if key.lower() in _NO_VALUES or key.lower().endswith(" eta"):
        return "", ""
    return "value", key


def _counter_in(key: str, late: bool) -> str:
    """`step` for `Training step`, and nothing for `time per step` or `best epoch`."""
    key = re.sub(r"(?i) (?:num|number|no)$", "", key)
    if key_kind(key) in _COUNTERS:
        return key
    bare = key.partition("(")[0].strip()
    *leading, last = re.split(r"[ /]|(?<=train)_|(?<=val)_|(?<=eval)_", bare)
    if key_kind(last) not in _COUNTERS:
        return ""
    if all(split_in(word) or _COUNTER_LEAD.fullmatch(word) for word in leading):
        return last
    # A tag of the script's own may come first, as in `resnet Epoch 3`.
    measures = re.search(r"(?i)/|\b(?:best|last|per|max|total|num|warm|next|time)|s$", bare)
    return "" if late or measures or key_kind(last) == "count" else last


def _name_counters(shape: Shape, unnamed: list[int], line: tuple[Sign, ...]) -> None:
    """`[2/10][40/500]` and `[2, 40]` are an epoch and a batch; one such number is a step."""
    if shape.epoch is None and unnamed and (len(unnamed) > 1 or _precedes_batch(shape, unnamed[0])):
        shape.epoch = unnamed.pop(0)
    if unnamed and (line[unnamed[0]][3] or not shape.counters):
        shape.counters.setdefault("steps", unnamed[0])


def _precedes_batch(shape: Shape, at: int) -> bool:
    return at in shape.totals and any(
        other > at and other in shape.totals for other in shape.counters.values()
    )
