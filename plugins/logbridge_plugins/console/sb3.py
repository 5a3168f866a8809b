"""Stable-Baselines3: tables of `| rollout/ | |` and `|    ep_rew_mean | -1.06e+03 |` between rules.

Written by 2.9. A table is one row, and its step is `time/total_timesteps`. Values have three
significant digits, and a long key is cut to end in `...`.
"""

import re
from collections.abc import Iterator

from logbridge import Item, Source
from logbridge.syntax import ConsoleLine, ConsoleReader, console_lines


class StableBaselines(ConsoleReader):
    name = "sb3-console"
    priority = -44
    clue = "timesteps "
    signature = r"\| {4}total[_ ]timesteps +\| \d"
    line = r"\||Eval num_timesteps="
    time_keys = ("time/time_elapsed",)
    not_metrics = ConsoleReader.time_keys

    def read(self, source: Source) -> Iterator[Item]:
        cells: list[tuple[ConsoleLine, str, str]] = []
        section = ""
        for line in console_lines(source):
            if line.text.startswith("|") and len(parts := line.text.split("|")) == 4:
                key, value = parts[1].strip(), parts[2].strip()
                if key.endswith("/") and not value:
                    section = key
                else:
                    is_indented = parts[1].startswith("  ")
                    cells.append((line, section + key if is_indented else key, value))
            elif line.text.startswith("-----") and cells:
                yield from _table(cells, source)
                cells, section = [], ""
        if cells and not source.growing:
            source.skip("the last table is cut short", line=cells[0][0].number)


def _table(cells: list[tuple[ConsoleLine, str, str]], source: Source) -> Iterator[Item]:
    values = {key: value for _, key, value in cells}
    counter = next((key for key in values if re.fullmatch(r"time/total[_ ]timesteps", key)), None)
    if counter is None:
        if any("/" in key for key in values):
            source.skip("the table has no total_timesteps", line=cells[0][0].number)
        return
    clock = {key: values[key] for key in StableBaselines.time_keys if key in values}
    # A row for each line lets `--explain` quote the right one.
    for line, key, value in cells:
        if key != counter and key not in clock:
            yield line.row(values[counter], {key: value, **clock})
