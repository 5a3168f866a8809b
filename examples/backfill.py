"""Backfill an archive with a Dask cluster: `python backfill.py FOLDER SINK[=WHERE] [SCHEDULER]`.

Workers read the logs, so they need logbridge and must see FOLDER at the same path or URL.
Without SCHEDULER, a cluster is started on this machine.
"""

import sys

from distributed import Client

import logbridge


def backfill(folder: str, to: str, scheduler: str | None = None) -> bool:
    local = {"n_workers": 2, "host": "127.0.0.1", "dashboard_address": None}
    with Client(scheduler) if scheduler else Client(**local) as client:
        report = logbridge.import_logs(folder, to, executor=client.get_executor())
    for source in report.sources:
        if source.error:
            print(f"{source.path}: {source.error}", file=sys.stderr)
    print(report.counts)
    return report.ok


if __name__ == "__main__":
    sys.exit(not backfill(*sys.argv[1:]))
