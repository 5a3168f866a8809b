"""`logbridge.review`: where points stand, what numbers became, and fixes as rules."""

import gzip
import json
import math
import os
import zipfile
from pathlib import Path

import numpy as np
import pytest

import logbridge
from helpers import as_csv, board, cli, curves, losses, write
from logbridge import LogbridgeError, Options
from logbridge._cli.page import fixes
from logbridge._cli.page.comparing import compare
from logbridge._cli.page.curves import mean_and_spread, thinned
from logbridge.review import Meaning, Piece, Review, Rule

ROWS = [{"step": 10 * n, "loss": round(2.5 / n, 4), "acc": n / 8} for n in range(1, 8)]
PRINTED = "".join("step {step} | loss {loss} | acc {acc}\n".format(**row) for row in ROWS)
NOTEBOOK = [{"outputs": [{"name": "stdout", "text": t}]} for t in ("pip 23\nok\n", PRINTED)]


def read(*paths, **options):
    review = Review(paths, Options(**options))
    review.read()
    return review


def numbers(view, file, line, **how):
    pieces = (piece for each in view.text(file).lines(line, 1, **how) for piece in each.pieces)
    return [piece for piece in pieces if piece.use]


def shown(view, file):
    return ["".join(p.text for p in line.pieces) for line in view.text(file).lines(1, 99)]


def described(review, file, line, roles, **how):
    """`roles` has, by a number's text, its role or else its name as a curve."""
    text = review.view.text(file)
    meanings = [
        Meaning(p, *([role] if role in ("", "step", "constant") else ["curve", role]))
        for p in text.lines(line, 1)[-1].pieces
        for role in [roles.get(p.text, "") if p.use else ""]
    ]
    return review.apply([text.rule_for(meanings, **how)])


def assert_saved_rules_give_the_view(review, path):
    review.save()
    assert {run.name: curves(run) for run in logbridge.read(path)} == {
        name: curves(run) for name, run in review.view.runs.items()
    }


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", ROWS),
        ("a.csv", "title\n\n" + as_csv(ROWS)),
        ("a.csv", as_csv(ROWS).replace(",", ";").replace(".", ",").replace("\r\n", "\r")),
        ("a.csv", as_csv(ROWS).encode("utf-16")),
        ("a.json", json.dumps(ROWS)),
        ("a.json", json.dumps({key: [row[key] for row in ROWS] for key in ROWS[0]}, indent=1)),
        ("a.log", PRINTED.replace("step", "\x1b[32m2024-03-01 09:10:30 INFO\x1b[0m step")),
        ("a.log.gz", gzip.compress(PRINTED.replace("\n", "\r\n").encode(), mtime=0)),
        ("a.ipynb", json.dumps({"cells": NOTEBOOK}, indent=1)),
    ],
    ids=range(9),
)
def test_each_point_leads_to_its_number_and_steps_are_marked(name, content):
    view = read(write(name, content)).view
    for metric in ("train/loss", "train/acc"):
        for index, row in enumerate(ROWS):
            marked = numbers(view, *view.line_of("a", metric, index))
            (own,) = (p for p in marked if (p.metric, p.index) == (metric, index))
            assert float(own.text.replace(",", ".")) == row[metric.removeprefix("train/")]
    counters = (p for line in view.text(name).lines(1, 99) for p in line.pieces)
    assert [int(p.text) for p in counters if p.use == "counter"] == [row["step"] for row in ROWS]


@pytest.mark.parametrize(
    "row", ['{0},0.{0},"{0},234,567"', "{0};0,{0};{0}.234.567", "{0};0,{0};{0} 234 567"]
)
def test_number_with_thousands_apart_is_marked_whole(row):
    header = "step,loss,tokens".replace(",", row[3])
    view = read(write("a.csv", "\n".join([header, *map(row.format, range(1, 6)), ""]))).view
    assert [piece.metric for piece in numbers(view, "a.csv", 3)] == ["", "train/loss", "tokens"]


def test_points_of_a_run_in_several_files_lead_to_their_own_file():
    write("logs/1/train.jsonl", losses(range(3)))
    write("logs/2/train.jsonl", losses(range(3, 6)))
    write("logs/3/train.csv", as_csv(losses(range(6, 9))))
    view = read("logs", join=True).view
    (name,) = view.runs
    assert [view.line_of(name, "train/loss", index) for index in (2, 4, 6)] == [
        ("logs/1/train.jsonl", 3),
        ("logs/2/train.jsonl", 2),
        ("logs/3/train.csv", 2),
    ]


