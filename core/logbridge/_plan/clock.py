"""Finds the field that holds a log's clock, and reads it as seconds."""

from __future__ import annotations

import re
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta, tzinfo

import numpy as np

from logbridge import _vocabulary as words
from logbridge._errors import LogbridgeError
from logbridge._model import Floats, Ints
from logbridge._options import LogOptions, zone
from logbridge._parsing.times import duration, parse_date, unix_seconds
from logbridge._reader import Reader
from logbridge._records.table import Column, Table, find_column, no_such_field
from logbridge._report import plural

# Unix times from 1990 to 2100, and the same years as a spreadsheet's day numbers.
_UNIX_RANGE = (6.3e8, 4.1e9)
_SERIAL_RANGE = (32874, 73051)
_SERIAL_ZERO = datetime(1899, 12, 30)
_UNIX_ZERO = datetime(1970, 1, 1)
_ISO = r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d(?:[.,]\d{1,6})?"
_DATES_AT_ONCE = 4096


@dataclass
class TimeColumn:
    """The field that holds the clock, read as seconds."""

    columns: list[Column]
    """Two, if the date and the time of day are apart."""
    rows: Ints
    seconds: Floats
    absolute: bool
    """The seconds are Unix times, and not elapsed time."""
    detail: str = ""
    guessed: bool = False
    warnings: list[str] = field(default_factory=list)


def find_time_column(
    table: Table, columns: list[Column], reader: Reader, options: LogOptions
) -> TimeColumn | None:
    if options.time_key:
        if options.time_key == "none" and not find_column(columns, "none"):
            return None
        if not (column := find_column(columns, options.time_key)):
            raise no_such_field("--time-key", options.time_key, [each.key for each in columns])
        time_column = _read(column, options)
        if time_column is None:
            raise LogbridgeError(f'--time-key: "{options.time_key}" holds no times or durations')
        return time_column
    if time_column := _read(table.times, options, stated=True):
        return time_column
    for key in reader.time_keys:
        if (column := find_column(columns, key)) and (time_column := _read(column, options)):
            return time_column
    return None if reader.step_time_key else _guess(columns, options)


def _guess(columns: list[Column], options: LogOptions) -> TimeColumn | None:
    named = [c for c in columns if words.clock_word(c.key)[0] in words.CLOCK_WORDS]
    named.sort(key=lambda column: words.CLOCK_WORDS.index(words.clock_word(column.key)[0]))
    time_columns = [time_column for column in named if (time_column := _read(column, options))]
    dates = [time_column for time_column in time_columns if time_column.absolute]
    days = [
        time_column
        for time_column in dates
        if all(":" not in t for t in time_column.columns[0].texts)
    ]
    hours = [r for r in time_columns if not r.absolute and words.plain(r.columns[0].key) == "time"]
    if days and days[0].columns[0].texts and hours and hours[0].columns[0].texts:
        dates = [_date_and_time(days[0].columns[0], hours[0].columns[0], options) or days[0]]
    plausible = dates or [time_column for time_column in time_columns if _accumulates(time_column)]
    best = max(plausible, key=lambda time_column: len(time_column.rows), default=None)
    if best:
        best.guessed = True
    return best


def _accumulates(time_column: TimeColumn) -> bool:
    """Tell elapsed time from the time that each step took, which is a metric."""
    seconds = time_column.seconds
    change = np.diff(seconds)
    if time_column.columns[0].texts:
        change[(change < -23 * 3600) & (seconds[:-1] < 86400)] = 1  # past midnight
    rises, falls = int((change > 0).sum()), int((change < 0).sum())
    if words.clock_word(time_column.columns[0].key)[0] in words.ELAPSED_WORDS:
        restarts = int((seconds[1:] < seconds[:-1] / 2).sum())
        return (rises > 0 or len(seconds) == 1) and 4 * (falls - restarts) + restarts <= rises
    # A clock starts again with each training in the log.
    if len(seconds) > 4 and (again := seconds[1:] < 1.5 * seconds[0]).any() and rises >= 4 * falls:
        falls -= int((again & (change < 0) & (np.append(0, change[:-1]) > 0)).sum())
    spread = time_column.columns[0].texts or seconds.max() >= 1.5 * seconds.min()
    return rises > 0 and 5 * falls <= rises and bool(spread)


def _date_and_time(day: Column, hour: Column, options: LogOptions) -> TimeColumn | None:
    hours = dict(zip(hour.text_rows.tolist(), hour.texts, strict=True))
    pairs = zip(day.text_rows.tolist(), day.texts, strict=True)
    texts = [f"{text} {hours.get(row, '')}" for row, text in pairs]
    time_column = _read(Column(day.key, text_rows=day.text_rows, texts=texts), options)
    if time_column:
        time_column.columns = [day, hour]
    return time_column


def _read(column: Column, options: LogOptions, *, stated: bool = False) -> TimeColumn | None:
    found = [_from_numbers(column, options, stated), _from_texts(column, options)]
    time_columns = sorted(filter(None, found), key=lambda time_column: -len(time_column.rows))
    if not time_columns:
        return None
    time_column = time_columns[0]
    if len(time_columns) == 2 and time_column.absolute == time_columns[1].absolute:
        rows = np.append(time_column.rows, time_columns[1].rows)
        order = np.argsort(rows)
        time_column.rows = rows[order]
        time_column.seconds = np.append(time_column.seconds, time_columns[1].seconds)[order]
    if unread := len(column.rows) + len(column.texts) - len(time_column.rows):
        time_column.warnings.append(
            f'"{column.key}" is no time on {plural(unread, "row")}; the time before is used'
        )
    return time_column


