"""What is taken a block at a time is what one line at a time gives."""

import json
import random

import numpy as np
import pytest

import logbridge
from helpers import curves, read_one, write
from logbridge._parsing.table_blocks import all_numbers, plain_cells
from logbridge._parsing.text.pairs import split_numbers
from logbridge._parsing.text.tokens import cut_lines

NUMBERS = "0 7 42 007 3.14 -1 +2 1e-05 .5 1,000 0:01:05 2024-01-02 nan -inf Infinity 1-2"
WORDS = "loss acc1 top-5 epoch Iter- lr 3D mAP@ of ms 损失 é \ud800 ٣"
PIECES = [*NUMBERS.split(), *WORDS.split(), *" ,:=/[]()%._-T"]


@pytest.mark.parametrize("seed", range(20))
def test_lines_are_cut_by_their_form_as_they_are_alone(seed):
    draw = random.Random(seed)
    lines = ["".join(draw.choices(PIECES, k=draw.randrange(12))) for _ in range(200)]
    lines += [line.translate(str.maketrans("0123456789", "9876543210")) for line in lines]
    parts = list(map(split_numbers, lines))
    outlines, tokens = cut_lines("\n".join(lines))
    assert outlines == ["\0".join(each[::2]) for each in parts]
    assert tokens == [token for each in parts for token in each[1::2]]


@pytest.mark.parametrize(
    "cell",
    ["0.1", "-0", "-0.0", "1e400", "1E-400", "007", ".5", "nan", " 2 ", "0.30000000000000004"],
)
def test_block_of_numbers_has_the_bits_that_float_gives(cell):
    numbers = all_numbers([f"1,{cell}", "2,3"], ",", 2)
    assert numbers.tobytes() == np.array([[1, float(cell)], [2, 3]]).tobytes()


@pytest.mark.parametrize(
    "lines", [["1,true", "2,3"], ["1,null", "2,3"], ["1,2,3", "4"], ["1,[2]", "3,4"]]
)
def test_other_json_is_no_block_of_numbers(lines):
    assert all_numbers(lines, ",", 2) is None


@pytest.mark.parametrize("seed", range(10))
def test_sparse_columns_hold_each_cell_on_its_row(seed):
    draw = random.Random(seed)
    cells = [""] * 40 + ["0.5", "é x", "7"]
    rows = [[str(row), *draw.choices(cells, k=30)] for row in range(50)]
    columns = plain_cells(list(map(",".join, rows)), ",", 31)
    assert not isinstance(columns[0], list)
    assert list(zip(*columns, strict=True)) == list(map(tuple, rows))


def test_long_sparse_table_gives_its_points():
    def line(step):
        return f"{step}{',' * (step % 200)},{step / 8}{',' * (199 - step % 200)}\n"

    header = "step," + ",".join(f"loss{n}" for n in range(200)) + "\n"
    run = read_one(header + "".join(map(line, range(6000))), "run.csv", names="original")
    assert curves(run) == {
        f"loss{n}": [(s, s / 8) for s in range(n, 6000, 200)] for n in range(200)
    }


@pytest.mark.parametrize("odd", [{"step": 15_000, "acc": 1}, {"loss": 1875.0, "step": 15_000}, {}])
def test_one_other_row_among_many_alike_keeps_its_keys(odd):
    rows = [odd if step == 15_000 else {"step": step, "loss": step / 8} for step in range(20_000)]
    found = curves(read_one("".join(json.dumps(row) + "\n" for row in rows), names="original"))
    for key in ("loss", "acc"):
        assert found.get(key, []) == [(row["step"], row[key]) for row in rows if key in row]


def test_training_among_much_prose_is_found_in_a_folder():
    draw = random.Random(0)
    prose = [f"{''.join(draw.choices('bdfgkmqxz', k=9))} {n}\n" for n in range(3000)]
    table = "n    psnr    mse\n" + "".join(
        f"{n}    {20 + n / 7:.2f}   {1 / n:.3f}\n" for n in range(1, 9)
    )
    write("p/words.txt", "train\n" + "".join(prose))
    write("p/job.txt", "train\n" + "".join(prose) + table)
    assert [source.path for source in logbridge.inspect("p").sources] == ["p/job.txt"]


@pytest.mark.parametrize("lines_of_prose", [0, 1000])
@pytest.mark.parametrize(
    "results", [("mse: 0.5", "mse: nan"), ("[1a523bc1c7] ppl=0.4183", "[9b46005e79] ppl=0.3850")]
)
def test_results_that_never_look_alike_are_found_in_a_folder(results, lines_of_prose):
    draw = random.Random(0)
    prose = "".join("".join(draw.choices("bdfgkmqxz", k=9)) + "\n" for _ in range(lines_of_prose))
    write("p/train.log", prose + "Epoch 1\n{}\nEpoch 2\n{}\n".format(*results))
    assert [run.points for run in logbridge.inspect("p").runs] == [2]
