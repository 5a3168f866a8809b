"""The user's choices of how logs are read and named."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from datetime import datetime, timezone, tzinfo
from typing import Any, Literal

import numpy as np

from logbridge._attachment import KINDS
from logbridge._errors import LogbridgeError, UsageError
from logbridge._model import Ints
from logbridge._name_pattern import compiled
from logbridge._parsing.numbers import number
from logbridge._parsing.times import timestamp
from logbridge._source.log_file import encoding_named
from logbridge._source.source import Source

_CHOICES = {
    "on_restart": ("auto", "split", "resume", "first"),
    "names": ("auto", "live", "normalized", "original"),
    "date_order": ("dmy", "mdy"),
}
_AFFECT_POINTS = (
    "reader encoding step_key step_scale step_offset time_key start_time tz date_order "
    "on_restart names include exclude rename run_key epoch_length"
)


@dataclass(frozen=True, kw_only=True)
class Options:
    """Each field is the command-line flag of the same name. None means that it is not given."""

    reader: str | None = None
    encoding: str | None = None
    step_key: str | None = None
    step_scale: float | None = None
    step_offset: int | None = None
    time_key: str | None = None
    start_time: str | float | datetime | None = None
    tz: str | None = None
    date_order: Literal["dmy", "mdy"] | None = None
    on_restart: Literal["auto", "split", "resume", "first"] | None = None
    skip: Sequence[str] = ()
    names: Literal["auto", "live", "normalized", "original"] | None = None
    include: Sequence[str] = ()
    exclude: Sequence[str] = ()
    rename: Mapping[str, str] = field(default_factory=dict)
    name: str | None = None
    join: bool = False
    tags: Mapping[str, str] = field(default_factory=dict)
    config: Sequence[str] = ()
    strict: bool = False
    only_certain: bool = False
    plugins: Sequence[str] = ()
    """Python files to load as plugins."""
    plugin_options: Mapping[str, str] = field(default_factory=dict)
    """`{"PLUGIN.KEY": "VALUE"}`."""
    name_pattern: str | None = None
    rules: str | None = None
    """A file to take in place of each log's nearest `logbridge.toml`."""
    no_rules: bool = False
    carry: Sequence[str] = ()
    """Kinds of `Attachment`, or "all" or "none". Several may stand in one text, with commas."""
    unmasked: bool = False
    run_key: Sequence[str] = ()
    epoch_length: int | None = None
    apart: bool = False
    take: bool = False
    """Read each file in a folder as if it had been named. It has no flag: it is meant for rules."""

    def __post_init__(self) -> None:
        for name in ("skip", "include", "exclude", "config", "plugins", "carry", "run_key"):
            value = getattr(self, name)
            several = value if isinstance(value, list | tuple | set) else [value]
            object.__setattr__(self, name, () if value is None else tuple(map(str, several)))
        for name in ("rename", "tags", "plugin_options"):
            if getattr(self, name) is None:
                object.__setattr__(self, name, {})
        kinds = [word.strip().lower() for text in self.carry for word in text.split(",")]
        object.__setattr__(self, "carry", tuple(kinds))
        if unknown := [kind for kind in kinds if kind not in (*KINDS, "all", "none")]:
            raise UsageError(f'--carry "{unknown[0]}": choose from {", ".join(KINDS)}, all, none')
        if "none" in kinds and set(kinds) != {"none"}:
            raise UsageError("--carry none goes with no other kind")
        for name, choices in _CHOICES.items():
            if getattr(self, name) not in (None, *choices):
                raise UsageError(f"{flag(name)} must be one of {', '.join(choices)}")
        if self.encoding is not None:
            encoding_named(self.encoding)
        if self.step_scale is not None and not 0 < self.step_scale < 2**63:
            raise UsageError("--step-scale must be above zero")
        if abs(self.step_offset or 0) >= 2**63:
            raise UsageError("--step-offset must fit in 64 bits")
        if self.epoch_length is not None and not 0 < self.epoch_length < 2**53:
            raise UsageError("--epoch-length must be above zero and below 2**53")
        if self.name is not None and not self.name.strip():
            raise UsageError("--name is empty")
        if not all(self.rename.values()):
            raise UsageError("--rename needs a new name after the =")
        for old, new in self.rename.items():
            if "*" in old and new.count("*") > old.count("*"):
                raise UsageError(f"--rename {old}={new}: the new name has more * than the old")
        if self.name_pattern is not None:
            compiled(self.name_pattern)
        if self.rules is not None:
            object.__setattr__(self, "rules", str(self.rules))
        if self.join and self.apart:
            raise UsageError("--join and --apart do not go together")
        if self.rules and self.no_rules:
            raise UsageError("--rules and --no-rules do not go together")
        zone(self)
        start_moment(self)


@dataclass(frozen=True, kw_only=True)
class LogOptions(Options):
    """One log's options: the flags, else what a rules file chose, else the default."""

    encoding: str = "utf-8"
    step_scale: float = 1
    step_offset: int = 0
    on_restart: Literal["auto", "split", "resume", "first"] = "auto"
    names: Literal["auto", "live", "normalized", "original"] = "auto"
    kept_zone: tzinfo | None = None
    """That of an earlier import, which stands in for local time."""
    kept_plan: str = ""
    """That of an earlier import, which wins a close call."""
    sections: tuple[str, ...] = ()
    """The titles of the sections that applied."""
    joined_by: str = ""
    """The title of the section that gave `join`, if it lists several paths."""
    roots: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """For each field that a section gave, the folder or file that its path names."""