def _from_numbers(column: Column, options: LogOptions, stated: bool) -> TimeColumn | None:
    rows, values = column.rows, column.values
    valid = (values >= 0) & (values < 1e19)
    if not valid.all():
        rows, values = rows[valid], values[valid]
    if not len(rows):
        return None
    word, unit = words.clock_word(column.key)
    sample = np.sort(values[:: 1 + len(values) // 1000])
    typical = float(sample[len(sample) // 2])
    for name, per_second in (("", 1), ("milli", 1e3), ("micro", 1e6), ("nano", 1e9)):
        low, high = (bound * per_second for bound in _UNIX_RANGE)
        if low <= typical <= high and not word.startswith("elapsed"):
            inside = (values >= low) & (values <= high)
            seconds = values[inside] / per_second
            return TimeColumn([column], rows[inside], seconds, True, f"Unix {name}seconds")
    if 1.99e13 < typical < 2.1e13:  # 20240314093000
        texts = [f"{value // 1e6:.0f}-{value % 1e6:06.0f}" for value in values.tolist()]
        dates = _from_dates(Column(column.key, text_rows=rows, texts=texts), options)
        return dates and replace(dates, columns=[column])
    serial = _SERIAL_RANGE[0] <= values.min() and values.max() <= _SERIAL_RANGE[1]
    if serial and word in words.DATE_WORDS and np.ptp(values) < 400:
        moments = (_SERIAL_ZERO + timedelta(milliseconds=round(day * 864e5)) for day in values)
        seconds = np.array([unix_seconds(moment, zone(options)) for moment in moments], float)
        return TimeColumn([column], rows, seconds, True, "a spreadsheet's day numbers")
    seconds = values if unit == 1 else values * unit
    if not (inside := seconds < _UNIX_RANGE[1]).all():
        rows, seconds = rows[inside], seconds[inside]
    return TimeColumn([column], rows, seconds, stated) if len(rows) else None


def _from_texts(column: Column, options: LogOptions) -> TimeColumn | None:
    if not column.texts:
        return None
    sample = column.texts[:20]
    if any(parse_date(text, day_first) for text in sample for day_first in (False, True)):
        return _from_dates(column, options)
    if all(duration(text) is None for text in sample):
        return None
    seconds = np.array([duration(text) for text in column.texts], float)
    valid = seconds < _UNIX_RANGE[1]
    return (
        TimeColumn([column], column.text_rows[valid], seconds[valid], False)
        if valid.any()
        else None
    )


def _from_dates(column: Column, options: LogOptions) -> TimeColumn | None:
    order, warnings = options.date_order, []
    seconds = _dates(column.texts, zone(options), day_first=order == "dmy")
    if order is None and not column.texts[0][:4].isdigit():
        other = _dates(column.texts, zone(options), day_first=True)
        lost, other_lost = np.isnan(seconds).sum(), np.isnan(other).sum()
        if other_lost < lost:
            seconds = other
        elif other_lost == lost and not np.array_equal(seconds, other, equal_nan=True):
            shorter = np.nansum(np.abs(np.diff(other))) < np.nansum(np.abs(np.diff(seconds)))
            seconds = other if shorter else seconds
            warnings.append(
                f'day and month cannot be told apart in "{column.key}" ({column.texts[0]}); '
                f"read as {'day' if shorter else 'month'} first. --date-order dmy or mdy settles it"
            )
    valid = ~np.isnan(seconds)
    first = parse_date(column.texts[0], False) or parse_date(column.texts[0], True)
    detail = "" if first and first.tzinfo else f"no zone: {options.tz or 'local time, see --tz'}"
    rows, seconds = column.text_rows[valid], seconds[valid]
    return (
        TimeColumn([column], rows, seconds, True, detail, warnings=warnings) if len(rows) else None
    )


def _iso_dates(texts: list[str], in_zone: tzinfo | None) -> Floats | None:
    """All at once, if they are ISO dates with no zone and no change of summer time is near."""
    if not all(re.fullmatch(_ISO, text) for text in texts[:: 1 + len(texts) // 20]):
        return None
    micros = np.empty(len(texts), np.int64)
    try:
        for at in range(0, len(texts), _DATES_AT_ONCE):
            joined = "\n".join(some := texts[at : at + _DATES_AT_ONCE]).replace(",", ".")
            if "Z" in joined or "+" in joined or joined.count("-") != 2 * len(some):
                return None
            micros[at : at + _DATES_AT_ONCE] = np.array(joined.split("\n"), "M8[us]").view(np.int64)
        days = np.unique(micros // (86400 * 10**6)).tolist()
        offsets = {
            day * 86400 - (_UNIX_ZERO + timedelta(day)).replace(tzinfo=in_zone).timestamp()
            for day in {*days, *(day + 1 for day in days)}
        }
    except (ValueError, OverflowError, OSError):
        return None
    if len(offsets) > 1:
        return None
    whole, fraction = np.divmod(micros, 10**6)
    seconds: Floats = (whole - offsets.pop()) + fraction / 1e6
    return seconds


def _dates(texts: list[str], in_zone: tzinfo | None, *, day_first: bool) -> Floats:
    if len(texts) > _DATES_AT_ONCE and (quick := _iso_dates(texts, in_zone)) is not None:
        return quick
    seconds: list[float | None] = []
    last_text, value, previous = None, None, 0.0
    for text in texts:
        if text != last_text:
            moment = parse_date(text, day_first)
            value = unix_seconds(moment, in_zone) if moment else None
            if moment and value is not None:
                if value < previous - 60:
                    # When summer time ends, an hour comes round twice.
                    value = unix_seconds(moment.replace(fold=1), in_zone)
                previous = value or previous
        last_text = text
        seconds.append(value)
    return np.array(seconds, float)
