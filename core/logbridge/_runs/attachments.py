"""Gives each run the media and files that `--carry` asks for."""

from __future__ import annotations

import json
import math
import re
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from fnmatch import fnmatchcase

import numpy as np

from logbridge import _limits
from logbridge._attachment import Attachment, owner_and_rest
from logbridge._content import is_at_hand
from logbridge._options import LogOptions, renamed, scaled_steps
from logbridge._runs.draft import Draft
from logbridge._secrets import mask_text
from logbridge._source.place import Place
from logbridge._source.remarks import Remarks

EXCLUDED = "matched by --exclude"


def assign_attachments(
    found: Sequence[Attachment], drafts: Sequence[Draft], options: LogOptions, remarks: Remarks
) -> None:
    """Where a log was split into runs, media go by their time, and all else to the last."""
    if not drafts:
        return
    starts = [draft.run.start for draft in drafts[1:] if draft.anchor is None]
    shares: list[list[Attachment]] = [[] for _ in drafts]
    for each in _wanted(found, options, remarks):
        is_timed = each.time is not None and len(starts) == len(drafts) - 1
        shares[bisect_right(starts, each.time or 0) if is_timed else -1].append(each)
    for draft, share in zip(drafts, shares, strict=True):
        kept = _after_resumes(share, remarks) if draft.report.dropped else share
        draft.abandoned_media = {each.slot[:3] for each in {*share} - {*kept}}
        draft.run = replace(draft.run, attachments=kept)


def attach_logs(draft: Draft, places: Sequence[Place]) -> None:
    """The files that the run was read from, as they are on disk."""
    logs, uses = [], Counter[str]()
    for place in places:
        uses[name := "stdin" if place.name == "-" else place.name] += 1
        path = f"log/{name}" if uses[name] == 1 else f"log/{uses[name]}/{name}"
        logs.append(Attachment("log", path, place.as_content()))
    draft.run = replace(draft.run, attachments=[*draft.run.attachments, *logs])


def number_attachments(draft: Draft) -> None:
    """Several at one step are kept as a list."""
    uses: Counter[object] = Counter()
    numbered = []
    for each in draft.run.attachments:
        numbered.append(replace(each, index=uses[place := (each.kind, each.key, each.step)]))
        uses[place] += 1
    draft.run = replace(draft.run, attachments=numbered)
    draft.report.attachments = dict(Counter(each.kind for each in numbered))


def is_excluded(key: str, options: LogOptions) -> bool:
    return any(key == glob or fnmatchcase(key, glob) for glob in options.exclude)


def count_rows(draft: Draft, *, may_download: bool) -> None:
    """For the ledger, which counts the rows of tables and the samples of system metrics."""
    for each in draft.run.attachments:
        if each.kind in ("tables", "system") and (may_download or is_at_hand(each.content)):
            if each.kind == "system":
                draft.attached_rows[each.slot] = sum(c.count(b"\n") for c in each.content.chunks())
            elif each.content.size <= _limits.LINE_BYTES:
                with suppress(ValueError, RecursionError, KeyError, TypeError):
                    draft.attached_rows[each.slot] = len(json.loads(each.content.read())["data"])


def _after_resumes(attachments: list[Attachment], remarks: Remarks) -> list[Attachment]:
    """Where a key's steps go back, what it had from that step on was abandoned."""
    by_key: dict[tuple[str, str], list[tuple[int, Attachment]]] = defaultdict(list)
    abandoned = set()
    for each in attachments:
        if each.step is not None:
            earlier = by_key[each.kind, each.key]
            goes_back = earlier and earlier[-1][0] > each.step
            while goes_back and earlier and earlier[-1][0] >= each.step:
                abandoned.add(earlier.pop()[1])
                remarks.leave_out(each.kind, why="a resume abandoned them")
            earlier.append((each.step, each))
    return [each for each in attachments if each not in abandoned]


def _wanted(
    found: Sequence[Attachment], options: LogOptions, remarks: Remarks
) -> Iterator[Attachment]:
    for each in found:
        keys = each.key, owner_and_rest(each)[0], each.caption * each.is_file
        if any(is_excluded(key, options) for key in keys if key):
            remarks.leave_out(each.kind, why=EXCLUDED)
        elif not each.is_file:
            yield _as_media(each, options)
        elif Attachment.stays_inside(each.key):
            yield replace(each, step=None, time=None, caption=mask_text(each.caption))
        else:
            remarks.leave_out(each.kind, why="the name leads outside the run")


def _as_media(media: Attachment, options: LogOptions) -> Attachment:
    step = media.step
    if step is not None and (options.step_scale, options.step_offset) != (1, 0):
        step = scaled_steps(np.array([step]), options)[0]
    owner, rest = owner_and_rest(media)
    key = (renamed([owner], options.rename) or owner) + rest
    return replace(
        media,
        key=key.encode("utf-8", "replace").decode() or "unnamed",
        step=None if step is None else int(step),
        time=float(media.time) if media.time is not None and math.isfinite(media.time) else None,
        format=media.format.lower() if re.fullmatch(r"[A-Za-z0-9]{1,8}", media.format) else "bin",
        caption=mask_text(media.caption),
    )
