import json
import math
import os
import subprocess
import sys

import pytest

from helpers import LOGBRIDGE, board, cli, losses, write

ESCAPE = "\x1b[31m[bold]x\x1b]0;title\x07"
SLOW = """
import time, logbridge
class Slow(logbridge.Reader):
    name = "slow"
    def detect(self, source): return True
    def read(self, source):
        time.sleep(0.6)
        yield logbridge.Row(1, {"loss": 1})
@logbridge.hookimpl
def logbridge_readers(): return [Slow()]
"""


def test_import_reports_the_run_and_how_to_view_it():
    done = cli(
        "import", "--to", "tensorboard", write("run.jsonl", losses([1, 3]) + losses([3], 1.0005))
    )
    assert (done.returncode, done.stderr) == (0, "")
    for said in (
        "read as jsonl",
        "1 metric, 2 points, steps 1 to 3",
        "1 point superseded",
        "loss -> train/loss",
        "tensorboard --logdir tb_logs",
        "?tagFilter=loss",
    ):
        assert said in done.stdout


def test_each_bad_file_gets_one_line_and_the_others_are_imported():
    bad = {
        "empty.jsonl": "empty",
        "model.dat": "binary",
        "notes.txt": "not a training log",
        "gone.jsonl": "no such file",
    }
    write("empty.jsonl", "")
    write("model.dat", bytes(range(256)))
    write("notes.txt", "Try 3 seeds.\n")
    done = cli("import", "--to", "tensorboard", *bad, write("run.jsonl", losses([1, 2])))
    assert done.returncode == 1 and list(board()) == ["run"]
    lines = sorted(done.stderr.splitlines())
    assert len(lines) == 4
    assert all(
        name in line and bad[name] in line for name, line in zip(sorted(bad), lines, strict=True)
    )


@pytest.mark.parametrize(
    "flags",
    [
        "--to nowhere",
        "--reader nope",
        "--tz Mars/Base",
        "--start-time soon",
        "--encoding klingon",
        "--on-restart maybe",
        "--rename loss",
        "--step-scale 0",
        "-o csv.nope=1",
        "--plugin absent.py",
        "--config absent.yaml",
        "--name one other.jsonl",
        "--follow --dry-run",
    ],
)
def test_wrong_usage_is_one_line_and_exit_2(flags):
    done = cli("import", "--to", "tensorboard", *flags.split(), write("run.jsonl", losses([1, 2])))
    assert (done.returncode, len(done.stderr.splitlines())) == (2, 1)
    assert not os.path.exists("tb_logs")


def test_dry_run_and_strict_write_nothing():
    log = write("run.jsonl", json.dumps(losses([1])[0]) + "\n{")
    assert (
        "would be created"
        in cli("import", "--to", "tensorboard", "--to", "csv", "--dry-run", log).stdout
    )
    assert cli("import", "--to", "tensorboard", "--strict", log).returncode == 1
    assert os.listdir() == ["run.jsonl"]


def test_json_is_strict_and_quiet_is_silent():
    log = write("run.jsonl", [*losses([1]), {"step": 2, "loss": math.nan}])
    report = json.loads(
        cli("import", "--to", "csv", "--json", log).stdout, parse_constant=pytest.fail
    )
    (run,) = report["sources"][0]["runs"]
    assert (report["schema"], run["metrics"][0]["last"], run["outcomes"][0]["action"]) == (
        1,
        "nan",
        "created",
    )
    done = cli("import", "--to", "csv", "--quiet", log)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def test_inspect_shows_figures_and_a_sparkline_and_explains_its_guesses():
    shown = cli("inspect", write("run.jsonl", losses([0, 1, 3]))).stdout
    assert "train/loss loss 3 0..3 0.25 0.25 1 █▃▁" in " ".join(shown.split())
    assert "guess:" not in shown
    shown = cli("inspect", "--explain", "run.jsonl").stdout
    assert "--step-key overrides" in shown and "--reader overrides" in shown


def test_plot_draws_the_curve_and_names_the_choices():
    log = write("run.jsonl", losses(range(50)))
    lines = cli(
        "inspect", "--plot", "loss", log, env={"PYTHONIOENCODING": "ascii", "COLUMNS": "40"}
    ).stdout.splitlines()
    assert lines[1].startswith("   1 |⠁") and lines[-3].endswith("⣀")
    assert max(map(len, lines)) <= 40
    assert "choose from train/loss" in cli("inspect", "--plot", "nope", log).stderr


def test_explain_marks_the_value_and_shows_unused_lines():
    text = "using 4 workers\n" + "".join(f"step={n} loss={1 / n} acc=0.5\n" for n in (2, 4, 8, 16))
    shown = cli("inspect", "--explain", write("train.out", text)).stdout
    assert "line 2: step=2 loss=>>0.5<< acc=0.5" in shown and "acc=>>0.5<<" in shown
    assert "line 1: using 4 workers" in shown


@pytest.mark.parametrize(
    "command", [["inspect"], ["inspect", "--explain"], ["import", "--to", "tensorboard"]]
)
def test_log_text_stays_text_on_a_narrow_ascii_console(command):
    log = write("run.jsonl", losses([1, 2], **{f"val_{ESCAPE}损失": 1}))
    done = cli(*command, log, "--name", ESCAPE, env={"PYTHONIOENCODING": "ascii", "COLUMNS": "20"})
    assert done.returncode == 0 and "\x1b" not in done.stdout + done.stderr
    assert r"\x1b[31m[bold]x" in done.stdout


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
@pytest.mark.parametrize("no_color", ["", "1"])
def test_terminal_gets_a_progress_bar_and_colour_unless_told(no_color):
    arguments = [
        "import",
        "--to",
        "csv",
        "--plugin",
        write("slow.py", SLOW),
        write("a", "x"),
        write("b", "x"),
    ]
    ours, theirs = os.openpty()
    env = os.environ | {"TERM": "xterm", "NO_COLOR": no_color}
    subprocess.run([*LOGBRIDGE, *arguments], stdout=theirs, stderr=theirs, env=env, check=True)
    os.set_blocking(ours, False)
    shown = ""
    while "csv: " not in shown:
        shown += os.read(ours, 2**16).decode(errors="replace")
    assert "log 2 of 2" in shown and ("\x1b[32m" in shown) != bool(no_color)
    assert cli(*arguments).stderr == ""


def test_small_import_loads_no_heavy_library():
    code = "import sys, logbridge; logbridge.import_logs('run.jsonl', 'tensorboard')"
    code += "; print(*sys.modules)"
    write("run.jsonl", losses([1, 2]))
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout.split()
    assert not {
        "mlflow",
        "wandb",
        "pandas",
        "torch",
        "tensorflow",
        "fsspec",
        "yaml",
        "pyarrow",
    } & set(loaded)
