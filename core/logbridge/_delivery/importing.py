"""Takes the runs of one import to its destinations, batch by batch."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack

from logbridge._delivery.destination import Anchors, Destination, all_locked
from logbridge._runs.draft import Draft, ParsedLog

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
    only: Collection[str] | None = None,
    then: Callable[[Sequence[Draft]], None] = lambda drafts: None,
) -> None:
    """`then` gets each run once its outcomes are final, while the locks are still held."""
    with ExitStack() as stack:
        for number, batch in enumerate(batches(logs)):
            # Held to the end, so that the list of a destination's runs is read once and stays true.
            if not (number or dry_run):
                stack.enter_context(all_locked(destinations))
                for destination in destinations:
                    destination.matcher.runs.forget()
            anchors: Anchors = {}
            for destination in destinations:
                destination.deliver(batch, anchors, overwrite=overwrite, dry_run=dry_run, only=only)
            then(batch)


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


def _load(draft: Draft) -> float:
    """The share of a batch that the run fills."""
    attachments = draft.run.attachments
    size = sum(each.content.size for each in attachments)
    shares = size / _BATCH_BYTES, len(attachments) / _BATCH_ATTACHMENTS
    return max(draft.report.points / _BATCH_POINTS, *shares)
