"""Hugging Face Trainer: `{'loss': 0.6922, 'learning_rate': 1.9e-06, 'epoch': 0.06}` among bars.

Written by transformers 4.x and, with quoted numbers of four digits, 5.x. Steps count optimizer
updates, but the dicts hold none: `trainer_steps` recovers them. The clock is the bar's.
"""

from collections.abc import Iterator

from logbridge import Item, Source
from logbridge.syntax import ConsoleReader


class Trainer(ConsoleReader):
    name = "trainer-console"
    priority = -47
    trainer = True
    clue = "'epoch': "
    line = r"[^{]*\{'(?:\w{0,80}loss|eval_[^']{1,200}|train_runtime)': .*(?:'epoch|eval_runtime)': "
    signature = (
        r"\{'(?:loss|eval_\w+|train_runtime)': "
        r"(?=.{0,9999}'epoch': )(?=.{0,9999}(?:'learning_rate|_runtime)': )"
    )
    time_keys = (*ConsoleReader.time_keys, "elapsed_time")

    def read(self, source: Source) -> Iterator[Item]:
        from logbridge_plugins.console.trainer_launches import items

        return items(source)
