"""Files whose names differ only by a split or a metric, and so may be parts of one training."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from logbridge import _vocabulary as words
from logbridge._finding.walk import Found
from logbridge._run_names import stem


@dataclass(frozen=True)
class Kin:
    family: str = ""
    split: str = ""
    """The split that the file's name gives its metrics."""


def families(found: Sequence[Found]) -> dict[str, Kin]:
    """By the path of each file that has kin, such as `train_loss.npy` and `val_loss.npy`."""
    members: dict[str, list[tuple[Found, str, bool]]] = defaultdict(list)
    for log in found:
        if log.reader.generic and not log.reader.console and len(log.place.segments) > 1:
            *folders, name = log.place.segments
            in_a_split = folders[-1].lower() in words.SPLITS
            parts = words.plain(stem(name)).split("_")
            told = [part for part in parts if words.split_word(part) or words.is_result(part)]
            # In `lr_0.1`, the number is what tells this run from the next.
            rest = [
                p
                for p in parts
                if p not in told and not words.is_wrapper(p) and not words.is_metric(p)
            ]
            split = words.split_word(folders.pop() if in_a_split else stem(name))
            members["/".join([*folders, "_".join(rest)])].append((log, split, bool(told or split)))
    kin = {}
    for family, logs in members.items():
        plain = [each for each in logs if not each[2]]
        logs = [each for each in logs if each[2] or len(plain) == 1]
        has_held_out = any(words.names_evaluation(split) for _, split, _ in logs)
        for log, split, _ in logs if len(logs) > 1 else ():
            kin[log.place.shown] = Kin(family, split * has_held_out)
    return kin
