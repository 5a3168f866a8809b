"""What logbridge asks of a W&B server, through the SDK's public `wandb.Api` where that can."""

from __future__ import annotations

import json
import os
import re
import tempfile
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Any, TypeVar

from logbridge import Content, LogbridgeError
from logbridge_plugins.attachments.listing import Listing
from logbridge_plugins.retries import RateLimitedError, Retries, SilentError, TransientError
from logbridge_plugins.wandb import sdk
from logbridge_plugins.wandb.layout.history import History
from logbridge_plugins.wandb.layout.names import (
    ID_PATTERN,
    OTHER_ID_PATTERN,
    TABLE_ARTIFACTS,
    Project,
)
from logbridge_plugins.wandb.server.login import Login

T = TypeVar("T")
Download = Callable[[str], str]
"""Saves a file into the given folder, and returns its path."""

# By default the SDK would wait in silence for twenty minutes, for an absent server too.
_RETRIES = {
    "x_graphql_retry_max": 1,
    "x_graphql_retry_wait_min_seconds": 1.0,
    "x_graphql_retry_wait_max_seconds": 1.0,
}
_FIRST_CONTACT_SECONDS = 8
_QUERY_SECONDS = 120
_HEADER_SECONDS = 3
_FILTER_VALUES = 1000
_PAGE_ROWS = 5000
_PAGE_FILES = 500
_MOST_EMPTY_PAGES = 2000
MOST_SAMPLES, _FEWEST_SAMPLES = 10_000, 16
_HISTORY_PAGE = """query HistoryPage($entity: String!, $project: String!, $name: String!,
    $minStep: Int64!, $maxStep: Int64!, $pageSize: Int!) {
  project(name: $project, entityName: $entity) {
    run(name: $name) { history(minStep: $minStep, maxStep: $maxStep, samples: $pageSize) } } }"""
_ARTIFACT_ID = """query ClientIDMapping($clientID: ID!) {
  clientIDMapping(clientID: $clientID) { serverID } }"""


