import re
import subprocess

import pytest

from helpers import LOGBRIDGE, cli, write


def sweep(count, **settings):
    for n in range(count):
        head = {"lr": (n + 1) / 1000, "same": 1} | {k: f"{v}{n % 7}" for k, v in settings.items()}
        best = abs(n - 2) + 1
        rows = [
            {"step": step, "val_loss": best + abs(step - 3), "val_acc": step / best, "drift": -step}
            for step in range(1, 6)
        ]
        write(f"sweep/r{n}.jsonl", [{"config": head}, *rows])


def table(*flags):
    done = cli("inspect", "--table", *flags, "sweep", env={"COLUMNS": "100"})
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


def test_the_table_has_the_settings_that_differ_and_ranks_by_the_best_value():
    sweep(4)
    assert [line.split() for line in table("--sort", "val_loss")[:4]] == [
        ["eval/loss", "eval/acc"],
        ["run", "lr", "best", "(min)", "last", "best", "(max)", "last"],
        ["r2", "0.003", "1", "3", "5", "5"],
        ["r1", "0.002", "2", "4", "2.5", "2.5"],
    ]


@pytest.mark.parametrize(
    ("sort", "first", "way"),
    [("eval/acc", "r2", "higher"), ("eval/loss:max", "r0", "higher"), ("drift", "r0", "lower")],
)
def test_the_table_says_which_way_is_better(sort, first, way):
    sweep(4)
    write("sweep/a.jsonl", [{"step": step, "loss": 1 / step} for step in range(1, 9)])
    lines = table("--sort", sort)
    assert (lines[2].split()[0], lines[6].split()[0]) == (first, "a")
    assert lines[7].endswith(f"{way} is better; 1 more with no value of it")


def test_frameworks_share_the_column_of_a_usual_setting_and_a_score_may_be_a_loss():
    for n, key in enumerate(["lr", "lr", "optim.learning_rate"]):
        rows = [{"step": step, "val_fid_score": n + 1 / step} for step in range(1, 9)]
        write(f"sweep/r{n}.jsonl", [{"config": {key: n / 10}}, *rows])
    cells = [line.split()[:2] for line in table("--sort", "val_fid_score")[1:5]]
    assert cells == [["run", "lr"], ["r0", "0"], ["r1", "0.1"], ["r2", "0.2"]]


def test_sorting_by_no_metric_names_those_there_are():
    sweep(2)
    done = cli("inspect", "--sort", "nope", "sweep")
    assert done.returncode == 2 and "eval/loss" in done.stderr


def test_a_large_table_keeps_to_the_width_and_repeats_its_heading():
    sweep(120, **{f"setting{n}": "\x1b[31m" for n in range(100)})
    lines = table()
    assert max(map(len, lines)) <= 100 and "\x1b" not in "".join(lines)
    assert sum(bool(re.match(r"r\d", line)) for line in lines) == 120
    assert sum(line.startswith("run ") and " lr " in line for line in lines) == 3
    assert any("also differ" in line for line in lines)


def test_the_report_on_an_archive_begins_with_what_needs_a_person_and_gives_each_hint_once():
    for n in range(30):
        rows = [{"step": step, "loss": (n + 1) / step} for step in (*range(1, 9), 6, 7, 8, 9)]
        write(f"all/r{n}.jsonl", rows)
    for name in "xy":
        write(f"all/{name}.out", "".join(f"step {k}K | loss {0.37 / k:.3f}\n" for k in range(1, 9)))
    write("all/z/events.out.tfevents.1", b"\1" * 99)
    command = [*LOGBRIDGE, "import", "--to", "tensorboard", "all"]
    shown = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    lines = shown.stdout.splitlines()
    assert [line.split()[0] for line in lines[:3]] == ["error:", "doubt", "doubt"]
    assert len(lines) < 16 + 32 and ["tensorboard", "32", "0", "0", "0", "1"] in map(
        str.split, lines
    )
    assert "similar: r1, r2, r3 and 26 more" in shown.stdout
    flags = re.findall(r"--[a-z-]+", shown.stdout)
    assert "--on-restart" in flags and len(flags) == len(set(flags))


@pytest.mark.parametrize("command", [[], ["import"], ["verify"], ["inspect"], ["plugins"]])
def test_help_has_examples_and_no_type_on_switches(command):
    shown = cli(*command, "--help").stdout
    assert "$ logbridge " in shown and "bool" not in shown.lower()
