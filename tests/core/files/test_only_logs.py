import json
import random

import pytest

import logbridge
from helpers import cli, losses, write

draw = random.Random(0).random


def table(header, rows):
    return "\n".join([header, *(",".join(map(str, row)) for row in rows)]) + "\n"


NEAR_MISSES = {
    "comparison.csv": table("model,loss,accuracy", [(m, draw(), draw()) for m in "abcd"]),
    "cv.csv": table("fold,train_loss,val_loss", [(n, draw(), draw()) for n in range(5)]),
    "sweep.csv": table(
        "lr,width,val_loss", [(a, b, draw()) for a in (0.1, 0.01) for b in (8, 16, 32)]
    ),
    "scores.json": json.dumps({"accuracy": [0.8, 0.7, 0.9, 0.75, 0.8]}),
    "per_example.csv": table("index_of,pred,loss", [(n, n % 3, draw()) for n in range(50)]),
    "sensor.csv": table("step,temperature,pressure", [(n, 20 + n / 9, draw()) for n in range(50)]),
    "unix.csv": table("epoch,volts", [(1_700_000_000 + n, n) for n in range(50)]),
    "rollouts.jsonl": [{"episode": n, "seed": 9 + n, "reward": draw()} for n in range(50)],
    "trajectories.jsonl": [
        {"task_id": f"t{task}", "step": n, "action": f"click {n}", "reward": n // 3}
        for task in range(300)
        for n in range(4)
    ],
    "moves.jsonl": [{"step": n, "reward": draw()} for _ in range(50) for n in range(30)],
    "last_epochs.csv": table(
        "model,epochs,val_loss", [(m, 10 * n, draw()) for n, m in enumerate("abcd", 1)]
    ),
    "games.jsonl": [
        {"episode": e, "step": n, "reward": draw()} for e in range(50) for n in range(9)
    ],
    "losses.txt": "".join(f"{1 / n}\n" for n in range(1, 9)),
}
LOGS = {
    "just_begun.jsonl": losses([0, 1]),
    "flat.csv": table("epoch,accuracy", [(n, draw()) for n in range(30)]),
    "keras.json": json.dumps({"loss": [draw() for _ in range(30)], "val_loss": [draw()] * 30}),
    "odd_words.csv": table("generation,fitness", [(n, n + draw()) for n in range(30)]),
    "ppo.csv": table(
        "episode,reward,outcome", [(n, n + 9 * draw(), "wl"[n % 2]) for n in range(50)]
    ),
    "physics.csv": table("step,residual", [(n, 1 / n) for n in range(1, 30)]),
    "rewards.json": json.dumps([draw() for _ in range(200)]),
    "history.json": json.dumps({"ae": [1 / n for n in range(1, 20)]}),
}


@pytest.mark.parametrize("name", NEAR_MISSES)
def test_near_miss_is_passed_over_by_name_and_naming_it_forces_it_in(name):
    path = write(f"exp/data/{name}", NEAR_MISSES[name])
    write("exp/run.jsonl", losses([1, 2]))
    report = logbridge.inspect("exp")
    assert [run.name for run in report.runs] == ["run"]
    assert [(file.path, "name the file" in file.reason) for file in report.passed_over_files] == [
        (str(path), True)
    ]
    for paths in (["exp", path], [path, "exp"]):
        report = logbridge.inspect(paths)
        assert (len(report.runs) > 1, report.passed_over_files) == (True, [])


@pytest.mark.parametrize("name", LOGS)
def test_log_in_a_folder_is_taken(name):
    write(f"exp/{name}", LOGS[name])
    assert len(logbridge.read("exp")) == 1


def test_settings_and_prose_are_no_near_misses():
    write("exp/config.json", json.dumps({"lr": 0.1, "layers": [64, 32]}))
    write("exp/tokenizer.json", json.dumps({"vocab": {f"w{n}": n for n in range(20_000)}}))
    write("exp/README.md", "# A model\nIt has 3 layers.\n")
    assert logbridge.inspect("exp").passed_over_files == []


def test_report_names_near_misses_and_a_folder_of_them_fails():
    write("exp/cv.csv", NEAR_MISSES["cv.csv"])
    done = cli("import", "--to", "tensorboard", "exp")
    assert (done.returncode, "exp/cv.csv: its rows are of different" in done.stdout) == (1, True)
    (file,) = json.loads(cli("inspect", "--json", "exp").stdout)["passed_over_files"]
    assert file.keys() == {"path", "reason"}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("trainer_state.json", ""),
        ("trainer_state.json", '{\n  "best_metric": null,\n  "log_hist'),
        ("trainer_state.json", '{\n  "best_metric": null,\n  "log_history": [\n {"lo'),
        ("trainer_state.json", b"\0" * 9000),
        ("history.xlsx", b"PK\x03\x04\0xl/workbook.xml"),
        ("metrics.jsonl", b"\0" * 9000),
        ("history.parquet", b"PAR1\0"),
    ],
)
def test_file_of_a_known_format_that_cannot_be_read_fails_by_name(name, content):
    write("exp/good.jsonl", losses([1, 2]))
    path = write(f"exp/bad/{name}", content)
    report = logbridge.inspect("exp")
    assert [source.path for source in report.sources if source.error] == [str(path)]
    assert (report.ok, len(report.runs)) == (False, 1)


def test_console_log_of_numbers_with_no_word_of_training_is_named_and_a_server_log_is_not():
    write("exp/gan.log", "".join(f"upd#{n} D/G {1 / n:.3f}/{3 / n:.3f}\n" for n in range(1, 30)))
    request = "[17092854{0}.123] 10:00:{0}.250 10.0.0.{0} GET / HTTP/1.1\n"
    write("exp/web.log", "".join(map(request.format, range(10, 40))))
    report = logbridge.inspect("exp")
    assert not report.runs and [file.path for file in report.passed_over_files] == ["exp/gan.log"]
