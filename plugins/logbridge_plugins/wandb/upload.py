"""Brings a batch of runs to the server, whole and once, whatever fails on the way.

`wandb sync` reports success for runs that never arrived, so after each attempt the server is asked
what it holds. A run that stopped short is resumed from there. One whose rows were doubled, or
whose id was deleted, goes again under the next id.
"""

from __future__ import annotations

import re
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from logbridge import LogbridgeError
from logbridge_plugins.wandb.client import Client, last_step, row_count
from logbridge_plugins.wandb.ledger import Ledger
from logbridge_plugins.wandb.names import LEDGER_KEY, split_id
from logbridge_plugins.wandb.sync import sync
from logbridge_plugins.wandb.writing import Piece

_FRUITLESS_ATTEMPTS = 3
_MOST_ATTEMPTS = 20
# The service takes rows in before it counts them.
_SETTLING_SECONDS = 15
_REFUSED = re.compile(r"HTTP 40[13]\b")


@dataclass
class Upload:
    piece: Piece
    doomed: list[Any] = field(default_factory=list)
    """The runs to delete once this one is whole."""
    arrived: Any = None
    failure: str = ""
    setbacks: int = 0
    refused_ids: int = 0
    rest: Piece = field(init=False)
    """What the next attempt sends."""

    def __post_init__(self) -> None:
        self.rest = self.piece


def holds(run: Any, ledger: Ledger) -> bool:
    """Whether the server has all that the ledger counts, and no more."""
    return (
        (row_count(run), last_step(run)) == (ledger.rows, ledger.last_step)
        and run.summary_metrics.get(LEDGER_KEY) == ledger.text()
        and (ledger.status == "running" or run.state not in ("running", "crashed", "pending"))
    )


def carry_out(
    uploads: Sequence[Upload], client: Client, announce: Callable[[Iterable[str]], None]
) -> None:
    """Leave each upload with the run that `arrived`, or with its `failure`."""
    waiting = list(uploads)
    for to_go in reversed(range(_MOST_ATTEMPTS)):
        announce(upload.piece.run_id for upload in waiting)
        errors = sync([upload.rest for upload in waiting], client)
        try:
            found = _read_back(waiting, client, 0 if errors else _SETTLING_SECONDS)
        except LogbridgeError as error:
            for upload in waiting:
                upload.failure = str(error)
            return
        for upload in waiting:
            try:
                _advance(upload, found.get(upload.piece.run_id), errors, client, last=not to_go)
            except LogbridgeError as error:
                upload.failure = str(error)
        if not (waiting := [each for each in waiting if not each.arrived and not each.failure]):
            return


def _read_back(uploads: Sequence[Upload], client: Client, patience: float) -> Mapping[str, Any]:
    ledgers = {upload.piece.run_id: upload.piece.ledger for upload in uploads}
    deadline, pause = time.monotonic() + patience, 0.1
    found: dict[str, Any] = {}
    while True:
        found |= {run.id: run for run in client.runs(list(ledgers))}
        ledgers = {
            run_id: ledger
            for run_id, ledger in ledgers.items()
            if not (run := found.get(run_id))
            or not (holds(run, ledger) or row_count(run) > ledger.rows)
        }
        if not ledgers or time.monotonic() + pause > deadline:
            return found
        time.sleep(pause)
        pause = min(2 * pause, 2)


def _advance(upload: Upload, run: Any, errors: list[str], client: Client, last: bool) -> None:
    """Finish the upload, or choose what its next attempt sends, or raise."""
    piece = upload.piece
    if run and holds(run, piece.ledger):
        upload.arrived = run
        for old in upload.doomed:
            client.delete(old)
        return
    rest = piece.timeline.after(last_step(run)) if run else piece.timeline
    stopped_short = bool(run) and row_count(run) + len(rest.steps) == piece.ledger.rows
    # With no error the rows may still be on their way, and sending more could double them.
    unsure = not errors and (stopped_short or not run)
    # A resumed run goes on after its summary's step, and rows before that would be renumbered.
    resumable = stopped_short and (
        run.summary_metrics.get("_step", -1) <= last_step(run) <= piece.ledger.last_step
    )
    if not resumable or len(rest.steps) >= len(upload.rest.timeline.steps):
        upload.setbacks += 1
    # A tail alone cannot make a new run. The next import rewrites this one.
    spoiled_append = piece.sequel and not resumable
    refused = any(_REFUSED.search(line) for line in errors if piece.run_id in line)
    if unsure or spoiled_append or refused or last or upload.setbacks >= _FRUITLESS_ATTEMPTS:
        raise LogbridgeError(_failure(piece, run, errors, client))
    if resumable:
        upload.rest = replace(piece, timeline=rest, sequel=1)
        return
    if run:
        client.delete(run)
    # Whatever kept the run from being created, another id does no harm and cures a deleted one.
    # A run that was often replaced has a long line of those, which the clock leaps.
    stem, generation = split_id(piece.run_id)
    generation = max(generation + 1, int(time.time()) if upload.refused_ids else 0)
    upload.refused_ids += not run
    upload.piece = upload.rest = replace(piece, run_id=f"{stem}g{generation}")


def _failure(piece: Piece, run: Any, errors: list[str], client: Client) -> str:
    # An error that names no run may be any run's.
    own = [line for line in errors if piece.run_id in line] or errors
    said = "; ".join(dict.fromkeys(line.partition(". ")[0] for line in own))
    if _REFUSED.search(said):
        return client.refusal(said)
    cause = f" ({client.cleaned(said)})" if said else ""
    if not run:
        return (
            f"{client.shown} did not create the run{cause}. "
            "Check that WANDB_API_KEY may write to the project, and run this again"
        )
    count = f"{row_count(run):,} of {piece.ledger.rows:,} rows"
    return f"the upload is not whole: {client.shown} has {count}{cause}. Run this again to finish"
