"""Any CSV or TSV log, wide or long: `epoch,loss,val_loss`.

The host finds the step, the clock and any split or name column.
"""

from logbridge import Source
from logbridge.syntax import TableReader, first_rows, looks_like_log


class Table(TableReader):
    name = "csv"
    priority = -60
    generic = True
    options = {**TableReader.options, "columns": "names, with commas, for a table with no header"}

    def detect(self, source: Source) -> bool:
        return looks_like_log(first_rows(source), named=source.named)

    def made_by_logbridge(self, source: Source) -> bool:
        ours = source.head.startswith(b"run,metric,step,time,value")
        return ours and source.find(f"{source.name}.marks.json") is not None
