"""Requests to an MLflow server: the SDK's logins and certificates, with retries of our own.

The SDK's retries take four minutes to give up on a closed port, and repeat requests blindly.
"""

from __future__ import annotations

import os
import posixpath
import threading
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import count
from multiprocessing.pool import ThreadPool
from typing import Any, TypeVar

from logbridge import LogbridgeError
from logbridge_plugins.mlflow import sdk
from logbridge_plugins.mlflow.stores.request_limits import TooLargeError, is_about_size
from logbridge_plugins.mlflow.stores.store import DeniedError, RefusedError
from logbridge_plugins.retries import (
    RateLimitedError,
    Retries,
    SilentError,
    TransientError,
    seconds_asked,
)

Reply = dict[str, Any]
T = TypeVar("T")

# The server does most of the work, so several of its workers are kept busy.
THREADS = 8
_TRANSIENT = (408, 500, 502, 503, 504)
_CONNECT_SECONDS = 6
_FIRST_REPLY_SECONDS = 8
_REPLY_SECONDS = 60
_FILE_SECONDS = 900
_LOGIN = "set MLFLOW_TRACKING_TOKEN, or MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD"


class Transport:
    def __init__(self, uri: str, address: str, workspace: str) -> None:
        self._where, self.workspace = (uri, address, workspace), workspace
        self._server = f"the MLflow server at {address}"
        self._send = sdk.load("mlflow.utils.rest_utils").http_request
        self._login = partial(sdk.load("mlflow.utils.credentials").get_default_host_creds, uri)
        self.retries = Retries(self._server)
        self._answered, self._turns = False, threading.Semaphore(THREADS)

    def get(self, endpoint: str, **query: object) -> Reply:
        return self.retries.call(lambda: self._once("GET", endpoint, params=query))

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker hands back artifacts that are yet to be downloaded."""
        return Transport, self._where

    def pages(self, endpoint: str, field: str, **query: object) -> Iterator[Any]:
        reply = self.get(endpoint, **query)
        yield from reply.get(field, ())
        while token := reply.get("next_page_token"):
            reply = self.get(endpoint, page_token=token, **query)
            yield from reply.get(field, ())

    def upload(self, path: str, file: str) -> None:
        def attempt() -> Reply:
            with open(file, "rb") as data:
                return self._reply(self._request("PUT", path, data=data))

        self.retries.call(attempt)

    def download(self, path: str, file: str, /, **query: str) -> None:
        def attempt() -> Reply:
            with self._request("GET", path, params=query, stream=True) as response:
                if response.status_code != 200:
                    return self._reply(response)
                with open(file, "wb") as copy:
                    copy.writelines(self._body(response))
            return {}

        self.retries.call(attempt)

    def post(
        self, endpoint: str, body: Reply, done: Callable[[], Reply | None] | None = None
    ) -> Reply:
        """`done` gives the reply if a request that seemed to fail was carried out after all."""
        attempts = count()

        def attempt() -> Reply:
            earlier = done() if next(attempts) and done else None
            return self._once("POST", endpoint, json=body) if earlier is None else earlier

        return self.retries.call(attempt)

    def _once(self, method: str, endpoint: str, **content: object) -> Reply:
        return self._reply(
            self._request(method, posixpath.join("/api/2.0/mlflow", endpoint), **content)
        )

    def _body(self, response: Any) -> Iterator[bytes]:
        try:
            yield from response.iter_content(2**20)
        except OSError as error:
            raise self._unreached(error) from None

    def _request(self, method: str, path: str, **content: object) -> Any:
        patience = _REPLY_SECONDS if self._answered else _FIRST_REPLY_SECONDS
        # A proxy sends the whole file on to its bucket before it answers.
        patience = _FILE_SECONDS if {"data", "stream"} & content.keys() else patience
        patience = int(os.environ.get("MLFLOW_HTTP_REQUEST_TIMEOUT", patience))
        try:
            with self._turns:
                response = self._send(
                    self._login(),
                    path,
                    method,
                    extra_headers={"X-MLFLOW-WORKSPACE": self.workspace}
                    if self.workspace
                    else None,
                    max_retries=0,
                    raise_on_status=False,
                    timeout=(_CONNECT_SECONDS, patience),
                    **content,
                )
        except Exception as error:
            raise self._unreached(error) from None
        self._answered = True
        return response

    def _unreached(self, error: BaseException) -> LogbridgeError:
        # The outer messages quote the URL with its password; the innermost gives the cause.
        while inner := error.__cause__ or error.__context__:
            error = inner
        cause = getattr(error, "strerror", None) or str(error) or type(error).__name__
        message = f"cannot reach {self._server} ({cause})"
        if "CERTIFICATE" in cause:
            return LogbridgeError(f"{message}; set MLFLOW_TRACKING_SERVER_CERT_PATH to trust it")
        if isinstance(error, TimeoutError):
            self._answered = False
            return SilentError(f"{message}; MLFLOW_HTTP_REQUEST_TIMEOUT allows it longer")
        return TransientError(f"{message}; check that it is running, then run this again")

    def _reply(self, response: Any) -> Reply:
        status = response.status_code
        try:
            reply = response.json()
        except ValueError:
            reply = None
        if status == 200 and isinstance(reply, dict):
            return reply
        reply = reply if isinstance(reply, dict) else {}
        # Azure ML wraps its message.
        wrapped = reply.get("error") or reply.get("Error")
        inner = (
            wrapped.get("message") or wrapped.get("Message") if isinstance(wrapped, dict) else ""
        )
        said = " ".join(str(reply.get("message") or inner or response.reason).split())
        message = f"{self._server} answered {status} ({said[:300]})"
        if status in (401, 403):
            failure = DeniedError if status == 403 else LogbridgeError
            raise failure(f"{message}: {_LOGIN}, for an account with access")
        if status == 429 or (status == 503 and seconds_asked(response.headers)):
            raise RateLimitedError(response.headers)
        if status in _TRANSIENT:
            message += "; run this again when it has recovered"
            raise TransientError(message, status, said[:300])
        if is_about_size(status, said):
            raise TooLargeError(message, said)
        if "error_code" not in reply:
            message += ", but not as MLflow does; check the address"
        raise RefusedError(message, str(reply.get("error_code", "")))


def side_by_side(requests: Sequence[Callable[[], T]]) -> list[T]:
    """The first failure, or Ctrl-C, ends it at once. The other threads are left to finish."""
    failures: list[BaseException] = []
    with ThreadPool(min(THREADS, len(requests))) as pool:
        pending = [pool.apply_async(each, error_callback=failures.append) for each in requests]
        for each in pending:
            while not (each.ready() or failures):
                each.wait(0.2)
    if failures:
        raise failures[0]
    return [each.get() for each in pending]
