"""Loops that print `value (average)`, read as home-made lines are.

timm 0.4 to 1.0: `Train: 3 [ 50/625 (  8%)]  Loss: 0.6997 (0.700)  Time: 0.70s, 2915.35/s`.
MetricLogger, of torchvision, DeiT and DETR: `Epoch: [3]  [ 50/562]  eta: 0:02:05  loss: 2.2 (2.3)`.
Epochs and batches count from 0, batches anew in each epoch. An evaluation's result is its closing
line, or the averages on the line of its last batch.
"""

from logbridge.syntax import ConsoleReader


class Timm(ConsoleReader):
    name = "timm-console"
    priority = -45
    clue = "Train: "
    signature = r"Train: \d+ \[ *\d+/\d+ \( *\d+%\)\] +Loss: +\S+ \("


class MetricLogger(ConsoleReader):
    name = "metric-logger-console"
    priority = -46
    clue = "eta: "
    signature = r"Epoch: \[\d+(?:/\d+)?\] +\[ *\d+/\d+\] +eta: .* data: "
