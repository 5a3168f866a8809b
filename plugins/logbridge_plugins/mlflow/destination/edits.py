"""What people and live processes have changed in a run that logbridge made."""

from __future__ import annotations

from collections.abc import Collection, Mapping

from logbridge_plugins.mlflow.layout.encoding import NAME_LENGTH, shown_name
from logbridge_plugins.mlflow.layout.hierarchy import place_in
from logbridge_plugins.mlflow.layout.keys import digest, import_id
from logbridge_plugins.mlflow.layout.manifest import (
    IMAGES_TAG,
    NOTES_DIGEST_TAG,
    TABLES_TAG,
    Manifest,
    is_origin,
    is_reserved,
    notes_digest,
)
from logbridge_plugins.mlflow.stores.store import (
    ID_TAG,
    NOTES_TAG,
    PARENT_TAG,
    StoredRun,
)


def digests_of(tags: Mapping[str, str], status: str, end: int) -> dict[str, str]:
    """For `Manifest.written`."""
    own = [_digest(key, text) for key, text in tags.items() if not is_reserved(key)]
    return {each: each for each in [*own, _digest(status, end)]}


def with_peoples_tags(tags: Mapping[str, str], old: StoredRun) -> dict[str, str]:
    """The tags to write, with those that people added or edited, and without those they deleted."""
    manifest, kept = Manifest.of(old.tags), dict(tags)
    own, is_complete = {*manifest.tags, *manifest.results}, old.is_complete
    for key, text in old.tags.items():
        if manifest.written and is_complete:
            is_as_written = _digest(key, text) in manifest.written
        else:
            # With no digests to go by, only a result is known to change by itself.
            is_as_written = key in manifest.results or tags.get(key, text) == text
        is_made_anew = key in (IMAGES_TAG, TABLES_TAG) or is_origin(key, old.tags)
        if not (is_reserved(key) or is_made_anew or (key in own and is_as_written)):
            kept[key] = text
    if NOTES_TAG in old.tags and notes_digest(old.tags[NOTES_TAG]) != old.tags.get(
        NOTES_DIGEST_TAG
    ):
        kept[NOTES_TAG] = old.tags[NOTES_TAG]
    deleted = own - old.tags.keys() if is_complete else ()
    return {key: text for key, text in kept.items() if key not in deleted}


def peoples_edits(run: StoredRun, params: Collection[str]) -> list[str]:
    manifest, given = Manifest.of(run.tags), place_in(run.tags)
    kept = with_peoples_tags({}, run)
    tags = [key for key in kept if key != NOTES_TAG and not (given and key == PARENT_TAG)]
    is_named_as_given = (
        run.name == shown_name(given.title)
        if given
        else import_id(run.name) == run.tags[ID_TAG] or len(run.name) == NAME_LENGTH
    )
    return [
        *["a new name"] * (not is_named_as_given),
        *["notes"] * (NOTES_TAG in kept),
        *(f"the tag {key}" for key in tags),
        *(f"the param {key}" for key in params if key not in manifest.params),
    ]


def ending_by_others(run: StoredRun) -> tuple[str, int] | None:
    """The status and end, if someone has resumed or ended the run since logbridge wrote it."""
    written, ending = Manifest.of(run.tags).written, (run.status, run.end or 0)
    is_edited = written and run.is_complete and _digest(*ending) not in written
    return ending if is_edited else None


def _digest(key: str, value: object) -> str:
    return digest(f"{key}\n{value}", 8)
