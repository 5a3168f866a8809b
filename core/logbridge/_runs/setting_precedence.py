"""Gathers a run's settings from all places, and decides which wins where two have a key."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from logbridge._options import LogOptions
from logbridge._reader import Reader
from logbridge._records.path_settings import assigned_in, matched_by
from logbridge._records.settings import (
    Setting,
    hydra_settings,
    settings_around,
    sidecar_settings,
    stated_by,
)
from logbridge._run_names import stem
from logbridge._runs.draft import Draft
from logbridge._source.place import Place

Settings = Mapping[str, Setting]


@dataclass(frozen=True)
class OutsideSettings:
    """The settings that a log has from outside its own content."""

    above: Settings
    """From a parent's config, its folders' names, and Hydra."""
    beside: Settings
    """From files such as `args.json`."""
    in_name: Settings
    """From the log's file name."""
    given: Settings
    """From `--name-pattern` and `--config`."""

    @classmethod
    def of(
        cls,
        place: Place,
        reader: Reader,
        options: LogOptions,
        config: Mapping[str, Any],
        warn: Callable[[str], None],
        *,
        reads_surroundings: bool,
    ) -> OutsideSettings:
        path = place.segments if place.data is None else place.data.name.split("/")
        *folders, name = path or ("",)
        name = name if place.is_folder else stem(name)
        beside = sidecar_settings(place, reader.sidecars, options.encoding, warn)
        looks_around = reader.sidecars and reads_surroundings and not beside
        above = settings_around(place, options.encoding) if looks_around else {}
        for folder in [*folders, name] if place.is_folder else folders:
            above |= stated_by("in the path", assigned_in(folder))
        above |= hydra_settings(place, options.encoding, warn)
        matched = options.name_pattern and matched_by(options.name_pattern, [*folders, name])
        if options.name_pattern and not matched:
            warn(f"--name-pattern {options.name_pattern!r} does not match its path")
        return cls(
            above if reads_surroundings else {},
            beside,
            stated_by(
                "in the path",
                {} if place.is_folder or not reads_surroundings else assigned_in(name),
            ),
            stated_by("by --name-pattern", matched or {}) | stated_by("by --config", config),
        )


def merge_settings(draft: Draft, outside: OutsideSettings) -> None:
    found = {**outside.above, **outside.in_name, **draft.printed}
    # A file beside several logs may hold only the defaults of their sweep.
    numbers = {
        key: setting
        for key, setting in {**outside.in_name, **draft.printed}.items()
        if _is_number(setting) and key in outside.beside and _is_number(outside.beside[key])
        if setting.value != outside.beside[key].value
    }
    own = {key: Setting(value, "in the log") for key, value in draft.run.config.items()}
    settings = {**found, **outside.beside, **numbers, **own, **outside.given}
    draft.run = replace(draft.run, config={key: each.value for key, each in settings.items()})
    draft.setting_origins = {key: each.origin for key, each in settings.items()}


def borrow_settings(draft: Draft, other: Draft, path: str) -> None:
    """Add those that only another log of the same training has."""
    new = {key: value for key, value in other.run.config.items() if key not in draft.run.config}
    draft.run = replace(draft.run, config={**draft.run.config, **new})
    origins = other.setting_origins
    draft.setting_origins |= {key: f"{origins.get(key, 'in the log')}, of {path}" for key in new}


def _is_number(setting: Setting) -> bool:
    return type(setting.value) in (int, float)
