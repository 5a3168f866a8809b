"""Which event files, in a folder and below it, make up one training."""

from __future__ import annotations

import io
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from logbridge import Source
from logbridge_plugins.tensorboard.detect import is_named_event_file, is_ours, why_unreadable

if TYPE_CHECKING:
    from logbridge_plugins.tensorboard.events import Events

SPLIT_FOLDERS = r"train|training|train_inner|val|valid|validation|eval|test"
_DEEPEST_TAG = 4


class FileGroup(NamedTuple):
    """The event files of one folder, as part of a run."""

    files: list[Source]
    key: str = "{tag}"
    """How its tags are named in the run."""
    closing: bool = False
    """It holds the closing figures that `add_hparams` was given."""


def file_groups(folder: Source) -> list[FileGroup]:
    own = _event_files(folder)
    if any(map(is_ours, own)):
        return [FileGroup(own), *_own_parts(folder)]
    groups = [FileGroup(own)] if own else []
    subfolders = [child for child in folder.children() if child.is_folder]
    # Keras writes the same tags to train/ and validation/.
    for child in [each for each in subfolders if re.fullmatch(SPLIT_FOLDERS, each.name)]:
        if (files := _event_files(child)) and not any(map(is_ours, files)):
            groups.append(FileGroup(files, f"{child.name}/{{tag}}"))
            subfolders.remove(child)
    # A writer always leaves a file in its own folder; without one, subfolders are other runs.
    return groups + _writer_subfolders(subfolders) if own else groups


def _own_parts(folder: Source) -> Iterator[FileGroup]:
    for child in folder.children():
        if child.is_folder and re.fullmatch(SPLIT_FOLDERS, child.name):
            files = _event_files(child)
            manifests = (peek(each).manifest for each in files if is_ours(each))
            if any(manifest and manifest.kept.get("part") for manifest in manifests):
                yield FileGroup(files, f"{child.name}/{{tag}}")


def _writer_subfolders(subfolders: list[Source]) -> list[FileGroup]:
    scalar_groups, trials = [], []
    for path, files in _below(subfolders, "", _DEEPEST_TAG):
        if any(map(is_ours, files)):
            continue
        events = peek(files[0])
        series = events.series()
        if b"_hparams_/experiment" in files[0].head and all(len(s) == 1 for s in series.values()):
            trials.append((events.hparams, FileGroup(files, closing=True)))
        elif len(series) == 1:
            # `add_scalars("loss", {"val": ...})` writes the tag "loss" to loss_val/ or loss/val/.
            (tag,) = series
            if path.startswith((tag.replace("/", "_") + "_", tag + "/")):
                scalar_groups.append(FileGroup(files, f"{{tag}}/{path[len(tag) + 1 :]}"))
    # One writer that was given several sets of hyperparameters logged a sweep, not one training.
    one_training = all(settings == trials[0][0] for settings, _ in trials)
    return scalar_groups + [group for _, group in trials if one_training]


def _below(folders: list[Source], prefix: str, depth: int) -> Iterator[tuple[str, list[Source]]]:
    if not depth:
        return
    for folder in folders:
        if files := _event_files(folder):
            yield prefix + folder.name, files
        inner = [child for child in folder.children() if child.is_folder]
        yield from _below(inner, f"{prefix}{folder.name}/", depth - 1)


def _event_files(folder: Source) -> list[Source]:
    """One that cannot be read is left to fail by itself, so that it costs no other file."""
    named = filter(is_named_event_file, folder.children())
    return [file for file in named if not file.shared(why_unreadable)]


def peek(file: Source) -> Events:
    from logbridge_plugins.tensorboard.events import Events
    from logbridge_plugins.tensorboard.recovery import Recovery

    events = Events()
    events.read(Recovery(io.BytesIO(file.head)).payloads())
    return events
