"""For `--explain`: completes the account of a log's numbers, once each key has its use."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

from logbridge._attachment import KINDS
from logbridge._parsing.numbers import count_numbers
from logbridge._records.table import Table
from logbridge._source.place import Place
from logbridge._source.remarks import NOT_CARRIED, Numbers, Remarks, Tally, Use


def tallies_by_key(table: Table) -> Iterator[Tally]:
    """For JSON, tables and trackers, in which a number is known by its key."""
    for column in (table.steps, table.times, *table.columns):
        rows = column.rows if len(column.rows) else column.text_rows
        if not len(column.rows) and not column.listed and column not in (table.steps, table.times):
            continue
        line = int(table.lines[rows[0]]) if len(rows) else 0
        sample = f"{column.key} = {column.values[0]:g}" if len(column.rows) else column.key
        tally = Tally(sample, line, len(rows) + column.others["list"])
        if column is table.steps or column is table.times:
            tally.used[Use.COUNTER if column is table.steps else Use.CLOCK] = len(rows)
        else:
            tally.undecided[column.key] = len(column.rows)
        tally.unread["in a list"] = column.listed
        if tally.total:
            yield tally
    for _, facts in table.facts:
        for use, given in (
            (Use.SETTING, facts.config),
            (Use.SETTING, facts.results),
            (Use.POINT, facts.summary),
        ):
            if count := count_numbers(dict(given)):
                yield (tally := Tally(", ".join(map(str, list(given)[:4])), 0, 1))
                tally.used[use] = count


def tallies_left_out(remarks: Remarks) -> list[Tally]:
    """What a document holds besides the rows that its reader gave."""
    return [
        Tally(what, 0, 1, unread=Counter({why: count}))
        for (what, why), count in remarks.reasons.items()
        if why != NOT_CARRIED and what not in KINDS
    ]


def complete_account(account: list[Tally], uses: Mapping[str, Use | str]) -> None:
    for tally in account:
        for key, count in tally.undecided.items():
            # A `metric,value` table's `value` is gone by now: its points have the metrics' keys.
            use = uses.get(key, Use.POINT)
            if isinstance(use, Use):
                tally.used[use] += count
            else:
                tally.unread[use] += count
        tally.undecided.clear()


def numbers_by_key(table: Table, place: Place) -> Iterator[Numbers]:
    origins = table.origins(place)
    for column, fate in (
        (table.steps, Use.COUNTER),
        (table.times, Use.CLOCK),
        *((column, None) for column in table.columns),
    ):
        if len(column.rows):
            yield Numbers(origins[column.rows], column.values, fate, column.key)


def with_fates(numbers: Iterable[Numbers], uses: Mapping[str, Use | str]) -> Iterator[Numbers]:
    return (each._replace(fate=each.fate or uses.get(each.key, Use.POINT)) for each in numbers)
