"""Settings in one flat, masked form, from a log, from files beside it or from `--config`."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from logbridge import _limits
from logbridge._errors import LogbridgeError, UsageError, describe
from logbridge._files.sidecars import find_config_around, find_hydra_files, find_sidecars
from logbridge._parsing.printed.commands import override
from logbridge._parsing.settings import plain_data, settings
from logbridge._secrets import MASK, is_secret_key, mask, mask_text
from logbridge._source.log_file import LogFile
from logbridge._source.place import Place
from logbridge._source.source import Source
from logbridge._vocabulary import is_hyperparameter


class Setting(NamedTuple):
    value: Any
    origin: str
    """As `--explain` tells it: "in the path"."""


def stated_by(origin: str, nested: Mapping[Any, Any]) -> dict[str, Setting]:
    return {key: Setting(value, origin) for key, value in flat_settings(nested).items()}


def flat_settings(nested: Mapping[Any, Any]) -> dict[str, Any]:
    """Join nested keys with dots, and mask credentials."""
    _limits.check_nesting([dict(nested)], 0)
    return dict(_flatten(nested, "", is_inside=False))


def _flatten(nested: Mapping[Any, Any], prefix: str, is_inside: bool) -> Iterator[tuple[str, Any]]:
    for key, value in nested.items():
        name = prefix + mask_text(str(key))
        # A printed block or a flag gives `auth.bob` as one key.
        secret = is_inside or any(map(is_secret_key, str(key).split(".")[:-1]))
        if isinstance(value, np.generic | np.ndarray):
            value = value.tolist()
        if isinstance(value, Mapping) and value:
            yield from _flatten(value, name + ".", secret or is_secret_key(str(key)))
        else:
            value = mask(name, None if value == {} else value)
            yield name, MASK if secret and isinstance(value, str | list) else value


def as_setting(value: float) -> float:
    """Numbers are read as floats, but a seed is 7 and not 7.0."""
    return int(value) if value.is_integer() else value


def sidecar_settings(
    log: Place, names: Sequence[str], encoding: str, warn: Callable[[str], None]
) -> dict[str, Setting]:
    """Where two files disagree, the later one's value goes under its file's name."""
    merged: dict[str, Setting] = {}
    for place in find_sidecars(log, names):
        file = LogFile(place, encoding, label=f"{place.shown}: ")
        try:
            found = stated_by(f"in {place.shown}", settings(Source(file)))
        except (LogbridgeError, OSError) as error:
            warn(f"the settings in {place.shown} are left out: {describe(error)}")
            continue
        for warning in file.remarks.warnings:
            warn(warning)
        for key, setting in found.items():
            clash = str(merged.get(key, setting).value) != str(setting.value)
            merged[f"{place.name.rpartition('.')[0]}.{key}" if clash else key] = setting
    return merged


def settings_around(log: Place, encoding: str) -> dict[str, Setting]:
    """A file further away may be any program's, so it must have a usual hyperparameter."""
    for place in islice(find_config_around(log), 1):
        with suppress(LogbridgeError, OSError):
            found = stated_by(f"in {place.shown}", settings(Source(LogFile(place, encoding))))
            return found if any(map(is_hyperparameter, found)) else {}
    return {}


def hydra_settings(log: Place, encoding: str, warn: Callable[[str], None]) -> dict[str, Setting]:
    """The overrides also name the config groups that were chosen, which the config does not."""
    merged: dict[str, Setting] = {}
    for place in find_hydra_files(log):
        try:
            found = plain_data(Source(LogFile(place, encoding)))
            if isinstance(found, list):
                pairs = (pair for text in found for pair in override(str(text)).items())
                found = {key: value for key, value in pairs if not key.startswith("hydra")}
            merged |= stated_by(f"in {place.shown}", found if isinstance(found, dict) else {})
        except (LogbridgeError, OSError) as error:
            warn(f"the settings in {place.shown} are left out: {describe(error)}")
    return merged


def given_settings(files: Sequence[str], encoding: str) -> dict[str, Any]:
    merged: dict[str, Any] = {}
    for file in files:
        try:
            merged |= flat_settings(settings(Source(LogFile(Place.at(file), encoding))))
        except (LogbridgeError, OSError) as error:
            raise UsageError(f"--config {file}: {describe(error)}") from None
    return merged
