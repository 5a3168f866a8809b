"""One real `mlflow server`, a proxy that makes it fail, and MLflow's own client to judge with."""

import http.client
import json
import math
import shutil
import threading
import uuid
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

import logbridge
from servers import mlflow_server


class Tracker:
    """One experiment at one URI."""

    def __init__(self, uri, direct_uri=None, options=None):
        import mlflow

        self.uri, self.project, self.options = uri, uuid.uuid4().hex, options or {}
        self.client = mlflow.MlflowClient(direct_uri or uri)

    def imports(self, log, *, replace=False, call=logbridge.import_logs, **options):
        options = logbridge.Options(plugin_options=self.options, **options)
        how = {"replace": True} if replace else {}
        return call(log, f"mlflow={self.uri}", options, project=self.project, **how)

    def verifies(self, log, **options):
        return self.imports(log, call=logbridge.verify, **options)

    def arguments(self, log):
        return ["import", "--to", f"mlflow={self.uri}", "--project", self.project, str(log)]

    @property
    def experiment(self):
        found = self.client.get_experiment_by_name(self.project)
        return found.experiment_id if found else self.client.create_experiment(self.project)

    def runs(self, deleted_too=False):
        return self.client.search_runs([self.experiment], run_view_type=3 if deleted_too else 1)

    def only(self):
        (run,) = self.runs()
        return run

    def history(self, run, key):
        found = self.client.get_metric_history(run.info.run_id, key)
        return [(m.step, plain(m.value), m.timestamp) for m in sorted(found, key=lambda m: m.step)]

    def content(self):
        """All that the client shows of the only run, less its ids and the mark's file stamps."""
        run = self.only()
        info = dict(run.info)
        for key in ("run_id", "experiment_id"):
            assert f"/{info[key]}/" in info["artifact_uri"]
        tags = dict(run.data.tags)
        tags["mlflow.logbridge.mark"] = json.loads(tags["mlflow.logbridge.mark"])["points"]
        return {
            "info": {k: v for k, v in info.items() if not k.endswith(("id", "uri"))},
            "user": run.info.user_id,
            "tags": tags,
            "params": run.data.params,
            "latest": {key: plain(value) for key, value in run.data.metrics.items()},
            "points": {key: self.history(run, key) for key in run.data.metrics},
        }


def plain(value):
    return "nan" if math.isnan(value) else value


@pytest.fixture
def new_database(empty_database, tmp_path):
    def new(**options):
        path = shutil.copy(empty_database, tmp_path / f"{uuid.uuid4().hex}.db")
        tracker = Tracker(f"sqlite:///{path}", options=options)
        tracker.path = path
        return tracker

    return new


@pytest.fixture
def database(new_database):
    return new_database()


@pytest.fixture(scope="session")
def server_port(empty_database, tmp_path_factory):
    with mlflow_server(tmp_path_factory.mktemp("server"), empty_database) as port:
        yield port


class Relay(BaseHTTPRequestHandler):
    """`server.fault(endpoint, headers)` gives None, or a status (0 hangs up) and whether the
    request reaches MLflow first. `server.refusal(endpoint, body)` gives None, or a status, a reply
    and headers to answer with."""

    def relay(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        endpoint = self.path.partition("?")[0].removeprefix("/api/2.0/mlflow/")
        self.server.seen.append(endpoint)
        status, delivered = self.server.fault(endpoint, self.headers) or (None, True)
        reply = b'{"message": "injected"}'
        headers, is_json = {}, self.command != "PUT"
        if refusal := self.server.refusal(endpoint, json.loads((is_json and body) or "{}")):
            status, reply, headers = refusal[0], json.dumps(refusal[1]).encode(), refusal[2]
        elif delivered:
            with closing(http.client.HTTPConnection("127.0.0.1", self.server.upstream)) as upstream:
                upstream.request(
                    self.command, self.path, body, {"Content-Type": "application/json"}
                )
                response = upstream.getresponse()
                if status is None:
                    status, reply = response.status, response.read()
        if status:
            with suppress(OSError):
                self.send_response(status)
                for name, value in (headers | {"Content-Length": len(reply)}).items():
                    self.send_header(name, str(value))
                self.end_headers()
                self.wfile.write(reply)

    do_GET = do_POST = do_PUT = relay

    def log_message(self, *arguments):
        pass


@pytest.fixture
def proxy(server_port):
    """It takes one request at a time, so none from a killed import overtakes the next one's."""
    with HTTPServer(("127.0.0.1", 0), Relay) as relay:
        relay.upstream, relay.seen, relay.fault = server_port, [], lambda *request: None
        relay.refusal = relay.fault
        threading.Thread(target=relay.serve_forever, args=(0.01,), daemon=True).start()
        yield relay
        relay.shutdown()


@pytest.fixture
def new_remote(proxy, server_port, monkeypatch):
    """logbridge goes through the proxy, and the judging client straight to the server."""
    # Older clients upload artifacts there, whatever their own URI.
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{server_port}")
    return lambda: Tracker(
        f"http://127.0.0.1:{proxy.server_port}", f"http://127.0.0.1:{server_port}"
    )


@pytest.fixture
def remote(new_remote):
    return new_remote()


@pytest.fixture(params=["bulk", "client", pytest.param("server", marks=pytest.mark.slow)])
def new_tracker(request, new_database):
    """Each way that logbridge writes."""
    if request.param == "server":
        return request.getfixturevalue("new_remote")
    return lambda: new_database(**{"mlflow.bulk": "on" if request.param == "bulk" else "off"})


@pytest.fixture
def tracker(new_tracker):
    return new_tracker()
