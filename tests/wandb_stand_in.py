"""A stand-in for W&B's server at its worst, which the real SDK talks to on loopback.

It checks the key, refuses queries that it does not know, gives short pages, samples a long page of
history down, flattens nested keys, and never gives out a deleted id again. It serves the history of
a closed run as Parquet and adds the export's manifest to the run's files. Every history line that
arrives is appended, whatever its offset, so that nothing sent twice goes unnoticed. A test can
also make its list, its row counts or its exports lag, count too many rows, and limit the rate.
"""

import base64
import gzip
import hashlib
import io
import json
import math
import re
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timezone
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote, unquote

ENTITY = "team"
KEY = "k" * 40
IDENTITY = "signed.identity.token"
LOGINS = ("Basic " + base64.b64encode(f"api:{KEY}".encode()).decode(), "Bearer access")
LONGEST_PAGE = 5
MOST_SAMPLES = 10_000
MANIFEST = "artifact/4711/wandb_manifest.json"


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
    contents: dict = field(default_factory=dict)
    """Of the files whose bytes have arrived."""
    artifacts: list = field(default_factory=list)
    """The name and type of each that it logged, and its id if it was uploaded."""
    events: list = field(default_factory=list)
    console: dict = field(default_factory=dict)
    """The lines of the Logs tab, by number."""
    program: str = ""
    is_exported: bool = True
    """The service exports a run some hours after its end."""
    phantom_rows: int = 0
    """How many it counts and does not have."""
    withheld: slice = field(default_factory=lambda: slice(0))
    """The rows that it has, and does not serve yet."""
    host: str = ""
    group: str = ""
    job_type: str = ""
    state: str = "running"
    heartbeat: float = field(default_factory=time.time)

    def node(self, counted=None):
        rows = self.rows[:counted]
        last = {"lastStep": max(row["_step"] for row in rows)} if rows else {}
        heartbeat = datetime.fromtimestamp(self.heartbeat, timezone.utc)
        return {
            "id": f"{self.project}:{self.id}",
            "projectId": "1",
            "name": self.id,
            "displayName": self.name or self.id,
            "notes": self.notes,
            "tags": list(self.tags),
            "state": self.state,
            "group": self.group or None,
            "jobType": self.job_type or None,
            "createdAt": heartbeat.strftime("%Y-%m-%dT%H:%M:%SZ"),
            "heartbeatAt": heartbeat.strftime("%Y-%m-%dT%H:%M:%SZ"),
            "config": json.dumps(self.config),
            "summaryMetrics": json.dumps(self.summary),
            "systemMetrics": "{}",
            "sweepName": None,
            "historyLineCount": len(rows) + self.phantom_rows,
            "historyKeys": {"keys": {key: {} for key in set().union(*rows)}, **last},
            "project": {"id": "1", "name": self.project, "entity": {"id": "1", "name": ENTITY}},
        }

    def curve(self, key):
        return [(row["_step"], row[key]) for row in self.rows if key in row]

    def exported(self):
        """The last row stays live, as rows do that came after the service's last export."""
        return [] if self.state == "running" or not self.is_exported else self.rows[:-1]

    def parquet(self):
        import pyarrow
        import pyarrow.parquet

        rows, file = self.exported(), io.BytesIO()
        columns = {}
        for key in set().union(*rows):
            cells = [row.get(key) for row in rows]
            with suppress(TypeError, ValueError):
                cells = [cell if cell is None or key == "_step" else float(cell) for cell in cells]
            columns[key] = cells
        pyarrow.parquet.write_table(pyarrow.table(columns), file)
        return file.getvalue()


def passes(value, test):
    return re.search(test["$regex"], value) if "$regex" in test else value in test["$in"]


def page_of(nodes, cursor, size):
    first = int(cursor or 0)
    end = first + min(size or LONGEST_PAGE, LONGEST_PAGE)
    edges = [{"node": n, "cursor": str(at)} for at, n in enumerate(nodes[first:end], first + 1)]
    return {"edges": edges, "pageInfo": {"endCursor": str(end), "hasNextPage": end < len(nodes)}}


