"""The one place that spells the names of runs."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from logbridge._secrets import mask_text
from logbridge._vocabulary import LOG_FOLDERS, STORAGE, plain

Segments = tuple[str, ...]

_GENERIC = re.compile(
    r"trainer_state|trainer_log|logging|log|train|train_log|training_log|metrics|results?|progress"
    r"|history|scalars|summary|output|stdout|big_vision_metrics|wandb-history|.*tfevents.*",
    re.IGNORECASE | re.DOTALL,
)
_SUFFIXES = re.compile(
    r"(?<=.)(?:\.(?:jsonl?|ndjson|csv|tsv|txt|log|out|err|md|ipynb|xlsx|parquet|np[yz]|wandb|gz|bz2|xz|zst"
    r"|zip|tar|tgz|pkl|pickle)){1,4}$",
    re.IGNORECASE,
)
_RESULT_FILE = r"(?i)(?:[a-z]+_)?(?:results?|metrics|scores)\.json"
_MOST_PARENTS = 6
CHECKPOINT = re.compile(r"checkpoint-(\d{1,18})")


def stem(file_name: str) -> str:
    return _SUFFIXES.sub("", file_name)


def is_generic(file_name: str) -> bool:
    return bool(_GENERIC.fullmatch(stem(file_name)))


def is_left_out_of_names(folder_name: str) -> bool:
    return folder_name == "vis_data" or bool(CHECKPOINT.fullmatch(folder_name))


def is_in_checkpoint(segments: Segments) -> bool:
    return len(segments) > 1 and bool(CHECKPOINT.fullmatch(segments[-2]))


def is_checkpoint_result(segments: Segments) -> bool:
    """As `checkpoint-200/eval_results.json`."""
    in_checkpoint = len(segments) > 1 and CHECKPOINT.fullmatch(segments[-2].replace("_", "-"))
    return bool(in_checkpoint and re.fullmatch(_RESULT_FILE, segments[-1]))


def run_path(segments: Segments, is_folder: bool) -> Segments:
    """The full path of the run that a log belongs to."""
    folders, file = (segments, None) if is_folder else (segments[:-1], segments[-1:])
    if file and is_checkpoint_result(segments):
        folders = folders[:-1]
    elif file and not is_generic(file[0]):
        return (*folders, stem(file[0]))
    while folders and is_left_out_of_names(folders[-1]):
        folders = folders[:-1]
    return folders or (stem(file[0]) if file else "run",)


def name_path(segments: Segments, is_folder: bool, root: Segments | None) -> Segments:
    """As `run_path`, less the folders such as `logs` that no owner would call a run.

    `root` is the folder that the user named. Below it, `results` and the like go too.
    """
    path = run_path(segments, is_folder)
    while len(path) > 1:
        is_a_folder = is_folder or len(path) < len(segments)
        fillers = STORAGE if is_a_folder and root and len(path) > len(root) else LOG_FOLDERS
        if not set(plain(path[-1]).split("_")) <= fillers:
            break
        path = path[:-1]
    return path


def _name_depth(path: Segments, root: Segments | None) -> int:
    """How many of a run path's last segments name it: all below `root`, and at least one."""
    depth = max(len(path) - len(root), 1) if root is not None else 1
    return max(depth, 2) if re.fullmatch(r"version_\d+", path[-1]) else depth


def names_for_file(
    full: Segments, path: Segments, root: Segments | None, chosen: str | None, *, gives_way: bool
) -> list[str]:
    """Names for the run at `path` whose log is at `full`, shortest first.

    `chosen` is `--name`. A run that `gives_way` leaves the plain name to another log.
    """
    above = len(path) - _name_depth(path, root)
    stemmed = (*full[:-1], stem(full[-1])) if full else path
    if chosen:
        below = len(root) if root else len(full)
        paths = [(chosen, *each[below:]) for each in (path, stemmed, full)][gives_way:]
    else:
        longer = [path[start:] for start in range(above - 1, -1, -1)][:_MOST_PARENTS]
        # A run that is named after the user's folder lends that name to no other.
        below = min(max(above, len(root or ())), len(full) - 1)
        detailed = [
            each[below:]
            for each in (stemmed, full)
            if each[below:] != path[above:] and each[-1].lower() != "logs"
        ]
        paths = (detailed or [path[above:]]) if gives_way else [path[above:], *longer, *detailed]
    return [mask_text("/".join(each)) for each in paths]


def names_for_stored_run(own: str, run_id: str, chosen: str | None, *, alone: bool) -> list[str]:
    """Names for a run that a tracker calls `own`. Among others, `--name` is a prefix."""
    if chosen:
        own = chosen if alone else f"{chosen}/{own}"
    return [mask_text(own), mask_text(f"{own}-{run_id}")]


def names_within_log(runs: Iterable[tuple[str, str | None]]) -> list[str]:
    """From each run's log's name and its own label, if any: `NAME`, `NAME.2`, `NAME/label`."""
    uses: Counter[str] = Counter()
    names = []
    for log_name, label in runs:
        name = f"{log_name}/{mask_text(label)}" if label else log_name
        uses[name] += 1
        names.append(name if uses[name] == 1 else f"{name}.{uses[name]}")
    return names


def parent_folder(path: Segments) -> str:
    return mask_text(path[-2]) if len(path) > 1 else ""


def group_of(name: str, otherwise: str) -> str:
    return name.rpartition("/")[0] or otherwise


def without_label(name: str, label: str) -> str:
    return name.removesuffix(f"/{label}")


def is_under(name: str, chosen: str) -> bool:
    """Whether `--name chosen` could have given the name. Without the flag, any name could be."""
    return not chosen or bool(re.fullmatch(re.escape(chosen) + r"(?s:(?:[.~]\d+)+|/.*)?", name))


def copy_number(name: str) -> int:
    """The 2 of `NAME~2`, which another training has when `NAME` is taken."""
    return int(name.removeprefix(without_copy_number(name))[1:] or 1)


def without_copy_number(name: str) -> str:
    return re.sub(r"~\d{1,9}$", "", name)


def last_segment(name: str) -> str:
    return without_copy_number(name).rpartition("/")[2]


def are_namesakes(name: str, other: str) -> bool:
    """Whether two runs are called alike, but for their folders and their copy numbers."""
    return last_segment(name) == last_segment(other)


def after_file(name: str, file_name: str) -> str:
    """The name of a run beside `name` that is called after its whole file name."""
    return f"{name.rpartition('/')[0]}/{file_name}".lstrip("/")


def claim_from_content(name: str, planned: str, reserved: Collection[str], taken: set[str]) -> str:
    """A name from a log's content must not take one that is `reserved` for a later log."""
    return _claim(f"{name}~2" if name != planned and name in reserved else name, taken)


def distinct_names(
    name_choices: Sequence[Sequence[str]], taken: set[str] | None = None
) -> list[str]:
    """Choose for each run the first of its ever longer spellings that no other run shares."""
    levels = [0] * len(name_choices)
    while True:
        names = [options[level] for options, level in zip(name_choices, levels, strict=True)]
        uses = Counter(names)
        growing = [
            index
            for index, name in enumerate(names)
            if uses[name] > 1 and levels[index] + 1 < len(name_choices[index])
        ]
        if not growing:
            break
        for index in growing:
            levels[index] += 1
    taken = set() if taken is None else taken
    return [_claim(name, taken) for name in names]


def _claim(name: str, taken: set[str]) -> str:
    """`name`, numbered if it is taken."""
    free, copy = name, 1
    while free in taken:
        free = f"{name}~{(copy := copy + 1)}"
    taken.add(free)
    return free
