"""Finds where launches begin, and stretches of the log that are another training loop."""

from __future__ import annotations

import re

import numpy as np

from logbridge import _sequences
from logbridge import _vocabulary as words
from logbridge._model import Ints
from logbridge._reader import Restart
from logbridge.syntax._text.line_kind import LineKind, Mask
from logbridge.syntax._text.loop import Loop
from logbridge.syntax._text.scan import Scan


def find_resumes(scan: Scan) -> Ints:
    """The messages that say that training carries on from a checkpoint."""
    says = re.compile(words.RESUMED).search
    found = [shape.index for shape in scan.shapes if len(shape.first) < 500 and says(shape.text)]
    return np.flatnonzero(np.isin(scan.shape_of, found))


def find_launches(scan: Scan, loop: Loop, resumes: Ints) -> list[tuple[int, Restart]]:
    """A new launch shows by printing again the lines that came before the first step."""
    gaps = loop.gaps(np.arange(len(scan)))
    opening = np.zeros(len(scan.shapes), bool)
    opening[scan.shape_of[: loop.at[0]]] = True
    opening[scan.shape_of[~loop.outside[gaps]]] = False
    opening[scan.shape_of[loop.at]] = False
    opening[
        [shape.index for shape in scan.shapes if not shape.text or words.is_result(shape.text[:80])]
    ] = False
    at = np.flatnonzero(opening[scan.shape_of] & (gaps > 0) & (gaps < len(loop.at)))
    firsts = {int(gaps[each]): each for each in reversed(at.tolist())}
    if loop.counter and loop.kind:
        # A training of one epoch is followed by more lines than usual, and by that epoch again.
        sizes = np.diff(loop.at)
        unusual = loop.outside[1:-1] & (sizes > np.median(sizes)) if len(sizes) else sizes
        for gap in np.flatnonzero(unusual & (np.diff(loop.counter.values) == 0)).tolist():
            firsts.setdefault(gap + 1, int(loop.at[gap + 1]))
    resumed = {int(gaps[each]): each for each in reversed(resumes.tolist())}
    return [
        (position, Restart(resumed=gap in resumed)) for gap, position in (firsts | resumed).items()
    ]


def new_trainings(scan: Scan, loop: Loop) -> list[int]:
    """For a loop with no counter: the gaps that repeat a table's header or the log's first lines.

    An epoch's heading is repeated too, but at even intervals, and the loss does not start afresh.
    """
    if loop.counter or loop.kind is None:
        return []
    if loop.kind.headers is not None:
        return sorted({*loop.gaps(loop.kind.headers).tolist()} - {0, len(loop.at)})
    loss = next(
        (s for s in loop.kind.results if words.is_loss(s.key) and len(s.at) == len(loop.at)), None
    )
    reprinted = np.zeros(len(loop.at) + 1, np.int64)
    for index in np.unique(scan.shape_of[: loop.at[0]])[:200].tolist():
        gaps = np.unique(loop.gaps(scan.positions[index]))
        if 4 * len(gaps) < len(loop.at) and re.search(r"\w", scan.shapes[index].text):
            reprinted[gaps] += 1
    gaps = np.flatnonzero(reprinted[1:-1]) + 1
    if (
        len(gaps)
        and loss
        and _sequences.starts_afresh(loss.values, gaps).mean() > 0.7
        and gaps[-1] > 20
    ):
        return list(map(int, gaps))
    gaps = gaps[reprinted[gaps] >= min(reprinted[0], 2)]
    return list(map(int, gaps)) if len(np.unique(np.diff(gaps))) > 2 else []


def other_loops(kinds: list[LineKind], loop: Loop, size: int) -> Mask:
    """The messages of trainings that print other lines, before, after or between launches."""
    found = np.zeros(size, bool)
    bounds = np.concatenate([[-1], loop.at, [size]])
    for kind in kinds:
        usual = any(c and c.varies and words.key_kind(c.key) for c in (kind.epoch, kind.step))
        usual |= kind.headers is not None and loop.counter is None
        if kind is loop.kind or kind.evaluates or not usual or words.says_best(kind.label):
            continue
        gaps = loop.gaps(kind.at)
        if not loop.outside[gaps].all() or not any(series.measures for series in kind.results):
            continue
        for gap in np.flatnonzero(np.bincount(gaps) >= 3):
            at = kind.at[gaps == gap]
            block = int(np.median(np.diff(at)))
            found[
                max(at[0] - block + 1, bounds[gap] + 1) : min(at[-1] + block, bounds[gap + 1])
            ] = True
    return found
