"""TensorBoard event files, as TensorFlow 1 and 2, PyTorch, tensorboardX and logbridge write them.

Steps and times are the writer's own. One training may be scattered over subfolders.
"""

from __future__ import annotations

import textwrap
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from logbridge import Curve, Facts, Item, LogbridgeError, NewRun, Placement, Reader, Series, Source
from logbridge.syntax import printed_settings
from logbridge_plugins.tensorboard.detect import (
    begins_with_header,
    is_named_event_file,
    is_ours,
    why_unreadable,
)
from logbridge_plugins.tensorboard.file_names import ADDED_FILE, COLUMNS_FILE, FILES_FOLDER
from logbridge_plugins.tensorboard.folders import FileGroup, file_groups, peek

if TYPE_CHECKING:
    from logbridge_plugins.tensorboard.events import Events
    from logbridge_plugins.tensorboard.media import MediaCollector

_TEST = "test/{tag}"


class EventFiles(Reader):
    name = "tensorboard"
    priority = -2

    def detect(self, source: Source) -> bool:
        if source.is_folder:
            return bool(source.shared(file_groups))
        if not is_named_event_file(source):
            return source.name != COLUMNS_FILE and begins_with_header(source)
        # Failing this early keeps the file from taking the name of the run beside it.
        if cause := why_unreadable(source):
            raise LogbridgeError(cause)
        return bool(source.head)

    def files(self, source: Source) -> list[Source]:
        carried = [child for child in source.children() if child.name == FILES_FOLDER]
        return _event_files(source) + [each for each in carried if self.made_by_logbridge(source)]

    def made_by_logbridge(self, source: Source) -> bool:
        return any(map(is_ours, _event_files(source)))

    def placements(self, source: Source) -> Mapping[str, Placement]:
        ours = next(filter(is_ours, _event_files(source)), None)
        manifest = peek(ours).manifest if ours else None
        place = manifest.place if manifest else None
        return {"": place.placement(place.project) if place else Placement()}

    def read(self, source: Source) -> Iterator[Item]:
        if not source.is_folder and not source.growing and (cause := why_unreadable(source)):
            raise LogbridgeError(cause)
        has_scalars, damage = False, ""
        cut: list[tuple[Source, str]] = []
        groups = source.shared(file_groups) if source.is_folder else [FileGroup([source])]
        trained: list[Series] = []
        for group in sorted(groups, key=lambda each: each.key == _TEST):
            first = next((f for f in group.files if not ADDED_FILE.fullmatch(f.name)), None)
            media = _media_collector(source)
            ends: dict[str, int] = {}
            for file in group.files:
                events, lost, only_cut = _read(file, media)
                curves = events.series()
                if closing := _evaluated_again(curves, ends, file):
                    yield Facts(summary=closing)
                    continue
                if group.key != _TEST:
                    trained += curves.values()
                elif file is first and _counts_batches(curves, trained) and not source.migrating:
                    yield NewRun("test")
                ends |= {tag: each.steps[-1] for tag, each in curves.items()}
                for kind, count in events.left_out.items():
                    source.leave_out(kind, count)
                yield from _items(group, events, curves, first=file is first)
                if source.migrating and events.manifest and (place := events.manifest.place):
                    yield Facts(group=place.group, job_type=place.job_type)
                has_scalars |= bool(curves)
                if lost and only_cut:
                    cut.append((file, lost))
                elif lost:
                    file.skip(lost)
                    if not damage and is_named_event_file(file):
                        damage = f"{file.name}: {lost}" if source.is_folder else lost
            if media:
                has_scalars |= bool(media.in_events)
                yield from _attachments(source, group, media)
        # A training that was killed before its first scalar has logged nothing, and lost nothing.
        for file, lost in cut:
            if has_scalars:
                file.skip(lost, torn=True)
            else:
                file.warn(lost)
        # Otherwise it would pass for a run that logged nothing.
        if damage and not has_scalars:
            raise LogbridgeError(f"no scalar of it can be read: {damage}")


