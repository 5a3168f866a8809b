"""CSV into TensorBoard."""

import tempfile
from pathlib import Path

from data import write_csv
from harness import python, race, show
from jsonl import ROWS, importing

CSV_LOOP = """
import csv, sys
rows = csv.reader(open(sys.argv[1], newline=""))
next(rows)
for row in rows:
    for cell in row:
        float(cell)
"""

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        log = write_csv(Path(scratch, "run.csv"), ROWS)
        loop, ours = race(python(CSV_LOOP, log), importing(log), fresh=Path(scratch, "out"))
    figure = f"{ours.seconds / loop.seconds:.2f}x ({ours.seconds:.1f} s), {ours.megabytes:.0f} MB"
    show("CSV of 500,000 rows of 10 metrics / csv.reader loop", figure, "<= 0.6x")