def test_value_that_a_resume_replaced_is_unread_and_equal_numbers_keep_their_uses():
    rows = [{"step": n, "loss": 1 / n, "acc": 1} for n in (1, 2, 3, 4)] + losses([4, 5], 1.2)
    view = read(write("a.jsonl", rows)).view
    assert [(p.use, p.metric) for p in numbers(view, "a.jsonl", 1)] == [
        ("counter", ""),
        ("point", "train/loss"),
        ("point", "train/acc"),
    ]
    assert "gave way" in numbers(view, "a.jsonl", 4)[1].why


def test_frame_of_a_bar_is_shown_for_its_point():
    frames = (f"\r{n}%|#| {n}/100 [00:01<00:01, 9it/s, loss={3 - n / 64}]" for n in range(1, 101))
    view = read(write("a.log", "".join(frames) + "\n")).view
    assert len(view.text("a.log").lines(1, 1)) == 2
    assert 39 in [piece.index for piece in numbers(view, "a.log", 1, showing=3 - 40 / 64)]


def test_number_that_equals_a_point_by_chance_is_not_marked_as_it():
    bar = "{0}%|#| {0}/100 [00:0{0}<00:09, 9it/s, loss={1}, acc={0}]"
    write("a.log", "".join(f"\r{bar.format(n, 3 - n / 64)}" for n in range(1, 6)) + "\n")
    pieces = read("a.log").view.text("a.log").lines(1, 1)[2].pieces
    befores = [pieces[at - 1].text for at, each in enumerate(pieces) if each.use == "point"]
    assert [text.split()[-1] for text in befores] == ["loss=", "acc="]


def test_credentials_are_masked_even_where_a_window_begins_inside_one():
    key = "-----BEGIN RSA PRIVATE KEY-----\nMIIEabc\nMIIEdef\n-----END RSA PRIVATE KEY-----\n"
    write("a.log", f"{key}password=\x1b[1mhunter22\x1b[0m\n{PRINTED}")
    write("b.json", json.dumps({"api_key": "swordfish", "log": ROWS * 1, "pad": "x" * 200}))
    view = read("a.log", "b.json").view
    text = "".join(shown(view, "a.log") + shown(view, "b.json"))
    assert "loss" in text and not any(word in text for word in ("MIIE", "hunter22", "swordfish"))
    assert view.text("a.log").lines(3, 1)[0].pieces == [Piece("***")]


def test_credentials_are_masked_under_their_header_and_after_their_key():
    write("a.csv", as_csv([row | {"api_key": '"sword,fish"', "batch_token": 64} for row in ROWS]))
    write("b.json", f'{{"password":\n  "swordfish",\n"log": {json.dumps(ROWS)}}}')
    view = read("a.csv", "b.json").view
    assert shown(view, "a.csv")[:2] == ["step,loss,acc,api_key,batch_token", "10,2.5,0.125,***,64"]
    assert view.text("b.json").lines(2, 1)[0].pieces == [Piece("  ***,")]


def test_sentence_about_a_password_masks_no_later_line():
    write("a.log", "No password is needed, going on\n" + PRINTED.replace(" |", ","))
    assert shown(read("a.log").view, "a.log")[1] == "step 10, loss 2.5, acc 0.125"


def test_only_logs_whose_rules_change_are_read_again():
    write("logs/a/log.jsonl", losses(range(3)))
    other = write("logs/b/log.jsonl", losses(range(3), 5))
    review = read("logs")
    write(other, losses(range(9), 5))
    view = review.apply([Rule(["logs/a/log.jsonl"], {"step_scale": 4})])
    assert [run.last_step for run in view.report.runs] == [8, 2]
    assert [run.last_step for run in review.read().report.runs] == [8, 8]


