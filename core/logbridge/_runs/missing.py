"""What was asked for and could not be read. It fails the command, and is tried again next time."""

from __future__ import annotations

from collections import Counter

from logbridge._options import LogOptions
from logbridge._runs.attachments import EXCLUDED, is_excluded
from logbridge._runs.draft import Draft
from logbridge._secrets import mask_text
from logbridge._source.remarks import DAMAGED, Remarks


def count_missing(
    draft: Draft, remarks: Remarks, options: LogOptions, *, is_migrated: bool
) -> None:
    """Also moves it among what `remarks` has left out."""
    counts, examples = Counter[tuple[str, str]](), dict[tuple[str, str], str]()
    for (kind, why, key), count in (+remarks.lacking).items():
        is_wanted = not (key and is_excluded(key, options))
        remarks.leave_out(kind, count, why if is_wanted else EXCLUDED)
        if is_wanted:
            counts[kind, why] += count
            examples.setdefault((kind, why), key)
    if is_migrated:
        counts["records", DAMAGED] = remarks.all_left()["records", DAMAGED]
    for (kind, why), count in (+counts).items():
        example = f", such as {first}" if (first := examples.get((kind, why))) else ""
        draft.report.missing[mask_text(f"{kind}{example}: {why}")] = count
