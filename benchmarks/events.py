"""Reading event files, against TensorBoard's own EventAccumulator and against tbparse."""

import struct
import tempfile
from pathlib import Path

from data import rows, write_jsonl
from google_crc32c import value as crc32c
from harness import LOGBRIDGE, measure, python, race, show
from jsonl import importing
from tensorboard.compat.proto.event_pb2 import Event

ROWS = 200_000
ACCUMULATOR = """
import sys
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
EventAccumulator(sys.argv[1], size_guidance={"scalars": 0}).Reload()
"""
TBPARSE = """
import sys, tbparse
assert len(tbparse.SummaryReader(sys.argv[1], extra_columns={"wall_time"}).scalars) == 2_000_000
"""
TO_FRAME = """
import sys, logbridge
assert len(logbridge.to_frame(logbridge.read(sys.argv[1]))) == 2_000_000
"""


def write_like_pytorch(folder: Path) -> Path:
    """One value an event, each with its own time, as `SummaryWriter.add_scalar` writes them."""

    def checked(data: bytes) -> bytes:
        crc = crc32c(data)
        return data + struct.pack("<I", (((crc >> 15) | (crc << 17)) + 0xA282EAD8) & 0xFFFFFFFF)

    folder.mkdir()
    with (folder / "events.out.tfevents.1700000000.host").open("wb") as file:
        for row in rows(ROWS):
            step = row.pop("step")
            for position, (tag, value) in enumerate(row.items()):
                event = Event(wall_time=1.7e9 + step + position / 1000, step=step)
                event.summary.value.add(tag=tag, simple_value=value)
                payload = event.SerializeToString()
                file.write(checked(struct.pack("<Q", len(payload))) + checked(payload))
    return folder


def main(folder: Path) -> None:
    measure(importing(write_jsonl(folder / "run.jsonl", ROWS)), folder / "ours")
    for whose, run in (
        ("PyTorch's layout", write_like_pytorch(folder / "torch")),
        ("ours", folder / "ours/tb_logs/run"),
    ):
        theirs, ours = race(
            python(ACCUMULATOR, run), [*LOGBRIDGE, "inspect", "--quiet", run], rounds=1
        )
        figure = f"{theirs.seconds / ours.seconds:.1f}x ({ours.seconds:.1f} s)"
        show(f"EventAccumulator / logbridge, 2,000,000 points, {whose}", figure, ">= 7x")
        theirs, ours = race(python(TBPARSE, run), python(TO_FRAME, run))
        figure = f"{theirs.seconds / ours.seconds:.1f}x ({ours.seconds:.1f} s)"
        show(f"tbparse / to_frame, 2,000,000 points, {whose}", figure, ">= 10x")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
