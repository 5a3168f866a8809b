"""What speaks for and against a reading, and how much. The one with the highest sum is taken.

A vote gives a piece of evidence a share from 0 to 1, or from -1 where it may speak either way.
Values, counters and clocks weigh most. Words decide between readings that explain the numbers
equally well. `votes.py` votes on plans, and `documents/` on a document's lists and keys.
"""

from __future__ import annotations

from typing import NamedTuple


class Evidence(NamedTuple):
    weight: float
    says: str
    """Of a plan that has it, as `--explain` words it."""


# What the plan does to the numbers.
OVERWRITES = Evidence(-6.0, "gives several values one step")
LEAVES_OUT = Evidence(-6.0, "has no step for other results")
GOES_BACK = Evidence(-10.0, "has steps that often go back")
STUBS = Evidence(-3.0, "has runs of one point")
SEAMS = Evidence(1.5, "fits better where the loss starts afresh and where it carries on")
JOINS_LAUNCHES = Evidence(-3.0, "joins launches that the log announces")
# What the counter is called. With OVERWRITES these say when rows are better numbered: at more than
# eight values to a step, or three values to two epochs.
STEP = Evidence(5.3, "counts by a usual name for a step")
COUNT = Evidence(3.5, "counts by a usual name for a batch")
EPOCH = Evidence(2.0, "counts by a usual name for an epoch")
RISES = Evidence(1.7, "counts by a number that rises")
ON_A_HEADING = Evidence(1.7, "counts by the headings among its lines")
UNEVEN = Evidence(-2.0, "counts by a number that rises unevenly, as a measurement may")
COVERS = Evidence(-2.0, "has rows that state no count")
# What it takes for granted where the counter starts again, or where there is none.
JOINS_BATCHES = Evidence(0.5, "takes a batch count that starts again for the next epoch")
JOINS_STEPS = Evidence(-1.0, "takes steps that start again for the next epoch")
JOINS_EPOCHS = Evidence(-3.5, "takes epochs that start again for one training")
JOINS_ROUNDS = Evidence(1.5, "has a number that counts the rounds")
CUTS_ROWS = Evidence(-1.1, "cuts rows that have no counter")
BEGINS_AGAIN = Evidence(1.5, "begins a run where a header or the opening lines come again")
RUN_KEY = Evidence(2.5, "has a field that tells its runs apart")
KEPT = Evidence(1.0, "is the one with which the run was stored")
# What the loop's lines are about.
LOSS = Evidence(3.0, "follows a loss")
RESULT = Evidence(2.5, "follows a result")
MEASUREMENT = Evidence(0.5, "follows a number that varies")
EVALUATION = Evidence(-3.0, "follows an evaluation")
NOTICE = Evidence(-4.0, "follows notices of a best or saved model")
BAR = Evidence(-1.0, "follows a progress bar")
ONE_LINE = Evidence(-5.0, "follows a single line")
LENGTH = Evidence(2.0, "follows more lines")

# Whether a list in a document is a curve. The likeliest are, and so is any that reaches CURVE.
COUNTED = Evidence(4.0, "has a counter")
CALLED_A_LOSS = Evidence(2.0, "is called a loss")
CALLED_A_RESULT = Evidence(2.0, "is called a result, a split or a history")
LONG = Evidence(1.0, "has eight values or more")
DECIMALS = Evidence(0.5, "has several decimal numbers")
BY_ITEM = Evidence(-1.0, "has a value for each class or fold")
IN_COMPANY = Evidence(3.0, "goes somewhere, or stands beside a curve, or is as long as one")
IN_STEP = Evidence(2.0, "is as long as a curve, and stands beside it or goes somewhere")
CURVE = 4.0
# Whether the keys of a mapping are runs. They are if the sum is above 0.
SAME_METRICS = Evidence(2.0, "has the same metrics in each run")
OF_ONE_METRIC = Evidence(2.0, "has a curve of one metric in each run")
NUMBERED = Evidence(6.0, "has runs that are numbered, as folds and seeds are")
TERMS = Evidence(-3.0, "takes the terms, layers or classes of one training for runs")
DATA_SETS = Evidence(-3.0, "takes data sets for runs")
PARTS = Evidence(-9.0, "takes splits, metrics or the parts of one model for runs")

PLAUSIBLE = 6.0
"""A reading that trails by more than this is not worth a user's look."""
CLOSE = 0.6
"""A plan that scores within this of the best one, and gives other runs or points, is a doubt."""

Votes = dict[Evidence, float]


def score(votes: Votes) -> float:
    return sum(evidence.weight * share for evidence, share in votes.items())


def why_it_lost(loser: Votes, winner: Votes) -> str:
    margins = {e: e.weight * (winner.get(e, 0) - loser.get(e, 0)) for e in (*winner, *loser)}
    decisive = max(margins, key=margins.__getitem__, default=None)
    if decisive is None or not margins[decisive]:
        return "nothing speaks more for it"
    return f"{'it' if decisive.weight < 0 else 'the plan that was taken'} {decisive.says}"
