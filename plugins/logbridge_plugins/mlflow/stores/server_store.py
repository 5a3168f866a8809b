"""An MLflow server, through its REST API."""

from __future__ import annotations

import threading
from collections.abc import Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from functools import partial
from itertools import takewhile
from typing import Any

from logbridge import LogbridgeError
from logbridge_plugins.mlflow.stores.api_store import ApiStore, TextKind
from logbridge_plugins.mlflow.stores.artifacts import of_server
from logbridge_plugins.mlflow.stores.request_limits import Pairs, PointRow
from logbridge_plugins.mlflow.stores.server_histories import Histories, point_of
from logbridge_plugins.mlflow.stores.store import (
    ID_TAG,
    NAME_TAG,
    USER_TAG,
    Artifacts,
    ArtifactsUnreachableError,
    DeniedError,
    LoggedModel,
    Points,
    RefusedError,
    StoredExperiment,
    StoredRun,
    listing,
    local_path,
)
from logbridge_plugins.mlflow.stores.transport import THREADS, Reply, Transport, side_by_side
from logbridge_plugins.retries import TransientError

_ABSENT = "RESOURCE_DOES_NOT_EXIST"
_POINTS_FOR_THREADS = 5000


class ServerStore(ApiStore):
    def __init__(self, uri: str, address: str, workspace: str) -> None:
        super().__init__(address)
        self._uri, self._http = uri, Transport(uri, address, workspace)
        self._unlisted: dict[str, str] = {}
        self._histories = Histories(self._http)

    def experiment(self, name: str) -> StoredExperiment | None:
        try:
            found = self._http.get("experiments/get-by-name", experiment_name=name)["experiment"]
        except RefusedError as error:
            if error.code == _ABSENT:
                return None
            raise
        return StoredExperiment(found["experiment_id"], found["lifecycle_stage"] != "active")

    def experiments(self) -> dict[str, str]:
        found = self._http.pages("experiments/search", "experiments", max_results=1000)
        return {experiment["experiment_id"]: experiment["name"] for experiment in found}

    def search(
        self, experiments: Sequence[str], condition: str, count: int, token: str | None
    ) -> tuple[list[StoredRun], str | None]:
        body = {"experiment_ids": list(experiments), "filter": condition, "max_results": count}
        reply = self._http.post("runs/search", body | ({"page_token": token} if token else {}))
        self._histories.expect(runs := [_stored(run) for run in reply.get("runs", ())])
        return runs, reply.get("next_page_token")

    def run(self, run_id: str) -> StoredRun:
        return _stored(self._get(run_id))

    def metric_keys(self, run_id: str) -> list[str]:
        return sorted(self.run(run_id).latest)

    def histories(self, run: StoredRun, keys: Collection[str] | None = None) -> dict[str, Points]:
        return self._histories.of(run, sorted(run.latest) if keys is None else keys)

    def artifact_names(self, run: StoredRun) -> list[str]:
        # A server that lacks the library or the login for one bucket will lack it for each run.
        place = "/".join(run.artifact_uri.split("/")[:3])
        if place in self._unlisted:
            raise ArtifactsUnreachableError(self._unlisted[place])
        try:
            files = list(self._http.pages("artifacts/list", "files", run_id=run.id))
        except TransientError as error:
            if error.status != 500:
                raise
            self._get(run.id)
            self._unlisted[place] = f"the server cannot list {place} ({error.said})"
            raise ArtifactsUnreachableError(self._unlisted[place]) from None
        # Where the location is a plain path, clients write there themselves.
        return [file["path"] for file in files] or listing(local_path(run.artifact_uri))

    def artifacts(self, run: StoredRun) -> Artifacts:
        return of_server(run, self._http, self._uri)

    def has_inputs_or_outputs(self, run_id: str) -> bool:
        run = self._get(run_id)
        return any(any(run.get(kind, {}).values()) for kind in ("inputs", "outputs"))

    def registered_models(self, condition: str) -> list[str]:
        reply = self._http.get("model-versions/search", filter=condition)
        return [version["name"] for version in reply.get("model_versions", ())]

    def logged_models(self, experiment: str, condition: str) -> list[LoggedModel]:
        body: Reply = {"experiment_ids": [experiment], "filter": condition}
        models = (reply := self._http.post("logged-models/search", body)).get("models", [])
        while token := reply.get("next_page_token"):
            reply = self._http.post("logged-models/search", body | {"page_token": token})
            models += reply.get("models", ())
        return [
            LoggedModel(
                model["info"]["model_id"],
                model["info"]["name"],
                [
                    (
                        each.get("run_id", ""),
                        each["key"],
                        each.get("dataset_name", ""),
                        *point_of(each),
                    )
                    for each in _metrics(model)
                ],
            )
            for model in models
        ]

    def has_traces(self, experiment: str, condition: str) -> bool:
        reply = self._http.get("traces", experiment_ids=experiment, filter=condition, max_results=1)
        return bool(reply.get("traces"))

    def after_a_failure(self) -> AbstractContextManager[object]:
        return self._http.retries.hurried()

    def create_experiment(self, name: str, artifact_location: str | None) -> str:
        try:
            return str(self._http.post("experiments/create", {"name": name})["experiment_id"])
        except RefusedError:
            if found := self.experiment(name):
                return found.id
            raise

    def create_run(
        self,
        experiment: str,
        name: str,
        start: int,
        tags: Mapping[str, str],
        same_id_runs: Sequence[str],
    ) -> str:
        def created() -> Reply | None:
            new = [
                run for run in self.with_id(experiment, tags[ID_TAG]) if run.id not in same_id_runs
            ]
            return {"run": {"info": {"run_id": new[0].id}}} if new else None

        body = {"experiment_id": experiment, "run_name": name, "start_time": start}
        body |= {"user_id": tags.get(USER_TAG, "unknown"), "tags": _pairs(list(tags.items()))}
        return str(self._http.post("runs/create", body, created)["run"]["info"]["run_id"])

    def log_texts(self, run_id: str, kind: TextKind, batch: Pairs) -> None:
        self._http.post("runs/log-batch", {"run_id": run_id, kind: _pairs(batch)})

    def log_points(self, run_id: str, batch: list[PointRow]) -> None:
        points = [
            {"key": key, "step": step, "value": v if v == v else "NaN", "timestamp": at}
            for key, step, v, at in batch
        ]
        # A server on a file store would keep both copies of a batch that is sent again.
        arrived = partial(self._arrived, run_id, batch[-1])
        self._http.post("runs/log-batch", {"run_id": run_id, "metrics": points}, arrived)

    def delete_tag(self, run_id: str, key: str) -> None:
        try:
            self._http.post("runs/delete-tag", {"run_id": run_id, "key": key})
        except RefusedError as error:
            if error.code != _ABSENT:
                raise

    def add_points(self, run_id: str, metrics: Mapping[str, Points]) -> None:
        self._histories.forget(run_id)
        if sum(len(points.steps) for points in metrics.values()) < _POINTS_FOR_THREADS:
            super().add_points(run_id, metrics)
            return
        # A key stays in one thread, so that its points arrive in order.
        by_size = sorted(metrics.items(), key=lambda item: -len(item[1].steps))
        is_over = threading.Event()

        def send(thread: int) -> None:
            batches = self._points.batches(dict(by_size[thread::THREADS]))
            for batch in takewhile(lambda _: not is_over.is_set(), batches):
                self._points.send(batch, partial(self.log_points, run_id))

        try:
            side_by_side([partial(send, thread) for thread in range(THREADS)])
        finally:
            is_over.set()

    def set_status(self, run_id: str, status: str, end: int) -> None:
        self._http.post("runs/update", {"run_id": run_id, "status": status, "end_time": end})

    def delete_run(self, run_id: str) -> None:
        self._http.post("runs/delete", {"run_id": run_id})

    def require_right_to_delete(self, run_id: str) -> None:
        # Restoring a run that is not deleted changes nothing, and takes the same right.
        try:
            self._http.post("runs/restore", {"run_id": run_id})
        except DeniedError:
            raise LogbridgeError(
                "MLflow can only replace a run by deleting it, and your account may not delete "
                f"runs in this experiment. Ask for the MANAGE permission, or have {run_id} deleted"
            ) from None
        except RefusedError:
            return

    def _get(self, run_id: str) -> Any:
        return self._http.get("runs/get", run_id=run_id)["run"]

    def _arrived(self, run_id: str, last: PointRow) -> Reply | None:
        # As text, since NaN equals nothing.
        return {} if str(self.run(run_id).latest.get(last[0])) == str(last[1:]) else None


def _pairs(texts: Pairs) -> list[dict[str, str]]:
    return [{"key": key, "value": text} for key, text in texts]


def _texts(run: Reply, kind: str) -> dict[str, str]:
    return {pair["key"]: pair.get("value", "") for pair in run.get("data", {}).get(kind, ())}


def _stored(run: Reply) -> StoredRun:
    info, tags = run["info"], _texts(run, "tags")
    return StoredRun(
        id=info["run_id"],
        name=tags.get(NAME_TAG) or info.get("run_name", ""),
        tags=tags,
        status=info.get("status", ""),
        start=int(info.get("start_time", 0)),
        end=int(info.get("end_time", 0)),
        artifact_uri=info.get("artifact_uri", ""),
        experiment=info.get("experiment_id", ""),
        deleted=info.get("lifecycle_stage") == "deleted",
        metric_keys=[metric["key"] for metric in _metrics(run)],
        latest={metric["key"]: point_of(metric) for metric in _metrics(run)},
        params=_texts(run, "params"),
    )


def _metrics(holder: Reply) -> list[Reply]:
    return list(holder.get("data", {}).get("metrics", ()))
