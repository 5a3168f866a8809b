"""Gathers the Trainer's dicts and bars launch by launch, and gives them as rows."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from typing import Any

from logbridge import Facts, Item, NewRun, Restart, Source
from logbridge.syntax import console_lines, number
from logbridge_plugins.console.trainer_records import Launch, Logged
from logbridge_plugins.console.trainer_steps import recover
from logbridge_plugins.readers.trainer_state import trainer_rows

_ENTRY = re.compile(r"'([^']{1,200})': ('[^']*'|\w[\w.]*\([^()]*\)|\[[^\[\]]*\]|\{[^{}]*\}|[^,}]*)")
_DICT = re.compile(r"\{'(?:\w{0,80}loss|eval_[^']{1,200}|train_runtime)': ")
_STATED = re.compile(r"(Total optimization steps|Num Epochs) = ([\d,]{1,15})$")
# Epochs are printed to two decimals, so lines that are nearer than this may show the same one.
_COARSE = 0.025
_STEP_KEYS = ("global_step/max_steps", "global_step", "step")


def items(source: Source) -> Iterator[Item]:
    had_steps = None
    for launch in filter(len, _launches(source)):
        found = recover(launch)
        if had_steps is not None:
            # Launches with and without steps cannot share an axis.
            yield Restart() if had_steps and found else NewRun()
        had_steps = bool(found)
        if found is None:
            message = (
                "the Trainer prints no steps, and no progress bar here gives them; "
                "trainer_state.json has them, if it is left"
            )
            source.warn(message)
            source.doubt("no-steps", message, line=launch.first_line)
        elif found.how:
            yield Facts(steps_inferred=found.how)
        if copies := len(launch) - len(found.used if found else launch.distinct()):
            source.leave_out("lines that another rank printed too", copies)
        for at, index in enumerate(found.used if found else launch.distinct()):
            line, values = launch.line_and_values(index)
            step, seconds = (found.steps[at], found.seconds[at]) if found else (math.nan, math.nan)
            clock = (
                {} if math.isnan(seconds) or line.time is not None else {"elapsed_time": seconds}
            )
            place = None if math.isnan(step) else step
            if not launch.closes(index):
                yield line.row(place, clock | values)
                continue
            # The closing dict repeats other keys, with values of the whole run.
            yield line.row(place, {**clock, "epoch": values.get("epoch")})
            yield from (item for item in trainer_rows([values], source) if isinstance(item, Facts))


def _launches(source: Source) -> Iterator[Launch]:
    launch = Launch()
    epoch, trained, stride, closed = 0.0, 0.0, 0.0, False
    has_repeats = False
    for line in console_lines(source):
        if line.bar:
            if line.bar.total and not line.text:
                launch.add_frame(*line.bar)
        elif "***** Running training" in line.text and len(launch):
            yield launch
            launch, epoch, closed = Launch(), 0.0, False
        elif " = " in line.text and (stated := _STATED.search(line.text)):
            count = int(stated[2].replace(",", "") or 0)
            if "steps" in stated[1]:
                launch.total = count
            else:
                launch.epochs = count
        elif logged := _logged(line.text, source):
            if not math.isnan(logged.epoch) and not logged.closes:
                again = logged.epoch < epoch and (logged.trains or closed)
                if logged.trains:
                    # A resume may repeat just one line. Other ranks repeat them all.
                    again |= logged.epoch == trained and stride > _COARSE and not has_repeats
                    has_repeats |= logged.epoch == trained and not again
                    stride = logged.epoch - trained if logged.epoch > trained > 0 else stride
                    trained = logged.epoch
                if len(launch) and (again or (closed and logged.trains)):
                    following = launch.split_off()
                    yield launch
                    launch, closed = following, False
                epoch = logged.epoch if logged.trains or again else max(epoch, logged.epoch)
            closed = closed or logged.closes
            launch.add(line, logged)
    yield launch


def _logged(text: str, source: Source) -> Logged | None:
    if not (start := _DICT.search(text)):
        return None
    end = text.rfind("}") + 1
    if end < start.end():
        source.skip("the dict is cut short")
        return None
    values = _entries(text[start.start() : end])
    if "epoch" not in values and "eval_runtime" not in values:
        return None
    stated = [str(values.pop(key)).partition("/")[0] for key in _STEP_KEYS if key in values]
    return Logged(values, number(stated[0]) if stated else None)


def _entries(text: str) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for key, spelled in _ENTRY.findall(text):
        spelled = spelled.strip("'")
        if (value := number(spelled)) is not None:
            values[key] = value
        else:
            # The host lists what is no number.
            values[key] = _entries(spelled) if spelled.startswith("{") else spelled
    return values
