"""What the two ways to MLflow's public API share: searching, and logging in batches."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Literal

from logbridge_plugins.mlflow.stores.request_limits import Pairs, PointRow, PointSender, TextSender
from logbridge_plugins.mlflow.stores.store import (
    CHILD_ELSEWHERE,
    ID_TAG,
    PARENT_TAG,
    DeniedError,
    LoggedModel,
    Points,
    RefusedError,
    Shortened,
    Store,
    StoredRun,
    is_ours,
)

TextKind = Literal["params", "tags"]

# Some servers cut a longer value without a word.
_SAFE_LENGTH = 250
_RUNS_A_PAGE = 1000
# Listing about this many runs costs as much as searching for one.
_RUNS_A_SEARCH = 20
# Databricks searches no more at once, and a search of all takes a large server a minute.
_MOST_EXPERIMENTS = 100


class ApiStore(Store):
    def __init__(self, address: str) -> None:
        self.address, self._known_size = address, 0
        self._points, self._models = PointSender(), dict[str, list[LoggedModel]]()
        self._texts = {"params": TextSender(), "tags": TextSender()}

    def log_texts(self, run_id: str, kind: TextKind, batch: Pairs) -> None:
        """One request. This and `log_points` raise `TooLargeError`."""
        raise NotImplementedError

    def log_points(self, run_id: str, batch: list[PointRow]) -> None:
        raise NotImplementedError

    def search(
        self, experiments: Sequence[str], condition: str, count: int, token: str | None
    ) -> tuple[list[StoredRun], str | None]:
        """A page of runs, and the token of the next."""
        raise NotImplementedError

    def has_inputs_or_outputs(self, run_id: str) -> bool:
        raise NotImplementedError

    def registered_models(self, condition: str) -> list[str]:
        """The names of those with such a version. This and the next two raise `RefusedError`."""
        raise NotImplementedError

    def logged_models(self, experiment: str, condition: str) -> list[LoggedModel]:
        raise NotImplementedError

    def has_traces(self, experiment: str, condition: str) -> bool:
        raise NotImplementedError

    def scored_models(self, run: StoredRun) -> list[LoggedModel]:
        if run.experiment not in self._models:
            try:
                self._models[run.experiment] = self.logged_models(run.experiment, "")
            except (RefusedError, DeniedError):
                self._models[run.experiment] = []
        return self._models[run.experiment]

    def runs(self, experiment: str) -> Iterator[StoredRun]:
        self._models.pop(experiment, None)
        return self.matching(experiment, "")

    def imported_runs(self, experiment: str) -> Iterator[StoredRun]:
        return self.matching(experiment, f"tags.`{ID_TAG}` LIKE '%'")

    def newest_of_others(self, experiment: str, most: int) -> list[StoredRun]:
        """Searches give the newest first."""
        try:
            return self.search([experiment], f"tags.`{ID_TAG}` IS NULL", most, None)[0]
        except RefusedError:
            # An older MLflow cannot search for what a run lacks.
            runs = self.matching(experiment, "", 5 * most)
            return list(islice((run for run in runs if ID_TAG not in run.tags), most))

    def children(self, experiment: str) -> Iterator[StoredRun]:
        return self.matching(experiment, f"tags.`{PARENT_TAG}` LIKE '%'")

    def links(self, run: StoredRun) -> list[str]:
        found = ["a data set or model"] * self.has_inputs_or_outputs(run.id)
        # MLflow may be too old for these, or have no registry.
        # A model version need not state its run, but its source does.
        for condition in (f"run_id = '{run.id}'", f"source_path LIKE '%{run.id}%'"):
            with suppress(RefusedError):
                found += [f"the registered model {n}" for n in self.registered_models(condition)]
        with suppress(RefusedError):
            models = self.logged_models(run.experiment, f"source_run_id = '{run.id}'")
            found += [f"the model {model.name}" for model in models]
        with suppress(RefusedError):
            condition = f"request_metadata.`mlflow.sourceRun` = '{run.id}'"
            found += ["traces"] * self.has_traces(run.experiment, condition)
        with suppress(RefusedError):
            found += [CHILD_ELSEWHERE] * self.has_child_elsewhere(run)
        return list(dict.fromkeys(found))

    def has_child_elsewhere(self, run: StoredRun) -> bool:
        others = [each for each in self.experiments() if each != run.experiment]
        condition = f"tags.`{PARENT_TAG}` = '{run.id}'"
        return bool(others and self.search(others[:_MOST_EXPERIMENTS], condition, 1, None)[0])

    def matching(
        self, experiment: str, condition: str, count: int = _RUNS_A_PAGE
    ) -> Iterator[StoredRun]:
        runs, token = self.search([experiment], condition, count, None)
        yield from runs
        while token:
            runs, token = self.search([experiment], condition, count, token)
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

    def set_tags(self, run_id: str, tags: Mapping[str, str]) -> Shortened:
        return self._send_texts(run_id, "tags", tags, lambda: self.run(run_id).tags)

    def add_params(self, run_id: str, params: Mapping[str, str]) -> Shortened:
        return self._send_texts(run_id, "params", params, lambda: self.params(run_id))

    def add_points(self, run_id: str, metrics: Mapping[str, Points]) -> None:
        for batch in self._points.batches(metrics):
            self._points.send(batch, partial(self.log_points, run_id))

    def _send_texts(
        self,
        run_id: str,
        kind: TextKind,
        texts: Mapping[str, str],
        read_back: Callable[[], Mapping[str, str]],
    ) -> Shortened:
        shortened = self._texts[kind].send(texts, partial(self.log_texts, run_id, kind))
        long = [k for k, text in texts.items() if len(text) > _SAFE_LENGTH and not is_ours(k)]
        stored = read_back() if long else {}
        lengths = {key: len(stored[key]) for key in long if key in stored}
        return shortened | {key: n for key, n in lengths.items() if n < len(texts[key])}


def _named(name: str) -> str:
    """A filter has no escapes, so an awkward character is matched by a wildcard."""
    pattern = "".join("_" if c in "'\"`\\%" or not c.isprintable() else c for c in name)
    return f"attributes.run_name {'=' if pattern == name else 'LIKE'} '{pattern}'"
