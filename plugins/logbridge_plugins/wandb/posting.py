"""Posts the rows of long runs itself, between a `wandb sync` that opens and one that closes them.

`wandb sync` measures its whole buffer again for each row, so on a long run with few metrics it is
hardly faster than a loop of `run.log`. The requests here are the ones that it would make.
"""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace

from logbridge import LogbridgeError
from logbridge_plugins.wandb.client import Client
from logbridge_plugins.wandb.file_writing import Piece
from logbridge_plugins.wandb.rows import history_lines
from logbridge_plugins.wandb.sync import is_connection_customised, sync
from logbridge_plugins.wandb.sync_log import Attempt

# Below this, starting the SDK a second time costs more than it saves.
_FEWEST_ROWS = 25_000
# Escaped, this stays under the 10 MB of the SDK's own requests.
_REQUEST_BYTES = 5_000_000
# An interruption spoils the runs that are open. `wandb sync` has as many under way.
_RUNS_AT_ONCE = 5


def is_long_and_plain(piece: Piece) -> bool:
    is_plain = not (piece.sequel or piece.added or piece.run.attachments)
    return is_plain and len(piece.timeline.steps) >= _FEWEST_ROWS


def send(plain: Sequence[Piece], long: Sequence[Piece], client: Client) -> dict[str, Attempt]:
    """Return what became of each piece, by run id."""
    if not long or is_connection_customised() or not client.answers_directly():
        return sync([*plain, *long], client)
    attempts: dict[str, Attempt] = {}
    for first in range(0, len(long), _RUNS_AT_ONCE):
        attempts |= _send_group(() if first else plain, long[first : first + _RUNS_AT_ONCE], client)
    return attempts


def _send_group(
    plain: Sequence[Piece], long: Sequence[Piece], client: Client
) -> dict[str, Attempt]:
    attempts = sync([*plain, *(replace(piece, part="opening") for piece in long)], client)

    def filled() -> Iterator[Piece]:
        for piece in long:
            if attempts[piece.run_id].is_sent:
                attempts[piece.run_id] = attempt = _post_rows(piece, client)
                if attempt.is_sent:
                    yield piece.closing()

    closed, since = sync(filled(), client), time.monotonic()
    while late := [p for p in long if p.run_id in closed and closed[p.run_id].is_rate_limited]:
        try:
            client.wait_for_rate_limit(since)
        except LogbridgeError as error:
            closed |= {piece.run_id: Attempt(final_error=str(error)) for piece in late}
        else:
            closed |= sync(map(Piece.closing, late), client)
    return attempts | {run_id: replace(each, has_begun=True) for run_id, each in closed.items()}


def _post_rows(piece: Piece, client: Client) -> Attempt:
    offset = 0
    for lines in _batches(piece):
        body = {"files": {"wandb-history.jsonl": {"offset": offset, "content": lines}}}
        try:
            error = client.post_to_run(piece.run_id, body)
        except LogbridgeError as final:
            return Attempt(has_begun=True, final_error=str(final))
        if error:
            return Attempt(has_begun=True, error=error)
        offset += len(lines)
    return Attempt(has_begun=True, is_sent=True)


def _batches(piece: Piece) -> Iterator[list[str]]:
    batch: list[str] = []
    size = 0
    for line in history_lines(piece.run, piece.timeline, piece.manifest.start, piece.manifest.axis):
        length = len(line.encode())
        if batch and size + length > _REQUEST_BYTES:
            yield batch
            batch, size = [], 0
        batch.append(line)
        size += length
    yield batch
