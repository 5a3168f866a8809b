"""The runs at a glance: a line for each, or for each folder of them."""

from __future__ import annotations

from collections import defaultdict

from logbridge import Report, RunReport
from logbridge._cli.charts import sparkline
from logbridge._cli.terminal import printable, say
from logbridge._cli.wording import listed, plural

_MOST_LINES = 40
_WIDEST_NAME = 60
_SPARKLINE = 16


def print_runs(report: Report) -> None:
    """Those that were read. The others have not changed."""
    runs = [run for source in report.sources if source.read for run in source.runs]
    if len(runs) <= _MOST_LINES:
        rows = [
            [run.name, _points([run]), main_curve(run, _SPARKLINE), _files(run)] for run in runs
        ]
    else:
        folders = _by_folder(runs)
        rows = [
            [folder, _points(its), plural(len(its), "run"), plural(_count_files(its), "file")]
            for folder, its in folders.items()
        ]
    _print_aligned(rows[:_MOST_LINES])
    if rest := rows[_MOST_LINES:]:
        say(f"and {plural(len(rest), 'more folder')}; --json has every run")


def main_curve(run: RunReport, width: int = 1) -> str:
    if not run.outline:
        return ""
    return f"{sparkline(run.outline, _SPARKLINE):{width}} {run.main_metric}"


def _points(runs: list[RunReport]) -> str:
    return plural(sum(run.points for run in runs), "point")


def _files(run: RunReport) -> str:
    names = [file.replace("\\", "/").rstrip("/").rpartition("/")[2] for file in run.files]
    return listed([f"{n} x{names.count(n)}".removesuffix(" x1") for n in dict.fromkeys(names)], 3)


def _count_files(runs: list[RunReport]) -> int:
    return len({file for run in runs for file in run.files})


def _by_folder(runs: list[RunReport]) -> dict[str, list[RunReport]]:
    """By the deepest folders of their names that are few enough to list."""
    for depth in range(max(run.name.count("/") for run in runs) or 1, 0, -1):
        folders: dict[str, list[RunReport]] = defaultdict(list)
        for run in runs:
            folders["/".join(run.name.split("/")[:-1][:depth] or ".") + "/"].append(run)
        if len(folders) <= _MOST_LINES:
            break
    return folders


def _print_aligned(rows: list[list[str]]) -> None:
    from rich.cells import cell_len

    rows = [list(map(printable, row)) for row in rows]
    widths = [min(max(map(cell_len, each)), _WIDEST_NAME) for each in zip(*rows, strict=True)]
    for row in rows:
        name, points, curve, files = row
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)]
        say(f"{gaps[0]}  {gaps[1]}{points}  {curve}{gaps[2]}  {files}".rstrip(), label=name)
