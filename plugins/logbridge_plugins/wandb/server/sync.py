"""Runs `wandb sync` on a batch of files, and stops it when it gets nowhere."""

from __future__ import annotations

import os
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from logbridge import LogbridgeError
from logbridge_plugins.wandb.runfile.writing import Piece, write_file
from logbridge_plugins.wandb.server.client import Client
from logbridge_plugins.wandb.server.sync_folder import sync_folder
from logbridge_plugins.wandb.server.sync_log import Attempt, SyncLog

# The SDK loads while the pieces are made and written; a byte on stdin says that they are ready.
# The upload must end with this process, even under SIGKILL: one that went on beside the next
# import would double rows. So it ends when stdin closes, and the next import waits for that.
_WANDB = """
import os, runpy, threading, wandb
os.read(0, 1) or os._exit(1)
threading.Thread(target=lambda: (os.read(0, 1), os._exit(1)), daemon=True).start()
runpy.run_module("wandb", run_name="__main__")
"""
# Only the SDK knows which rows a rate limit turned away, so it repeats those requests itself, as
# it does by default for days; `_watch` ends that for any other failure. A run that cannot be
# opened has sent nothing, and is given up soon. The SDK takes a wait under a second for none given.
_SETTINGS = {
    "WANDB_X_GRAPHQL_RETRY_MAX": "2",
    "WANDB_X_GRAPHQL_RETRY_WAIT_MIN_SECONDS": "1",
    "WANDB_X_GRAPHQL_RETRY_WAIT_MAX_SECONDS": "1",
    "WANDB_X_FILE_STREAM_RETRY_WAIT_MIN_SECONDS": "1",
    "WANDB_X_FILE_STREAM_RETRY_WAIT_MAX_SECONDS": "20",
    "WANDB_X_FILE_TRANSFER_RETRY_MAX": "3",
    "WANDB_X_FILE_TRANSFER_RETRY_WAIT_MIN_SECONDS": "1",
    # Each row costs it time in proportion to the rows that wait, so few should wait.
    "WANDB_X_FILE_STREAM_TRANSMIT_INTERVAL": "1",
}
_RETRY_MAX, _ROW_RETRIES = "WANDB_X_FILE_STREAM_RETRY_MAX", 3
# Other variables of W&B's describe a run (its id, name or sweep), and would leak into ours.
_CONNECTION = ("WANDB_X_", "WANDB__", "WANDB_HTTP", "WANDB_INSECURE_")
_PATHS = (
    "WANDB_IDENTITY_TOKEN_FILE",
    "WANDB_CREDENTIALS_FILE",
    "WANDB_CONFIG_DIR",
    "WANDB_CACHE_DIR",
    "WANDB_DATA_DIR",
)
# Enough for the largest request, of 10 MB, on a slow line.
_SILENT_SECONDS = 240
# It says nothing while a file goes up.
_SLOWEST_BYTES_A_SECOND = 100_000


def sync(pieces: Sequence[Piece], client: Client) -> dict[str, Attempt]:
    """Return what became of each piece, by run id. The exit code of `wandb sync` says nothing."""
    with sync_folder(client.address) as (scratch, output):
        # Else the path of the program on this machine goes into the run. Another's keeps its own.
        program = "" if any(piece.is_foreign for piece in pieces) else "logbridge"
        environment = _environment(client, scratch) | {"WANDB_PROGRAM": program}
        with _started(environment, scratch, output) as process:
            files, size = {}, 0
            for piece in pieces:
                files[piece.run_id] = _written(piece, scratch)
                size += sum(each.content.size for each in piece.run.attachments)
            silence = _SILENT_SECONDS + size // _SLOWEST_BYTES_A_SECOND
            log = SyncLog(Path(scratch, "wandb"), files)
            try:
                was_stopped, final_error = _watch(process, log, client, silence), ""
            except LogbridgeError as error:
                was_stopped, final_error = True, str(error)
        output.seek(0)
        lines = output.read().decode("utf-8", "replace").splitlines()
        log.read_on()
        errors = [line.partition("ERROR")[2].strip() for line in lines if "ERROR" in line]
        for run_id, attempt in log.attempts.items():
            own = [line for line in errors if run_id in line]
            is_marked = os.path.exists(f"{files[run_id]}.synced")
            attempt.is_sent = is_marked and not (attempt.is_broken or own)
            attempt.final_error = final_error
            # When in doubt some rows have gone: the run is then not added to.
            is_under_way = was_stopped and os.path.exists(f"{files[run_id]}.syncstate")
            attempt.has_begun |= (
                is_marked or is_under_way or (was_stopped and not log.is_understood)
            )
            if not was_stopped:
                said = "; ".join(dict.fromkeys(own or errors or lines[-1:]))
                attempt.error = attempt.error or said or "wandb sync gave no reason"
        return log.attempts


@contextmanager
def _started(
    environment: dict[str, str], scratch: str, output: IO[bytes]
) -> Iterator[subprocess.Popen[bytes]]:
    with subprocess.Popen(
        [sys.executable, "-c", _WANDB, "sync", "runs"],
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=output,
        stderr=output,
        cwd=scratch,
        # Ctrl-C is for logbridge, which may want this upload to finish.
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        env=environment,
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def _written(piece: Piece, scratch: str) -> Path:
    path = Path(scratch, "runs", piece.folder, f"run-{piece.run_id}.wandb")
    path.parent.mkdir(parents=True)
    with path.open("wb") as file:
        write_file(file, piece, path.parent)
    piece.save_files(path.parent, may_link=True)
    return path


def _watch(process: subprocess.Popen[bytes], log: SyncLog, client: Client, silence: int) -> bool:
    """Let it begin. Return whether it has to be stopped, because a run's rows keep failing."""
    assert process.stdin
    # If it has died already, its output says why.
    with suppress(OSError):
        process.stdin.write(b"\n")
    retries = int(os.environ.get(_RETRY_MAX) or _ROW_RETRIES)
    while True:
        with suppress(subprocess.TimeoutExpired):
            process.wait(0.25)
            return False
        log.read_on()
        attempts = [each for each in log.attempts.values() if not each.is_broken]
        failing = [each for each in attempts if each.failures > retries]
        # Runs that are getting through may finish first.
        if failing and not any(each.is_under_way and each.failures <= retries for each in attempts):
            return True
        if limited := [each.limited_since for each in attempts if each.limited_since]:
            client.retries.announce(min(limited))
        elif time.monotonic() - log.last_activity > silence:
            raise LogbridgeError(f"wandb sync has been silent for {silence} s")


def _environment(client: Client, scratch: str) -> dict[str, str]:
    inherited = {
        name: os.path.abspath(os.path.expanduser(value)) if name in _PATHS else value
        for name, value in os.environ.items()
        if not name.startswith("WANDB_") or name.startswith(_CONNECTION) or name in _PATHS
    }
    inherited.pop(_RETRY_MAX, None)
    ours = {
        "WANDB_BASE_URL": client.base_url,
        "WANDB_DIR": scratch,
        "WANDB_ERROR_REPORTING": "false",
    }
    return (
        _SETTINGS | inherited | ours | ({"WANDB_API_KEY": client.api_key} if client.api_key else {})
    )
