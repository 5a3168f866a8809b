"""Sends less to a server that refuses a request as too large.

Servers differ, and none says its limits in advance: MLflow 2.7 holds 500 characters a param, and
Azure ML 200 params a run and 250 values of a metric a request.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from itertools import islice

from logbridge import LogbridgeError
from logbridge_plugins.mlflow.stores.store import Points, Shortened, is_ours

PointRow = tuple[str, int, float, int]
"""Key, step, value and timestamp."""
Pairs = list[tuple[str, str]]

_POINTS_A_REQUEST = 1000
_TEXTS_A_REQUEST = 100
# If a value this short is refused, its length is not the cause.
_SHORT = 32
_REFUSALS_OF_A_FULL_RUN = 3
# A wrong value and a large one get the same error code, so only the words tell them apart.
_ABOUT_SIZE = re.compile(r"(?i)\b(?:limit|exceed|at most|too (?:large|long|many))")
_LIMIT = re.compile(r"(?i)\b(?:limit|maximum length|at most|varying)\D{1,5}(\d{1,9})")


class TooLargeError(LogbridgeError):
    def __init__(self, message: str, said: str) -> None:
        super().__init__(message)
        self.stated_limit = int([0, *_LIMIT.findall(said)][-1])

    def smaller_than(self, size: int) -> int:
        return self.stated_limit if 0 < self.stated_limit < size else size // 2


def is_about_size(status: int, said: str) -> bool:
    return status == 413 or (status == 400 and bool(_ABOUT_SIZE.search(said)))


class PointSender:
    def __init__(self) -> None:
        self._size = _POINTS_A_REQUEST

    def batches(self, metrics: Mapping[str, Points]) -> Iterator[list[PointRow]]:
        """Key by key, since a server's work grows with the keys in a request."""
        rows = (
            (key, step, value, time)
            for key, points in metrics.items()
            for at in range(0, len(points.steps), _POINTS_A_REQUEST)
            for step, value, time in zip(
                *(c[at : at + _POINTS_A_REQUEST].tolist() for c in points), strict=True
            )
        )
        while batch := list(islice(rows, self._size)):
            yield batch

    def send(self, batch: list[PointRow], log: Callable[[list[PointRow]], None]) -> None:
        size = len(batch)
        while part := batch[:size]:
            try:
                log(part)
            except TooLargeError as error:
                if not (size := error.smaller_than(len(part))):
                    raise
                continue
            # A size is kept for later only once it has helped.
            if len(part) < len(batch):
                self._size = min(self._size, size)
            batch = batch[size:]


class TextSender:
    """For a store's params, or for its tags. Those of logbridge's own go whole or fail."""

    def __init__(self) -> None:
        self._longest: int | None = None
        self._longest_key = 0

    def send(self, texts: Mapping[str, str], log: Callable[[Pairs], None]) -> Shortened:
        pairs, shortened, refusals = list(texts.items()), Shortened(), 0
        batches = [
            pairs[at : at + _TEXTS_A_REQUEST] for at in range(0, len(pairs), _TEXTS_A_REQUEST)
        ]
        while batches:
            batch = [(key, self._fitted(key, text)) for key, text in batches.pop(0)]
            if refusals >= _REFUSALS_OF_A_FULL_RUN:
                shortened |= {key: None for key, _ in batch if not is_ours(key)}
                batch = [pair for pair in batch if is_ours(pair[0])]
            try:
                if batch:
                    log(batch)
            except TooLargeError as error:
                if half := len(batch) // 2:
                    batches[:0] = batch[:half], batch[half:]
                    continue
                ((key, text),) = batch
                shortened[key] = self._send_cut(key, text, error, log)
                # A key that is longer than any taken so far may itself be the cause.
                is_full = shortened[key] is None and len(key) <= self._longest_key
                refusals = refusals + 1 if is_full else 0
            else:
                self._longest_key = max([self._longest_key, *(len(key) for key, _ in batch)])
                shortened |= {key: len(text) for key, text in batch if text != texts[key]}
        return shortened

    def _fitted(self, key: str, text: str) -> str:
        return text if is_ours(key) else text[: self._longest]

    def _send_cut(
        self, key: str, text: str, refusal: TooLargeError, log: Callable[[Pairs], None]
    ) -> int | None:
        """Return the length that the server took, or None if it takes none."""
        if is_ours(key):
            raise LogbridgeError(f"{refusal}. logbridge cannot do without its tag {key}")
        while len(text) > _SHORT:
            text = text[: refusal.smaller_than(len(text))]
            try:
                log([(key, text)])
            except TooLargeError as error:
                refusal = error
            else:
                # A length found by halving may be well short of the limit.
                if refusal.stated_limit == len(text):
                    self._longest = len(text)
                return len(text)
        return None
