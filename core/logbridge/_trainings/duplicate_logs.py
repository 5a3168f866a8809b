"""Where one training left several logs, keeps the best and borrows times from the others."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from logbridge._model import Floats, Ints, Series, all_series
from logbridge._plan.relaunch import changed_keys
from logbridge._records.table import latest_index
from logbridge._run_names import after_takeover, is_in_checkpoint, run_path
from logbridge._runs.draft import Draft, ParsedLog, main_metric_name
from logbridge._runs.setting_precedence import borrow_settings
from logbridge._trainings.forks import fork_of, reached_its_end
from logbridge._trainings.launch_logs import Launches, launches_among
from logbridge._vocabulary import is_loss, is_of_a_launch

# Two trainings with one schedule agree on these.
_SCHEDULED = ("learning_rate", "lr", "epoch")
# Copying a folder leaves its files' times this close, in any order.
_SAME_MOMENT = 2.0


def keep_best_logs(logs: Iterable[ParsedLog]) -> list[ParsedLog]:
    logs = list(logs)
    if len(logs) < 2:
        return logs
    trainings: list[list[ParsedLog]] = []
    current = _without_stale_checkpoints([log for log in logs if log.drafts])
    launches = launches_among(current)
    for log in current:
        if log not in launches.logs:
            open_to_it = (
                t for t in trainings if not (log in launches.earlier and launches.history in t)
            )
            same = next((t for t in open_to_it if _same_training(log, t[0])), None)
            if same is None:
                trainings.append([log])
            else:
                same.append(log)
    for training in (each for each in trainings if launches.history in each):
        training[:] = [log for log in current if log in training or log in launches.logs]
    best = [_best_of(training, launches) for training in trainings]
    return best + [log for log in logs if not log.drafts]


def _without_stale_checkpoints(logs: list[ParsedLog]) -> list[ParsedLog]:
    """Each checkpoint holds a copy of the history. A resume abandons those past its own."""
    families: dict[object, list[ParsedLog]] = {}
    for log in logs:
        place = log.input.places[0]
        key = run_path(place.segments, place.is_folder), place.name, log.input.part
        families.setdefault(key, []).append(log)
    survivors = []
    for family in families.values():
        name = family[0].input.name
        family.sort(key=lambda log: (log.drafts[-1].report.last_step, not _in_checkpoint(log)))
        trainings, apart = [family[:1]], []
        for later in family[1:]:
            first = trainings[0][-1]
            share = agreement(first.drafts[-1], later.drafts[-1])
            if share == 1 or _begins(later, first):
                trainings[0].append(later)
            elif share is None:
                # No copy of a history, but a log of its own, such as each checkpoint's results.
                apart.append(later)
            elif copies := next((t for t in trainings[1:] if _extends(later, t[-1])), None):
                copies.append(later)
            elif not any(_settle_resume(copies, later) for copies in trainings):
                trainings.append([later])
        trainings.sort(key=lambda copies: copies[-1].modified)
        if len(trainings) == 1:
            name = min(trainings[0], key=logs.index).input.name
        for number, (*older, best) in enumerate(trainings, 1):
            absorb(best, older, name if number == 1 else f"{name}~{number}")
        survivors += apart + [copies[-1] for copies in trainings]
    order = {log.input.name: position for position, log in reversed(list(enumerate(logs)))}
    return sorted(survivors, key=lambda log: order.get(log.input.name, len(logs)))


def _extends(later: ParsedLog, earlier: ParsedLog) -> bool:
    return agreement(earlier.drafts[-1], later.drafts[-1]) == 1 or _begins(later, earlier)


def _settle_resume(copies: list[ParsedLog], further: ParsedLog) -> bool:
    """If a resume abandoned one of the two histories, add the further one. The other comes last."""
    nearer, age = copies[-1], further.modified - copies[-1].modified
    # Had the further one come from the nearer one, their histories would agree.
    further_wins = age > 0 if abs(age) > _SAME_MOMENT else not _in_checkpoint(further)
    abandoned, survivor = (nearer, further) if further_wins else (further, nearer)
    old, new = abandoned.drafts[-1], survivor.drafts[-1]
    fork = fork_of(new.run, old.run)
    if not (fork and fork.agreed):
        return False
    if not all(map(is_of_a_launch, changed_keys(old.run.config, new.run.config))):
        return False
    if reached_its_end(old.run, old.run.config, by_epoch=old.by_epoch):
        return False
    survivor.report.warnings.append(
        f"{abandoned.report.path} holds another history, which a resume abandoned; it is left out"
    )
    if not fork.proves_resume:
        # It may be another training after all, so its stored run is not the survivor's to cut.
        for log in copies if further_wins else [further]:
            log.drafts[-1].fingerprints = []
    copies.insert(len(copies) - (not further_wins), further)
    return True


def _begins(longer: ParsedLog, shorter: ParsedLog) -> bool:
    whole, start = (log.drafts[0].fingerprints[0].hashes for log in (longer, shorter))
    return len(start) <= len(whole) and bool(whole[len(start) - 1] == start[-1])


def _in_checkpoint(log: ParsedLog) -> bool:
    return is_in_checkpoint(log.input.places[0].segments)


def _same_training(one: ParsedLog, other: ParsedLog) -> bool:
    here, there = one.input.places[0], other.input.places[0]
    namesakes = run_path(here.segments, here.is_folder) == run_path(there.segments, there.is_folder)
    # Logs of one kind that lie side by side under two names are two runs, even of one seed.
    if one.console == other.console and not namesakes and here.segments[:-1] == there.segments[:-1]:
        return False
    shares = [agreement(a, b) for a in one.drafts[-8:] for b in other.drafts[-8:]]
    if all(share is None for share in shares):
        return namesakes and one.console != other.console
    # A capture or a live tracker's files also hold what a resume later abandoned.
    keeps_abandoned = any(
        log.console or log.input.part or log.input.places[0].is_folder for log in (one, other)
    )
    long_enough = (
        min(max(m.points for m in log.drafts[-1].report.metrics) for log in (one, other)) >= 6
    )
    enough = 0.5 if keeps_abandoned and long_enough and not _end_differently(one, other) else 0.95
    return any(share is not None and share >= enough for share in shares)


def _end_differently(one: ParsedLog, other: ParsedLog) -> bool:
    """Whether two logs that begin alike and end on different values are two trainings.

    The other explanation is an attempt that a resume abandoned. That stops short of the training's
    end, and only a framework's own log leaves it out.
    """
    a, b = one.drafts[-1], other.drafts[-1]
    common = [
        n for n in a.run.metrics if n in b.run.metrics and n.rpartition("/")[2] not in _SCHEDULED
    ]
    name = next(filter(is_loss, common), None) or next(iter(common), None)
    if name is None:
        return False
    x, y = a.run.metrics[name], b.run.metrics[name]
    _, in_x, in_y = np.intersect1d(x.steps, y.steps, assume_unique=True, return_indices=True)
    if _close(x.values[in_x[-3:]], y.values[in_y[-3:]]) or _close(x.values[-3:], y.values[-3:]) > 1:
        return False
    longer = one if x.steps[-1] > y.steps[-1] else other
    return bool(x.steps[-1] == y.steps[-1]) or longer.generic


def agreement(one: Draft, other: Draft) -> float | None:
    """The share of points on which two runs agree, or None if they have none in common."""
    names = [
        name
        for name, series in one.run.metrics.items()
        if name in other.run.metrics and name.rpartition("/")[2] not in _SCHEDULED
        if len(series) == 1 or np.any(series.values != series.values[0])
    ]
    same = total = 0
    for name in [name for name in names if is_loss(name)] or names:
        a, b = one.run.metrics[name], other.run.metrics[name]
        _, in_a, in_b = np.intersect1d(a.steps, b.steps, assume_unique=True, return_indices=True)
        by_step = _close(a.values[in_a], b.values[in_b])
        # A console may count from 1 what the file counts from 0.
        by_order = _close(a.values, b.values) if len(a) == len(b) else 0
        same += max(by_step, by_order)
        total += len(a) if by_order > by_step else len(in_a)
    return same / total if total else None


def _close(a: Floats, b: Floats) -> int:
    """How many pairs are equal, once rounded to the decimals that the coarser log printed."""
    with np.errstate(all="ignore"):
        close = np.isclose(a, b, rtol=1e-6, atol=0, equal_nan=True)
        for decimals in range(2, 9):
            for short, long in ((a, b), (b, a)):
                printed = np.isclose(short, np.round(short, decimals), rtol=1e-12, atol=0)
                if printed.all():
                    close |= np.abs(short - long) <= 0.51 * 10.0**-decimals
            if close.all() or any(np.array_equal(x, np.round(x, decimals)) for x in (a, b)):
                break
    return int(close.sum())


def _richness(log: ParsedLog) -> tuple[bool, int, int]:
    """The best log is structured, and has most points. A constant counts as one point."""
    metrics = [metric for draft in log.drafts for metric in draft.report.metrics]
    telling = sum(metric.points if metric.min != metric.max else 1 for metric in metrics)
    return not log.console, telling, len(metrics)


def _best_of(logs: list[ParsedLog], launches: Launches) -> ParsedLog:
    partial = launches.logs if launches.was_resumed else []
    best = max((log for log in logs if log not in partial), key=_richness)
    if launches.history and best in launches.logs:
        # The run keeps its settings while an event file is ahead of the newest checkpoint.
        borrow_settings(best.drafts[-1], launches.history.drafts[0], launches.history.report.path)
    others = [log for log in logs if log is not best]
    borrowed = not best.drafts[-1].has_clock and _borrow_times(best.drafts[-1], others)
    best.superfluous = [log.input.places for log in others if log.console and not borrowed]
    reached = best.drafts[-1].report.last_step or 0
    _borrow_ending(best.drafts[-1], others)
    for other in others:
        if len(best.drafts) == len(other.drafts):
            for draft, theirs in zip(best.drafts, other.drafts, strict=True):
                borrow_settings(draft, theirs, other.report.path)
        # An event file has the images of a training whose own log has only numbers.
        last, attached = best.drafts[-1], [a for d in other.drafts for a in d.run.attachments]
        last.run = replace(last.run, attachments=[*last.run.attachments, *attached])
        further = other.drafts[-1].report.last_step or 0
        lacking = [n for n in other.drafts[-1].run.metrics if n not in best.drafts[-1].run.metrics]
        note = f"{other.report.path} tells of the same training and is passed over"
        share = agreement(best.drafts[-1], other.drafts[-1])
        note += f"; {1 - share:.0%} of their common points differ" if share and share < 1 else ""
        note += f"; it goes on to step {further:,}" if further > reached else ""
        note += f"; only it has {', '.join(lacking[:5])}" if lacking else ""
        best.drafts[-1].report.notes.append(note)
    absorb(best, others, logs[0].input.name)
    return best


def _borrow_ending(draft: Draft, others: list[ParsedLog]) -> None:
    """Take the status from the last launch's console log, unless training went on after it."""
    captures = [log for log in others if log.console]
    last = max(captures, key=lambda log: (log.modified, log.report.path), default=None)
    if last and (theirs := last.drafts[-1]).has_ending and not draft.has_ending:
        own = draft.run.metrics.get(main_metric_name(draft.run))
        shown = theirs.run.metrics.get(main_metric_name(draft.run))
        went_on = own and shown and own.steps[-1] > shown.steps[-1] + 1 and len(own) > len(shown)
        if not went_on:
            draft.run, draft.has_ending = replace(draft.run, status=theirs.run.status), True
            draft.report.notes.append(
                f"its status, {theirs.run.status}, is that of {last.report.path}"
            )


