import pytest

import logbridge
from helpers import curves, losses, read_one, report_on, write


def names(*keys, **options):
    return list(read_one([{"step": s} | dict.fromkeys(keys, s) for s in (1, 2)], **options).metrics)


@pytest.mark.parametrize(
    ("key", "name"),
    [
        ("training.loss", "train/loss"),
        ("VAL_LOSS", "eval/loss"),
        ("validation/F1", "eval/F1"),
        ("test acc@1", "test/acc@1"),
        ("Grad_Norm", "train/grad_norm"),
        ("lr", "train/learning_rate"),
        (" value_loss ", "value_loss"),
        ("trainable", "trainable"),
    ],
)
def test_normalized_names(key, name):
    assert names(key) == [name]
    assert names(key, names="original") == [key]


def test_two_keys_never_share_a_series_and_the_collision_is_reported():
    assert names("loss", "train/loss", "train_loss") == ["loss", "train/loss", "train_loss"]
    rows = [*losses([1]), {"step": 2, "train/loss": 5, "a/b": 1, "a": {"b": 2}}]
    assert list(read_one(rows).metrics) == ["train/loss", "train/loss_2", "a/b", "a/b_2"]
    assert len(report_on(rows).warnings) == 2


def test_names_are_given_before_filtering():
    assert names("loss", "train/loss", exclude="train/loss") == ["loss"]
    assert names("loss", "val_loss", "x", include=["*loss"], exclude=["val_*"]) == ["train/loss"]


def test_rename_takes_a_name_or_a_key_and_never_merges():
    assert names("loss", "x", rename={"loss": "a", "x": "b"}) == ["a", "b"]
    with pytest.raises(logbridge.LogbridgeError, match="one curve"):
        names("loss", "x", rename={"x": "train/loss"})


def test_split_field_separates_rows_but_a_schedule_stage_does_not():
    rows = [*losses([1], phase="warmup", x=1), *losses([2], phase="train", x=2)]
    assert curves(read_one([*rows, *losses([2], 3, phase="eval")])) == {
        "x": [(1, 1), (2, 2)],
        "train/loss": [(1, 1 / 2), (2, 1 / 3)],
        "eval/loss": [(2, 1)],
    }


def test_run_field_separates_runs():
    rows = [row for step in (1, 2) for n in (1, 2) for row in losses([step], n, run=f"r{n}")]
    runs = logbridge.read(write("all.jsonl", rows))
    assert {run.name: curves(run)["train/loss"][0] for run in runs} == {
        "all/r1": (1, 0.5),
        "all/r2": (1, 1),
    }


def test_what_is_no_metric_is_listed():
    rows = losses([1, 2], ok=True, note="x", shape=[1] * 33, lr="2e-05", none=None, percentage=5)
    assert list(read_one(rows).metrics) == ["train/loss", "train/learning_rate"]
    assert set(report_on(rows).left_out) == {
        "ok (boolean)",
        "note (text)",
        "shape (list)",
        "percentage (no metric)",
    }


@pytest.mark.parametrize(
    ("paths", "expected"),
    [
        (["lr0.1.jsonl.gz"], ["lr0.1"]),
        (["exp/checkpoint-500/trainer_state.json"], ["exp"]),
        (["exp/vis_data/scalars.json"], ["exp"]),
        (["logs/version_3/metrics.csv"], ["logs/version_3"]),
        (["a/x/run.jsonl", "b/x/run.jsonl", "c/other.jsonl"], ["a/x/run", "b/x/run", "other"]),
        (["a/run.jsonl", "a/run.txt"], ["run", "run.txt"]),
    ],
)
def test_run_names(paths, expected):
    runs = logbridge.read([write(path, losses([1, 2])) for path in paths])
    assert [run.name for run in runs] == expected


@pytest.mark.parametrize(
    ("field", "label"), [("split", "wiki"), ("phase", "dev"), ("set", "test_clean")]
)
def test_rows_of_another_split_never_land_on_the_training_curve(field, label):
    rows = [*losses([1, 3], **{field: "train"}), *losses([3], 4, **{field: label})]
    assert curves(read_one(rows)) == {
        "train/loss": [(1, 0.5), (3, 0.25)],
        f"{label}/loss": [(3, 1)],
    }


def test_rows_of_an_unknown_kind_that_displace_a_value_cost_a_warning():
    rows = [*losses(range(20), kind="sgd"), *losses([19], 9, kind="probe")]
    assert "different values at one step" in report_on(rows).warnings[0]
