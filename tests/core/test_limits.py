"""Each limit gives its refusal in a process whose memory and CPU time are capped."""

import gzip
import json
import sys

import pytest

from helpers import cli, losses, write

ROW = '{"step": 1, "loss": 1}\n'
BOMB = "a0: &a0 [xxxxxxxxxx]\n" + "".join(
    f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12)
)


def capped(*arguments):
    def cap():
        import resource

        resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
        resource.setrlimit(resource.RLIMIT_CPU, (30, 30))

    how = {"preexec_fn": cap} if sys.platform == "linux" else {}
    done = cli("inspect", "--quiet", *arguments, env={"OPENBLAS_NUM_THREADS": "1"}, **how)
    assert "Traceback" not in done.stderr
    return done


@pytest.mark.parametrize(
    "start", [ROW * 2, "step,loss\n1,2\n2,3\n", "step=1 loss=2\nstep=2 loss=1\n"]
)
def test_line_of_256_mib(start):
    # A gigabyte of one line, in a small file.
    log = write("run.gz", gzip.compress(start.encode()) + gzip.compress(b"x" * 2**24) * 64)
    done = capped(log)
    assert done.returncode == 1 and "limit of 256 MiB" in done.stderr


@pytest.mark.parametrize("depth", [101, 100_000])
@pytest.mark.parametrize(("opening", "closing"), [('{"a":', "}"), ("[", "]")])
def test_nesting_100_deep(depth, opening, closing):
    done = capped(
        write("run.jsonl", f'{ROW * 2}{{"step": 2, "x": {opening * depth}1{closing * depth}}}\n')
    )
    assert done.returncode == 1 and "limit of 100 levels" in done.stderr


def test_nesting_just_below_the_limit_is_read():
    assert (
        capped(
            write("run.jsonl", ROW + '{"step": 2, "x": ' + '{"a":' * 98 + "1" + "}" * 99 + "\n")
        ).returncode
        == 0
    )


@pytest.mark.parametrize("long_form", [False, True])
def test_100000_metric_names(long_form):
    rows = ({"metric": f"m{n}", "value": 1} if long_form else {f"m{n}": 1} for n in range(100_001))
    done = capped(
        write(
            "run.jsonl", "".join(json.dumps({"step": n} | row) + "\n" for n, row in enumerate(rows))
        )
    )
    assert done.returncode == 1 and "100,000 metric names" in done.stderr


@pytest.mark.parametrize(
    ("content", "limit"),
    [
        (BOMB, "16 MiB"),
        ("a: " + "x" * 2**24, "16 MiB"),
        ("a: " + "[" * 5000, "100 levels"),
        ("a: &a [*a]", "100 levels"),
    ],
    ids=["aliases", "size", "depth", "cycle"],
)
def test_config_of_16_mib(content, limit):
    done = capped(write("run.jsonl", losses([1, 2])), "--config", write("settings.yaml", content))
    assert done.returncode == 2 and f"limit of {limit}" in done.stderr
