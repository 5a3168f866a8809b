"""The six jobs of the review page, in headless Chromium. A plain import checks the saved rules."""

import csv
import json
import math
import re
import statistics
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from browsing import Reviewer, chromium, expect, served
from helpers import board, cli, losses, write
from servers import mlflow_server

pytestmark = pytest.mark.slow

PRINTS = """\
batch size 32, seed 7
step 10 | loss 2.31 | seen 320
step 20 | loss 1.87 | seen 640
val accuracy 0.62 (best 0.62)
step 30 | loss 1.52 | seen 960
step 40 | loss 1.33 | seen 1280
val accuracy 0.71 (best 0.71)
"""
BARE = "".join(
    f"{epoch} {batch} {2 / (1 + 3 * epoch + batch / 100):.4f}\n"
    for epoch in range(3)
    for batch in (0, 100, 200)
)


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture
def review(browser):
    with ExitStack() as stack:

        def start(*arguments, **context):
            address = stack.enter_context(served(*arguments))
            user = Reviewer(browser, address, **context)
            stack.callback(user.page.context.close)
            stack.callback(check, user, address)
            return user

        def check(user, address):
            assert not user.errors
            assert {urlsplit(url).netloc for url in user.requests} == {urlsplit(address).netloc}

        yield start


def imported(path="logs"):
    """{run: {metric: [(step, value)]}}, as a plain import gives them."""
    Path("points.csv").unlink(missing_ok=True)
    assert cli("import", "--to", "csv=points.csv", path).returncode == 0
    runs = {}
    with open("points.csv") as file:
        for row in csv.DictReader(file):
            points = runs.setdefault(row["run"], {}).setdefault(row["metric"], [])
            points.append((int(row["step"]), float(row["value"])))
    return runs


def steps(points):
    return [step for step, _ in points]


def test_project_lists_doubts_first_and_can_be_searched_and_sorted(review):
    write("logs/adam/metrics.jsonl", losses(range(5), 3))
    write("logs/adam/config.json", '{"optimizer": "adamw", "lr": 0.1}')
    write("logs/sgd/metrics.jsonl", losses(range(9), 2))
    write(
        "logs/unsure.csv", "epoch,loss\n1,0.9\n1,0.8\n2,0.7\n2,0.65\n3,0.6\n3,0.55\n4,0.5\n4,0.45\n"
    )
    write("logs/notes.txt", "nothing but words\n")
    user = review("logs")
    assert user.runs() == ["unsure", "adam", "sgd"]
    adam = user.page.get_by_role("row").filter(has_text="adam/metrics.jsonl")
    for text in ("train/loss", "0.6", "0 – 4", "lr=0.1", "finished"):
        expect(adam).to_contain_text(text)
    assert adam.locator("svg path").first.get_attribute("d").count("L") == 4
    expect(user.page.locator(".passed")).to_contain_text("notes.txt")
    user.press("Last")
    assert user.runs() == ["sgd", "unsure", "adam"]
    user.press("Last")
    assert user.runs() == ["adam", "unsure", "sgd"]
    user.page.get_by_label("Search").fill("ADAMW")
    assert user.runs() == ["adam"]


def test_numbers_are_marked_and_lead_to_their_curves_and_back(review):
    write("logs/job.log", PRINTS)
    user = review("logs")
    user.open("job")
    marks = {use: user.page.locator(f".text .{use}") for use in ("counter", "setting", "unread")}
    assert {use: marked.all_inner_texts() for use, marked in marks.items()} == {
        "counter": ["10", "20", "30", "40"],
        "setting": ["32", "7"],
        "unread": ["0.62", "0.71"],
    }
    user.line(7).locator(".point").click()
    expect(user.page.locator(".card.chosen")).to_contain_text("eval/accuracy")
    expect(user.page.locator(".card.chosen")).to_contain_text("0.71 at step 40")

    assert user.drawn(user.chart("train/loss")) == [[[10, 20, 30, 40], [2.31, 1.87, 1.52, 1.33]]]
    user.click_point(user.chart("train/loss"), 2)
    expect(user.page.locator(".text .n.chosen")).to_have_text("1.52")
    expect(user.page.locator(".line.chosen")).to_have_attribute("data-line", "5")


