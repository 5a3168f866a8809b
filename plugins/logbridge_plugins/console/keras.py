"""Keras: `Epoch 3/50`, then `30/30 [======] - 2s 73ms/step - loss: 1.42 - val_loss: 1.22`.

Written by Keras 2 and 3 with `verbose` 1 or 2. The step is the epoch, from 1 as printed. Only an
epoch's last frame is its result; `evaluate` and `predict` draw the same bar.
"""

import re
from collections.abc import Iterator

from logbridge import Item, Row, Source
from logbridge.syntax import ConsoleReader, console_lines, pairs

_EPOCH = r"Epoch (\d{1,9})/\d+$"
_RAW_FRAME = r" - (?:(?<=/step - )|ETA: [\d:]+s? - )\w+: "


class Keras(ConsoleReader):
    name = "keras-console"
    priority = -37
    framework = "keras"
    clue = r"Epoch \d{1,9}/\d"
    line = (
        r"(?:(\d{1,18})/(\d{1,18}) (?:[\[\]=>.━ ]{0,120} )?(?:- )?|- )?"
        r"(ETA: [\d:]+s?|\d+s|\d+:[\d:]+)"
        r"(?: (?:- )?\d+\w+/\w+){0,2} - (?=[^:]{1,80}: )"
    )

    def detect(self, source: Source) -> bool:
        # The frames of a long first epoch fill the head, and overwrite each other.
        drawn = "Epoch " in source.head_text and re.search(_RAW_FRAME, source.head_text)
        return bool(drawn or super().detect(source)) and any(
            re.match(_EPOCH, line.text) for line in self.first_lines(source)
        )

    def read(self, source: Source) -> Iterator[Item]:
        match_epoch, match_frame = re.compile(_EPOCH).match, re.compile(self.line).match
        epoch = None
        result: Row | None = None
        result_total, is_final, has_validation = None, False, False
        for line in console_lines(source):
            if header := match_epoch(line.text):
                if result and epoch is None:
                    # A capture that begins late has an epoch's result, but not its heading.
                    result.step = int(header[1]) - 1
                if result and result.step:
                    yield result
                epoch, result, is_final = int(header[1]), None, False
                # What a callback prints before the last frame is of this epoch too.
                yield Row(epoch, {}, line=line.number)
                continue
            frame = match_frame(line.text)
            if not frame or "ETA" in frame[3]:
                continue
            # A generator's last batch may overshoot, as in `58/57`.
            if int(frame[1] or 0) < int(frame[2] or 0):
                continue
            values = {p.key: p.value for p in pairs(line.text[frame.end() :]) if p.key}
            validated = any(key.startswith("val_") for key in values)
            if result and not validated and (is_final or frame[2] != result_total):
                source.leave_out("results of evaluate(), which name no data set")
                continue
            result, result_total = line.row(epoch, values), frame[2]
            # Until the last frame of an epoch, the time shown is what remains.
            is_final, has_validation = validated or frame[3] != "0s", has_validation or validated
        if result and epoch is not None and (is_final or not (has_validation or source.growing)):
            yield result
