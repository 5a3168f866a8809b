"""Formats given on the command line."""

import json

import pytest

import logbridge
from helpers import board, cli, curves, write
from logbridge import Options

LOG = (
    "INFO:root:it    10 | L=0.5 xL=9\nheld out: 0.75\n"
    "\x1b[1mit 1,020 | L=2.5e-1\x1b[0m\nheld out: 0.5\n"
)
LOSS = [(10, 0.5), (1020, 0.25)]


def importing(*options, path="run.txt"):
    write("run.txt", LOG)
    return cli("import", "--to", "tensorboard", *(f"-o{option}" for option in options), path)


def test_each_kind_of_line_has_its_pattern():
    done = importing("pattern.line=it {step} | L={loss:.4f}", "pattern.line=held {}: {val_loss}")
    assert done.returncode == 0, done.stderr
    assert board() == {"run": {"train/loss": LOSS, "eval/loss": [(10, 0.75), (1020, 0.5)]}}


def test_regular_expression_names_its_groups():
    importing(r"pattern.regex=it +(?P<step>\S+) \| L=(?P<loss>\S+)")
    assert board() == {"run": {"train/loss": LOSS}}


def test_files_of_a_folder_that_no_pattern_fits_keep_their_reader():
    write("logs/a.txt", LOG)
    write("logs/b.jsonl", [{"step": 1, "loss": 2}, {"step": 2, "loss": 1}])
    importing("pattern.line=it {step} | L={loss}", path="logs")
    assert board() == {"a": {"train/loss": LOSS}, "b": {"train/loss": [(1, 2), (2, 1)]}}


def test_overwritten_lines_and_ranks_give_one_whole_curve():
    frames = "".join(f"\rit {step} L{step}.5" for step in (1, 2, 3))
    write("ranks.txt", f"{frames}\n[rank1]: it 1 L9.5\n")
    importing("pattern.line=it {step} L{loss}", path="ranks.txt")
    assert board() == {"ranks": {"train/loss": [(1, 1.5), (2, 2.5), (3, 3.5)]}}


def test_idle_pattern_and_shared_key_are_warned_of():
    patterns = ["it {step} | L={loss}", "held out: {loss}", "F1 {f1}"]
    said = " ".join(importing(*(f"pattern.line={p}" for p in patterns)).stderr.split())
    assert 'two patterns write to the one curve "loss"' in said
    assert "no line matches the pattern 'F1 {f1}'" in said


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("line=it {step", "has a lone {"),
        ("line=it", "has no field"),
        ("line={a} {a}", 'has "a" twice'),
        ("line=epoch {epoch}", "no line matches"),
        ("regex=(", "is not valid"),
        (r"regex=(\d+)", "names no group"),
    ],
)
def test_bad_pattern_gets_a_clear_error(option, message):
    done = importing(f"pattern.{option}")
    assert done.returncode
    assert message in " ".join(done.stderr.split())
    assert "Traceback" not in done.stderr


def by_patterns(text, option, *patterns, name="run.log", **options):
    how = Options(plugin_options={f"pattern.{option}": "\n".join(patterns)}, **options)
    return {run.name: curves(run) for run in logbridge.read(write(name, text), how)}


def test_pattern_can_be_anchored_and_can_pass_over_a_number():
    text = "".join(f"{n} 0:0{n} {n}.5\nval {n} 7 8\n{n} 1 2 3\n" for n in (1, 2, 3))
    found = by_patterns(text, "line", "^{step} {_} {loss}$")
    assert found == {"run": {"train/loss": [(1, 1.5), (2, 2.5), (3, 3.5)]}}


def test_lines_that_no_pattern_reads_do_not_move_its_points():
    text = "".join(
        f"Epoch {n}\nstep 1 pay 0.5\nstep {moves} pay 0.25\nmoves {moves}\nreward {n}.5\n"
        for n, moves in enumerate((9, 4, 7, 2), 1)
    )
    (run,) = by_patterns(text, "line", "Epoch {step}", "moves {moves}", "reward {reward}").values()
    assert run["moves"] == [(1, 9), (2, 4), (3, 7), (4, 2)]


def test_words_of_several_headings_label_runs_beside_numbers_of_the_same_key():
    steps = "step 1 loss 0.9\nstep 2 loss 0.8\nstep 3 loss 0.7\n"
    text = f"Client zeta:\n{steps}Client 4b95:\n{steps}Next is alpha\n{steps}"
    patterns = "Client {client:word}", "Next is {client:word}"
    found = by_patterns(text, "also", *patterns, run_key="client")
    assert list(found) == ["run/zeta", "run/4b95", "run/alpha"]


def test_patterns_read_the_outputs_of_a_named_notebook_and_not_its_source():
    outputs = "<1>\t0.9\n<2>\t0.8\n<3>\t0.7\n", "epoch 1 loss 0.5\nepoch 2 loss 0.4\n"
    cells = [{"source": "<9> 9.9", "outputs": [{"name": "stdout", "text": t}]} for t in outputs]
    found = by_patterns(json.dumps({"cells": cells}), "line", "<{step}> {loss}", name="run.ipynb")
    assert found == {"run": {"train/loss": [(1, 0.9), (2, 0.8), (3, 0.7)]}}


def test_group_of_a_regex_is_a_number_whatever_its_name():
    log = write("a.log", "".join(f"it {n} n {3 * n} w {n}.5\n" for n in range(1, 4)))
    regex = r"it (?P<step>\d+) n (?P<count_tokens>\d+) w (?P<words_per_s>\S+)"
    (run,) = logbridge.read(log, logbridge.Options(plugin_options={"pattern.regex": regex}))
    assert [list(series.values) for series in run.metrics.values()] == [[3, 6, 9], [1.5, 2.5, 3.5]]


def test_account_has_the_numbers_that_an_added_pattern_reads():
    write("a.log", "".join(f"{n // 3} {n} ~ {9 / (n + 1):.3f} {n}.5\n" for n in range(1, 10)))
    told = cli("inspect", "--explain", "a.log", "-o", "pattern.also={_} {step} ~ {loss}").stdout
    assert "36 numbers in a.log: 9 points, 18 counters, 9 not read" in told


def test_label_whose_results_form_no_curve_raises_a_doubt():
    rounds = [f"Client {name}:\nloss: {9 / n:.3f}\n" for n, name in enumerate("ab" * 9 + "c", 1)]
    options = Options(run_key="client", plugin_options={"pattern.also": "Client {client:word}"})
    (source,) = logbridge.inspect(write("a.log", "".join(rounds)), options).sources
    assert [(each.code, each.line) for each in source.doubts] == [("unread", 38)]
