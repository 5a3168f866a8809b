"""A stand-in for W&B's server, which the real SDK and the real `wandb sync` talk to on loopback.

It is stricter than the service may be: every history line that arrives is appended, whatever its
offset, so that nothing sent twice goes unnoticed.
"""

import gzip
import json
import os
import re
import subprocess
import sys
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

ENTITY = "team"


@dataclass
class StoredRun:
    id: str
    project: str
    name: str = ""
    notes: str = ""
    tags: list = field(default_factory=list)
    config: dict = field(default_factory=dict)
    summary: dict = field(default_factory=dict)
    rows: list = field(default_factory=list)
    files: set = field(default_factory=set)
    host: str = ""
    state: str = "running"

    def node(self):
        last = {"lastStep": max(row["_step"] for row in self.rows)} if self.rows else {}
        return {
            "id": f"{self.project}:{self.id}",
            "projectId": "1",
            "name": self.id,
            "displayName": self.name or self.id,
            "notes": self.notes,
            "tags": self.tags,
            "state": self.state,
            "config": json.dumps(self.config),
            "summaryMetrics": json.dumps(self.summary),
            "systemMetrics": "{}",
            "sweepName": None,
            "historyLineCount": len(self.rows),
            "historyKeys": {"keys": {key: {} for row in self.rows for key in row}, **last},
            "project": {"id": "1", "name": self.project, "entity": {"id": "1", "name": ENTITY}},
        }

    def curve(self, key):
        return [(row["_step"], row[key]) for row in self.rows if key in row]


def passes(value, test):
    return re.search(test["$regex"], value) if "$regex" in test else value in test["$in"]


class Refused(Exception):
    pass


