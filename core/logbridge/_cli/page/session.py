"""What the page may ask for. Each action takes the request's JSON, and gives the answer's."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import asdict, dataclass, field
from functools import partial
from typing import Any

import logbridge
from logbridge import LogbridgeError, Options, Series
from logbridge._cli.page import comparing, curves, fixes, overview
from logbridge._cli.wording import typed
from logbridge.review import Piece, Review, View

_MOST_LINES = 500
_MANY_POINTS = 500_000


@dataclass
class Session:
    review: Review
    paths: Sequence[str]
    options: Options
    executor: Executor | None
    to: Sequence[str]
    project_name: str | None
    _progress: float | None = 0.0
    """None once the logs are read."""
    _project: dict[str, Any] = field(default_factory=dict)
    _changing: threading.Lock = field(default_factory=threading.Lock)

    def actions(self) -> dict[str, Callable[..., Any]]:
        looks = self.project, self.run, self.curve, self.lines, self.alike, self.point, self.compare
        changes = self.picture, self.fix, self.undo, self.save, self.import_logs
        return (
            {each.__name__: each for each in looks}
            | {each.__name__: partial(self._alone, each) for each in changes}
            | {"read": self.read}
        )

    def read(self) -> dict[str, Any]:
        def tell(done: float, total: int) -> None:
            self._progress = done / total

        with self._changing:
            try:
                self._show(self.review.read(tell))
            finally:
                self._progress = None if self._project else 0.0
        return self.project()

    def project(self) -> dict[str, Any]:
        if self._progress is not None:
            return {"paths": self.paths, "progress": self._progress}
        return self._project

    def run(self, file: str, name: str | None) -> dict[str, Any]:
        view = self.review.view
        about: dict[str, Any] = {"metrics": [], "alike": self.alike(file)}
        if name in view.runs:
            options = view.options(file)
            about["numbers"] = {key: getattr(options, key) for key in fixes.NUMBERS}
            about |= overview.run_in_full(view, name)
        return about

    def curve(self, run: str, metric: str, between: Sequence[float] | None = None) -> object:
        series = self._series(run, metric)
        return curves.drawn(series.steps, series.values, 250, between)

    def lines(self, file: str, first: int, count: int, showing: float | None = None) -> object:
        view = self.review.view
        text = view.text(file)
        lines = text.lines(first, min(count, _MOST_LINES), showing=showing)
        return {
            "lines": [[line.number, list(map(_brief, line.pieces))] for line in lines],
            "total": len(text),
            "is_console": text.is_console,
            "is_whole": text.is_whole,
        }

    def alike(self, file: str, line: str = "") -> int:
        return len(fixes.files_alike(self.review.view, file, line))

    def point(self, run: str, metric: str, index: int) -> object:
        series = self._series(run, metric)
        file, line = self.review.view.line_of(run, metric, index) or (None, None)
        value = float(series.values[index])
        return {"file": file, "line": line, "step": int(series.steps[index]), "value": repr(value)}

    def compare(self, **how: Any) -> object:
        return comparing.compare(self.review.view, **how)

    def picture(self, source: str, index: int | None) -> object:
        """With no index, the reading that stands."""
        view = self.review.view
        rules = [] if index is None else fixes.alternative(view, source, index)
        files = {*view.files(source), *(file for rule in rules for file in rule.files)}
        return overview.picture(self.review.preview(rules) if rules else view, view, files)

    def fix(self, kind: str, **what: Any) -> object:
        before = self.review.view.report
        self._show(self.review.apply(fixes.KINDS[kind](self.review.view, **what)))
        return self._project | {"news": overview.news(before, self.review.view.report)}

    def undo(self) -> object:
        self._show(self.review.undo())
        return self._project

    def save(self) -> object:
        self.review.save()
        self._project = self._project | {"unsaved": self.review.unsaved()}
        return self._project

    def import_logs(self, replace: Sequence[str] = ()) -> object:
        """With `replace`, only the stored runs of those names are written."""
        if not self.to or self.review.unsaved():
            raise LogbridgeError("save the rules first" if self.to else "review was given no --to")
        report = logbridge.import_logs(
            self.paths,
            self.to,
            self.options,
            project=self.project_name,
            replace=list(replace) or False,
            executor=self.executor,
        )
        return {
            "counts": report.counts,
            "destinations": report.destinations,
            "errors": [f"{each.path}: {each.error}" for each in report.sources if each.error],
            "outcomes": [
                {"run": run.name, "deletion": each.deletion(run.name), **asdict(each)}
                for run in report.runs
                for each in run.outcomes
            ],
        }

    def _alone(self, action: Callable[..., object], **what: Any) -> object:
        with self._changing:
            return action(**what)

    def _series(self, run: str, metric: str) -> Series:
        runs = self.review.view.runs
        if run not in runs or (series := curves.series_of(runs[run], metric)) is None:
            raise LogbridgeError(f'there is no longer a "{metric}" in "{run}"')
        return series

    def _show(self, view: View) -> None:
        self._project = overview.project(view) | {
            "paths": self.paths,
            "to": [each.partition("=")[0] for each in self.to],
            "command": typed(["logbridge", "import", "--to", "tensorboard", *self.paths]),
            "has_flags": self.options != Options(),
            "fixes": self.review.fixes,
            "unsaved": self.review.unsaved(),
        }
        # A large log takes a moment to load, and a person takes longer to click.
        largest = max(view.report.runs, key=lambda run: run.points, default=None)
        if largest and largest.points > _MANY_POINTS:
            threading.Thread(target=view.text, args=largest.files[:1], daemon=True).start()


def _brief(piece: Piece) -> dict[str, Any]:
    """Most of a window's pieces are only text."""
    fields = ((name, getattr(piece, name)) for name in piece.__slots__)
    return {name: value for name, value in fields if value not in ("", None)}
