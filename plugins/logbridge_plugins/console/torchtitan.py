"""torchtitan: `step: 10  loss:  3.12  memory: 26.01GiB(82.96%)  tps: 2,579  mfu: 5.13%`.

Written by 0.4.0, in colour. Steps count optimizer updates from 1. Under pipeline parallelism only
the last stage knows the loss; the others print -1, summed over their data-parallel ranks.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from logbridge.syntax import ConsoleReader


class Torchtitan(ConsoleReader):
    name = "torchtitan-console"
    priority = -31
    clue = "memory: "
    signature = r"step: +\d+ +loss: .{0,200}memory: +[\d.]+GiB\(.{0,200}[tw]ps: "
    line = r"(?:(?P<split>val)idate )?step: +(?P<step>\d+) +(?=loss:)"
    banner = "Training starts at step"

    def is_measured(self, key: str, values: NDArray[np.float64]) -> ArrayLike:
        return key not in ("loss", "val loss") or ~((values < 0) & (values == np.floor(values)))
