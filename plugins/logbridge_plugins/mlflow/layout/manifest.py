"""The manifest: tags that list what logbridge wrote to a run, and under which keys."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, fields

from logbridge_plugins.mlflow.layout.keys import digest
from logbridge_plugins.mlflow.stores.store import (
    ID_TAG,
    NAME_TAG,
    NOTES_TAG,
    PREFIX,
    USER_TAG,
    Points,
    Store,
    StoredRun,
    is_ours,
)

MARK_TAG = f"{PREFIX}mark"
NOTES_DIGEST_TAG = f"{PREFIX}notes"
REPLACES_TAG = f"{PREFIX}replaces"
"""The ids of the runs that this one is to replace, until they are deleted."""
REPLACED_TAG = f"{PREFIX}replaced"
"""Set just before a run is deleted. If it is there all the same, someone has restored it."""
ADDED_PREFIX = f"{PREFIX}into."
ORIGIN_TAGS = (USER_TAG, "mlflow.source.name", "mlflow.source.type")
GROUP_TAG = "group"
JOB_TYPE_TAG = "job_type"
IMAGES_TAG = "mlflow.loggedImages"
TABLES_TAG = "mlflow.loggedArtifacts"
_PAGE_PREFIX = f"{PREFIX}keys."
# Older servers hold 5,000 characters in a tag, newer ones 8,000.
_PAGE_LENGTH = 5000


@dataclass(frozen=True)
class Manifest:
    """Each field maps the key in MLflow to the name that the host gave."""

    metrics: dict[str, str] = field(default_factory=dict)
    summary: dict[str, str] = field(default_factory=dict)
    params: dict[str, str] = field(default_factory=dict)
    tags: dict[str, str] = field(default_factory=dict)
    results: dict[str, str] = field(default_factory=dict)
    shortened: dict[str, str] = field(default_factory=dict)
    """Here a param's key maps to the length that the server took, or to "" if it took none."""
    typed: dict[str, str] = field(default_factory=dict)
    """Here it maps to its value as JSON, where a migration's text would read back as another."""
    written: dict[str, str] = field(default_factory=dict)
    """Here the keys are digests of each tag's text and of the run's ending, to tell an edit by."""
    system: dict[str, str] = field(default_factory=dict)
    """Here the key of a curve that shows system metrics maps to its count of points."""

    @classmethod
    def of(cls, tags: Mapping[str, str]) -> Manifest:
        return cls(**{spec.name: dict(_entries(tags, spec.name)) for spec in fields(cls)})

    @property
    def series(self) -> dict[str, str]:
        return self.metrics | self.summary

    def pages(self) -> dict[str, str]:
        """Each page is JSON by itself, and a new metric changes only the last."""
        return {
            f"{_PAGE_PREFIX}{spec.name}.{number}": page
            for spec in fields(self)
            for number, page in enumerate(_pages(getattr(self, spec.name)))
        }


def added_names(tags: Mapping[str, str]) -> dict[str, str]:
    """By key, the metrics that `--into` added."""
    names = {}
    for text in (text for tag, text in tags.items() if tag.startswith(ADDED_PREFIX)):
        with suppress(ValueError, TypeError, RecursionError):
            key, name = json.loads(text)
            names[str(key)] = str(name)
    return names


def histories(store: Store, run: StoredRun) -> Iterator[tuple[str, Points]]:
    """Each metric's name and points. Those that logbridge wrote come first, in their order."""
    manifest = Manifest.of(run.tags)
    # The run's file of system metrics stands for their curves.
    keys = (
        sorted({*(run.metric_keys or store.metric_keys(run.id))} - manifest.system.keys())
        if manifest.system
        else None
    )
    own, stored = manifest.series | added_names(run.tags), store.histories(run, keys)
    names = set(own.values())
    for key in dict.fromkeys([*(key for key in own if key in stored), *stored]):
        points = stored.pop(key)
        if key in own:
            # The steps are the true order, even where the log's clock went back.
            points = points.by_step()
        if len(points.steps):
            yield own.get(key, f"{key} (added)" if key in names else key), points


def is_origin(tag: str, tags: Mapping[str, str]) -> bool:
    """Whether it says who imported the run, or from where, and so is not the log's own."""
    return tag in ORIGIN_TAGS and ID_TAG in tags and tag not in Manifest.of(tags).tags


def is_reserved(tag: str) -> bool:
    return is_ours(tag) or tag in (NAME_TAG, NOTES_TAG)


def notes_digest(notes: str) -> str:
    return digest(notes, 12)


def _pages(names: Mapping[str, str]) -> Iterator[str]:
    page: list[str] = []
    length = 2
    for key, name in names.items():
        entry = json.dumps(key if key == name else [key, name], ensure_ascii=False)
        if page and length + len(entry) > _PAGE_LENGTH:
            yield f"[{','.join(page)}]"
            page, length = [], 2
        page.append(entry)
        length += len(entry) + 1
    if page:
        yield f"[{','.join(page)}]"


def _entries(tags: Mapping[str, str], kind: str) -> Iterator[tuple[str, str]]:
    number = 0
    while page := tags.get(f"{_PAGE_PREFIX}{kind}.{number}"):
        number += 1
        try:
            for entry in json.loads(page):
                key, name = (entry, entry) if isinstance(entry, str) else entry
                yield str(key), str(name)
        except (ValueError, TypeError, RecursionError):
            # What a damaged page listed then counts as other people's, which is the safe side.
            continue
