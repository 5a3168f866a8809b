"""Compares a run's media and files with those that a destination holds."""

from __future__ import annotations

import hashlib
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from logbridge._attachment import Attachment, label_of
from logbridge._content import measured_sha256
from logbridge._errors import LogbridgeError
from logbridge._model import Run, all_series
from logbridge._report import Difference


def digests(attachments: Sequence[Attachment]) -> dict[str, list[int]]:
    """For the mark: by kind, how many there are, and a hash of them all in any order."""
    found: dict[str, list[int]] = {}
    for each in attachments:
        count, total = found.get(each.kind, (0, 0))
        own = hashlib.sha256(ascii((each.slot, _identity_of(each))).encode()).digest()
        found[each.kind] = [count + 1, (total + int.from_bytes(own[:6], "big")) % 2**48]
    return found


def changed_files(stored: Sequence[Attachment]) -> list[str]:
    """Those whose bytes are not the ones that logbridge stored."""
    changed = []
    for each in stored:
        with suppress(FileNotFoundError):
            if measured_sha256(each.content) != each.content.sha256:
                changed.append(label_of(each))
    return changed


def additions(run: Run, stored: Sequence[Attachment]) -> list[Attachment] | None:
    """What an append must add, or None if only a rewrite gives the run's media."""
    wanted = {each.slot: _identity_of(each) for each in run.attachments}
    held = {each.slot: _identity_of(each) for each in stored}
    last_steps: dict[str, int] = {}
    for each in stored:
        if not each.is_file:
            if wanted.get(each.slot, _identity_of(each)) != _identity_of(each):
                return None
            if each.step is not None:
                last_steps[each.key] = max(each.step, last_steps.get(each.key, each.step))
    new = [each for each in run.attachments if held.get(each.slot) != _identity_of(each)]
    stepped = ((each.key, each.step) for each in new if each.step is not None)
    is_late = any(key in last_steps and step <= last_steps[key] for key, step in stepped)
    return None if is_late or has_key_clash(run) else new


def gone_from_source(run: Run, stored: Sequence[Attachment]) -> list[Attachment]:
    """The stored ones that the source no longer gives."""
    given = {each.slot for each in run.attachments}
    return [each for each in stored if each.slot not in given]


def with_fuller_tables(run: Run, stored: Sequence[Attachment]) -> Run:
    """For a source that lacks something: a table that is cut now may have arrived whole."""
    tables = {each.slot: each for each in stored if each.kind == "tables"}
    pairs = ((each, tables.get(each.slot, each)) for each in run.attachments)
    return replace(run, attachments=[max(pair, key=lambda a: a.content.size) for pair in pairs])


def compare_attachments(
    wanted: Sequence[Attachment],
    stored: Sequence[Attachment],
    kinds: Collection[str],
    marked: Mapping[str, Sequence[int]],
) -> Iterator[Difference]:
    """Attachments of those `kinds` are compared with the source, and others with their own record.

    `marked` has the mark's counts. A stored one that the source no longer has is no difference.
    """
    expected = {each.slot: each for each in stored if each.kind not in kinds}
    expected |= {each.slot: each for each in wanted}
    found = {each.slot: each for each in stored}
    for slot, each in expected.items():
        logged, theirs = each.content.sha256, found.get(slot)
        measured = _measured(theirs)
        if measured != logged:
            yield Difference(
                field=each.kind,
                key=label_of(each),
                logged=logged,
                stored=measured,
                missing=measured is None,
            )
    counts = Counter[str](each.kind for each in stored)
    for kind, (count, _) in marked.items():
        if kind not in kinds and counts[kind] < count:
            yield Difference(field=kind, logged=count, stored=counts[kind])


def _measured(stored: Attachment | None) -> str | None:
    try:
        return measured_sha256(stored.content) if stored else None
    except FileNotFoundError:
        return None
    except LogbridgeError as error:
        return str(error)


def _identity_of(attachment: Attachment) -> tuple[object, ...]:
    time = None if attachment.time is None else round(attachment.time * 1000)
    return attachment.content.sha256, attachment.format, attachment.caption, time


def has_key_clash(run: Run) -> bool:
    """Whether two kinds of media, or media and a metric, have the same key.

    A sink renames one of them, which it can do only when it writes a whole run.
    """
    media = {(a.key, a.kind, a.step is None) for a in run.attachments if not a.is_file}
    keys = {key for key, _, _ in media}
    return len(keys) < len(media) or not keys.isdisjoint(all_series(run))
