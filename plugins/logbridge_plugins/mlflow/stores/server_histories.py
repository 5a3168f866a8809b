"""Reads points from a server in few requests.

The API gives one metric of one run at a time. The call behind MLflow's own charts takes many runs,
and costs the server less for each point. It has no pages, and a hosted service may lack it.
"""

from __future__ import annotations

import threading
from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import partial
from itertools import islice

from logbridge_plugins.mlflow.stores.request_limits import TooLargeError
from logbridge_plugins.mlflow.stores.store import DeniedError, Points, RefusedError, StoredRun
from logbridge_plugins.mlflow.stores.transport import Reply, Transport, side_by_side

_FOR_CHARTS = "/ajax-api/2.0/mlflow/metrics/get-history-bulk"
_POINTS_A_REPLY = 25_000
_POINTS_AHEAD = 500_000
# Their ids must fit in a URL.
_RUNS_A_REQUEST = 50


class Histories:
    def __init__(self, http: Transport) -> None:
        self._http, self._has_charts_call, self._runs_at_once = http, True, 1
        self._lock, self._hits, self._last_ahead = threading.RLock(), 0, set[str]()
        self._unread: dict[str, StoredRun] = {}
        """Those that were listed, and so are likely to be read next."""
        self._ahead: dict[str, dict[str, Points]] = defaultdict(dict)

    def expect(self, runs: Iterable[StoredRun]) -> None:
        with self._lock:
            for run in runs:
                self._unread[run.id] = run
                self._ahead.pop(run.id, None)

    def forget(self, run_id: str) -> None:
        with self._lock:
            self._unread.pop(run_id, None)
            self._ahead.pop(run_id, None)

    def of(self, run: StoredRun, keys: Collection[str]) -> dict[str, Points]:
        """`run` is as it is now. What was read ahead counts only if it has the latest point."""
        with self._lock:
            return self._read(run, keys)

    def _read(self, run: StoredRun, keys: Collection[str]) -> dict[str, Points]:
        ahead = self._ahead.get(run.id, {})
        self.forget(run.id)
        found = {k: ahead[k] for k in keys if k in ahead and _has(ahead[k], run.latest.get(k))}
        self._hits += bool(found)
        if wanted := [key for key in keys if key not in found]:
            others = [] if found else self._next_runs()
            replies = side_by_side([partial(self._fetch, run, others, key) for key in wanted])
            for key, by_run in zip(wanted, replies, strict=True):
                found[key] = by_run.pop(run.id)
                for other, points in by_run.items():
                    self._ahead[other][key] = points
        if sizes := [len(points.steps) + 1 for points in found.values()]:
            fitting = min(_POINTS_A_REPLY // 2 // max(sizes), _POINTS_AHEAD // sum(sizes))
            self._runs_at_once = min(max(fitting, 1), _RUNS_A_REQUEST)
        return {key: found[key] for key in keys}

    def _next_runs(self) -> list[StoredRun]:
        """The more of them, the more of the last were read. Those from before that are dropped."""
        for run_id in self._ahead.keys() - self._last_ahead:
            self.forget(run_id)
        unread = (each for each in self._unread.values() if each.id not in self._ahead)
        runs = list(islice(unread, min(self._runs_at_once - 1, 4 * self._hits + 2)))
        self._hits, self._last_ahead = 0, {run.id for run in runs}
        return runs

    def _fetch(self, run: StoredRun, others: list[StoredRun], key: str) -> dict[str, Points]:
        ids = [run.id, *(each.id for each in others if key in each.latest)]
        found = self._for_charts(ids, key) if self._has_charts_call else {}
        if not _has(found.get(run.id), run.latest.get(key)):
            query = {"run_id": run.id, "metric_key": key, "max_results": _POINTS_A_REPLY}
            pages = self._http.pages("metrics/get-history", "metrics", **query)
            found[run.id] = Points.of(list(map(point_of, pages)))
        return found

    def _for_charts(self, ids: list[str], key: str) -> dict[str, Points]:
        try:
            metrics = self._http.get(_FOR_CHARTS, run_id=ids, metric_key=key)["metrics"]
        except (RefusedError, DeniedError, TooLargeError, KeyError):
            self._has_charts_call = False
            return {}
        rows = defaultdict(list)
        for metric in metrics:
            rows[metric["run_id"]].append(point_of(metric))
        if len(metrics) >= _POINTS_A_REPLY:
            del rows[metrics[-1]["run_id"]]
        return {run_id: Points.of(its) for run_id, its in rows.items()}


def point_of(metric: Reply) -> tuple[int, float, int]:
    return int(metric.get("step", 0)), float(metric.get("value", 0)), int(metric["timestamp"])


def _has(points: Points | None, latest: tuple[int, float, int] | None) -> bool:
    if points is None or latest is None:
        return False
    return bool(((points.steps == latest[0]) & (points.milliseconds == latest[2])).any())
