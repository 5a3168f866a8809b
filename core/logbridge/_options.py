"""The user's choices of how logs are read and named."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from datetime import datetime, timezone, tzinfo
from typing import Literal, cast

import webencodings

from logbridge._attachment import KINDS
from logbridge._errors import UsageError
from logbridge._name_pattern import compiled
from logbridge.syntax._numbers import number
from logbridge.syntax._times import timestamp

_CHOICES = {
    "on_restart": ("auto", "split", "resume", "first"),
    "names": ("normalized", "original"),
    "date_order": (None, "dmy", "mdy"),
}
_AFFECT_POINTS = (
    "reader encoding step_key step_scale step_offset time_key start_time tz date_order "
    "on_restart names include exclude rename"
)


class _Default:
    """Marks a default, to tell it from the same value given on purpose.

    `on_restart="auto"` wins over a rules file, and `names="normalized"` over `migrate`'s default.
    """


class _DefaultText(_Default, str):
    pass


class _DefaultNumber(_Default, int):
    pass


_NORMALIZED = cast(Literal["normalized"], _DefaultText("normalized"))
_AUTO = cast(Literal["auto"], _DefaultText("auto"))
_UTF_8, _ONE, _ZERO = _DefaultText("utf-8"), _DefaultNumber(1), _DefaultNumber(0)


@dataclass(frozen=True, kw_only=True)
class Options:
    """Each field is the command-line flag of the same name.

    For a sequence or a mapping, None means that it is not given.
    """

    reader: str | None = None
    encoding: str = _UTF_8
    step_key: str | None = None
    step_scale: float = _ONE
    step_offset: int = _ZERO
    time_key: str | None = None
    start_time: str | float | datetime | None = None
    tz: str | None = None
    date_order: Literal["dmy", "mdy"] | None = None
    on_restart: Literal["auto", "split", "resume", "first"] = _AUTO
    skip: Sequence[str] = ()
    names: Literal["normalized", "original"] = _NORMALIZED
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

    def __post_init__(self) -> None:
        for name in ("skip", "include", "exclude", "config", "plugins", "carry"):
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
            if getattr(self, name) not in choices:
                listed = ", ".join(filter(None, choices))
                raise UsageError(f"{flag(name)} must be one of {listed}")
        if webencodings.lookup(self.encoding) is None:
            raise UsageError(f"--encoding {self.encoding} is unknown; try cp1252, gbk or utf-16")
        if not 0 < self.step_scale < 2**63:
            raise UsageError("--step-scale must be above zero")
        if abs(self.step_offset) >= 2**63:
            raise UsageError("--step-offset must fit in 64 bits")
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
        if self.rules and self.no_rules:
            raise UsageError("--rules and --no-rules do not go together")
        zone(self)
        start_moment(self)


@dataclass(frozen=True, kw_only=True)
class OptionsWithRules(Options):
    """One log's options, after a rules file has added to the flags."""

    sections: tuple[str, ...] = ()
    """The titles of the sections that applied."""
    roots: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """For each field that a section gave, the folder or file that its path names."""


def given_fields(options: Options) -> frozenset[str]:
    """The fields that the user set, even to their default values."""

    def is_given(value: object, default: object) -> bool:
        if isinstance(default, _Default):
            return not isinstance(value, _Default)
        return value != default

    defaults = vars(Options())
    return frozenset(key for key in defaults if is_given(getattr(options, key), defaults[key]))


def carried(options: Options) -> frozenset[str]:
    return frozenset(kind for kind in KINDS if kind in options.carry or "all" in options.carry)


def chooses_names(options: Options) -> bool:
    return not isinstance(options.names, _Default)


def for_migration(options: Options) -> Options:
    """With the defaults of `migrate` for what neither a flag nor a rule chose."""
    return replace(
        options,
        names=options.names if chooses_names(options) else "original",
        carry=options.carry or [kind for kind in KINDS if kind != "log"],
    )


def rule_root(options: Options, key: str) -> tuple[str, ...] | None:
    """The path of the rules section that set this field. None if no section did."""
    return options.roots.get(key) if isinstance(options, OptionsWithRules) else None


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
        return None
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


def options_for(plugin: str, options: Options) -> dict[str, str]:
    prefix = plugin + "."
    chosen = options.plugin_options.items()
    return {key.removeprefix(prefix): value for key, value in chosen if key.startswith(prefix)}


def flags_affecting_points(options: Options, reader: str) -> dict[str, str]:
    """The choices, other than defaults, that decide which points a log gives."""
    flags = {}
    for spec in fields(Options):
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
    return flags | {f"-o {reader}.{k}": v for k, v in options_for(reader, options).items()}
