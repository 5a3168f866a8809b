"""Names the numbers of one shape of line, going by the words around them."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from logbridge import _vocabulary as words
from logbridge._parsing.streams import AVERAGE, BARE_COUNT, Role
from logbridge._parsing.text.pairs import (
    LONGEST_CACHED,
    TIME_OF_DAY,
    WRAPPER,
    Slot,
    name_after,
    subject,
)
from logbridge._parsing.times import duration
from logbridge._vocabulary import key_kind, split_word, with_split

LONGEST_LIST = 32
_LONGEST_ROW = 4
_COUNTERS = ("epoch", "step", "count")
_ORDINALS = ("", "th", "st", "nd", "rd")
_WORDS = re.compile(r"[^\W\d_]+").findall
_LATE_SPLIT = r"[(\[]([A-Za-z]+)[)\]]$|(?:mode|split|phase|stage)['\"]? ?[:=] ?['\"]?([A-Za-z]+)"
_PLACEHOLDER = (
    r"(?i)\w+(?:(?: ?[:=] ?| )(?:n/?a|none|null)(?=[ ,|]|$)| ?[:=] ?-+(?=[ ,|]|$)| -+(?= ?[,|]))"
)
_NAME_FIELD = (
    rf"""\b(?:{"|".join(words.NAME_WORDS)})['"]? ?[:=] ?['"]?([\w/@.-]+)['"]?[,;| ]+['"]?$"""
)
_LISTED_NAMES = r"[\w .@-]+(?:[,/][\w .@-]+)+(?=\W*$)"
_BETWEEN_ITEMS = r"\)?'? *[,/]? *'?(?:[\w.]+\()?"


@dataclass
class Named:
    key: str
    """For a number that is not read, the reason."""
    role: Role
    slot: Slot


@dataclass
class LineLayout:
    """The names and roles of the numbers in one shape of line."""

    fields: list[Named] = field(default_factory=list)
    label: str = ""
    """The words before the first value."""
    split: str = ""
    """The word that makes the first value, or else the line, one of training or evaluation."""


def name_fields(slots: Sequence[Slot], whole: Sequence[bool], text: str, logger: str) -> LineLayout:
    """`whole` says of each slot whether it holds a whole number on every line."""
    tag = re.search(_LATE_SPLIT, text)
    split = split_word(tag[1] or tag[2]) if tag else ""
    split = split or (logger if key_kind(logger) in ("eval", "test") else "")
    name = _named if len(slots) < LONGEST_CACHED else _named.__wrapped__
    return name(tuple(slots), tuple(whole), split)


@lru_cache(maxsize=4096)
def _named(slots: tuple[Slot, ...], whole: tuple[bool, ...], split: str) -> LineLayout:
    """The logs of a project come from the same few `print` statements."""
    keyed = [Slot(_without_placeholders(each.key).strip(), *each[1:]) for each in slots]
    return _Namer(_with_names_after(keyed, whole), whole, split).layout()


@lru_cache(maxsize=4096)
def _without_placeholders(text: str) -> str:
    return re.sub(_PLACEHOLDER, "", text)


def _with_names_after(slots: list[Slot], whole: Sequence[bool]) -> list[Slot]:
    """In `0.9 loss 0.2 acc`, the name that is left over shows that each follows its number."""
    first = next((at for at, slot in enumerate(slots) if not (slot.key or whole[at])), len(slots))
    later = slots[first + 1 :]
    if not later or not all(slot.key and not slot.before.strip() for slot in later):
        return slots
    if not words.is_result(last := name_after(slots[-1].after)):
        return slots
    keys = [*(slot.key for slot in later), last]
    named = zip(slots[first:], keys, strict=True)
    return [*slots[:first], *(slot._replace(key=key) for slot, key in named)]


