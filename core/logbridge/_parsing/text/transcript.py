"""All that console text holds besides the rows that its reader gave."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from logbridge import _vocabulary as words
from logbridge._model import Ints, Mask
from logbridge._parsing.streams import Role, Stream
from logbridge._parsing.text import rescan
from logbridge._parsing.text.account import Account
from logbridge._parsing.text.bars import only_bars_show_a_metric, settle_frames
from logbridge._parsing.text.dialect_bulk import read_bulk
from logbridge._parsing.text.lines import scanned
from logbridge._parsing.text.scan import MOST_SHAPES, Scan
from logbridge._parsing.text.sections import under_headings
from logbridge._parsing.text.statements import MOST_FIELDS, find_streams, one_rank
from logbridge._parsing.text.tables import LINES_ABOVE, with_counters_of_boxes
from logbridge._parsing.text.tokens import kinds_of
from logbridge._process_ranks import OTHER_RANKS
from logbridge._source.source import Source

_REDRAWN = r"\r(?=[^\r\n]{0,200}\d\.\d)(?![^\r\n]{0,200}%\|)[^\r\n]{1,400}\r[^\n]"
_MOST_BANNERS = 200
_KINDS_OF_PROSE = 300
_FIRST_LOOK = 12_000


@dataclass
class Transcript:
    scan: Scan
    streams: list[Stream]
    """Those with no fields are events: a line that recurs, or that tells of a resume."""
    dialect: Stream | None
    """The lines that a dialect's reader left to be read in bulk."""


def transcribe(
    source: Source,
    scan: Scan,
    again: Callable[[], Source],
    account: Account,
    dialect: str | None,
    taken: Ints,
) -> Transcript:
    """`dialect` matches the reader's own lines, and is None if it has none. It took those lines.

    `again` gives the same bytes anew, for text whose first scan hid something.
    """
    every_frame = False
    if dialect is None:
        scan, every_frame, streams = _clearest_scan(source, scan, again, account, taken)
    else:
        account.open(scan, source)
        is_own = re.compile(dialect).match
        own = [shape.index for shape in scan.shapes if shape.on_bar or is_own(shape.text)]
        streams = find_streams(scan, _free(scan, taken) & ~np.isin(scan.shape_of, own), account)
    streams, copies = one_rank(streams, scan, account)
    source.leave_out(OTHER_RANKS, copies)
    streams = _finished(streams, scan, account, source, every_frame)
    _report_limits(scan, source)
    if scan.cut_at and every_frame:
        message = "a narrow terminal cut the progress bar, and its values past the cut are lost"
        source.doubt("cut-short", message, line=scan.cut_at)
    return Transcript(scan, _with_events(streams, scan), read_bulk(scan, account))


@np.errstate(all="ignore")
def resembles_training(source: Source, sample: str) -> bool:
    """Whether text that was found in a folder is worth the engine's time."""
    sample = _without_prose(sample)
    beginning = sample[:_FIRST_LOOK].rpartition("\n")[0] if len(sample) > 2 * _FIRST_LOOK else ""
    return any(_has_training(source, text) for text in filter(None, (beginning, sample)))


def _without_prose(text: str) -> str:
    """A word list or a corpus has a new shape on each line, and naming them all takes a second.

    A training's lines recur, stand near those that do, are frames, or have one of its words.
    """
    counts = Counter(kinds := kinds_of(text))
    if len(counts) < _KINDS_OF_PROSE:
        return text
    recurs = [counts[kind] > 1 and b"0" in kind for kind in kinds]
    tells = re.compile(words.IN_A_TRAINING_LOG + r"|%\||\r.").search
    return "\n".join(
        line
        for at, line in enumerate(text.split("\n"))
        if True in recurs[max(at - LINES_ABOVE, 0) : at + 1 + LINES_ABOVE]
        or tells(line.lower())
        or (b"0" in kinds[at] and words.is_metric(line))
    )


def _has_training(source: Source, sample: str) -> bool:
    scan = scanned([sample, "\n"], Scan(source.head_text), None)
    streams = find_streams(scan, np.ones(len(scan), bool), Account(wanted=False))
    counts = any(f.varies and words.key_kind(f.key) for stream in streams for f in stream.counts)
    for stream in streams:
        for each in stream.values if len(stream.at) > 1 or stream.on_bar else ():
            if counts and each.varies and not each.is_of_the_machine:
                return True
            if (counts or each.varies or stream.on_bar) and words.tells_of_training(each.key):
                return True
    return any(words.is_loss(stream.label) and stream.measures for stream in streams)


def _free(scan: Scan, taken: Ints) -> Mask:
    return ~np.isin(scan.lines, taken) if len(taken) else np.ones(len(scan), bool)


def _clearest_scan(
    source: Source, scan: Scan, again: Callable[[], Source], account: Account, taken: Ints
) -> tuple[Scan, bool, list[Stream]]:
    def streams_of(scan: Scan) -> list[Stream]:
        account.open(scan, source)
        return find_streams(scan, _free(scan, taken), account)

    streams = streams_of(scan)
    every_frame = only_bars_show_a_metric(streams) or bool(re.search(_REDRAWN, source.head_text))
    respell, cut_before = rescan.respelling(scan), rescan.run_together(scan, streams)
    if every_frame or respell or cut_before:
        account.discard_latest()
        scan, copy = Scan(source.head_text, respell, cut_before), again()
        streams = streams_of(scanned(copy.chunks(), scan, copy, every_frame=every_frame))
    if source.unfinished and all(len(stream.at) == 1 for stream in streams):
        # A dialect's log that was cut after one line is not yet known for what it is.
        streams = []
    return scan, every_frame, streams


def _finished(
    streams: list[Stream], scan: Scan, account: Account, source: Source, every_frame: bool
) -> list[Stream]:
    by_batch = every_frame and only_bars_show_a_metric(streams)
    framed = (settle_frames(each, scan.lines, account, by_batch=by_batch) for each in streams)
    streams = with_counters_of_boxes(list(filter(None, framed)), scan, source)
    return under_headings(streams, scan)


def _with_events(streams: list[Stream], scan: Scan) -> list[Stream]:
    has_stream = np.zeros(len(scan.shapes), bool)
    for stream in streams:
        if any(each.role is not Role.BAR for each in stream.fields):
            has_stream[scan.shape_of[stream.at]] = True
    events = []
    for shape, at in zip(scan.shapes, scan.positions, strict=True):
        resumes = len(shape.first) < 500 and words.says_resumed(shape.text)
        recurs = len(at) > 1 and shape.index <= _MOST_BANNERS and not has_stream[shape.index]
        if shape.layout is None and (resumes or (recurs and re.search(r"\w", shape.text))):
            label = shape.text[:80]
            events.append(Stream(at, [], label, resumes=resumes, statement=label))
    return [*streams, *events]


def _report_limits(scan: Scan, source: Source) -> None:
    too_wide = [shape.index for shape in scan.shapes if shape.width > MOST_FIELDS]
    crowded = f"it has more than {MOST_SHAPES:,} shapes of line; the first line of each later one"
    wide = f"a line of over {MOST_FIELDS:,} numbers"
    for index, what in [(0, crowded), *((index, wide) for index in too_wide[:1])]:
        at = scan.positions[index]
        if len(at):
            message = f"{what} is not read; -o pattern.line reads any line"
            source.doubt("unread", message, line=int(scan.lines[at[0]]))
