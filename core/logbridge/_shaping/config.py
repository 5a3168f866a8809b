"""Settings in one flat, masked form."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from logbridge import _limits
from logbridge._secrets import MASK, is_secret_key, mask, mask_text


def flat_settings(settings: Mapping[Any, Any]) -> dict[str, Any]:
    """Join nested keys with dots, and mask credentials."""
    _limits.check_nesting([dict(settings)], 0)
    return dict(_flatten(settings, "", secret=False))


def _flatten(settings: Mapping[Any, Any], prefix: str, secret: bool) -> Iterator[tuple[str, Any]]:
    for key, value in settings.items():
        name = prefix + mask_text(str(key))
        if isinstance(value, np.generic | np.ndarray):
            value = value.tolist()
        if isinstance(value, Mapping) and value:
            yield from _flatten(value, name + ".", secret or is_secret_key(str(key)))
        else:
            value = mask(name, None if value == {} else value)
            yield name, MASK if secret and isinstance(value, str | list) else value
