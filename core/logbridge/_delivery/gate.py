"""The one gate for deletions: what may become of a stored run's points, settings and files.

A tracker may hold the only copy. Without `--replace`, a stored point goes only if logbridge wrote
it, and its log shows why it is wrong now. All else is carried into the new run, and what cannot be
carried stops the rewrite. docs/importing-again.md has the rule.
"""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from functools import cached_property

import numpy as np

from logbridge._attachment import Attachment, label_of
from logbridge._delivery.attachment_changes import changed_files, gone_from_source
from logbridge._delivery.log_location import LogLocation
from logbridge._delivery.mark import Mark, begins_as_marked, has_all_files, log_continues
from logbridge._delivery.stored_points import (
    NO_POINTS,
    TIME_SLACK,
    Overlap,
    is_among,
    is_in,
    is_rounded,
    overlap_of,
    resumed_at,
    written_digest,
)
from logbridge._delivery.stored_settings import with_stored_settings
from logbridge._errors import LogbridgeError
from logbridge._model import Floats, Mask, Run, Series, all_series, points_at
from logbridge._report import listed, plural
from logbridge._runs.draft import Draft, points_digest, shifted, sliced
from logbridge._sink import Held, Sink


class Gate:
    """One log against its run, at a sink that can read. The run is read once, when first needed."""

    def __init__(self, draft: Draft, sink: Sink, held: Held, old: Mark) -> None:
        self.draft, self.sink, self.held, self._old = draft, sink, held, old
        self._is_new_code = old.code != draft.code_checksum

    @cached_property
    def stored(self) -> Run:
        return self.sink.read(self.held)

    @cached_property
    def lost(self) -> dict[str, Series]:
        """The stored points that the log does not give now."""
        return _not_in(all_series(self.stored), self._given)

    @cached_property
    def carried(self) -> dict[str, Series]:
        """Those of them that may not be deleted."""
        return _nonempty({n: points_at(s, ~self._may_go(n, s)) for n, s in self.lost.items()})

    @property
    def deleted(self) -> int:
        return _really_lost(self.lost, self._given) - _count(self.carried)

    @cached_property
    def is_as_written(self) -> bool:
        return is_as_written(self.sink, self.held, self._old, self.stored)

    @property
    def is_doubtful(self) -> bool:
        """Whether a reading with a doubt would have to be mixed with the stored one."""
        is_reread = self.draft.has_doubts and self._is_reread and self.is_as_written
        return is_reread and bool(self._clash or (self._is_new_code and self._misread))

    def obstacle(self) -> str:
        """What a rewrite would destroy, in words. Empty if it can go ahead."""
        if self._clash:
            name, step = self._clash
            whose = (
                "which its log no longer has"
                if self.is_as_written
                else "which is not as logbridge wrote it"
            )
            return f"the run has another value of {name} at step {step:,}, {whose}"
        if self._is_new_code and self._misread and not self.is_as_written:
            return f"others have added to or changed the points of {listed(self._misread, 5)}"
        if changed := changed_files(self._stored_attachments):
            return f"others have changed {listed(changed, 5)}"
        return ""

    def tail(self) -> Run | None:
        """The log's later points, if adding them is all that the run needs."""
        stored, given = all_series(self.stored), all_series(self._given)
        if _count(self.lost) > _count(self.carried) or self._clash:
            return None
        ends = {name: series.steps.max() for name, series in stored.items() if len(series)}
        for name in ends.keys() & given.keys():
            known = points_at(given[name], given[name].steps <= ends[name])
            if self._old.launch and not self.draft.has_clock:
                # A copy of a launch's output lacks the times at which its lines arrived.
                known = replace(known, times=np.full(len(known), np.nan))
            if not _has_with_times(stored[name], known):
                return None
        own = all_series(self.draft.run)

        def later(name: str) -> slice:
            if name in self.draft.run.summary:
                return slice(int(name in ends), None)
            return slice(int((own[name].steps <= ends[name]).sum()) if name in ends else 0, None)

        return sliced(self.draft.run, later)

    def whole_run(self, anchor: float | None) -> Run:
        """The log's run, with all that is carried over from the stored one."""
        run = self.draft.with_unix_times(anchor)
        metrics, summary = dict(run.metrics), dict(run.summary)
        for name, series in self.carried.items():
            series = replace(series, times=np.where(np.isnan(series.times), run.end, series.times))
            if name in self.stored.summary and name not in metrics:
                summary[name] = series
            else:
                metrics[name] = _merged(metrics.get(name) or summary.pop(name, NO_POINTS), series)
        attachments = [*run.attachments, *self._carried_attachments()]
        run = replace(run, metrics=metrics, summary=summary, attachments=attachments)
        if self.draft.launch and self.carried and self.stored.start > 0:
            run = replace(run, start=min(run.start, self.stored.start))
        return self.with_stored_settings(run)

    def with_stored_settings(self, run: Run) -> Run:
        if "config" not in self.sink.reads_back:
            return run
        is_reread = self._is_new_code or self.draft.migrated
        return with_stored_settings(run, self.stored, self._old, self.sink, is_reread=is_reread)

    def marked(self, mark: Mark) -> Mark:
        """The mark of the run once it has the log's points and the carried ones.

        Points of others stay out of it, so that they never pass for logbridge's own.
        """
        is_ours = self.is_as_written or not self.held.complete
        digest = written_digest(self._given)
        if not (is_ours and self.carried):
            keeps = None if is_ours else self._old.keeps
            return replace(mark, written=f"{digest:016x}", keeps=keeps)
        digest += written_digest(Run(name="", metrics=self.carried))
        keeps = max(int(series.steps.max()) for series in self.carried.values())
        return replace(mark, written=f"{digest % 2**64:016x}", keeps=keeps)

    def notes(self) -> list[str]:
        if not self.carried:
            return []
        points = f"{plural(_count(self.carried), 'point')} of {listed(list(self.carried), 5)}"
        return [f"the run keeps {points}, which its log does not give"]

    def _may_go(self, name: str, lost: Series) -> Mask:
        # The log still has these very points: as abandoned, in another run, or with more digits.
        logged = [*self.draft.set_aside, all_series(self._given)]
        goes = is_among(lost, [points[name] for points in logged if name in points])
        if goes.all() or not self.is_as_written:
            return goes
        if self._is_restated(name):
            return np.ones(len(lost), bool)
        goes |= self._has_moved(name, lost)
        if self._resumed_at is not None:
            return goes | (lost.steps >= self._resumed_at)
        if self._is_reread and not self.draft.has_doubts:
            return goes | self._is_misread(name, lost)
        return goes

    def _has_moved(self, name: str, lost: Series) -> Mask:
        """As a tracker's run grows, its values may get other steps, or curves of their own."""
        job = self.draft.job
        if not (self.draft.migrated or (job and job.inputs[0].part)):
            return np.zeros(len(lost), bool)
        given, ending = all_series(self.draft.run), name.rpartition("/")[2]
        heirs = [s for other, s in given.items() if ending in other.split("/")[-2:]]
        heirs += [points[name] for points in self.draft.set_aside if name in points]
        values = np.concatenate([np.empty(0), *(each.values for each in heirs)])
        # With fewer values, it is the source that has lost some.
        is_whole = (
            len(values) >= len(all_series(self.stored)[name]) and not self.draft.lacks_something
        )
        return is_among(_without_steps(lost.values), [_without_steps(values)]) & is_whole

    def _is_misread(self, name: str, lost: Series) -> Mask:
        """For a log that begins as it did: which of the points came from what is still there."""
        given = all_series(self._given).get(name)
        is_taken = np.isin(lost.steps, (given or NO_POINTS).steps)
        if not self._has_all_files:
            return is_taken & self._is_new_code
        if given is None and self._is_another_log:
            return is_taken
        keeps = self._old.keeps
        return is_taken | (True if keeps is None else lost.steps > keeps)

    def _is_restated(self, name: str) -> bool:
        """Whether the log gives the metric's values again, in another form."""
        stored, given = all_series(self.stored)[name], all_series(self._given)
        if len(stored) == 1 and name in self._given.summary:
            return True
        if name in given and self._takes_over:
            return True
        # Equal values prove nothing where a pruned checkpoint may have had them too.
        if not self._has_all_files and len(self._old.files) > 1:
            return False
        if LogLocation.parse(self._old.source).is_result_of_checkpoint:
            return False
        return any(
            np.array_equal(each.values[: len(stored)], stored.values, equal_nan=True)
            for other, each in given.items()
            if other == name or self._is_reread
        )

    @cached_property
    def _misread(self) -> list[str]:
        """The metrics with carried points that another reading of the same bytes has dropped."""
        carried = self.carried.items() if self._is_reread else ()
        return [name for name, series in carried if self._is_misread(name, series).any()]

    @cached_property
    def _clash(self) -> tuple[str, int] | None:
        """A carried point whose step has another value, since a run holds one a step."""
        given = all_series(self._given)
        for name, series in self.carried.items():
            steps, counts = np.unique(
                np.append(series.steps, given.get(name, NO_POINTS).steps), return_counts=True
            )
            for step in steps[counts > 1][:1].tolist():
                return name, step
        return None

    @cached_property
    def _run(self) -> Run:
        return self.draft.with_unix_times(self._old.anchor)

    @cached_property
    def _given(self) -> Run:
        return self.sink.as_stored(self._run)

    @cached_property
    def _is_reread(self) -> bool:
        return log_continues(self.draft, self._old)

    @cached_property
    def _has_all_files(self) -> bool:
        return has_all_files(self.draft, self._old)

    @cached_property
    def _resumed_at(self) -> int | None:
        if begins_as_marked(self.draft.fingerprints[0], self._old):
            return None
        return resumed_at(self.draft, self._old, self._given, self.stored)

    @cached_property
    def _is_another_log(self) -> bool:
        before, now = (LogLocation.parse(s) for s in (self._old.source, self.draft.run.source))
        is_of_another_kind = self._old.reader != self.draft.run.reader
        return is_of_another_kind and before.segments[-1] != now.segments[-1]

    @cached_property
    def _takes_over(self) -> bool:
        """Whether a fuller log of the training, as a checkpoint's history is, has it all."""
        overlap = self._is_another_log and overlap_of(self._given, self.stored, exact=False)
        return overlap is Overlap.ALL_OF_THE_STORED

    @cached_property
    def _stored_attachments(self) -> list[Attachment]:
        if not self._old.attached:
            return []
        try:
            stored = list(self.sink.attachments(self.held))
        except LogbridgeError:
            if self.held.complete:
                raise
            return []
        # What a kill left half written is no one's edit, and is not worth carrying.
        broken = () if self.held.complete else changed_files(stored)
        return [each for each in stored if label_of(each) not in broken]

    def _carried_attachments(self) -> list[Attachment]:
        """A resume takes media with it, as it does points. Files that are gone stay gone."""
        kept = []
        for each in gone_from_source(self._run, self._stored_attachments):
            if each.slot[:3] not in self.draft.abandoned_media:
                with suppress(FileNotFoundError):
                    next(each.content.chunks(), None)
                    kept.append(each)
        return kept