def test_spike_and_nan_of_a_long_curve_are_drawn_and_lead_to_their_lines(review):
    rows = losses(range(50_000))
    rows[31_234]["loss"], rows[40_001]["loss"] = 9.5, math.nan
    write("logs/long.jsonl", rows)
    user = review("logs")
    user.open("long")
    (x, y), (odd, _) = user.drawn(user.chart("train/loss"))
    assert len(x) < 1000 and y[x.index(31_234)] == 9.5 and odd == [40_001]
    user.click_point(user.chart("train/loss"), 0)
    expect(user.page.locator(".text .n.chosen")).to_have_text("NaN")
    expect(user.page.locator(".line.chosen")).to_have_attribute("data-line", "40002")


def test_doubt_is_settled_by_choosing_a_picture(review):
    values = [0.9, 0.8, 0.7, 0.65, 0.6, 0.55, 0.5, 0.45]
    write("logs/a.csv", "epoch,loss\n" + "".join(f"{n // 2},{v}\n" for n, v in enumerate(values)))
    user = review("logs")
    user.tab("Doubts")
    assert user.drawn(user.chart("As it is read now")) == [[list(range(8)), values]]
    other = user.page.get_by_role("article", name="epoch").first
    assert user.drawn(other) == [[[0, 1, 2, 3], values[1::2]]]
    user.change("Read it this way", other)
    expect(user.page.get_by_text("No doubts")).to_be_visible()
    user.save()
    assert imported()["a"]["train/loss"] == list(enumerate(values[1::2]))


@pytest.mark.parametrize(("text", "line"), [(BARE, 2), (BARE.replace("\n", "\nok\n"), 3)], ids="ab")
def test_passed_over_file_is_taken_and_its_bare_numbers_are_named(review, text, line):
    write("logs/good.jsonl", losses(range(5), 7))
    write("logs/job.out", text)
    user = review("logs")
    user.change("Take job.out")
    user.describe(line, {0: "epoch", 1: "step", 2: "loss"})
    user.chart("train/loss")
    user.set_reading({"Steps in an epoch": "300"})
    ((x, y),) = user.drawn(user.chart("train/loss"))
    assert x == list(range(0, 900, 100))
    user.press("Steps and runs…")
    expect(user.page.get_by_label("Steps in an epoch")).to_have_value("300")
    user.press("Cancel")
    user.save()
    assert imported()["job"]["train/loss"] == list(zip(x, y, strict=True))


def test_number_becomes_the_step_and_metrics_are_renamed_and_left_out(review):
    write("logs/job.log", PRINTS)
    user = review("logs")
    user.open("job")
    user.describe(2, {2: "step"})
    assert user.drawn(user.chart("train/loss"))[0][0] == [320, 640, 960, 1280]
    user.press("Rename", user.chart("train/loss"))
    user.page.get_by_label("New name").fill("objective")
    user.change("Rename", user.page.get_by_role("dialog"))
    user.change("Leave out", user.chart("eval/accuracy"))
    expect(user.page.locator("#toast")).to_contain_text("6 points became 4")
    user.save()
    (run,) = imported().values()
    assert steps(run["objective"]) == [320, 640, 960, 1280]
    assert not {"train/loss", "eval/accuracy"} & run.keys()


def test_runs_start_at_a_heading_that_never_changes(review):
    parts = ("".join(f"step {n} loss {9 - n}.5\n" for n in span) for span in ((1, 2, 3), (4, 5, 6)))
    write("logs/job.log", "".join(f"=== starting ===\n{part}" for part in parts))
    user = review("logs")
    user.open("job")
    user.describe(1, {}, "Start a run at each such line")
    user.save()
    assert {name: steps(run["train/loss"]) for name, run in imported().items()} == {
        "job/1": [1, 2, 3],
        "job/2": [4, 5, 6],
    }


def test_word_parts_two_models_that_take_turns(review):
    lines = "[big] iter {0} loss {1}\n[small] iter {0} loss {2}\neval: big {3}, small {4}\n"
    write(
        "logs/two.log",
        "".join(lines.format(n, 9.5 - n, 19.5 - n, n / 8, n / 16) for n in range(1, 7)),
    )
    user = review("logs")
    user.open("two")
    user.describe(1, {"big": "model"})
    user.describe(3, {"big": "model", "small": "model", 0: "val_acc", 1: "val_acc"})
    user.save()
    runs = imported()
    assert runs["two/small"]["train/loss"] == [(n, 19.5 - n) for n in range(1, 7)]
    assert runs["two/big"]["eval/acc"] == [(n, n / 8) for n in range(1, 7)]


