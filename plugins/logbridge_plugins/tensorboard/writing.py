"""The records of a run's event files, in their order."""

from __future__ import annotations

import zlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, replace
from typing import Any

from logbridge import Run, Series
from logbridge_plugins.place import Place
from logbridge_plugins.tensorboard import metadata
from logbridge_plugins.tensorboard.manifest import Manifest
from logbridge_plugins.tensorboard.scalars import scalar_records

_PART = {"part": True}


def in_parts(run: Run) -> dict[str, Run]:
    """The curves of each part that has some, by their tags. Under "" is all the rest."""
    parts: dict[str, dict[str, Series]] = {"": {}}
    for name, series in run.metrics.items():
        part, _, tag = name.partition("/")
        part, tag = (part, tag) if tag and part in run.parts else ("", name)
        parts.setdefault(part, {})[tag] = series
    return {
        part: replace(run, metrics=curves, summary={} if part else run.summary)
        for part, curves in parts.items()
    }


def whole_file(run: Run, media: Iterable[bytes], parts: Mapping[str, int]) -> Iterator[bytes]:
    yield metadata.opening(run)
    # With this, a file that loses its end is still known as ours.
    yield Manifest(run.mark, complete=False, kept=_place(run, parts)).record(run.start)
    yield metadata.hparams(run)
    yield from body(run, None, media, parts)


def whole_part(run: Run) -> Iterator[bytes]:
    yield metadata.opening(run)
    yield Manifest("", complete=False, kept=_PART).record(run.start)
    yield from body_of_part(run)


def sequel(tail: Run, is_part: bool, records: Iterable[bytes]) -> Iterator[bytes]:
    """A further file of a run, where storage cannot append to the last one."""
    yield metadata.version(tail)
    yield Manifest(tail.mark, complete=False, kept=_PART if is_part else {}).record(tail.start)
    yield from records


def body_of_part(run: Run) -> Iterator[bytes]:
    yield from _points(run)
    yield Manifest("", complete=True, kept=_PART).record(run.end)


def body(
    run: Run, before: Manifest | None, media: Iterable[bytes], parts: Mapping[str, int]
) -> Iterator[bytes]:
    card = zlib.crc32(metadata.card_text(run).encode("utf-8", "replace"))
    cards = before.kept.get("cards", 1) if before else 0
    if before is None or before.card != card:
        yield metadata.card(run, step=cards)
        cards += 1
    yield from _points(run)
    yield from media
    summary = [*(before.kept.get("summary", ()) if before else ()), *run.summary]
    kept = {
        "cards": cards,
        "summary": summary,
        "status": run.status,
        "start": run.start,
        "end": run.end,
    }
    kept |= {"tags": dict(run.tags), "notes": run.notes, "results": dict(run.results)}
    kept |= _place(run, parts) | ({"settings": metadata.inexact_settings(run)} if run.title else {})
    kept |= {"attached": True} if run.attachments else {}
    yield Manifest(run.mark, True, card, (before.kept if before else {}) | kept).record(run.end)


def _points(run: Run) -> Iterator[bytes]:
    for group in [*run.groups(), *({name: series} for name, series in run.summary.items())]:
        yield from scalar_records(group)


def _place(run: Run, parts: Mapping[str, int]) -> dict[str, Any]:
    place = {"place": asdict(Place.of(run))} if run.title else {}
    return place | ({"parts": dict(parts)} if parts else {})