def is_as_written(sink: Sink, held: Held, mark: Mark, stored: Run) -> bool:
    """Whether the run has exactly the points that logbridge stored."""
    if mark.written:
        return mark.written == f"{written_digest(stored):016x}"
    if sink.notices_added_points:
        return held.complete and not sink.added_by_others(held)
    return mark.points == f"{points_digest(shifted(stored, -(mark.anchor or 0))):016x}"


def deleted_by_replacing(run: Run, sink: Sink, held: Held) -> int | None:
    """For `--replace`, which asks no gate. None if the stored run cannot be read."""
    try:
        stored = all_series(sink.read(held))
    except (LogbridgeError, OSError, NotImplementedError):
        return None
    given = sink.as_stored(run)
    return _really_lost(_not_in(stored, given), given)


def _not_in(stored: dict[str, Series], given: Run) -> dict[str, Series]:
    own = all_series(given)
    return _nonempty({n: points_at(s, ~is_in(s, own.get(n, NO_POINTS))) for n, s in stored.items()})


def _really_lost(lost: dict[str, Series], given: Run) -> int:
    """One that comes back with more or fewer digits is not."""
    own = all_series(given)
    pairs = ((series, own.get(name, NO_POINTS)) for name, series in lost.items())
    return sum(int((~(is_among(old, [new]) | is_rounded(old, new))).sum()) for old, new in pairs)


def _has_with_times(stored: Series, known: Series) -> bool:
    stored = points_at(stored, np.argsort(stored.steps, kind="stable"))
    at = stored.steps.searchsorted(known.steps).clip(max=len(stored) - 1)
    is_retimed = np.abs(stored.times[at] - known.times) > TIME_SLACK
    is_doubled = (np.diff(stored.steps) == 0).any()
    return bool(is_in(known, stored).all() and not is_retimed.any() and not is_doubled)


def _merged(own: Series, carried: Series) -> Series:
    order = np.argsort(steps := np.append(own.steps, carried.steps))
    values, times = np.append(own.values, carried.values), np.append(own.times, carried.times)
    return Series(steps[order], values[order], times[order], key=own.key)


def _nonempty(named: dict[str, Series]) -> dict[str, Series]:
    return {name: series for name, series in named.items() if len(series)}


def _count(named: dict[str, Series]) -> int:
    return sum(map(len, named.values()))


def _without_steps(values: Floats) -> Series:
    return Series(np.zeros(len(values), np.int64), values, values)
