"""The curves of two traces on the same steps: each once, from its best source."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, count

import numpy as np

from logbridge import _vocabulary as words
from logbridge._model import Ints, Series, all_series, points_at
from logbridge._trainings.alignment import Alignment, at_steps, unit_of
from logbridge._trainings.curves import Curve
from logbridge._trainings.traces import Trace

# A curve under another name is looked for among this many whose values lie nearest.
_LOOKALIKES = 6
_BITS_OF_A_TWIN = 8.0


class Union:
    """The curves of `whole`, as those of `other` are added."""

    def __init__(self, whole: Trace, other: Trace, links: list[Alignment]) -> None:
        self.all, self.summary = all_series(whole.draft.run), set(whole.draft.run.summary)
        self.changed: set[str] = set()
        self.new_names: dict[str, str] = {}
        self.set_aside: list[dict[str, Series]] = []
        self.has_new_metrics = False
        self._whole, self._other = whole, other
        self._twins = {each.other.name: each.one.name for each in links}
        self._own = list(self.all)
        self._middles = np.array([_middle(series) for series in self.all.values()])

    def add(self, curve: Curve, *, is_summary: bool) -> None:
        if twin := self._twin_of(curve):
            self._complete(twin, curve)
        elif not (curve.is_counter and np.array_equal(curve.series.values, curve.series.steps)):
            self._add_own(curve, is_summary=is_summary)

    def _add_own(self, curve: Curve, *, is_summary: bool) -> None:
        """Under the first name that is free, or whose curve it turns out to be part of."""
        for name in self._names_for(curve.name):
            if name not in self.all:
                self.all[name], self.has_new_metrics = curve.series, True
                self.summary |= {name} if is_summary else set()
                self.changed.add(name)
                return
            found = at_steps(curve, Curve(name, self.all[name]), curve.series.steps)
            if found.agrees or (not len(found.same) and self._may_extend(name, curve)):
                self._complete(name, curve)
                return
            if curve.is_counter or (not curve.tells and _is_rounded(found)):
                return

    def _twin_of(self, curve: Curve) -> str | None:
        """The name of the same curve, if that is another."""
        if curve.name in self._twins or not self._twins:
            return self._twins.get(curve.name)
        nearest = np.argsort(np.abs(self._middles - _middle(curve.series)))[:_LOOKALIKES]
        for name in dict.fromkeys([curve.name, *(self._own[at] for at in nearest)]):
            if name in self.all:
                own = Curve(name, self.all[name])
                found = at_steps(curve, own, curve.series.steps, unit_of(curve, own))
                is_sure = name == curve.name or found.bits >= _BITS_OF_A_TWIN
                if (found.agrees and is_sure) or found.differs_at_the_end:
                    return name
        return None

    def _names_for(self, name: str) -> Iterator[str]:
        whole, other = self._whole, self._other
        likely = [name]
        if other.only_evaluates and not words.split_word(name) and words.is_result(name):
            likely.append(f"eval/{name}")
        elif len(other.main) < len(whole.main) and other.draft.by_epoch:
            likely.append(f"{name}_epoch")
        return chain(likely, (f"{name}_{copy}" for copy in count(2)))

    def _may_extend(self, name: str, curve: Curve) -> bool:
        """For curves with one name and no step in common. An epoch's means are no batch's loss."""
        own, steps = self.all[name].steps, curve.series.steps
        is_beyond = steps[0] > own[-1] or steps[-1] < own[0]
        return name not in self.summary and (is_beyond or len(curve) == 1 or not curve.tells)

    def _complete(self, name: str, curve: Curve) -> None:
        own, theirs = Curve(name, self.all[name]), curve.series
        if self._whole.log.console and not self._other.log.console and curve.name not in self.all:
            self.new_names[name] = curve.name
        if (unit := unit_of(own, curve)) != 1:
            theirs = replace(theirs, values=theirs.values * unit)
        if name in self.summary or (self._other.log.console and self._other.log.input.growing):
            # Its next points would have to be rewritten as soon as the finer log has them.
            theirs = points_at(theirs, theirs.steps <= own.series.steps[-1])
            theirs = points_at(theirs, np.isin(theirs.steps, own.series.steps) | (len(own) > 1))
        found = at_steps(own, Curve(name, theirs), own.series.steps)
        if found.differs_at_the_end:
            last = int(found.there[-1])
            self._add_own(
                Curve(f"final {name}", points_at(theirs, slice(last, last + 1))), is_summary=True
            )
            theirs = points_at(theirs, np.arange(len(theirs)) != last)
        else:
            self._whole.draft.report.superseded += int((~found.same).sum())
        is_finer = curve.precision > own.precision
        if not is_finer and np.isin(theirs.steps, own.series.steps).all():
            self.set_aside.append({name: theirs})
            return
        united, _, left = first_at_each_step([own.series, theirs])
        if is_finer:
            united = replace(united, values=first_at_each_step([theirs, own.series])[0].values)
        self.all[name] = united
        self.changed.add(name)
        self.set_aside += [{name: own.series}, {name: left}]


def _is_rounded(found: Alignment) -> bool:
    """A console prints a rate as 0.0012 in one line, and as 6.2500e-04 in the next."""
    ours, theirs = found.one.series.values[found.here], found.other.series.values[found.there]
    return len(ours) == len(found.one) and np.allclose(ours, theirs, rtol=0.05, atol=0)


def _middle(series: Series) -> float:
    return float(series.values[len(series) // 2])


def first_at_each_step(both: list[Series]) -> tuple[Series, Ints, Series]:
    """Also gives the positions of its points among all, and the points that are left."""
    steps, values, times = (
        np.concatenate([getattr(each, column) for each in both])
        for column in ("steps", "values", "times")
    )
    kept = np.unique(steps, return_index=True)[1]
    known = [each._origins for each in both if each._origins is not None]
    origins = np.concatenate(known) if len(known) == len(both) else None
    united = Series(steps, values, times, key=both[0].key, _origins=origins)
    left = points_at(united, np.delete(np.arange(len(steps)), kept))
    return points_at(united, kept), kept, left
