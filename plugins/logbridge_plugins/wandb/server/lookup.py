"""Finds a name's runs on a server whose list of runs may be hours behind.

The list, the receipts and the order of ids only say which ids to ask for. The run's own page says
what is there.
"""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from logbridge import Held
from logbridge_plugins.wandb.folder.receipts import Receipt, Receipts
from logbridge_plugins.wandb.layout.manifest import Manifest
from logbridge_plugins.wandb.layout.names import (
    MANIFEST_KEY,
    ROW_KEYS,
    Project,
    display_name,
    later_ids,
    split_id,
    stored_key,
)
from logbridge_plugins.wandb.server.client import Client, row_count
from logbridge_plugins.wandb.server.visibility import (
    Waiter,
    closing_manifest_of,
    has_files,
    has_later_rows,
    has_unfinished_write,
    is_ahead,
    is_recent,
    manifest_of,
    not_yet_visible,
    rows_awaited,
    shows_all,
)

# Runs are found by name. One that somebody renamed is found by its id, if that is an early one
# or `all_runs` has seen it.
_GENERATIONS_ASKED = 5
# One import looks a name up several times.
_ABSENT_SECONDS = 60
# With more names than this, a query for each would soon meet the rate limit.
_MOST_NAMES_ASKED = 25


@dataclass(frozen=True)
class Stored:
    manifest: Manifest
    runs: list[Any]
    """Oldest generation first. There are several only if a replacement is unfinished."""
    newest_id: str
    """That of the last run, or of an upload that the server does not show at all."""
    best: int = -1
    """Which of `runs` the manifest is of."""


