"""Names each shape's numbers, and joins the shapes of one `print` statement into a kind."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from logbridge._model import Floats, Ints
from logbridge._process_ranks import without_copies
from logbridge._source.remarks import Use
from logbridge.syntax._text import tables
from logbridge.syntax._text.account import Account
from logbridge.syntax._text.fields import Layout, Role, list_of, name_fields, unused_key
from logbridge.syntax._text.line_kind import LineKind, Mask, PrintedSeries, merged
from logbridge.syntax._text.numbers_in_names import with_whole_names
from logbridge.syntax._text.pairs import Slot, slots
from logbridge.syntax._text.scan import Scan, Shape, padded

MOST_FIELDS = 2_000
_VALUES = (Role.VALUE, Role.UNNAMED)
_CODE = ("Namespace(", "print(", 'File "', ">>> ", 'f"', "f'", "self.", "logging.", "logger.")


def find_kinds(scan: Scan, free: Mask, account: Account) -> list[LineKind]:
    """`free` marks the messages that no dialect has taken."""
    variants: dict[object, list[LineKind]] = {}
    known_headers: set[int] = set()
    for shape in scan.shapes:
        if not 0 < shape.width <= MOST_FIELDS or shape.text.startswith(_CODE):
            continue
        if free[scan.positions[shape.index]].any():
            for at, layout, headers in _layouts(scan, shape, known_headers):
                if len(at := at[free[at]]):
                    kind = read_shape(scan, shape, at, layout, account)
                    kind.headers = headers
                    keys = tuple((series.key, series.role) for series in kind.series)
                    variants.setdefault((kind.label, kind.on_bar, keys), []).append(kind)
    families: dict[object, list[LineKind]] = {}
    for kind in map(merged, variants.values()):
        if kind.series:
            families.setdefault(_family(kind), []).append(kind)
    kinds = [kind for family in families.values() for kind in _join_variants(family)]
    return sorted(kinds, key=lambda kind: kind.at[0])


def read_shape(scan: Scan, shape: Shape, at: Ints, layout: Layout, account: Account) -> LineKind:
    offsets = scan.offsets[at]

    def column(token: int, factor: float = 1) -> Floats:
        values: Floats = scan.numbers[offsets + token]
        return values if factor == 1 else values * factor

    found: list[PrintedSeries] = []
    for field in layout.fields:
        (token, factor), *more = field.slot.terms
        if field.role is Role.UNREAD:
            for each, _ in (*field.slot.terms, *filter(None, [field.slot.total])):
                account.note_tokens(at, each, field.key)
            continue
        values = sum((column(*term) for term in more), column(token, factor))
        key = unused_key(field.key or "steps", {series.key for series in found})
        tokens = np.broadcast_to(np.int32(token), len(at))
        series = PrintedSeries(
            key, field.role, at, values, tokens, field.slot.unit, rounded=factor == 1000
        )
        for each, _ in more:
            account.note_tokens(at, each, Use.CLOCK)
        if field.slot.total:
            series.totals = column(*field.slot.total)
            account.note_tokens(at, field.slot.total[0], Use.COUNTER)
        if field.role in (Role.EPOCH, Role.STEP, Role.POSITION, Role.RANK):
            series.unit = ""
            account.note(series, Use.COUNTER)
        found.append(series)
    if shape.on_bar:
        done = shape.width - 2
        tokens = np.broadcast_to(np.int32(done), len(at))
        found.append(
            PrintedSeries("bar", Role.BAR, at, column(done), tokens, totals=column(done + 1))
        )
        for token in (done, done + 1):
            account.note_tokens(at, token, Use.COUNTER)
    return LineKind(at, found, layout.label, layout.split, shape.on_bar)


def one_rank(kinds: Iterable[LineKind], scan: Scan, account: Account) -> tuple[list[LineKind], int]:
    """The kinds as one rank printed them, and how many results the others printed too."""
    in_prefix = np.nan_to_num(padded(scan.ranks, len(scan)), nan=-1) if scan.ranks else None
    kept, copies = [], 0
    for kind in kinds:
        stated = next((s for s in kind.series if s.role is Role.RANK), None)
        ranks = stated.values if stated else None if in_prefix is None else in_prefix[kind.at]
        if ranks is not None and len(ranks) == len(kind.at):
            keep = without_copies(
                ranks, [c.values for c in kind.counters if len(c.at) == len(ranks)]
            )
            if not keep.all():
                for series in kind.only(~keep).values:
                    account.note(series, "another rank printed it first")
                    copies += len(series.at) * bool(kind.results)
            kind = kind.only(keep)
        kept.append(kind)
    return kept, copies


def _layouts(
    scan: Scan, shape: Shape, known_headers: set[int]
) -> Iterator[tuple[Ints, Layout, Ints | None]]:
    at, parts = scan.positions[shape.index], shape.parts()
    found: Sequence[Slot] = slots(parts)
    if (key := tables.boxed_key(parts)) and found:
        found = [found[0]._replace(key=key, before="")]
    elif row := tables.as_row(parts):
        for own, headers, names in tables.under_headers(scan, shape, row, known_headers):
            yield own, tables.row_layout(row, names, found), headers
            at = np.setdiff1d(at, own, assume_unique=True)
    if not len(at):
        return
    # The numbers of a matrix are no values of the key before it.
    array = next((index for index, gap in enumerate(parts[::2]) if "[[" in gap), len(parts))
    found = [slot for slot in found if slot.terms[0][0] < array]
    for own, named in with_whole_names(scan, at, parts, found):
        offsets = scan.offsets[own]
        whole = [_is_whole(slot, parts, scan.numbers[offsets + slot.terms[0][0]]) for slot in named]
        yield own, name_fields(named, whole, shape.text, shape.prefix.logger), None


def _is_whole(slot: Slot, parts: list[str], values: Floats) -> bool:
    token, factor = slot.terms[0]
    printed_whole = "." not in parts[2 * token + 1] or factor == 1000
    return printed_whole and bool((values * factor == np.floor(values * factor)).all())


def _family(kind: LineKind) -> object:
    """Lines of one `print` statement have the same counters, and begin with the same value."""
    keys = [list_of(series.key) for series in kind.values]
    # `Prec@1 05 87.5` is another line than `Prec@1 87.5`.
    numbered = (
        bool(kind.results)
        and kind.results[0].whole
        and any(s.role is Role.UNNAMED for s in kind.series)
    )
    counters = tuple(series.key for series in kind.series if series.role not in _VALUES)
    if kind.headers is not None:
        return kind.label, int(kind.headers[0]), kind.on_bar
    if kind.on_bar:
        return counters, kind.label, bool(keys), True
    # With no counter to go by, only the label tells two statements apart.
    label = "" if counters and keys else kind.label
    first = len(kind.before_counters)
    first_keys = tuple(keys[first : max(first, len(kind.leading)) + 1])
    return counters, label, first_keys, kind.on_bar, numbered and not counters


def _join_variants(variants: list[LineKind]) -> list[LineKind]:
    """Variants are one kind, unless that would give a step a second value."""
    whole = merged(variants)
    if (
        len(variants) == 1
        or not whole.counters
        or whole.on_bar
        or whole.headers is not None
        or not whole.values
    ):
        return [whole]
    owner = np.empty(len(whole.at), np.int64)
    for index, variant in enumerate(variants):
        owner[np.searchsorted(whole.at, variant.at)] = index
    change = np.zeros(len(whole.at) - 1)
    for counter in (*whole.counters, *filter(lambda s: len(s.at) == len(whole.at), whole.leading)):
        change = np.where(change == 0, np.diff(counter.values), change)
    foreign = owner[1:] != owner[:-1]
    largest = max(variants, key=lambda kind: len(kind.at))
    groups: dict[object, list[LineKind]] = {}
    clashes = [
        np.bincount(owner[_beside(foreign & bad)], minlength=len(variants))
        for bad in (change == 0, change <= 0)
    ]
    for index, variant in enumerate(variants):
        # Under another label, a line that goes back is a notice and no restart.
        own = clashes[variant.label != largest.label][index]
        apart = variant is not largest and 2 * own >= len(variant.at)
        own_group = variant.label, index if variant.label == largest.label else 0
        groups.setdefault(own_group if apart else None, []).append(variant)
    return [merged(group) for group in groups.values()] if len(groups) > 1 else [whole]


def _beside(between: Mask) -> Mask:
    """The lines on either side of the marked places between lines."""
    found: Mask = np.append(between, False) | np.append(False, between)
    return found