class StandIn(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.runs, self.deleted, self.requests, self.bodies = {}, set(), [], []
        self.lock = threading.RLock()
        # Each gets an operation's name and may return a status to answer with.
        self.before = self.after = lambda operation: None

    def handle_error(self, request, client_address):
        """Clients get killed here."""

    def only_run(self):
        (run,) = self.runs.values()
        return run

    def named(self, name):
        (run,) = (run for run in self.runs.values() if run.name == name)
        return run

    def delete(self, run):
        self.deleted.add((run.project, run.id))
        del self.runs[run.project, run.id]

    def file_stream(self, project, run_id, body):
        run = self.runs.get((project, run_id))
        if run is None:
            raise Refused(404, "run not found")
        files = body.get("files") or {}
        run.rows += map(json.loads, files.get("wandb-history.jsonl", {}).get("content", ()))
        for line in files.get("wandb-summary.json", {}).get("content", ()):
            run.summary = json.loads(line)
        run.files |= files.keys() - {"wandb-history.jsonl", "wandb-summary.json"}
        if body.get("complete"):
            run.state = {0: "finished", 255: "killed"}.get(body.get("exitcode", 0), "failed")
        return {"exitcode": None, "limits": {}}

    def graphql(self, operation, query, given):
        if operation == "UpsertBucket":
            return {"upsertBucket": {"bucket": self.upsert(given).node(), "inserted": True}}
        if operation == "DeleteRun":
            if run := self.runs.get(tuple(given["id"].split(":"))):
                self.delete(run)
            return {"deleteRun": {"clientMutationId": None}}
        if re.search(r"\bviewer\b", query):
            viewer = {"id": "1", "entity": ENTITY, "username": "me", "name": "me", "email": ""}
            viewer |= {"flags": "{}", "admin": False, "deletedAt": None}
            return {"viewer": viewer | {"teams": {"edges": []}, "apiKeys": {"edges": []}}}
        if "serverInfo" in query and "project" not in given:
            return {"serverInfo": {"features": [], "cliVersionInfo": {"max_cli_version": "1"}}}
        project = given.get("project")
        if operation == "Runs":
            return {"project": self.page(project, given)}
        run_id = next((given[k] for k in ("name", "run", "runName", "runId") if k in given), None)
        run = self.runs.get((project, run_id))
        if operation == "CreateRunFiles":
            run.files |= set(given["files"])
            files = [{"name": name, "uploadUrl": f"{self.url}/put"} for name in given["files"]]
            return {"createRunFiles": {"runID": run_id, "uploadHeaders": [], "files": files}}
        node = run and run.node() | self.details(run, operation, given)
        if operation == "RunResumeStatus":
            entity = {"id": "1", "name": ENTITY}
            return {"model": {"id": "1", "name": project, "entity": entity, "bucket": node}}
        return {"project": {"run": node}}

    def upsert(self, given):
        key = (given.get("project"), given.get("name"))
        key = tuple(given["id"].split(":")) if given.get("id") else key
        if key in self.deleted:
            raise Refused(409, f"run {key[1]} was previously created and deleted; try a new id")
        run = self.runs.setdefault(key, StoredRun(key[1], key[0]))
        for attribute in ("displayName", "notes", "tags", "host"):
            if given.get(attribute) is not None:
                setattr(run, attribute.replace("displayName", "name"), given[attribute])
        run.config = json.loads(given["config"]) if given.get("config") else run.config
        return run

    def page(self, project, given):
        if not any(key[0] == project for key in (*self.runs, *self.deleted)):
            return None
        wanted = json.loads(given["filters"])
        nodes = [run.node() for run in self.runs.values() if run.project == project]
        nodes = [n for n in nodes if all(passes(n[key], test) for key, test in wanted.items())]
        first = int(given.get("cursor") or 0)
        end = first + given["perPage"]
        edges = [{"node": n, "cursor": str(at)} for at, n in enumerate(nodes[first:end], first + 1)]
        info = {"endCursor": str(end), "hasNextPage": end < len(nodes)}
        return {"runCount": len(nodes), "runs": {"edges": edges, "pageInfo": info}}

    def details(self, run, operation, given):
        if operation == "RunResumeStatus":
            tail = json.dumps([json.dumps(row) for row in run.rows[-1:]])
            counts = {"logLineCount": 0, "eventsLineCount": 0, "wandbConfig": '{"t": 1}'}
            return counts | {"historyTail": tail, "eventsTail": "[]"}
        if operation == "RunFiles":
            edges = [{"node": {"name": name}, "cursor": name} for name in sorted(run.files)]
            info = {"endCursor": None, "hasNextPage": False}
            return {"fileCount": len(edges), "files": {"edges": edges, "pageInfo": info}}
        if operation == "RunParquetHistory":
            live = [{"_step": row["_step"]} for row in run.rows]
            return {"parquetHistory": {"parquetUrls": [], "liveData": live}}
        size = given.get("pageSize", given.get("samples"))
        if size is None:
            return {}
        if size >= 2**31:
            raise Refused(400, "Int cannot represent a value of more than 32 bits")
        low, high = given.get("minStep", 0), given.get("maxStep", 2**63)
        rows = [row for row in run.rows if low <= row["_step"] < high]
        return {"history": [json.dumps(row) for row in rows[:size]]}


class Handler(BaseHTTPRequestHandler):
    def do_PUT(self):
        self.server.bodies.append(self.body())
        self.answer(200, {})

    def do_POST(self):
        server, raw = self.server, self.body()
        body = json.loads(raw)
        named = re.search(r"(?:query|mutation)\s+(\w+)", body.get("query", ""))
        operation = named[1] if named else self.path.rpartition("/")[2]
        server.requests.append(operation)
        server.bodies.append(raw)
        try:
            if status := server.before(operation):
                raise Refused(status, "refused by the test")
            with server.lock:
                if operation == "file_stream":
                    reply = server.file_stream(*self.path.split("/")[-3:-1], body)
                else:
                    given = body.get("variables") or {}
                    reply = {"data": server.graphql(operation, body["query"], given)}
            if status := server.after(operation):
                raise Refused(status, "lost by the test")
            self.answer(200, reply)
        except Refused as refusal:
            self.answer(refusal.args[0], {"errors": [{"message": refusal.args[1]}]})

    def body(self):
        raw = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        return gzip.decompress(raw) if self.headers.get("Content-Encoding") == "gzip" else raw

    def answer(self, status, reply):
        raw = json.dumps(reply).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(raw)))
        self.end_headers()
        self.wfile.write(raw)

    def log_message(self, *arguments):
        pass


