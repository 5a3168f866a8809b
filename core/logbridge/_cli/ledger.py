"""The table that ends a migration."""

from __future__ import annotations

from itertools import groupby

from logbridge import LedgerEntry, Report
from logbridge._cli.terminal import say


def print_ledger(report: Report) -> None:
    arrived = "would arrive" if report.dry_run else "arrived"
    for sink, its in groupby(report.ledger, lambda entry: entry.sink):
        entries = list(its)
        counted = [entry for entry in entries if entry.in_source is not None]
        rows = [(f"to {sink}", "in source", arrived, "left"), *map(_cells, counted)]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = [
            "  ".join([kind.ljust(widths[0]), *map(str.rjust, numbers, widths[1:])])
            for kind, *numbers in rows
        ]
        say(label=lines[0])
        for line, entry in zip(lines[1:], counted, strict=True):
            say(f"{line}  {_reasons(entry)}".rstrip())
        if named := [entry.kind for entry in entries if entry.in_source is None]:
            say(f"These stay behind, if there are any: {', '.join(named)}")


def _cells(entry: LedgerEntry) -> tuple[str, str, str, str]:
    return entry.kind, f"{entry.in_source:,}", f"{entry.arrived:,}", f"{entry.left:,}"


def _reasons(entry: LedgerEntry) -> str:
    if len(entry.reasons) == 1:
        return next(iter(entry.reasons))
    return "; ".join(f"{count:,}: {why}" for why, count in entry.reasons.items())
