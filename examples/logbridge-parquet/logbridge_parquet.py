"""A folder of Parquet files, one a run, that reads as one tidy table.

    pandas.read_parquet("points")
    duckdb.sql("SELECT * FROM 'points/*.parquet' WHERE metric = 'train/loss'")

A file is replaced in one step, so it is always complete. Without `append`, a grown log is
rewritten, which the host arranges.
"""

import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from logbridge import Held, Run, Series, Sink, hookimpl

MARK = b"logbridge"


class ParquetSink(Sink):
    """A folder of Parquet files with the columns run, metric, step, time and value."""

    name = "parquet"

    def open(self) -> None:
        self.folder = Path(self.target.where or "points").resolve()
        self.address, self.paths = str(self.folder), [str(self.folder)]

    def write(self, run: Run) -> None:
        import pyarrow.parquet  # here, so that other commands do not pay for it

        tables = [
            pyarrow.table(
                {
                    "run": pyarrow.repeat(self._full_name(run.name), len(series)),
                    "metric": pyarrow.repeat(metric, len(series)),
                    "step": series.steps,
                    "time": series.times,
                    "value": series.values,
                }
            )
            for metric, series in {**run.metrics, **run.summary}.items()
        ]
        table = pyarrow.concat_tables(tables).replace_schema_metadata({MARK: run.mark})
        self.folder.mkdir(parents=True, exist_ok=True)
        part = self.folder / ".part"
        pyarrow.parquet.write_table(table, part)
        part.replace(self._file(run.name))

    def replace(self, run: Run, held: Held) -> None:
        self.write(run)

    def find(self, names: Sequence[str]) -> Mapping[str, Held]:
        import pyarrow.parquet

        held = {}
        for name in names:
            if self._file(name).exists():
                mark = (pyarrow.parquet.read_schema(self._file(name)).metadata or {}).get(MARK)
                held[name] = Held(name=name, mark=mark and mark.decode())
        return held

    def read(self, held: Held) -> Run:
        import pyarrow.parquet

        table = pyarrow.parquet.read_table(self._file(held.name))
        columns = [(column, "list") for column in ("step", "value", "time")]
        metrics = {
            row["metric"]: Series(*(np.array(row[f"{column}_list"]) for column, _ in columns))
            for row in table.group_by("metric", use_threads=False).aggregate(columns).to_pylist()
        }
        return Run(name=held.name, metrics=metrics)

    def view(self, metrics: Sequence[str]) -> str:
        return f"pandas.read_parquet({str(self.folder)!r})"

    def _full_name(self, name: str) -> str:
        return f"{self.target.project}/{name}" if self.target.project else name

    def _file(self, name: str) -> Path:
        # A run's name is free text, and must not become a path.
        digest = hashlib.sha256(self._full_name(name).encode()).hexdigest()
        return self.folder / f"{digest[:24]}.parquet"


@hookimpl
def logbridge_sinks() -> list[Sink]:
    return [ParquetSink()]
