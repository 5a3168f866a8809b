"""All that a run has besides its points: settings, results, tags, start and end."""

from __future__ import annotations

from collections import deque
from dataclasses import replace
from typing import Any

from logbridge._model import Run
from logbridge._options import LogOptions
from logbridge._reader import Reader
from logbridge._records.settings import flat_settings
from logbridge._records.table import Table
from logbridge._runs.times import Clock
from logbridge._secrets import mask, mask_text


class RunMetadata:
    """Hands a table's facts to its runs, in their order. Settings carry over until changed."""

    def __init__(
        self,
        table: Table,
        settings: list[tuple[int, dict[str, Any]]],
        clock: Clock,
        reader: Reader,
        options: LogOptions,
        *,
        keeps_span: bool = False,
    ) -> None:
        """With `keeps_span`, a stated start and end hold even if points lie outside them."""
        self._keeps_span = keeps_span
        self._size, self._clock = table.size, clock
        self._settings = deque(settings)
        self._results = deque((row, facts.results) for row, facts in table.facts if facts.results)
        self._config: dict[str, Any] = {}
        self._start, self._end = table.fact("start"), table.fact("end")
        tags = {key: value for _, facts in table.facts for key, value in facts.tags.items()}
        self._common = Run(
            name=mask_text(table.fact("name") or ""),
            metrics={},
            tags={
                mask_text(str(key)): mask(str(key), str(value))
                for key, value in (tags | dict(options.tags)).items()
            },
            notes=mask_text(table.fact("notes") or ""),
            status=table.fact("status") or "finished",
            group=mask_text(table.fact("group") or ""),
            job_type=mask_text(table.fact("job_type") or ""),
            reader=reader.name,
            step_metric="train/global_step" if reader.trainer else None,
        )

    def next_run(self, span: tuple[int, int], last_row: int) -> Run:
        """The run on those rows. Settings after its `last_row` with a point announce the next."""
        first, end = span
        is_last = end == self._size
        while self._settings and (is_last or self._settings[0][0] <= last_row):
            self._config |= self._settings.popleft()[1]
        results: dict[str, Any] = {}
        while self._results and self._results[0][0] <= end:
            results |= self._results.popleft()[1]
        times = self._clock.times[first:end]
        began = float(times.min()) if self._clock.absolute or first else 0.0
        ended = float(times.max())
        if self._clock.absolute:
            began = min(began, (first == 0 and self._start) or began)
            ended = max(ended, (is_last and self._end) or ended)
            if self._keeps_span and self._start and self._end and first == 0 and is_last:
                began, ended = self._start, self._end
        return replace(
            self._common,
            config=dict(self._config),
            results=flat_settings(results),
            start=began,
            end=ended,
        )
