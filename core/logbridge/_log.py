"""A log that is held in memory."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True, eq=False)
class Log:
    """Values under a run's name, which go through the same rules as a file's.

    `data` is a pandas, Polars or Arrow table, a dict of lists, a list of dicts or a Keras
    `Fingerprint`.
    """

    name: str
    data: Any = field(repr=False)
