"""`list` and `remove`: the runs that logbridge made at a destination."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from logbridge._delivery.attachment_changes import changed_files
from logbridge._delivery.destination import Destination, all_locked
from logbridge._delivery.gate import is_as_written
from logbridge._delivery.launches import is_alive
from logbridge._delivery.log_location import LogLocation
from logbridge._delivery.mark import Mark, as_superseded, held_mark
from logbridge._delivery.run_index import first_name
from logbridge._delivery.stored_points import can_read
from logbridge._errors import LogbridgeError
from logbridge._report import ListedRun, RunList, listed
from logbridge._secrets import mask_text
from logbridge._sink import Held, Sink, implements


@dataclass(eq=False)
class _Entry:
    destination: Destination
    held: Held
    mark: Mark | None
    listed: ListedRun


class Inventory:
    def __init__(self, destinations: Sequence[Destination], warnings: list[str]) -> None:
        self._destinations, self._entries = destinations, list[_Entry]()
        self.result = RunList(destinations=[d.report for d in destinations], warnings=warnings)
        for destination in (each for each in destinations if not each.report.error):
            with destination.guard():
                self._entries += _entries_at(destination)

    def list_all(self) -> RunList:
        for entry in self._entries:
            sink = entry.destination.sink
            if not entry.listed.status and entry.held.complete and "status" in sink.reads_back:
                # Older marks do not have it.
                with entry.destination.guard():
                    entry.listed.status = sink.read(entry.held).status
        self.result.runs = [entry.listed for entry in self._entries]
        return self.result

    def keep_batch(self, batch: str | None) -> None:
        """None is the last."""
        wanted = batch or max((entry.listed.batch or "" for entry in self._entries), default="")
        self._entries = [entry for entry in self._entries if entry.listed.batch == wanted]
        if not self._entries:
            self.result.errors.append(
                f"there is no batch {batch}; `list` shows them"
                if batch
                else "no run has a batch; name those to remove, as `list` shows them"
            )

    def keep_superseded(self) -> None:
        self._entries = [entry for entry in self._entries if entry.listed.superseded]

    def keep_named(self, names: Sequence[str]) -> None:
        """Each is a name or an id, or else a glob."""
        chosen: dict[_Entry, None] = {}
        for name in names:
            found = [e for e in self._entries if name in (e.listed.name, e.listed.id, e.held.name)]
            found = found or [e for e in self._entries if fnmatchcase(e.listed.name, name)]
            chosen |= dict.fromkeys(found)
            if not found:
                is_a_folder = any(e.listed.name.startswith(f"{name}/") for e in self._entries)
                hint = f"; for those below it, give '{name}/*'" * is_a_folder
                self.result.errors.append(mask_text(f'logbridge made no run "{name}" there{hint}'))
        self._entries = list(chosen)

    def remove(
        self, *, force: bool, dry_run: bool, confirm: Callable[[RunList], bool] | None
    ) -> RunList:
        """No lock is held while a person thinks, so all is checked again after that."""
        result = self.result
        result.runs, result.dry_run = [entry.listed for entry in self._entries], True
        if dry_run or confirm:
            self._remove_all(force, dry_run=True)
            is_pointless = not any(run.action == "removed" for run in result.runs)
            if dry_run or is_pointless or not (confirm and confirm(result)):
                return result
        result.dry_run = False
        self._entries = [each for each in self._entries if each.listed.action in (None, "removed")]
        with all_locked([d for d in self._destinations if self._entries_at(d)]):
            self._remove_all(force, dry_run=False)
        return result

    def _entries_at(self, destination: Destination) -> list[_Entry]:
        return [entry for entry in self._entries if entry.destination is destination]

    def _remove_all(self, force: bool, dry_run: bool) -> None:
        for destination in self._destinations:
            entries, sink = self._entries_at(destination), destination.sink
            if entries and not destination.report.error:
                with destination.guard():
                    if not implements(sink, "remove_run"):
                        raise LogbridgeError("this sink cannot remove runs")
                    now = sink.find([entry.held.name for entry in entries])
                    for entry in entries:
                        _remove(entry, now.get(entry.held.name), force, dry_run)
                    if not dry_run:
                        sink.flush()
            if destination.report.error:
                for entry in entries:
                    entry.listed.action = "failed"


def _entries_at(destination: Destination) -> list[_Entry]:
    sink = destination.sink
    if not implements(sink, "all_runs"):
        raise LogbridgeError("this sink cannot list its runs")
    found = sink.find([first_name(held, held_mark(held)) for held in sink.all_runs()])
    marks = {name: held_mark(held) for name, held in found.items() if held.mark is not None}
    superseded = {each for mark in marks.values() if mark for each in mark.supersedes.split()}
    entries = []
    for name, mark in marks.items():
        run_id, url = destination.locate(name)
        run = ListedRun(sink=sink.name, name=name, id=run_id, url=url)
        if mark:
            run.source, run.batch, run.status = mark.source, mark.batch or None, mark.status or None
            run.superseded = as_superseded(name, mark) in superseded
        entries.append(_Entry(destination, found[name], mark, run))
    return sorted(entries, key=lambda entry: (entry.listed.batch or "", entry.listed.name))


def _remove(entry: _Entry, held: Held | None, force: bool, dry_run: bool) -> None:
    run, sink = entry.listed, entry.destination.sink
    try:
        if held is None or held.mark != entry.held.mark:
            raise LogbridgeError("it is being written to, or was since it was listed")
        if held.pending:
            raise LogbridgeError(held.pending)
        if not force and (obstacle := _obstacle(sink, held, entry.mark)):
            run.action, run.message = "refused", f"{obstacle}. --force removes it all the same"
            return
        mark = entry.mark
        is_only_copy = mark and (mark.launch or LogLocation.parse(mark.source).is_gone)
        warning = (
            "no log of it is known to be left, so this may be the only copy" if is_only_copy else ""
        )
        run.action, run.message = "removed", warning if dry_run else sink.remove_run(held)
    except Exception as error:
        run.action, run.message = "failed", entry.destination.cause(error)


def _obstacle(sink: Sink, held: Held, mark: Mark | None) -> str:
    if mark is None:
        return "its mark cannot be read, so there is no telling what others have added"
    added = [*sink.added_by_others(held), *sink.edited_by_others(held)]
    added += [f"{name}, with --into" for name in sink.added_metrics(held)]
    if mark.attached and held.complete:
        added += changed_files(sink.attachments(held))
    if is_alive(mark):
        return "its training is still running"
    if added:
        return mask_text(f"others have added to it ({listed(added, 5)})")
    if held.complete and can_read(sink) and not is_as_written(sink, held, mark, sink.read(held)):
        return "others have added to or changed its points"
    return ""
