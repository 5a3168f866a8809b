"""What the two ways to MLflow's public API share: searching, and the size of a request."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from itertools import islice

from logbridge_plugins.mlflow.store import ID_TAG, Points, Store, StoredRun

PointRow = tuple[str, int, float, int]
"""Key, step, value and timestamp."""

_POINTS_A_REQUEST = 1000
_TEXTS_A_REQUEST = 100
_RUNS_A_PAGE = 1000
# Listing about this many runs costs as much as searching for one.
_RUNS_A_SEARCH = 20


class ApiStore(Store):
    _known_size = 0

    def search(
        self, experiment: str, condition: str, count: int, token: str | None
    ) -> tuple[list[StoredRun], str | None]:
        """A page of runs, and the token of the next."""
        raise NotImplementedError

    def runs(self, experiment: str) -> Iterator[StoredRun]:
        return self.matching(experiment, "")

    def imported_runs(self, experiment: str) -> Iterator[StoredRun]:
        return self.matching(experiment, f"tags.`{ID_TAG}` LIKE '%'")

    def matching(
        self, experiment: str, condition: str, count: int = _RUNS_A_PAGE
    ) -> Iterator[StoredRun]:
        runs, token = self.search(experiment, condition, count, None)
        yield from runs
        while token:
            runs, token = self.search(experiment, condition, count, token)
            yield from runs

    def with_id(self, experiment: str, digest: str) -> list[StoredRun]:
        return list(self.matching(experiment, f"tags.`{ID_TAG}` = '{digest}'"))

    def lookup(self, experiment: str, names: Mapping[str, str]) -> Collection[StoredRun]:
        # A filter cannot take several values, so either all runs are listed or each is searched
        # for. Taking the cheaper keeps the cost in step with the names, not with the experiment.
        budget = _RUNS_A_SEARCH * len(names)
        if len(names) > 1 and self._known_size <= budget:
            everything = self.matching(experiment, "", min(budget + 1, _RUNS_A_PAGE))
            listed = list(islice(everything, budget + 1))
            self._known_size = len(listed)
            if len(listed) <= budget:
                return {run.id: run for run in listed}.values()
        found = (
            self.with_id(experiment, digest) or self.matching(experiment, _named(name))
            for digest, name in names.items()
        )
        return {run.id: run for runs in found for run in runs}.values()


def point_batches(metrics: Mapping[str, Points]) -> Iterator[list[PointRow]]:
    """Key by key, since a server's work grows with the keys in a request."""
    rows = (
        (key, step, value, time)
        for key, points in metrics.items()
        for at in range(0, len(points.steps), _POINTS_A_REQUEST)
        for step, value, time in zip(
            *(c[at : at + _POINTS_A_REQUEST].tolist() for c in points), strict=True
        )
    )
    while batch := list(islice(rows, _POINTS_A_REQUEST)):
        yield batch


def text_batches(texts: Mapping[str, str]) -> Iterator[list[tuple[str, str]]]:
    pairs = iter(texts.items())
    while batch := list(islice(pairs, _TEXTS_A_REQUEST)):
        yield batch


def _named(name: str) -> str:
    """A filter has no escapes, so an awkward character is matched by a wildcard."""
    pattern = "".join("_" if c in "'\"`\\%" or not c.isprintable() else c for c in name)
    return f"attributes.run_name {'=' if pattern == name else 'LIKE'} '{pattern}'"
