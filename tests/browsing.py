"""Starts `logbridge review`, and does on its page what a person would."""

import re
import shutil
import subprocess
import sys
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

LAPTOP = {"width": 1366, "height": 700}


@contextmanager
def served(*arguments):
    """Gives the page's address."""
    command = [sys.executable, "-m", "logbridge", "review", "--no-browser", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().strip()
        finally:
            process.terminate()


@contextmanager
def chromium():
    found = map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=next(filter(None, found), None))


class Reviewer:
    def __init__(self, browser, address, **context):
        self.page = browser.new_context(viewport=LAPTOP, **context).new_page()
        self.errors, self.requests = [], []
        self.page.on("pageerror", self.errors.append)
        self.page.on("request", lambda request: self.requests.append(request.url))
        self.page.set_default_timeout(60_000)
        expect.set_options(timeout=30_000)
        self.page.goto(address)
        self.page.get_by_role("navigation").wait_for()

    def press(self, name, within=None):
        (within or self.page).get_by_role("button", name=name, exact=True).click()

    def change(self, name, within=None):
        """Press a button that changes something, and wait for the page to follow."""
        with self.page.expect_response(re.compile("/api/(fix|undo|save)$")) as answer:
            self.press(name, within)
        answer.value.finished()
        self.page.locator("body[aria-busy=false]").wait_for()

    def tab(self, name):
        self.page.get_by_role("navigation").get_by_role("link", name=name).click()

    def open(self, run):
        self.tab("Runs")
        self.page.get_by_role("link", name=run, exact=True).click()
        self.page.locator(".line").first.wait_for()

    def runs(self):
        self.tab("Runs")
        self.page.locator(".toolbar").wait_for()
        return self.page.locator("a.name").all_inner_texts()

    def tick(self, *runs):
        self.tab("Runs")
        for run in runs:
            self.page.get_by_label(f"Tick {run}", exact=True).check()

    def line(self, number):
        return self.page.locator(f'[data-line="{number}"]')

    def describe(self, line, said, button="Apply", ticks=()):
        """`said` has, by a number's position on the line, its role or else its name as a curve."""
        self.page.locator(".line").first.wait_for()
        if not self.line(line).count():
            self.page.get_by_label("Go to line").fill(str(line))
            self.page.keyboard.press("Enter")
        self.line(line).last.locator(".gutter").click()
        slots = self.page.locator(".slot").element_handles()
        for at, what in said.items():
            if isinstance(at, str):
                self.page.locator(".slots").get_by_role("button", name=at, exact=True).click()
                self.page.get_by_label(f"Name of {at}", exact=True).fill(what)
            elif what in ("step", "epoch", "run", "left out", "constant"):
                slots[at].query_selector("select").select_option(what)
            else:
                slots[at].query_selector("input").fill(what)
        for label in ticks:
            self.page.get_by_label(label).check()
        self.change(button)

    def set_reading(self, fields):
        self.press("Steps and runs…")
        for label, value in fields.items():
            field = self.page.get_by_role("dialog").get_by_label(label)
            is_choice = field.evaluate("field => field.tagName") == "SELECT"
            (field.select_option if is_choice else field.fill)(value)
        self.change("Apply", self.page.get_by_role("dialog"))

    def chart(self, metric):
        card = self.page.get_by_role("article", name=metric, exact=True)
        card.scroll_into_view_if_needed()
        return card

    def drawn(self, within=None):
        """The x and y of each trace of a chart."""
        plot = (within or self.page).locator(".plot.js-plotly-plot")
        # The chart of the last screen may be taken down just as it is asked.
        while True:
            plot.locator(".scatterlayer .trace").first.wait_for(state="attached")
            if traces := plot.evaluate("plot => plot.data?.map(trace => [trace.x, trace.y])"):
                return traces

    def click_point(self, chart, position):
        self.drawn(chart)
        box = chart.locator(".scatterlayer .point").nth(position).bounding_box()
        self.page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)

    def save(self):
        self.tab("Save")
        self.change("Save")
