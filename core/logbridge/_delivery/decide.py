"""The one place that chooses among create, skip, append, rewrite and refuse."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from logbridge._delivery.mark import (
    Mark,
    changed_settings,
    continues,
    has_lost_a_file,
    mark_for,
    only_adds_settings,
)
from logbridge._delivery.stored_points import can_read, first_lost, has_all_stored, loses_points
from logbridge._errors import LogbridgeError
from logbridge._report import Action
from logbridge._run import Run
from logbridge._shaping.draft import Draft, points_digest, shifted
from logbridge._sink import Held, Sink

_WAYS_OUT = "Use --name for a run of its own, or --replace to overwrite it"
_READ_ANEW = "the log is the same, but a newer logbridge or plugin reads it differently"
_GREW_AND_READ_ANEW = "the log has changed, and so has the logbridge or plugin that reads it"
_WAS_EMPTY = "it was imported before it had metrics, and has gained settings or times since"


@dataclass(frozen=True)
class Decision:
    action: Action
    message: str = ""
    run: Run | None = None
    """What to write: the whole run, or the tail to append."""
    mark: Mark | None = None
    """What the destination holds afterwards."""
    notes: list[str] = field(default_factory=list)
    warning: str = ""


def decide(
    draft: Draft,
    sink: Sink,
    held: Held | None,
    anchor: float | None,
    *,
    overwrite: bool,
    ours: bool,
) -> Decision:
    """`anchor` is the moment kept with a related run. `ours` vouches that the log is the same."""
    if held is None:
        return _whole("created", draft, anchor)
    if held.mark is None:
        return Decision(
            "refused", "a run of this name is there that logbridge did not make. Use --name"
        )
    try:
        old = Mark.parse(held.mark)
    except LogbridgeError as error:
        if overwrite:
            return _replacement("replaced", "", draft, sink, None)
        return Decision("refused", f"{error}. {_WAYS_OUT}")

    new = mark_for(draft, old.anchor)
    same_start = old.flags.get("--start-time") == new.flags.get("--start-time")
    # All runs with no metrics have the same points.
    same = old.points == new.points and same_start and (not old.is_empty or continues(draft, old))
    if overwrite:
        kept = old.anchor if same_start and (same or continues(draft, old)) else None
        return _replacement("replaced", "", draft, sink, kept, _strays(draft, old))
    if not same and old.flags != new.flags:
        return Decision("refused", f"{_other_options(old, new)}. {_WAYS_OUT}")
    if not (same or ours or continues(draft, old) or _has_the_points(draft, sink, held, old, new)):
        what = "when it held other rows" if old.source == new.source else "another log"
        return Decision("refused", f"it was imported from {old.source}, {what}. {_WAYS_OUT}")
    if not held.complete:
        return _rewrite("an earlier import was cut off", draft, sink, held, old)

    if old.is_empty and _needs_new_start(old, new) and _can_rewrite(sink, held):
        return _replacement("rewritten", _WAS_EMPTY, draft, sink, None, _strays(draft, old))

    notes = _settings_notes(draft, old, new) + _strays(draft, old)
    if same and old.state == new.state:
        return Decision("unchanged", mark=old, notes=notes)
    tail = draft.since(draft.row_count if same else old.rows)
    same_bytes = old.files == new.files and any(size for size, _ in old.files)
    read_anew = not same and (
        same_bytes
        or (
            old.code != new.code and not any(size for size, _ in old.files) and old.rows == new.rows
        )
    )
    if tail is None or f"{(draft.digest() - points_digest(tail)) % 2**64:016x}" != old.points:
        is_partial = has_lost_a_file(draft, old) and can_read(sink) and not ours
        if is_partial and (name := first_lost(draft, sink, held)):
            gone = f"it was made of several files, and points of {name} are in none of these"
            return Decision("refused", f"{gone}. {_WAYS_OUT}")
        if old.code == new.code and not read_anew:
            return _rewrite(
                "a resume or a late row changed what was written", draft, sink, held, old
            )
        if draft.doubted and (name := loses_points(draft, sink, held)):
            note = (
                f"logbridge now reads this log with a doubt, and with fewer points of {name}, "
                "so the run is left as it is; --replace takes the new reading"
            )
            return Decision("unchanged", mark=old, notes=notes, warning=note)
        return _rewrite(_READ_ANEW if read_anew else _GREW_AND_READ_ANEW, draft, sink, held, old)
    new = replace(new, settings=old.settings)
    tail = replace(shifted(tail, new.anchor), mark=new.text())
    if not sink.can_append(tail, held):
        return _rewrite(f"{sink.name} cannot append these rows", draft, sink, held, old)
    return Decision("appended", _READ_ANEW * read_anew, run=tail, mark=new, notes=notes)


def _has_the_points(draft: Draft, sink: Sink, held: Held, old: Mark, new: Mark) -> bool:
    """Another reader may now take a folder, and know its points by other names."""
    if has_all_stored(draft, sink, held, old):
        return True
    read_anew = old.source == new.source and old.code != new.code and not old.is_empty
    return read_anew and can_read(sink) and not first_lost(draft, sink, held, by_name=False)


def _needs_new_start(old: Mark, new: Mark) -> bool:
    """An append would keep the settings of the first import, and a start that was a guess."""
    return only_adds_settings(old, new) or (old.anchor is not None and not new.is_empty)


def _can_rewrite(sink: Sink, held: Held) -> bool:
    return type(sink).replace is not Sink.replace and not sink.added_by_others(held)


def _whole(action: Action, draft: Draft, anchor: float | None) -> Decision:
    mark = mark_for(draft, anchor)
    return Decision(action, run=replace(draft.at(anchor), mark=mark.text()), mark=mark)


def _rewrite(reason: str, draft: Draft, sink: Sink, held: Held, old: Mark) -> Decision:
    if added := sink.added_by_others(held):
        return Decision(
            "refused",
            f"{reason}, but others have added to the run ({', '.join(added[:5])}). {_WAYS_OUT}",
        )
    return _replacement("rewritten", reason, draft, sink, old.anchor, _strays(draft, old))


def _replacement(
    action: Action,
    reason: str,
    draft: Draft,
    sink: Sink,
    anchor: float | None,
    notes: list[str] | None = None,
) -> Decision:
    if type(sink).replace is Sink.replace:
        return Decision(
            "refused", f"{sink.name} cannot replace a run. Delete it there, or use --name"
        )
    return replace(_whole(action, draft, anchor), message=reason, notes=notes or [])


def _other_options(old: Mark, new: Mark) -> str:
    flag = min(
        f for f in old.flags.keys() | new.flags.keys() if old.flags.get(f) != new.flags.get(f)
    )
    earlier = f"with {flag} {old.flags[flag]}" if flag in old.flags else f"without {flag}"
    return f"it was imported from {old.source} {earlier}"


def _settings_notes(draft: Draft, old: Mark, new: Mark) -> list[str]:
    if old.settings == new.settings:
        return []
    keys = ", ".join(changed_settings(draft.run.config, old)[:8])
    return [
        f"settings changed since the first import{f' ({keys})' * bool(keys)}; "
        "the run keeps the earlier ones until --replace"
    ]


def _strays(draft: Draft, old: Mark) -> list[str]:
    strays = [name for name in old.siblings if name not in draft.siblings]
    if not strays or draft.run.name != draft.siblings[0]:
        return []
    return [f"the earlier import also made {', '.join(strays)}, which stays as it is"]
