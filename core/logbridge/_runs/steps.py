"""Gives every row its step. docs/steps.md has the rules."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from logbridge import _sequences
from logbridge import _vocabulary as words
from logbridge._errors import LogbridgeError
from logbridge._model import Ints
from logbridge._options import LogOptions
from logbridge._reader import Reader
from logbridge._records.table import Column, Table, latest_index
from logbridge._runs import step_counter
from logbridge._runs.epoch_steps import across_epochs, ends_of_one_epoch
from logbridge._runs.main_metric import evaluation_rows, find_main_metric
from logbridge._runs.row_numbering import number_batches, number_blocks
from logbridge._runs.rows_without_step import steps_of_other_rows
from logbridge._runs.step_counter import StepCounter, latest
from logbridge._runs.text_columns import label_codes

Mask = NDArray[np.bool_]

# As few rows an epoch as this may as well be one for each GPU or data set.
_FEW_BATCHES = 8


@dataclass
class Axis:
    steps: Ints
    """For each row of the table."""
    origin: str
    """Where the steps came from, as the report words it."""
    column: Column | None = None
    stated: Mask | None = None
    """Rows that carry the counter themselves. None if rows are numbered."""
    first_row: int = 0
    """Rows before this one come before any step."""
    invalid: list[tuple[int, str]] = field(default_factory=list)
    """The rows whose step is no whole number, with what they hold."""
    numbered: bool = False
    inferred: bool = False
    guess: str | None = None
    warning: str | None = None
    doubt: tuple[str, str, int] | None = None
    """Its code, its message and its row."""

    def infer(self, origin: str) -> None:
        self.origin, self.inferred = origin, True


def find_axis(table: Table, columns: list[Column], reader: Reader, options: LogOptions) -> Axis:
    chosen = _chosen_column(table, columns, reader, options)
    counter: StepCounter | None
    if chosen is not None:
        counter, epoch = step_counter.read_counter(chosen), step_counter.epoch_counter(columns)
    elif options.step_key:
        axis = Axis(number_blocks(table.size, columns), "row numbers", numbered=True)
        return _scaled(axis, options)
    else:
        main = find_main_metric(columns)
        counter, epoch = step_counter.guess_counter(columns, main)
        if counter is None:
            return _scaled(_without_counter(table, columns, main), options)
        if main and counter is epoch and _has_batches(columns, counter, main, table.size):
            return _scaled(_by_batch(table, columns, counter, main), options)

    if counter.fractions and options.step_scale != 1:
        counter = step_counter.read_counter(counter.column, round_to=options.step_scale)
        options = replace(options, step_scale=1)
    elif options.step_key and counter.fractional:
        raise LogbridgeError(
            f'--step-key: "{counter.column.key}" holds fractions, and a step is a whole number; '
            "add --step-scale 1000 to count thousandths"
        )
    epoch = None if counter.is_epoch else epoch
    axis, counter, ends = _from_counter(table, columns, counter, epoch, guessed=chosen is None)
    if len(counter.rows) == table.size:
        axis.steps = counter.steps
    elif len(counter.rows):
        axis.steps, first_placed = steps_of_other_rows(table.size, columns, counter, epoch, ends)
        axis.first_row = min(axis.first_row, first_placed)
    if reader.console:
        axis.steps[: axis.first_row], axis.first_row = 0, 0
    return _scaled(axis, options)


def _chosen_column(
    table: Table, columns: list[Column], reader: Reader, options: LogOptions
) -> Column | None:
    if options.step_key:
        if options.step_key == "none" and not step_counter.find_column(columns, "none"):
            return None
        if options.step_key in ("step", *table.step_keys) and len(table.steps.rows):
            return table.steps
        return step_counter.require_column(columns, options.step_key, "--step-key")
    if len(table.steps.rows) or table.steps.texts:
        return table.steps
    return next(
        filter(None, (step_counter.find_column(columns, k) for k in reader.step_keys)), None
    )


def _without_counter(table: Table, columns: list[Column], main: Column | None) -> Axis:
    axis = Axis(number_blocks(table.size, columns), "row numbers", numbered=True)
    reason = "no field counts steps"
    for column in columns:
        if words.key_kind(column.key) in ("step", "epoch") and len(column.rows):
            fractional = step_counter.read_counter(column).fractional
            reason = f'"{column.key}" ' + ("holds fractions" if fractional else "never moves")
            break
    axis.warning = f"{reason}, so rows are numbered from 0; --step-key names a counter"
    axis.doubt = _unused_counter(columns, main) if main else None
    return axis


def _unused_counter(columns: list[Column], main: Column) -> tuple[str, str, int] | None:
    rising = [counter for counter, _ in step_counter.rising_numbers(columns, main)]
    for unused in [*rising, *step_counter.rising_in_disorder(columns)]:
        key, shown = unused.column.key, ", ".join(map(str, unused.steps[:3]))
        message = f'rows are numbered, though "{key}" rises ({shown}); --step-key "{key}" uses it'
        return "unused-counter", message, int(unused.rows[0])
    return None


def _by_batch(table: Table, columns: list[Column], epoch: StepCounter, main: Column) -> Axis:
    """For many values in each epoch, and no finer counter."""
    origin = f'row numbers, since each "{epoch.column.key}" has several rows'
    axis = Axis(number_batches(table.size, epoch, main), origin, numbered=True)
    each = len(main.rows) / (1 + np.count_nonzero(np.diff(latest(epoch, main.rows))))
    axis.doubt = _unused_counter(columns, main)
    if each <= _FEW_BATCHES:
        message = (
            f'"{main.key}" has {each:.0f} values in each "{epoch.column.key}", which are taken for '
            f'batches. If they are ranks or data sets, --step-key "{epoch.column.key}" '
            "keeps the last"
        )
        axis.doubt = "batches", message, int(main.rows[1])
    return axis


def _has_batches(columns: list[Column], epoch: StepCounter, main: Column, size: int) -> bool:
    """Whether most epochs have several different values of the main metric."""
    epochs = latest(epoch, main.rows)
    if not _sequences.repeats(epochs):
        return False
    within = epochs[1:] == epochs[:-1]
    # Rows that a text field tells apart are data sets, not batches.
    labels = label_codes(columns, size)[main.rows]
    batches = (main.values[1:] != main.values[:-1]) & (labels[1:] == labels[:-1])
    return bool(2 * (within & batches).sum() > within.sum())


def _from_counter(
    table: Table,
    columns: list[Column],
    counter: StepCounter,
    epoch: StepCounter | None,
    guessed: bool,
) -> tuple[Axis, StepCounter, Ints | None]:
    """The axis with its steps still unset, the counter's final steps, and their ends of epoch."""
    column = counter.column
    keys = table.step_keys if column is table.steps else [column.key]
    origin = ", ".join(f'"{key}"' for key in keys) or "the reader"
    axis = Axis(np.zeros(table.size, np.int64), origin, column, invalid=counter.invalid())
    if how := table.fact("steps_inferred"):
        axis.infer(f"inferred: {how}")
    if guessed:
        why = "it is a whole number that rises"
        if words.key_kind(column.key):
            why = "of the usual counter names, it moves and is on most rows"
        axis.guess = f'steps are "{column.key}": {why}; --step-key overrides'
    axis.stated = table.mask(counter.rows)
    axis.first_row = int(counter.rows[0]) if len(counter.rows) else table.size
    if not len(counter.rows) or not (epoch or guessed):
        return axis, counter, None

    evaluation = evaluation_rows(columns, table.size)[counter.rows]
    training = counter.only(~evaluation) if not evaluation.all() else counter
    length = table.fact("epoch_length")
    totals = table.totals if len(table.totals.rows) else step_counter.stated_totals(column)
    if epoch and (
        step_counter.starts_again_each_epoch(training, epoch)
        or (length and training.steps.max() <= length)
    ):
        # An evaluation that counts its own batches says nothing of where training stands.
        own_count = counter.steps < latest(training, counter.rows)
        if any(column.split for column in columns):
            own_count[:] = True
        counter = counter.only(~(evaluation & own_count)) if training is not counter else counter
        counter, ends, length_from = across_epochs(counter, epoch, totals, length)
        axis.infer(f"inferred: {origin} starts again in each epoch, of {length_from}")
        return axis, counter, ends
    if guessed and _counts_evaluations(counter.only(evaluation), training, epoch):
        counter = training
        axis.infer(f"{axis.origin}; inferred for evaluations, which count epochs or batches")
    # The first epoch's result must not move when the log grows.
    one_epoch = epoch and len(totals.rows) and np.ptp(latest(epoch, counter.rows)) == 0
    return axis, counter, ends_of_one_epoch(counter, totals) if one_epoch else None


def _counts_evaluations(
    evaluations: StepCounter, training: StepCounter, epoch: StepCounter | None
) -> bool:
    """Whether the "step" on evaluation rows really counts epochs, or the evaluation's own batches.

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


def _scaled(axis: Axis, options: LogOptions) -> Axis:
    scale, offset = options.step_scale, options.step_offset
    if scale == 1 and offset == 0:
        return axis
    axis.steps = scaled_steps(axis.steps, options)
    axis.origin += (f" times {scale:g}" if scale != 1 else "") + (
        f" {offset:+}" if offset != 0 else ""
    )
    return axis


def scaled_steps(steps: Ints, options: LogOptions) -> Ints:
    scale, offset = options.step_scale, options.step_offset
    factor = int(scale) if scale == int(scale) else scale
    for extreme in (int(steps.min()) * factor, int(steps.max()) * factor):
        if max(abs(extreme), abs(extreme + offset)) >= 2**63:
            raise LogbridgeError("--step-scale and --step-offset take a step past 64 bits")
    scaled = steps * factor
    return np.asarray(scaled if isinstance(factor, int) else np.round(scaled), np.int64) + offset
