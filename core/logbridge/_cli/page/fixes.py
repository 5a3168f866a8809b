"""Turns what was clicked into rules. Each function is one kind of fix."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from logbridge import LogbridgeError, SourceReport
from logbridge._cli.page import curves, overview
from logbridge.review import Meaning, Piece, Rule, View

NUMBERS = ("epoch_length", "step_scale", "step_offset")
# The page sets no key that would load code, read another file or unmask anything.
_KEYS = {"name", "step_key", "time_key", "run_key", "on_restart", *NUMBERS}


def metric(view: View, run: str, metric: str, name: str | None, alike: bool) -> list[Rule]:
    """With no name, it is left out."""
    source = source_with(view, files_of(view, [run])[0])
    others = [r.name for each in overview.alike(view, source) * alike for r in each.runs]
    runs = [each for each in (run, *others) if curves.series_of(view.runs[each], metric)]
    return _merged(
        rule
        for each in runs
        for rule in (view.renaming(each, metric, name) if name else view.leaving_out(each, metric))
    )


def line(
    view: View,
    file: str,
    pieces: Sequence[dict[str, Any]],
    starts_run: bool,
    only: bool,
    alike: bool,
) -> list[Rule]:
    meanings = [Meaning(Piece(**each["piece"]), each["role"], each["name"]) for each in pieces]
    rule = view.text(file).rule_for(meanings, starts_run=starts_run, only=only)
    others = files_alike(view, file, "".join(each.piece.text for each in meanings)) if alike else []
    passed_over = {each.path for each in view.passed_over}
    keys = {**rule.keys, "take": True} if passed_over.intersection(others) else rule.keys
    return [Rule([file, *others], keys)]


def reading(
    view: View, file: str, keys: Mapping[str, Any], alike: bool, others: Sequence[str] = ()
) -> list[Rule]:
    """The `others` of its run get the keys without which they would fall out of it."""
    if unknown := keys.keys() - _KEYS:
        raise LogbridgeError(f'"{min(unknown)}" is set in the rules file, and not here')

    def files_for(key: str) -> list[str]:
        own = [file, *others] if key in ("name", "step_scale", "step_offset") else [file]
        is_shared = alike and key != "name"
        return own + [other for each in own if is_shared for other in files_alike(view, each)]

    return [Rule(files_for(key), {key: value}) for key, value in keys.items()]


def alternative(view: View, source: str, index: int) -> list[Rule]:
    return view.alternatives(source)[index][1]


def join(view: View, runs: Sequence[str], name: str) -> list[Rule]:
    sources = {source_with(view, files[0]).path for files in (files_of(view, [r]) for r in runs)}
    if len(sources) < 2:
        raise LogbridgeError(
            "these runs are of one log. Open one, click a line with which each training begins, "
            "and start a run at each such line. Then choose “It resumed” under “Steps and runs”"
        )
    return [view.joining(files_of(view, runs), name)]


def part(view: View, runs: Sequence[str]) -> list[Rule]:
    return _merged(rule for run in runs for rule in view.parting(run))


def take(view: View, files: Sequence[str]) -> list[Rule]:
    return [Rule(files, {"take": True})]


def skip(view: View, files: Sequence[str]) -> list[Rule]:
    return [Rule(files, {"skip": True, "take": False})]


KINDS: dict[str, Callable[..., list[Rule]]] = {
    each.__name__: each for each in (metric, line, reading, alternative, join, part, take, skip)
}


def files_of(view: View, runs: Sequence[str]) -> list[str]:
    wanted = set(runs)
    return [file for run in view.report.runs if run.name in wanted for file in run.files]


def source_with(view: View, file: str) -> SourceReport:
    for source in view.report.sources:
        if file in view.files(source.path):
            return source
    raise LogbridgeError(f"{file} is not among the logs")


def files_alike(view: View, file: str, line: str = "") -> list[str]:
    """The files to which a fix of this one, or of this line in it, would also apply."""
    if line and view.text(file).is_console:
        return view.files_with_a_line_like(line, file)
    source = source_with(view, file)
    # Runs that are written alike have their files in the same order.
    files = view.files(source.path)
    others = (view.files(each.path) for each in overview.alike(view, source))
    return [each[files.index(file)] for each in others if len(each) == len(files)]


def _merged(rules: Iterable[Rule]) -> list[Rule]:
    """Those with the same keys make one section."""
    by_keys: dict[str, Rule] = {}
    for rule in rules:
        earlier = by_keys.get(key := ascii(rule.keys))
        by_keys[key] = Rule([*(earlier.files if earlier else ()), *rule.files], rule.keys)
    return list(by_keys.values())