@lru_cache(maxsize=4096)
def counter_in(key: str, *, late: bool = False) -> str:
    """`step` for `Training step`, and nothing for `time per step` or `best epoch`."""
    key = re.sub(r"(?i) (?:num|number|no)$|\(s\)$", "", key)
    if key_kind(key) in _COUNTERS:
        return key
    bare = key.partition("(")[0].strip()
    *leading, last = re.split(r"[ /]|(?<=train)_|(?<=val)_|(?<=eval)_", bare)
    if key_kind(last) not in _COUNTERS:
        return ""
    if all(split_word(word) or re.fullmatch(words.COUNTER_LEAD, word) for word in leading):
        return last
    # A tag of the script's own may come first, as in `resnet Epoch 3`.
    measures = re.search(words.COUNTER_AS_MEASURE, bare)
    return "" if late or measures or key_kind(last) == "count" else last


def _follows_directly(slot: Slot | None) -> bool:
    """As the 0.5 of `127: 0.5` does."""
    return bool(slot and not slot.key and re.fullmatch(r" ?[:=] ?", slot.before))


def unused_key(key: str, taken: Sequence[str] | set[str] | dict[str, object]) -> str:
    name, copy = key, 1
    while name in taken:
        name = f"{key}_{(copy := copy + 1)}"
    return name