@pytest.fixture(autouse=True)
def no_login(tmp_path_factory, monkeypatch):
    """Keep the SDK from the real user's login, settings and caches."""
    home = tmp_path_factory.getbasetemp() / "wandb-home"
    for name in ("NETRC", "WANDB_CONFIG_DIR", "WANDB_CACHE_DIR", "WANDB_DATA_DIR"):
        monkeypatch.setenv(name, str(home / name))


@pytest.fixture
def server(monkeypatch):
    """A running stand-in, and a user who is logged in to it."""
    with StandIn() as stand_in:
        threading.Thread(target=stand_in.serve_forever, args=(0.02,), daemon=True).start()
        monkeypatch.setenv("WANDB_BASE_URL", stand_in.url)
        monkeypatch.setenv("WANDB_API_KEY", "k" * 40)
        monkeypatch.setenv("WANDB_MODE", "online")
        yield stand_in
        stand_in.shutdown()


@pytest.fixture
def wandb_sync(server):
    """The SDK's own command, as a user types it."""

    def run(*arguments):
        command = [sys.executable, "-m", "wandb", "sync", *map(str, arguments)]
        subprocess.run(command, check=True, stdin=subprocess.DEVNULL, timeout=120)

    return run


SDK_SCRIPT = """
import sys, wandb

def start(run_id, typed=False, **more):
    settings = dict(console="off", x_disable_stats=True, x_disable_meta=True, disable_git=True)
    settings |= dict(x_disable_machine_info=True, x_save_requirements=False, host="")
    if typed and "x_history_value_encoding_typed" in wandb.Settings.model_fields:
        settings |= dict(x_history_value_encoding_typed=True, x_history_value_encoding_json=False)
    return wandb.init(dir=sys.argv[1], id=run_id, project="p", settings=settings, **more)

with start("trainer", name="live", config={"max_steps": 30}, tags=["team=a"]) as run:
    run.define_metric("train/global_step")
    run.define_metric("*", step_metric="train/global_step", step_sync=True)
    for step, loss in [(10, 1.5), (20, float("nan")), (30, 1e-9)]:
        run.log({"train/loss": loss, "train/global_step": step})
    run.log({"eval/loss": float("inf"), "train/global_step": 30})
    run.summary["total_flos"] = 9.0

with start("twin", name="live", config={"max_steps": 30}, tags=["team=a"]) as run:
    run.define_metric("train/global_step")
    run.define_metric("*", step_metric="train/global_step", step_sync=True)
    for step, loss in [(10, 1.5), (20, float("nan")), (30, 1e-9)]:
        own = {"train/global_step": step, "_timestamp": 1_700_000_000}
        run.log({"train/loss": loss} | own, step=step)
    run.log({"eval/loss": float("inf")} | own, step=30)

for run_id in ("rich", "typed"):
    about = dict(name=f"{run_id} run", notes="why", tags=["best"], group="sweep")
    run = start(run_id, run_id == "typed", config={"optimizer": {"lr": 0.1}}, **about)
    run.config.update({"api_key": "hunter2hunter2", "late": True})
    run.define_metric("val/*", step_metric="epoch")
    for step in range(1500):
        run.log({"loss": 1 / (step + 1), "n": step, "deep": {"x": -step}, "_timestamp": 1e9 + step})
        if step % 500 == 499:
            late = {"_timestamp": 1e9 + step + 0.5, "weights": wandb.Histogram([1, 2, 3])}
            run.log({"val/acc": step / 2000, "epoch": step // 500 + 1, "phase": "val"} | late)
    run.finish(exit_code=1)

with start("fraction") as run:
    run.define_metric("loss", step_metric="epoch")
    for step in range(3):
        run.log({"loss": 3.0 - step, "epoch": step / 2})
"""


@pytest.fixture(scope="session")
def sdk_runs(tmp_path_factory):
    """The folders of runs that the SDK wrote offline, by id."""
    folder = tmp_path_factory.mktemp("sdk")
    env = os.environ | {"WANDB_MODE": "offline", "WANDB_SILENT": "true"}
    env |= dict.fromkeys(("WANDB_CONFIG_DIR", "WANDB_CACHE_DIR", "WANDB_DATA_DIR"), str(folder))
    subprocess.run([sys.executable, "-c", SDK_SCRIPT, folder], check=True, env=env, timeout=120)
    return {path.name.split("-")[-1]: path for path in folder.glob("wandb/offline-run-*")}
