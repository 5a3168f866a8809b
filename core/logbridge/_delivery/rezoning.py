"""Reads a log again in the time zone of its run's first import, where this machine has another."""

from __future__ import annotations

from dataclasses import replace

from logbridge._delivery.kept_zone import KeptZone, Offsets, is_elsewhere, zone_of, zone_of_stored
from logbridge._delivery.mark import has_points, log_continues, only_grew
from logbridge._delivery.run_index import ImportedRun
from logbridge._delivery.same_training import Comparer
from logbridge._delivery.stored_points import can_read
from logbridge._errors import LogbridgeError
from logbridge._files.jobs import Job
from logbridge._runs.draft import Draft


class Rezoner:
    def __init__(self, comparer: Comparer) -> None:
        self._comparer = comparer
        self._latest: tuple[Job, Offsets, list[Draft]] | None = None
        """The runs of one job come in a row, and are read once for all."""

    def in_kept_zone(self, draft: Draft, imported: ImportedRun) -> Draft:
        mark, zone = imported.mark, imported.mark.zone
        if not (draft.job and zone_of(draft)) or "--tz" in mark.flags:
            return draft
        if zone and not is_elsewhere(zone, draft):
            return draft
        spelled = self._comparer.spelled_for(imported, draft)
        if has_points(spelled, mark) or only_grew(spelled, mark):
            # Its times state their zone.
            return draft
        if not mark.written and can_read(self._comparer.sink) and log_continues(draft, mark):
            zone = zone_of_stored(spelled, self._comparer.stored(imported))
        if not zone:
            return draft
        drafts = self._read(draft.job, zone)
        if len(drafts) != len(draft.siblings):
            raise LogbridgeError("the log changed while it was read; run this again")
        again = drafts[draft.position]
        dated = {key: vars(again.run)[key] for key in ("metrics", "summary", "start", "end")}
        read = {key: vars(again)[key] for key in ("rows", "row_count", "fingerprints", "set_aside")}
        return replace(draft, run=replace(draft.run, **dated), **read, zone=zone, _digest=None)

    def _read(self, job: Job, zone: Offsets) -> list[Draft]:
        if not (self._latest and self._latest[0] is job and self._latest[1] == zone):
            self._latest = job, zone, self._comparer.context.read_in_zone(job, KeptZone(zone))
        return self._latest[2]
