"""Chooses the names, steps and x axis with which a new run shares the charts of live ones."""

from __future__ import annotations

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from logbridge import _vocabulary as words
from logbridge._delivery.spelling import CLOSING, Spelling, meaning
from logbridge._model import Run, all_series
from logbridge._options import renamed
from logbridge._report import listed
from logbridge._runs.draft import Draft, main_metric_name
from logbridge._sink import LiveRun, LiveStyle, Sink

_LIVE_RUNS = 20
_ROOM_IN_THE_MARK = 900


class LiveNames:
    """For one destination, whose live runs are looked at once."""

    def __init__(self, sink: Sink) -> None:
        self._sink = sink

    def choose(self, draft: Draft) -> dict[str, Any]:
        """A `Spelling`, as the mark keeps it."""
        if draft.options.names in ("normalized", "original") or not draft.run.metrics:
            return {}
        style = self._sink.live_styles.get(draft.framework, LiveStyle())
        if draft.options.names == "live" and draft.framework:
            keys, parts, axis = dict(style.names), list(style.parts), style.axis or None
            return Spelling(keys=keys, shift=_shift(draft), axis=axis, parts=parts).stored()
        if not self._agreed:
            return {}
        spelling = self._names(draft, style)
        return self._with_their_axis(spelling, draft, style).stored()

    @cached_property
    def _runs(self) -> Sequence[LiveRun]:
        return self._sink.live_runs(_LIVE_RUNS)

    @cached_property
    def _agreed(self) -> dict[str, list[str]]:
        """By meaning, the names on which the live runs agree. Losses and scores come first."""
        spelled: dict[str, set[str]] = {}
        for run in self._runs:
            for meant, names in self._by_meaning(run).items():
                spelled[meant] = spelled.get(meant, names) & names
        # Beside `train_acc`, a bare `acc` may well be the validation's.
        return {
            meant: sorted(spelled[meant], key=lambda n: (not words.split_word(n), len(n), n))
            for meant in sorted(spelled, key=lambda meant: not words.is_metric(meant))
            if spelled[meant]
        }

    def _by_meaning(self, run: LiveRun) -> dict[str, set[str]]:
        """An integration that shows by its axis or its parts may have put `epoch/` before keys."""
        undone = {
            new: old
            for style in self._sink.live_styles.values()
            if (style.parts and run.parts) or (style.axis and style.axis == run.axis)
            for old, new in style.names.items()
        }
        # A Trainer's curve is `loss`. Its `train_loss` is the average, logged once with the time.
        totals = (name for name in run.metrics if name.endswith("train_runtime"))
        closing = {*run.summary, *(name.removesuffix("runtime") + "loss" for name in totals)}
        found = defaultdict(set)
        for name in (name for name in [*run.metrics, *run.summary] if name != run.axis):
            for meant in map(meaning, [renamed([name], undone) or name, name]):
                found[CLOSING * (name in closing) + meant].add(name)
        return found

    def _by_key(self, run: Run) -> dict[str, str]:
        """Where the log or the live runs have two curves of one meaning, only spelling can tell."""
        count, exact = Counter(map(meaning, run.metrics)), {}
        for name, series in run.metrics.items():
            live, is_twice = self._agreed.get(meaning(name), []), count[meaning(name)] > 1
            if live and (is_twice or live[1:]):
                same = next((each for each in (series.key, name) if each in live), None)
                exact[series.key] = same or (name if is_twice else live[0])
        return exact

    def _names(self, draft: Draft, style: LiveStyle) -> Spelling:
        run, exact = draft.run, self._by_key(draft.run)
        agreed = {meant: names[0] for meant, names in self._agreed.items()}
        wanted = {}
        for name, series in all_series(run).items():
            is_closing = name in run.summary and CLOSING + meaning(name) in agreed
            if (meant := CLOSING * is_closing + meaning(name)) in agreed:
                wanted[meant] = series.key, name
        # Where there are too many to list, a rule such as "the log's own keys" may give most.
        for rule in ({}, {"*": "*"}, style.names):
            needed = {
                meant: agreed[meant]
                for meant, known_as in wanted.items()
                if meant.startswith(CLOSING)
                or (renamed(known_as, rule) or known_as[1]) != agreed[meant]
            }
            if len(json.dumps([exact, needed])) <= _ROOM_IN_THE_MARK:
                break
        keys = {**rule, **_that_fit(exact, _ROOM_IN_THE_MARK // 2)}
        to_come = {meant: name for meant, name in agreed.items() if meant not in wanted}
        room = _ROOM_IN_THE_MARK - len(json.dumps(keys))
        return Spelling(keys=keys, names=_that_fit(needed | to_come, room))

    def _with_their_axis(self, spelling: Spelling, draft: Draft, style: LiveStyle) -> Spelling:
        """Going by the live runs that have the log's main curve, or else any of its curves."""
        for name in (main_metric_name(draft.run), *draft.run.metrics):
            key = draft.run.metrics[name].key
            live = spelling.name_for(name, key, closing=False)
            if alike := [run for run in self._runs if live in run.metrics]:
                break
        taken = [*spelling.names.values(), live] if alike else spelling.names.values()
        parts = {
            part
            for run in self._runs
            for part in run.parts
            if any(each.startswith(f"{part}/") and each in run.metrics for each in taken)
        }
        spelling = replace(spelling, parts=sorted(parts))
        axes = {run.axis for run in alike}
        has_axes = any(axes) or any(each.axis for each in self._sink.live_styles.values())
        if has_axes and len(axes) == 1 and _counts_the_same(axis := axes.pop(), draft):
            spelling = replace(
                spelling, axis=None if axis == (draft.run.step_metric or "") else axis
            )
        is_spelled_alike = draft.framework and live == (renamed((key, name), style.names) or name)
        if alike and is_spelled_alike and (shift := _shift(draft)):
            is_of_framework = style.axis in alike[0].metrics or _count_from_zero(alike[0], live)
            spelling = replace(spelling, shift=shift if is_of_framework else 0)
        return spelling


def notes_on_spelling(draft: Draft, *, is_new: bool) -> Iterator[str]:
    """For a draft that has been respelled."""
    asked, spelling = draft.options.names, Spelling.parse(draft.live)
    changes = [f"{old} -> {new}" for old, new in draft.live_names.items()]
    changes = [listed(changes, 3)] * bool(changes) + ["steps count from 0"] * bool(spelling.shift)
    changes += [f"the x axis is {spelling.axis or 'the step'}"] * (spelling.axis is not None)
    changes += [f"{' and '.join(spelling.parts)} lie apart"] * bool(spelling.parts)
    if changes and is_new:
        yield f"as in live runs: {'; '.join(changes)}"
        has_epochs = any(re.search("(?:^epoch/|/epoch_)", n) for n in draft.live_names.values())
        has_steps = words.key_kind((spelling.axis or "").rpartition("/")[2]) == "step"
        if has_steps if draft.by_epoch else has_epochs and not _may_count_epochs(draft):
            ours, theirs = ("epochs", "steps") if has_steps else ("steps", "epochs")
            yield f"it counts {ours}, and the live runs {theirs}; --step-scale converts them"
    if asked == "live" and is_new and not draft.framework:
        yield "--names live knows no framework that writes this log, so it does as auto does"
    if not is_new and (asked == "normalized" if changes else asked == "live" and not draft.live):
        yield f"the run keeps the names of its first import; --replace applies --names {asked}"


def _that_fit(names: Mapping[str, str], room: int) -> dict[str, str]:
    fitting = {}
    for old, new in names.items():
        if (room := room - len(json.dumps([old, new])) + 1) < 0:
            break
        fitting[old] = new
    return fitting


def _shift(draft: Draft) -> int:
    """All but the Trainer print steps from 1 and log them from 0. The user's own steps stay."""
    is_chosen = any(flag.startswith("--step-") for flag in draft.flags)
    first = min(series.steps[0] for series in draft.run.metrics.values())
    return -1 if draft.prints_from_one and first > 0 and not is_chosen else 0


def _count_from_zero(run: LiveRun, metric: str) -> bool:
    """Logged at every fifth step, that gives 4, 9 and so on."""
    first = list(run.steps(metric)[:2])
    return first[:1] == [0] or (len(first) == 2 and first[1] == 2 * first[0] + 1)


def _counts_the_same(axis: str, draft: Draft) -> bool:
    """Steps must not pass for epochs, nor for tokens."""
    kind = words.key_kind(axis.rpartition("/")[2])
    return not axis or kind in ("step", "count") or (kind == "epoch" and _may_count_epochs(draft))


def _may_count_epochs(draft: Draft) -> bool:
    return draft.by_epoch or draft.numbered or draft.framework in ("keras", "xgboost", "lightgbm")
