"""Takes the runs of one import to its destinations, batch by batch."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack

from logbridge._building.draft import Draft, ParsedLog
from logbridge._delivery.destination import Anchors, Destination, all_locked

# Runs go to a sink in batches, since looking up and uploading cost much the same for one or many.
_BATCH_RUNS = 200
_BATCH_POINTS = 1_000_000
# Downloads and decoded media wait in temporary files until their batch is done.
_BATCH_BYTES = 2**30
_BATCH_ATTACHMENTS = 50_000


def deliver_all(
    logs: Iterable[ParsedLog],
    destinations: Sequence[Destination],
    *,
    overwrite: bool,
    dry_run: bool,
    then: Callable[[Sequence[Draft]], None] = lambda drafts: None,
) -> None:
    """`then` gets each run once its outcomes are final, while the locks are still held."""
    refused: list[Draft] = []
    with ExitStack() as stack:
        for number, batch in enumerate(batches(logs)):
            # Held to the end, so that the list of a destination's runs is read once and stays true.
            if not (number or dry_run):
                stack.enter_context(all_locked(destinations))
                for destination in destinations:
                    destination.matcher.runs.forget()
            anchors: Anchors = {}
            for destination in destinations:
                destination.deliver(batch, anchors, overwrite=overwrite, dry_run=dry_run)
            waiting = [] if _is_full(refused) else list(filter(_was_refused, batch))
            refused += waiting
            then([draft for draft in batch if draft not in waiting])
        for position, destination in enumerate(destinations):
            _try_again(refused, destination, position, dry_run)
        then(refused)


def batches(logs: Iterable[ParsedLog]) -> Iterator[list[Draft]]:
    """The runs of a job stay together, since they compete for the same earlier runs."""
    batch: list[Draft] = []
    load = 0.0
    for log in logs:
        batch += log.drafts
        load += sum(map(_load, log.drafts))
        log.drafts, log.account = [], []
        ends_its_job = batch[-1].position == len(batch[-1].siblings) - 1
        if ends_its_job and (len(batch) >= _BATCH_RUNS or load >= 1):
            yield batch
            batch.clear()
            load = 0.0
    if batch:
        yield batch


def _try_again(drafts: list[Draft], destination: Destination, position: int, dry_run: bool) -> None:
    """Retry logs that were refused because an imported log had lain at their path.

    If a later batch found that log elsewhere, the newcomer may have a run of its own.
    """
    settled = destination.matcher.contested & destination.matcher.claimed
    again = [
        draft
        for draft in drafts
        if draft.run.name in settled and draft.report.outcomes[position].action == "refused"
    ]
    later = [draft.report.outcomes[position + 1 :] for draft in again]
    for draft in again:
        del draft.report.outcomes[position:]
    if again:
        destination.deliver(again, {}, dry_run=dry_run)
    for draft, outcomes in zip(again, later, strict=True):
        draft.report.outcomes += outcomes


def _was_refused(draft: Draft) -> bool:
    return any(outcome.action == "refused" for outcome in draft.report.outcomes)


def _is_full(drafts: list[Draft]) -> bool:
    return sum(map(_load, drafts)) >= 1


def _load(draft: Draft) -> float:
    """The share of a batch that the run fills."""
    attachments = draft.run.attachments
    size = sum(each.content.size for each in attachments)
    shares = size / _BATCH_BYTES, len(attachments) / _BATCH_ATTACHMENTS
    return max(draft.report.points / _BATCH_POINTS, *shares)