def flattened(row, prefix=""):
    for key, value in row.items():
        if isinstance(value, dict) and value and "_type" not in value:
            yield from flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def sampled(rows, samples):
    count = min(samples, MOST_SAMPLES, len(rows))
    return [json.dumps(rows[at * len(rows) // count]) for at in range(count)]


def artifact_node(run, name, kind, artifact_id=None):
    project = {"id": "1", "internalId": "1", "name": run.project, "entity": {"name": ENTITY}}
    node = {"__typename": "Artifact", "versionIndex": 0, "artifactType": {"name": kind}}
    node["id"] = artifact_id or name
    node["artifactSequence"] = {"__typename": "ArtifactSequence", "name": name, "project": project}
    node |= dict.fromkeys(("description", "metadata", "historyStep", "commitHash", "updatedAt"))
    node |= {"ttlDurationSeconds": 0, "ttlIsInherited": False, "tags": [], "aliases": []}
    return node | {"state": "COMMITTED", "size": 1, "digest": "0", "fileCount": 1, "createdAt": "0"}


class Refused(Exception):
    pass


class StandIn(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.runs, self.deleted, self.requests, self.bodies = {}, set(), [], []
        self.rows_received, self.turned_away = 0, []
        self.deleted_status, self.phantom_rows = 410, 0
        self.artifact_ids, self.blobs = {}, {}
        """The id for each client's id; and manifests by that id, and their files by digest."""
        self.lock, self.connections = threading.RLock(), set()
        # Each gets an operation's name and may return a status to answer with.
        self.before = self.after = lambda operation: None
        self.limit_rate(0)
        self.catch_up()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()

    def process_request(self, request, client_address):
        self.connections.add(request)
        super().process_request(request, client_address)

    def shutdown_request(self, request):
        super().shutdown_request(request)
        self.connections.discard(request)

    def handle_error(self, request, client_address):
        """Clients get killed here."""

    def freeze_listing(self):
        self.old_listing = [self.node(run) for run in self.runs.values()]

    def freeze_counts(self):
        self.old_counts = {key: len(run.rows) for key, run in self.runs.items()}

    def catch_up(self):
        self.old_listing = self.old_counts = None

    def limit_rate(self, seconds, *, starting_at=None, only=None, header="RateLimit-Reset"):
        """Answer 429 for that long, from now or from the first request of an operation."""
        self.window, self.trigger, self.limited, self.header = seconds, starting_at, only, header
        self.reset = 0 if starting_at else time.monotonic() + seconds

    def rate_limit_headers(self, operation):
        """None while there is quota left."""
        if operation == self.trigger:
            self.trigger, self.reset = None, time.monotonic() + self.window
        left = math.ceil(self.reset - time.monotonic())
        if left <= 0 or (self.limited and operation not in self.limited):
            return None
        self.turned_away.append(operation)
        return {"RateLimit-Limit": 1000, "RateLimit-Remaining": 0, self.header: left}

    def only_run(self):
        (run,) = self.runs.values()
        return run

    def named(self, name):
        (run,) = (run for run in self.runs.values() if run.name == name)
        return run

    def delete(self, run):
        self.deleted.add((run.project, run.id))
        del self.runs[run.project, run.id]

    def node(self, run):
        lags = self.old_counts is not None
        return run.node(self.old_counts.get((run.project, run.id), 0) if lags else None)

    def file_stream(self, project, run_id, body):
        run = self.runs.get((project, run_id))
        if run is None:
            raise Refused(404, "run not found")
        files = body.get("files") or {}
        lines = files.get("wandb-history.jsonl", {}).get("content", ())
        run.rows += (dict(flattened(json.loads(line))) for line in lines)
        run.events += map(json.loads, files.get("wandb-events.jsonl", {}).get("content", ()))
        if output := files.get("output.log"):
            run.console |= enumerate(output["content"], output["offset"])
        run.heartbeat = time.time()
        self.rows_received += len(lines)
        for line in files.get("wandb-summary.json", {}).get("content", ()):
            run.summary = json.loads(line)
        run.files |= files.keys() - {
            "wandb-history.jsonl",
            "wandb-summary.json",
            "wandb-events.jsonl",
        }
        if body.get("complete"):
            run.state = {0: "finished", 255: "killed"}.get(body.get("exitcode", 0), "failed")
        return {"exitcode": None, "limits": {}}

    def graphql(self, operation, given):
        if operation == "UpsertBucket":
            return {"upsertBucket": {"bucket": self.node(self.upsert(given)), "inserted": True}}
        if operation == "DeleteRun":
            if run := self.runs.get(tuple(given["id"].split(":"))):
                self.delete(run)
            return {"deleteRun": {"clientMutationId": None}}
        if operation in ("Viewer", "GetViewer", "GetDefaultEntity"):
            viewer = {"id": "1", "entity": ENTITY, "username": "me", "name": "me", "email": ""}
            viewer |= {"flags": "{}", "admin": False, "deletedAt": None}
            return {"viewer": viewer | {"teams": {"edges": []}, "apiKeys": {"edges": []}}}
        if operation in ("ServerInfo", "ServerFeaturesQuery"):
            return {"serverInfo": {"features": [], "cliVersionInfo": {"max_cli_version": "1"}}}
        if reply := self.about_artifacts(operation, given.get("input", given)):
            return reply
        project = given.get("project")
        if operation == "Runs":
            return {"project": self.listing(project, given)}
        if operation not in ABOUT_A_RUN:
            raise Refused(400, f"the stand-in does not know the query {operation}")
        run_id = next(given[key] for key in ("name", "run", "runName", "runId") if key in given)
        run = self.runs.get((project, run_id))
        if operation == "CreateRunFiles":
            run.files |= set(given["files"])
            files = [{"name": n, "uploadUrl": self.file_url(run, n)} for n in given["files"]]
            return {"createRunFiles": {"runID": run_id, "uploadHeaders": [], "files": files}}
        node = run and self.node(run) | self.details(run, operation, given)
        if operation == "RunResumeStatus":
            entity = {"id": "1", "name": ENTITY}
            return {"model": {"id": "1", "name": project, "entity": entity, "bucket": node}}
        return {"project": {"run": node}}

    def about_artifacts(self, operation, given):
        if operation == "CreateArtifact":
            artifact_id = self.artifact_ids[given["clientID"]] = f"A{len(self.artifact_ids)}"
            logged = given["artifactCollectionName"], given["artifactTypeName"], artifact_id
            self.runs[given["projectName"], given["runName"]].artifacts.append(logged)
            made = {"id": artifact_id, "state": "PENDING", "artifactSequence": {}}
            return {"createArtifact": {"artifact": made}}
        if operation in ("CreateArtifactManifest", "UpdateArtifactManifest"):
            artifact_id = given.get("artifactID") or given["artifactManifestID"]
            file = {"id": "1", "uploadUrl": f"{self.url}/blob/{artifact_id}", "uploadHeaders": []}
            manifest = {"artifactManifest": {"id": artifact_id, "file": file}}
            return {operation[0].lower() + operation[1:]: manifest}
        if operation == "CreateArtifactFiles":
            nodes = [
                {"uploadUrl": f"{self.url}/blob/{base64.b64decode(each['md5']).hex()}"}
                | {"uploadHeaders": [], "artifact": {"id": each["artifactID"]}}
                for each in given["artifactFiles"]
            ]
            return {"createArtifactFiles": {"files": {"edges": [{"node": n} for n in nodes]}}}
        if operation == "CommitArtifact":
            return {"commitArtifact": {"artifact": {"id": given["artifactID"], "digest": "0"}}}
        if operation == "ClientIDMapping":
            found = self.artifact_ids.get(given["clientID"])
            return {"clientIDMapping": found and {"serverID": found}}
        if operation == "FetchArtifactManifest":
            file = {"directUrl": f"{self.url}/blob/{given['id']}"}
            return {"artifact": {"currentManifest": {"file": file}}}
        return None

    def artifact_files(self, path):
        """Those of the artifact that a table's cell names, and the name of the table's."""
        client_id, _, name = path.partition("://")[2].partition("/")
        contents = json.loads(self.blobs[self.artifact_ids[client_id]])["contents"]
        digests = {path: base64.b64decode(each["digest"]).hex() for path, each in contents.items()}
        return {path: self.blobs[digest] for path, digest in digests.items()}, name

    def file_url(self, run, name):
        return f"{self.url}/file/{quote(run.project)}/{run.id}/{quote(name, safe='')}"

    def file_node(self, run, name):
        content = run.contents.get(name, b"")
        md5 = base64.b64encode(hashlib.md5(content).digest()).decode()
        return {
            "name": name,
            "url": self.file_url(run, name),
            "sizeBytes": len(content),
            "md5": md5,
        }

    def upsert(self, given):
        key = (given.get("project"), given.get("name"))
        key = tuple(given["id"].split(":")) if given.get("id") else key
        if key in self.deleted:
            raise Refused(self.deleted_status, f"run {key[1]} was previously created and deleted")
        run = self.runs.setdefault(key, StoredRun(key[1], key[0], phantom_rows=self.phantom_rows))
        fields = {"displayName": "name", "groupName": "group", "jobType": "job_type"}
        for attribute in (*fields, "notes", "tags", "host", "program"):
            if given.get(attribute) is not None:
                setattr(run, fields.get(attribute, attribute), given[attribute])
        run.config = json.loads(given["config"]) if given.get("config") else run.config
        return run

    def listing(self, project, given):
        if not any(key[0] == project for key in (*self.runs, *self.deleted)):
            return None
        nodes = map(self.node, self.runs.values()) if self.old_listing is None else self.old_listing
        wanted = json.loads(given["filters"]).items()
        nodes = [n for n in nodes if n["project"]["name"] == project]
        nodes = [n for n in nodes if all(passes(n[key], test) for key, test in wanted)]
        page = page_of(nodes, given.get("cursor"), given["perPage"])
        return {"runCount": len(nodes), "runs": page}

    def details(self, run, operation, given):
        exported = run.exported()
        if operation == "RunResumeStatus":
            tail = json.dumps([json.dumps(row) for row in run.rows[-1:]])
            counts = {"logLineCount": len(run.console), "eventsLineCount": len(run.events)}
            counts["wandbConfig"] = json.dumps(run.config.get("_wandb", {}).get("value", {}))
            return counts | {"historyTail": tail, "eventsTail": "[]"}
        if operation == "RunFiles":
            names = given.get("fileNames") or sorted(run.files) + [MANIFEST] * bool(exported)
            files = [self.file_node(run, name) for name in names]
            page = page_of(files, given.get("fileCursor"), given.get("fileLimit"))
            return {"fileCount": len(files), "files": page}
        if operation.endswith("Artifacts"):
            logged = run.artifacts + [("history", "wandb-history")] * bool(exported)
            nodes = [artifact_node(run, *each) for each in logged if "Output" in operation]
            page = page_of(nodes, given.get("cursor"), given.get("perPage"))
            page["pageInfo"]["__typename"] = "PageInfo"
            return {"artifacts": page | {"totalCount": len(nodes)}}
        if operation == "RunParquetHistory":
            urls = [f"{self.url}/export/{run.project}/{run.id}"] * bool(exported)
            live = [{"_step": row["_step"]} for row in run.rows[len(exported) :]]
            return {"parquetHistory": {"parquetUrls": urls, "liveData": live}}
        size = given.get("pageSize", given.get("samples"))
        if size is None:
            return {}
        if size >= 2**31:
            raise Refused(400, "Int cannot represent a value of more than 32 bits")
        low, high = given.get("minStep", 0), given.get("maxStep", 2**63)
        served = list(run.rows)
        del served[run.withheld]
        rows = [row for row in served if low <= row["_step"] < high]
        return {"history": sampled(rows, size), "events": sampled(run.events, size)}


ABOUT_A_RUN = {
    "CreateRunFiles",
    "HistoryPage",
    "Run",
    "RunFiles",
    "RunFullHistory",
    "RunHistoryKeys",
    "RunInputArtifacts",
    "RunOutputArtifacts",
    "RunParquetHistory",
    "RunResumeStatus",
    "RunStoppedStatus",
}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.path.startswith(("/blob/", "/artifacts")):
            blobs = self.server.blobs
            found = [blobs[part] for part in self.path.split("/") if part in blobs]
            self.answer(200 if found else 404, found[-1] if found else {})
            return
        _, kind, project, run_id, *name = map(unquote, self.path.split("/"))
        self.server.requests.append("download" if name else kind)
        run = self.server.runs[project, run_id]
        self.answer(200, run.contents.get(name[0], b"") if name else run.parquet())

    def do_PUT(self):
        if self.path.startswith("/blob/"):
            self.server.blobs[self.path.removeprefix("/blob/")] = self.body()
            self.answer(200, {})
            return
        _, _, project, run_id, name = map(unquote, self.path.split("/"))
        self.server.bodies.append(body := self.body())
        status = self.server.before(f"upload {name}")
        is_whole = len(body) >= int(self.headers.get("Content-Length", 0))
        if is_whole and not status and (run := self.server.runs.get((project, run_id))):
            run.contents[name] = body
        self.answer(status or 200, {})

    def do_POST(self):
        server, raw = self.server, self.body()
        if self.path == "/oidc/token":
            status = 200 if IDENTITY.encode() in raw else 401
            self.answer(status, {"access_token": "access", "expires_in": 3600})
            return
        body = json.loads(raw)
        named = re.search(r"(?:query|mutation)\s+(\w+)", body.get("query", ""))
        operation = named[1] if named else self.path.rpartition("/")[2]
        server.requests.append(operation)
        server.bodies.append(raw)
        headers = None
        try:
            if self.headers["Authorization"] not in LOGINS:
                raise Refused(401, "user is not logged in")
            if status := server.before(operation):
                raise Refused(status, "refused by the test")
            with server.lock:
                if headers := server.rate_limit_headers(operation):
                    raise Refused(429, "rate limit exceeded")
                if operation == "file_stream":
                    reply = server.file_stream(*unquote(self.path).split("/")[-3:-1], body)
                else:
                    reply = {"data": server.graphql(operation, body.get("variables") or {})}
            if status := server.after(operation):
                raise Refused(status, "lost by the test")
            self.answer(200, reply)
        except Refused as refusal:
            self.answer(refusal.args[0], {"errors": [{"message": refusal.args[1]}]}, headers)

    def body(self):
        raw = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        return gzip.decompress(raw) if self.headers.get("Content-Encoding") == "gzip" else raw

    def answer(self, status, reply, headers=None):
        raw = reply if isinstance(reply, bytes) else json.dumps(reply).encode()
        self.send_response(status)
        usual = {"Content-Type": "application/json", "Content-Length": len(raw)}
        for name, value in (usual | (headers or {})).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(raw)

    def log_message(self, *arguments):
        pass
