"""How long the review page takes to answer, in headless Chromium, once the logs are read."""

import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from data import write_archive, write_jsonl
from harness import show

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from browsing import Reviewer, chromium, served


def time_page(browser: object, title: str, logs: Path) -> None:
    began = time.perf_counter()
    with served(logs) as address:
        user = Reviewer(browser, address)
        page, reading = user.page, time.perf_counter() - began
        show(f"{title}: reading the logs", f"{reading:.1f} s")

        @contextmanager
        def timed(what: str):
            began = time.perf_counter()
            yield
            seconds = time.perf_counter() - began
            show(f"  {what}", f"{seconds / reading:.2f}x of that ({seconds:.2f} s)", "<= 1 s")

        with timed("the list of runs"):
            page.reload()
            page.locator("a.name").first.wait_for()
        page.wait_for_function("() => window.Plotly")
        with timed("sorting it"):
            user.press("Last")
        with timed("a run's chart and log"):
            page.locator("a.name").first.click()
            page.locator(".line").first.wait_for()
            user.drawn(user.chart("train/loss"))
        with timed("the line of its last point"):
            user.chart("train/loss").locator(".plot").press("End")
            page.locator(".line.chosen").wait_for()
        user.press("Rename", user.chart("train/loss"))
        page.get_by_label("New name").fill("objective")
        with timed("a fix, which reads that log again"):
            user.change("Rename", page.get_by_role("dialog"))
            user.drawn(user.chart("objective"))
        with timed("undoing it"):
            user.change("Undo")
            user.drawn(user.chart("train/loss"))
        with timed("all runs on one chart"):
            user.tab("Compare")
            user.drawn(page.locator(".overlay"))
        with timed("their mean and spread"):
            page.get_by_label("Mean and spread").check()
            page.get_by_text("(1 run)").or_(page.get_by_text("runs)")).first.wait_for()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, chromium() as browser:
        archive = write_archive(Path(scratch, "archive"), 1_000, 1_000)
        time_page(browser, "1,000 runs of 1,000 rows", archive)
        time_page(browser, "5,000,000 points", write_jsonl(Path(scratch, "run.jsonl"), 500_000))
