import json
import math

import pytest

import logbridge
from helpers import actions, board, cli, curves, read_one, report_on, write

A, B, C = [3.0, 2.0, 1.5, 1.25], [3.5, 2.5, 2.25, 2.0], [4.0, 3.0, 2.5, 2.375]


def at(values, *steps):
    return list(zip(steps or range(len(values)), values, strict=True))


def history(loss, val=C):
    return {"loss": loss, "val_loss": val}


def expected(loss, val=C):
    return {"train/loss": at(loss), "eval/loss": at(val)}


def runs_of(data, name="x.json", **options):
    text = data if isinstance(data, str) else json.dumps(data, indent=1)
    return logbridge.read(write(name, text), logbridge.Options(**options))


def by_name(data, name="x.json"):
    """On one line, as `json.dump` writes it, and indented."""
    on_a_line, indented = (
        {run.name: curves(run) for run in runs_of(text, name)} for text in (json.dumps(data), data)
    )
    assert on_a_line == indented
    return indented


ADAM_AND_SGD = {
    "by model": {"adam": history(A), "sgd": history(B)},
    "deep": {
        "date": "today",
        "results": {"adam": {"history": history(A)}, "sgd": {"history": history(B)}},
    },
    "list": [{"optimizer": "adam", **history(A)}, {"optimizer": "sgd", **history(B)}],
    "inside each metric": {"loss": {"adam": A, "sgd": B}, "val_loss": {"adam": C, "sgd": C}},
    "inside each split": {
        "train": {"adam": {"loss": A}, "sgd": {"loss": B}},
        "val": {"adam": {"loss": C}, "sgd": {"loss": C}},
    },
    "rows": {
        name: [{"epoch": n, "loss": own[n], "val_loss": C[n]} for n in range(4)]
        for name, own in (("adam", A), ("sgd", B))
    },
    "a column": [
        {"epoch": n, "optimizer": name, "loss": own[n], "val_loss": C[n]}
        for n in range(4)
        for name, own in (("adam", A), ("sgd", B))
    ],
}


@pytest.mark.parametrize("layout", ADAM_AND_SGD)
def test_siblings_are_a_run_each(layout):
    assert by_name(ADAM_AND_SGD[layout]) == {"x/adam": expected(A), "x/sgd": expected(B)}


def test_folds_inside_a_metric_are_a_run_each():
    data = {"loss": [A, B], "val_loss": [C, C], "fold_scores": [0.5, 0.75]}
    assert by_name(data) == {"x/0": expected(A), "x/1": expected(B)}
    assert by_name({"fold_losses": [A, B]})["x/1"] == {"fold_losses": at(B)}


@pytest.mark.parametrize("keys", [("class_balanced", "plain"), ("train", "finetune")])
def test_runs_may_be_called_like_classes_or_splits(keys):
    found = by_name(dict(zip(keys, (history(A), history(B)), strict=True)))
    assert found == {f"x/{keys[0]}": expected(A), f"x/{keys[1]}": expected(B)}


def test_folds_of_tuples_and_trials_with_settings_are_a_run_each():
    folds = [[[10 * n, value] for n, value in enumerate(own)] for own in (A, B)]
    assert by_name({"loss": folds})["x/1"] == {"train/loss": at(B, 0, 10, 20, 30)}
    trials = [{"params": {"k": k}, "fitness": own} for k, own in enumerate((A, B))]
    assert list(by_name(trials).values()) == [{"fitness": at(A)}, {"fitness": at(B)}]


def test_siblings_nest_and_keep_the_settings_beside_them():
    data = {
        "data": "cifar",
        "cnn": {"lr": 0.1, "1": history(A), "2": history(B)},
        "mlp": {"lr": 0.2, "1": history(B) | {"config": {"width": 8}}},
    }
    assert {run.name: run.config for run in runs_of(data)} == {
        "x/cnn/1": {"data": "cifar", "lr": 0.1},
        "x/cnn/2": {"data": "cifar", "lr": 0.1},
        "x/mlp": {"data": "cifar", "lr": 0.2, "config.width": 8},
    }


