"""How a run becomes MLflow's metrics, params and tags, and what that changes."""

from __future__ import annotations

import getpass
import json
import math
import sys
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice
from typing import Any

import numpy as np

from logbridge import Run, Series
from logbridge_plugins.attachments.formats import system_samples
from logbridge_plugins.mlflow.layout.hierarchy import place_tags, recorded_place
from logbridge_plugins.mlflow.layout.keys import assign_keys, recorded_name
from logbridge_plugins.mlflow.layout.manifest import (
    GROUP_TAG,
    JOB_TYPE_TAG,
    NOTES_DIGEST_TAG,
    ORIGIN_TAGS,
    Manifest,
    is_reserved,
    notes_digest,
)
from logbridge_plugins.mlflow.stores.store import NOTES_TAG, Points, Shortened

LARGEST = sys.float_info.max
"""What MLflow's databases store for infinity. It is sent as such, so that all stores agree."""
NAME_LENGTH = 250
_PARAM_LENGTH = 6000
_TAG_LENGTH = 8000
_TYPED_LENGTH = 2000
_SOURCE_LENGTH = 250
_WORDS = {"True": True, "False": False, "None": None}


@dataclass(frozen=True)
class Encoded:
    series: dict[str, Series]
    params: dict[str, str]
    tags: dict[str, str]
    """The manifest comes first, so that even an interrupted write lists all that it wrote."""


def encode(run: Run, ignores_case: Callable[[], bool], before: Manifest | None = None) -> Encoded:
    """`before` is the manifest of the run that this one is appended to."""
    run = _with_group(run)
    manifest = _manifest(run, before, ignores_case)
    system = _system_series(run, manifest)
    known = before.params if before else {}
    params = {key: name for key, name in manifest.params.items() if key not in known}
    config = {recorded_name(name): value for name, value in run.config.items()}
    key_of = {name: key for key, name in manifest.series.items()}
    if run.title:
        exact = ((key, config[name]) for key, name in params.items())
        manifest.typed.update((key, text) for key, value in exact if (text := _exactly(value)))
    tags = manifest.pages() | place_tags(run)
    tags |= _texts(run.tags, manifest.tags, _TAG_LENGTH)
    tags |= _texts(run.results, manifest.results, _TAG_LENGTH)
    if notes := storable(run.notes)[:_TAG_LENGTH]:
        tags |= {NOTES_DIGEST_TAG: notes_digest(notes), NOTES_TAG: notes}
    return Encoded(
        {key_of[recorded_name(name)]: series for name, series in _all_series(run).items()} | system,
        _texts({name: config[name] for name in params.values()}, params, _PARAM_LENGTH),
        tags,
    )


def origin_tags(run: Run) -> dict[str, str]:
    """What MLflow's pages show as user and source. A migrated run has its own, or none."""
    user = "unknown"
    with suppress(KeyError, OSError, ImportError):
        user = getpass.getuser()
    texts = shown_name(user), storable(run.source)[-_SOURCE_LENGTH:], "LOCAL"
    origin = zip(ORIGIN_TAGS, texts, strict=True)
    return {key: text for key, text in origin if not (run.title or key in run.tags)}


def typed(text: str) -> Any:
    """MLflow keeps params as text. One becomes a number only if that prints the same again."""
    for kind in (int, float):
        try:
            value = kind(text)
        except ValueError:
            continue
        if str(value) == text and abs(value) < (2**53 if kind is int else math.inf):
            return value
    return _WORDS.get(text, text)


def _exactly(value: Any) -> str:
    """JSON, for a setting that `typed` would not give back."""
    text = json.dumps(value)
    return text if len(text) <= _TYPED_LENGTH and json.dumps(typed(str(value))) != text else ""


def displaces(tail: Run, before: Manifest) -> bool:
    """Whether a new metric's name is the very key that another name was respelled to."""
    given = before.series
    return any(given.get(name, name) != name for name in _all_series(tail))


def points(series: Series) -> Points:
    times = np.rint(np.maximum(series.times, 0) * 1000).astype(np.int64)
    stored = Points(series.steps, np.clip(series.values, -LARGEST, LARGEST), times)
    if (series.steps[1:] > series.steps[:-1]).all():
        return stored
    # MLflow's latest point is the greatest by step, time and value.
    order = np.lexsort((np.nan_to_num(stored.values), times, series.steps))
    return Points(*(column[order] for column in stored))


def start_or_end(seconds: float) -> int:
    """A run's start or end. To MLflow, 0 means now."""
    return max(round(seconds * 1000), 1)


def storable(text: str) -> str:
    """PostgreSQL refuses NUL, and a server does not say what it runs on."""
    return text.replace("\0", "\\x00")


def shown_name(name: str) -> str:
    return storable(name)[:NAME_LENGTH]


