"""Joins the traces that share a curve."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from itertools import combinations, product

from logbridge._files.neighbours import below_common_folder, copied_folders, nest
from logbridge._trainings.alignment import BEYOND_CHANCE
from logbridge._trainings.candidates import candidate_pairs
from logbridge._trainings.curves import Curve
from logbridge._trainings.merge import add_alongside, drop_from
from logbridge._trainings.placing import on_steps_of
from logbridge._trainings.sketches import sketch_of
from logbridge._trainings.traces import Trace, are_near, doubt_about, subjects
from logbridge._trainings.verdicts import Kind, Verdict, compare

# Up to this many, comparing all pairs costs less than an index.
_FEW = 8


def with_repeats_joined(traces: list[Trace]) -> list[Trace]:
    """The traces come best first."""
    return [_merged(group) for group in _Trainings(traces).groups()]


class _Trainings:
    """Joins the surest pairs first, and never two traces that contradict each other."""

    def __init__(self, traces: list[Trace]) -> None:
        self._traces = traces
        self._order = {trace: position for position, trace in enumerate(traces)}
        self._group = {trace: [trace] for trace in traces}
        self._compare = cache(compare)
        self._copied: set[object] = set()

    def groups(self) -> list[list[tuple[Trace, Verdict]]]:
        pairs = [
            (one, other)
            for one, other in self._pairs()
            if one.log is not other.log or one.log.has_cells
        ]
        for one, other in pairs:
            if self._verdict(one, other).kind is Kind.COPIES and one.log is not other.log:
                self._copied.add(copied_folders(one.path, other.path))
        aside = self._comparisons(pairs)
        pairs = [pair for pair in pairs if aside.keys().isdisjoint(pair)]
        pairs.sort(key=lambda pair: self._sureness(*pair))
        for one, other in pairs:
            if self._verdict(one, other).kind in (Kind.SAME, Kind.COPIES):
                self._join(self._group[one], self._group[other])
        self._raise_doubts(pairs)
        repeats = {table for table, sources in aside.items() if _only_repeats(table, sources)}
        groups = {
            id(self._group[each]): self._group[each] for each in self._traces if each not in repeats
        }
        return [self._in_order(group) for group in groups.values()]

    def _pairs(self) -> Iterable[tuple[Trace, Trace]]:
        traces = self._traces
        if len(traces) <= _FEW:
            return combinations(traces, 2)
        found = candidate_pairs(
            [sketch_of(trace) for trace in traces], [t.log.input for t in traces]
        )
        return ((traces[one], traces[other]) for one, other in sorted(found))

    def _comparisons(self, pairs: list[tuple[Trace, Trace]]) -> dict[Trace, dict[str, Trace]]:
        """Tables with a column for each training's loss, and the trace that has each column."""
        sources: dict[Trace, dict[str, dict[str, Trace]]] = defaultdict(lambda: defaultdict(dict))
        for one, other in pairs:
            verdict = self._verdict(one, other)
            for ours, theirs in verdict.shared if verdict.bits >= BEYOND_CHANCE else ():
                sources[one][theirs][ours], sources[other][ours][theirs] = other, one
        return {
            table: {
                column: trace for columns in by_name.values() for column, trace in columns.items()
            }
            for table, by_name in sources.items()
            if any(
                self._verdict(*pair).kind is Kind.APART
                for columns in by_name.values()
                for pair in combinations(dict.fromkeys(columns.values()), 2)
            )
        }

    def _verdict(self, one: Trace, other: Trace) -> Verdict:
        verdict = self._compare(*sorted((one, other), key=self._order.__getitem__))
        is_copied = (
            verdict.kind is Kind.TWINS and copied_folders(one.path, other.path) in self._copied
        )
        return replace(verdict, kind=Kind.COPIES) if is_copied else verdict

    def _sureness(self, one: Trace, other: Trace) -> tuple[object, ...]:
        """Of two trainings with one seed, a log is of the one that lies nearer."""
        verdict = self._verdict(one, other)
        paths = one.telling_path, other.telling_path
        names = subjects(*paths)
        is_exact = verdict.abandoned is None
        return (
            not is_exact,
            not are_near(*paths),
            not nest(*names),
            -verdict.bits,
            len(names[0] ^ names[1]),
            sum(map(len, below_common_folder(*paths))),
        )

    def _join(self, ours: list[Trace], theirs: list[Trace]) -> None:
        kinds = (self._verdict(one, other).kind for one, other in product(ours, theirs))
        if ours is not theirs and not any(kind in (Kind.APART, Kind.TWINS) for kind in kinds):
            ours += theirs
            self._group |= dict.fromkeys(theirs, ours)

    def _raise_doubts(self, pairs: list[tuple[Trace, Trace]]) -> None:
        doubted = {
            other: one
            for one, other in reversed(pairs)
            if self._verdict(one, other).kind is Kind.MAYBE and not other.log.near_miss
            if len(self._group[one]) == 1 or len(self._group[other]) == 1
            if self._group[one] is not self._group[other]
        }
        for other, one in doubted.items():
            doubt_about(other, one, "it may be of the same training as")

    def _in_order(self, group: list[Trace]) -> list[tuple[Trace, Verdict]]:
        """The best first, and then each after one with which it shares a curve."""
        waiting = sorted(group, key=self._order.__getitem__)
        ordered = [(waiting.pop(0), Verdict(Kind.SAME))]
        while waiting:
            ordered.append(
                next(
                    (trace, verdict)
                    for trace, (known, _) in product(waiting, ordered)
                    if (verdict := self._verdict(trace, known)).kind in (Kind.SAME, Kind.COPIES)
                )
            )
            waiting.remove(ordered[-1][0])
        return ordered


def _only_repeats(table: Trace, sources: dict[str, Trace]) -> bool:
    """If so, it is listed among the files of those trainings, and gives no run."""
    metrics = table.draft.run.metrics
    if not all(name in sources or Curve(name, metrics[name]).is_counter for name in metrics):
        return False
    for trace in dict.fromkeys(sources.values()):
        trace.draft.report.files.append(table.shown)
    table.log.drafts.remove(table.draft)
    table.log.is_part_of_others = True
    return True


def _merged(group: list[tuple[Trace, Verdict]]) -> Trace:
    for stale, step in filter(None, (verdict.abandoned for _, verdict in group)):
        drop_from(stale, step)
    (whole, _), *others = group
    for other, _ in others:
        placed = on_steps_of(whole, other, by_values=True)
        is_finer = placed.keeps_own_steps or len(whole.main) < min(2, len(other.main) - 1)
        if is_finer and not (other.draft.numbered or other.log.near_miss):
            whole, other = other, whole
            placed = on_steps_of(whole, other, by_values=True)
        add_alongside(whole, other, placed)
    return whole