def test_history_on_each_line_is_a_run_and_a_further_line_changes_no_other():
    lines = [{"params": {"lr": lr}, "history": history(own)} for lr, own in ((1, A), (2, B))]
    logbridge.import_logs(write("x.jsonl", lines[:1]), "tensorboard")
    report = logbridge.import_logs(write("x.jsonl", lines), "tensorboard")
    assert actions(report) == ["unchanged", "created"]
    assert board() == {"x": expected(A), "x.2": expected(B)}


ONE_RUN = {
    "splits": ({"train": {"loss": A}, "val": {"loss": C}}, expected(A)),
    "logs of splits": (
        {"train_log": [{"loss": v} for v in A], "val_log": [{"loss": v} for v in C]},
        expected(A),
    ),
    "a generator and its discriminator": (
        {"generator": {"loss": A}, "discriminator": {"loss": B}},
        {"generator/loss": at(A), "discriminator/loss": at(B)},
    ),
    "terms of a loss": (
        {"loss": A, "losses": {"box": B, "mask": C}},
        {"train/loss": at(A), "losses/box": at(B), "losses/mask": at(C)},
    ),
    "steps and values": (
        {
            "loss": {"steps": [5, 6, 7, 9], "values": A, "unit": "nats"},
            "val_loss": [{"step": 9, "value": 2}],
        },
        {"train/loss": at(A, 5, 6, 7, 9), "eval/loss": [(9, 2)]},
    ),
    "keyed by checkpoint": (
        {"checkpoint-1000": {"loss": 1.5}, "checkpoint-200": {"loss": 2.5}},
        {"train/loss": [(200, 2.5), (1000, 1.5)]},
    ),
    "keyed by step": (
        {"loss": {"10": 3.0, "20": 2.0}, "val_loss": {"20": 2.5}},
        {"train/loss": [(10, 3), (20, 2)], "eval/loss": [(20, 2.5)]},
    ),
    "each with its own counter": (
        {
            "val_steps": [2, 4],
            "episodes": [1, 2, 3, 4],
            "loss": A,
            "val_loss": [5.0, 4.0],
            "bleu_steps": [3, 6],
            "bleu": [0.25, 0.5],
        },
        {
            "train/loss": at(A, 1, 2, 3, 4),
            "eval/loss": [(2, 5), (4, 4)],
            "bleu": [(3, 0.25), (6, 0.5)],
        },
    ),
    "a counter of no usual name": (
        {"loss": A, "probe": {"saved": [100, 200, 300], "acc": [0.25, 0.5, 0.75]}},
        {"train/loss": at(A), "probe/acc": [(100, 0.25), (200, 0.5), (300, 0.75)]},
    ),
    "rows by step and rows by epoch": (
        {
            "train": [{"step": 10 * n, "loss": A[n]} for n in range(4)],
            "val": [{"epoch": 1, "loss": 2.5}, {"epoch": 2, "loss": 2.25}],
        },
        {"train/loss": at(A, 0, 10, 20, 30), "eval/loss": [(1, 2.5), (2, 2.25)]},
    ),
    "an epoch that the training rows place": (
        {
            "train": [{"step": 10 * n, "epoch": 1 + n // 2, "loss": A[n]} for n in range(4)],
            "val": [{"epoch": 1, "loss": 2.5}, {"epoch": 2, "loss": 2.25}],
        },
        {
            "train/loss": at(A, 0, 10, 20, 30),
            "train/epoch": at([1, 1, 2, 2], 0, 10, 20, 30),
            "eval/loss": [(10, 2.5), (30, 2.25)],
        },
    ),
    "batches in epochs": (
        {"batch_loss": [A, [1.0, 0.75, 0.5], [0.25] * 2]},
        {"batch_loss": at([*A, 1, 0.75, 0.5, 0.25, 0.25])},
    ),
    "batches in two epochs": (
        {"loss": [A, [1.0, 0.75, 0.5, 0.25]]},
        {"train/loss": at([*A, 1, 0.75, 0.5, 0.25])},
    ),
    "stated steps beside a counter": (
        {"epoch": [1, 2], "loss": [[10, 0.5], [20, 0.25]]},
        {"train/loss": [(10, 0.5), (20, 0.25)]},
    ),
    "a list for each epoch": (
        {"loss": A, "dice": [[n / 8, n / 4] for n in range(4)]},
        {
            "train/loss": at(A),
            "dice/0": at([0, 0.125, 0.25, 0.375]),
            "dice/1": at([0, 0.25, 0.5, 0.75]),
        },
    ),
    "terms of a loss that has no curve of its own": (
        {"loss": {"total": A, "kl": B}},
        {"loss/total": at(A), "loss/kl": at(B)},
    ),
    "heads of one model": (
        {"train_metrics": {"a": {"loss": A}, "b": {"loss": B, "f1": C, "auc": C}}},
        {"a/loss": at(A), "b/loss": at(B), "b/f1": at(C), "b/auc": at(C)},
    ),
    "layers, some levels down": (
        {"loss": A + B, "grads": {"body": {"c1": {"norm": B + C}, "c2": {"norm": C + A}}}},
        {"train/loss": at(A + B), "grads/body/c1/norm": at(B + C), "grads/body/c2/norm": at(C + A)},
    ),
    "steps with their records": (
        [[10 * n, {"loss": A[n]}] for n in range(4)],
        {"train/loss": at(A, 0, 10, 20, 30)},
    ),
    "a mean of predictions, and a histogram": (
        {"loss": A, "mean_prediction": B, "h": {"bins": [*range(11)], "counts": [*range(10)]}},
        {"train/loss": at(A), "mean_prediction": at(B)},
    ),
    "splits inside a metric": ({"loss": {"train": A, "val": C}}, expected(A)),
    "a curve for each class": (
        {"loss": A + A, "class_iou": {"road": [*range(8)], "car": [*range(1, 9)]}},
        {"train/loss": at(A + A), "class_iou/road": at(range(8)), "class_iou/car": at(range(1, 9))},
    ),
    "evaluations that name their checkpoint": (
        {"loss": A, "scores": [{"step": n, "chrf": n / 4, "file": f"c{n}.pt"} for n in (1, 3)]},
        {"train/loss": at(A), "scores/chrf": [(1, 0.25), (3, 0.75)]},
    ),
    "widths that are as many as the epochs": (
        {"loss": A, "model": {"widths": [16, 32, 64, 128]}},
        {"train/loss": at(A)},
    ),
    "a header row": ([["step", "loss"], [5, 3.0], [6, 2.0]], {"train/loss": [(5, 3), (6, 2)]}),
}


@pytest.mark.parametrize("layout", ONE_RUN)
def test_one_run_with_each_curve_at_its_own_counter(layout):
    data, wanted = ONE_RUN[layout]
    assert by_name(data) == {"x": wanted}


def test_counter_above_the_siblings_counts_each_and_can_be_named():
    data = {"episodes": [0, 20, 40, 60], "ppo": {"reward": A}, "dqn": {"reward": B}}
    for options in ({}, {"step_key": "episodes"}):
        assert [curves(run)["reward"][-1] for run in runs_of(data, **options)] == [
            (60, 1.25),
            (60, 2),
        ]


@pytest.mark.parametrize("indent", [None, 2])
def test_bare_list_takes_the_name_of_its_file(indent):
    run = read_one(json.dumps([*A, math.nan], indent=indent), "val_loss.json")
    assert (run.reader, str(curves(run))) == ("json", str({"eval/loss": at([*A, math.nan])}))
    plotted = {"x": [0, 1, 2, 3], "y": A}
    assert by_name(plotted, "val_loss.json") == {"val_loss": {"eval/loss": at(A)}}
    assert by_name({"train": A, "val": C}, "losses.json") == {"losses": expected(A)}


def test_tuples_without_names_raise_a_doubt():
    text = json.dumps([[100 * n, A[n], C[n]] for n in range(4)])
    assert curves(read_one(text, "x.json"))["column_3"] == at(C, 0, 100, 200, 300)
    assert [doubt.code for doubt in report_on(text, "x.json").doubts] == ["unnamed"]


def test_what_is_no_curve_is_accounted_for_by_path():
    test = {
        "predictions": [0.5, 0.25, 0.75, 0.125],
        "labels": [1, 0, 1, 0],
        "confusion_matrix": [[5, 1], [7, 9]],
        "per_class": {"f1": [n / 16 for n in (9, 2, 14, 5, 11, 3, 12, 7, 8)]},
        "roc": {"fpr": [n / 8 for n in range(9)], "tpr": [n / 8 for n in range(9)]},
    }
    text = json.dumps({"history": history(A), "test": test, "layers": [64, 32]})
    run, report = read_one(text, "x.json"), report_on(text, "x.json")
    assert (curves(run), run.config, report.doubts) == (expected(A), {"layers": [64, 32]}, [])
    assert report.left_out == {
        "test/predictions (no curve)": 4,
        "test/labels (no curve)": 4,
        "test/confusion_matrix (no curve)": 4,
        "test/per_class/f1 (no curve)": 9,
        "test/roc/fpr (no curve)": 9,
        "test/roc/tpr (no curve)": 9,
    }
    assert (
        "49 numbers in x.json: 8 points, 2 settings, 39 not read"
        in cli("inspect", "--explain", "x.json").stdout
    )


@pytest.mark.parametrize(
    "data",
    [["a", "b", "c"], {"note": "loss 1\nloss 2", "a": {"loss": 1}, "b": {"loss": 2}}, [[], []]],
)
def test_valid_json_is_never_read_as_a_table_or_as_console_text(data):
    report = report_on(json.dumps(data, indent=2), "x.json")
    assert (report.reader, "not a training log" in report.error) == (None, True)


def test_printed_lines_inside_json_are_console_text():
    lines = [f"epoch {n} loss {A[n]}" for n in range(4)]
    assert curves(read_one(json.dumps(lines, indent=2), "x.json")) == {"train/loss": at(A)}


def test_console_text_that_opens_with_json_settings_is_console_text():
    text = json.dumps({"sizes": [0.5 * n for n in range(20)]}) + "\n"
    text += "".join(f"step {n} loss {1 / n}\n" for n in range(1, 6000))
    assert len(read_one(text, "x.out").metrics["train/loss"]) == 5999


def test_curves_past_the_head_of_a_long_document():
    data = {"predictions": list(range(50_000)), "history": history(A)}
    assert by_name(data) == {"x": expected(A)}


def test_history_with_two_counters_appends_as_it_grows():
    def state(epochs):
        return json.dumps({
            "steps": [10 * n for n in range(1, 2 * epochs + 1)], "loss": (A + B)[: 2 * epochs],
            "val_steps": [20 * n for n in range(1, epochs + 1)], "val_loss": C[:epochs],
        })  # fmt: skip

    logbridge.import_logs(write("x.json", state(2)), "tensorboard")
    assert actions(logbridge.import_logs(write("x.json", state(3)), "tensorboard")) == ["appended"]
    assert board()["x"]["eval/loss"] == at(C[:3], 20, 40, 60)


def test_step_value_and_time_a_level_down():
    rows = [
        {"name": name, "data": {"step": n, "value": own[n], "timestamp": f"2024-01-01T00:00:0{n}Z"}}
        for n in range(4)
        for name, own in (("loss", A), ("val_loss", C))
    ]
    run = read_one(rows)
    assert (curves(run), run.end - run.start) == (expected(A), 3)


def test_rows_inside_the_row_of_their_epoch():
    rows = [
        {
            "epoch": e,
            "val_loss": C[e],
            "batches": [{"step": 2 * e + n, "loss": A[2 * e + n]} for n in (0, 1)],
        }
        for e in (0, 1)
    ]
    found = curves(read_one(rows))
    assert (found["train/loss"], found["eval/loss"]) == (at(A), at(C[:2], 1, 3))


@pytest.mark.parametrize(
    ("cell", "names"),
    [
        (lambda n: [n, 2 * n], ["x/0", "x/1"]),
        (lambda n: [n], ["x"]),
        (lambda n: f"[{n} {2 * n}]", ["x/0", "x/1"]),
        (lambda n: [{"id": 0, "q": n}, {"id": 1, "q": 2 * n}], ["x/0/q", "x/1/q"]),
        (
            lambda n: [{"name": "cat", "iou": n}, {"name": "dog", "iou": 2 * n}],
            ["x/cat/iou", "x/dog/iou"],
        ),
        (lambda n: f"tf.Tensor({n}, shape=(), dtype=float32)", ["x"]),
        (lambda n: f"<tf.Tensor: shape=(), dtype=float32, numpy={n}>", ["x"]),
    ],
)
def test_list_in_each_row_gives_a_metric_an_item(cell, names):
    found = curves(read_one([{"step": n, "x": cell(n + 0.5)} for n in range(3)]))
    assert found == {
        name: [(n, k * (n + 0.5)) for n in range(3)] for k, name in enumerate(names, 1)
    }


@pytest.mark.parametrize("length", [lambda n: 33, lambda n: 1 + n])
def test_long_or_uneven_lists_in_rows_are_left_out_with_a_doubt(length):
    rows = [{"step": n, "loss": 1, "x": [0.5] * length(n)} for n in range(3)]
    report = report_on(rows)
    assert [metric.name for metric in report.runs[0].metrics] == ["train/loss"]
    assert (report.left_out, report.doubts[0].code) == ({"x (list)": 3}, "unread")


def test_null_in_a_list_keeps_its_position():
    assert by_name({"loss": [None, 2.0, None, 1.0]}) == {"x": {"train/loss": [(1, 2), (3, 1)]}}


@pytest.mark.parametrize(
    "sets", [("train", "holdout"), ("validation_0", "validation_1"), ("training", "valid_1")]
)
def test_results_by_data_set_are_one_run(sets):
    (found,) = by_name({sets[0]: {"rmse": A}, sets[1]: {"rmse": B}}).values()
    assert list(found.values()) == [at(A), at(B)]


@pytest.mark.parametrize("beside", [{}, {"seed": 1}])
def test_as_many_short_histories_as_epochs_are_not_turned_on_their_side(beside):
    folds = [[value + shift for value in A] for shift in (0.5, 0, 0.75, 0.25, 1)]
    for data in ([{"loss": fold, **beside} for fold in folds], {"loss": folds}):
        assert [found["train/loss"] for found in by_name(data).values()] == list(map(at, folds))


@pytest.mark.parametrize("epochs", [2, 4])
def test_history_that_is_appended_whole_after_each_epoch_is_one_run(epochs):
    rows = [{"epoch": n, "loss": A[:n]} for n in range(1, epochs + 1)]
    assert curves(read_one(rows)) == {"train/loss": at(A[:epochs])}


def test_sibling_with_no_curves_lends_no_settings():
    data = {"a": {"lr": 1, "loss": A}, "b": {"lr": 2, "error": "oom"}, "c": {"lr": 3, "loss": B}}
    assert [run.config for run in runs_of(data)] == [{"lr": 1}, {"lr": 3}]


def test_list_of_a_charts_series_is_one_run():
    series = [{"name": name, "x": [1, 2, 3, 4], "y": own} for name, own in history(A).items()]
    assert by_name(series) == {
        "x": {"train/loss": at(A, 1, 2, 3, 4), "eval/loss": at(C, 1, 2, 3, 4)}
    }


def test_sibling_with_one_point_so_far_is_a_run():
    found = by_name({"a": history(A), "b": history(B[:1], C[:1])})
    assert found == {"x/a": expected(A), "x/b": expected(B[:1], C[:1])}


def test_batches_in_the_line_of_their_epoch_are_one_curve():
    rows = [{"epoch": n, "batch_losses": own, "val_loss": n} for n, own in ((1, B), (2, A))]
    assert curves(read_one(rows)) == {"batch_losses": at(B + A), "eval/loss": [(1, 1), (2, 2)]}


def test_lists_of_a_loss_with_nothing_to_count_them_raise_a_doubt():
    text = json.dumps({"loss": [[n / 2, value] for n, value in enumerate(A, 1)]})
    assert [doubt.code for doubt in report_on(text, "x.json").doubts] == ["unnamed"]


def alternatives_of(data, **options):
    report = report_on(json.dumps(data), "x.json", **options)
    return {" ".join(each.fix): each.description for each in report.alternatives}


def test_siblings_that_are_runs_may_be_read_as_one():
    data = ADAM_AND_SGD["by model"]
    assert alternatives_of(data) == {"--run-key none": "1 run, with its keys in the metrics' names"}
    (run,) = runs_of(data, run_key=["none"])
    assert (curves(run)["adam/loss"], curves(run)["sgd/loss"]) == (at(A), at(B))


@pytest.mark.parametrize(
    "data",
    [{"dense": A, "sparse": B}, {"train": {"rmse": A}, "holdout": {"rmse": B}}],
)
def test_siblings_that_are_one_run_may_be_read_as_several(data):
    first, second = data
    assert len(runs_of(data)) == 1
    offered = alternatives_of(data)[f"--run-key {first}"]
    assert offered == f'2 runs, by its keys: "{first}", "{second}"'
    found = {run.name: [*curves(run).values()] for run in runs_of(data, run_key=[first])}
    assert found == {f"x/{first}": [at(A)], f"x/{second}": [at(B)]}


def test_run_key_makes_runs_of_lists_that_alone_would_make_none():
    data = {"loss": A + B, "norms": {"first": B + C, "second": C + A}}
    assert [run.name for run in runs_of(data, run_key=["first"])] == ["x", "x/first", "x/second"]


def test_metrics_and_splits_are_not_offered_as_runs():
    for data in (history(A), ONE_RUN["splits"][0]):
        assert alternatives_of(data) == {}


def test_run_key_may_name_the_field_of_a_list_of_trainings_but_no_absent_one():
    data = ADAM_AND_SGD["list"]
    assert [run.name for run in runs_of(data, run_key=["optimizer"])] == ["x/adam", "x/sgd"]
    with pytest.raises(logbridge.LogbridgeError, match='no field "seed"'):
        runs_of(data, run_key=["seed"])


def test_lists_with_no_sign_of_training_make_no_runs_beside_real_ones():
    probes = {"profiles": [[scale * n / 7 for n in range(40)] for scale in (1, 2, 3)]}
    report = report_on(json.dumps({**ADAM_AND_SGD["by model"], "probes": probes}), "x.json")
    assert [run.name for run in report.runs] == ["x/adam", "x/sgd"]
    assert sum(report.left_out.values()) == 120


def test_evaluations_inside_a_run_of_rewards_are_no_runs():
    tried = {"greedy": {"rewards": B}, "sampled": {"rewards": C}}
    assert list(by_name({"rewards": A * 3, "policies": tried})) == ["x"]


def test_records_of_final_results_are_read_only_if_their_file_is_named():
    rows = [{"final_train_loss": n / 8, "final_val_loss": n / 4} for n in (3, 1, 4, 1, 5, 2)]
    path = write("sweep/training_results.json", json.dumps(rows, indent=1))
    assert (len(logbridge.inspect("sweep").runs), len(logbridge.inspect(path).runs)) == (0, 1)


@pytest.mark.parametrize("steps", [(1, 2), (3, 4)])
def test_lists_of_rows_are_one_run_if_their_steps_go_on(steps):
    lists = [[{"step": n, "loss": 5.0 - n} for n in own] for own in ((1, 2), steps)]
    assert list(by_name(lists)) == (["x"] if steps == (3, 4) else ["x/0", "x/1"])