def absorb(winner: ParsedLog, others: list[ParsedLog], name: str) -> None:
    """The winner takes the name, and the others' fingerprints: an import may have read those."""
    for draft in winner.drafts:
        draft.fingerprints += [h for log in others for d in log.drafts for h in d.fingerprints]
        draft.run = replace(draft.run, name=after_takeover(draft.run.name, winner.input.name, name))
    winner.input = replace(winner.input, name=name)
    winner.repeats += sum(1 + log.repeats for log in others)


def _borrow_times(draft: Draft, others: list[ParsedLog]) -> bool:
    has_clock = [(log, log.drafts[-1]) for log in others if log.drafts[-1].has_clock]
    lenders = [(log, lender) for log, lender in has_clock if lender.anchor is None] or has_clock[:1]
    if not lenders:
        return False
    lenders.sort(key=lambda pair: pair[1].run.start)
    theirs = [series for _, lender in lenders for series in all_series(lender.run).values()]

    def times_at(steps: Ints, sources: list[Series]) -> Floats:
        # Launch by launch, so that of a repeated step the later time counts.
        known_steps = np.concatenate([series.steps for series in sources])
        order = np.argsort(known_steps, kind="stable")
        at = latest_index(known_steps[order], steps)
        times: Floats = np.concatenate([series.times for series in sources])[order][at]
        return times

    borrowed: dict[int, Floats] = {}

    def timed_series(name: str, series: Series) -> Series:
        if id(series.steps) not in borrowed:
            namesakes = [s for _, lender in lenders if (s := all_series(lender.run).get(name))]
            known = np.concatenate([series.steps[:0], *(s.steps for s in namesakes)])
            covered = np.isin(series.steps, known).all()
            borrowed[id(series.steps)] = times_at(series.steps, namesakes if covered else theirs)
        return replace(series, times=borrowed[id(series.steps)])

    log, lender = lenders[-1]
    draft.run = replace(
        draft.run,
        metrics={name: timed_series(name, series) for name, series in draft.run.metrics.items()},
        summary={name: timed_series(name, series) for name, series in draft.run.summary.items()},
        start=lenders[0][1].run.start,
        end=max(lender.run.end for _, lender in lenders),
    )
    draft.anchor, draft.has_clock = lender.anchor, True
    draft.report.times_from = f"borrowed from {log.report.path}: {lender.report.times_from}"
    return True