@pytest.mark.parametrize(
    "line",
    [
        "<{0}> {1} ~ 0.5",
        "2024-03-01 09:10:30,000 INFO {{x}} <{0}> in 0:01:05, tensor({1}), v1.2.3",
        "[rank0]: phase A: 100%|#| 100/100 [00:01<00:00, 9it/s, at={0}, L={1}]",
        "tensor({0}., dtype=x) {1}",
    ],
)
def test_described_line_is_read_whatever_else_stands_on_it(line):
    pairs = [(7, 0.25), (8, 0.75), (9, 1.25)]
    write("logs/job.out", "".join(line.format(*pair) + "\n" for pair in pairs))
    write("logs/logbridge.toml", '[[logs]]\npath = "job.out"\ntake = true\n')
    review = read("logs")
    view = described(review, "logs/job.out", 1, {"7": "step", "0.25": "wobble"}, only=True)
    assert curves(view.runs["job"]) == {"wobble": pairs}
    assert_saved_rules_give_the_view(review, "logs")


def test_counter_with_no_name_stays_the_step_when_only_its_lines_are_read():
    write("job.log", "".join(f"[{200 * n}]\tvalid_0's auc: 0.8{n}\n" for n in range(1, 8)))
    view = described(read("job.log"), "job.log", 1, {}, only=True)
    assert view.report.runs[0].last_step == 1400


def test_runs_start_at_the_lines_with_one_value():
    epochs = [1, 2, 3, 12, 2, 3, 1, 2]
    write("job.log", "".join(f"epoch {n} loss {9 - at}.5\n" for at, n in enumerate(epochs)))
    review = read("job.log", on_restart="resume")
    view = described(review, "job.log", 1, {"1": "constant"}, starts_run=True)
    assert [curves(run)["train/loss"][0] for run in view.runs.values()] == [(1, 9.5), (1, 3.5)]


def test_other_logs_with_such_a_line_are_found_among_near_misses_too():
    for name in "abc":
        write(f"logs/{name}.log", "".join(f"<{n}> {1 / n:.3f} ~ 0.{n}\n" for n in range(1, 40)))
    write("logs/d.log", PRINTED)
    view = read("logs").view
    found = view.files_with_a_line_like("<1> 1.000 ~ 0.1", "logs/a.log")
    assert found == ["logs/b.log", "logs/c.log"]


def test_fix_adds_to_the_lists_of_earlier_rules_in_the_nearest_file():
    mine = '\ufeff# Ours\r\nexclude = ["a"]\r\n\r\n[[logs]]\r\npath = "x"  # why\r\n'
    rules = write("logbridge.toml", mine)
    write("logs/[1]/run.jsonl", losses(range(3), **{"a": 1, "b[0]": 2, "c": 3}))
    review = read("logs")
    view = review.apply(review.view.leaving_out("[1]/run", "b[0]"))
    assert list(view.runs["[1]/run"].metrics) == ["train/loss", "c"]
    assert_saved_rules_give_the_view(review, "logs")
    saved = rules.read_bytes().decode()
    assert saved.startswith(mine) and "\n" not in saved.replace("\r\n", "")
    assert not Path("logs/logbridge.toml").exists()


def test_comments_in_a_section_for_the_same_log_stay_where_they_are():
    mine = '[[logs]]\npath = "a.jsonl"\nexclude = [\n  "x",  # noise\n]\n# Ours\n[tags]\nby = "me"'
    rules = write("logs/logbridge.toml", mine)
    write("logs/a.jsonl", losses(range(3), x=1, y=2))
    review = read("logs")
    view = review.apply(review.view.leaving_out("a", "y"))
    assert list(view.runs["a"].metrics) == ["train/loss"]
    assert_saved_rules_give_the_view(review, "logs")
    assert rules.read_text().startswith(f"{mine}\n")


def test_rules_file_that_two_folders_share_gets_the_fixes_of_both():
    write("logs/x/logbridge.toml", "# Shared\n")
    write("logs/x/a.jsonl", losses(range(3)))
    write("logs/y/b.jsonl", losses(range(3), 5))
    os.symlink("../x/logbridge.toml", "logs/y/logbridge.toml")
    review = read("logs")
    for run in ("x/a", "y/b"):
        review.apply(review.view.renaming(run, "train/loss", "objective"))
    assert [list(run.metrics) for run in review.view.runs.values()] == [["objective"]] * 2
    assert_saved_rules_give_the_view(review, "logs")
    assert Path("logs/y/logbridge.toml").is_symlink()


def launches(*files):
    for at, file in enumerate(files):
        write(f"logs/{file}.jsonl", losses(range(30 * at, 30 * at + 5), 1 + 7 * at))


