"""Finds the stretches of a log that are a training with other lines and other counters."""

from __future__ import annotations

import numpy as np

from logbridge import _vocabulary as words
from logbridge._model import Mask
from logbridge._plan.placing import Placing
from logbridge._plan.timeline import Timeline


def other_trainings(line: Timeline, placing: Placing) -> Mask | None:
    """Their rows. They lie before, after or between the loop's launches."""
    table, plan = line.records.table, line.plan
    found = np.zeros(table.size, bool)
    bounds = np.concatenate([[-1], line.rows, [table.size]])
    for stream in line.records.printed if table.reads_prints and len(line.rows) > 1 else ():
        counts = any(each.varies and words.key_kind(each.key) for each in stream.counts)
        counts |= stream.headers is not None and plan.counter is None
        gaps = line.gaps(stream.at)
        if not counts or stream is plan.loop or not line.between[gaps].all():
            continue
        is_placed = stream in placing.counters
        has_results = any(each.measures for each in stream.results)
        if has_results and not (is_placed or stream.evaluates or stream.tells_of_best):
            for gap in np.flatnonzero(np.bincount(gaps) >= 3):
                at = stream.at[gaps == gap]
                block = int(np.median(np.diff(at)))
                first, end = at[0] - block + 1, at[-1] + block
                found[max(first, bounds[gap] + 1) : min(end, bounds[gap + 1])] = True
    for stream in line.records.declared:
        found[stream.at] = False
    return found if found.any() else None
