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
_SPLIT_FORMS = re.compile(r"(?i)(?:(val)idat|(eval)uat|(test)|(train))(?:e|ed|ing|ion|set)|(dev)")
_OF_THE_RUN = re.compile(r"(?i)lr\b|learning.?rate|best|grad|mem|elapsed")
_RESULT = re.compile(r"(?i)loss|acc|err|cost|score|return|reward|precision|recall|ssim|bp[bcd]\b")
_RATE = re.compile(r"(?i)lr\b|learning.?rate")
_WORDS = re.compile(r"[^\W\d_]+")
_NO_VALUES = ("v_num", "pid", "seed", "eta", "remaining", "line")

Sign = tuple[str, str, str, bool, bool]


@dataclass(eq=False)
class Shape:
    """Positions count the line's pairs, and after them their totals."""

    label: str = ""
    split: str = ""
    """The word, as printed, that makes the first value one of training, validation or test."""
    epoch: int | None = None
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
            (key, before, unit, total is not None, not key and value.is_integer())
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
    if _RATE.search(key):
        return 1
    return 2 if key_kind(key) == "metric" or _RESULT.search(key) else 0


@lru_cache(maxsize=4096)
def shape_of(line: tuple[Sign, ...], section: str) -> Shape:
    """`section` is the split of a line that names none."""
    shape = Shape()
    with_total = [at for at, sign in enumerate(line) if sign[3]]
    shape.totals = {at: len(line) + order for order, at in enumerate(with_total)}
    split, last_key, unnamed, label = section, "", [], []
    for at, (key, before, unit, has_total, whole) in enumerate(line):
        split = split_in(before) or split
        if not shape.values:
            label += _WORDS.findall(before)
            shape.notice = shape.notice or bool(_NOTICE.search(f"{before} {key}"))
        elif _NOTICE.search(f"{before} {key}"):
            break
        role, name = _role(key, unit, has_total, line[at + 1 : at + 2], bool(shape.values))
        if role in ("epoch", "step", "count", "position"):
            split = split_in(key) or split
            if name in shape.counters or (role == "epoch" and shape.epoch is not None):
                if shape.values:
                    break  # Another process's line has run into this one.
            elif role == "epoch":
                shape.epoch = at
            elif role == "position":
                unnamed.append(at)
                label += _WORDS.findall(key)
            else:
                shape.counters[name] = at
        elif role == "rank":
            shape.rank = at
        elif role == "value":
            last_key = _add_value(shape, name, at, unit, split, before)
            # `Val loss: 1 acc: 2` is all of validation, but `val_loss=1 acc=2` may not be.
            split = (split_in(key) if " " in key else "") or split
            if len(shape.values) == 1:
                shape.split = split_in(last_key)
            continue
        elif last_key and before.strip() == "(" and unit == "%" and line[at - 1][3]:
            shape.values[last_key] = at  # `Accuracy: 9661/10000 (97%)`
            shape.values.pop(f"{last_key}_2", None)
        elif last_key and before.strip() == "(" and unit == line[at - 1][2]:
            shape.values[last_key + AVERAGE] = at
        elif not key and not unit and not shape.values and whole and (has_total or at < 2):
            unnamed.append(at)
        last_key = ""
    _name_counters(shape, unnamed, line)
    shape.label = " ".join(label[-6:])
    shape.split = shape.split if shape.values else split
    return shape


def _role(
    key: str, unit: str, has_total: bool, following: tuple[Sign, ...], late: bool
) -> tuple[str, str]:
    if not key:
        return ("value", unit) if "/" in unit and unit[0] != "/" else ("", "")
    *leading, last = re.split(
        r"[ /]|(?<=train)_|(?<=val)_|(?<=eval)_", key.partition("(")[0].strip()
    )
    if key_kind(key) in ("epoch", "step", "count") and not unit:
        return key_kind(key), key
    if key.lower() in ("rank", "local_rank", "global_rank", "gpu id") and not late:
        return "rank", key
    counts = key_kind(last) in ("epoch", "step", "count") and not unit
    if counts and all(split_in(word) or _COUNTER_LEAD.fullmatch(word) for word in leading):
        return key_kind(last), last
    # A tag of the script's own may come first, as in `resnet Epoch 3`.
    if counts and not late and key_kind(last) != "count" and _is_tag(key, leading, last):
        return key_kind(last), last
    if not late and not unit and not strength(key):
        if has_total:
            return "position", key
        # `Train: 3 [40/500]`
        if key_kind(key) in SPLITS and following and following[0][3] and not following[0][0]:
            return "epoch", key
    if key.lower() in _NO_VALUES or key.lower().endswith(" eta"):
        return "", ""
    return "value", key


def _is_tag(key: str, leading: list[str], last: str) -> bool:
    return not (
        "/" in key
        or last.endswith("s")
        or re.search(r"(?i)\b(?:best|last|per|max|total|num|warm|next|time)", " ".join(leading))
    )


def _add_value(shape: Shape, key: str, at: int, unit: str, split: str, before: str) -> str:
    own = split_in(key)
    if both := re.fullmatch(r"(\w+)/(\w+)( .+)", key) if at in shape.totals else None:
        if split_in(both[1]) and split_in(both[2]):  # `train/val loss: 0.3/0.4`
            shape.values[both[2] + both[3]] = shape.totals[at]
            key = both[1] + both[3]
    elif own and " " in key and not key.startswith(own):
        # The host knows a split by the first word.
        rest = [word for word in key.split(" ") if split_in(word) != own or "_" in word]
        key = " ".join([own, *rest]) if rest else key
    elif split and not own and key_kind(key) != "clock" and not _OF_THE_RUN.match(key):
        key = f"{split} {key}"
    elif key_kind(key) in SPLITS and at and (named := _WORDS.findall(before)):
        key = f"{key} {named[-1]}"  # `Loss: train 0.3`
    if key_kind(key) == "clock" and unit not in ("", "s"):
        key = f"{key} ({unit})"
    name, copy = key, 1
    while name in shape.values:
        name = f"{key}_{(copy := copy + 1)}"
    shape.values[name], shape.units[name] = at, unit
    return name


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
