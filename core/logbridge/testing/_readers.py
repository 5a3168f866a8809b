"""Holds a reader against a sample of its dialect."""

from __future__ import annotations

import difflib
import gzip
import os
import random
import shutil
import tempfile
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from logbridge._command import Command
from logbridge._options import Options
from logbridge._shaping.draft import all_series
from logbridge._source.place import Place
from logbridge._source.source import Source
from logbridge.testing._snapshots import snapshot

SAMPLES = Path(__file__).parent / "samples"
_SUFFIX = ".expected"
_CUTS = 40


def check_reader(
    name: str,
    sample: str | os.PathLike[str],
    options: Options | None = None,
    *,
    overrides: Collection[str] = (),
) -> None:
    """Check that the reader `name` gives the snapshot stored beside `sample`, as `SAMPLE.expected`.

    It must give the same for the sample compressed and with CRLF, invent no value when the sample
    is cut short, and claim no sample of a built-in reader other than those it `overrides`.
    A snapshot that is missing is written, for you to review; to renew one, delete it.
    """
    sample, options = Path(sample), options or Options()
    found = snapshot(sample, options)
    if not found.startswith(f"reader: {name}\n"):
        raise AssertionError(
            f'{sample} was not detected by "{name}" but by {found.splitlines()[0]}'
        )
    stored = sample.with_name(sample.name + _SUFFIX)
    if not stored.exists():
        stored.write_bytes(found.encode())
        raise AssertionError(f"wrote {stored}: hold it against the sample, then run this again")
    _require_same(stored.read_text(encoding="utf-8"), found, f"{sample} differs from its snapshot")

    with tempfile.TemporaryDirectory() as scratch:
        copy = _copy_with_sidecars(sample, Path(scratch), options, name)
        for label, content in _respellings(sample):
            copy.write_bytes(content)
            _require_same(found, snapshot(copy, options), f"{sample} {label} reads differently")
        _check_cut_short(sample, copy, options)
    _check_claims(name, options, {name, *overrides})


def built_in_samples() -> Iterator[tuple[str, Path]]:
    """Each sample that ships with logbridge, with the name of its reader."""
    for stored in sorted(SAMPLES.rglob(f"*{_SUFFIX}")):
        first_line = stored.read_text(encoding="utf-8").partition("\n")[0]
        yield first_line.removeprefix("reader: "), stored.with_suffix("")


def _require_same(expected: str, found: str, complaint: str) -> None:
    if expected != found:
        changes = difflib.unified_diff(expected.splitlines(), found.splitlines(), lineterm="", n=2)
        raise AssertionError("\n".join([complaint, *list(changes)[2:60]]))


def _copy_with_sidecars(sample: Path, scratch: Path, options: Options, name: str) -> Path:
    copy = scratch / sample.name
    (shutil.copytree if sample.is_dir() else shutil.copy)(sample, copy)
    with Command([], options) as command:
        for sidecar in command.registry.reader(name).sidecars:
            if (sample.parent / sidecar).is_file() and sample.is_file():
                (scratch / sidecar).parent.mkdir(exist_ok=True)
                shutil.copy(sample.parent / sidecar, scratch / sidecar)
    return copy


def _respellings(sample: Path) -> Iterator[tuple[str, bytes]]:
    if sample.is_file():
        content = sample.read_bytes()
        yield "compressed", gzip.compress(content)
        if Source(Place.at(str(sample))).head_text and b"\0" not in content:
            yield "with CRLF", content.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n")


def _check_cut_short(sample: Path, copy: Path, options: Options) -> None:
    # With rows numbered and no clock, no value gives way to another or turns into a time.
    known = _values(sample, replace(options, step_key="none", time_key="none"), "")
    files = sorted(p for p in sample.rglob("*") if p.is_file()) if sample.is_dir() else [sample]
    seeded = random.Random(0)
    for _ in range(_CUTS):
        file = seeded.choice(files)
        content = file.read_bytes()
        target = copy / file.relative_to(sample) if sample.is_dir() else copy
        size = seeded.randrange(len(content) + 1)
        target.write_bytes(content[:size])
        where = f"{file} cut at byte {size}"
        for value in _values(copy, options, where):
            # A dialect may restore digits from the end of its log that rows round away.
            if not np.isclose(known, value, rtol=1e-9, atol=1e-8, equal_nan=True).any():
                raise AssertionError(f"{where} gives {value}, which the whole sample lacks")
        target.write_bytes(content)


def _values(path: Path, options: Options, where: str) -> list[float]:
    with Command(path, options) as command:
        runs = [draft.run for log in command.logs(command.plan()) for draft in log.drafts]
    report = command.report
    for message in [*report.warnings, *(source.error or "" for source in report.sources)]:
        if " failed with " in message or "failed in detect" in message:
            raise AssertionError(f"{where or path}: {message}")
    return [
        v for run in runs for series in all_series(run).values() for v in series.values.tolist()
    ]


def _check_claims(name: str, options: Options, allowed: set[str]) -> None:
    others = [sample for owner, sample in built_in_samples() if owner not in allowed]
    with Command(others, Options(plugins=options.plugins)) as command:
        for given in (given for job in command.plan() for given in job.inputs):
            if given.reader == name:
                raise AssertionError(f'"{name}" also claims {given.shown}; make `detect` stricter')
    for message in [*command.report.warnings, *(s.error or "" for s in command.report.sources)]:
        if f'"{name}"' in message:
            raise AssertionError(f"on another dialect's sample: {message}")
