"""Any other store, through `MlflowClient`: an untested schema, another database, Databricks."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, redirect_stdout
from functools import cached_property, partial
from inspect import signature
from io import StringIO
from typing import Any

from logbridge import LogbridgeError
from logbridge_plugins.mlflow import sdk
from logbridge_plugins.mlflow.detect import DATABASES
from logbridge_plugins.mlflow.stores.api_store import ApiStore, TextKind
from logbridge_plugins.mlflow.stores.artifacts import of_store
from logbridge_plugins.mlflow.stores.request_limits import (
    Pairs,
    PointRow,
    TooLargeError,
    is_about_size,
)
from logbridge_plugins.mlflow.stores.store import (
    Artifacts,
    ArtifactsUnreachableError,
    LoggedModel,
    Points,
    RefusedError,
    StoredExperiment,
    StoredRun,
)
from logbridge_plugins.retries import RateLimitedError, Retries

# By default the client waits in silence for four minutes, for a server that is not there too.
_FEW_RETRIES = {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2"}
_UNAVAILABLE = (503, 504)
_RATE_LIMIT = re.compile(r"(?i)too many (?:429|requests)|code\W{1,3}429\b|REQUEST_LIMIT_EXCEEDED")


class ClientStore(ApiStore):
    def __init__(self, uri: str, address: str, beside: str = "", workspace: str = "") -> None:
        """`beside` is the folder that holds a local store."""
        super().__init__(address)
        self._beside, self._workspace = beside, workspace
        self._uri, self._retries = uri, Retries(f"MLflow at {address}")
        self._mlflow = sdk.load("mlflow")

    def experiment(self, name: str) -> StoredExperiment | None:
        found = self._exists() and self._call("get_experiment_by_name", name)
        if not found:
            return None
        return StoredExperiment(found.experiment_id, found.lifecycle_stage != "active")

    def experiments(self) -> dict[str, str]:
        found = self._call("search_experiments", max_results=10_000) if self._exists() else ()
        return {experiment.experiment_id: experiment.name for experiment in found}

    def search(
        self, experiments: Sequence[str], condition: str, count: int, token: str | None
    ) -> tuple[list[StoredRun], str | None]:
        page = self._call(
            "search_runs", list(experiments), condition, max_results=count, page_token=token
        )
        return [_stored(run) for run in page], page.token

    def run(self, run_id: str) -> StoredRun:
        return _stored(self._call("get_run", run_id))

    def metric_keys(self, run_id: str) -> list[str]:
        return sorted(self._call("get_run", run_id).data.metrics)

    def histories(self, run: StoredRun, keys: Collection[str] | None = None) -> dict[str, Points]:
        return {
            key: Points.of(
                [
                    (m.step, m.value, m.timestamp)
                    for m in self._call("get_metric_history", run.id, key)
                ]
            )
            for key in (self.metric_keys(run.id) if keys is None else keys)
        }

    def artifact_names(self, run: StoredRun) -> list[str]:
        # Only the server that proxies these can list them.
        if run.artifact_uri.startswith("mlflow-artifacts:"):
            return []
        try:
            return [file.path for file in self._call("list_artifacts", run.id)]
        except LogbridgeError as error:
            self.run(run.id)
            raise ArtifactsUnreachableError(str(error)) from None

    def artifacts(self, run: StoredRun) -> Artifacts:
        return of_store(run, self._beside, self._uri)

    def has_inputs_or_outputs(self, run_id: str) -> bool:
        run = self._call("get_run", run_id)
        linked = [getattr(run.inputs, kind, None) for kind in ("dataset_inputs", "model_inputs")]
        return any([*linked, getattr(getattr(run, "outputs", None), "model_outputs", None)])

    def registered_models(self, condition: str) -> list[str]:
        return [version.name for version in self._call("search_model_versions", condition)]

    def logged_models(self, experiment: str, condition: str) -> list[LoggedModel]:
        search = partial(self._call, "search_logged_models", [experiment], condition or None)
        models = [*(page := search())]
        while page.token:
            models += (page := search(page_token=page.token))
        return [
            LoggedModel(
                model.model_id,
                model.name,
                [
                    (m.run_id, m.key, m.dataset_name or "", m.step, m.value, m.timestamp)
                    for m in model.metrics or ()
                ],
            )
            for model in models
        ]

    def has_traces(self, experiment: str, condition: str) -> bool:
        if not hasattr(self._client, "search_traces"):
            return False
        # Newer clients refuse the older keyword on Databricks.
        known = signature(self._client.search_traces).parameters
        query = {"locations" if "locations" in known else "experiment_ids": [experiment]}
        return bool(self._call("search_traces", **query, filter_string=condition, max_results=1))

    def after_a_failure(self) -> AbstractContextManager[object]:
        return self._retries.hurried()

    def create_experiment(self, name: str, artifact_location: str | None) -> str:
        return str(self._call("create_experiment", name, artifact_location))

    def create_run(
        self,
        experiment: str,
        name: str,
        start: int,
        tags: Mapping[str, str],
        same_id_runs: Sequence[str],
    ) -> str:
        return str(self._call("create_run", experiment, start, dict(tags), name).info.run_id)

    def log_texts(self, run_id: str, kind: TextKind, batch: Pairs) -> None:
        entity = self._mlflow.entities.RunTag if kind == "tags" else self._mlflow.entities.Param
        self._log(run_id, **{kind: [entity(*pair) for pair in batch]})

    def log_points(self, run_id: str, batch: list[PointRow]) -> None:
        metric = self._mlflow.entities.Metric
        self._log(run_id, metrics=[metric(k, value, at, step) for k, step, value, at in batch])

    def delete_tag(self, run_id: str, key: str) -> None:
        self._call("delete_tag", run_id, key)

    def set_status(self, run_id: str, status: str, end: int) -> None:
        # For a remote store this prints links, which would spoil `--json`.
        with redirect_stdout(StringIO()):
            self._call("set_terminated", run_id, status, end)

    def delete_run(self, run_id: str) -> None:
        self._call("delete_run", run_id)

    @cached_property
    def _client(self) -> Any:
        return self._mlflow.MlflowClient(self._uri)

    def _exists(self) -> bool:
        """Making a client sets up a store that is not there, which a dry run must not."""
        if "_client" in vars(self) or not self._uri.startswith(DATABASES):
            return True
        sqlalchemy, schema = sdk.load("sqlalchemy"), sdk.load("mlflow.store.db.utils")
        with self._explained():
            engine = sqlalchemy.create_engine(self._uri, poolclass=sqlalchemy.NullPool)
            if not sqlalchemy.inspect(engine).has_table("runs"):
                return False
            found, needed = schema._get_schema_version(engine), schema._get_latest_schema_revision()
        # The client would migrate an older schema unasked.
        if found != needed:
            raise LogbridgeError(
                f"{self.address} belongs to another release of MLflow than the installed "
                f"{self._mlflow.__version__} (schema {found}, not {needed}). Import through its "
                "server, or install that release beside logbridge. `mlflow db upgrade` would lock "
                "an older MLflow out of it"
            )
        return True

    def _log(self, run_id: str, **entities: list[Any]) -> None:
        self._call("log_batch", run_id, synchronous=True, **entities)

    def _call(self, method: str, *arguments: object, **keywords: object) -> Any:
        def attempt() -> Any:
            with self._explained(), sdk.variables(_FEW_RETRIES), sdk.workspace(self._workspace):
                return getattr(self._client, method)(*arguments, **keywords)

        return self._retries.call(attempt)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            said = " ".join(str(error).replace(self._uri, self.address).split())
            message = f"MLflow at {self.address}: {said[:700]}"
            status = getattr(error, "get_http_status_code", lambda: 0)()
            if _RATE_LIMIT.search(said):
                # The client has obeyed any `Retry-After`, and passes no header on.
                raise RateLimitedError({}) from error
            if is_about_size(status, said) or "error code 413" in said:
                raise TooLargeError(message, said) from error
            # The client hides the HTTP status, and gives 500 for most of what it does not know.
            is_unreached = any(isinstance(each, OSError) for each in (error, error.__context__))
            if is_unreached or status in _UNAVAILABLE:
                raise LogbridgeError(message) from error
            raise RefusedError(message) from error


def _stored(run: Any) -> StoredRun:
    return StoredRun(
        id=run.info.run_id,
        name=run.info.run_name or "",
        tags=run.data.tags,
        status=run.info.status,
        start=run.info.start_time,
        end=run.info.end_time,
        artifact_uri=run.info.artifact_uri or "",
        experiment=run.info.experiment_id,
        deleted=run.info.lifecycle_stage == "deleted",
        metric_keys=list(run.data.metrics),
        params=run.data.params,
    )
