"""nanoGPT: `iter 10: loss 3.14, time 28.1ms, mfu 3.2%`, `step 250: train loss 1.9, val loss 2.0`.

Written by commit 3adf61e. Both lines show one counter of optimizer updates, from 0. The `train
loss` of an evaluation is an estimate over many batches, and a curve of its own.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from logbridge.syntax import ConsoleReader


class NanoGpt(ConsoleReader):
    name = "nanogpt-console"
    priority = -32
    clue = "ms, mfu "
    signature = r"iter \d+: loss [^,]{1,20}, time [\d.]+ms, mfu "
    line = r"(?:iter|step) (?P<step>\d+): (?=.{0,40}loss)"
    banner = "tokens per iteration will be"
    aliases = {"train loss": "train/estimated_loss"}
    key_spellings = {"time": "iter time (ms)"}

    def is_measured(self, key: str, values: NDArray[np.float64]) -> ArrayLike:
        return key != "mfu" or values != -100