class Lookup:
    def __init__(
        self, client: Client, project: Project, receipts: Receipts, waiter: Waiter
    ) -> None:
        self._client, self._project = client, project
        self._receipts, self._waiter = receipts, waiter
        self._known_ids: dict[str, set[str]] = defaultdict(set)
        self._deleted: set[str] = set()
        self._absent_until: dict[str, float] = {}

    def find(self, names: Sequence[str]) -> dict[str, Held]:
        ids = [self._project.run_id(name, n) for name in names for n in range(_GENERATIONS_ASKED)]
        ids += [run_id for name in names for run_id in self._known_ids.get(name, ())]
        listed = self._client.listed(ids, [display_name(name) for name in names])
        ours, others = self._by_name(listed, names)
        sent: dict[str, list[str]] = defaultdict(list)
        for run_id in self._receipts.filled():
            sent[split_id(run_id)[0]].append(run_id)
        found: dict[str, Held] = {}
        is_archive = len(names) > _MOST_NAMES_ASKED

        def look(names: Iterable[str]) -> None:
            for name in names:
                found.pop(name, None)
                sent_ids = sent[self._project.stem(name)]
                if held := self._held(name, ours[name], sent_ids, is_archive):
                    found[name] = held

        def is_visible() -> bool:
            look([name for name, held in found.items() if held.pending])
            return not any(held.pending for held in found.values())

        look(names)
        self._waiter.until(is_visible)
        taken = (name for name in names if name not in found and display_name(name) in others)
        return found | {name: Held(name=name, mark=None) for name in taken}

    def all_runs(self) -> list[Held]:
        listed = self._client.listed_imports()
        runs = {run.id: run for run in listed if run.id not in self._deleted}
        unlisted = {
            each: self._receipt(each) for each in self._receipts.filled() if each not in runs
        }
        recent = (run_id for run_id, receipt in unlisted.items() if receipt and is_recent(receipt))
        present = [*runs.values(), *self._present(recent)]
        ours, _ = self._by_name(present, [run.name for run in present])
        for name, its_runs in ours.items():
            self._known_ids[name].update(run.id for run in its_runs)
        return [self._held_from(name, its_runs) for name, its_runs in ours.items()]

    def note(self, name: str, run_id: str) -> None:
        """For an id that may be in use from now on."""
        self._known_ids[name].add(run_id)
        self._deleted.discard(run_id)

    def _by_name(
        self, runs: Iterable[Any], names: Iterable[str]
    ) -> tuple[dict[str, list[Any]], set[str]]:
        """Our runs by the names that they were given, and the display names of all others."""
        by_stem = {self._project.stem(name): name for name in names}
        ours: dict[str, list[Any]] = defaultdict(list)
        others = set()
        for run in runs:
            manifest = manifest_of(run)
            if name := manifest.name if manifest else by_stem.get(split_id(run.id)[0]):
                ours[name].append(run)
            else:
                others.add(run.name)
        return ours, others

    def _held(
        self, name: str, listed: list[Any], sent_ids: list[str], is_archive: bool
    ) -> Held | None:
        """What the server holds under a name. `is_archive`: too many names to ask for each."""
        receipts = {run_id: self._receipt(run_id) for run_id in sent_ids}
        ids = {run.id for run in listed} | self._known_ids.get(name, set())
        ids |= {run_id for run_id, receipt in receipts.items() if receipt and is_recent(receipt)}
        is_sole = len(ids) == len(listed) == 1
        if is_archive and is_sole and _list_matches_receipt(listed[0], receipts.get(listed[0].id)):
            # Trusting the list is safe here: any write fetches the run by its id first.
            return self._held_from(name, listed)
        if not ids:
            run = self._first_run(name)
            return run and self._held_from(name, [run])
        newest, runs = max(ids, key=split_id), self._present(ids)
        rows = rows_awaited(None, receipts.get(newest))
        if rows is not None and newest not in [run.id for run in runs]:
            pending = not_yet_visible(self._client.shown, None, rows)
            stored = Stored(Manifest(), runs, newest)
            return Held(name=name, mark="", complete=False, pending=pending, handle=stored)
        # A rewrite elsewhere may have deleted them all, and its run is not listed yet.
        runs = runs or self._present(later_ids(newest))
        return self._held_from(name, runs) if runs else None

    def _held_from(self, name: str, runs: list[Any]) -> Held:
        """Judge whether the newest of a name's runs is whole, cut off, or not yet visible."""
        runs = sorted(runs, key=lambda run: split_id(run.id)[1])
        run, manifest = runs[-1], manifest_of(runs[-1]) or Manifest()
        receipt = self._receipt(run.id)
        # Other rows than expected may be a training's, unless logbridge knows of a broken write.
        has_all_rows = row_count(run) >= manifest.rows or (receipt and receipt.stage == "seen")
        is_changed = has_all_rows and not has_unfinished_write(run, receipt)
        is_whole = shows_all(run, manifest) or is_changed or has_later_rows(run)
        is_whole = bool(is_whole and not is_ahead(receipt, run))
        if is_whole and not (receipt and receipt.stage == "seen" and receipt.is_for(manifest)):
            is_whole = has_files(self._client, run, manifest)
        rows = None if is_whole else rows_awaited(run, receipt)
        pending = "" if rows is None else not_yet_visible(self._client.shown, run, rows)
        if not is_whole and len(runs) > 1:
            # Until its successor is whole, the old copy is the run.
            run, manifest = runs[0], manifest_of(runs[0]) or Manifest()
        return Held(
            name=name,
            mark=manifest.mark,
            complete=is_whole and len(runs) == 1,
            pending=pending,
            handle=Stored(manifest, runs, runs[-1].id, 0 if run is runs[0] else -1),
        )

    def _present(self, ids: Iterable[str]) -> list[Any]:
        runs = {run_id: self._client.run(run_id) for run_id in sorted(ids, key=split_id)}
        self._deleted.update(run_id for run_id, run in runs.items() if not run)
        return list(filter(None, runs.values()))

    def _first_run(self, name: str) -> Any:
        if time.monotonic() < self._absent_until.get(name, 0):
            return None
        run = self._client.run(self._project.run_id(name, 0))
        self._absent_until[name] = 0 if run else time.monotonic() + _ABSENT_SECONDS
        return run

    def _receipt(self, run_id: str) -> Receipt | None:
        return self._receipts.read(run_id, self._client.address)


def foreign_keys(run: Any) -> list[str]:
    """What others logged to the run. The manifest comes with the summary that it describes."""
    manifest = closing_manifest_of(run)
    if manifest is None:
        return []
    own = {stored_key(name, manifest.axis) for name in (*manifest.metrics, *manifest.summary)}
    own |= {stored_key(name, manifest.axis) for name in (*manifest.results, *manifest.added)}
    own |= {*manifest.media, *ROW_KEYS, manifest.axis, MANIFEST_KEY, "_wandb"}
    return [key for key in run.summary_metrics if key not in own]


def _list_matches_receipt(run: Any, receipt: Receipt | None) -> bool:
    """Whether the list shows the run whole, and as it was last seen from here."""
    manifest = closing_manifest_of(run)
    if manifest is None or receipt is None:
        return False
    return receipt.stage == "seen" and receipt.is_for(manifest) and shows_all(run, manifest)
