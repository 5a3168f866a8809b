"""Under `run`: whether a launch carries on the run that an earlier launch left."""

from __future__ import annotations

import os
from contextlib import suppress

import numpy as np

from logbridge import _vocabulary as words
from logbridge._delivery.mark import Mark, altered_settings, changed_settings
from logbridge._model import Series
from logbridge._plan.relaunch import other_training_by
from logbridge._runs.draft import Draft


def may_carry_on(draft: Draft, mark: Mark, *, cuts: bool) -> bool:
    """For a launch that begins midway. `cuts`: stored points would give way to its own."""
    launch = draft.launch
    if not launch or is_alive(mark) or not (launch.is_named or launch.command == mark.command):
        return False
    gained = filter(words.is_hyperparameter, changed_settings(draft.run.config, mark))
    is_harmless = draft.says_it_resumed or not cuts
    if other_training_by([*gained, *altered_settings(draft, mark)], says_it_resumed=is_harmless):
        return False
    return is_harmless or mark.status != "finished" or mark.stopped


def leaves_a_gap(ours: Series, theirs: Series) -> bool:
    interval = np.diff(ours.steps[:2]).max(initial=1)
    return bool(ours.steps[0] - theirs.steps[-1] > 2 * interval)


def is_alive(mark: Mark) -> bool:
    """A launch locks its folder while it trains. That shows on its own machine only."""
    if mark.launch and mark.status == "running" and os.name == "posix":
        import fcntl

        with suppress(OSError, ValueError):
            handle = os.open(mark.launch, os.O_RDONLY | os.O_DIRECTORY)
            try:
                fcntl.flock(handle, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return True
            finally:
                os.close(handle)
    return False
