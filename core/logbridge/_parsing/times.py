"""Durations and dates as logs and spreadsheets spell them."""

from __future__ import annotations

import re
from datetime import datetime, timedelta, timezone, tzinfo

_SECONDS = {"d": 86400.0, "h": 3600.0, "m": 60.0, "s": 1.0, "ms": 1e-3, "us": 1e-6}
_AMOUNT = (
    r"(\d+(?:\.\d+)?) ?"
    r"(ms|us|d(?:ays?)?|h(?:ours?|rs?)?|m(?:in(?:ute)?s?)?|s(?:ec(?:ond)?s?)?)(?![a-z])[,: ]*"
)
_STOPWATCH = r"(?:(\d+)(?: days?,? |-))?(?:(\d+):)?(\d+):(\d\d(?:[.,]\d+)?)"

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_TIME = (
    r"(?:(?:[t_ ,-]| at ) ?(?P<H>\d\d?)[:.-]?(?P<M>\d\d)(?:[:.-]?(?P<S>\d\d)(?P<f>[.,]\d+)?)?"
    r" ?(?P<half>[ap]m)?)? ?(?P<utc>z|utc|gmt)? ?(?P<offset>[+-]\d\d(?::?\d\d)?)?"
)
_DATES = (
    r"(?P<Y>\d{4})[-/.](?P<m>\d\d?)[-/.](?P<d>\d\d?)" + _TIME,
    r"(?P<Y>\d{4})(?P<m>\d\d)(?P<d>\d\d)(?=[t_ -])" + _TIME,
    r"(?P<d>\d\d?)\.(?P<m>\d\d?)\.(?P<Y>\d{4}|\d\d)" + _TIME,
    r"(?P<a>\d\d?)[-/](?P<b>\d\d?)[-/](?P<Y>\d{4}|\d\d)" + _TIME,
    r"(?:[a-z]+,? )?(?P<d>\d\d?)\.?[ -](?P<m>[a-z]{3,9})\.?[ -](?P<Y>\d{4}|\d\d)" + _TIME,
    r"(?:[a-z]+,? )?(?P<m>[a-z]{3,9})\.? (?P<d>\d\d?),? (?P<Y>\d{4})" + _TIME,
    r"[a-z]{3} (?P<m>[a-z]{3}) (?P<d>\d\d?)" + _TIME + r" (?P<Y>\d{4})",
)


def duration(text: str) -> float | None:
    """Seconds in `1h 2m 3s`, `250ms`, `0:05:33` or `2 days, 1:00:00`."""
    text = text.strip().lower()
    if len(text) > 64:
        return None
    if match := re.fullmatch(_STOPWATCH, text):
        days, hours, minutes, seconds = (float(g.replace(",", ".")) for g in match.groups("0"))
        return ((days * 24 + hours) * 60 + minutes) * 60 + seconds
    if not re.fullmatch(f"(?:{_AMOUNT})+", text):
        return None
    amounts = re.findall(_AMOUNT, text)
    return sum(float(n) * _SECONDS.get(unit, _SECONDS.get(unit[0], 0)) for n, unit in amounts)


def timestamp(text: str, zone: tzinfo | None = None, *, day_first: bool = False) -> float | None:
    """Unix seconds of a date and time. One that states no zone is in `zone`, else local time."""
    moment = parse_date(text, day_first)
    return None if moment is None else unix_seconds(moment, zone)


def unix_seconds(moment: datetime, zone: tzinfo | None) -> float | None:
    try:
        return (moment if moment.tzinfo else moment.replace(tzinfo=zone)).timestamp()
    except (OverflowError, OSError, ValueError):
        return None


def parse_date(text: str, day_first: bool) -> datetime | None:
    if len(text) > 64:
        return None
    try:
        if text[4:5] == "-" and text[13:14] == ":":
            return datetime.fromisoformat(text)
    except ValueError:
        pass
    text = " ".join(text.lower().split())
    match = next(filter(None, (re.fullmatch(pattern, text) for pattern in _DATES)), None)
    try:
        return _assemble(match.groupdict(""), day_first) if match else None
    except (ValueError, OverflowError):
        return None


def _assemble(parts: dict[str, str], day_first: bool) -> datetime:
    if "a" in parts:
        day, month = (parts["a"], parts["b"]) if day_first else (parts["b"], parts["a"])
    else:
        day, month = parts["d"], parts["m"]
    hour = int(parts["H"] or 0)
    if parts["half"]:
        hour = hour % 12 + 12 * (parts["half"] == "pm")
    zone = timezone.utc if parts["utc"] else None
    if offset := parts["offset"].replace(":", ""):
        shift = timedelta(hours=int(offset[1:3]), minutes=int(offset[3:] or 0))
        zone = timezone(-shift if offset[0] == "-" else shift)
    whole = datetime(
        int(parts["Y"]) + 2000 * (len(parts["Y"]) == 2),
        int(month) if month.isdigit() else _MONTHS.index(month[:3]) + 1,
        int(day),
        hour,
        int(parts["M"] or 0),
        int(parts["S"] or 0),
        tzinfo=zone,
    )
    return whole + timedelta(seconds=float("0." + parts["f"][1:]))
