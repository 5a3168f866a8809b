"""Chooses the names, steps and x axis with which a new run shares the charts of live ones."""

from __future__ import annotations

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from logbridge import _vocabulary as words
from logbridge._delivery.spelling import CLOSING, Spelling, meaning
from logbridge._model import all_series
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
            keys, parts = dict(style.names), list(style.parts)
            return Spelling(keys=keys, shift=_shift(draft), axis=style.axis, parts=parts).stored()
        if not self._agreed:
            return {}
        spelling = self._names(draft, style)
        return self._with_their_axis(spelling, draft, style).stored()

    @cached_property
    def _runs(self) -> Sequence[LiveRun]:
        return self._sink.live_runs(_LIVE_RUNS)

    @cached_property
    def _agreed(self) -> dict[str, str]:
        """By meaning, each name on which the live runs agree. Losses and scores come first."""
        spelled: dict[str, set[str]] = defaultdict(set)
        for run in self._runs:
            for meant, names in self._by_meaning(run).items():
                # A Trainer's curve is `loss`, and its closing average `train_loss`.
                names.sort(key=lambda name: (name in run.summary, len(name), name))
                spelled[meant].add(names[0])
                spelled[CLOSING + meant].update(names[1:][-1:])
        agreed = {meant: min(names) for meant, names in spelled.items() if len(names) == 1}
        return dict(sorted(agreed.items(), key=lambda item: not words.is_metric(item[0])))

    def _by_meaning(self, run: LiveRun) -> dict[str, list[str]]:
        """An integration that shows by its axis or its parts may have put `epoch/` before keys."""
        undone = {
            new: old
            for style in self._sink.live_styles.values()
            if (style.parts and run.parts) or (style.axis and style.axis == run.axis)
            for old, new in style.names.items()
        }
        found = defaultdict(list)
        for name in dict.fromkeys([*run.metrics, *run.summary]):
            if name != run.axis:
                for meant in dict.fromkeys(map(meaning, [renamed([name], undone) or name, name])):
                    found[meant].append(name)
        return found

    def _names(self, draft: Draft, style: LiveStyle) -> Spelling:
        run, agreed = draft.run, self._agreed
        live = {name for each in self._runs for name in each.metrics}
        # Two curves of one meaning, as `loss` and `train_loss` are, can go only by their keys.
        count = Counter(map(meaning, run.metrics))
        alike = {s.key: n for n, s in run.metrics.items() if count[meaning(n)] > 1 and s.key}
        exact = {key: key if key in live else n for key, n in alike.items() if meaning(n) in agreed}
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
    if changes and is_new:
        yield f"as in live runs: {'; '.join(changes)}"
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
    is_by_epoch = draft.by_epoch or draft.numbered or draft.framework == "keras"
    return not axis or kind in ("step", "count") or (kind == "epoch" and is_by_epoch)
