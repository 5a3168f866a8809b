import json
import math

import pytest

import logbridge
from helpers import curves, losses, read_one, report_on

CLEAN = [json.dumps(row) for row in losses([1, 3, 7])]
EXPECTED = {"train/loss": [(1, 0.5), (3, 0.25), (7, 0.125)]}
STATE = json.dumps({"global_step": 7, "log_history": losses([1, 3, 7]), "max_steps": 9}, indent=1)


@pytest.mark.parametrize(
    "text",
    [
        "".join(f"| {line} |\n" for line in CLEAN) + "|\n|",
        "```json\n" + "\n\n".join(CLEAN) + "\n```\n",
        ",\n".join(CLEAN),
        "".join(CLEAN),
        "\r".join(CLEAN),
        "[\n" + ",\n".join(CLEAN) + "\n]\n",
        "".join(json.dumps(row, indent=2) + "\n" for row in losses([1, 3, 7])),
    ],
)
def test_decorated_lines_give_the_same_run_with_nothing_skipped(text):
    assert curves(read_one(text)) == EXPECTED
    assert report_on(text).skipped_lines == 0


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_byte_order_marks(encoding):
    assert curves(read_one("\r\n".join(CLEAN).encode(encoding))) == EXPECTED


def test_torn_and_foreign_lines_are_skipped_by_number():
    text = (
        f'{CLEAN[0]}\nCUDA error\n{{"step": 2, "lo{CLEAN[1]}\n{CLEAN[2]}\n{{"step": 9, "loss": 0.'
    )
    assert curves(read_one(text)) == EXPECTED
    assert [warning.split(":")[0] for warning in report_on(text).warnings] == [
        f"skipped line {n}" for n in (2, 3, 5)
    ]
    with pytest.raises(logbridge.LogbridgeError, match="--strict: 3 lines"):
        read_one(text, strict=True)


def test_nan_and_infinities_are_data_and_null_is_absence():
    cells = ["NaN", "Infinity", "null", "-Infinity", "nan", "1e400", '"NaN"', str(10**400)]
    text = "".join(f'{{"step": {step}, "loss": {cell}}}\n' for step, cell in enumerate(cells))
    assert str(curves(read_one(text))["train/loss"]) == str(
        [
            (0, math.nan),
            (1, math.inf),
            (3, -math.inf),
            (4, math.nan),
            (5, math.inf),
            (6, math.nan),
            (7, math.inf),
        ]
    )


@pytest.mark.parametrize(
    "text",
    [
        f"Download file {{64 kB}}\n- Browser\n{STATE}\nFooter",
        f"{STATE}\n{STATE[:90]}",
        f"{STATE[:90]}\n{STATE}",
        "".join(f"| {line} |\n" for line in STATE.splitlines()),
        STATE.replace("  ", "\xa0\xa0"),
    ],
)
def test_document_copied_from_a_page(text):
    run = read_one(text)
    assert (curves(run), run.reader, run.config) == (EXPECTED, "trainer-state", {"max_steps": 9})


def test_document_cut_short_gives_its_whole_rows_with_a_warning():
    text = STATE[: STATE.index("0.125") + 3]
    assert curves(read_one(text)) == {"train/loss": EXPECTED["train/loss"][:2]}
    assert "cut short" in report_on(text).warnings[0]


def test_nan_on_every_line_leaves_texts_and_other_keys_alone():
    rows = [{"step": n, "loss": math.nan, "acc": 0.5} for n in range(5)]
    rows[2] |= {"loss": 1.5, "acc": math.nan}
    rows[4] |= {"loss": 2.5, "split": "a NaN b"}
    assert str(curves(read_one(rows))) == str(
        {
            "train/loss": [(0, math.nan), (1, math.nan), (2, 1.5), (3, math.nan)],
            "train/acc": [(0, 0.5), (1, 0.5), (2, math.nan), (3, 0.5)],
            "a NaN b/loss": [(4, 2.5)],
            "a NaN b/acc": [(4, 0.5)],
        }
    )


@pytest.mark.parametrize("cut", [0, 30])
def test_very_long_history_gives_every_row(cut):
    rows = [{"step": n, "loss": n / 4, "x": {"y": 1}, "note": "}," * 400} for n in range(21_000)]
    text = json.dumps({"log_history": rows, "max_steps": 9})
    run = read_one(text[: len(text) - cut], "trainer_state.json")
    assert curves(run)["train/loss"] == [(n, n / 4) for n in range(21_000 - bool(cut))]
    assert run.config == ({} if cut else {"max_steps": 9})
