"""Gathers the Trainer's dicts and bars launch by launch, and gives them as rows."""

from __future__ import annotations

import re
from collections.abc import Iterator

from logbridge import Facts, Item, NewRun, Restart, Source
from logbridge.syntax import ConsoleLine, console_lines, number
from logbridge_plugins.console.trainer_steps import Frame, Launch, Logged, recover
from logbridge_plugins.readers.trainer_state import trainer_rows

_ENTRY = re.compile(r"'([^']{1,200})': ('[^']*'|\w[\w.]*\([^()]*\)|\[[^\[\]]*\]|\{[^{}]*\}|[^,}]*)")
_DICT = re.compile(r"\{'(?:\w{0,80}loss|eval_[^']{1,200}|train_runtime)': ")
_STATED = re.compile(r"(Total optimization steps|Num Epochs) = ([\d,]{1,15})$")
_STEP_KEYS = ("global_step/max_steps", "global_step", "step")


def items(source: Source) -> Iterator[Item]:
    launches = [(launch, *recover(launch)) for launch in _launches(source) if launch.logged]
    # Launches with and without steps cannot share an axis.
    numbered = [not how for _, _, how in launches]
    for index, (launch, places, how) in enumerate(launches):
        if index:
            yield NewRun() if numbered[index] or numbered[index - 1] else Restart()
        if not how:
            source.warn(
                "the Trainer prints no steps, and no progress bar here gives them; "
                "trainer_state.json has them, if it is left"
            )
        elif how != "stated":
            yield Facts(steps_inferred=how)
        for logged, (step, seconds) in zip(launch.logged, places, strict=True):
            clock = (
                {} if seconds is None or logged.line.time is not None else {"elapsed_time": seconds}
            )
            if not logged.closes:
                yield logged.line.row(step, clock | logged.values)
                continue
            # The closing dict repeats other keys, with values of the whole run.
            yield logged.line.row(step, {**clock, "epoch": logged.epoch})
            yield from (i for i in trainer_rows([logged.values], source) if isinstance(i, Facts))


def _launches(source: Source) -> Iterator[Launch]:
    launch = Launch()
    epoch = 0.0
    for position, line in enumerate(console_lines(source)):
        if line.bar:
            if not line.text:
                launch.frames.append(Frame(position, *line.bar))
        elif "***** Running training" in line.text and launch.logged:
            yield launch
            launch, epoch = Launch(), 0.0
        elif " = " in line.text and (stated := _STATED.search(line.text)):
            count = int(stated[2].replace(",", "") or 0)
            launch.total, launch.epochs = (
                (count, launch.epochs) if "steps" in stated[1] else (launch.total, count)
            )
        elif logged := _logged(position, line, source):
            last = launch.logged[-1] if launch.logged else None
            if last and (last.values, last.stated) == (logged.values, logged.stated):
                source.leave_out("lines that another rank printed too")
                continue
            if logged.trains and logged.epoch is not None:
                if last and (logged.epoch < epoch or launch.closed):
                    following = launch.split_off()
                    yield launch
                    launch = following
                epoch = logged.epoch
            launch.closed = launch.closed or logged.closes
            launch.logged.append(logged)
    yield launch


def _logged(position: int, line: ConsoleLine, source: Source) -> Logged | None:
    text = line.text
    if not (start := _DICT.search(text)):
        return None
    end = text.rfind("}") + 1
    if end < start.end():
        if not source.unfinished:
            source.skip("the dict is cut short")
        return None
    values: dict[str, float | str] = {}
    for key, spelled in _ENTRY.findall(text, start.start(), end):
        spelled = spelled.strip("'")
        # The host lists what is no number.
        values[key] = spelled if (value := number(spelled)) is None else value
    if "epoch" not in values and "eval_runtime" not in values:
        return None
    stated = [str(values.pop(key)).partition("/")[0] for key in _STEP_KEYS if key in values]
    light = ConsoleLine("", line.number, line.time)
    return Logged(position, light, values, number(stated[0]) if stated else None)
