"""Gives each curve a key of its own, and turns curves and closing figures into rows."""

from __future__ import annotations

from collections.abc import Collection

import numpy as np

from logbridge import _vocabulary as words
from logbridge._reader import Facts
from logbridge._source.remarks import Use
from logbridge._source.source import Source
from logbridge.syntax._text.account import Account, UnderKey
from logbridge.syntax._text.classify import Classified, CurveLines
from logbridge.syntax._text.fields import Role
from logbridge.syntax._text.line_kind import LineKind, PrintedSeries
from logbridge.syntax._text.rows import STEP, TOTAL, RowCollector
from logbridge.syntax._text.scan import Scan


def add_to_rows(
    classified: Classified,
    taken: Collection[str],
    rows: RowCollector,
    scan: Scan,
    account: Account,
    source: Source,
) -> None:
    """`taken` are the keys that a dialect's reader has used."""
    owners: dict[str, list[CurveLines]] = {_folded(key): [] for key in taken}
    for curves in classified.curves:
        kind, line_steps, loop = curves.kind, curves.line_steps, curves.loop
        keys = _keys(curves, owners, scan, source)
        if kind is loop.kind:
            # The host chooses among the counters of the main lines, and --step-key may too.
            keys |= {
                s: s.key
                for s in kind.counters
                if s.varies and s.key != "steps" and s not in line_steps.stated
            }
        if loop.epoch or line_steps.epoch is not None:
            rows.add_counter(loop.epoch.key if loop.epoch else "epoch", kind.at, line_steps.epoch)
        if loop.step:
            rows.add_counter(loop.step.key if loop.kind else STEP, kind.at, line_steps.step)
            if kind is loop.kind:
                rows.add_counter(TOTAL, kind.at, line_steps.totals)
        for series in line_steps.stated:
            is_epoch = series.values is line_steps.epoch
            counter = loop.epoch if is_epoch else loop.step
            account.note(series, UnderKey(counter.key) if counter and loop.kind else Use.COUNTER)
        for series, key in keys.items():
            rows.add(key, series.at, series.values)
            account.note(series, UnderKey(key))
            if loop.kind is None:
                rows.beside_dialect.add(key)
    for kind, values in classified.closing:
        _add_closing(kind, values, owners, rows, account)


def _keys(
    curves: CurveLines, owners: dict[str, list[CurveLines]], scan: Scan, source: Source
) -> dict[PrintedSeries, str]:
    """Batch loss and epoch mean may both be `loss`, and must not share a curve."""
    keys, moved = {}, {}
    for series in curves.values:
        key = printed = _key(series, curves)
        others = owners.get(_folded(key))
        if others is not None and not _may_share(key, curves, others):
            key = _qualified(key, curves, others)
            stem, copy = key, 1
            while _folded(key) in owners:
                key = f"{stem}_{(copy := copy + 1)}"
            moved[printed] = key, others
            if (
                others
                and key == f"{printed}_{copy}"
                and words.is_result(key)
                and len(series.at) > 2
            ):
                lines = f"lines like line {scan.lines[others[0].kind.at[0]]}"
                message = (
                    f'"{printed}" here and on {lines} are taken for two curves, '
                    f'this one "{key}"; --rename names it'
                )
                source.doubt("repeated-key", message, line=int(scan.lines[series.at[0]]))
                source._remarks.asks_to_rename[message] = {key}
        owners.setdefault(_folded(key), []).append(curves)
        keys[series] = key
    if moved:
        others = next(iter(moved.values()))[1]
        theirs = (
            f"lines like line {scan.lines[others[0].kind.at[0]]}" if others else "the framework"
        )
        renames = ", ".join(f'"{old}" is "{new}"' for old, (new, _) in list(moved.items())[:3])
        message = (
            f"lines like line {scan.lines[curves.kind.at[0]]} use keys of {theirs}, "
            f"and get curves of their own: {renames}; --rename names them"
        )
        source.warn(message)
        source._remarks.asks_to_rename[message] = {key for key, _ in moved.values()}
    return keys


def _key(series: PrintedSeries, curves: CurveLines) -> str:
    kind = words.key_kind(series.key)
    if kind == "clock" and series.unit not in ("", "s"):
        return f"{series.key} ({series.unit})"
    beside = curves.kind is not curves.loop.kind
    if kind in ("step", "epoch", "count") and (beside or (np.diff(series.values) < 0).any()):
        return f"{series.key} count"  # The host would take it for the loop's counter.
    if series.role is Role.UNNAMED:
        named = [
            s for s in curves.values if s.role is Role.VALUE and s.tokens[0] < series.tokens[0]
        ]
        return (
            f"{named[-1].key}_{series.tokens[0] - named[-1].tokens[0] + 1}" if named else series.key
        )
    return series.key


def _folded(key: str) -> str:
    """`Val loss` and `Val Loss` would get one name."""
    return key.lower() if words.names_evaluation(key) else key


def _may_share(key: str, curves: CurveLines, others: list[CurveLines]) -> bool:
    """Lines that a script printed another way in another launch or phase are the same curve."""
    if not others:
        return False
    if words.clock_word(key)[0] in words.ELAPSED_WORDS:
        return True
    at = curves.kind.at
    for other in others:
        if other.loop is not curves.loop:
            continue
        apart = at[0] > other.kind.at[-1] or at[-1] < other.kind.at[0]
        counts_alike = (other.line_steps.step is None) == (curves.line_steps.step is None)
        if not (apart and len(at) > 1 and counts_alike):
            launch = np.cumsum(curves.loop.outside)
            mine, theirs = (
                launch[curves.loop.gaps(each) - 1] for each in (at + 1, other.kind.at + 1)
            )
            if np.isin(mine, theirs).any():
                return False
    return True


def _qualified(key: str, curves: CurveLines, others: list[CurveLines]) -> str:
    """A longer key for a curve whose own is taken: `loss_epoch`, or with words of its label."""
    theirs = others[0].kind.label.split() if others else []
    if (
        others
        and others[0].line_steps.step is not None
        and curves.kind.epoch
        and not curves.kind.step
    ):
        return f"{key}_epoch"
    label = curves.kind.label or (
        curves.line_steps.inner.key.replace("_", " ") if curves.line_steps.inner else ""
    )
    own_words = [word for word in label.split() if word not in theirs and word.isalpha()]
    return "_".join([key, *own_words[:2]])


def _add_closing(
    kind: LineKind,
    values: list[PrintedSeries],
    owners: Collection[str],
    rows: RowCollector,
    account: Account,
) -> None:
    figures: dict[int, tuple[dict[str, float], dict[str, float]]] = {}
    for series in values:
        best = kind.tells_of_best or words.says_best(series.key)
        key = series.key
        if best:
            key = key if words.says_best(key) else f"best {key}"
        # A bare `accuracy` would be named as one of training.
        elif _folded(key) in owners or not (
            words.names_evaluation(key) or key.lower().startswith("final")
        ):
            key = f"final {key}"
        if words.is_result(series.key) or not series.whole:
            for position, value in zip(series.at.tolist(), series.values.tolist(), strict=True):
                figures.setdefault(position, ({}, {}))[best][key] = value
            account.note(series, Use.SETTING if best else Use.POINT)
            rows.beside_dialect.add(key)
    for position, (summary, results) in figures.items():
        rows.add_item(position, Facts(summary=summary, results=results))
