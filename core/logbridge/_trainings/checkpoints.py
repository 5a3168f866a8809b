"""Each checkpoint holds a copy of the history so far, and maybe the results at its step."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace

from logbridge._files.neighbours import snapshot_family
from logbridge._plan.relaunch import changed_keys
from logbridge._report import plural
from logbridge._run_names import is_checkpoint_result, is_in_checkpoint, run_path
from logbridge._trainings.alignment import at_steps
from logbridge._trainings.curves import Curve
from logbridge._trainings.forks import fork_of, reached_its_end
from logbridge._trainings.merge import add_alongside, add_later_launch, stand_for
from logbridge._trainings.traces import Namer, Trace
from logbridge._vocabulary import is_of_a_launch

# Copying a folder leaves its files' times this close, in any order.
_SAME_MOMENT = 2.0


def without_stale_copies(traces: list[Trace]) -> list[Trace]:
    """Keeps the furthest of the copies, unless a resume abandoned that."""
    families: dict[object, list[Trace]] = defaultdict(list)
    for trace in traces:
        is_alone = len(trace.log.drafts) > 1 and trace.draft is not trace.log.drafts[-1]
        place = trace.log.input.places[0]
        is_a_copy = is_in_checkpoint(trace.path) or not snapshot_family(trace.path)
        family = (_run_of(trace), place.name) if is_a_copy else snapshot_family(trace.path)
        families[trace if is_alone or trace.log.input.part else family].append(trace)
    kept = {survivor for family in families.values() for survivor in _survivors(family)}
    return [trace for trace in traces if trace in kept]


def is_result_of_one(trace: Trace) -> bool:
    report = trace.draft.report
    at_one_step = len(trace.log.drafts) == 1 and report.first_step == report.last_step
    return at_one_step and is_checkpoint_result(trace.path)


def with_results(traces: list[Trace], results: list[Trace]) -> list[Trace]:
    """The results in each checkpoint's folder, as points of the training's run or of their own."""
    by_run: dict[object, list[Trace]] = defaultdict(list)
    for result in sorted(results, key=lambda each: each.draft.report.last_step or 0):
        by_run[_run_of(result)].append(result)
    for run, checkpoints in by_run.items():
        training = next((trace for trace in traces if _run_of(trace) == run), None)
        whole = training or checkpoints.pop(0)
        for other in checkpoints:
            is_later = (other.draft.report.last_step or 0) > (whole.draft.report.last_step or 0)
            if training is None and (other.draft.numbered or is_later):
                add_later_launch(whole, other, keep_first=False)
            else:
                add_alongside(whole, other)
        if checkpoints:
            more = plural(len(checkpoints), "more file")
            whole.draft.report.notes.append(f"with the results in {more} of its checkpoints")
        traces = traces if training else [*traces, whole]
    return traces


def _survivors(family: list[Trace]) -> list[Trace]:
    if len(family) == 1:
        return family
    namer = min((trace.namer for trace in family), key=lambda namer: namer.rank)
    family.sort(key=lambda each: (each.draft.report.last_step, not is_in_checkpoint(each.path)))
    trainings = [family[:1]]
    for later in family[1:]:
        if copies := next((each for each in trainings if _extends(later, each[-1])), None):
            copies.append(later)
        elif not any(_settle_resume(copies, later) for copies in trainings):
            trainings.append([later])
    trainings.sort(key=lambda copies: copies[-1].log.modified)
    for number, (*older, best) in enumerate(trainings, 1):
        for copy in older:
            stand_for(best, copy)
        if best.is_history or len(trainings) == 1:
            name = namer.name if number == 1 else f"{namer.name}~{number}"
            best.namer = Namer(namer.rank, name, namer.input)
    return [copies[-1] for copies in trainings]


def _extends(later: Trace, earlier: Trace) -> bool:
    whole, start = (each.draft.fingerprints[0].hashes for each in (later, earlier))
    if len(start) <= len(whole) and whole[len(start) - 1] == start[-1]:
        return True
    main, theirs = earlier.main, later.draft.run.metrics
    if not earlier.draft.run.metrics.keys() <= theirs.keys():
        return False
    same = at_steps(main, Curve(main.name, theirs[main.name]), main.series.steps).same
    return len(same) == len(main) and bool(same.all())


def _settle_resume(copies: list[Trace], further: Trace) -> bool:
    """If a resume abandoned one of the two histories, add the further one. The other comes last."""
    nearer, age = copies[-1], further.log.modified - copies[-1].log.modified
    if not (is_in_checkpoint(nearer.path) or is_in_checkpoint(further.path)):
        return False
    # Had the further one come from the nearer one, their histories would agree.
    further_wins = age > 0 if abs(age) > _SAME_MOMENT else not is_in_checkpoint(further.path)
    abandoned, survivor = (nearer, further) if further_wins else (further, nearer)
    old, new = abandoned.draft, survivor.draft
    fork = fork_of(new.run, old.run)
    if not (fork and fork.agreed):
        return False
    if not all(map(is_of_a_launch, changed_keys(old.run.config, new.run.config))):
        return False
    if reached_its_end(old.run, old.run.config, by_epoch=old.by_epoch):
        return False
    survivor.log.report.warnings.append(
        f"{abandoned.shown} holds another history, which a resume abandoned; it is left out"
    )
    if not fork.proves_resume:
        # It may be another training after all, so its stored run is not the survivor's to cut.
        for copy in copies if further_wins else [further]:
            copy.draft.fingerprints, copy.draft.run = [], replace(copy.draft.run, source="")
    copies.insert(len(copies) - (not further_wins), further)
    return True


def _run_of(trace: Trace) -> object:
    return run_path(trace.path, trace.log.input.places[0].is_folder)
