"""The words by which home-made logs name their counters, clocks and splits."""

from __future__ import annotations

import re
from functools import lru_cache


def _words(text: str) -> tuple[str, ...]:
    return tuple(text.split())


# In order of preference.
STEP_WORDS = _words(
    "global_step global_steps globalstep trainer_global_step train_global_step global_iter "
    "global_iteration step train_step training_step optimizer_step opt_step optim_step "
    "current_step current_steps step_num step_idx step_id iteration iter iter_num train_iter itr "
    "num_updates total_timesteps timesteps_total time_total_timesteps"
)
# These often hold a size or a length, so they count only where they rise steadily.
LOOSE_STEP_WORDS = _words(
    "steps iterations iters it update updates timestep timesteps env_step env_steps train_steps "
    "batch batch_idx batch_index batch_id batch_num"
)
EPOCH_WORDS = _words(
    "global_epoch global_episode global_round epoch epochs train_epoch current_epoch epoch_num "
    "epoch_idx epoca época epoche époque ep round episode generation"
)
COUNTER_WORDS = frozenset(STEP_WORDS + LOOSE_STEP_WORDS + EPOCH_WORDS)

DATE_WORDS = _words("timestamp datetime date_time time_stamp date created_at logged_at asctime")
ELAPSED_WORDS = _words(
    "elapsed elapsed_time time_elapsed time_time_elapsed total_elapsed uptime time_total "
    "total_time relative_time cumulative_time wall_time walltime wall_clock wallclock"
)
# These may as well hold the time that one step took.
LOOSE_CLOCK_WORDS = _words("time ts t runtime wall unix_time")
CLOCK_WORDS = DATE_WORDS + ELAPSED_WORDS + LOOSE_CLOCK_WORDS
_UNITS = {
    **dict.fromkeys(_words("s sec secs seconds utc iso unix"), 1.0),
    **dict.fromkeys(_words("m min mins minutes"), 60.0),
    **dict.fromkeys(_words("h hr hrs hours"), 3600.0),
    "ms": 1e-3,
    "us": 1e-6,
    "ns": 1e-9,
}

SPLITS = {
    **dict.fromkeys(_words("train training"), "train"),
    **dict.fromkeys(_words("val valid validation eval"), "eval"),
    "test": "test",
}
DECORATION = frozenset(_words("percentage remaining_time eta eta_seconds"))
NAME_WORDS = _words("metric metric_name tag key name variable")
VALUE_WORDS = _words("value metric_value scalar val")
RUN_WORDS = _words("run run_name run_id")
SETTINGS_WORDS = frozenset(_words("config cfg args hparams hyperparameters hyperparams settings"))


@lru_cache(maxsize=4096)
def plain(key: str) -> str:
    """`Global Step`, `globalStep` and `_global_step` in one spelling."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", "_", key).strip("_").lower()


def clock_word(key: str) -> tuple[str, float]:
    """A key less its unit, and the seconds in that unit: `elapsed (min)` gives 60."""
    stem, _, unit = plain(key).rpartition("_")
    return (stem, _UNITS[unit]) if stem and unit in _UNITS else (plain(key), 1.0)


def leading_split(key: str) -> tuple[str, str] | None:
    """`val_loss` as ("eval", "loss")."""
    match = re.fullmatch(r"([A-Za-z]+)[_/.: -]+(.+)", key, re.DOTALL)
    return (SPLITS[match[1].lower()], match[2]) if match and match[1].lower() in SPLITS else None
