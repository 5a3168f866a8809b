"""The logs of a review, as they are read with one set of rules."""

from __future__ import annotations

import glob
import os
import threading
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import chain
from pathlib import Path

import numpy as np

from logbridge._errors import LogbridgeError
from logbridge._model import Floats, Ints, Run, all_series
from logbridge._options import Options
from logbridge._origins import lines_in
from logbridge._parsing.text.tokens import kinds_of
from logbridge._report import PassedOver, Report
from logbridge._reviewing.lines import kinds_at_start
from logbridge._reviewing.log_text import LogText
from logbridge._reviewing.rereading import Rereading
from logbridge._reviewing.rule import Rule, rule_of_flags
from logbridge._runs.draft import ParsedLog
from logbridge._source.place import Place


class View:
    """What an import would give. Files and sources are named as in its `report`."""

    def __init__(self, reading: Rereading) -> None:
        self._reading = reading
        self._drafts = {draft.run.name: draft for log in reading.parsed for draft in log.drafts}
        self._logs = {log.report.path: log for log in reading.parsed}
        self._text = lru_cache(maxsize=4)(self._new_text)
        self._loading = threading.Lock()
        self.report: Report = reading.report
        self.runs: dict[str, Run] = {name: draft.run for name, draft in self._drafts.items()}
        """By name. Where a log has no dates, times count from its start."""

    @cached_property
    def passed_over(self) -> list[PassedOver]:
        """Every file that gave no run and no error, and not only the near misses."""
        places, reasons = self._reading.places, self._reading.passed_over
        files = (path for path in reasons if path in places and not places[path].is_folder)
        return [PassedOver(path=path, reason=reasons[path]) for path in files]

    def files(self, source: str) -> list[str]:
        """Those of all its runs, or its own if it gave none."""
        if (log := self._logs.get(source)) is None:
            return [source] if source in self._reading.places else []
        own = [place.shown for place in log.input.places]
        return list(dict.fromkeys(chain(own, *(draft.report.files for draft in log.drafts))))

    def options(self, file: str) -> Options:
        """Those that the rules and the flags give it."""
        return self._reading.rules.options_at(self._place(file))

    def epochs(self, run: str) -> tuple[Ints, Floats] | None:
        """Some of the run's steps, and the epoch at each."""
        epochs = self._drafts[run].epochs
        return (epochs.steps, epochs.values) if epochs else None

    def text(self, file: str) -> LogText:
        """Only of a log: a file that was passed over may be anything."""
        with self._loading:
            return self._text(file)

    def files_with_a_line_like(self, line: str, file: str) -> list[str]:
        """The other console logs and near misses of that type whose start has such a line."""
        places, readers = self._reading.places, self._reading.readers
        near_misses = (each.path for each in self.report.passed_over_files)
        (kind,), suffix = kinds_of(line), os.path.splitext(file)[1]
        return [
            other
            for other in dict.fromkeys([*self._logs_by_file, *near_misses])
            if other != file and other in places and other.endswith(suffix)
            if other not in readers or readers[other].console
            if kind in kinds_at_start(places[other], self._reading.rules.options_at(places[other]))
        ]

    def line_of(self, run: str, metric: str, index: int) -> tuple[str, int] | None:
        """The file and the line of a point, if it stands in text."""
        origins = all_series(self.runs[run])[metric]._origins
        for file in self._files_with(run, origins if origins is None else origins[[index]]):
            if line := self.text(file).line_of(run, metric, index):
                return file, line
        return None

    def renaming(self, run: str, metric: str, name: str) -> list[Rule]:
        return [Rule(files, {"rename": {old: name}}) for files, old in self._called(run, metric)]

    def leaving_out(self, run: str, metric: str) -> list[Rule]:
        called = self._called(run, metric)
        return [Rule(files, {"exclude": [glob.escape(old)]}) for files, old in called]

    def alternatives(self, source: str) -> list[tuple[str, list[Rule]]]:
        """Other ways to read a log, each with a description. Those that settle a doubt lead."""
        if (log := self._logs.get(source)) is None:
            return []
        report, files = log.report, [place.shown for place in log.input.places]
        described = {tuple(each.fix): each.description for each in report.alternatives}
        settling = [doubt.fix for doubt in report.doubts if doubt.fix]
        untried = (fix for doubt in report.doubts for fix in log.fixes.get(doubt.message, ()))
        found = [
            ("One run of both", [self.joining(both, self._first_run_of(both[0]))])
            for both in log.may_go_with
        ]
        for fix in dict.fromkeys(map(tuple, filter(None, [*settling, *described, *untried]))):
            found.append((described.get(fix, " ".join(fix)), [rule_of_flags(files, fix)]))
        return found

    def joining(self, files: Sequence[str], name: str) -> Rule:
        return Rule(files, {"name": name, "join": True, "apart": False})

    def parting(self, run: str) -> list[Rule]:
        """A name that a rule gave the whole becomes the folder of its parts."""
        files = self._drafts[run].report.files
        rules = [Rule(files, {"apart": True, "join": False})]
        if len(files) > 1 and "name" in self._reading.rules.options_at(self._place(files[0])).roots:
            folder = os.path.commonpath(list(map(os.path.abspath, files)))
            for file in files:
                part = Path(os.path.relpath(file, folder)).with_suffix("").as_posix()
                rules.append(Rule([file], {"name": f"{run}/{part}"}))
        return rules

    def _first_run_of(self, file: str) -> str:
        return next((log.drafts[0].run.name for log in self._with_file(file) if log.drafts), file)

    def _called(self, run: str, metric: str) -> Iterator[tuple[list[str], str]]:
        """A rule knows a metric by its key. The run's other files may have a copy of the curve."""
        series = all_series(self.runs[run])[metric]
        own = self._files_with(run, series._origins) or self._drafts[run].report.files
        yield own, series.key or metric
        if others := [file for file in self._drafts[run].report.files if file not in own]:
            yield others, metric

    def _files_with(self, run: str, origins: Ints | None) -> list[str]:
        files = self._drafts[run].report.files if origins is not None else []
        return [file for file in files if (lines_in(file, np.asarray(origins)) >= 0).any()]

    @cached_property
    def _logs_by_file(self) -> dict[str, list[ParsedLog]]:
        found: dict[str, list[ParsedLog]] = {each.path: [] for each in self.report.sources}
        for path, log in self._logs.items():
            for file in self.files(path):
                found.setdefault(file, []).append(log)
        return found

    def _with_file(self, file: str) -> list[ParsedLog]:
        return self._logs_by_file.get(file, [])

    def _place(self, file: str) -> Place:
        if file not in self._logs_by_file or file not in self._reading.places:
            raise LogbridgeError(f"{file} is not among the logs")
        return self._reading.places[file]

    def _new_text(self, file: str) -> LogText:
        place, logs = self._place(file), self._with_file(file)
        options = self._reading.rules.options_at(place)
        inner = next((log.inner_texts[file] for log in logs if file in log.inner_texts), None)
        reader = self._reading.readers.get(file)
        runs = {draft.run.name: draft.run for log in logs for draft in log.drafts}
        return LogText(
            file,
            self._reading.earlier.lines(
                place, options.encoding, inner, not reader or reader.console
            ),
            runs,
            list({id(each): each for log in logs for each in log.numbers}.values()),
            options,
            reader,
        )
