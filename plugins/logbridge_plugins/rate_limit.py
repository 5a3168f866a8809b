"""Waits out a server's rate limit (HTTP 429), and says so."""

from __future__ import annotations

import logging
import math
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from email.utils import parsedate_to_datetime

from logbridge import LogbridgeError

_PATIENCE_SECONDS = 600
_SHORTEST_BACKOFF, _LONGEST_BACKOFF = 1.0, 60.0
_SECONDS_BETWEEN_NOTICES = 15
# Some gateways give the moment of the reset instead of the seconds until it.
_UNIX_TIME = 10**9


class RateLimit:
    """One server's. `since` is the `time.monotonic()` at which a request was first turned away."""

    def __init__(self, server: str) -> None:
        self._server = server
        self._next_notice = self._given_up_until = -math.inf
        self.stop = threading.Event()

    def wait(self, since: float, headers: Mapping[str, str]) -> None:
        """Sleep for as long as the server asks, else for as long again as has passed."""
        backoff = min(max(time.monotonic() - since, _SHORTEST_BACKOFF), _LONGEST_BACKOFF)
        # A server that keeps asking for a second is asked less and less often.
        pause = max(asked, backoff / 4) if (asked := seconds_asked(headers)) else backoff
        if not self.stop.is_set():
            self.announce(since, pause)
        if self.stop.wait(pause):
            raise LogbridgeError(f"stopped while waiting for {self._server}")

    @contextmanager
    def stopped(self) -> Iterator[None]:
        """Ends the waits of other threads, and allows none inside."""
        self.stop.set()
        try:
            yield
        finally:
            self.stop.clear()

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