def as_stored(run: Run, shortened: Shortened) -> Run:
    """`shortened` goes by the settings' names."""

    def stored(named: Mapping[str, Series]) -> dict[str, Series]:
        return {recorded_name(name): as_series(points(series)) for name, series in named.items()}

    config = _texts(run.config, list(map(recorded_name, run.config)), _PARAM_LENGTH)
    lengths = {name: shortened.get(name, _PARAM_LENGTH) for name in config}
    place = recorded_place(run)
    return replace(
        run,
        tags=_texts(run.tags, list(map(recorded_name, run.tags)), _TAG_LENGTH),
        parent=place.parent,
        group=place.group,
        job_type=place.job_type,
        metrics=stored(run.metrics),
        summary=stored(run.summary),
        config={name: config[name][:n] for name, n in lengths.items() if n is not None},
        start=start_or_end(run.start) / 1000,
        end=start_or_end(run.end) / 1000,
    )


def as_series(stored: Points) -> Series:
    return Series(stored.steps.astype(np.int64), stored.values, stored.milliseconds / 1000)


def losses(run: Run, shortened: Shortened, ignores_case: Callable[[], bool]) -> list[str]:
    manifest, series = _manifest(run, None, ignores_case), _all_series(run)
    kinds = manifest.series, manifest.params, manifest.tags, manifest.results
    renamed = [f"{name} as {key}" for kind in kinds for key, name in kind.items() if key != name]
    texts = [
        (run.config, _PARAM_LENGTH),
        ({**run.tags, **run.results, "the notes": run.notes}, _TAG_LENGTH),
        ({"the run's name": run.title or run.name}, NAME_LENGTH),
    ]
    found = {
        "names that MLflow refuses are renamed: {}": renamed,
        "MLflow holds no infinity, so it is stored as 1.8e308 in {}": [
            name for name, each in series.items() if np.isinf(each.values).any()
        ],
        "MLflow holds no time before 1970, so such times are stored as 1970 in {}": [
            name for name, each in series.items() if (each.times < 0).any()
        ],
        "values too long for MLflow are cut: {}": [
            key for named, limit in texts for key, text in named.items() if len(str(text)) > limit
        ],
        "MLflow holds no NUL, so it is spelled \\x00 in {}": [
            key for named, _ in texts for key, text in named.items() if "\0" in str(text)
        ],
        "values too long for this server are cut: {}": [
            f"{name} to {length:,} characters"
            for name, length in shortened.items()
            if length is not None
        ],
        "this server takes no more settings or tags, so these are left out: {}": [
            name for name, length in shortened.items() if length is None
        ],
    }
    return [sentence.format(_some(names)) for sentence, names in found.items() if names]


def _with_group(run: Run) -> Run:
    grouping = {GROUP_TAG: run.group, JOB_TYPE_TAG: run.job_type}
    return replace(run, tags={**{key: text for key, text in grouping.items() if text}, **run.tags})


def _all_series(run: Run) -> dict[str, Series]:
    return {**run.metrics, **run.summary}


def _system_series(run: Run, manifest: Manifest) -> dict[str, Series]:
    """The samples that are not stored yet, as MLflow's own monitor logs them. Notes their count."""
    files = (each.content for each in run.attachments if each.kind == "system")
    columns: dict[str, list[tuple[int, float, float]]] = defaultdict(list)
    for step, (time, values) in enumerate(chain.from_iterable(map(system_samples, files))):
        for name, value in values.items():
            columns[f"system/{name.replace('/', '_')}"].append((step, value, time))
    series = {}
    for name, key in assign_keys(columns, manifest.series, ignores_case=lambda: True).items():
        stored = manifest.system.get(key, "")
        if new := columns[name][int(stored) if stored.isdecimal() else 0 :]:
            series[key] = Series(*map(np.array, zip(*new, strict=True)))
            manifest.system[key] = str(len(columns[name]))
    return series


def _manifest(run: Run, before: Manifest | None, ignores_case: Callable[[], bool]) -> Manifest:
    assign = partial(assign_keys, ignores_case=ignores_case)
    metrics, summary = (dict(before.metrics), dict(before.summary)) if before else ({}, {})
    known = {*metrics.values(), *summary.values()}
    new = [name for name in _all_series(run) if recorded_name(name) not in known]
    for name, key in assign(new, [*metrics, *summary, *(before.system if before else ())]).items():
        (summary if name in run.summary else metrics)[key] = recorded_name(name)
    tags = _by_key(assign(run.tags, reserved=is_reserved))
    results = _by_key(assign(run.results, tags, is_reserved))
    params = dict(before.params) if before else {}
    stored = set(params.values())
    params |= _by_key(
        assign((name for name in run.config if recorded_name(name) not in stored), params)
    )
    before = before or Manifest()
    return Manifest(
        metrics,
        summary,
        params,
        tags,
        results,
        before.shortened,
        dict(before.typed),
        system=dict(before.system),
    )


def _by_key(keys: Mapping[str, str]) -> dict[str, str]:
    return {key: recorded_name(name) for name, key in keys.items()}


def _texts(named: Mapping[str, Any], keys: Collection[str], limit: int) -> dict[str, str]:
    # `str` is what MLflow's own `log_param` applies, so live runs' params read the same.
    return {
        key: storable(str(value))[:limit] for key, value in zip(keys, named.values(), strict=True)
    }


def _some(names: Collection[str]) -> str:
    more = len(names) - 5
    return ", ".join(islice(names, 5)) + (f" and {more} more" if more > 0 else "")
