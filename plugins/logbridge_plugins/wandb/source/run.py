"""Turns a run file or a history file into what the host takes from a reader."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, cast

from logbridge import Facts, Item, LogbridgeError, Placement, Source
from logbridge.syntax import json_lines, settings
from logbridge_plugins.attachments.listing import Listing
from logbridge_plugins.binary_files import is_lfs_pointer
from logbridge_plugins.place import Place
from logbridge_plugins.wandb.layout.history import NESTING, History
from logbridge_plugins.wandb.layout.manifest import Manifest
from logbridge_plugins.wandb.layout.names import (
    MANIFEST_KEY,
    ROW_KEYS,
    TABLE_ARTIFACTS,
    display_name,
    original_key,
    project_named,
    split_id,
    stored_key,
    tag_texts,
)
from logbridge_plugins.wandb.runfile.definitions import declared_axes
from logbridge_plugins.wandb.runfile.framing import CutShort
from logbridge_plugins.wandb.runfile.reading import Contents, exit_status, first_run, manifest_in
from logbridge_plugins.wandb.runfile.writing import EXIT_CODES, group_of
from logbridge_plugins.wandb.source.media import attachments, files_beside
from logbridge_plugins.wandb.source.tables import ArtifactAt, on_this_machine

_NOT_CHOSEN = "not chosen by --carry"
_BOOKKEEPING = ("_wandb", "wandb_version", MANIFEST_KEY)


def id_and_name(file: Source) -> tuple[str, str]:
    """A run that was never online may have no name but its id."""
    with file.open() as stream:
        run = first_run(stream)
    run_id = (run and run.run_id) or file.name.removeprefix("run-").removesuffix(".wandb")
    manifest = run and split_id(run_id)[0] and manifest_in(run.config)
    return run_id, (manifest and manifest.name) or (run and run.display_name) or run_id


def placement_in(file: Source) -> Placement:
    with file.open() as stream:
        run = first_run(stream)
    if not run:
        return Placement(name=id_and_name(file)[1])
    manifest = manifest_in(run.config) if split_id(run.run_id)[0] else None
    return placement_of(run.display_name or run.run_id, run.project, manifest)


def placement_of(shown: str, project: str, manifest: Manifest | None) -> Placement:
    """The manifest has the names that W&B clipped. A name that someone has changed since wins."""
    if manifest is None:
        return Placement(name=shown, project=project)
    original = Place.of(manifest).placement(project)
    return replace(
        original,
        name=original.name if display_name(original.name) == shown else shown,
        project=original.project if project_named(original.project) == project else project,
    )


def labels_of(
    source: Source, tags: Iterable[str], notes: str | None, group: str, job_type: str
) -> Facts:
    facts = Facts(tags=dict.fromkeys(tags, ""), notes=notes or None)
    if source.migrating:
        return replace(facts, group=group, job_type=job_type)
    grouping = {"group": group, "job_type": job_type}
    return replace(facts, tags={**facts.tags, **{k: text for k, text in grouping.items() if text}})


def run_file_items(source: Source, files: Sequence[Source]) -> Iterator[Item]:
    contents, failure = Contents(History(source.carry)), ""
    for file in files:
        faults: list[str] = []
        with file.open() as stream:
            contents.read(stream, faults.append)
        lost = [cause for cause in faults if not isinstance(cause, CutShort)]
        # The SDK fills a file in blocks, so one that is being written ends inside a record.
        causes = lost if source.growing else faults
        if causes and is_lfs_pointer(file):
            causes = ["it is a Git LFS pointer; fetch the run file with `git lfs pull`"]
        if causes and (lost or not contents.run):
            failure = failure or (f"{file.name}: {causes[0]}" if source.is_folder else causes[0])
        for cause in causes:
            file.skip(cause, line=0, torn=isinstance(cause, CutShort))
    # Otherwise it would pass for a run that logged nothing.
    if failure and not contents.history.steps:
        raise LogbridgeError(f"no row of it can be read: {failure}")
    contents.has_ended = contents.exit is not None
    run, facts = contents.run, Facts()
    if run:
        group = run.run_group or (run.sweep_id if source.migrating else "")
        facts = labels_of(source, run.tags, run.notes, group, run.job_type)
    facts = replace(
        facts, status=exit_status(contents.exit), start=contents.start, end=contents.end
    )
    if "files" not in source.carry:
        source.leave_out("console writes", len(contents.console), why=_NOT_CHOSEN)
    source.leave_out("system samples", contents.system.count(b""), why=_NOT_CHOSEN)
    kinds = (each.type for each in contents.artifacts.values())
    source.leave_out("artifacts", sum(kind not in TABLE_ARTIFACTS for kind in kinds))
    listing = partial(files_beside, files, contents.saved)
    return run_items(source, contents, facts, listing, partial(on_this_machine, contents.artifacts))


def history_items(source: Source) -> Iterator[Item]:
    contents = Contents(summary=_sidecar(source, "wandb-summary.json"))
    for key, entry in _sidecar(source, "config.yaml").items():
        wrapped = isinstance(entry, dict) and "value" in entry
        contents.config[str(key)] = entry["value"] if wrapped else entry
    contents.history.axes = declared_axes(contents.config.get("_wandb"))
    for row in json_lines(source):
        if not contents.history.add(row):
            source.skip("its _step is no whole number")
    return run_items(source, contents, Facts(), Listing, lambda address: {})


def run_items(
    source: Source,
    contents: Contents,
    facts: Facts,
    files: Callable[[], Listing],
    artifact_at: ArtifactAt,
) -> Iterator[Item]:
    history, manifest = contents.history, contents.manifest
    config = {key: value for key, value in contents.config.items() if key not in _BOOKKEEPING}
    if manifest and MANIFEST_KEY in contents.summary:
        yield from _our_items(source, contents, manifest, replace(facts, config=config))
    else:
        # The runtime is cut to whole seconds.
        end = facts.end and max([facts.end, *history.times[-1:]])
        yield replace(facts, config=config, end=end)
        yield from history.curves(source.warn, migrating=source.migrating)
        closing = _summary_facts(contents.summary, history)
        # Until a run has ended, its summary may be a row ahead of its history.
        as_results = Facts(results={**closing.summary, **closing.results})
        yield closing if contents.has_ended else as_results
    is_indexed = False
    if source.carry - {"log"} or source.migrating:
        is_indexed = bool(manifest and manifest.attached)
        yield from attachments(source, contents, files(), artifact_at)
    for (kind, why), count in history.cells.left.items():
        source.leave_out(kind, count * (bool(why) or not is_indexed), why=why)


def _our_items(
    source: Source, contents: Contents, manifest: Manifest, facts: Facts
) -> Iterator[Item]:
    """A run that logbridge wrote comes back as it went in."""
    added = {tag: "" for tag in facts.tags if tag not in tag_texts(manifest.tags)}
    yield replace(
        facts,
        config={original_key(key): value for key, value in facts.config.items()},
        results=manifest.results,
        tags=manifest.tags | (added if source.migrating else {}),
        group=(manifest.group if facts.group == group_of(manifest) else facts.group) or None,
        start=manifest.start,
        end=manifest.end,
        status=cast(Any, manifest.status) if manifest.status in EXIT_CODES else None,
    )
    contents.history.axes = {}
    for curve in contents.history.curves(source.warn):
        if curve.key in manifest.media:
            source.leave_out("text", len(curve.values))
        elif curve.key != manifest.axis:
            yield replace(curve, key=original_key(curve.key, manifest.axis))
    keys = {name: stored_key(name, manifest.axis) for name in manifest.summary}
    yield Facts(summary={name: contents.summary.get(key) for name, key in keys.items()})


def _summary_facts(summary: Mapping[str, Any], history: History) -> Facts:
    """A summary mostly repeats the last row. What the program put there itself is kept."""
    figures, results = {}, {}
    own = {key: value for key, value in summary.items() if key not in (*ROW_KEYS, *_BOOKKEEPING)}
    for path, value in _leaves(own, ()):
        name = "/".join(path)
        # The service flattens the keys of the history, and not those of the summary.
        dotted = ".".join(path)
        column = history.columns.get(name) or history.columns.get(dotted)
        if not history.media_keys.isdisjoint((name, dotted)):
            continue
        if isinstance(value, dict):
            history.add_media(path, value, None)
        elif column is None and type(value) in (int, float) and path[0] not in history.columns:
            figures[name] = value
        elif column is None or (value != column.values[-1] and value == value):
            results[name] = value
    return Facts(summary=figures, results=results)


def _leaves(values: Mapping[Any, Any], path: tuple[str, ...]) -> Iterator[tuple[Any, Any]]:
    if len(path) >= NESTING:
        raise LogbridgeError(f"its summary is nested deeper than the limit of {NESTING}")
    for key, value in values.items():
        if isinstance(value, dict) and "_type" not in value:
            yield from _leaves(value, (*path, str(key)))
        elif value is not None:
            yield (*path, str(key)), value


def _sidecar(source: Source, name: str) -> dict[Any, Any]:
    # Beside a history under any other name, a config.yaml need not be W&B's.
    if not source.name.startswith("wandb-history") or not (file := source.find(name)):
        return {}
    try:
        return settings(file)
    except (LogbridgeError, OSError) as error:
        file.warn(f"left out: {error}")
        return {}
