"""JSON Lines whose records nest."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import repeat
from typing import TYPE_CHECKING

from logbridge._parsing.json import first_records, json_lines, json_rows
from logbridge._plan.documents.blocks import Record, fields_of
from logbridge._plan.documents.items import holds_curves
from logbridge._plan.documents.rows import nestings, reshaped, states_a_step
from logbridge._plan.documents.walk import holds_trainings, lists_of_batches
from logbridge._reader import Item, Row

if TYPE_CHECKING:
    from logbridge._source.source import Source


def flat_items(source: Source) -> Iterable[Item]:
    """`flat_rows`, as a reader yields them."""
    if any(nestings(first_records(source))):
        return map(Row, repeat(None), flat_rows(source))
    return json_rows(source)


def flat_rows(source: Source, *, sample: bool = False) -> Iterable[Record]:
    """The rows of JSON Lines, with steps and rows that lie a level down brought up.

    With `sample`, only the first, for `detect`; and none if the lines hold whole curves.
    """
    first = first_records(source)
    if not sample:
        return reshaped(json_lines(source), first)
    is_document = len(first) == 1 and not states_a_step(first[0]) and holds_curves(first[0], source)
    # One such list may be a closing history.
    fields = {
        key: values for key, values in fields_of(first).items() if 2 * len(values) > len(first)
    }
    holds_whole_curves = is_document or holds_trainings(first) or lists_of_batches(fields)
    return [] if holds_whole_curves else reshaped(first, first)
