"""`read` of real console logs, in one process: `python benchmarks/real.py LOG...`.

With epochix installed, its parser is timed on them too.
"""

import logging
import re
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from importlib.util import find_spec
from multiprocessing import get_context
from pathlib import Path

from harness import ROUNDS, show
from shapes import write_shape

import logbridge

Work = Callable[[Path], None]
PAIR = re.compile(r"([\w/]+):? (-?\d[\d.]*(?:e-?\d+)?)")


def loop(log: Path) -> None:
    with log.open(encoding="utf-8", errors="replace") as lines:
        for line in lines:
            with_values(line)


def with_values(line: str) -> None:
    try:  # noqa: SIM105 - `suppress` would slow the baseline
        {key: float(value) for key, value in PAIR.findall(line)}
    except ValueError:
        pass


def read(log: Path) -> None:
    with suppress(logbridge.LogbridgeError):
        logbridge.read(log)


def epochix(log: Path) -> None:
    """Its parser alone, with none of its store or server."""
    from epochix.parsers.base import ParserContext
    from epochix.parsers.registry import SNIFF_SAMPLE_LINES, detect_parser
    from epochix.pipeline import _clean_line

    lines = list(map(_clean_line, log.read_text("utf-8", "replace").split("\n")))
    parser, context = detect_parser(lines[:SNIFF_SAMPLE_LINES]), ParserContext(run_id="run")
    for context.seq, line in enumerate(lines):
        parser.parse_line(line, context)


def seconds(work: Work, log: Path) -> float:
    began = time.perf_counter()
    work(log)
    return time.perf_counter() - began


def one_round(works: list[Work], logs: list[Path]) -> dict[tuple[Work, Path], float]:
    """In a new process, which has loaded all code and has seen none of these logs."""
    logging.disable()
    with tempfile.TemporaryDirectory() as scratch:
        for shape in ("text_dated_epochs", "text_bars", "text_keras", "text_trainer"):
            log = write_shape(shape, Path(scratch, shape), 1000)
            for work in works:
                work(log)
    return {(work, log): seconds(work, log) for log in logs for work in works}


def main(logs: list[Path]) -> None:
    works = [read, loop, *([epochix] if find_spec("epochix") else [])]
    with get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        rounds = [pool.apply(one_round, (works, logs)) for _ in range(ROUNDS)]
    usual = {key: statistics.median(each[key] for each in rounds) for key in rounds[0]}
    large = [log for log in logs if log.stat().st_size > 100_000]
    ratios = sorted(((usual[read, log] / usual[loop, log], log) for log in large), reverse=True)
    for ratio, log in ratios[:5]:
        show(str(log)[-60:], f"{ratio:.1f}x ({usual[read, log]:.2f} s)", "<= 10x")
    if ratios:
        median = statistics.median(ratio for ratio, _ in ratios)
        show(f"the median of {len(ratios)} logs over 100 kB / loop", f"{median:.1f}x", "<= 3x")
    if epochix in works:
        ours, theirs = (sum(usual[work, log] for log in logs) for work in (read, epochix))
        show(f"all {len(logs)} logs / epochix", f"{ours / theirs:.2f}x ({ours:.2f} s)", "<= 1x")


if __name__ == "__main__":
    main([Path(each) for each in sys.argv[1:]])
