"""What `list` and `remove` print, and the question that `remove` asks."""

from __future__ import annotations

import sys
from typing import NoReturn

import typer

from logbridge import ListedRun, RunList
from logbridge._cli import summary, terminal
from logbridge._cli.wording import link, plural


def _print_runs(runs: list[ListedRun]) -> None:
    """Batch by batch, the last one last."""
    heading = None
    width = min(max((len(run.name) for run in runs), default=0), 60)
    for run in runs:
        if heading != (run.sink, run.batch):
            heading = run.sink, run.batch
            terminal.say(label=f"{run.sink}, {f'batch {run.batch}' if run.batch else 'no batch'}")
        status = "superseded" if run.superseded else run.status or ""
        where = link(run.url, run.id, run.name)
        cells = f"{run.name:{width}}", f"{status:10}", run.source or "", where
        terminal.say(f"  {'  '.join(cells)}".rstrip())
        if run.message and run.action == "removed":
            terminal.say(f"    {run.message}")


def confirm(found: RunList) -> bool:
    removed = _removed(found)
    _print_runs(removed)
    sys.stdout.flush()
    try:
        return typer.confirm(f"Remove {plural(len(removed), 'run')}?", err=True)
    except typer.Abort:
        terminal.fail("there was no answer; --yes removes them without asking")
        raise typer.Exit(1) from None


def conclude_list(found: RunList, *, as_json: bool) -> NoReturn:
    if not as_json:
        _print_runs(found.runs)
        if found.ok and not found.runs:
            places = ", ".join(each.destination for each in found.destinations)
            terminal.say(f"logbridge made no run in {places}; another --project may have some.")
    _exit(found, as_json)


def conclude_removal(found: RunList, *, as_json: bool, asked: bool) -> NoReturn:
    removed = _removed(found)
    if not as_json:
        _print_runs([r for r in removed if not asked or (r.message and not found.dry_run)])
        if removed and not found.dry_run:
            terminal.say(f"Removed {plural(len(removed), 'run')}.")
        elif removed and not asked:
            terminal.say(f"Dry run: {plural(len(removed), 'run')} would be removed.")
        else:
            terminal.say("Nothing was removed.")
    _exit(found, as_json)


def _exit(found: RunList, as_json: bool) -> NoReturn:
    for warning in found.warnings:
        terminal.warn(warning)
    errors = [f"{each.sink}: {each.error}" for each in found.destinations if each.error]
    kept = (run for run in found.runs if run.action in ("refused", "failed") and run.message)
    for error in (
        *errors,
        *found.errors,
        *(f'{r.sink} keeps "{r.name}": {r.message}' for r in kept),
    ):
        terminal.fail(error)
    if as_json:
        summary.print_json(found.to_dict())
    raise typer.Exit(0 if found.ok else 1)


def _removed(found: RunList) -> list[ListedRun]:
    return [run for run in found.runs if run.action == "removed"]