class _Namer:
    """Goes through a line from left to right, since a word such as `val` rules what follows."""

    def __init__(self, slots: Sequence[Slot], whole: Sequence[bool], split: str) -> None:
        self._slots, self._whole, self._split = list(slots), whole, split
        self._layout = LineLayout()
        self._label: list[str] = []
        self._values: dict[str, object] = {}
        self._counters: set[str] = set()
        self._named_with_split: set[str] = set()
        self._last_split = self._parent = self._subject = ""
        self._measured = False

    def layout(self) -> LineLayout:
        at = 0
        while at < len(self._slots):
            at += self._take(at)
        layout = self._layout
        _name_bare_counts(layout.fields)
        # A mark such as ` * ` may be all that tells a result from the lines of its batches.
        mark = re.match(r"[*>#+-]*", self._slots[0].before.strip() if self._slots else "")
        layout.label = " ".join([*self._label[-6:], mark[0][:1] if mark else ""]).strip()
        if not self._values:
            layout.split = self._split or split_word(self._slots[-1].after if self._slots else "")
        return layout

    def _take(self, at: int) -> int:
        """Name the slot, and any that belong with it. Return how many."""
        slot = self._slots[at]
        before = _without_placeholders(slot.before)
        self._split = split_word(before) or self._split
        if "{" in before or "}" in before:
            nested = re.search(r"(\w+)['\"]: \{['\"]$", before)
            self._parent = f"{nested[1]}/" if nested and not split_word(nested[1]) else ""
        if not self._values:
            self._label += _WORDS(re.sub(WRAPPER, "", before))
        role, key = self._role(at)
        if role is Role.VALUE:
            return self._add_values(key, at)
        if (
            key
            and role in (Role.EPOCH, Role.STEP)
            and key.lower() in self._counters
            and self._values
        ):
            rest = self._slots[at:]
            self._layout.fields += [Named("two lines ran together", Role.UNREAD, s) for s in rest]
            return len(rest)
        if role is Role.UNNAMED:
            if not key:
                return self._add_unnamed(at)
            self._layout.fields.append(Named(key, role, slot))
            return 1
        if role is not Role.UNREAD:
            self._counters.add(key.lower())
            self._split = split_word(slot.key) or self._split
            # `Loss after epoch 3: 0.5` and `Train loss [3/10]: 0.5`.
            self._subject = subject(before + slot.key.removesuffix(key)) or self._subject
            self._label += _WORDS(slot.key.removesuffix(key)) if not self._values else []
        self._layout.fields.append(Named(key, role, slot))
        return 1

    def _role(self, at: int) -> tuple[Role, str]:
        slot, late = self._slots[at], bool(self._values)
        whole = self._whole[at] and slot.unit in _ORDINALS
        following = self._slots[at + 1] if at + 1 < len(self._slots) else None
        if re.search(r"[?&]\w*$|\.(?:py|cc|cpp)$", slot.key):
            return Role.UNREAD, "part of an address"
        if slot.unit in TIME_OF_DAY:
            return Role.UNREAD, "a time of day"
        if slot.unit in ("it/s", "s/it") and not slot.key:
            return Role.UNREAD, "the rate of a bar"
        if words.plain(slot.key).rpartition("_")[2] in words.TIME_LEFT:
            return Role.UNREAD, "the time that is left"
        if (whole or not slot.unit) and (name := counter_in(slot.key, late=late)):
            return _counter_role(name), name
        if not slot.key:
            return self._role_without_key(at, following)
        if whole and not late and not words.is_result(slot.key):
            # `Loss after mini-batch 500: 1.8` and `Accuracy for fold 2: 92`.
            about = subject(slot.before) if _follows_directly(following) else ""
            counts = re.search(r" (?:at|after) $", slot.before)
            if words.is_result(about) and (counts or words.names_a_run(slot.key)):
                self._rename_next(at, about)
                return (Role.STEP, slot.key) if counts else (Role.UNREAD, "it names the run")
            if words.plain(slot.key) in words.RANK_WORDS:
                return Role.RANK, slot.key
            if key_kind(slot.key) in words.SPLITS.values() and following and following.total:
                return Role.EPOCH, "epoch"  # `Train: 3 [40/500]`
        may_count = not words.is_result(slot.key) or (following and not following.key)
        if whole and not late and slot.total and may_count and not slot.after.startswith(" ("):
            return Role.STEP, ""
        return Role.VALUE, slot.key

    def _role_without_key(self, at: int, following: Slot | None) -> tuple[Role, str]:
        slot, late = self._slots[at], bool(self._values)
        if self._whole[at] and key_kind(slot.unit) in _COUNTERS:  # `3epoch`
            return _counter_role(slot.unit), slot.unit
        if self._whole[at] and slot.unit in _ORDINALS:
            next_key = following.key if following and slot.after == " " else ""
            name = counter_in(next_key or name_after(slot.after))
            if name and not late and not re.search(r"\b(?:on|over|for|last) ", slot.before[-9:]):
                self._rename_next(at, "" if next_key else None)  # `Loss after 100 steps: 0.5`
                return _counter_role(name), name.removesuffix("s")
            if next_key and not words.is_result(next_key) and (about := subject(slot.before)):
                # `Accuracy on the 10000 test images: 54`
                self._rename_next(at, with_split(about, split_word(next_key)))
                return Role.UNNAMED, next_key  # A size, unless it rises: `after 640 examples`.
            is_linked = _follows_directly(following) and re.search(r" (?:at|after) $", slot.before)
            if is_linked and (about := subject(slot.before)):
                self._rename_next(at, about)  # `Loss at 127: 0.5`
                return Role.STEP, ""
            opening = r"\W*" if at == 0 else r"\s*(?:,|\] ?,? ?\[)\s*"
            opens = at < 2 and re.fullmatch(opening, slot.before)
            if (slot.total and "[" in slot.before) if late else (slot.total or opens):
                return Role.STEP, ""
        if "/" in slot.unit[1:]:
            return Role.VALUE, slot.unit
        if (
            self._subject
            and not late
            and re.fullmatch(r"[\s\])]*(?:[:=]|is|was)[\s:]*", slot.before)
        ):
            return Role.VALUE, self._subject
        cell = re.fullmatch(r"([\w /-]{1,40})[,;\t] *", slot.before) if at == 0 else None
        if cell and words.is_result(cell[1]):
            return Role.VALUE, cell[1]  # `Loss, 0.3`
        if slot.unit == "%" and slot.before.strip() == "(" and not late and self._counters:
            return Role.UNREAD, "how far a count has come"
        if duration(f"1{slot.unit}") and (timed := re.search(r"(\w+) took:? $", slot.before)):
            return Role.VALUE, f"{timed[1]} duration"
        if rate := re.search(r"(?i)(learning.rate|\blr) to $", slot.before):
            return Role.VALUE, rate[1]
        if name := name_after(slot.after) if slot.unit in ("", "%") else "":
            return Role.VALUE, name
        return Role.UNNAMED, ""

    def _rename_next(self, at: int, key: str | None) -> None:
        if key is not None:
            self._slots[at + 1] = self._slots[at + 1]._replace(key=key, before=": ")

    def _add_values(self, printed: str, at: int) -> int:
        """A key's value, or its list of values."""
        slot, count = self._slots[at], self._list_length(at)
        items = self._slots[at : at + count]
        closed = items[-1].after.lstrip(")' .").startswith("]")
        is_listed = count > 1 and bool(items[1].before.strip())
        names = re.search(_LISTED_NAMES, slot.before + slot.key) if is_listed else None
        if names and len(keys := re.split(r" ?[,/] ?", names[0].strip())) == count:
            for key, item in zip(keys, items, strict=True):  # `[mean, last]: [0.4, 0.3]`
                self._add_value(key, item._replace(before=""))
        elif count > (LONGEST_LIST if closed else _LONGEST_ROW):
            self._layout.fields += [Named("a long list", Role.UNREAD, item) for item in items]
        elif count > 1 and closed:
            for index, item in enumerate(items):
                self._add_value(f"{printed}/{index}", item._replace(before=slot.before))
        else:
            self._add_value(printed, slot, whole=self._whole[at])
            return 1
        return count

    def _list_length(self, at: int) -> int:
        end = at + 1
        while end < len(self._slots) and not (item := self._slots[end]).key:
            adjacent = item.terms[0][0] == self._slots[end - 1].terms[-1][0] + 1
            if not (adjacent and re.fullmatch(_BETWEEN_ITEMS, item.before.removeprefix("."))):
                break
            end += 1
        return end - at

    def _add_value(self, printed: str, slot: Slot, *, whole: bool = False) -> None:
        own, second = split_word(printed), ""
        about = _metric_before_link(slot.before)
        if about and not words.is_result(printed):
            # `Accuracy on the test set`, or `Accuracy of plane`.
            printed = f"{own} {about}" if own else f"{about} {printed}"
        if printed in words.VALUE_WORDS and (named := re.search(_NAME_FIELD, slot.before)):
            printed = named[1]  # `"key": "loss", "value": 0.3`
            own = split_word(printed)
        key = self._parent + printed
        both = re.fullmatch(r"(\w+)/(\w+)( .+)", key) if slot.total else None
        if both and split_word(both[1]) and split_word(both[2]):  # `train/val loss: 0.3/0.4`
            key, second = both[1] + both[3], both[2] + both[3]
        elif own and " " in key and (rest := _without(own, key)):
            key = f"{own} {rest}"  # The host knows a split by the first word.
        elif own == key and (about := (_WORDS(slot.before) or [self._last_subject()])[-1]):
            key = f"{key} {about}"  # `Loss: train 0.3, val 0.4`
        elif not own and whole and not self._measured and words.may_count(key):
            pass  # `[valid] Up. 500` may be the counter that other lines have too.
        elif not own and self._split and f"{self._split} {key}" in self._named_with_split:
            self._split = self._last_split = ""  # `Val loss 1, loss 2`
        elif not own and self._split and not self._is_time_of_both_splits(key):
            key = with_split(key, self._split)
        elif not own and self._last_split and key in self._values:
            key = f"{self._last_split} {key}"  # `train_loss=1 acc=2 val_loss=3 acc=4`
        if slot.unit in ("ms", "s") and key_kind(printed) in _COUNTERS:
            key = f"{key} duration"  # The host would count by `Step: 50ms`.
        if slot.total and not whole:
            self._store(key, slot._replace(total=None))
            self._store(second or key, slot._replace(terms=(slot.total,), total=None))
        else:
            self._store(key, slot)
        if not self._measured:
            self._layout.split = own or self._split
        self._measured |= not whole or words.is_result(key)
        # `Val loss: 1 acc: 2` is all of validation, but `val_loss=1 acc=2` may not be.
        self._split = own if own and " " in printed else self._split
        self._last_split = own or self._last_split
        if own:
            self._named_with_split.add(key)

    def _is_time_of_both_splits(self, key: str) -> bool:
        if not self._values or not words.is_time(key):
            return False
        return self._layout.split != self._split or bool(self._last_split and key_kind(key) == "")

    def _last_subject(self) -> str:
        last = next(reversed(self._values), "")
        return last.partition(" ")[2] if split_word(last.partition(" ")[0]) else ""

    def _add_unnamed(self, at: int) -> int:
        """A number with no name may belong to the value before it."""
        slot, fields = self._slots[at], self._layout.fields
        mark = slot.before.strip()
        last = fields[-1] if fields and fields[-1].role is Role.VALUE else None
        if last and last.slot.total and mark in ("(", "="):  # `Accuracy: 9661/10000 (97%)`
            key, last.key = last.key, unused_key(f"{last.key}_count", self._values)
            self._values[last.key] = None
            fields.append(Named(key, Role.VALUE, slot))
        elif (
            last
            and slot.unit == last.slot.unit
            and not slot.total
            and mark in _ASIDES
            and self._whole[at] <= self._whole[at - 1]
        ):
            self._store(last.key + _ASIDES[mark], slot)
        elif last and mark == "/":  # `p/r/f: 0.7/0.8/0.9`
            self._store(self._slots[at - 1].key or last.key, slot)
        else:
            named = [each for each in fields if each.role is Role.VALUE]
            place = slot.terms[0][0] - named[-1].slot.terms[0][0] + 1 if named else at + 1
            fields.append(
                Named(f"{named[-1].key if named else 'column'}_{place}", Role.UNNAMED, slot)
            )
        return 1

    def _store(self, key: str, slot: Slot) -> None:
        key = unused_key(key, self._values)
        self._values[key] = None
        self._layout.fields.append(Named(key, Role.VALUE, slot))


