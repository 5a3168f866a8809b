"""Names each shape's numbers, and joins the shapes of one `print` statement into a stream."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from logbridge import _vocabulary as words
from logbridge._model import Floats, Ints, Mask
from logbridge._parsing.streams import Field, Role, Stream, are_whole, list_of, merged
from logbridge._parsing.text import tables
from logbridge._parsing.text.account import Account
from logbridge._parsing.text.fields import LineLayout, name_fields, unused_key
from logbridge._parsing.text.numbers_in_names import with_whole_names
from logbridge._parsing.text.pairs import Slot, slots
from logbridge._parsing.text.scan import Scan, Shape, padded
from logbridge._parsing.text.tokens import NUMBER
from logbridge._process_ranks import without_copies
from logbridge._source.remarks import Use

MOST_FIELDS = 10_000
_VALUES = (Role.VALUE, Role.UNNAMED)
_ADDRESS = r"://\S+|(?<![^\s\'\"=(])\.{0,2}/[A-Za-z_.][^\s,]*"
_CODE = ("Namespace(", "print(", 'File "', ">>> ", 'f"', "f'", "self.", "logging.", "logger.")


def find_streams(scan: Scan, free: Mask, account: Account) -> list[Stream]:
    """`free` marks the messages that no dialect has taken."""
    variants: dict[object, list[Stream]] = {}
    known_headers, is_all_free = tables.likely_headers(scan), free.all()
    for shape in scan.shapes:
        if (
            not 0 < shape.width <= MOST_FIELDS
            or shape.text.startswith(_CODE)
            or re.match(words.TRACKERS_CHATTER, shape.first)
        ):
            continue
        if is_all_free or free[scan.positions[shape.index]].any():
            for at, layout, headers in _layouts(scan, shape, known_headers):
                if len(at := at if is_all_free else at[free[at]]):
                    stream = read_shape(scan, shape, at, layout, account)
                    stream.headers, stream.is_prose = headers, _is_prose(stream, shape.text)
                    keys = tuple((field.key, field.role) for field in stream.fields)
                    variants.setdefault((stream.label, stream.on_bar, keys), []).append(stream)
    families: dict[object, list[Stream]] = {}
    for stream in map(merged, variants.values()):
        if stream.fields:
            families.setdefault(_family(stream), []).append(stream)
    streams = [
        replace(stream, statement=(statement, stream.label if index else ""))
        for statement, family in families.items()
        for index, stream in enumerate(_join_variants(family))
    ]
    return sorted(streams, key=lambda stream: stream.at[0])


def read_shape(scan: Scan, shape: Shape, at: Ints, layout: LineLayout, account: Account) -> Stream:
    offsets = scan.offsets[at]

    def column(token: int, factor: float = 1) -> Floats:
        values: Floats = scan.numbers[token:][offsets]
        return values if factor == 1 else values * factor

    found: list[Field] = []
    keys: set[str] = set()
    for named in layout.fields:
        slot = named.slot
        (token, factor), *more = slot.terms
        if named.role is Role.UNREAD:
            for each, _ in (*slot.terms, *filter(None, [slot.total])):
                account.note(account.cells(at, each), named.key)
            continue
        values = sum((column(*term) for term in more), column(token, factor))
        keys.add(key := unused_key(named.key, keys))
        field = Field(key, named.role, at, values, slot.unit, cells=account.cells(at, token))
        field.rounded = factor == 1000
        for each, _ in more:
            account.note(account.cells(at, each), Use.CLOCK)
        if slot.total:
            field.totals = column(*slot.total)
            account.note(account.cells(at, slot.total[0]), Use.COUNTER)
        if named.role in (Role.EPOCH, Role.STEP, Role.RANK):
            field.unit = ""
            account.note(field, Use.COUNTER)
        found.append(field)
    if shape.on_bar:
        done = shape.width - 2
        found.append(Field("bar", Role.BAR, at, column(done), totals=column(done + 1)))
        for token in (done, done + 1):
            account.note(account.cells(at, token), Use.COUNTER)
    return Stream(at, found, layout.label, layout.split, shape.on_bar)


def one_rank(streams: Iterable[Stream], scan: Scan, account: Account) -> tuple[list[Stream], int]:
    """The streams as one rank printed them, and how many results the others printed too."""
    in_prefix = np.nan_to_num(padded(scan.ranks, len(scan)), nan=-1) if scan.ranks else None
    kept, copies = [], 0
    for stream in streams:
        stated = next((s for s in stream.fields if s.role is Role.RANK), None)
        ranks = stated.values if stated else None if in_prefix is None else in_prefix[stream.at]
        if ranks is not None and len(ranks) == len(stream.at):
            keep = without_copies(
                ranks, [c.values for c in stream.counts if len(c.at) == len(ranks)]
            )
            if not keep.all():
                for field in stream.only(~keep).values:
                    account.note(field, "another rank printed it first")
                    copies += len(field.at) * bool(stream.results)
            stream = stream.only(keep)
        kept.append(stream)
    return kept, copies


def _layouts(
    scan: Scan, shape: Shape, known_headers: set[int]
) -> Iterator[tuple[Ints, LineLayout, Ints | None]]:
    at, parts = scan.positions[shape.index], shape.parts()
    found: Sequence[Slot] = slots(parts)
    if (key := tables.boxed_key(parts)) and found:
        slot = found[-1]._replace(key=key, before="")
        is_whole = _is_whole(slot, parts, scan, scan.offsets[at])
        yield at, name_fields([slot], [is_whole], shape.text, shape.prefix.logger), None
        return
    if row := tables.as_row(parts):
        for own, headers, names in tables.under_headers(scan, shape, row, known_headers):
            yield own, tables.row_layout(row, names, found), headers
            at = np.setdiff1d(at, own, assume_unique=True)
    if not len(at):
        return
    # The numbers of a matrix are no values of the key before it.
    array = next((index for index, gap in enumerate(parts[::2]) if "[[" in gap), len(parts))
    in_addresses = _tokens_in(_ADDRESS, NUMBER.join(parts[::2])) if "/" in shape.text else ()
    found = [s for s in found if s.terms[0][0] < array and s.terms[0][0] not in in_addresses]
    for own, named in with_whole_names(scan, at, parts, found):
        offsets = scan.offsets[own]
        whole = [_is_whole(slot, parts, scan, offsets) for slot in named]
        yield own, name_fields(named, whole, shape.text, shape.prefix.logger), None


def _tokens_in(pattern: str, outline: str) -> set[int]:
    spans = (match.span() for match in re.finditer(pattern, outline[:5000]))
    return {
        token
        for start, end in spans
        for token in range(outline.count(NUMBER, 0, start), outline.count(NUMBER, 0, end))
    }


def _is_prose(stream: Stream, text: str) -> bool:
    """A sentence has many words to a number, and sets none apart by a mark or by a usual name."""
    is_marked = re.search(r"(?:[:=>|]|\bis|\bwas)\W{0,4}\d", text)
    if is_marked or stream.results or any(words.is_learning_rate(f.key) for f in stream.values):
        return False
    return len(re.findall(r"\b[^\W\d_]+\b", text[:1000])) >= max(6, 2.5 * len(stream.fields))


def _is_whole(slot: Slot, parts: list[str], scan: Scan, offsets: Ints) -> bool:
    token, factor = slot.terms[0]
    printed_whole = "." not in parts[2 * token + 1] or factor == 1000
    return printed_whole and are_whole(scan.numbers[token:][offsets] * factor)


def _family(stream: Stream) -> object:
    """Lines of one `print` statement have the same counters, and begin with the same value."""
    keys = [list_of(field.key) for field in stream.values]
    # `Prec@1 05 87.5` is another line than `Prec@1 87.5`.
    numbered = (
        bool(stream.results)
        and stream.results[0].whole
        and any(s.role is Role.UNNAMED for s in stream.fields)
    )
    counters = tuple(field.key for field in stream.fields if field.role not in _VALUES)
    if stream.headers is not None:
        return stream.label, int(stream.headers[0]), stream.on_bar
    if stream.on_bar:
        # Of nested bars with no label, each has values of its own.
        shown = bool(keys) if stream.label or stream.counts else tuple(keys[:1])
        return counters, stream.label, shown, True
    # With no counter to go by, only the label tells two statements apart.
    label = "" if counters and keys else stream.label
    first = len(stream.before_counters)
    first_keys = tuple(keys[first : max(first, len(stream.leading)) + 1])
    return counters, label, first_keys, stream.on_bar, numbered and not counters


def _join_variants(variants: list[Stream]) -> list[Stream]:
    """Variants are one stream, unless that would give a step a second value."""
    whole = merged(variants)
    if (
        len(variants) == 1
        or not whole.counts
        or whole.on_bar
        or whole.headers is not None
        or not whole.values
    ):
        return [whole]
    owner = np.empty(len(whole.at), np.int64)
    for index, variant in enumerate(variants):
        owner[np.searchsorted(whole.at, variant.at)] = index
    change = np.zeros(len(whole.at) - 1)
    for counter in (*whole.counts, *filter(lambda s: len(s.at) == len(whole.at), whole.leading)):
        change = np.where(change == 0, np.diff(counter.values), change)
    foreign = owner[1:] != owner[:-1]
    largest = max(variants, key=lambda stream: len(stream.at))
    repeats_anyway = 2 * ((change == 0) & ~foreign).sum() > len(change)
    groups: dict[object, list[Stream]] = {}
    clashes = [
        np.bincount(owner[_beside(foreign & bad)], minlength=len(variants))
        for bad in (change == 0, change <= 0)
    ]
    for index, variant in enumerate(variants):
        # Under another label, a line that goes back is a notice and no restart.
        own = clashes[variant.label != largest.label][index]
        apart = variant is not largest and 2 * own >= len(variant.at)
        apart &= variant.label != largest.label or not repeats_anyway
        own_group = variant.label, index if variant.label == largest.label else 0
        groups.setdefault(own_group if apart else None, []).append(variant)
    ordered = sorted(groups, key=lambda group: group is not None)
    return [merged(groups[group]) for group in ordered] if len(groups) > 1 else [whole]


def _beside(between: Mask) -> Mask:
    """The lines on either side of the marked places between lines."""
    found: Mask = np.append(between, False) | np.append(False, between)
    return found
