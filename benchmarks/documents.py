"""A very long `trainer_state.json` into TensorBoard."""

import tempfile
from pathlib import Path

from data import write_trainer_state
from harness import python, race, show
from jsonl import importing

BARE_LOAD = "import json, sys\njson.load(open(sys.argv[1]))"

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        log = write_trainer_state(Path(scratch, "trainer_state.json"), 200 * 10**6)
        load, ours = race(python(BARE_LOAD, log), importing(log), fresh=Path(scratch, "out"))
    figure = (
        f"{ours.seconds / load.seconds:.2f}x, {ours.megabytes:.0f} MB ({load.megabytes:.0f} MB)"
    )
    show("200 MB trainer_state.json / json.load", figure, "<= 600 MB")