_ASIDES = {"(": AVERAGE, **dict.fromkeys(("±", "+/-", "+-", "(+/-", "(±"), "_std")}


def _name_bare_counts(fields: list[Named]) -> None:
    """`[2/10][40/500]` and `[2, 40]` are an epoch and a batch; one such number is a step."""
    counts = [each for each in fields if each.role in (Role.EPOCH, Role.STEP)]
    epochs = [each for each in counts if each.role is Role.EPOCH]
    for second in epochs[1:]:  # `Round 3, epoch 2`
        second.role, second.key = Role.STEP, "batch"
    for index, each in enumerate(counts):
        if not each.key:
            inner = next((c for c in counts[index + 1 :] if c.role is not Role.EPOCH), None)
            if inner and (not inner.key or inner.slot.total) and not epochs:
                each.role, each.key, epochs = Role.EPOCH, "epoch", [each]
            else:
                each.key = BARE_COUNT


@lru_cache(maxsize=4096)
def _metric_before_link(text: str) -> str:
    """`Accuracy` for `Accuracy on the `. Empty unless it is a result, a time or a rate."""
    link = re.search(r"([^,;|:]*) (?:on|of|in|for)(?: the)? $", text)
    about = subject(link[1]) if link else ""
    is_metric = words.is_result(about) or words.is_time(about) or words.is_learning_rate(about)
    return about if is_metric else ""


def _counter_role(name: str) -> Role:
    return Role.EPOCH if key_kind(name) == "epoch" else Role.STEP


def _without(split: str, key: str) -> str:
    parts = key.replace(" set ", " ").split(" ")
    return " ".join(word for word in parts if split_word(word) != split or re.search("[_-]", word))
