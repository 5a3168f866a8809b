"""The split and the metric that a log's path gives it, where others differ only in those."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from logbridge import _vocabulary as words
from logbridge._files.jobs import NameParts
from logbridge._files.walk import FoundLog
from logbridge._run_names import stem
from logbridge._source.place import Place


def name_parts_of(found: Sequence[FoundLog]) -> dict[str, NameParts]:
    """By path, each file that has a relative, as `train_loss.npy` has in `val_loss.npy`."""
    members: dict[str, dict[str, NameParts]] = defaultdict(dict)
    for log in found:
        if _may_be_a_part(log):
            name_parts = _name_parts(log.place)
            members[name_parts.family][log.place.shown] = name_parts
    result = {}
    for family in members.values():
        has_held_out = any(
            words.names_evaluation(name_parts.split) for name_parts in family.values()
        )
        plain = [
            path
            for path, name_parts in family.items()
            if not (name_parts.split or name_parts.metric)
        ]
        # `log.csv` goes with `val_log.csv`, but `unet.csv` not with `unet_dice.csv`.
        if len(plain) > 1 or not has_held_out:
            for path in plain:
                del family[path]
        if len(family) > 1:
            for path, name_parts in family.items():
                result[path] = replace(name_parts, split=name_parts.split if has_held_out else "")
    return result


def split_in_name(log: FoundLog) -> str:
    return _name_parts(log.place).split if _may_be_a_part(log) else ""


def _may_be_a_part(log: FoundLog) -> bool:
    is_plain = log.reader.generic and not log.reader.console
    is_events = log.place.is_folder and log.parts is None and not log.imported
    return (is_plain or is_events) and len(log.place.segments) > 1


def _name_parts(place: Place) -> NameParts:
    *folders, name = place.segments
    split = words.split_word(words.plain(stem(name)))
    if folders[-1].lower() in words.SPLITS:
        split = words.split_word(folders.pop())
    parts = words.without_split(stem(name)).split("_")
    parts = [part for part in parts if not words.is_wrapper(part)]
    metric = [part for part in parts if words.is_result(part) or words.is_metric(part)]
    rest = "_".join(part for part in parts if part not in metric)
    return NameParts(
        "/".join([*folders, rest]), split, words.metric_in("_".join(metric)) or "_".join(metric)
    )
