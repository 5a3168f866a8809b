"""Seeds in groups, settings in frames, and what shells and notebooks show."""

import json
import statistics

import pytest

import logbridge
from helpers import cli, write

BEST = {(0.1, 1): 0.1, (0.1, 2): 0.9, (0.01, 1): 0.3, (0.01, 2): 0.4, (0.01, 3): float("nan")}


@pytest.fixture(autouse=True)
def sweep(in_empty_folder):
    for (rate, seed), best in BEST.items():
        rows = [
            {"step": n, "loss": seed + rate + 9 / n, "val_loss": best * (4 - n)} for n in (1, 2, 3)
        ]
        write(
            f"sweep/{rate}-{seed}.jsonl",
            [{"learning_rate": rate, "seed": seed, "opt": "sgd"}, *rows],
        )


def test_one_lucky_seed_does_not_win_its_group():
    assert logbridge.rank_runs(logbridge.read("sweep"), "val_loss").runs[0].name == "0.1-1"
    done = cli("inspect", "--table", "--group-by", "lr,opt", "--json", "sweep")
    first, second = json.loads(done.stdout)["groups"]
    assert first["settings"] == {"learning_rate": 0.01, "opt": "sgd"}
    assert (first["metric"], first["count"], len(first["runs"])) == ("eval/loss", 2, 3)
    assert (first["mean"], second["mean"]) == pytest.approx((0.35, 0.5))
    assert second["spread"] == pytest.approx(statistics.stdev([0.1, 0.9]))
    rows = cli("inspect", "--group-by", "lr", "sweep").stdout.splitlines()[2:4]
    assert [row.split() for row in rows] == [
        ["0.01", "0.35", "0.071", "2", "of", "3"], ["0.1", "0.5", "0.57", "2"],
    ]  # fmt: skip


def test_unknown_setting_is_wrong_usage_that_names_the_known_ones():
    done = cli("inspect", "--group-by", "depth", "sweep")
    assert done.returncode == 2 and "learning_rate, seed" in done.stderr


def test_frame_has_settings_as_columns():
    write("sweep/other.jsonl", [{"value": "x"}, {"step": 1, "loss": 1.0}, {"step": 2, "loss": 0.5}])
    runs = logbridge.read("sweep")
    frame = logbridge.to_frame(runs, settings=True)
    assert set(frame[frame.run == "0.1-2"].seed) == {2} and frame.opt.isna().sum() == 2
    assert frame.value.dtype == float
    assert list(logbridge.to_frame(runs, "seed"))[5:] == ["seed"]
    with pytest.raises(logbridge.UsageError, match="depth"):
        logbridge.to_frame(runs, ["depth"])


def test_plot_takes_a_metrics_key():
    assert "eval/loss" in cli("inspect", "--plot", "val_loss", "sweep/0.1-1.jsonl").stdout


def test_report_is_a_short_table_in_which_a_logs_text_stays_text():
    options = logbridge.Options(name="<script>", apart=True)
    for number in range(30):
        write(f"sweep/more{number}.jsonl", [{"step": n, "loss": number + 1 / n} for n in (1, 2, 3)])
    report = logbridge.import_logs("sweep", "csv", options)
    page = report._repr_html_()
    assert "&lt;script&gt;" in page and "<script>" not in page and "csv: created" in page
    assert page.count("<tr>") == 21 and "15 more runs" in page
    assert repr(report) == "<Report of 35 runs, 35 created>"


@pytest.mark.parametrize(
    ("typed", "offered"),
    [("rem", "remove"), ("import --to ten", "tensorboard"), ("run --na", "--names")],
)
def test_shell_completion(typed, offered):
    words = {"COMP_WORDS": f"logbridge {typed}", "COMP_CWORD": str(len(typed.split()))}
    assert offered in cli(env={"_LOGBRIDGE_COMPLETE": "complete_bash", **words}).stdout.split()
