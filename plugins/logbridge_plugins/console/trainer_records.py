"""One launch of the Trainer in typed arrays: a long training prints millions of dicts."""

from __future__ import annotations

import math
from array import array
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from logbridge.syntax import ConsoleLine

# `before` is how many dicts were printed before the frame.
_FRAME = np.dtype([(name, "f8") for name in ("before", "done", "total", "seconds", "redrawn")])
_DICT = np.dtype([(name, "f8") for name in ("epoch", "trains", "closes", "stated", "rate", "copy")])
Table = NDArray[np.void]


class Logged(NamedTuple):
    """One printed dict, and the step that it states, if any."""

    values: dict[str, Any]
    stated: float | None

    @property
    def epoch(self) -> float:
        epoch = self.values.get("epoch")
        usable = isinstance(epoch, float) and (epoch == 0 or 1e-12 < epoch < 1e9)
        return float(epoch or 0) if usable else math.nan

    @property
    def trains(self) -> bool:
        return "loss" in self.values

    @property
    def closes(self) -> bool:
        return "train_runtime" in self.values and not self.trains and "train_loss" in self.values


class Launch:
    def __init__(self) -> None:
        self.total = self.epochs = 0
        """As the opening lines state them."""
        self._frames, self._dicts = array("d"), array("d")
        self._lines, self._starts, self._numbers = array("q"), array("q"), array("d")
        self._times: list[str | float | None] = []
        self._keys: list[tuple[str, ...]] = []
        self._others: dict[int, dict[str, Any]] = {}
        """By index, the rare dicts that hold more than numbers."""
        self._last: Logged | None = None

    def __len__(self) -> int:
        return len(self._lines)

    @property
    def first_line(self) -> int:
        return self._lines[0]

    def add_frame(self, done: int, total: int, seconds: float, redrawn: bool) -> None:
        self._frames.extend((len(self._lines), done, total, seconds, redrawn))

    def add(self, line: ConsoleLine, logged: Logged) -> None:
        values, stated = logged
        rate = values.get("learning_rate")
        self._dicts.extend(
            (logged.epoch, logged.trains, logged.closes, math.nan if stated is None else stated)
        )
        self._dicts.extend((rate if isinstance(rate, float) else math.nan, logged == self._last))
        self._last, keys = logged, tuple(values)
        self._keys.append(self._keys[-1] if self._keys and keys == self._keys[-1] else keys)
        self._starts.append(len(self._numbers))
        if all(type(value) is float for value in values.values()):
            self._numbers.extend(values.values())
        else:
            self._others[len(self)] = values
        self._lines.append(line.number)
        self._times.append(line.time)

    def line_and_values(self, index: int) -> tuple[ConsoleLine, dict[str, Any]]:
        keys, start = self._keys[index], self._starts[index]
        numbers = zip(keys, self._numbers[start : start + len(keys)], strict=False)
        line = ConsoleLine("", self._lines[index], self._times[index])
        return line, self._others.get(index) or dict(numbers)

    def closes(self, index: int) -> bool:
        return bool(self._dicts[index * (_DICT.itemsize // 8) + 2])

    def dicts(self) -> Table:
        return np.frombuffer(self._dicts, _DICT)

    def distinct(self) -> list[int]:
        """The dicts that differ from the one before. Each rank may print its own copy."""
        found: list[int] = np.flatnonzero(self.dicts()["copy"] == 0).tolist()
        return found

    def training_frames(self) -> tuple[Table, int]:
        """Evaluation draws bars too, but it is the bar of training that goes on after a dict."""
        frames = np.frombuffer(self._frames, _FRAME)
        total = self.total
        writes = frames["total"][(frames["redrawn"] > 0) & (frames["done"] > 0)]
        fewest_writes = 2 if len(self) > 2 else 1
        if not total and len(writes) >= fewest_writes:
            totals, counts = np.unique(writes, return_counts=True)
            total = int(totals[counts.argmax()])
        elif not total and len(frames):
            total = int(frames["total"][np.lexsort((frames["total"], frames["seconds"]))[-1]])
        return frames[frames["total"] == total], total

    def split_off(self) -> Launch:
        """The next launch, with the frames from where a bar began anew after the last dict."""
        own, total = self.training_frames()
        reached = own["done"][own["before"] < len(self)][-1:].sum()
        frames = np.array(np.frombuffer(self._frames, _FRAME))
        cut = int(np.searchsorted(frames["before"], len(self)))
        for done, its_total in frames[["done", "total"]][cut:].tolist():
            if its_total != total or done < reached:
                break
            cut, reached = cut + 1, done
        following = Launch()
        frames["before"][cut:] = 0
        following._frames.frombytes(frames[cut:].tobytes())
        self._frames = array("d", frames[:cut].tobytes())
        return following