def given(options: Options) -> dict[str, Any]:
    """The fields that the user set."""
    unset = vars(Options())
    return {key: vars(options)[key] for key in unset if vars(options)[key] != unset[key]}


def with_flags(options: LogOptions, words: Sequence[str]) -> LogOptions:
    """`words` are those of a fix: flags, each with its value."""
    for name, value in zip(words[::2], words[1::2], strict=True):
        key = name.removeprefix("--").replace("-", "_")
        changed: Any = int(value) if key == "epoch_length" else value
        if name == "-o":
            option, _, text = value.partition("=")
            key, changed = "plugin_options", {**options.plugin_options, option: text}
        elif isinstance(given := getattr(options, key), tuple):
            changed = (*given, value)
        options = replace(options, **{key: changed})
    return options


def carried(options: Options) -> frozenset[str]:
    return frozenset(kind for kind in KINDS if kind in options.carry or "all" in options.carry)


def renamed(known_as: Iterable[str], rename: Mapping[str, str]) -> str | None:
    """The new name for a metric, given its name and key. An exact rename wins, then the last."""
    known_as = list(known_as)
    if exact := next((rename[each] for each in known_as if each in rename), None):
        return exact
    for old, new in reversed(list(rename.items())):
        for parts in (_wildcard_parts(old, each) for each in known_as if "*" in old):
            if parts is not None:
                return "".join(map(str.__add__, ["", *parts], new.split("*")))
    return None


def is_a_new_name(name: str, rename: Mapping[str, str]) -> bool:
    """Whether `--rename` may have given it."""
    return bool(rename) and bool(renamed([name], dict.fromkeys(rename.values(), name)))


def _wildcard_parts(pattern: str, name: str) -> list[str] | None:
    """What each * stands for. All but the last take as little as they can."""
    first, *middle, last = pattern.split("*")
    if not (name.startswith(first) and name[len(first) :].endswith(last)):
        return None
    rest, parts = name[len(first) : len(name) - len(last)], list[str]()
    for text in middle:
        if (at := rest.find(text)) < 0:
            return None
        parts, rest = [*parts, rest[:at]], rest[at + len(text) :]
    return [*parts, rest]


def flag(field_name: str) -> str:
    return "--" + field_name.replace("_", "-")


def zone(options: Options) -> tzinfo | None:
    """The zone of times that state none; None is local time."""
    if options.tz is None:
        return options.kept_zone if isinstance(options, LogOptions) else None
    if options.tz.upper() in ("UTC", "Z"):
        return timezone.utc
    from zoneinfo import ZoneInfo

    try:
        if options.tz.startswith(("+", "-")):
            return datetime.strptime(options.tz, "%z").tzinfo
        return ZoneInfo(options.tz)
    except (KeyError, ValueError, OSError):
        raise UsageError(f"--tz {options.tz} is unknown; try UTC, +02:00 or Asia/Tokyo") from None


def start_moment(options: Options) -> float | None:
    if options.start_time is None:
        return None
    text = str(options.start_time)
    moment = number(text)
    if moment is None:
        day_first, month_first = (
            timestamp(text, zone(options), day_first=order == "dmy")
            for order in (options.date_order or "dmy", options.date_order or "mdy")
        )
        if day_first and month_first and day_first != month_first:
            raise UsageError(f"--start-time {text}: day and month are unclear; write YYYY-MM-DD")
        moment = month_first if day_first is None else day_first
    if moment is None or not 0 <= moment < 1e11:
        raise UsageError(f"--start-time {text} is no time; write it like 2024-03-01T09:30")
    return moment


def hand_to(reader: str, source: Source, options: Options) -> None:
    """Give the source that reader's name, and its share of the options."""
    source.reader, source.options = reader, options_for(reader, options)
    source.run_keys = options.run_key


def options_for(plugin: str, options: Options) -> dict[str, str]:
    prefix = plugin + "."
    chosen = options.plugin_options.items()
    return {key.removeprefix(prefix): value for key, value in chosen if key.startswith(prefix)}


def flags_affecting_points(options: LogOptions, reader: str) -> dict[str, str]:
    """The choices, other than defaults, that decide which points a log gives."""
    flags = {}
    for spec in fields(LogOptions):
        value = getattr(options, spec.name)
        if spec.name in _AFFECT_POINTS.split() and value not in (spec.default, {}):
            if isinstance(value, Mapping):
                # Only the order of wildcards matters.
                pairs = [(f"{old}={new}", "*" in old) for old, new in value.items()]
                exact = sorted(text for text, is_wild in pairs if not is_wild)
                value = " ".join(exact + [text for text, is_wild in pairs if is_wild])
            elif isinstance(value, float) and value.is_integer():
                value = int(value)
            text = " ".join(sorted(value)) if isinstance(value, tuple) else str(value)
            flags[flag(spec.name)] = text
    if options.names != "original":
        # The others differ only in a new run's spelling, which its mark keeps.
        flags.pop("--names", None)
    return flags | {f"-o {reader}.{k}": v for k, v in options_for(reader, options).items()}


def scaled_steps(steps: Ints, options: LogOptions) -> Ints:
    scale, offset = options.step_scale, options.step_offset
    factor = int(scale) if scale == int(scale) else scale
    for extreme in (int(steps.min()) * factor, int(steps.max()) * factor):
        if max(abs(extreme), abs(extreme + offset)) >= 2**63:
            raise LogbridgeError("--step-scale and --step-offset take a step past 64 bits")
    scaled = steps * factor
    return np.asarray(scaled if isinstance(factor, int) else np.round(scaled), np.int64) + offset