def test_runs_are_joined_parted_and_skipped(review):
    write("logs/monday/a.jsonl", losses(range(5)))
    write("logs/tuesday/b.jsonl", losses(range(50, 55), 900))
    rows = [{"epoch": n, "loss": math.exp(-n / 3)} for n in range(9)]
    write("logs/both/history.jsonl", rows)
    write("logs/both/copy.json", json.dumps(rows))
    write("logs/junk.jsonl", losses(range(3), 7))
    user = review("logs")
    assert sorted(user.runs()) == ["both", "junk", "monday/a", "tuesday/b"]
    user.tick("monday/a", "tuesday/b")
    user.press("Join…")
    user.page.get_by_role("dialog").get_by_label("Name").fill("week")
    user.change("Join")
    user.tick("junk")
    user.change("Skip 1 file")
    user.tick("both")
    user.change("Part into a run for each file")
    shown = user.runs()
    user.save()
    runs = imported()
    assert sorted(runs) == sorted(shown) == ["both", "both/copy", "week"]
    assert steps(runs["week"]["train/loss"]) == [*range(5), *range(50, 55)]


def test_runs_are_compared_on_each_axis_and_averaged_over_seeds(review):
    for lr in (1, 2):
        for seed in (1, 2, 3):
            rows = [
                {"step": 10 * n, "epoch": n, "elapsed": 120 * n, "tokens": 500 * n * lr}
                | {"loss": lr * (9 + seed**2) / n}
                for n in range(1, 5)
            ]
            write(f"logs/lr{lr}_seed{seed}/metrics.jsonl", rows)
    user = review("logs")
    user.tab("Compare")
    overlay = user.page.locator(".overlay")
    assert len(user.drawn(overlay)) == 6

    def after(action):
        with user.page.expect_response("**/api/compare"):
            action()
        user.page.locator(".overlay[aria-busy=false]").wait_for()
        return user.drawn(overlay)

    by = user.page.get_by_label("By")
    assert after(lambda: by.select_option("epoch"))[0][0] == [1, 2, 3, 4]
    minutes = after(lambda: by.select_option("time"))[0][0]
    assert [each - minutes[0] for each in minutes] == [0, 2, 4, 6]
    assert after(lambda: by.select_option("tokens"))[-1][0] == [1000, 2000, 3000, 4000]
    traces = after(user.page.get_by_label("Mean and spread").check)
    expect(user.page.locator(".legend-list")).to_contain_text("lr1_seed* (3 runs)")
    (_, mean), (_, band), _, _ = traces
    assert mean[0] == pytest.approx(statistics.mean([10, 13, 18]))
    assert band[0] - mean[0] == pytest.approx(statistics.stdev([10, 13, 18]))


def test_rules_are_shown_saved_beside_others_and_undone(review):
    mine = '# Ours.\ntz = "UTC"  # always\n\n[[logs]]\npath = "old"\nskip = true\n'
    rules = write("logs/logbridge.toml", mine)
    write("logs/old/a.jsonl", losses(range(3)))
    write("logs/b.jsonl", losses(range(3), lr=0.1))
    user = review("logs")
    user.open("b")
    user.change("Leave out", user.chart("train/learning_rate"))
    user.tab("Save")
    expect(user.page.locator(".added").last).to_have_text('+exclude = ["lr"]')
    assert rules.read_text() == mine
    user.change("Save")
    assert rules.read_text().startswith(mine) and list(imported()["b"]) == ["train/loss"]
    user.change("Undo")
    user.change("Save")
    assert rules.read_text() == mine


def test_button_imports_and_replaces_only_when_asked(review):
    write("logs/team/a.jsonl", losses(range(3)))
    write("logs/team/b.jsonl", losses(range(3), 5, lr=0.1))
    assert cli("import", "--to", "tensorboard", "logs").returncode == 0
    user = review("logs", "--to", "tensorboard")
    user.open("team/a")
    user.set_reading({"Multiply the steps": "10"})
    user.tab("Save and import")
    user.press("Save and import to tensorboard")
    expect(user.page.get_by_role("row").filter(has_text="team/a")).to_contain_text("refused")
    assert steps(board()["team/a"]["train/loss"]) == [0, 1, 2]
    user.press("Replace the 1 refused run…")
    user.press("Replace")
    expect(user.page.get_by_text("Imported: 1 replaced")).to_be_visible()
    assert {name: steps(run["train/loss"]) for name, run in board().items()} == {
        "team/a": [0, 10, 20],
        "team/b": [0, 1, 2],
    }
    again = json.loads(cli("import", "--json", "--to", "tensorboard", "logs").stdout)
    assert again["counts"] == {"unchanged": 2}
    user.press("Import to tensorboard")
    user.press("Replace team/b")
    user.press("Replace")
    expect(user.page.get_by_role("row")).to_have_text([re.compile("team/b.*replaced")])


