"""Finds the pairs of traces that are worth comparing, without looking at every pair."""

from __future__ import annotations

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, combinations, product, starmap

import numpy as np

from logbridge._files.jobs import LogInput
from logbridge._files.neighbours import differ_by_a_split, home_of, nest, subject_of
from logbridge._model import Ints
from logbridge._records.hashes import mix
from logbridge._run_names import Segments
from logbridge._trainings.launches import LONGEST_GAP
from logbridge._trainings.parts import CROWD
from logbridge._trainings.sketches import SHORT_WINDOW, WINDOW, Sketch, Windows
from logbridge._trainings.traces import are_near, subjects

Pair = tuple[int, int]

# As far as `runs/Nov14_host/` lies below a Trainer's folder, and one more.
_DEPTH = 3
_ROWS_AT_ONCE = 2**16


def candidate_pairs(sketches: Sequence[Sketch], inputs: Sequence[LogInput]) -> set[Pair]:
    """Positions in `sketches`, the lower first. `inputs` has the log of each."""
    by_id = _shelves((at, each.run_id) for at, each in enumerate(inputs) if each.run_id)
    with np.errstate(all="ignore"):
        found = chain(
            _by_values(sketches),
            _by_place(sketches),
            _by_steps(sketches),
            *(combinations(shelf, 2) for shelf in by_id.values()),
        )
        return {(min(pair), max(pair)) for pair in found if pair[0] != pair[1]}


