"""What there is to say of a log: warnings, doubts, and the account of its numbers."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple

from logbridge._attachment import KINDS
from logbridge._model import Floats, Ints
from logbridge._report import Alternative, Doubt
from logbridge._secrets import mask_text

_EXAMPLES = 20
DOUBTS_OF_A_CODE = 5
DAMAGED = "they are damaged"
NOT_CARRIED = "logbridge does not carry them"


class Use(Enum):
    """What a number that was read became. Each value is the noun that reports use."""

    POINT = "point"
    COUNTER = "counter"
    CLOCK = "time"
    SETTING = "setting"


@dataclass
class Tally:
    """The account of one kind of line, or of one key."""

    sample: str
    line: int
    lines: int
    within: str = ""
    """The notebook cell or the file in which the line stands."""
    used: Counter[Use] = field(default_factory=Counter)
    unread: Counter[str] = field(default_factory=Counter)
    """By reason."""
    undecided: Counter[str] = field(default_factory=Counter)
    """By key, the numbers of which the host has yet to decide what they are."""

    @property
    def total(self) -> int:
        return self.used.total() + self.unread.total() + self.undecided.total()


class Numbers(NamedTuple):
    """For a review: some numbers of a log that share a fate."""

    origins: Ints
    values: Floats
    fate: Use | str | None
    """A use, or why they are not read. None while that waits for what becomes of the key."""
    key: str = ""


@dataclass
class Remarks:
    warnings: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    """The first few skipped lines, each with its reason."""
    skipped_count: int = 0
    torn_count: int = 0
    """Those of them that their writer never finished."""
    lacking: Counter[tuple[str, str, str]] = field(default_factory=Counter)
    """What went through `Source.lacks`: by kind, by why, and by key."""
    left_out: Counter[str] = field(default_factory=Counter)
    reasons: Counter[tuple[str, str]] = field(default_factory=Counter)
    """For what went through `leave_out`: by kind, and by why."""
    doubts: list[Doubt] = field(default_factory=list)
    fixes: dict[str, Sequence[Sequence[str]]] = field(default_factory=dict)
    """By the text of a doubt, the flags that may settle it. The loader tries them."""
    plans: list[str] = field(default_factory=list)
    alternatives: list[Alternative] = field(default_factory=list)
    account: list[Tally] = field(default_factory=list)
    numbers: list[Numbers] = field(default_factory=list)
    inner_texts: dict[str, str] = field(default_factory=dict)
    """For a review: by notebook, the text to which origins point."""
    asks_to_rename: dict[str, set[str]] = field(default_factory=dict)
    """By the text of a warning or doubt, the keys whose renaming answers it."""

    def warn(self, message: str) -> None:
        if len(self.warnings) < 10 * _EXAMPLES and message not in self.warnings:
            self.warnings.append(message)

    def leave_out(self, what: str, count: int = 1, why: str = "") -> None:
        self.left_out[f"{what} ({why})" if why else what] += count
        why = why or ("not chosen by --carry" if what in KINDS else NOT_CARRIED)
        self.reasons[what, why] += count

    def all_left(self) -> Counter[tuple[str, str]]:
        """All that was left out, by kind and reason, for a migration's ledger."""
        left = self.reasons.copy()
        others = self.left_out.total() - self.reasons.total()
        left["other values", "they are no points of a curve"] += others
        left["records", DAMAGED] += self.skipped_count - self.torn_count
        left["records", "their writer was cut off"] += self.torn_count
        return +left

    def skip(self, where: str, reason: str) -> None:
        self.skipped_count += 1
        if len(self.skipped) < _EXAMPLES:
            self.skipped.append(f"{where}: {reason}" if where else reason)

    def doubt(
        self, code: str, message: str, line: int = 0, fixes: Sequence[Sequence[str]] = ()
    ) -> None:
        earlier = [doubt.message for doubt in self.doubts if doubt.code == code]
        if len(earlier) < DOUBTS_OF_A_CODE and (message := mask_text(message)) not in earlier:
            self.doubts.append(Doubt(code=code, message=message, line=int(line) or None))
            self.fixes[message] = fixes

    def withdraw_answered(self, renamed_keys: Collection[str]) -> None:
        # A message may have gained the name of its file or cell in front.
        answered = tuple(t for t, keys in self.asks_to_rename.items() if keys <= {*renamed_keys})
        self.warnings[:] = [warning for warning in self.warnings if not warning.endswith(answered)]
        self.doubts[:] = [doubt for doubt in self.doubts if not doubt.message.endswith(answered)]

    def add(self, later: Remarks) -> None:
        """Take in what a reader said of a further slice of this log."""
        for warning in later.warnings:
            self.warn(warning)
        self.skipped += later.skipped[: _EXAMPLES - len(self.skipped)]
        self.skipped_count += later.skipped_count
        self.torn_count += later.torn_count
        self.left_out += later.left_out
        self.reasons += later.reasons
        self.lacking += later.lacking
        for doubt in later.doubts:
            self.doubt(doubt.code, doubt.message, doubt.line or 0, later.fixes[doubt.message])

    def absorb(self, other: Remarks, label: str) -> None:
        """Take in the remarks on a part of this log, whose line numbers are its own."""
        for warning in other.warnings:
            self.warn(f"{label}: {warning}")
        self.skipped += [f"{label}, {each}" for each in other.skipped][
            : _EXAMPLES - len(self.skipped)
        ]
        self.skipped_count += other.skipped_count
        self.left_out += other.left_out
        self.asks_to_rename |= other.asks_to_rename
        self.plans += other.plans
        self.alternatives += other.alternatives
        for doubt in other.doubts:
            self.doubt(doubt.code, f"{label}: {doubt.message}", 0, other.fixes[doubt.message])
        for tally in other.account:
            tally.within = label
        self.account += other.account
