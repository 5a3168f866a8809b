"""The runs of a W&B server as a source."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

from logbridge import Item, LogbridgeError, Placement, Source, Status
from logbridge_plugins.attachments.formats import system_line
from logbridge_plugins.wandb import sdk
from logbridge_plugins.wandb.layout.history import History, as_float
from logbridge_plugins.wandb.layout.manifest import Manifest
from logbridge_plugins.wandb.layout.names import Project
from logbridge_plugins.wandb.runfile.definitions import declared_axes
from logbridge_plugins.wandb.runfile.into import runtime_in
from logbridge_plugins.wandb.runfile.reading import Contents
from logbridge_plugins.wandb.server.addresses import Address, is_same_service
from logbridge_plugins.wandb.server.client import (
    MOST_SAMPLES,
    Client,
    last_step,
    row_count,
    size_of,
)
from logbridge_plugins.wandb.server.login import Login, find_login
from logbridge_plugins.wandb.server.visibility import manifest_of, parse_time
from logbridge_plugins.wandb.source.hosted_artifacts import HostedArtifacts
from logbridge_plugins.wandb.source.run import labels_of, placement_of, run_items

# A run crashes when its program stops reporting.
_STATUSES: dict[str, Status] = {
    "finished": "finished",
    "failed": "failed",
    "crashed": "failed",
    "killed": "killed",
    "preempted": "killed",
}


def runs(source: Source) -> list[Any]:
    """The list may be hours behind, so each run is as its own page has it."""
    address, client = _reach(source.path)
    ids = [address.run] if address.run else [run.id for run in client.listed_all()]
    found = list(filter(None, map(client.run, dict.fromkeys(ids))))
    if not found:
        what = f"run {address.run} in {client.project}" if address.run else "runs there"
        raise LogbridgeError(f"{client.shown} shows you no {what}; check the entity and project")
    return found


def names(source: Source) -> dict[str, str]:
    return {run.id: _name(run) for run in source.shared(runs)}


def versions(source: Source) -> dict[str, str]:
    """A run that is still open may change without a sign."""
    client, found = _reach(source.path)[1], {}
    for run in source.shared(runs):
        if run.state not in _STATUSES:
            continue
        files = client.files(run) if source.carry else ()
        facts = [run.name, run.state, run.notes, run.tags, _group(run), _field(run, "job_type")]
        facts += [
            row_count(run),
            last_step(run),
            run.rawconfig,
            run.config,
            run.summary_metrics,
        ]
        facts += sorted((file.name, size_of(file), str(_field(file, "md5"))) for file in files)
        found[run.id] = hashlib.sha256(ascii((client.base_url, facts)).encode()).hexdigest()
    return found


def placements(source: Source) -> dict[str, Placement]:
    project = _reach(source.path)[0].project
    return {
        run.id: placement_of(run.name or run.id, project, manifest_of(run))
        for run in source.shared(runs)
    }


def read(source: Source) -> Iterator[Item]:
    client = _reach(source.path)[1]
    if not (run := client.run(source.part or "")):
        raise LogbridgeError("the run has just been deleted")
    history = client.history(run, (manifest_of(run) or Manifest()).first_step, source.carry)
    _count_shortfall(source, client, run, history)
    history.axes = declared_axes(run.rawconfig.get("_wandb"))
    contents = Contents(history, {**run.rawconfig, **run.config}, dict(run.summary_metrics))
    contents.has_ended = run.state in _STATUSES
    contents.system = _system_lines(source, client, run) if "system" in source.carry else []
    about = run.tags or (), run.notes, _group(run), _field(run, "job_type") or ""
    start, end = _span(run)
    status = _STATUSES.get(run.state, "running")
    facts = replace(labels_of(source, *about), status=status, start=start, end=end)

    def downloader(file: Any) -> _Download:
        return _Download(source.path, run.id, file.name, client, file)

    listing = partial(client.listing, run, downloader)
    return run_items(source, contents, facts, listing, HostedArtifacts(client, run).entries)


def _count_shortfall(source: Source, client: Client, run: Any, history: History) -> None:
    """The server's count may be too high. Only its export, made hours later, can show that."""
    if (short := row_count(run) - len(history.steps)) <= 0:
        return
    if max(history.steps, default=-1) >= last_step(run) and client.has_read_export(run):
        why = "the server counts them, but its export of the run has no such rows"
        source.leave_out("history rows", short, why=why)
        source.warn(f"{short:,} of its {row_count(run):,} rows are not there: {why}")
    else:
        why = "the server does not give them yet; try again when it has exported the run"
        source.lacks("history rows", short, why=why)


def _system_lines(source: Source, client: Client, run: Any) -> list[bytes]:
    rows = client.system_metrics(run)
    if len(rows) >= MOST_SAMPLES:
        source.warn(f"the server thins its system metrics out to {len(rows):,} samples")
    return [
        system_line(
            time, {key[len("system.") :]: row[key] for key in row if key.startswith("system")}
        )
        for row in rows
        if math.isfinite(time := as_float(row.get("_timestamp")))
    ]


class _Download:
    """A download that can be pickled: in another process it connects again."""

    def __init__(
        self, url: str, run_id: str, name: str, client: Client | None = None, file: Any = None
    ) -> None:
        self._url, self._run_id, self._name = url, run_id, name
        self._client, self._file = client, file

    def __call__(self, folder: str) -> str:
        client = self._client or _reach(self._url)[1]
        return client.download(self._file or client.file(self._run_id, self._name), folder)

    def __reduce__(self) -> tuple[Any, ...]:
        return _Download, (self._url, self._run_id, self._name)


def _reach(url: str) -> tuple[Address, Client]:
    sdk.require()
    address = Address.parse(url)
    if old := sdk.too_old():
        raise LogbridgeError(f"wandb {old} may skip rows: pip install 'wandb>={sdk.NEEDED}'")
    if not (login := find_login(even_offline=True)):
        raise LogbridgeError("log in to W&B first: run `wandb login`, or set WANDB_API_KEY")
    if address.host and not is_same_service(address.host, login.base_url):
        raise LogbridgeError("your login is for another server; set WANDB_BASE_URL for this one")
    return address, _client(login, Project(address.project, address.entity))


@lru_cache(maxsize=4)
def _client(login: Login, project: Project) -> Client:
    """One for all its runs, so that a server that has failed is waited for only once."""
    return Client(login, project, writes=False)


def _name(run: Any) -> str:
    manifest = manifest_of(run)
    return str(manifest.name if manifest else run.name or run.id)


def _group(run: Any) -> str:
    return str(_field(run, "group") or _field(run, "sweep_name") or "")


def _field(node: Any, field: str) -> Any:
    """An older server may lack a field."""
    with suppress(AttributeError):
        return getattr(node, field)
    return None


def _span(run: Any) -> tuple[float | None, float | None]:
    """A run that was synced later is dated by its upload, so its own clock goes first."""
    summary = run.summary_metrics
    start = as_float(summary.get("_timestamp")) - as_float(summary.get("_runtime"))
    created, heard = (parse_time(_field(run, field)) for field in ("created_at", "heartbeat_at"))
    if not math.isfinite(start):
        return created, heard
    start = min(start, created or start)
    return start, start + runtime if math.isfinite(runtime := runtime_in(summary)) else heard
