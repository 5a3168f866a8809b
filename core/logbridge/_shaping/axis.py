"""Gives every row its step."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from logbridge import _vocabulary as words
from logbridge._errors import LogbridgeError
from logbridge._options import Options
from logbridge._reader import Reader
from logbridge._reading.table import Column, Table, latest_index
from logbridge._run import Ints
from logbridge._shaping import counters
from logbridge._shaping.counters import Counter, latest
from logbridge._shaping.lead import evaluation_rows, overall_lead

Mask = NDArray[np.bool_]


@dataclass
class Axis:
    steps: Ints
    """For each row of the table."""
    origin: str
    column: Column | None = None
    stated: Mask | None = None
    """Rows that carry the counter themselves. None if rows are numbered."""
    first_row: int = 0
    """Rows before this one come before any step."""
    invalid: list[tuple[int, str]] = field(default_factory=list)
    guess: str | None = None
    warning: str | None = None


def find_axis(table: Table, columns: list[Column], reader: Reader, options: Options) -> Axis:
    chosen = _chosen_column(table, columns, reader, options)
    if chosen is not None:
        counter: Counter | None = counters.read_counter(chosen)
    elif options.step_key:
        return _scaled(_numbered(table, columns, None), options)
    else:
        counter = counters.guess_counter(columns, overall_lead(columns))
    if counter is None:
        return _scaled(_numbered(table, columns, _why_no_counter(columns)), options)

    if counter.fractions and options.step_scale != 1:
        counter = counters.read_counter(counter.column, round_to=options.step_scale)
        options = replace(options, step_scale=1)
    elif options.step_key and counter.fractional:
        raise LogbridgeError(
            f'--step-key: "{counter.column.key}" holds fractions, and a step is a whole number; '
            "add --step-scale 1000 to count thousandths"
        )
    axis = _from_counter(table, columns, counter, guessed=chosen is None)
    if reader.console:
        axis.steps[: axis.first_row], axis.first_row = 0, 0
    return _scaled(axis, options)


def _chosen_column(
    table: Table, columns: list[Column], reader: Reader, options: Options
) -> Column | None:
    if options.step_key:
        if options.step_key == "none" and not counters.find_column(columns, "none"):
            return None
        if options.step_key == "step" and len(table.steps.rows):
            return table.steps
        return counters.require_column(columns, options.step_key, "--step-key")
    if len(table.steps.rows) or table.steps.texts:
        return table.steps
    return next(filter(None, (counters.find_column(columns, k) for k in reader.step_keys)), None)


def _why_no_counter(columns: list[Column]) -> str:
    for column in columns:
        if words.plain(column.key) in words.STEP_WORDS + words.EPOCH_WORDS and len(column.rows):
            fractional = counters.read_counter(column).fractional
            return f'"{column.key}" ' + ("holds fractions" if fractional else "never moves")
    return "no field counts steps"


def _numbered(table: Table, columns: list[Column], reason: str | None) -> Axis:
    filled = np.zeros(table.size, bool)
    for column in columns:
        filled[column.rows] = True
    warning = reason and f"{reason}, so rows are numbered from 0; --step-key names a counter"
    return Axis((np.cumsum(filled) - 1).clip(0), "row numbers", warning=warning)


def _from_counter(table: Table, columns: list[Column], counter: Counter, guessed: bool) -> Axis:
    column = counter.column
    origin = "the reader" if column is table.steps else f'"{column.key}"'
    axis = Axis(np.zeros(table.size, np.int64), origin, column, invalid=counter.invalid())
    if inferred := table.fact("steps_inferred"):
        axis.origin = f"inferred: {inferred}"
    if guessed:
        axis.guess = (
            f'steps are "{column.key}": of the usual counter names, it moves and is on most rows; '
            "--step-key overrides"
        )
    axis.stated = table.mask(counter.rows)
    if not len(counter.rows):
        axis.first_row = table.size
        return axis
    axis.first_row = int(counter.rows[0])

    epoch = None if counter.is_epoch else counters.epoch_counter(columns)
    evaluation = evaluation_rows(columns, table.size)[counter.rows]
    training = _only(counter, ~evaluation) if not evaluation.all() else counter
    length = table.fact("epoch_length")
    if epoch and (
        counters.starts_again_each_epoch(training, epoch)
        or (length and training.steps.max() <= length)
    ):
        # An evaluation that counts its own batches says nothing of where training stands.
        own_count = counter.steps < latest(training, counter.rows)
        if any(column.split for column in columns):
            own_count[:] = True
        counter = _only(counter, ~(evaluation & own_count)) if training is not counter else counter
        counter, length_from = _across_epochs(counter, epoch, length)
        axis.origin = f"inferred: {origin} starts again in each epoch, of {length_from}"
    elif guessed and _counts_evaluations(_only(counter, evaluation), training, epoch):
        counter = training
        axis.origin += "; inferred for evaluations, which count epochs or batches"

    if len(counter.rows) == table.size:
        axis.steps = counter.steps
    else:
        axis.steps = latest(counter, np.arange(table.size, dtype=np.int64))
        if epoch:
            _place_late_epochs(axis.steps, counter, epoch)
    return axis


def _only(counter: Counter, wanted: Mask) -> Counter:
    if wanted.all():
        return counter
    return replace(counter, rows=counter.rows[wanted], steps=counter.steps[wanted])


def _across_epochs(counter: Counter, epoch: Counter, stated: int | None) -> tuple[Counter, str]:
    length = stated or int(counter.steps.max()) + int(counter.steps.min() == 0)
    first_epoch = min(int(epoch.steps.min()), 1)
    if (int(epoch.steps.max()) - first_epoch + 1) * abs(length) >= 2**63:
        raise LogbridgeError("epochs times their length exceed 64 bits; choose a --step-key")
    steps = (latest(epoch, counter.rows) - first_epoch) * length + counter.steps
    how = "as stated" if stated else "going by the largest count seen"
    return replace(counter, steps=steps), f"{length:,} steps {how}"


def _counts_evaluations(evaluations: Counter, training: Counter, epoch: Counter | None) -> bool:
    """Whether the step on evaluation rows is an epoch or a batch count in disguise.

    A checkpoint that was evaluated late looks much the same, so each sign must be a strong one.
    """
    rows, steps = evaluations.rows, evaluations.steps
    if len(rows) < 2 or rows[0] < training.rows[0]:
        return False
    reached = latest(training, rows)
    begins = np.append(True, np.diff(reached) != 0)
    if begins.sum() < 2 or not (steps < reached).any():
        return False
    if len(rows) > 2 and (steps[begins] == steps[0]).all():
        return True
    if begins.all() and (np.diff(steps) == 1).all() and (np.diff(reached) > 1).all():
        return True
    if epoch is None or not np.isin(rows, epoch.rows).all():
        return False
    named = latest(epoch, rows)
    if (steps == named).all():
        return True
    # Each names the present epoch, with a step that training never logged or passed long ago.
    present = latest(epoch, training.rows[latest_index(training.rows, rows)])
    strange = (2 * steps <= reached).all() and not np.isin(steps, training.steps).all()
    return bool(strange and (named == present).all() and named[0] != named[-1])


def _place_late_epochs(steps: Ints, counter: Counter, epoch: Counter) -> None:
    """A row with no step that names an epoch already over goes to that epoch's last step."""
    labels = _only(epoch, ~np.isin(epoch.rows, counter.rows))
    both = _only(epoch, np.isin(epoch.rows, counter.rows))
    if not len(labels.rows) or not len(both.rows):
        return
    late = _only(labels, labels.steps < latest(both, labels.rows))
    order = np.argsort(both.steps, kind="stable")
    epochs, rows = both.steps[order], both.rows[order]
    for row, label in zip(late.rows.tolist(), late.steps.tolist(), strict=True):
        same = rows[np.searchsorted(epochs, label) : np.searchsorted(epochs, label, "right")]
        if before := int(np.searchsorted(same, row)):
            steps[row] = steps[same[before - 1]]


def _scaled(axis: Axis, options: Options) -> Axis:
    scale, offset = options.step_scale, options.step_offset
    if scale == 1 and offset == 0:
        return axis
    factor = int(scale) if scale == int(scale) else scale
    for extreme in (int(axis.steps.min()) * factor, int(axis.steps.max()) * factor):
        if max(abs(extreme), abs(extreme + offset)) >= 2**63:
            raise LogbridgeError("--step-scale and --step-offset take a step past 64 bits")
    scaled = axis.steps * factor
    axis.steps = (scaled if isinstance(factor, int) else np.round(scaled).astype(np.int64)) + offset
    axis.origin += f" times {factor:g}" * (scale != 1) + f" {offset:+}" * (offset != 0)
    return axis
