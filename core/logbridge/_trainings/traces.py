"""A trace is what one log holds of one training."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from logbridge import _vocabulary as words
from logbridge._files.jobs import LogInput
from logbridge._files.neighbours import (
    Subject,
    below_common_folder,
    subject_of,
    words_in,
)
from logbridge._model import Floats
from logbridge._records.table import latest_index
from logbridge._report import Doubt
from logbridge._run_names import Segments, is_generic, stem
from logbridge._runs.draft import Draft, ParsedLog, main_metric_name
from logbridge._source.remarks import DOUBTS_OF_A_CODE
from logbridge._trainings.curves import Curve, telling_curves

# A wide log's further curves add nothing to what these show.
_COMPARED = 12


class Namer(NamedTuple):
    """The log after which a training is named."""

    rank: tuple[bool, bool, int]
    name: str
    input: LogInput


class Capture(NamedTuple):
    """A file of console text, and which of its trainings is meant."""

    path: Segments
    position: int
    trainings: int


@dataclass(eq=False)
class Trace:
    log: ParsedLog
    draft: Draft
    namer: Namer
    captures: set[Capture]
    """Its own, and those of the traces that it has taken in."""

    def changed(self) -> None:
        """Call this when the draft has gained or lost points."""
        for name in ("curves", "main", "counts"):
            self.__dict__.pop(name, None)

    @cached_property
    def curves(self) -> list[Curve]:
        return telling_curves(self.draft.run, _COMPARED)

    @cached_property
    def main(self) -> Curve:
        name = main_metric_name(self.draft.run)
        known = sorted(self.curves, key=lambda curve: curve.name != name)
        return next(iter(known), None) or Curve(name, self.draft.run.metrics[name])

    @cached_property
    def counts(self) -> Floats:
        """How far training was at each main point: its step, or its epoch if rows are numbered."""
        steps, epochs = self.main.series.steps, self.draft.epochs
        if self.draft.numbered and epochs:
            return epochs.values[latest_index(epochs.steps, steps)]
        return steps.astype(float)

    @property
    def counters(self) -> list[Curve]:
        curves = (Curve(name, series) for name, series in self.draft.run.metrics.items())
        return [curve for curve in curves if curve.is_counter]

    @property
    def path(self) -> Segments:
        return self.log.input.places[0].segments

    @property
    def shown(self) -> str:
        return self.log.report.path

    @cached_property
    def telling_path(self) -> Segments:
        """Its folders, and then what its file's name and its label add to them."""
        name = "" if self._has_its_writers_name else stem(self.path[-1])
        own = [w for w in words_in(name) if w not in self._words_of_a_sole_metric]
        return *folder_of(self.log.input), " ".join([*own, self.draft.own_label or ""])

    @property
    def has_dates(self) -> bool:
        return self.draft.has_clock and self.draft.anchor is None

    @property
    def is_history(self) -> bool:
        """Its framework saves it with each checkpoint, and cuts it back at a resume."""
        return self.log.rewrites and not (self.log.generic or self.log.console)

    @property
    def is_tracked(self) -> bool:
        return bool(self.log.input.part) or self.log.input.places[0].is_folder

    @property
    def lies_in_an_evaluation(self) -> bool:
        return any(map(words.names_evaluation, self.path[-2:]))

    @property
    def only_evaluates(self) -> bool:
        results = [name for name in self.draft.run.metrics if words.is_result(name)]
        splits = [words.names_evaluation(name) for name in results if words.split_word(name)]
        return bool(splits) and all(splits) and not self._has_a_training_loss

    @property
    def is_partial(self) -> bool:
        """It lacks a training loss, so it may be one of several files that a training wrote."""
        return bool(self.log.near_miss) or not self._has_a_training_loss

    @property
    def _has_a_training_loss(self) -> bool:
        """A bare `perplexity` in `validation.csv` is none."""
        return any(
            words.lower_is_better(name)
            and not words.names_evaluation(name)
            and (words.split_word(name) or not self.lies_in_an_evaluation)
            for name in self.draft.run.metrics
        )

    @property
    def _has_its_writers_name(self) -> bool:
        place = self.log.input.places[0]
        is_of_a_dialect = not (self.log.generic or self.log.console)
        fixed = is_of_a_dialect and "." in stem(place.name)
        return place.is_folder or is_generic(place.name) or fixed

    @property
    def _words_of_a_sole_metric(self) -> tuple[str, ...]:
        first, *others = self.draft.run.metrics
        return () if others or self.log.near_miss == "" else words_in(first)


def traces_of(logs: list[ParsedLog]) -> list[Trace]:
    """The logs come in the order in which they may name a run."""
    return [
        Trace(
            log,
            draft,
            Namer((bool(log.near_miss), len(log.drafts) > 1, at), draft.run.name, log.input),
            {Capture(log.input.places[0].segments, nth, len(log.drafts))} if log.console else set(),
        )
        for at, log in enumerate(logs)
        for nth, draft in enumerate(log.drafts)
        if draft.run.metrics
    ]


def doubt_about(trace: Trace, other: Trace, suspicion: str) -> None:
    message = f"{suspicion} {other.shown}, and is a run of its own; --join makes them one"
    trace.log.may_go_with.append([*other.draft.report.files, *trace.draft.report.files])
    add_doubt(trace.log, Doubt(code="same-training", message=message))


def add_doubt(log: ParsedLog, doubt: Doubt) -> None:
    doubts = log.report.doubts
    if doubt not in doubts and sum(each.code == doubt.code for each in doubts) < DOUBTS_OF_A_CODE:
        doubts.append(doubt)


def folder_of(log_input: LogInput) -> Segments:
    place = log_input.places[0]
    return place.segments if place.is_folder else place.segments[:-1]


def subjects(one: Segments, other: Segments) -> tuple[Subject, Subject]:
    """Of two telling paths."""
    ours, theirs = below_common_folder(one, other)
    return subject_of(ours), subject_of(theirs)


def are_near(one: Segments, other: Segments) -> bool:
    """Whether one of two telling paths lies in the run folder of the other."""
    return any(not subject_of(each[:-1]) for each in below_common_folder(one, other))


def are_written_alike(one: Trace, other: Trace) -> bool:
    ours, theirs = one.draft.run, other.draft.run
    return ours.reader == theirs.reader and ours.metrics.keys() == theirs.metrics.keys()
