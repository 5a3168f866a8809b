"""Counts what a migration's sources have, what arrived, and what was left and why."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

from logbridge._attachment import KINDS
from logbridge._model import Run, all_series
from logbridge._report import LedgerEntry, Outcome
from logbridge._runs.draft import Draft
from logbridge._sink import Sink
from logbridge._source.remarks import NOT_CARRIED

Counts = Counter[tuple[str, str]]
"""By kind of thing, and by why it was left. The reason is empty for what arrived."""

_KIND_OF_FIELD = {
    "parent": "parents",
    "group": "groups",
    "job_type": "job types",
    "tags": "tags",
    "notes": "notes",
    "config": "settings",
}
_ROWS = {"tables": "table rows", "system": "system samples"}
_ORDER = (
    *("projects", "runs", "runs split off", *_KIND_OF_FIELD.values(), "points", "history rows"),
    *(name for kind in KINDS for name in (kind, _ROWS.get(kind, kind))),
)


def expected_counts(draft: Draft, stored: Run, sink: Sink) -> Counts:
    """The counts if the run arrives as `stored`, which is what `Sink.as_stored` gave."""
    run, report = draft.run, draft.report
    unheld = unheld_by(sink)
    kind = "runs split off" if draft.position else "runs"
    counts = Counts({(kind, ""): 1, ("points", ""): _points(stored)}) + draft.left_behind
    counts["points", unheld] += _points(run) - _points(stored)
    counts["points", "a later value took the step"] += report.superseded
    counts["points", "a resume abandoned them"] += report.dropped
    counts["points", "left out by --include or --exclude"] += report.excluded
    for field, kind in _KIND_OF_FIELD.items():
        count = _size(getattr(run, field))
        if field not in sink.reads_back:
            counts[kind, f"{sink.name} does not say that it keeps them"] += count
            continue
        kept = min(_size(getattr(stored, field)), count)
        counts.update({(kind, ""): kept, (kind, unheld): count - kept})
    counts.update((each.kind, "") for each in run.attachments)
    slots = {each.slot for each in run.attachments}
    for slot, rows in draft.attached_rows.items():
        counts[_ROWS[slot[0]], "" if slot in slots else "their file was left"] += rows
    return +counts


def unheld_by(sink: Sink) -> str:
    return f"{sink.name} cannot hold them"


def after_verifying(expected: Counts, verdict: Outcome) -> Counts:
    """What did not read back as it should has not arrived."""
    if verdict.action not in ("matches", "differs"):
        return all_left(expected, "the run could not be verified")
    wrong = Counter(_KIND_OF_FIELD.get(each.field, each.field) for each in verdict.differences)
    wrong["points"] = sum(each.missing + each.different for each in verdict.comparisons)
    wrong["runs"] = int(verdict.action == "differs")
    counts = expected.copy()
    # It is not known which of their rows are sound.
    wrong.update({rows: counts[rows, ""] for kind, rows in _ROWS.items() if wrong[kind]})
    for kind, count in wrong.items():
        lost = min(count, counts[kind, ""])
        counts.subtract({(kind, ""): lost, (kind, "the copy differs"): -lost})
    return +counts


def all_left(expected: Counts, why: str) -> Counts:
    counts = Counts()
    for (kind, reason), count in expected.items():
        counts[kind, reason or why] += count
    return counts


def entries(
    sink: str, counts: Counts, left_behind: Iterable[Mapping[str, int | None]]
) -> list[LedgerEntry]:
    """`left_behind` has, for each store, what belongs to none of its runs."""
    counts, uncounted = counts.copy(), dict[str, None]()
    for kind, count in (item for store in left_behind for item in store.items()):
        if count is None:
            uncounted[kind] = None
        else:
            counts[kind, NOT_CARRIED] += count
    by_kind: dict[str, dict[str, int]] = defaultdict(dict)
    for (kind, why), count in (+counts).items():
        by_kind[kind][why] = count
    listed = []
    for kind in dict.fromkeys([*(kind for kind in _ORDER if kind in by_kind), *by_kind]):
        arrived = by_kind[kind].pop("", 0)
        left = sum(by_kind[kind].values())
        listed.append(
            LedgerEntry(
                sink=sink,
                kind=kind,
                in_source=arrived + left,
                arrived=arrived,
                left=left,
                reasons=by_kind[kind],
            )
        )
    return listed + [LedgerEntry(sink=sink, kind=kind) for kind in uncounted if kind not in by_kind]


def _points(run: Run) -> int:
    return sum(map(len, all_series(run).values()))


def _size(value: object) -> int:
    return len(value) if isinstance(value, Mapping) else int(bool(value))
