"""Names metrics so that runs of different frameworks share charts, and no two keys share one."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from fnmatch import fnmatchcase

from logbridge import _limits
from logbridge import _vocabulary as words
from logbridge._errors import LogbridgeError
from logbridge._files.jobs import NameParts
from logbridge._options import LogOptions, renamed
from logbridge._reader import Reader
from logbridge._records.table import Column

_USUAL_NAMES = {
    key: key for key in ("loss", "acc", "accuracy", "grad_norm", "epoch", "learning_rate")
}
_USUAL_NAMES["lr"] = "learning_rate"
_PLURALS = {"losses": "loss", "accuracies": "accuracy", "accs": "acc"}


def name_metrics(
    columns: list[Column],
    reader: Reader,
    options: LogOptions,
    warn: Callable[[str], None],
    *,
    is_a_part: bool,
) -> dict[Column, str]:
    """Each column's name, in order of first appearance, so that none changes as the log grows."""
    if len(columns) > _limits.METRIC_NAMES:
        raise _limits.too_many_names()
    wanted = {
        column: column.spelling if options.names == "original" else _normalized(column, reader)
        for column in columns
    }
    names: dict[Column, str] = {}
    owners: dict[str, Column] = {}
    # A line that comes once, such as a first evaluation, must not take a curve's name.
    for column in sorted(
        columns, key=lambda c: (len(c.rows) == 1, c.rows[0], c.summary, wanted[c] != c.spelling)
    ):
        name = wanted[column] or "unnamed"
        if other := owners.get(name):
            name = stem = column.spelling.strip() or name
            copy = 1
            while name in owners:
                name = f"{stem}_{(copy := copy + 1)}"
            warn(
                f'"{other.spelling}" and "{column.spelling}" would both be {wanted[column]}, '
                f"so the second is {name}"
            )
        if "\N{REPLACEMENT CHARACTER}" in name:
            warn(f'the name "{name}" holds bytes that are not {options.encoding}; try --encoding')
        names[column], owners[name] = name, column
    in_order = {column: names[column] for column in sorted(columns, key=lambda c: c.rows[0])}
    # What --rename does not find in one file of a run may be in another.
    # A rule is for many logs, of which only some may have the metric.
    is_meant_for_it = not is_a_part and options.roots.get("rename") is None
    keys = {name: column.spelling for column, name in in_order.items()}
    if is_meant_for_it:
        for old in sorted(options.rename):
            if not any(renamed(known_as, {old: old}) for known_as in keys.items()):
                warn(f'--rename: there is no metric "{old}"')
    new = new_names(keys, options.rename)
    return {column: new[name] for column, name in in_order.items()}


def name_after_file(columns: list[Column], name_parts: NameParts) -> None:
    """In `val_loss.csv` beside `train_loss.csv`, a bare `value` is the validation loss."""
    splits_in_keys = {
        words.SPLITS.get(words.split_word(column.spelling).lower()) for column in columns
    }
    # If `test.csv` has a `val_loss` column, its name means a trial, and not the test split.
    other_splits = splits_in_keys - {None, words.SPLITS.get(name_parts.split.lower())}
    split = "" if other_splits else name_parts.split
    for column in columns:
        if name_parts.metric and words.is_anonymous(column.key):
            column.key = name_parts.metric
        needs_no_split = words.split_word(column.spelling) or words.key_kind(column.key) == "epoch"
        if not needs_no_split and (
            words.names_evaluation(split) or column.key.lower() not in _USUAL_NAMES
        ):
            column.split = column.split or split


def is_wanted(known_as: Sequence[str], options: LogOptions) -> bool:
    def matches(globs: Sequence[str]) -> bool:
        return any(t == glob or fnmatchcase(t, glob) for glob in globs for t in known_as)

    return (not options.include or matches(options.include)) and not matches(options.exclude)


def _normalized(column: Column, reader: Reader) -> str:
    """`val_loss` is `eval/loss`, by `words.SPLITS`. A bare `lr` is `train/learning_rate`."""
    key = column.key.strip()
    key = reader.aliases.get(key, key)
    if reader.trainer and not column.beside_dialect:
        prefix, _, rest = key.partition("_")
        return f"{prefix}/{rest}" if prefix in ("eval", "test") and rest else f"train/{key}"
    usual = _USUAL_NAMES.get(key.lower())
    if column.split:
        return f"{words.SPLITS.get(column.split.lower(), column.split)}/{usual or key}"
    if found := words.split_of(key):
        split, rest = found
        # The 1 of `valid_1's auc` is part of its set's name.
        rest = key if re.match(r"\d+(?:'s |-)", rest) else rest
        rest = _PLURALS.get(rest.lower(), rest)
        return f"{split}/{rest.lower() if rest.lower() in _USUAL_NAMES else rest}"
    return f"train/{usual}" if usual else key


def new_names(keys: Mapping[str, str], rename: Mapping[str, str]) -> dict[str, str]:
    """What each metric is called after `--rename`, which goes by its name or by its key."""
    owners: dict[str, str] = {}
    for name, key in keys.items():
        new = (rename and renamed((name, key), rename)) or name
        if new in owners:
            raise LogbridgeError(
                f'--rename would put {owners[new]} and {name} on one curve, "{new}"'
            )
        owners[new] = name
    return {name: new for new, name in owners.items()}
