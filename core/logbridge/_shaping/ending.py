"""How a training ended, by what its log says after the last point."""

from __future__ import annotations

import re
from collections.abc import Sequence

from logbridge import _vocabulary as words
from logbridge._run import Status

LINES_AFTER_A_CANCEL = 3
"""Slurm gives a job some seconds to stop, in which it may log a few more rows."""

_TRACEBACK = "Traceback (most recent call last)"
# Python goes on after these.
_SURVIVED = r"Exception ignored|Exception in thread|--- Logging error|Error in atexit"
_CHAINED = r"During handling of the above|The above exception was the direct cause"
_CANCELLED = r"\*\*\* (JOB|STEP) \S+ (?:ON \S+ )?CANCELLED AT \S+( DUE TO)?"
_OUT_OF_MEMORY = r"Detected \d+ oom[-_]kill event"
# As the shell reports a SIGKILL.
_KILLED = r"^Killed$|line \d+: +\d+ Killed "
CLUES = ("Killed", _TRACEBACK, "CANCELLED AT", "-kill event", "_kill event")


def ending(lines: Sequence[tuple[int, str]], last_point: int) -> tuple[Status, int] | None:
    """The status, and the line that tells it. `lines` may begin a few before `last_point`."""
    found: tuple[Status, int] | None = None
    before, is_survived = "", False
    for number, text in lines:
        cancel = re.search(_CANCELLED, text) if "CANCELLED" in text else None
        # When one task crashes, srun cancels the step of the others.
        if cancel and (cancel[1] == "JOB" or cancel[2] or not found):
            found = "killed", number
        elif number <= last_point and found and re.search(words.RESUMED, text):
            found = None
        elif number < last_point:
            pass
        elif _TRACEBACK in text:
            is_chained = bool(re.search(_CHAINED, before))
            is_survived = is_survived if is_chained else bool(re.search(_SURVIVED, before))
            found = found if found or is_survived else ("failed", number)
        elif re.search(_OUT_OF_MEMORY, text):
            found = found or ("failed", number)
        elif re.search(_KILLED, text):
            found = found or ("killed", number)
        elif found and text.strip() == "KeyboardInterrupt":
            found = "killed", found[1]
        elif found and found[0] == "failed" and re.search(words.TRAINING_IS_DONE, text):
            found = None
        before = text if text.strip() else before
    return found
