"""A plan: one way to read a log. It can always be said in flags."""

from __future__ import annotations

from dataclasses import dataclass

from logbridge._parsing.streams import Field, Stream
from logbridge._plan.counters import Counter


@dataclass(frozen=True, eq=False)
class Plan:
    loop: Stream
    counter: Counter | None
    """On the loop's rows. Without one, they are numbered."""
    epoch: Counter | None = None
    """What counts the rounds of the counter, or of the rows."""
    joins: bool = False
    """The counter starts again in each epoch, and the steps go on."""
    follows_epochs: bool = False
    """For numbered rows: they are batches, so the numbers go back where the epoch does."""
    restarts: tuple[int, ...] = ()
    """For numbered rows: the indices at which a new training begins."""
    run_keys: tuple[Field, ...] = ()
    """Each of their values is a run."""
    is_stated: bool = False
    """The reader or the user named the counter."""

    @property
    def name(self) -> str:
        """As a run's mark keeps it."""
        return (self.counter.key.lower() if self.counter else "none") + " by epoch" * self.joins
