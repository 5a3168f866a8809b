"""The base of readers for console text."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from itertools import chain, islice
from typing import TYPE_CHECKING, Any

from logbridge._reader import Item, Reader, Restart, Row
from logbridge.syntax._console import DIALECT_LINES, LOG_CLOCK, ConsoleLine, cleaned, console_lines
from logbridge.syntax._console_pairs import pairs

if TYPE_CHECKING:
    from logbridge._source.source import Source

_LOOK_AHEAD = 32 * 2**20
_FULL_HEAD = 120 * 1024
_CAPTURE = (
    r"(?i)(?:\.(?:out|log|err|txt|[oe]\d+)|^[^.]*|stdout|stderr)(?:\.\d+)?(?:\.(?:gz|bz2|xz|zst))?$"
)
_DOCUMENT = (
    r"(?i)\.(?:md|rst|tex|html?|xml|ipynb|jsonl?|ya?ml|toml|ini|cfg|csv|tsv|pyi?|sh|sbatch|slurm"
    r"|[ch](?:pp)?|cu|[jt]s|java|go|rs|lua|r|m|diff|patch)$"
)
_RESULT = r"(?:oss|cc|uracy|eward|auc|rmse|timesteps)[^\w\n]{1,24}\d"
_ENOUGH = 5


class ConsoleReader(Reader):
    """A dialect of console text. Declare `clue` and `line`; override `items` where that is not all.

    Where several ranks print one step, the first to print each value gives it.
    """

    console = True
    time_keys: Sequence[str] = (LOG_CLOCK,)

    clue: str = ""
    """A quick regular expression that finds something in the raw text, colours or not."""
    line: str = r"(?!)"
    """A regular expression for the start of a line of metrics; the rest is read with `pairs`.

    Its groups may be `step`, `epoch` and `split`, a word such as `val` to put before each key.
    """
    signature: str = ""
    """A regular expression that one line starts with, where `line` is too loose to detect by."""
    banner: str = ""
    """Text that only a new launch prints."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if cls.line != ConsoleReader.line and (name := getattr(cls, "name", "")):
            DIALECT_LINES[name] = cls.line

    def detect(self, source: Source) -> bool:
        if not (opening := source.shared(_opening)) or not re.search(self.clue, opening):
            return False
        match = re.compile(self.signature or self.line).match
        return any(match(line.text) for line in self.first_lines(source))

    def first_lines(self, source: Source) -> Sequence[ConsoleLine]:
        """For `detect`: the head's lines, and after a long preamble the first with results."""
        return source.shared(_first_lines)

    def read(self, source: Source) -> Iterable[Item]:
        ranks = _Ranks()
        match = re.compile(self.line).match
        for line in console_lines(source):
            if self.banner and self.banner in line.text:
                yield Restart()
            elif not line.bar and (found := match(line.text)):
                for item in self.items(found, line, source):
                    if (
                        line.rank is None
                        or not isinstance(item, Row)
                        or ranks.trim(item, line.rank)
                    ):
                        yield item
        if ranks.repeats:
            source.leave_out("values that another rank printed first", ranks.repeats)

    def items(self, match: re.Match[str], line: ConsoleLine, source: Source) -> Iterable[Item]:
        """What a line that matches `line` gives."""
        groups = match.groupdict()
        named = [pair for pair in pairs(line.text[match.end() :]) if pair.key]
        values = {pair.key: pair.value for pair in named}
        if not named or any(pair.key == named[0].key for pair in named[1:]):
            if not source.unfinished:
                source.skip("two lines have run together" if named else "it holds no values")
            return
        if split := groups.get("split"):
            values = {f"{split} {key}": value for key, value in values.items()}
        if groups.get("epoch"):
            values["epoch"] = float(groups["epoch"])
        yield line.row(groups.get("step"), values)


class _Ranks:
    """Ranks drift apart, and a rank that lags would look like a restart to the host."""

    def __init__(self) -> None:
        self.repeats = 0
        self._own: dict[tuple[str, str], tuple[int, float]] = {}
        self._furthest: dict[str, tuple[int, float]] = {}

    def trim(self, row: Row, rank: str) -> bool:
        """Take out what another rank has given, and say whether any metric is left."""
        try:
            step = float(row.step)  # type: ignore[arg-type]
        except (TypeError, ValueError):
            return True
        kept: dict[str, Any] = {}
        for key, value in row.values.items():
            furthest = self._furthest.get(key, (0, -1.0))
            before = self._own.get((rank, key))
            # A rank whose own step goes back has begun a new epoch or launch.
            turn = before[0] + (step < before[1]) if before else furthest[0]
            self._own[rank, key] = position = turn, step
            if position > furthest or position == before == furthest:
                self._furthest[key], kept[key] = position, value
        self.repeats += len(row.values.keys() - kept.keys() - {LOG_CLOCK})
        row.values = kept
        return bool(kept.keys() - {LOG_CLOCK})


def _opening(source: Source) -> str:
    """The head; if a capture has no results there, also the first later parts that have."""
    # A README or a notebook may quote a training, and is read only if the user asks for it.
    if not source.named and re.search(_DOCUMENT, source.name):
        return ""
    head = source.head_text
    if (
        not head
        or len(source.head) < _FULL_HEAD
        or not re.search(_CAPTURE, source.name)
        or _results(head) >= _ENOUGH
    ):
        return head
    parts, found, size, recent = [head], 0, 0, ""
    for chunk in chain(source.chunks(), [None]):
        recent += chunk or ""
        if chunk is None or len(recent) > _FULL_HEAD:
            size += len(recent)
            if results := _results(recent):
                parts.append(recent)
            if (found := found + results) >= _ENOUGH or size > _LOOK_AHEAD:
                break
            recent = recent[-4096:]
    return "\n".join(parts)


def _results(text: str) -> int:
    return len(list(islice(re.finditer(_RESULT, text), _ENOUGH)))


def _first_lines(source: Source) -> list[ConsoleLine]:
    return list(cleaned([source.shared(_opening), "\n"], source.head_text, None))
