"""Seeded random logs, whose right reading is known because the test printed them."""

import random
import re
from collections import Counter
from datetime import datetime, timedelta

import pytest

from helpers import as_csv, cli, curves, read_one, report_on, write

CHATTER = [
    "Saving checkpoint to out/model.pt",
    "UserWarning: this overload of add_ is deprecated",
    "/opt/lib/python3.10/site-packages/torch/optim/sgd.py:136: UserWarning: slow path",
    "Using 4 workers",
    "",
    "-" * 30,
]


def made_up_words(seeded, count):
    words = set()
    while len(words) < count:
        words.add("".join(seeded.choice("bdgjkvz") + seeded.choice("aiou") for _ in range(3)))
    return sorted(words)


def random_curve(seeded, length):
    """Values as they are printed: they fall or rise, with noise."""
    size, slope = seeded.choice([0.5, 3, 40]), seeded.choice([-0.6, 0.3])
    form = seeded.choice(["{:.4f}", "{:.6f}", "{:.3e}"])
    return [
        form.format(size * (at + 1) ** slope * seeded.uniform(0.8, 1.2)) for at in range(length)
    ]


def random_rows(seeded, keys):
    length, stride = seeded.randint(6, 40), seeded.choice([1, 1, 10, 250])
    first = seeded.choice([0, stride])
    columns = {key: random_curve(seeded, length) for key in keys}
    return [(first + at * stride, {k: columns[k][at] for k in keys}) for at in range(length)]


def pairs(values, link, separator):
    return separator.join(f"{key}{link}{value}" for key, value in values.items())


def clock(at):
    return datetime(2024, 3, 9, 23, 58) + timedelta(seconds=7 * at)


def each_row(line):
    """A layout of `line(step, values, row number, last step)` for each row."""
    return lambda rows: [line(*row, at, rows[-1][0]) for at, row in enumerate(rows)]


def plain(link, separator):
    return each_row(lambda step, values, *_: pairs({"step": step, **values}, link, separator))


def table(form, separator):
    def lines(rows):
        cells = [["step", *rows[0][1]], *([step, *values.values()] for step, values in rows)]
        header, first, *rest = [separator.join(map(form.format, row)) for row in cells]
        return [f"Starting the training\n{header}\n{first}", *rest]

    return lines


def bar(rows):
    total = rows[-1][0]
    frames = (
        f"\r{100 * step // total:3}%|{'#' * (10 * step // total):10}| {step}/{total} "
        f"[00:{at:02}<00:{len(rows) - at:02}, {3 + at % 7 / 9:.2f}it/s, {pairs(values, '=', ', ')}]"
        for at, (step, values) in enumerate(rows)
    )
    return ["".join(frames)]


LAYOUTS = {
    "colons": plain(": ", " "),
    "equals": plain("=", " "),
    "spaces": plain(" ", " "),
    "pipes": plain(" ", " | "),
    "commas": plain(": ", ", "),
    "spaced equals": plain(" = ", "; "),
    "tabs": plain(": ", "\t"),
    "step last": each_row(lambda s, v, *_: pairs({**v, "step": s}, "=", ", ")),
    "logging": each_row(
        lambda s, v, at, _: (
            f"{clock(at)},{at * 37 % 1000:03} - INFO - iter {s} {pairs(v, '=', ' ')}"
        )
    ),
    "glog": each_row(
        lambda s, v, at, _: (
            f"I{clock(at):%m%d %H:%M:%S.%f} 4711 train.py:88] step {s}: {pairs(v, ' ', ', ')}"
        )
    ),
    "bracketed counter": each_row(lambda s, v, _, last: f"[{s}/{last}] {pairs(v, ': ', ' ')}"),
    "dict": each_row(
        lambda s, v, *_: "metrics " + str({"step": s} | {k: float(x) for k, x in v.items()})
    ),
    "table": table("{:>12}", " "),
    "piped table": table("{:>12}", " | "),
    "bar": bar,
    "block": each_row(lambda s, v, *_: f"Epoch {s}\n" + pairs(v, ": ", "\n")),
}


def printed(seeded, layout, rows, chatter=CHATTER):
    lines = ["Namespace(batch_size=32, seed=7, momentum=0.9)", "Found 1200 files"]
    chatty = seeded.random() < 0.5
    for line in LAYOUTS[layout](rows):
        lines.append(line)
        if chatty and seeded.random() < 0.2:
            lines.append(seeded.choice(chatter))
    return "\n".join(lines) + "\n"


