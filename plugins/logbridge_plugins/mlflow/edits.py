"""What people and live processes have changed in a run that logbridge made."""

from __future__ import annotations

from collections.abc import Mapping

from logbridge_plugins.mlflow.keys import digest
from logbridge_plugins.mlflow.manifest import (
    COMPLETE_TAG,
    IMAGES_TAG,
    NOTES_DIGEST_TAG,
    TABLES_TAG,
    Manifest,
    is_reserved,
    notes_digest,
)
from logbridge_plugins.mlflow.store import NOTES_TAG, StoredRun


def digests_of(tags: Mapping[str, str], status: str, end: int) -> dict[str, str]:
    """For `Manifest.written`."""
    own = [_digest(key, text) for key, text in tags.items() if not is_reserved(key)]
    return {each: each for each in [*own, _digest(status, end)]}


def with_peoples_tags(tags: Mapping[str, str], old: StoredRun) -> dict[str, str]:
    """The tags to write, with those that people added or edited, and without those they deleted."""
    manifest, kept = Manifest.of(old.tags), dict(tags)
    own, is_complete = {*manifest.tags, *manifest.results}, old.tags.get(COMPLETE_TAG) == "true"
    for key, text in old.tags.items():
        if manifest.written and is_complete:
            is_as_written = _digest(key, text) in manifest.written
        else:
            # With no digests to go by, only a result is known to change by itself.
            is_as_written = key in manifest.results or tags.get(key, text) == text
        if not (
            is_reserved(key) or key in (IMAGES_TAG, TABLES_TAG) or (key in own and is_as_written)
        ):
            kept[key] = text
    if NOTES_TAG in old.tags and notes_digest(old.tags[NOTES_TAG]) != old.tags.get(
        NOTES_DIGEST_TAG
    ):
        kept[NOTES_TAG] = old.tags[NOTES_TAG]
    deleted = own - old.tags.keys() if is_complete else ()
    return {key: text for key, text in kept.items() if key not in deleted}


def ending_by_others(run: StoredRun) -> tuple[str, int] | None:
    """The status and end, if someone has resumed or ended the run since logbridge wrote it."""
    written, ending = Manifest.of(run.tags).written, (run.status, run.end or 0)
    is_edited = written and run.tags.get(COMPLETE_TAG) == "true" and _digest(*ending) not in written
    return ending if is_edited else None


def _digest(key: str, value: object) -> str:
    return digest(f"{key}\n{value}", 8)
