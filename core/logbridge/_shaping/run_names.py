"""Names runs after their paths."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence

Segments = tuple[str, ...]

_GENERIC = re.compile(
    r"trainer_state|trainer_log|logging|log|train|train_log|training_log|metrics|results?|progress"
    r"|history|scalars|summary|output|stdout|big_vision_metrics|wandb-history|.*tfevents.*",
    re.IGNORECASE | re.DOTALL,
)
_SUFFIXES = re.compile(
    r"(?<=.)(?:\.(?:jsonl?|ndjson|csv|tsv|txt|log|out|err|md|xlsx|parquet|wandb|gz|bz2|xz|zst"
    r"|zip|tar|tgz)){1,4}$",
    re.IGNORECASE,
)
CHECKPOINT = re.compile(r"checkpoint-(\d{1,18})")


def stem(file_name: str) -> str:
    return _SUFFIXES.sub("", file_name)


def is_generic(file_name: str) -> bool:
    return bool(_GENERIC.fullmatch(stem(file_name)))


def is_passed_over(folder_name: str) -> bool:
    return folder_name == "vis_data" or bool(CHECKPOINT.fullmatch(folder_name))


def run_path(segments: Segments, is_folder: bool) -> Segments:
    """The full path of the run that a log belongs to."""
    folders, file = (segments, None) if is_folder else (segments[:-1], segments[-1:])
    if file and not is_generic(file[0]):
        return (*folders, stem(file[0]))
    while folders and is_passed_over(folders[-1]):
        folders = folders[:-1]
    return folders or (stem(file[0]) if file else "run",)


def name_depth(path: Segments, root: Segments | None) -> int:
    """How many of a run path's last segments name it: all below `root`, and at least one."""
    depth = max(len(path) - len(root), 1) if root is not None else 1
    return max(depth, 2) if re.fullmatch(r"version_\d+", path[-1]) else depth


def distinct_names(spellings: Sequence[Sequence[str]]) -> list[str]:
    """Choose for each run the first of its ever longer spellings that no other run shares."""
    levels = [0] * len(spellings)
    while True:
        names = [options[level] for options, level in zip(spellings, levels, strict=True)]
        uses = Counter(names)
        growing = [
            index
            for index, name in enumerate(names)
            if uses[name] > 1 and levels[index] + 1 < len(spellings[index])
        ]
        if not growing:
            break
        for index in growing:
            levels[index] += 1
    taken: set[str] = set()
    return [claim(name, taken) for name in names]


def claim(name: str, taken: set[str]) -> str:
    """`name`, numbered if it is taken."""
    free, copy = name, 1
    while free in taken:
        free = f"{name}~{(copy := copy + 1)}"
    taken.add(free)
    return free