def test_joined_run_is_joined_with_more_renamed_whole_and_parted():
    launches("a", "b", "s/c")
    review = read("logs")
    review.apply(fixes.join(review.view, ["a", "b"], "two"))
    view = review.apply(fixes.join(review.view, ["two", "s/c"], "all"))
    files, keys = view.report.runs[0].files, {"name": "big", "step_scale": 2}
    view = review.apply(fixes.reading(view, files[1], keys, False, files))
    assert [(run.name, run.points, run.last_step) for run in view.report.runs] == [("big", 15, 128)]
    assert list(review.apply(view.parting("big")).runs) == ["big/a", "big/b", "big/s/c"]
    assert_saved_rules_give_the_view(review, "logs")


def test_logs_with_different_rules_files_are_not_joined_in_vain():
    launches("x/a", "y/b")
    review = read("logs/x", "logs/y")
    with pytest.raises(LogbridgeError, match="one rule must name all"):
        review.apply(fixes.join(review.view, ["a", "b"], "both"))


def test_sections_with_one_pattern_each_join_the_logs_of_a_folder_together():
    launches("d/a", "d/b")
    write("logbridge.toml", "".join(f'[[logs]]\npath = "logs/d/{n}*"\njoin = true\n' for n in "ab"))
    assert len(logbridge.read("logs")) == 1


def test_replacing_by_name_writes_no_other_run():
    launches("a", "b", "c")
    options = Options(name="exp")
    logbridge.import_logs(write("old.jsonl", losses(range(3), 99)), "tensorboard", options)
    logbridge.import_logs("logs", "tensorboard", options)
    before = board()
    write("logs/logbridge.toml", "step_offset = 1\n")
    write("logs/new.jsonl", losses(range(3), 50))
    report = logbridge.import_logs("logs", "tensorboard", options, replace=["exp/b"])
    assert report.counts == {"replaced": 1}
    assert [name for name, run in board().items() if run != before.get(name)] == ["exp/b"]


def test_run_that_was_imported_joined_is_replaced_by_its_first_part():
    launches("a", "b")
    review = read("logs")
    review.apply(fixes.join(review.view, ["a", "b"], "both"))
    review.save()
    logbridge.import_logs("logs", "tensorboard")
    review.apply(review.view.parting("both"))
    review.save()
    names = [run.name for run in logbridge.import_logs("logs", "tensorboard").runs]
    logbridge.import_logs("logs", "tensorboard", replace=names[:1])
    assert [len(run["train/loss"]) for run in board().values()] == [5, 5]


@pytest.mark.parametrize("run_keys", [("none", "seed"), ("seed", "none")])
def test_log_that_is_divided_anew_does_not_arrive_twice(run_keys):
    write("a.jsonl", losses(range(5), seed=1) + losses(range(5, 10), 3, seed=2))
    first, second = (Options(run_key=key) for key in run_keys)
    logbridge.import_logs("a.jsonl", "tensorboard", first)
    assert logbridge.import_logs("a.jsonl", "tensorboard", second).counts["refused"] == 1


