"""Recognises W&B's files and addresses. The reading itself loads only when it is needed."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from logbridge import Item, Placement, Reader, Source
from logbridge.syntax import first_records, table_header
from logbridge_plugins.wandb.folder_names import folder_id


class RunFiles(Reader):
    """W&B's `run-<id>.wandb`, alone or in its run folder.

    Written by wandb 0.10 and later. `_step` counts calls of `run.log` from 0, unless the program
    gave its own steps. A metric that `define_metric` ties to another lands on that one's values.
    """

    name = "wandb"
    priority = -3
    sidecars = ()
    options = {"links": "`follow` carries files that `run.save` linked to, wherever they lie"}

    def detect(self, source: Source) -> bool:
        if source.is_folder:
            return bool(source.shared(_launches))
        # A damaged one is claimed by its name, so that it is recovered or fails by name.
        return source.head.startswith(b":W&B\xe1\xbe") or (
            _is_run_file(source) and bool(source.head)
        )

    def parts(self, source: Source) -> Mapping[str, str]:
        from logbridge_plugins.wandb.source.run import id_and_name

        if not source.is_folder:
            return dict([id_and_name(source)])
        launches = source.shared(_launches).items()
        return {run_id: id_and_name(_run_file(folders[-1]))[1] for run_id, folders in launches}

    def versions(self, source: Source) -> Mapping[str, str]:
        # What a run carries may lie in the SDK's cache.
        if not source.is_folder or source.carry or source.migrating:
            return {}
        by_run = {
            run_id: [part.version() for each in folders for part in _own_parts(each, source)]
            for run_id, folders in source.shared(_launches).items()
        }
        return {run_id: " ".join(versions) for run_id, versions in by_run.items() if all(versions)}

    def placements(self, source: Source) -> Mapping[str, Placement]:
        from logbridge_plugins.wandb.layout.names import split_id
        from logbridge_plugins.wandb.source.run import placement_in

        if not source.is_folder:
            return dict.fromkeys(self.parts(source), placement_in(source))
        launches = source.shared(_launches).items()
        # Only the first file of one of ours opens with a manifest. Others may have been renamed.
        return {
            run_id: placement_in(_run_file(folders[0 if split_id(run_id)[0] else -1]))
            for run_id, folders in launches
        }

    def left_behind(self, source: Source) -> Mapping[str, int | None]:
        # `wandb sync` makes wandb-metadata.json of them.
        return {"machine and git details that are in no file": None}

    def files(self, source: Source) -> Iterable[Source]:
        launches = source.shared(_launches)
        folders = [each for its in launches.values() for each in its]
        # Else the last launch of a resumed run would be read again through this link.
        latest = source.find("latest-run")
        folders += [latest] if latest and _launches(latest).keys() & launches.keys() else []
        return [part for each in folders for part in _own_parts(each, source)]

    def read(self, source: Source) -> Iterable[Item]:
        from logbridge_plugins.wandb.source.run import run_file_items

        return run_file_items(source, _run_files(source))

    def made_by_logbridge(self, source: Source) -> bool:
        from logbridge_plugins.wandb.layout.names import split_id

        ids = source.shared(_launches) if source.is_folder else self.parts(source)
        return all(split_id(run_id)[0] for run_id in ids)


class HostedRuns(Reader):
    """A W&B server's runs: wandb://ENTITY/PROJECT[/RUN_ID], or the URL of such a page."""

    name = "wandb-server"
    priority = -3
    sidecars = ()

    def detect(self, source: Source) -> bool:
        return False

    def opens(self, url: str) -> bool:
        from logbridge_plugins.wandb.server.addresses import is_address

        return is_address(url)

    def parts(self, source: Source) -> Mapping[str, str]:
        from logbridge_plugins.wandb.source.server import names

        return names(source)

    def versions(self, source: Source) -> Mapping[str, str]:
        from logbridge_plugins.wandb.source.server import versions

        return versions(source)

    def placements(self, source: Source) -> Mapping[str, Placement]:
        from logbridge_plugins.wandb.source.server import placements

        return placements(source)

    def left_behind(self, source: Source) -> Mapping[str, int | None]:
        kinds = "artifacts", "registries", "reports", "workspaces", "sweep definitions"
        return dict.fromkeys([*kinds, *["system metrics"] * ("system" not in source.carry)])

    def read(self, source: Source) -> Iterable[Item]:
        from logbridge_plugins.wandb.source.server import read

        return read(source)


