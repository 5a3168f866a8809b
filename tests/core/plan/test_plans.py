"""Which plan wins, what is offered in its place, and the flags that say a plan."""

import json

import pytest

import logbridge
from helpers import actions, board, cli, curves, read_one, report_on, write


def falling(step, start=2.0):
    return round(start / (1 + step / 5), 4)


def runs_of(content, name="run.log", **options):
    runs = logbridge.read(write(name, content), logbridge.Options(**options))
    return {run.name: run for run in runs}


def steps_of(run, metric="train/loss"):
    return run.metrics[metric].steps.tolist()


def passes(key, rounds=5, length=10, *, afresh):
    """Rows whose counter starts again, with a loss that carries on or starts afresh."""
    return [
        {key: at + 1, "loss": falling(at if afresh else turn * length + at)}
        for turn in range(rounds)
        for at in range(length)
    ]


@pytest.mark.parametrize("key", ["batch", "step", "iter"])
def test_values_decide_what_a_counter_that_starts_again_means_and_not_its_name(key):
    assert len(runs_of(passes(key, afresh=True), "a.jsonl")) == 5
    assert steps_of(read_one(passes(key, afresh=False))) == list(range(1, 51))


@pytest.mark.parametrize("outer", ["epoch", "stage", "vodika"])
def test_number_that_rises_where_the_counter_starts_again_counts_its_rounds(outer):
    rows = [{outer: at // 10} | row for at, row in enumerate(passes("step", afresh=False))]
    assert steps_of(read_one(rows)) == list(range(1, 51))


def test_table_that_is_sorted_newest_first_is_one_run():
    rows = [{"step": step, "loss": falling(step)} for step in range(1, 13)]
    assert curves(read_one(rows[::-1])) == curves(read_one(rows, "sorted.jsonl"))


def test_notices_do_not_take_the_loop_from_boxes_of_results():
    text = ""
    for at in range(1, 13):
        text += f"{'-' * 30}\n| mean reward | {at * 1.5} |\n| steps | {at * 700} |\n{'-' * 30}\n"
        text += "".join(
            f"Saving model due to mean reward increase: {at + n / 4} -> {at + n / 4 + 0.25}\n"
            for n in range(at % 4)
        )
    source = report_on(text, "run.log")
    assert [(m.name, m.points, m.last_step) for m in source.runs[0].metrics] == [
        ("mean reward", 12, 8400)
    ]
    assert not source.doubts


def test_results_that_a_buffer_held_back_go_to_their_epochs():
    bars = "".join(f"Epoch {n}/6 loss {falling(n)}\n" for n in range(1, 7))
    prints = "".join(f"val accuracy {0.5 + n / 20:.2f}\n" for n in range(1, 7))
    accuracy = curves(read_one(bars + prints, "run.log"))["eval/accuracy"]
    assert accuracy == [(1, 0.55), (2, 0.6), (3, 0.65), (4, 0.7), (5, 0.75), (6, 0.8)]


def test_headings_that_come_again_in_each_epoch_are_no_steps():
    text = ""
    for epoch in range(1, 5):
        text += f"Epoch {epoch}\n"
        text += "".join(f"Label {n}:\n  Accuracy: 0.{epoch}{n}\n" for n in range(1, 7))
    (run,) = report_on(text, "run.log").runs
    assert "Label" not in run.steps_from


def test_slow_learning_rate_is_no_echo_of_a_loss_that_stays_zero():
    rates = ["0.00050", "0.00050", "0.00049", "0.00048", "0.00046", "0.00043"]
    text = "".join(
        f"step {n} loss {falling(n)} aux_loss 0.0000 lr {lr}\n" for n, lr in enumerate(rates)
    )
    run = read_one(text, "run.log")
    assert run.metrics["train/learning_rate"].values.tolist() == list(map(float, rates))


SWEEP = "".join(
    f"===== lr={lr} =====\n"
    + "".join(
        f"--- Fold {fold}/2 ---\n"
        + "".join(f"epoch {n} loss {falling(n, 2 + fold / 10 + lr)}\n" for n in range(1, 6))
        for fold in (1, 2)
    )
    for lr in (0.1, 0.01)
)


def test_runs_are_named_and_set_after_their_headings():
    runs = runs_of(SWEEP)
    assert list(runs) == [f"run/lr={lr}/fold={n}" for lr in (0.1, 0.01) for n in (1, 2)]
    assert runs["run/lr=0.01/fold=2"].config == {"lr": 0.01, "fold": 2}


def test_runs_are_named_after_the_one_word_in_which_their_headings_differ():
    text = "".join(
        f"Training {model}\n"
        + "".join(f"epoch {n} loss {falling(n, start)}\n" for n in range(1, 6))
        + f"{model} test accuracy: 0.{start}1\n"
        for model, start in (("LeNet", 3), ("Mixer-B", 4))
    )
    scores = {name: curves(run)["test/accuracy"] for name, run in runs_of(text).items()}
    assert scores == {"run/LeNet": [(5, 0.31)], "run/Mixer-B": [(5, 0.41)]}


def test_run_key_on_a_heading_gives_runs_even_where_the_steps_go_on():
    text = "".join(
        f"shard {shard}\n" + "".join(f"step {n} loss {falling(n)}\n" for n in steps)
        for shard, steps in ((7, range(1, 5)), (9, range(5, 9)))
    )
    assert len(runs_of(text)) == 1
    runs = runs_of(text, run_key=["shard"])
    assert {name: (run.config["shard"], steps_of(run)) for name, run in runs.items()} == {
        "run/7": (7, [1, 2, 3, 4]),
        "run/9": (9, [5, 6, 7, 8]),
    }


def test_run_key_none_keeps_the_rows_together():
    rows = [
        {"seed": seed, "epoch": seed * 5 + n, "loss": falling(n)}
        for seed in (0, 1)
        for n in range(5)
    ]
    assert len(runs_of(rows, "a.jsonl")) == 2
    assert len(runs_of(rows, "a.jsonl", run_key=["none"])) == 1


def test_run_key_that_no_row_has_is_an_error_that_names_the_fields():
    source = report_on(passes("step", afresh=True), run_key=["modle"])
    assert "--run-key" in source.error
    assert "loss" in source.error


def test_words_in_patterns_part_two_trainings_that_take_turns():
    text = "".join(
        f"[big] it {n} L {falling(n)}\n[small] it {n} L {falling(n, 3)}\n"
        + f"scores: big 0.{n}5, small 0.{n}1\n" * (n % 2 == 0)
        for n in range(1, 5)
    )
    lines = ["[{net:word}] it {step} L {loss}", "scores: {net:word} {val_acc},"]
    lines += [", {net:word} {val_acc}"]
    runs = runs_of(text, run_key=["net"], plugin_options={"pattern.line": "\n".join(lines)})
    assert {name: curves(run)["eval/acc"] for name, run in runs.items()} == {
        "run/big": [(2, 0.25), (4, 0.45)],
        "run/small": [(2, 0.21), (4, 0.41)],
    }


def test_epoch_length_says_how_far_a_counter_would_have_gone():
    rows = [
        {"epoch": e, "step": s, "loss": falling(e * 3 + s / 100)}
        for e in (0, 1)
        for s in (0, 100, 200)
    ]
    assert steps_of(read_one(rows, epoch_length=250)) == [0, 100, 200, 250, 350, 450]


def test_pattern_also_adds_to_what_is_read_anyway():
    text = "".join(f"step {n} loss {falling(n)}\n<<{n / 10} ~ {n / 5}>>\n" for n in range(1, 5))
    also = {"pattern.also": "<<{precision} ~ {recall}>>"}
    source = report_on(text, "run.log", plugin_options=also)
    found = curves(read_one(text, "run.log", plugin_options=also))
    assert list(found) == ["train/loss", "precision", "recall"]
    assert found["recall"] == [(1, 0.2), (2, 0.4), (3, 0.6), (4, 0.8)]
    assert not source.doubts


def inspected(path, *flags):
    done = cli("inspect", path, "--json", *flags)
    return done.returncode, json.loads(done.stdout)["sources"][0]


def test_each_alternative_is_what_its_flags_select():
    path = write("run.jsonl", passes("batch", afresh=False))
    _, source = inspected(path)
    assert "1 run" in source["plan"]
    assert any(each["description"].startswith("5 runs") for each in source["alternatives"])
    for each in source["alternatives"]:
        assert inspected(path, *each["fix"])[1]["plan"] == each["description"]


def test_explain_shows_the_plan_and_why_another_lost():
    shown = cli("inspect", "--explain", write("run.jsonl", passes("batch", afresh=True))).stdout
    assert 'plan: 5 runs, with steps from "batch"' in shown
    assert "not taken: 1 run" in shown
    assert "where the loss starts afresh" in shown


DOUBTED = {
    "superseded": [{"step": n // 2, "loss": falling(n)} for n in range(20)],
    "batches": "".join(f"Epoch {e}\n" + f"loss 0.{9 - e}1\nloss 0.{9 - e}3\n" for e in range(5)),
    "split": [{"step": n, "loss": falling(n)} for n in range(1, 101)]
    + [{"step": n, "loss": falling(n - 10)} for n in range(10, 15)],
}


@pytest.mark.parametrize("code", DOUBTED)
def test_fix_of_a_doubt_passes_only_certain(code):
    path = write("run.log" if isinstance(DOUBTED[code], str) else "run.jsonl", DOUBTED[code])
    status, source = inspected(path, "--only-certain")
    (doubt,) = source["doubts"]
    assert (status, doubt["code"]) == (1, code)
    assert inspected(path, "--only-certain", *doubt["fix"])[0] == 0


def test_fix_that_leaves_a_doubt_is_not_offered():
    text = "".join(f"step {n // 2} loss {falling(n)}\n" for n in range(20))
    assert [doubt.fix for doubt in report_on(text, "a.log").doubts] == [["--step-key", "none"]]
    doubts = report_on(text.replace("loss", "train"), "b.log").doubts
    assert {doubt.code: doubt.fix for doubt in doubts} == {"superseded": None, "unnamed": None}


def test_plan_is_kept_while_new_rows_make_it_a_close_call():
    def rows(later):
        first = [{"batch": n, "loss": 2 - n / 10} for n in range(1, 11)]
        return first + [{"batch": n % 10 + 1, "loss": loss} for n, loss in enumerate(later)]

    early = [0.99 - n / 100 for n in range(10)]
    grown = rows([*early, *[1.9 - n / 10 for n in range(10)], *[1.9 - n / 10 for n in range(10)]])
    assert len(runs_of(grown, "fresh.jsonl")) == 4
    logbridge.import_logs(write("run.jsonl", rows(early)), "tensorboard")
    report = logbridge.import_logs(write("run.jsonl", grown), "tensorboard")
    assert actions(report) == ["appended"]
    assert len(board()["run"]["train/loss"]) == 40


CLIENTS = "".join(
    f"round {n} client {c} loss {falling(n, 2 + c)}\n" for n in range(1, 7) for c in range(3)
)


@pytest.mark.parametrize("run_key", [[], ["client"]])
def test_number_that_takes_turns_on_every_line_gives_a_run_each(run_key):
    runs = runs_of(CLIENTS, run_key=run_key)
    assert list(runs) == ["run/0", "run/1", "run/2"]
    assert curves(runs["run/2"])["train/loss"] == [(n, falling(n, 4)) for n in range(1, 7)]


def test_seed_that_never_changes_is_a_setting():
    run = read_one([{"seed": 7, "step": n, "loss": falling(n)} for n in range(4)])
    assert (run.config, list(run.metrics)) == ({"seed": 7}, ["train/loss"])


def test_named_file_of_one_falling_number_a_line_is_read_with_a_doubt():
    source = report_on("starting\n" + "".join(f"{falling(n)}\n" for n in range(20)), "run.log")
    assert [(m.points, m.last) for m in source.runs[0].metrics] == [(20, falling(19))]


def test_later_phase_that_prints_more_carries_the_loss_on():
    text = "".join(f"step {n} loss {falling(n)}\n" for n in range(1, 9))
    text += "".join(f"[tuning] step {n} | loss {falling(n)} | kl 0.{n}\n" for n in range(9, 14))
    assert steps_of(read_one(text, "run.log")) == list(range(1, 14))


@pytest.mark.parametrize("key", ["fold", "client"])
def test_field_that_tells_runs_apart_holds_for_the_rows_of_every_split(key):
    rows = [
        {key: fold, "epoch": n, "phase": phase, "loss": falling(n, 2 + fold)}
        for n in range(6)
        for fold in range(3)
        for phase in ("train", "val")
    ]
    runs = runs_of(rows, "a.jsonl")
    assert list(runs) == ["a/0", "a/1", "a/2"]
    expected = [(n, falling(n, 3)) for n in range(6)]
    assert curves(runs["a/1"]) == {"train/loss": expected, "eval/loss": expected}


@pytest.mark.parametrize("block", ["using net={net}\n{lines}", "{labelled}"])
def test_word_that_pattern_also_reads_is_a_run_key(block):
    text = ""
    for net, start in (("big", 2), ("small", 3)):
        lines = [f"iter {n} loss {falling(n, start)}\n" for n in range(1, 5)]
        labelled = "".join(f"net={net} {line}" for line in lines)
        text += block.format(net=net, lines="".join(lines), labelled=labelled)
    assert "pattern.also='net={net:word}'" in report_on(text, "a.log", run_key=["net"]).error
    runs = runs_of(text, run_key=["net"], plugin_options={"pattern.also": "net={net:word}"})
    assert {name: curves(run)["train/loss"][0] for name, run in runs.items()} == {
        "run/big": (1, falling(1, 2)),
        "run/small": (1, falling(1, 3)),
    }


def test_epoch_length_that_the_counter_exceeds_is_refused():
    assert "at least 10" in report_on(passes("step", afresh=False), epoch_length=9).error


def federated(clients):
    return "".join(
        f"--- Round {turn} ---\n"
        + "".join(
            f"{client}epoch {n} loss {falling(2 * turn + n - 2, 2 + at)}\n"
            for at, client in enumerate(clients)
            for n in (1, 2)
        )
        + f"Round {turn} test accuracy 0.{turn}5\n"
        for turn in range(1, 7)
    )


def test_epochs_inside_rounds_are_one_curve():
    (run,) = runs_of(federated([""])).values()
    assert curves(run)["train/loss"] == [(n, float(falling(n, 2))) for n in range(1, 13)]


def test_clients_that_take_turns_in_each_round_are_a_run_each():
    text = federated([f"Client {n} " for n in range(3)])
    losses = {name: curves(run)["train/loss"] for name, run in runs_of(text).items()}
    assert losses == {
        f"run/{at}": [(n, float(falling(n, 2 + at))) for n in range(1, 13)] for at in range(3)
    }
    scores = [curves(run)["test/accuracy"] for run in runs_of(text).values()]
    assert scores == [[(2 * turn, float(f"0.{turn}5")) for turn in range(1, 7)]] * 3
    by_round = runs_of(text, run_key=["Client"], step_key="Round")
    assert [steps_of(run) for run in by_round.values()] == [[1, 2, 3, 4, 5, 6]] * 3


@pytest.mark.parametrize(
    "line", ["Iter-{n}; loss: {loss}", "Step-{n}:\nloss: {loss}", "Round{n}\nloss: {loss}"]
)
def test_count_that_is_joined_to_its_name_is_the_step(line):
    text = "".join(line.format(n=100 * n, loss=falling(n)) + "\n" for n in range(1, 5))
    assert steps_of(read_one(text, "run.log")) == [100, 200, 300, 400]


def test_date_that_opens_a_prefix_is_no_counter():
    text = "".join(
        f"I040{n} 08:05:55.118290  5674 solver.cpp:218] Iteration {n}00, loss = {falling(n)}\n"
        for n in range(1, 6)
    )
    run = read_one(text, "run.log")
    assert (list(run.metrics), run.end - run.start) == (["train/loss"], 4 * 86400)


def test_sizes_that_are_printed_again_and_again_are_no_curves():
    model = "".join(f"  (bn): BatchNorm2d({size}, eps=1e-05)\n" for size in (64, 128, 256))
    text = "".join(f"{model}epoch {n} loss {falling(n)}\n" for n in range(1, 7))
    assert list(read_one(text, "run.log").metrics) == ["train/loss"]


def test_alternative_whose_flags_would_fail_does_not_fail_the_log():
    text = "".join(f"epoch {n} loss {falling(n)}\n" for n in range(1, 7))
    text += "".join(f"clients {5 * n} test accuracy 0.{n}5\n" for n in range(1, 5))
    text += "".join(f"Mean loss {falling(n)} clients {n}.5\n" for n in range(1, 4))
    assert steps_of(runs_of(text)["run"]) == [1, 2, 3, 4, 5, 6]


@pytest.mark.parametrize(
    ("line", "names"),
    [
        ("Loss at {n}: {a}", ["train/loss"]),
        ("{n}epoch loss: {a}", ["train/loss"]),
        ("Epoch {n}: {{'cls': {{'loss': {a}}}, 'box': {{'loss': {b}}}}}", ["cls/loss", "box/loss"]),
        (
            "2024-01-01 10:00:0{n} - train - INFO - epoch {n} loss {a}\n"
            "2024-01-01 10:00:0{n} - valid - INFO - epoch {n} loss {b}",
            ["train/loss", "eval/loss"],
        ),
    ],
)
def test_rare_wordings_keep_their_steps_and_names(line, names):
    text = "".join(line.format(n=n, a=falling(n), b=falling(n, 3)) + "\n" for n in range(1, 7))
    run = read_one(text, "run.log")
    assert {name: steps_of(run, name) for name in run.metrics} == {n: [*range(1, 7)] for n in names}
