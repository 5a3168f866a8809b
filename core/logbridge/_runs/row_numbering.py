"""Steps for logs that state none, or none that tell their rows apart."""

from __future__ import annotations

from bisect import bisect_left
from itertools import pairwise

import numpy as np

from logbridge._model import Ints
from logbridge._records.table import Column, latest_index
from logbridge._runs.step_counter import StepCounter, latest


def number_blocks(size: int, columns: list[Column]) -> Ints:
    """A step for each block of rows. A block ends where one of its keys comes again."""
    previous = np.full(size, -1)
    """For each row, the latest earlier row with one of its keys."""
    for column in columns:
        previous[column.rows[1:]] = np.maximum(previous[column.rows[1:]], column.rows[:-1])
    begins = previous == np.arange(size) - 1
    begins[0] = False
    if not begins[1:].all():
        start = 0
        for row, earlier in enumerate(previous.tolist()):
            if earlier >= start:
                begins[start := row] = True
    return np.cumsum(begins)


def number_batches(size: int, epoch: StepCounter, main: Column) -> Ints:
    """Number the main metric's rows; other rows take the latest number.

    Where the epoch goes back, the numbers go back to where that epoch began.
    """
    epochs = latest(epoch, main.rows)
    numbers = np.empty(len(epochs), np.int64)
    kept: list[int] = []
    for start, end in pairwise([0, *(np.flatnonzero(np.diff(epochs) < 0) + 1), len(epochs)]):
        del kept[bisect_left(kept, epochs[start]) :]
        numbers[start:end] = len(kept) + np.arange(end - start)
        kept += epochs[start:end].tolist()
    return numbers[latest_index(main.rows, np.arange(size))]
