"""Reads a container of console text, such as a notebook, as the logs inside it."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from itertools import chain

from logbridge import _vocabulary as words
from logbridge._files.detect import detect
from logbridge._model import all_series
from logbridge._options import LogOptions, hand_to, options_for
from logbridge._plugins import Registry
from logbridge._reader import Reader, holds_logs
from logbridge._runs.draft import Draft, points_digest
from logbridge._runs.no_log import lists_settings, only_evaluates
from logbridge._source.log_file import LogFile
from logbridge._source.remarks import Remarks, Tally
from logbridge._source.source import Source, file_of

Read = Callable[[Reader, list[Source], Remarks], list[Draft]]


@dataclass(eq=False)
class _Part:
    label: str
    text: str
    reader: Reader | None
    drafts: list[Draft]
    remarks: Remarks
    followed_by: list[_Part] = field(default_factory=list)
    """The parts up to the next training, which may hold its closing figures."""


def inner_logs(reader: Reader, sources: list[Source]) -> Iterable[tuple[str, str]] | None:
    found = [reader.inner_logs(source) for source in sources]
    return None if found[0] is None else chain.from_iterable(filter(None, found))


def read_inner_logs(
    texts: Iterable[tuple[str, str]],
    outer: Source,
    registry: Registry,
    options: LogOptions,
    read: Read,
    locates: bool,
) -> list[Draft]:
    """Each part is a log of its own, unless it carries on from the steps of the one before."""
    readers = [
        entry for entry in registry.readers if entry.plugin.console and not holds_logs(entry.plugin)
    ]
    chosen = any(entry.plugin.name == options.reader for entry in readers)
    options = options if chosen else replace(options, reader=None)

    # As for a named log, a reader that was given options of its own is the only one.
    asked = [
        e for e in readers if options_for(e.plugin.name, options).keys() - {e.plugin.adding_option}
    ]
    is_lenient = outer.named and not asked
    readers = asked if outer.named and asked else readers

    def read_part(label: str, text: str, *, named: bool = False) -> _Part:
        file = LogFile(replace(file_of(outer).place, content=text.encode("utf-8", "replace")))
        source = Source(file, named=named)
        source.name = "output"
        part = _Part(label, text, detect(source, readers, options, outer.warn), [], file.remarks)
        if part.reader:
            hand_to(part.reader.name, source, options)
            part.drafts = read(part.reader, [source], part.remarks)
        return part

    parts: list[_Part] = []
    others = []
    order: dict[str, int] = {}
    for label, text in texts:
        order[label] = len(order)
        part = read_part(label, text)
        if not part.drafts or (parts and _only_scores(part)):
            others.append(part)
            if parts:
                parts[-1].followed_by.append(part)
        elif parts and _carries_on(part, parts[-1], options):
            parts[-1] = read_part(parts[-1].label, parts[-1].text + text)
        else:
            parts.append(part)
    if any(map(_trains, parts)):
        others += [part for part in parts if not _trains(part)]
        parts = list(filter(_trains, parts))
    for at, part in enumerate(parts):
        if closing := [
            each for each in part.followed_by if re.search(words.RESULT_IN_TEXT, each.text)
        ]:
            longer = read_part(part.label, "".join(each.text for each in (part, *closing)))
            if _curves(longer) == _curves(part) and len(longer.remarks.doubts) <= len(
                part.remarks.doubts
            ):
                parts[at] = longer
                others = [each for each in others if each not in closing]
    for part in others:
        # What would be read if it were a file of its own may be a training with unusual words.
        lenient = read_part(part.label, part.text, named=True) if is_lenient else part
        if lenient.drafts and not parts:
            parts.append(lenient)
            continue
        file_of(outer).remarks.account += _labelled(lenient)
        if lenient.drafts and _only_scores(lenient):
            outer.leave_out("cells with only a score or two")
        elif lenient.drafts and part.drafts and not _trains(lenient):
            outer.leave_out("cells with only an evaluation's scores, or with settings")
        elif lenient.drafts:
            names = ", ".join(list(lenient.drafts[0].run.metrics)[:3])
            message = (
                f"{part.label} has numbers that recur ({names}) and is not read; "
                "-o pattern.line reads it"
            )
            outer.doubt("unread", message, line=0)
    for part in parts:
        if len(parts) > 1:
            # Flags hold for all parts, so what they make of one alone is no alternative.
            part.remarks.alternatives.clear()
        file_of(outer).remarks.absorb(part.remarks, part.label)
    if locates:
        shown = {part.label: part for part in (*others, *parts)}
        in_order = sorted(shown.values(), key=lambda part: order[part.label])
        _lay_out(in_order, parts, file_of(outer))
    return [draft for part in parts for draft in part.drafts]


def _lay_out(every: list[_Part], read: list[_Part], file: LogFile) -> None:
    """Make one text of the parts, and count the lines of those that were read from its start."""
    texts, lines = [], 0
    for part in every:
        texts.append(f"[{part.label}]\n{part.text}")
        if part in read:
            file.remarks.numbers += part.remarks.numbers
            series = (each for draft in part.drafts for each in all_series(draft.run).values())
            for origins in (*(s._origins for s in series), *(n[0] for n in part.remarks.numbers)):
                if origins is not None:
                    origins += lines + 1
        lines += texts[-1].count("\n")
    file.remarks.inner_texts[file.place.shown] = "".join(texts)


def _labelled(part: _Part) -> list[Tally]:
    for tally in part.remarks.account:
        tally.within = part.label
        tally.unread["the part holds no training"] += tally.used.total()
        tally.used.clear()
    return part.remarks.account


def _curves(part: _Part) -> list[int]:
    return [points_digest(replace(draft.run, summary={})) for draft in part.drafts]


def _only_scores(part: _Part) -> bool:
    """As of `model.evaluate` on two data sets: no counter, and no curve to speak of."""
    return all(draft.numbered and (draft.report.last_step or 0) < 2 for draft in part.drafts)


def _trains(part: _Part) -> bool:
    """Beside a training, scores by example or by episode are its evaluation."""
    return not all(only_evaluates(draft) or lists_settings(draft) for draft in part.drafts)


def _carries_on(part: _Part, earlier: _Part, options: LogOptions) -> bool:
    last, first = earlier.drafts[-1], part.drafts[0]
    alike = part.reader is earlier.reader and last.run.metrics.keys() == first.run.metrics.keys()
    return alike and (
        options.join or (first.report.first_step or 0) > (last.report.last_step or 0) > 1
    )
