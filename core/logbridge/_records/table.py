"""The records of a log: all that its reader and its syntax found, before any rule is applied."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from logbridge._attachment import Attachment
from logbridge._errors import LogbridgeError
from logbridge._model import Floats, Ints
from logbridge._origins import origin_of
from logbridge._parsing.streams import Stream
from logbridge._reader import Facts
from logbridge._records.hashes import Hashes
from logbridge._source.place import Place


def latest_index(ascending: Ints, wanted: Ints) -> Ints:
    """For each wanted number, the index of the last that is no greater; 0 if there is none."""
    indices: Ints = (np.searchsorted(ascending, wanted, "right") - 1).clip(0)
    return indices


def _no_rows() -> Ints:
    return np.empty(0, np.int64)


@dataclass(eq=False)
class Column:
    """One key. Its numbers and its text each come with the rows that hold them, ascending."""

    key: str
    rows: Ints = field(default_factory=_no_rows)
    values: Floats = field(default_factory=lambda: np.empty(0))
    text_rows: Ints = field(default_factory=_no_rows)
    texts: list[str] = field(default_factory=list)
    """Kept only for keys that may be a counter, a clock or a label."""
    exact: dict[int, int] = field(default_factory=dict)
    """By row, the counter values that a float cannot hold."""
    others: Counter[str] = field(default_factory=Counter)
    """How many cells are no number, by type: "text", "boolean", "list"."""
    split: str = ""
    """The word, as logged, by which another field put these rows in a split."""
    summary: bool = False
    """It is a closing figure, and no curve."""
    free_text: bool = False
    """It has too many different texts to be a label."""
    listed: int = 0
    """How many numbers its cells hold inside lists."""
    beside_dialect: bool = False
    """It comes from the user's own lines, so the dialect's naming does not apply."""

    @property
    def spelling(self) -> str:
        """Its key, with its split in front if it has one."""
        return f"{self.split}/{self.key}" if self.split else self.key

    def move_rows(self, moved: Ints) -> None:
        """Row `r` is now row `moved[r]`."""
        order = np.argsort(moved[self.rows], kind="stable")
        self.rows, self.values = moved[self.rows][order], self.values[order]
        order = np.argsort(moved[self.text_rows], kind="stable")
        self.text_rows = moved[self.text_rows][order]
        self.texts = [self.texts[at] for at in order.tolist()]
        self.exact = {int(moved[row]): step for row, step in self.exact.items()}

    def only(self, wanted: NDArray[np.bool_]) -> Column:
        """This column, less the rows where `wanted` is false."""
        numbers, texts = wanted[self.rows], wanted[self.text_rows]
        if numbers.all() and texts.all():
            return self
        kept = [text for text, keep in zip(self.texts, texts.tolist(), strict=True) if keep]
        gone = len(self.texts) - len(kept)
        return replace(
            self,
            rows=self.rows[numbers],
            values=self.values[numbers],
            text_rows=self.text_rows[texts],
            texts=kept,
            exact={row: step for row, step in self.exact.items() if wanted[row]},
            others=self.others - Counter(text=gone),
        )


@dataclass(eq=False)
class Table:
    size: int
    columns: list[Column]
    steps: Column
    """Steps that the reader stated."""
    times: Column
    """Times that the reader stated."""
    ranks: Column
    lines: Ints
    """Each row's line, or 0."""
    hashes: Hashes
    """For each row, a hash of it and all rows before it. Of it alone while any is `printed`."""
    opening: list[dict[str, Any]]
    """The first rows as they came, since they may turn out to be settings."""
    facts: list[tuple[int, Facts]]
    """Each `Facts` item, with the number of rows before it."""
    launches: list[int]
    """The rows at which the reader saw a new launch begin."""
    resumes: list[int]
    """Those of the launches that say that they carry on from a checkpoint."""
    files: list[tuple[int, Place]]
    """For joined logs, each file and its first row."""
    printed: list[Stream] = field(default_factory=list)
    """For console text: the other lines, of which the engine has yet to say which are curves."""
    quote: Callable[[int], str] = str
    """The text of a line."""
    printed_figures: Collection[str] = ()
    """The keys of closing figures that came from such lines, and not from the reader."""
    is_growing: bool = False
    is_part: bool = False
    """Its log has other tables too."""
    reads_prints: bool = True
    """False if the reader took some lines, and may have its reasons to pass over the rest."""
    name: str | None = None
    open_rows: int = 0
    """How many of the last rows may still gain values."""
    in_any_order: bool = False
    """Its rows are of checkpoints, so a step that goes back is no restart."""
    attachments: list[Attachment] = field(default_factory=list)

    @property
    def own_columns(self) -> tuple[Column, ...]:
        return self.steps, self.times, self.ranks

    def where(self, row: int) -> str:
        file = next((f"{at.name}: " for first, at in reversed(self.files) if first <= row), "")
        return file + (f"line {self.lines[row]}" if self.lines[row] else f"row {row + 1}")

    def origins(self, place: Place) -> Ints:
        """Each row's. `place` is the log's file, if it has only one."""
        starts, places = zip(*(self.files or [(0, place)]), strict=True)
        files = np.array([origin_of(each.shown) for each in places])
        origins: Ints = files[latest_index(np.array(starts), np.arange(self.size))] + self.lines
        return origins

    def fact(self, name: str) -> Any:
        """The latest value that the reader gave for a field of `Facts`."""
        given = (getattr(facts, name) for _, facts in reversed(self.facts))
        return next((value for value in given if value is not None), None)

    @property
    def step_keys(self) -> list[str]:
        """The keys from which `steps` came, where they are known."""
        return [key for _, f in self.facts for key in f.counted_by]

    def mask(self, rows: Ints) -> NDArray[np.bool_]:
        mask = np.zeros(self.size, bool)
        mask[rows] = True
        return mask


def find_column(columns: list[Column], key: str) -> Column | None:
    """The column of that key, in its own spelling or else in any letter case."""
    filled = [column for column in columns if len(column.rows) or column.texts]
    exact = (column for column in filled if column.key == key)
    loose = (column for column in filled if column.key.strip().lower() == key.strip().lower())
    return next(exact, None) or next(loose, None)


def no_such_field(flag: str, key: str, keys: list[str]) -> LogbridgeError:
    known = ", ".join(list(dict.fromkeys(keys))[:20])
    return LogbridgeError(f'{flag}: the log has no field "{key}"; it has {known}')
