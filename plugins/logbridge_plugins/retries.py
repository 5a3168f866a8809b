"""The one policy for requests that fail: which are repeated, after how long, and until when."""

from __future__ import annotations

import logging
import math
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from email.utils import parsedate_to_datetime
from typing import TYPE_CHECKING, TypeVar

from logbridge import LogbridgeError

if TYPE_CHECKING:
    from tenacity import RetryCallState
T = TypeVar("T")

_PAUSES = (0.05, 0.1, 0.2, 0.4, 0.8, 1.5, 2.0)
_SILENCE_SECONDS = 10
_PATIENCE_SECONDS = 600
_SHORTEST_BACKOFF, _LONGEST_BACKOFF = 1.0, 60.0
_SECONDS_BETWEEN_NOTICES = 15
# Some gateways give the moment of the reset instead of the seconds until it.
_UNIX_TIME = 10**9


class TransientError(LogbridgeError):
    """Another attempt may succeed."""

    def __init__(self, message: str, status: int = 0, said: str = "") -> None:
        super().__init__(message)
        self.status, self.said = status, said


class SilentError(LogbridgeError):
    """The server did not answer in time. The next runs fail with this, and do not wait again."""


class RateLimitedError(Exception):
    def __init__(self, headers: Mapping[str, str]) -> None:
        self.headers = headers


class Retries:
    """One server's. `since` is the `time.monotonic()` at which a request was first turned away."""

    def __init__(self, server: str, repeats: int = len(_PAUSES)) -> None:
        """Fewer `repeats` are for an SDK that repeats each request itself."""
        self._server, self._repeats = server, repeats
        self._is_failing, self._silence, self._silent_until = False, "", 0.0
        self._next_notice = self._given_up_until = -math.inf
        self._thread = threading.local()

    def call(self, attempt: Callable[[], T]) -> T:
        """Wait out a rate limit. Repeat after a `TransientError`, unless the last call failed."""
        import tenacity

        if time.monotonic() < self._silent_until:
            raise SilentError(self._silence)
        pauses = iter(() if self._is_failing else _PAUSES[: self._repeats])

        def pause(state: RetryCallState) -> None:
            error = state.outcome.exception() if state.outcome else None
            if isinstance(error, RateLimitedError):
                self.wait(state.start_time, error.headers)
            elif (seconds := next(pauses, None)) is not None:
                time.sleep(seconds)
            elif error:
                self._is_failing = True
                raise error

        failures = tenacity.retry_if_exception_type((TransientError, RateLimitedError))
        try:
            reply = tenacity.Retrying(retry=failures, before_sleep=pause)(attempt)
        except SilentError as error:
            self._silence, self._silent_until = str(error), time.monotonic() + _SILENCE_SECONDS
            raise
        self._is_failing = False
        return reply

    def wait(self, since: float, headers: Mapping[str, str]) -> None:
        """Sleep for as long as the server asks, else for as long again as has passed."""
        backoff = min(max(time.monotonic() - since, _SHORTEST_BACKOFF), _LONGEST_BACKOFF)
        # A server that keeps asking for a second is asked less and less often.
        pause = max(asked, backoff / 4) if (asked := seconds_asked(headers)) else backoff
        if getattr(self._thread, "is_hurried", False):
            raise LogbridgeError(f"{self._server} limits the rate of requests (429)")
        self.announce(since, pause)
        time.sleep(pause)

    @contextmanager
    def hurried(self) -> Iterator[None]:
        """Inside, this thread waits for no rate limit."""
        self._thread.is_hurried = True
        try:
            yield
        finally:
            self._thread.is_hurried = False

    def announce(self, since: float, pause: float = 0) -> None:
        """Raise if the wait is too long. Later requests then fail without waiting again."""
        now = time.monotonic()
        if now + pause - since > _PATIENCE_SECONDS:
            self._given_up_until = now + _PATIENCE_SECONDS
        if now < self._given_up_until:
            asks = f", and asks for a pause of {pause:,.0f} s" if pause > _LONGEST_BACKOFF else ""
            raise LogbridgeError(
                f"{self._server} limits the rate of requests (429) for longer than logbridge "
                f"waits{asks}; run this again later"
            )
        if now >= self._next_notice or pause > _SECONDS_BETWEEN_NOTICES:
            self._next_notice = now + _SECONDS_BETWEEN_NOTICES
            length = f" {pause:.0f} s" if pause else ""
            say_waiting(f"waiting{length} for the rate limit of {self._server}")


def say_waiting(text: str) -> None:
    """Python prints this on stderr, unless the program has set up logging."""
    logging.getLogger("logbridge").warning("%s", text)


def seconds_asked(headers: Mapping[str, str]) -> float:
    """0 if the server names no time."""
    for text in (headers.get("Retry-After", ""), headers.get("RateLimit-Reset", "")):
        with suppress(ValueError):
            if math.isfinite(number := float(text)):
                return max(number - time.time() if number > _UNIX_TIME else number, 0)
        with suppress(ValueError, OverflowError):
            return max(parsedate_to_datetime(text).timestamp() - time.time(), 0)
    return 0
