"""What logbridge asks of a W&B server, all through the SDK's public `wandb.Api`."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from logbridge import LogbridgeError
from logbridge_plugins.wandb.history import History
from logbridge_plugins.wandb.login import Login
from logbridge_plugins.wandb.names import ID_PATTERN, Project

# The SDK's own would wait for an absent server for twenty minutes.
_RETRIES = {
    "x_graphql_retry_max": 4,
    "x_graphql_retry_wait_min_seconds": 1.0,
    "x_graphql_retry_wait_max_seconds": 1.0,
}
_GREETING_SECONDS = 8
_QUERY_SECONDS = 120
_FILTER_VALUES = 1000
_PAGE_ROWS = 5000
_MOST_EMPTY_PAGES = 2000


class Client:
    def __init__(self, login: Login, project: Project) -> None:
        os.environ["WANDB_ERROR_REPORTING"] = "false"
        try:
            import wandb
        except ImportError as error:
            raise LogbridgeError(f"W&B's SDK does not load ({error}): pip install wandb") from None
        self.base_url: str = login.base_url or wandb.Settings().base_url
        self.shown = re.sub(r"(?<=://)[^/]*@", "", self.base_url)
        self.api_key = login.api_key
        with self._explained():
            self._api = self._connect(wandb)
            entity = project.entity or login.entity or self._api.default_entity
        if not entity:
            raise LogbridgeError("your W&B account has no default entity; use --project TEAM/NAME")
        self.project = Project(project.name, entity)

    def _connect(self, wandb: Any) -> Any:
        # An `Api` copies the process's settings, which a run of the caller's own may still need.
        settings = wandb.setup().settings
        saved = {key: getattr(settings, key) for key in _RETRIES}
        try:
            for key, value in _RETRIES.items():
                setattr(settings, key, value)
            where = {"base_url": self.base_url}
            # Only the first contact is in a hurry: a page of history may take a while.
            wandb.Api(where, _GREETING_SECONDS, self.api_key)
            return wandb.Api(where, _QUERY_SECONDS, self.api_key)
        finally:
            for key, value in saved.items():
                setattr(settings, key, value)

    def runs(self, ids: Sequence[str], titles: Sequence[str] = ()) -> list[Any]:
        """The runs with one of those ids or display names, as they are now."""
        found: dict[str, Any] = {}
        for field, values in (("name", ids), ("displayName", titles)):
            for first in range(0, len(values), _FILTER_VALUES):
                wanted = {field: {"$in": list(values[first : first + _FILTER_VALUES])}}
                found |= {run.id: run for run in self._matching(wanted)}
        return list(found.values())

    def imported_runs(self) -> list[Any]:
        return self._matching({"name": {"$regex": ID_PATTERN}})

    def _matching(self, filters: dict[str, Any]) -> list[Any]:
        self._api.flush()
        with self._explained():
            try:
                return list(self._api.runs(str(self.project), filters, per_page=200, lazy=False))
            except ValueError as error:
                if "Could not find project" not in str(error):
                    raise
                return []

    def history(self, run: Any, first_step: int) -> History:
        """Every row. A scan's pages are ranges of steps, whose width must fit 32 bits."""
        count = row_count(run)
        first_step = first_step if first_step > 2**31 else 0
        span = last_step(run) - first_step + 1
        width = min(max(span * _PAGE_ROWS // max(count, 1), 1), span, 2**31 - 1)
        history = History()
        with self._explained():
            if 0 < span <= width * (count // _PAGE_ROWS + _MOST_EMPTY_PAGES):
                for row in run.scan_history(page_size=width, min_step=first_step, use_cache=False):
                    history.add(row)
            if len(history.steps) < count:
                # Steps too far apart to page through, or more rows than steps.
                sampled = History()
                for row in run.history(samples=count, pandas=False):
                    sampled.add(row)
                history = max(history, sampled, key=lambda each: len(each.steps))
        return history

    def file_names(self, run: Any) -> list[str]:
        with self._explained():
            return [file.name for file in run.files()]

    def delete(self, run: Any) -> None:
        with self._explained():
            run.delete()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            causes: list[BaseException] = [error]
            while (cause := causes[-1].__cause__ or causes[-1].__context__) and len(causes) < 9:
                causes.append(cause)
            statuses = [getattr(getattr(c, "response", None), "http_status", 0) for c in causes]
            if isinstance(causes[-1], TimeoutError):
                raise LogbridgeError(self.unreachable("it did not answer in time")) from error
            if {401, 403} & {*statuses} or "API key" in str(error):
                raise LogbridgeError(self.refusal(str(causes[-1]))) from error
            raise LogbridgeError(self.unreachable(str(causes[-1]))) from error

    def refusal(self, detail: str) -> str:
        return (
            f"{self.shown} refuses your login ({self.cleaned(detail)}). "
            "Set WANDB_API_KEY to a key that may write to the project"
        )

    def unreachable(self, detail: str) -> str:
        return (
            f"{self.shown} failed: {self.cleaned(detail)}. Check WANDB_BASE_URL and run this "
            "again, or set WANDB_MODE=offline to write files"
        )

    def cleaned(self, detail: str) -> str:
        detail = re.sub(r"(?<=://)[^/\s]*@", "", " ".join(detail.split()))
        return (detail.replace(self.api_key, "***") if self.api_key else detail)[:300].rstrip(".")


def row_count(run: Any) -> int:
    return int(run.history_line_count or 0)


def last_step(run: Any) -> int:
    return int((run.history_keys or {}).get("lastStep", -1))