@pytest.mark.parametrize("known_word", [True, False], ids=["detected", "reader chosen"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_random_curves_come_back_at_their_steps(layout, known_word):
    for seed in range(6):
        seeded = random.Random(f"{layout} {seed}")
        keys = made_up_words(seeded, seeded.randint(1, 4)) + ["loss"] * known_word
        seeded.shuffle(keys)
        rows = random_rows(seeded, keys)
        text = printed(seeded, layout, rows)
        options = {"names": "original", "reader": None if known_word else "console"}
        expected = {key: [(step, float(values[key])) for step, values in rows] for key in keys}
        assert curves(read_one(text, "run.log", **options)) == expected, text
        if "table" not in layout:
            assert report_on(text, "run.log", **options).doubts == [], text


def training_rows(seeded, counters, evaluations):
    """Rows as a loop would log them, and the steps at which the two losses belong."""
    stride, batches = seeded.choice([1, 10, 50]), seeded.randint(5, 8)
    rows, expected = [], {"train/loss": [], "eval/loss": []}
    for epoch in range(1, seeded.randint(4, 7)):
        for batch in range(1, batches + 1):
            step = ((epoch - 1) * batches + batch) * stride
            place = {
                "step": {"step": step},
                "epoch and step": {"epoch": epoch, "step": step},
                "epoch and batch": {"epoch": epoch, "batch": batch * stride},
                "epoch alone": {"epoch": epoch},
            }[counters]
            if counters == "epoch alone":
                step = len(expected["train/loss"])
            rows.append(place | {"loss": round(seeded.uniform(1, 2) / epoch, 5)})
            expected["train/loss"].append((step, rows[-1]["loss"]))
        own = {"stated": place, "epoch": {"epoch": epoch}, "none": {}}[evaluations]
        rows.append(own | {"val_loss": round(seeded.uniform(2, 3) / epoch, 5)})
        expected["eval/loss"].append((step, rows[-1]["val_loss"]))
    return rows, expected


@pytest.mark.parametrize("evaluations", ["stated", "epoch", "none"])
@pytest.mark.parametrize("counters", ["step", "epoch and step", "epoch and batch", "epoch alone"])
def test_same_rows_give_the_same_run_as_text_json_lines_and_csv(counters, evaluations):
    for seed in range(8):
        seeded = random.Random(seed)
        rows, expected = training_rows(seeded, counters, evaluations)
        link, separator = seeded.choice([("=", " "), (": ", ", "), (" ", " | ")])
        text = "".join(pairs(row, link, separator) + "\n" for row in rows)
        as_json = curves(read_one(rows))
        assert {name: as_json[name] for name in expected} == expected, text
        assert curves(read_one(as_csv(rows), "run.csv")) == as_json, text
        assert curves(read_one(text, "run.log")) == as_json, text


# A date, a bar or a path has no one count of numbers, and a table's account starts at its header.
COUNTABLE = [layout for layout in LAYOUTS if not re.search("logging|glog|bar|table", layout)]
NUMBER = re.compile(r"(?<![\w.])\d+(?:\.\d+)?(?:e[-+]\d+)?")


def accounts(*paths):
    """{path: (total, {use: count})} as `inspect --explain` prints them."""
    done = cli("inspect", "--explain", "--apart", *paths, env={"COLUMNS": "500"})
    assert done.returncode == 0, done.stderr
    found = re.findall(r"(\d+) numbers in (\S+): (.*)", re.sub(r"(?<=\d),(?=\d)", "", done.stdout))
    return {
        path: (int(total), Counter({use: int(n) for n, use in re.findall(r"(\d+) (\w+)", uses)}))
        for total, path, uses in found
    }


def test_account_adds_up_to_the_numbers_in_the_file():
    expected = {}
    for seed in range(3):
        for at, layout in enumerate(COUNTABLE):
            seeded = random.Random(f"{layout} {seed}")
            keys = ["loss", *made_up_words(seeded, 2)]
            rows = random_rows(seeded, keys)
            text = printed(seeded, layout, rows, [line for line in CHATTER if ".py" not in line])
            write(path := f"{seed}-{at}.log", text)
            expected[path] = len(NUMBER.findall(text)), len(rows) * len(keys)
        rows, _ = training_rows(seeded, "step", "none")
        numbers = sum(map(len, rows))
        for path, content in {f"j{seed}.jsonl": rows, f"c{seed}.csv": as_csv(rows)}.items():
            write(path, content)
            expected[path] = numbers, len(rows)
    found = accounts(*expected)
    assert all(total == uses.total() for total, uses in found.values())
    assert {path: (total, uses["points"]) for path, (total, uses) in found.items()} == expected
