"""Counts, lists and links as the reports word them."""

import os
import shlex
import subprocess
from collections.abc import Sequence


def listed(names: list[str], most: int) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def link(url: str | None, run_id: str | None, name: str, *, before_id: str = "") -> str:
    """An id that is the run's name says nothing new."""
    return url or (before_id + run_id if run_id and not run_id.endswith(name) else "")


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def typed(words: Sequence[str]) -> str:
    """As this system's command line takes them."""
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)


def passed_over_as(reason: str) -> str:
    """The reasons are keys in `--json`, so a clearer wording is for people alone."""
    return "not recognised as training" if reason == "no logs" else reason
