"""Runs `wandb sync` on a batch of files. Whether they arrived is for the server to say."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from logbridge_plugins.wandb.client import Client
from logbridge_plugins.wandb.folder import folder_name
from logbridge_plugins.wandb.readers import folder_id
from logbridge_plugins.wandb.writing import Piece, write_file

# The upload must end with this process, even under SIGKILL: one that went on beside the next
# import would double rows. Nothing is ever sent on stdin; it closes when we are gone.
_WANDB = """
import os, runpy, threading
threading.Thread(target=lambda: (os.read(0, 1), os._exit(1)), daemon=True).start()
runpy.run_module("wandb", run_name="__main__")
"""
# By default it retries for days. It takes a wait of under a second for none given.
_SETTINGS = {
    "WANDB_X_GRAPHQL_RETRY_MAX": "2",
    "WANDB_X_GRAPHQL_RETRY_WAIT_MIN_SECONDS": "1",
    "WANDB_X_GRAPHQL_RETRY_WAIT_MAX_SECONDS": "1",
    "WANDB_X_FILE_STREAM_RETRY_MAX": "4",
    "WANDB_X_FILE_STREAM_RETRY_WAIT_MIN_SECONDS": "1",
    "WANDB_X_FILE_STREAM_RETRY_WAIT_MAX_SECONDS": "2",
}
# Other variables of W&B's describe a run (its id, name or sweep), and would leak into ours.
_CONNECTION = ("WANDB_X_", "WANDB__", "WANDB_HTTP", "WANDB_INSECURE_")
_PATHS = (
    "WANDB_IDENTITY_TOKEN_FILE",
    "WANDB_CREDENTIALS_FILE",
    "WANDB_CONFIG_DIR",
    "WANDB_CACHE_DIR",
    "WANDB_DATA_DIR",
)
_SLOWEST_BYTES_A_SECOND = 50_000


def sync(pieces: Sequence[Piece], client: Client) -> list[str]:
    """Return the errors that `wandb sync` printed. Its exit code says nothing."""
    with tempfile.TemporaryDirectory(prefix="logbridge-", ignore_cleanup_errors=True) as scratch:
        size = 0
        for piece in pieces:
            folder = Path(scratch, "runs", folder_name(piece))
            folder.mkdir(parents=True)
            with (folder / f"run-{piece.run_id}.wandb").open("wb") as file:
                write_file(file, piece)
                size += file.tell()
        deadline = 60 + 2 * len(pieces) + size // _SLOWEST_BYTES_A_SECOND
        with tempfile.TemporaryFile() as output:
            with subprocess.Popen(
                [sys.executable, "-c", _WANDB, "sync", "runs"],
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                cwd=scratch,
                # Ctrl-C is for logbridge, which may want this upload to finish.
                start_new_session=True,
                env=_environment(client, scratch),
            ) as process:
                try:
                    process.wait(deadline)
                except subprocess.TimeoutExpired:
                    return [f"wandb sync did not finish in {deadline} s"]
                finally:
                    process.kill()
            output.seek(0)
            lines = output.read().decode("utf-8", "replace").splitlines()
        errors = [line.partition("ERROR")[2].strip() for line in lines if "ERROR" in line]
        if errors:
            return [*_statuses(Path(scratch)), *errors]
        return lines[-1:] if process.returncode else []


def _statuses(scratch: Path) -> Iterator[str]:
    """The HTTP status of a failure stands only in the SDK's debug log."""
    for log in scratch.glob("wandb/logs/*.log"):
        with log.open("rb") as lines:
            for line in lines:
                with suppress(ValueError, KeyError, TypeError):
                    if b'"status"' in line and (entry := json.loads(line))["level"] == "ERROR":
                        run_id = folder_id(Path(entry["sync_path"]).parent.name)
                        yield f"HTTP {entry['status']} for run {run_id}"


def _environment(client: Client, scratch: str) -> dict[str, str]:
    inherited = {
        name: os.path.abspath(os.path.expanduser(value)) if name in _PATHS else value
        for name, value in os.environ.items()
        if not name.startswith("WANDB_") or name.startswith(_CONNECTION) or name in _PATHS
    }
    ours = {
        "WANDB_BASE_URL": client.base_url,
        "WANDB_DIR": scratch,
        "WANDB_ERROR_REPORTING": "false",
        # Else the path of the program on this machine goes into the run.
        "WANDB_PROGRAM": "logbridge",
    }
    return (
        _SETTINGS | inherited | ours | ({"WANDB_API_KEY": client.api_key} if client.api_key else {})
    )