def _by_values(sketches: Sequence[Sketch]) -> Iterator[Pair]:
    """Two windows meet at the length of the shorter, and the digits of the coarser."""
    windows = np.vstack([each.windows for each in sketches])
    owners = np.repeat(np.arange(len(sketches)), [len(each.windows) for each in sketches])
    digits = np.nan_to_num(windows[:, -1]).astype(np.int8)
    lengths = np.where(np.isnan(windows[:, WINDOW - 1]), SHORT_WINDOW, WINDOW).astype(np.int8)
    # The more windows there are, the more two must share before that is no chance.
    needed = np.log2(len(windows) + 1) + 4
    for length, precision in product(np.unique(lengths).tolist(), np.unique(digits).tolist()):
        rows = np.flatnonzero((lengths >= length) & (digits >= max(precision, 2)))
        if precision < 2 or not len(rows):
            continue
        parts = np.array_split(rows, 1 + len(rows) // _ROWS_AT_ONCE)
        keys = np.concatenate([_keys(windows[at, :length], precision, needed) for at in parts])
        for one, other in _with_equal_keys(rows[keys != 0], keys[keys != 0]):
            meet = np.minimum(lengths[one], lengths[other]) == length
            meet &= np.minimum(digits[one], digits[other]) == precision
            yield from set(
                zip(owners[one[meet]].tolist(), owners[other[meet]].tolist(), strict=True)
            )


def _keys(windows: Windows, digits: int, needed: float) -> Ints:
    """A hash of each window's leading digits, so alike in percent. 0 if it says too little."""
    values = windows.astype(np.float64)
    unit = 10.0 ** (np.floor(np.log10(np.abs(values) * (1 + 1e-6))) - digits + 1)
    bits = np.log2((np.abs(np.diff(values)) / unit[:, 1:]).clip(1)).sum(axis=1) + 2 * digits
    keys = np.zeros(len(values), np.uint64)
    for column in np.round(values / unit).T:
        keys = mix(np.ascontiguousarray(column), keys)
    return np.where(bits >= needed, keys.view(np.int64), 0)


def _with_equal_keys(rows: Ints, keys: Ints) -> Iterator[tuple[Ints, Ints]]:
    """A key that a crowd shares tells nothing, and its pairs would be too many."""
    order = np.argsort(keys)
    counts = np.unique(keys, return_counts=True)[1]
    order = order[np.repeat((counts > 1) & (counts <= CROWD), counts)]
    rows, keys = rows[order], keys[order]
    for distance in range(1, CROWD):
        at = np.flatnonzero(keys[distance:] == keys[:-distance])
        if not len(at):
            return
        yield rows[at], rows[at + distance]


def _by_place(sketches: Sequence[Sketch]) -> Iterator[Pair]:
    """Logs of one run's folder, if they are too short for the index or may share no curve."""
    homes = [home_of(each.path[:-1]) for each in sketches]
    names = [
        (home, subject_of(each.path[len(home) :]))
        for home, each in zip(homes, sketches, strict=True)
    ]
    namesakes, below = _shelves(enumerate(names)), _below(sketches)
    for at, sketch in enumerate(sketches):
        folders = [homes[at], *(_folders_above(sketch) if sketch.is_partial else ())]
        near = (below.get(folder, ()) for folder in folders)
        for other in {*chain(namesakes.get(names[at], ()), *near)}:
            if _may_go_together(sketch, sketches[other]):
                yield at, other


def _may_go_together(one: Sketch, other: Sketch) -> bool:
    if one.writer == other.writer:
        return False
    near = are_near(one.path, other.path)
    if near and any(starmap(_open_alike, product(one.openings, other.openings))):
        return True
    names = subjects(one.path, other.path)
    if one.is_partial and (
        (near and names[0] <= names[1]) or differ_by_a_split(one.path, other.path)
    ):
        return True
    lengths = sorted((one.length, other.length))
    may_be_means = 2 < lengths[0] <= lengths[1] / 2 and (
        nest(*names) or not lengths[1] % lengths[0]
    )
    return near and (may_be_means or (one.has_dates and other.has_dates and nest(*names)))


def _open_alike(one: list[float], other: list[float]) -> bool:
    slack = max(one[0], other[0])
    return all(abs(a - b) <= slack for a, b in zip(one[1:], other[1:], strict=False))


def _by_steps(sketches: Sequence[Sketch]) -> Iterator[Pair]:
    """A log that begins midway, with those around it that ended near that step or soon after."""
    if not any(each.begins_midway for each in sketches):
        return

    def keys(sketch: Sketch) -> Iterable[object]:
        return product(_folders_above(sketch), [sketch.main], [None, sketch.settings])

    by_end: dict[object, list[tuple[float, int]]] = defaultdict(list)
    for end, at in sorted((_reach(sketch), at) for at, sketch in enumerate(sketches)):
        for key in keys(sketches[at]):
            by_end[key].append((end, at))
    for at, sketch in enumerate(sketches):
        first, _, stride = sketch.counts
        for shelf in (by_end[key] for key in keys(sketch) if sketch.begins_midway):
            place = bisect_left(shelf, (first - LONGEST_GAP * stride, 0))
            next_to_end = (other for _, other in shelf[place : place + CROWD + 1])
            under_way = [other for other in next_to_end if sketches[other].counts[0] < first]
            yield from ((at, other) for other in under_way if len(under_way) <= CROWD)


def _reach(sketch: Sketch) -> float:
    first, last, stride = sketch.counts
    return last + LONGEST_GAP * (stride or first)


def _folders_above(sketch: Sketch) -> list[Segments]:
    return [sketch.path[:-depth] for depth in range(1, _DEPTH + 1)]


def _below(sketches: Sequence[Sketch]) -> dict[object, list[int]]:
    return _shelves(
        (at, folder)
        for at, sketch in enumerate(sketches)
        for folder in {*_folders_above(sketch), home_of(sketch.path[:-1])}
    )


def _shelves(entries: Iterable[tuple[int, object]]) -> dict[object, list[int]]:
    """The positions under each key, unless they are a crowd."""
    shelves: dict[object, list[int]] = defaultdict(list)
    for position, key in entries:
        shelves[key].append(position)
    return {key: shelf for key, shelf in shelves.items() if 1 < len(shelf) <= CROWD}