@pytest.mark.parametrize(("first", "rows"), [(0, 12), (1, 12), (1, 9), (1, 4), (0, 4)])
def test_batches_are_placed_by_the_epochs_that_are_done(first, rows):
    log = [{"step": n + 1, "epoch": first + n // 4, "loss": 9 / (n + 1)} for n in range(rows)]
    (line,) = compare(read(write("a.jsonl", log)).view, [], axis="epoch")["lines"]
    assert line["x"].tolist() == [(n + 1) / 4 for n in range(rows)]


def test_rising_metric_places_points_at_its_own_values_where_it_stands_still():
    tokens = [0, 0, 0, 100, 200, 200]
    log = [row | {"tokens": n} for row, n in zip(losses(range(6)), tokens, strict=True)]
    (line,) = compare(read(write("a.jsonl", log)).view, [], axis="tokens")["lines"]
    assert line["x"].tolist() == tokens


def test_mean_over_seeds_does_not_pool_a_sweep():
    for lr in (1, 2, 3):
        write(f"logs/{'abc'[lr - 1]}/metrics.jsonl", losses(range(4), lr * 1.37))
        write(f"logs/{'abc'[lr - 1]}/config.json", json.dumps({"lr": lr, "seed": 0}))
    lines = compare(read("logs").view, [], mean=True)["lines"]
    assert [line["label"] for line in lines] == ["lr=1", "lr=2", "lr=3"]


def test_rule_reaches_a_log_in_an_archive():
    with zipfile.ZipFile("logs.zip", "w") as archive:
        archive.writestr("exp/job.log", PRINTED)
    review = read("logs.zip")
    (name,) = review.view.runs
    view = review.apply(review.view.renaming(name, "train/loss", "objective"))
    assert view.line_of(name, "objective", 2)[1] == 3
    assert_saved_rules_give_the_view(review, "logs.zip")


def test_edit_by_someone_else_is_never_overwritten():
    write("logs/a.jsonl", losses(range(3)))
    review = read("logs")
    review.apply([Rule(["logs/a.jsonl"], {"step_offset": 7})])
    theirs = write("logs/logbridge.toml", "step_scale = 2\n")
    with pytest.raises(LogbridgeError, match="has changed since"):
        review.save()
    assert review.read().report.runs[0].last_step == 11
    assert_saved_rules_give_the_view(review, "logs")
    assert theirs.read_text().startswith("step_scale = 2\n")


def test_undoing_all_leaves_no_file_and_a_link_to_nowhere_is_not_followed():
    write("logs/a.jsonl", losses(range(3)))
    os.symlink("../elsewhere", "logs/logbridge.toml")
    review = read("logs")
    review.apply([Rule(["logs/a.jsonl"], {"step_offset": 7})])
    review.save()
    assert not Path("elsewhere").exists()
    assert review.undo().report.runs[0].last_step == 2
    review.save()
    assert os.listdir("logs") == ["a.jsonl"]


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"epoch_length": 0}, "above zero"),
        ({"plugins": ["x.py"]}, "would run code"),
        ({"step_key": "loss"}, "wins over any rule"),
    ],
)
def test_refused_fix_changes_nothing(keys, cause):
    review = read(write("a.jsonl", losses(range(3))), step_key="step")
    with pytest.raises(LogbridgeError, match=cause):
        review.apply([Rule(["a.jsonl"], keys)])
    assert not review.fixes and not review.unsaved()


def test_skipped_file_can_be_taken_again():
    write("logs/logbridge.toml", 'skip = ["*.jsonl"]\n')
    write("logs/a.jsonl", losses(range(3)))
    write("logs/b.csv", as_csv(losses(range(3), 5)))
    review = read("logs")
    assert list(review.apply([Rule(["logs/a.jsonl"], {"take": True})]).runs) == ["a", "b"]
    assert_saved_rules_give_the_view(review, "logs")


@pytest.mark.parametrize("seed", range(20))
def test_thinning_keeps_the_ends_every_lone_spike_and_every_lone_nan(seed):
    random = np.random.default_rng(seed)
    values = random.random(random.integers(20_000, 90_000))
    spots = np.arange(1, 7) * (len(values) // 7) + random.integers(-99, 99, 6)
    values[spots] = [50, -50, math.nan, math.inf, -math.inf, 9]
    values[spots[2] + 1] = 70
    kept = thinned(values, 100)
    assert {0, len(values) - 1, *spots, spots[2] + 1} <= set(kept) and len(kept) <= 302


def test_mean_of_many_long_runs_keeps_the_spike_of_each():
    runs = np.random.default_rng(0).random((20, 50_000))
    spots = np.arange(1, 21) * 2_000 + 7
    runs[np.arange(20), spots] = 1_000
    line = mean_and_spread([(np.arange(50_000.0), y) for y in runs])
    assert line["x"][line["y"] > 40].tolist() == spots.tolist()
    assert np.allclose(line["spread"], runs[:, line["x"].astype(int)].std(0, ddof=1))


def test_report_with_a_doubt_ends_by_naming_review():
    write("my logs/bare.csv", "1,0.9\n2,0.7\n3,0.6\n4,0.55\n")
    write("good.jsonl", losses(range(3)))
    for command in (["inspect"], ["import", "--to", "csv"]):
        last = cli(*command, "my logs/bare.csv").stderr.splitlines()[-1]
        assert last.endswith("logbridge review 'my logs/bare.csv'")
        assert "review" not in cli(*command, "good.jsonl").stderr