class HistoryLines(Reader):
    """`wandb-history.jsonl`: `{"loss": 0.4, "_runtime": 4.9, "_timestamp": 1.58e9, "_step": 0}`.

    Written by wandb before 0.10, and kept by the server. Steps are as in a run file.
    """

    name = "wandb-history"
    priority = -4
    sidecars = ()

    def detect(self, source: Source) -> bool:
        if _is_companion(source):
            return True
        return b'"_step"' in source.head and any(
            "_step" in record and ("_timestamp" in record or "_runtime" in record)
            for record in first_records(source)[:1]
        )

    def read(self, source: Source) -> Iterable[Item]:
        from logbridge_plugins.wandb.source.run import history_items

        if _is_companion(source):
            source.warn("it holds W&B's summary or system statistics; the run is in its history")
            return ()
        return history_items(source)


class ChartExport(Reader):
    """A chart's CSV download: `"Step","run - loss","run - loss__MIN","run - loss__MAX"`.

    The first column is the chart's x axis. W&B samples a chart, so points may be missing.
    """

    name = "wandb-export"
    priority = -7
    sidecars = ()
    options = {"decimal": "the decimal mark, if a spreadsheet saved the file: point or comma"}

    def detect(self, source: Source) -> bool:
        if b"__MIN" in source.head:
            names = set(table_header(source))
            return any({f"{name}__MIN", f"{name}__MAX"} <= names for name in names)
        if not source.head.startswith(b'"Step","'):
            return False
        curves = table_header(source)[1:]
        return bool(curves) and all(" - " in name for name in curves)

    def read(self, source: Source) -> Iterable[Item]:
        from logbridge_plugins.wandb.source.chart_export import export_items

        return export_items(source)


def _is_companion(source: Source) -> bool:
    """Claimed so that no generic reader makes a run of it."""
    return source.name.startswith(("wandb-summary.json", "wandb-events.jsonl"))


def _launches(folder: Source) -> dict[str, list[Source]]:
    """A run folder itself; else the folders in it that share an id, as a resumed run's do."""
    if run_id := folder_id(folder.name):
        return {run_id: [folder]} if _has_run_file(folder) else {}
    # Copying a project turns this link into a folder.
    if folder.name == "latest-run" and _has_run_file(folder):
        return {_run_file(folder).name.removeprefix("run-").removesuffix(".wandb"): [folder]}
    by_id: dict[str, list[Source]] = {}
    for child in folder.children():
        if child.is_folder and (run_id := folder_id(child.name)):
            by_id.setdefault(run_id, []).append(child)
    shared = {
        run_id: sorted(
            filter(_has_run_file, folders), key=lambda f: f.name.removeprefix("offline-")
        )
        for run_id, folders in by_id.items()
        if len(folders) > 1
    }
    return {run_id: folders for run_id, folders in shared.items() if len(folders) > 1}


def _has_run_file(folder: Source) -> bool:
    return any(_is_run_file(child) for child in folder.children())


def _is_run_file(source: Source) -> bool:
    # `.env.wandb`, `Dockerfile.wandb` and macOS's `._run-<id>.wandb` are none.
    other = source.is_folder or source.name.startswith((".", "Dockerfile."))
    return source.name.endswith(".wandb") and not other


def _run_file(folder: Source) -> Source:
    return next(filter(_is_run_file, folder.children()))


def _run_files(source: Source) -> list[Source]:
    if not source.is_folder:
        return [source]
    launches = source.shared(_launches)
    return [_run_file(each) for each in launches.get(source.part or next(iter(launches), ""), ())]


def _own_parts(run_folder: Source, source: Source) -> list[Source]:
    if run_folder is not source:
        return [run_folder]
    return [
        child
        for child in source.children()
        if child.name in ("files", "logs", "tmp") or child.name.startswith(_run_file(source).name)
    ]
