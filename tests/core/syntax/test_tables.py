import pytest

import logbridge
from helpers import curves, read_one, report_on

CLEAN = "step,loss,val_loss\n1000,0.75,\n2000,1.125,0.8\n3000,0.5,0.625\n"
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
HEADER, BODY = CLEAN.split("\n", 1)
MARKDOWN = "".join(
    f"| {line.replace(',', ' | ')} |\n" for line in [HEADER, "---,---:,:-:", *BODY.split()]
)
EXPECTED = {
    "train/loss": [(1000, 0.75), (2000, 1.125), (3000, 0.5)],
    "eval/loss": [(2000, 0.8), (3000, 0.625)],
}

SPELLINGS = {
    "clean": CLEAN,
    "decimal commas": GERMAN,
    "decimal commas and thousands points": GERMAN.replace("000;", ".000;"),
    "quoted decimal commas": "".join(
        '"' + line.replace(";", '","') + '"\n' for line in GERMAN.split()
    ),
    "thousands commas": CLEAN.replace(",", "\t").replace("000\t", ",000\t"),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces under a comment": "# " + CLEAN.replace(",\n", ",NA\n").replace(",", " "),
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "bare returns": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "padded": CLEAN.replace(",", " ,   "),
    "upper case": CLEAN.upper(),
    "empty rows": CLEAN.replace("\n", "\n\n,,\n"),
    "empty columns": CLEAN.replace("\n", ",,\n"),
    "title": "Results of run 7, second try\n\n" + CLEAN,
    "padded title": "Results,,\n,,\n" + CLEAN,
    "settings above": "seed,42\nmodel,tiny\n" + CLEAN,
    "comment": "# made by train.py, 3 GPUs, fp16\n" + CLEAN,
    "units": f"{HEADER}\n[count],[nats],[nats]\n{BODY}",
    "repeated header": CLEAN.replace("3000", f"{HEADER}\n3000"),
    "header above each row": "".join(f"{HEADER}\n{row}\n" for row in BODY.split()),
    "header in another order": CLEAN.replace(
        "3000,0.5,0.625", "step,val_loss,loss\n3000,0.625,0.5"
    ),
    "pandas index": "".join(
        f"{at - 1 if at else ''},{line}\n" for at, line in enumerate(CLEAN.split())
    ),
    "tensors": CLEAN.replace("0.75", "\"tensor(0.75, device='cuda:0')\""),
    "markdown": MARKDOWN,
    "markdown in a page": f"## Results\n\n{MARKDOWN}\n",
    "code fence": f"```csv\n{CLEAN}```\n",
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_table_as_people_save_it_gives_the_clean_run(spelling):
    assert curves(read_one(SPELLINGS[spelling], "run.csv")) == EXPECTED
    assert report_on(SPELLINGS[spelling], "run.csv").skipped_lines == 0


def test_windows_code_page_reads_with_encoding_and_the_warning_says_so():
    content = CLEAN.replace("val_loss", "Güte").encode("cp1252")
    assert "--encoding" in report_on(content, "run.csv").warnings[0]
    assert "Güte" in read_one(content, "run.csv", encoding="cp1252").metrics


def test_ambiguous_number_names_the_cause_and_the_option():
    table = "step;loss\n1;1,234\n2;1,125\n"
    with pytest.raises(
        logbridge.LogbridgeError, match=r"line 2: 1,234 is ambiguous.*-o csv.decimal=comma"
    ):
        read_one(table, "run.csv")
    for mark, first in (("comma", 1.234), ("point", 1234)):
        run = read_one(table, "run.csv", plugin_options={"csv.decimal": mark})
        assert run.metrics["train/loss"].values[0] == first


@pytest.mark.parametrize("row", ["1500,0.9,0.8,77", "1500,0.9", '1500,"0.9,0.8'])
def test_row_that_does_not_fit_is_never_shifted(row):
    table = CLEAN.replace("2000", f"{row}\n2000")
    assert curves(read_one(table, "run.csv")) == EXPECTED
    assert "line 3" in report_on(table, "run.csv").warnings[0]


def test_quoted_cell_may_hold_separators_and_lines():
    table = 'step,note,loss\n1,"a,\n""b""",0.5\n2,,0.25\n3,5" disk,0.125\n'
    assert curves(read_one(table, "run.csv")) == {"train/loss": [(1, 0.5), (2, 0.25), (3, 0.125)]}


def test_torn_last_value_is_not_imported():
    table = "step,loss\n1,0.9125\n2,0.8125\n3,0.7"
    assert read_one(table, "run.csv").metrics["train/loss"].steps.tolist() == [1, 2]
    assert "line 4" in report_on(table, "run.csv").warnings[0]


def test_columns_of_one_name_stay_apart():
    assert curves(read_one("step,loss,loss\n1,1,2\n2,3,4\n", "run.csv")) == {
        "train/loss": [(1, 1), (2, 3)],
        "loss_2": [(1, 2), (2, 4)],
    }


def test_long_table_keeps_lines_and_values_across_fast_and_slow_blocks():
    rows = [f"{step},{step / 7!r},{step % 3}" for step in range(40_000)]
    rows[25_000] = "oops"
    table = "step,loss,x\n" + "\n".join(rows) + "\n"
    loss = read_one(table, "run.csv").metrics["train/loss"]
    assert len(loss) == 39_999 and (loss.values == loss.steps / 7).all()
    assert "line 25002" in report_on(table, "run.csv").warnings[0]


def test_console_lines_with_commas_are_no_table():
    text = "".join(f"step 1,{n}00 | loss 2.{n}\n" for n in range(1, 5)) + "step 1,500 "
    assert read_one(text, "run.log").reader == "console"


def test_row_of_totals_is_skipped_and_named():
    table = "date,step,loss\n2024-03-01,1,0.5\n2024-03-02,2,0.25\nTotal,3,0.75\n"
    assert curves(read_one(table, "run.csv")) == {"train/loss": [(1, 0.5), (2, 0.25)]}
    assert "line 4" in report_on(table, "run.csv").warnings[0]


def test_named_table_with_no_header_is_read_with_a_doubt():
    table = "1,0.5\n2,0.25\n"
    assert curves(read_one(table, "run.csv")) == {
        "column_1": [(0, 1), (1, 2)],
        "column_2": [(0, 0.5), (1, 0.25)],
    }
    (doubt,) = report_on(table, "run.csv").doubts
    assert doubt.code == "unnamed"
    assert "no header" in doubt.message


def test_rows_stay_under_their_own_header():
    table = "step,loss\n1,0.5\nstep,loss,acc\n2,0.25,1\n3,0.125,2\n4,0.1,3\nepoch,f1\n1,0.7\n"
    found = curves(read_one(table, "run.csv"))
    assert found["train/loss"] == [(1, 0.5), (2, 0.25), (3, 0.125), (4, 0.1)]
    assert found["f1"] == [(4, 0.7)]


def test_table_wider_than_the_head_is_recognised():
    names = ",".join(f"layer_{n}/weight_norm" for n in range(7_000))
    assert (
        len(read_one(f"step,{names}\n1{',1' * 7_000}\n2{',2' * 7_000}\n", "run.csv").metrics)
        == 7_000
    )


@pytest.mark.parametrize("above", ["", "My run\n\n", "sep=,\n"])
def test_table_with_no_header_under_a_title_and_with_gaps(above):
    run = read_one(above + "1,3,\n2,2,4\n3,n/a,5\n4,1,6\n", "x.csv")
    assert curves(run) == {
        "column_2": [(1, 3), (2, 2), (4, 1)],
        "column_3": [(2, 4), (3, 5), (4, 6)],
    }


@pytest.mark.parametrize("title", ["Results", "Results of the second run"])
def test_numbers_between_spaces_under_a_title(title):
    run = read_one(f"{title}\n1 0.75 0.5\n2 0.5 0.25\n3 0.25 0.125\n", "x.txt")
    assert curves(run) == {
        "column_2": [(1, 0.75), (2, 0.5), (3, 0.25)],
        "column_3": [(1, 0.5), (2, 0.25), (3, 0.125)],
    }


def test_one_column_of_decimal_commas_is_no_two_columns():
    run = read_one("loss\r\n1\r\n0,75\r\n0,5\r\n0,25\r\n", "x.csv")
    assert curves(run) == {"train/loss": [(0, 1), (1, 0.75), (2, 0.5), (3, 0.25)]}


STEPS_OR_DECIMALS = "loss\n1,50\n2,40\n3,30\n4,20\n"


@pytest.mark.parametrize("text", [STEPS_OR_DECIMALS, "loss\n0,9\n10,7\n20,4"])
def test_decimal_commas_after_numbers_that_count_up_raise_a_doubt(text):
    (doubt,) = report_on(text, "x.csv").doubts
    assert (doubt.code, doubt.line) == ("unnamed", 1)
    assert "-o csv.decimal=comma or -o csv.columns=step,loss" in doubt.message


@pytest.mark.parametrize(
    ("option", "points"),
    [
        ({"csv.decimal": "comma"}, [(0, 1.5), (1, 2.4), (2, 3.3), (3, 4.2)]),
        ({"csv.columns": "step,loss"}, [(1, 50), (2, 40), (3, 30), (4, 20)]),
    ],
)
def test_either_option_settles_the_doubt_about_decimal_commas(option, points):
    run = read_one(STEPS_OR_DECIMALS, "x.csv", plugin_options=option, only_certain=True)
    assert curves(run) == {"train/loss": points}


@pytest.mark.parametrize("rows", ["4,2 3,3 2,4 1,5", "0,2 0,5 0,7 0,9", "12,5 40,1 71,3 80,2"])
def test_decimal_commas_after_numbers_that_do_not_count_raise_no_doubt(rows):
    assert not report_on("\n".join(["loss", *rows.split(), ""]), "x.csv").doubts


def test_last_row_with_no_line_end_is_whole_if_it_ends_in_a_whole_float():
    run = read_one("epoch,loss,acc\n1,0.912,0.875\n2,0.634,0.9375\n3,0.412,1.0", "a.csv")
    assert run.metrics["train/acc"].values.tolist() == [0.875, 0.9375, 1.0]


def test_table_of_two_rows_that_ends_in_a_traceback_is_read():
    crash = 'Traceback (most recent call last):\n  File "a.py", line 3, in f\nKeyError: 1\n'
    run = read_one(f"step,loss\n1,0.9\n2,0.7\n{crash}", "a.csv")
    assert run.metrics["train/loss"].values.tolist() == [0.9, 0.7]
