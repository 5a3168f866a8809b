"""The base of readers for console text."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, islice

import numpy as np
from numpy.typing import ArrayLike, NDArray

from logbridge import _vocabulary as words
from logbridge._parsing.json import holds_console_text, is_json
from logbridge._parsing.text.lines import ConsoleLine, lines_of, new_scan
from logbridge._parsing.text.pairs import pairs
from logbridge._parsing.text.scan import Scan, Shape
from logbridge._reader import Item, Reader, Restart, Row
from logbridge._source.source import Source

NO_LINE = r"(?!)"
_LOOK_AHEAD = 32 * 2**20
_FULL_HEAD = 120 * 1024
_CAPTURE = (
    r"(?i)(?:\.(?:out|log|err|txt|[oe]\d+)|^[^.]*|stdout|stderr)(?:\.\d+)?(?:\.(?:gz|bz2|xz|zst))?$"
)
_DOCUMENT = (
    r"(?i)\.(?:md|rst|tex|html?|xml|ipynb|jsonl?|ya?ml|toml|ini|cfg|csv|tsv|pyi?|sh|sbatch|slurm"
    r"|[ch](?:pp)?|cu|[jt]sx?|java|go|rs|lua|r|m|diff|patch)$"
)
_ENOUGH = 5


class ConsoleReader(Reader):
    """A dialect of console text. Declare `clue` and `line`; override `items` where that is not all.

    Other lines with results that recur, such as the user's own prints, are read beside them.
    """

    console = True
    time_keys: Sequence[str] = (words.LOG_CLOCK,)

    clue: str = ""
    """A quick regular expression that finds something in the raw text, colours or not."""
    line: str = NO_LINE
    """A regular expression for the start of a line of metrics; the rest is read with `pairs`.

    Its groups may be `step`, `epoch` and `split`, a word such as `val` to put before each key.
    """
    signature: str = ""
    """A regular expression that one line starts with, where `line` is too loose to detect by."""
    banner: str = ""
    """Text that only a new launch prints."""

    items_line: str = ""
    """With `items` overridden: a regular expression for those lines of `line` that need it.

    The others are read in bulk, which is several times as fast.
    """
    key_spellings: Mapping[str, str] = {}
    """Keys as printed, and as the rows are to have them, such as with their unit."""

    def detect(self, source: Source) -> bool:
        if self.generic and is_json(source) and not holds_console_text(source):
            return False
        if self.generic and not self.signature and self.line == NO_LINE:
            return _has_training(source)
        if not (opening := source.shared(_opening)) or not re.search(self.clue, opening):
            return False
        match = re.compile(self.signature or self.line).match
        return any(match(line.text) for line in self.first_lines(source))

    def first_lines(self, source: Source) -> Sequence[ConsoleLine]:
        """For `detect`: the head's lines, and after a long preamble the first with results."""
        return source.shared(_first_lines)

    def read(self, source: Source) -> Iterable[Item]:
        from logbridge._parsing.text.dialect_bulk import layout_of

        match, kind, scan = re.compile(self.line).match, type(self), new_scan(source)
        scan.is_measured = self.is_measured
        # A subclass that wraps this method expects every row from it.
        all_by_line = kind.read is not ConsoleReader.read or (
            kind.items is not ConsoleReader.items and not self.items_line
        )

        def is_read_by_line(shape: Shape) -> bool:
            if not shape.index or (self.banner and self.banner in shape.text):
                return True
            if all_by_line:
                return not shape.on_bar
            if shape.on_bar or not (found := match(shape.text)):
                return False
            if not (self.items_line and re.match(self.items_line, shape.text)):
                shape.layout = layout_of(shape, found, self.key_spellings)
            return shape.layout is None

        for line in lines_of(source.chunks(), scan, source, wanted=is_read_by_line):
            if self.banner and self.banner in line.text:
                yield Restart()
            elif not line.bar and (found := match(line.text)):
                for item in self.items(found, line, source):
                    if isinstance(item, Row) and item.rank is None:
                        item.rank = line.rank
                    yield item

    def is_measured(self, key: str, values: NDArray[np.float64]) -> ArrayLike:
        """False for each value that only stands in for one, such as -1 before the first."""
        return True

    def items(self, match: re.Match[str], line: ConsoleLine, source: Source) -> Iterable[Item]:
        """What a line that matches `line` gives."""
        groups = match.groupdict()
        named = [pair for pair in pairs(line.text[match.end() :]) if pair.key]
        values = {self.key_spellings.get(pair.key, pair.key): pair.value for pair in named}
        if not named or any(pair.key == named[0].key for pair in named[1:]):
            if not source.unfinished:
                source.skip("two lines have run together" if named else "it holds no values")
            return
        if split := groups.get("split"):
            values = {f"{split} {key}": value for key, value in values.items()}
        if type(self).is_measured is not ConsoleReader.is_measured:
            values = {k: v for k, v in values.items() if np.all(self.is_measured(k, np.array([v])))}
        if groups.get("epoch"):
            values["epoch"] = float(groups["epoch"])
        yield line.row(groups.get("step"), values)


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
    return len(list(islice(re.finditer(words.RESULT_IN_TEXT, text), _ENOUGH)))


def _first_lines(source: Source) -> list[ConsoleLine]:
    return list(lines_of([source.shared(_opening), "\n"], Scan(source.head_text), None))


def _has_training(source: Source) -> bool:
    """For text of no dialect. What the user named is always worth a try."""
    if not source.head_text.strip() or source.named:
        return bool(source.head_text.strip())
    # A long preamble may push every result out of the head.
    is_capture = len(source.head) > _FULL_HEAD and re.search(
        r"(?i)\.(?:out|log|err)\b", source.name
    )
    if is_capture and re.search(words.OF_A_TRAINING_JOB, source.head_text.lower()):
        return True
    opening = source.shared(_opening)
    if not re.search(words.IN_A_TRAINING_LOG, opening.lower()):
        return False
    from logbridge._parsing.text.transcript import resembles_training

    return resembles_training(source, opening)
