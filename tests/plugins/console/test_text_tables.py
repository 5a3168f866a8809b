"""Tables that a training prints, and tables with no header."""

import pytest

from helpers import curves, read_one, report_on


def read(text):
    return curves(read_one(text, "run.log", names="original"))


def test_names_of_several_words_stay_whole():
    text = """\
Starting the training
Epoch   Train Loss   Valid Loss   Top One Score
    1       0.9132       0.8421          0.5512
    2       0.6245       0.7013          0.6634
    3       0.4518       0.6552          0.7121
"""
    assert read(text) == {
        "Train Loss": [(1, 0.9132), (2, 0.6245), (3, 0.4518)],
        "Valid Loss": [(1, 0.8421), (2, 0.7013), (3, 0.6552)],
        "Top One Score": [(1, 0.5512), (2, 0.6634), (3, 0.7121)],
    }


def test_each_row_goes_by_the_header_above_it():
    text = "Starting the training\n" + "".join(
        f"  epoch      loss      zib\n  {n:5}    {1 / n:.4f}   {n / 8:.4f}\n"
        f"  precision    recall\n     {n / 16:.4f}    {n / 10:.4f}\n"
        for n in (1, 2, 3, 4)
    )
    assert read(text) == {
        "loss": [(1, 1), (2, 0.5), (3, 0.3333), (4, 0.25)],
        "zib": [(n, n / 8) for n in (1, 2, 3, 4)],
        "precision": [(n, n / 16) for n in (1, 2, 3, 4)],
        "recall": [(n, n / 10) for n in (1, 2, 3, 4)],
    }


def test_row_inside_a_bar_gives_its_last_frame_and_no_rate():
    def frame(epoch, done, loss):
        return (
            f"\r{f'{epoch}/4':>11}{'2.41G':>11}{loss:11.4f}{2 * loss:11.4f}{640:11}: "
            f"{50 * done:3}%|{'#' * 5 * done:10}| {done}/2 [00:0{done}<00:00,  3.{epoch}{done}it/s]"
        )

    text = "".join(
        "\n      Epoch    GPU_mem   box_loss   cls_loss       Size\n"
        f"{frame(n, 1, 9 - n)}{frame(n, 2, 1 - n / 8)}\n"
        "                 Class     Images      mAP50   mAP50-95: "
        f"100%|##########| 1/1 [00:00<00:00,  5.{n}1it/s]\n"
        f"                   all        128{n / 8:11.3f}{n / 16:11.4f}\n"
        for n in (1, 2, 3, 4)
    )
    found = read(text)
    assert found["box_loss"] == [(n, 1 - n / 8) for n in (1, 2, 3, 4)]
    assert found["cls_loss"] == [(n, 2 - n / 4) for n in (1, 2, 3, 4)]
    assert found["mAP50"] == [(n, n / 8) for n in (1, 2, 3, 4)]
    assert found["mAP50-95"] == [(n, n / 16) for n in (1, 2, 3, 4)]
    assert not any("it/s" in name for name in found)


def test_boxed_block_of_two_columns_is_one_step():
    rule = "-" * 29 + "\n"
    text = "".join(
        f"{rule}| AverageReturn | {n * n * 1.5:9} |\n| Iteration     | {n:9} |\n"
        f"| PolicyLoss    | {1 / 2**n:9} |\n{rule}"
        for n in range(4)
    )
    assert read(text) == {
        "AverageReturn": [(0, 0), (1, 1.5), (2, 6), (3, 13.5)],
        "PolicyLoss": [(0, 1), (1, 0.5), (2, 0.25), (3, 0.125)],
    }


def test_index_of_a_printed_data_frame_shifts_no_column():
    text = """\
History:
   epoch      loss   val_acc
0     10  0.913200  0.551200
1     20  0.624500  0.663400
2     30  0.451800  0.712100

[3 rows x 3 columns]
"""
    found = read(text)
    assert found["loss"] == [(10, 0.9132), (20, 0.6245), (30, 0.4518)]
    assert found["val_acc"] == [(10, 0.5512), (20, 0.6634), (30, 0.7121)]


BARE = "1,0.91,0.55\n2,0.62,0.66\n3,0.45,0.71\n"


def test_table_with_no_header_keeps_its_first_row_under_numbered_columns():
    found = curves(read_one(BARE, "run.csv"))
    assert [value for _, value in found["column_2"]] == [0.91, 0.62, 0.45]
    assert [value for _, value in found["column_3"]] == [0.55, 0.66, 0.71]
    assert "unnamed" in [doubt.code for doubt in report_on(BARE, "run.csv").doubts]


def test_columns_option_names_them_and_settles_the_doubt():
    options = {"plugin_options": {"csv.columns": "epoch,loss,val_acc"}}
    assert curves(read_one(BARE, "run.csv", **options)) == {
        "train/loss": [(1, 0.91), (2, 0.62), (3, 0.45)],
        "eval/acc": [(1, 0.55), (2, 0.66), (3, 0.71)],
    }
    assert report_on(BARE, "run.csv", **options).doubts == []


def test_single_column_takes_the_name_of_the_file():
    found = curves(read_one("0.91\n0.62\n0.45\n", "reward.csv", names="original"))
    assert found == {"reward": [(0, 0.91), (1, 0.62), (2, 0.45)]}


@pytest.mark.parametrize("remark", ["  \N{LEFTWARDS ARROW} best", " <- saved", " (new best)"])
def test_row_with_a_remark_after_it_is_read_as_the_others(remark):
    rows = (f"{n:6} | {1 / n:.4f} | {n}.5s{remark * (n % 3 == 1)}\n" for n in range(1, 9))
    run = read_one(" Epoch |   Loss | Time\n" + "".join(rows), "train.log")
    assert run.metrics["train/loss"].steps.tolist() == list(range(1, 9))
