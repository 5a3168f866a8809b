"""How a training ended, by what its log says after the last point."""

from __future__ import annotations

import re
from collections.abc import Sequence

from logbridge import _vocabulary as words
from logbridge._model import Status

LINES_BEFORE_THE_LAST_POINT = 300
"""The message that ends a traceback may itself pass for a point, as `step 9: loss=nan` does."""
CLUES = (
    "Traceback",
    "CANCELLED",
    "illed",
    "Terminated",
    "KeyboardInterrupt",
    "kill event",
    "Segmentation",
    "core dump",
    "srun: error",
)

# Slurm gives a job some seconds to stop, in which it may log a few more rows.
_LINES_AFTER_A_CANCEL = 3
_TRACEBACK = "Traceback (most recent call last)"
# Python goes on after these.
_SURVIVED = r"Exception ignored|Exception in thread|--- Logging error|Error in atexit"
_CHAINED = r"During handling of the above|The above exception was the direct cause"
_CANCELLED = r"\*\*\* (JOB|STEP) \S+ (?:ON \S+ )?CANCELLED AT \S+( DUE TO)?"
_OUT_OF_MEMORY = (
    r"Detected \d+ oom[-_]kill event|srun: error: .{0,200}Out Of Memory|exceeded memory limit \("
)
_CRASHED = (
    r"Segmentation fault|\(core dumped\)"
    r"|srun: error: .{0,200}Exited with exit code"
)
# As the shell, Slurm, PBS, LSF and Lightning report a signal.
_KILLED = (
    r"(?:^|srun: error: .{0,200})(?:Killed|Terminated)$|line \d+: +\d+ (?:Killed|Terminated) "
    r"|^(?:=>> PBS|TERM_[A-Z]+): job killed|^Detected KeyboardInterrupt"
)
_EXCEPTION = r"(?:\[rank\d+\]: |\d+: )?[\w.]*(?:Error|Exception)\b"
_NOT_WELL = r"(?i)error|exception|fail|exit (?:code|status):? [1-9]"


def exit_status(lines: Sequence[tuple[int, str]], last_point: int) -> tuple[Status, int] | None:
    """The status, and the line that tells it."""
    found: tuple[Status, int] | None = None
    before, is_survived = "", False
    ends_in_exception = any(re.match(_EXCEPTION, text) for at, text in lines if at == last_point)
    for number, text in lines:
        cancel = re.search(_CANCELLED, text) if "CANCELLED" in text else None
        if cancel and number >= last_point - _LINES_AFTER_A_CANCEL:
            # When one task crashes, srun cancels the step of the others.
            found = ("killed", number) if cancel[1] == "JOB" or cancel[2] or not found else found
        elif number <= last_point and found and words.says_resumed(text):
            found = None
        elif _TRACEBACK in text and (number >= last_point or ends_in_exception):
            is_chained = bool(re.search(_CHAINED, before))
            is_survived = is_survived if is_chained else bool(re.search(_SURVIVED, before))
            found = found if found or is_survived else ("failed", number)
        elif number >= last_point:
            found = _after(text, number, found)
        before = text if text.strip() else before
    return found


def _after(text: str, number: int, found: tuple[Status, int] | None) -> tuple[Status, int] | None:
    """For any other line after the last point."""
    # The shell says only that the process was killed, and the scheduler then says why.
    if (not found or found[0] == "killed") and re.search(_OUT_OF_MEMORY, text):
        return "failed", number
    if found is None:
        crashed, killed = re.search(_CRASHED, text), re.search(_KILLED, text)
        return ("failed", number) if crashed else ("killed", number) if killed else None
    if text.strip() == "KeyboardInterrupt":
        return "killed", found[1]
    # A traceback indents the code that it quotes.
    is_done = re.search(words.TRAINING_IS_DONE, text) and not text.startswith(" ")
    return None if found[0] == "failed" and is_done and not re.search(_NOT_WELL, text) else found