class Client:
    def __init__(self, login: Login, project: Project, *, writes: bool = True) -> None:
        self._writes = writes
        self.base_url, self.api_key = login.base_url, login.api_key
        self.shown = re.sub(r"(?<=://)[^/]*@", "", self.base_url)
        self.retries = Retries(self.shown, repeats=2)
        self._api: Any = None
        entity = self.ask(lambda api: project.entity or login.entity or api.default_entity)
        if not entity:
            raise LogbridgeError("your W&B account has no default entity; use --project TEAM/NAME")
        self.project = Project(project.name, entity)
        self.address = f"{self.shown} (project {self.project})"

    def run(self, run_id: str) -> Any:
        """The run as it is now, or None. The list of runs may be hours behind this."""

        def fetch(api: Any) -> Any:
            api.flush()
            try:
                return api.run(self._path(run_id))
            except Exception as error:
                if "Could not find run" not in str(error):
                    raise
                return None

        try:
            return self.ask(fetch)
        finally:
            # The SDK makes a folder for each id that it is asked about.
            with suppress(OSError):
                scratch = os.environ.get("WANDB_DIR") or tempfile.gettempdir()
                os.rmdir(os.path.join(scratch, self._path(run_id)))

    def listed(self, ids: Sequence[str], titles: Sequence[str] = ()) -> list[Any]:
        """The runs with one of those ids or display names, as the list of runs has them."""
        found: dict[str, Any] = {}
        for field, values in (("name", ids), ("displayName", titles)):
            for first in range(0, len(values), _FILTER_VALUES):
                wanted = {field: {"$in": list(values[first : first + _FILTER_VALUES])}}
                found |= {run.id: run for run in self._matching(wanted)}
        return list(found.values())

    def listed_imports(self) -> list[Any]:
        return self._matching({"name": {"$regex": ID_PATTERN}})

    def newest_of_others(self, most: int) -> list[Any]:
        return self._matching({"name": {"$regex": OTHER_ID_PATTERN}}, most)

    def listed_all(self) -> list[Any]:
        return self._matching({})

    def history(self, run: Any, first_step: int, carry: Collection[str] = ()) -> History:
        """Every row that the server gives."""
        scanned = self._scanned(run, first_step if first_step > 2**31 else 0, History(carry))
        if len(scanned.steps) >= row_count(run):
            return scanned
        paged = History(carry)
        for row in self._paged(run, 0, last_step(run) + 1 or 2**62):
            paged.add(row)
        return max(scanned, paged, key=lambda each: len(each.steps))

    def _scanned(self, run: Any, first_step: int, history: History) -> History:
        """The SDK's own way, which reads the run's export. Its pages are equal ranges of steps."""
        width = _page_width(run, first_step)
        repeats_rows = sdk.is_older_than("0.32")

        def fetch(api: Any) -> None:
            # After a wait, this goes on from the pages that it has.
            start = history.steps[-1] + 1 if history.steps else first_step
            live = api.run(self._path(run.id))
            for row in live.scan_history(page_size=width, min_step=start, use_cache=False):
                if not (repeats_rows and history.steps and row["_step"] <= history.steps[-1]):
                    history.add(row)

        try:
            if width:
                self.ask(fetch)
        finally:
            sdk.remove_cached_exports(self.project.entity, self.project.name, run.id)
        return history

    def _paged(self, run: Any, low: int, high: int, cap: int = 0) -> Iterator[dict[str, Any]]:
        """The server samples a range that has too many rows, and does not say so. What it gives of
        the whole run shows how many it allows, and a range that comes near that is halved."""
        steps = {"minStep": low, "maxStep": high, "pageSize": MOST_SAMPLES}
        lines = self._query(run, _HISTORY_PAGE, **steps)["project"]["run"]["history"]
        cap = cap or max(len(lines), _FEWEST_SAMPLES)
        if 2 * len(lines) <= cap or high - low == 1:
            yield from map(json.loads, lines)
        else:
            yield from self._paged(run, low, (low + high) // 2, cap)
            yield from self._paged(run, (low + high) // 2, high, cap)

    def has_read_export(self, run: Any) -> bool:
        def fetch(api: Any) -> bool:
            with tempfile.TemporaryDirectory(prefix="logbridge-") as folder:
                live = api.run(self._path(run.id))
                exports = live.download_history_exports(folder, require_complete_history=False)
                return bool(exports.paths)

        return bool(_page_width(run, 0)) and self.ask(fetch)

    def system_metrics(self, run: Any) -> list[dict[str, Any]]:
        how = {"samples": MOST_SAMPLES, "pandas": False, "stream": "system"}
        return self.ask(lambda api: list(api.run(self._path(run.id)).history(**how)))

    def artifact_id(self, run: Any, client_id: str) -> str:
        found = self._query(run, _ARTIFACT_ID, clientID=client_id)["clientIDMapping"]
        return str(found["serverID"]) if found else ""

    def _query(self, run: Any, query: str, **variables: object) -> Any:
        """For a query of the SDK's own, for which its public API has no call."""
        return self.ask(lambda api: api.run(self._path(run.id))._exec(query, **variables))

    def files(self, run: Any) -> list[Any]:
        return self.ask(
            lambda api: [*iter(api.run(self._path(run.id)).files(per_page=_PAGE_FILES))]
        )

    def listing(self, run: Any, downloader: Callable[[Any], Download] | None = None) -> Listing:
        """The run's files, each downloaded when it is first read."""
        listing = Listing()
        for file in self.files(run):
            download = downloader(file) if downloader else partial(self.download, file)
            listing.add(file.name, Content.downloaded(size_of(file), download))
        return listing

    def artifacts(self, run: Any) -> list[Any]:
        """Those that the run logged or used, less the service's own exports of it."""

        def fetch(api: Any) -> list[Any]:
            live = api.run(self._path(run.id))
            try:
                linked = [*iter(live.logged_artifacts()), *iter(live.used_artifacts())]
            except Exception as error:
                # A server that does not know the query has no artifacts.
                if _status_and_cause(error)[0] != 400:
                    raise
                return []
            return [
                a for a in linked if a.type in TABLE_ARTIFACTS or not a.type.startswith("wandb-")
            ]

        return self.ask(fetch)

    def file(self, run_id: str, name: str) -> Any:
        return self.ask(lambda api: api.run(self._path(run_id)).file(name))

    def download(self, file: Any, folder: str) -> str:
        def fetch(api: Any) -> str:
            with file.download(folder, replace=True) as copy:
                path = str(copy.name)
            if os.path.getsize(path) < size_of(file):
                raise OSError(f"it sent only part of {file.name}")
            return path

        return self.ask(fetch)

    def delete(self, run_id: str) -> None:
        if self.run(run_id):
            try:
                self.ask(lambda api: api.run(self._path(run_id)).delete())
            except LogbridgeError:
                if self.run(run_id):
                    raise

    def wait_for_rate_limit(self, since: float) -> None:
        """After the server has turned `wandb sync` away. Raises if the wait is too long."""
        self.retries.wait(since, self._limit_headers() or {})

    def refusal(self, detail: str) -> str:
        return (
            f"{self.shown} refuses your login ({self.cleaned(detail)}). "
            f"Set WANDB_API_KEY to a key that may {'write to' if self._writes else 'read'} "
            "the project"
        )

    def cleaned(self, detail: str) -> str:
        detail = re.sub(r"(?<=://)[^/\s]*@", "", " ".join(detail.split()))
        return (detail.replace(self.api_key, "***") if self.api_key else detail)[:300].rstrip(".")

    def _limit_headers(self) -> Mapping[str, str] | None:
        """Those of a 429, if the server gives one now. The SDK passes no header on."""
        # Every error of `requests` is an `OSError`.
        with suppress(OSError):
            reply = sdk.load("requests").post(
                f"{self.base_url}/graphql",
                json={"query": "query Viewer { viewer { id } }"},
                auth=self.api_key and ("api", self.api_key),
                timeout=_HEADER_SECONDS,
                allow_redirects=False,
            )
            return reply.headers if reply.status_code == 429 else None
        return None

    def _path(self, run_id: str) -> str:
        return f"{self.project}/{run_id}"

    def _matching(self, filters: dict[str, Any], newest: int | None = None) -> list[Any]:
        pages: Any = None

        def fetch(api: Any) -> list[Any]:
            # After a wait, this goes on from the pages that it has.
            nonlocal pages
            api.flush()
            try:
                if pages is None:
                    order = "-created_at" if newest else "+created_at"
                    pages = api.runs(str(self.project), filters, order, newest or 200, lazy=False)
                return [*islice(pages, newest)]
            except ValueError as error:
                if "Could not find project" not in str(error):
                    raise
                return []

        return self.ask(fetch)

    def ask(self, question: Callable[[Any], T]) -> T:
        def attempt() -> T:
            try:
                self._api = self._api or self._connect()
                return question(self._api)
            except LogbridgeError:
                raise
            except Exception as error:
                status, cause = _status_and_cause(error)
            raise self._judged(status, cause) from cause

        return self.retries.call(attempt)

    def _judged(self, status: int, cause: BaseException) -> Exception:
        if status in (401, 403) or (status != 429 and "API key" in str(cause)):
            return LogbridgeError(self.refusal(str(cause)))
        timed_out = isinstance(cause, TimeoutError)
        # The SDK may have slept through its time, as a `Retry-After` told it to.
        headers = self._limit_headers() if status == 429 or timed_out else None
        if status == 429 or headers:
            # An `Api` that has met a limit sends one request in ten seconds from then on.
            self._api = None
            return RateLimitedError(headers or {})
        detail = "it did not answer in time" if timed_out else self.cleaned(str(cause))
        message = f"{self.shown} failed: {detail}. Check WANDB_BASE_URL and run this again"
        message += ", or set WANDB_MODE=offline to write files" if self._writes else ""
        if timed_out:
            return SilentError(message)
        return LogbridgeError(message) if 400 <= status < 500 else TransientError(message)

    def _connect(self) -> Any:
        wandb = sdk.load("wandb")
        # An `Api` copies the process's settings, which a run of the caller's own may still need.
        settings = wandb.setup().settings
        saved = {key: getattr(settings, key) for key in _RETRIES}
        try:
            for key, value in _RETRIES.items():
                setattr(settings, key, value)
            where = {"base_url": self.base_url}
            # Only the first contact is in a hurry: a page of history may take a while.
            wandb.Api(where, _FIRST_CONTACT_SECONDS, self.api_key)
            return wandb.Api(where, _QUERY_SECONDS, self.api_key)
        finally:
            for key, value in saved.items():
                setattr(settings, key, value)


def row_count(run: Any) -> int:
    return int(run.history_line_count or 0)


def size_of(file: Any) -> int:
    return int(getattr(file, "size_bytes", None) or 0)


def last_step(run: Any) -> int:
    return int((run.history_keys or {}).get("lastStep", -1))


def _page_width(run: Any, first_step: int) -> int:
    """It must fit 32 bits. 0 if the steps are too far apart to page through."""
    count, span = row_count(run), last_step(run) - first_step + 1
    width = min(max(span * _PAGE_ROWS // max(count, 1), 1), span, 2**31 - 1)
    return width if 0 < span <= width * (count // _PAGE_ROWS + _MOST_EMPTY_PAGES) else 0


def _status_and_cause(error: BaseException) -> tuple[int, BaseException]:
    """The HTTP status, or 0, and the innermost error. A status that was retried is only text."""
    causes = [error]
    while (cause := causes[-1].__cause__ or causes[-1].__context__) and len(causes) < 9:
        causes.append(cause)
    statuses = [getattr(getattr(each, "response", None), "http_status", 0) for each in causes]
    statuses += map(int, re.findall(r"\bHTTP (\d{3})\b", str(causes[-1])))
    return next(filter(None, statuses), 0), causes[-1]