def test_imported_run_links_to_its_tracker(review, tmp_path):
    write("logs/a.jsonl", losses(range(3)))
    assert (
        cli("import", "--to", "mlflow=sqlite:///first.db", "--project", "p", "logs").returncode == 0
    )
    (folder := tmp_path / "server").mkdir()
    with mlflow_server(folder, "first.db") as port:
        url = f"http://127.0.0.1:{port}"
        user = review("logs", "--to", f"mlflow={url}")
        user.tab("Save and import")
        user.press("Import to mlflow")
        address = user.page.get_by_role("link", name="a", exact=True).get_attribute("href")
        (run,) = json.loads(cli("list", "--json", "--to", f"mlflow={url}").stdout)["runs"]
    assert address == run["url"] and address.startswith(url)


def test_html_and_script_stay_text_on_every_screen(review):
    markup = "<img src=x onerror=window.ran=1><script>window.ran=1<\\/script>"
    name = "<b onclick=ran=1><img src=x onerror=window.ran=1>"
    rows = [{"epoch": n // 2, "loss": 1 / (n + 1), markup: n / 7, "note": markup} for n in range(8)]
    write(f"logs/{name}.jsonl", rows)
    write(f"logs/{name}/train.log", f"{markup}\nNamespace(model='{markup}', lr=0.1)\n{PRINTS}")
    write(f"logs/{name}.md", markup)
    user = review("logs", "--to", "csv")
    page = user.page

    def is_only_text():
        page.wait_for_load_state("networkidle")
        assert not page.locator("body :is(img, script, b, [onerror], [onclick])").count()
        return page.evaluate("window.ran") is None and "<img src=x" in page.inner_text("body")

    assert len(user.runs()) == 2 and is_only_text()
    for position in (1, 0):
        user.tab("Runs")
        page.locator("a.name").nth(position).click()
        user.drawn(user.chart("train/loss"))
        user.line(1).locator(".gutter").click()
        assert is_only_text()
    user.click_point(user.chart(markup), 3)
    user.change("Leave out", user.chart(markup))
    for screen in ("Doubts", "Compare"):
        user.tab(screen)
        user.drawn(page.locator(".card").first)
        assert is_only_text()
    user.tab("Save")
    assert is_only_text()
    user.press("Save and import to csv")
    expect(page.get_by_text("Imported: 2 created")).to_be_visible()
    assert is_only_text()


def test_fix_is_made_and_saved_by_keyboard_alone_in_the_dark(review):
    write("logs/job.log", PRINTS)
    user = review("logs", color_scheme="dark")
    page, keys = user.page, user.page.keyboard

    def tab_to(selector):
        page.locator(selector).first.wait_for()
        for _ in range(60):
            keys.press("Tab")
            if page.evaluate("wanted => document.activeElement.matches(wanted)", selector):
                return
        pytest.fail(f"Tab never reaches {selector}")

    background = page.evaluate("getComputedStyle(document.body).backgroundColor")
    assert max(map(int, background[4:-1].split(","))) < 60
    tab_to("a.name")
    keys.press("Enter")
    user.drawn(user.chart("train/loss"))
    tab_to(".plot")
    keys.press("End")
    expect(page.locator(".text .n.chosen")).to_have_text("1.33")
    tab_to(".text .n")
    for key in ("ArrowUp", "ArrowRight", "Enter", "Tab"):
        keys.press(key)
    keys.type("samples")
    keys.press("Enter")
    user.chart("samples")
    tab_to("a[href='#save']")
    keys.press("Enter")
    tab_to("main button.primary")
    keys.press("Enter")
    expect(page.get_by_text("Nothing is unsaved")).to_be_visible()
    assert imported()["job"]["samples"][0] == (10, 320)