def _counts_batches(tested: dict[str, Series], trained: list[Series]) -> bool:
    """Whether it began after training had ended, with a step for each batch of the test set."""
    if not (tested and trained):
        return False
    test = max(tested.values(), key=len)
    counts_each = (
        len(test) > 2 and test.steps[0] <= 1 and test.steps[-1] - test.steps[0] < len(test)
    )
    is_later = test.times[0] > max(each.times[-1] for each in trained)
    return bool(
        counts_each
        and is_later
        and all(abs(each.steps[-1] - test.steps[-1]) > 1 for each in trained)
    )


def _evaluated_again(
    curves: dict[str, Series], ends: dict[str, int], file: Source
) -> dict[str, float]:
    """A Trainer that evaluates its best model after training logs that at the last step again."""
    has_ended = "train/train_runtime" in ends and not (is_ours(file) or file.migrating)
    known = [tag for tag in curves if tag.startswith("eval/") and tag in ends]
    if not (has_ended and known) or any(len(each) > 1 for each in curves.values()):
        return {}
    if any(curves[tag].steps[0] != ends[tag] for tag in known):
        return {}
    return {f"final {tag}": each.values[0] for tag, each in curves.items() if tag != "train/epoch"}


def _event_files(source: Source) -> list[Source]:
    if not source.is_folder:
        return [source]
    return [file for group in source.shared(file_groups) for file in group.files]


def _media_collector(source: Source) -> MediaCollector | None:
    if not (source.carry or source.migrating):
        return None
    from logbridge_plugins.tensorboard.media import MediaCollector

    return MediaCollector(source.carry)


def _attachments(source: Source, group: FileGroup, media: MediaCollector) -> Iterator[Item]:
    from logbridge_plugins.attachments.index import restore
    from logbridge_plugins.attachments.listing import list_source

    for entry, content in media.in_events:
        yield replace(entry.restored(content), key=group.key.replace("{tag}", entry.key))
    if media.in_files:
        yield from restore(media.in_files, list_source(source.find(FILES_FOLDER)).files, source)


def _read(file: Source, media: MediaCollector | None) -> tuple[Events, str, bool]:
    """The file's events, its loss, and whether that is just an unfinished last record."""
    from logbridge_plugins.tensorboard.events import Events
    from logbridge_plugins.tensorboard.recovery import Recovery

    events = Events(media)
    with file.open() as stream:
        recovery = Recovery(stream)
        events.read(recovery.payloads())
    causes = [
        recovery.loss(with_tail=not file.growing),
        f"records that are no events: {events.undecodable:,}" if events.undecodable else "",
    ]
    only_cut = recovery.unfinished and not (recovery.gaps or events.undecodable)
    return events, "; ".join(filter(None, causes)), only_cut


def _text_settings(events: Events) -> dict[str, Any]:
    settings: dict[str, Any] = {}
    for text in events.texts.values():
        # The heading says what the tag does.
        settings |= printed_settings("settings:\n" + textwrap.dedent(text))
    return settings


def _items(
    group: FileGroup, events: Events, curves: dict[str, Series], first: bool
) -> Iterator[Item]:
    opens_run = first and group.key == "{tag}" and not group.closing
    kept = events.manifest.kept if events.manifest else {}
    exact = kept.get("settings")
    # A summary point takes the run's last step, so only one that is there can be told as such.
    last_step = max((series.steps[-1] for series in curves.values()), default=0)
    closing = [
        tag
        for tag, series in curves.items()
        if len(series) == 1
        if group.closing or (tag in kept.get("summary", ()) and series.steps[0] == last_step)
    ]
    for tag, series in curves.items():
        if tag not in closing:
            yield Curve(
                group.key.replace("{tag}", tag), series.steps, series.values, times=series.times
            )
    yield Facts(
        config=_text_settings(events) | events.hparams | (exact if type(exact) is dict else {}),
        summary={tag: curves[tag].values[0] for tag in closing},
        start=kept.get("start", events.start) if opens_run else None,
        **{
            fact: kept[fact]
            for fact in ("end", "status", "tags", "notes", "results")
            if fact in kept
        },
    )
