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
from logbridge._errors import LogbridgeError, describe
from logbridge._model import all_series
from logbridge._options import Options, options_for
from logbridge._plugins import Registry, load_registry
from logbridge._reader import Reader
from logbridge._runs.draft import Draft
from logbridge._source.log_file import LogFile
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

    It must give the same for the sample compressed and with CRLF, invent no value and move no step
    when the sample is cut short, and claim no sample of a built-in reader other than those it
    `overrides`.
    A snapshot that is missing is written, for you to review; to renew one, delete it.
    """
    sample, options = Path(sample), options or Options()
    registry = load_registry(options.plugins)
    if name not in {entry.plugin.name for entry in registry.readers}:
        raise AssertionError(f'no reader "{name}" is registered; is it in `logbridge_readers()`?')
    found = snapshot(sample, options)
    if not found.startswith(f"reader: {name}\n"):
        raise AssertionError(
            f'{sample} was not detected by "{name}" but by {found.splitlines()[0]}'
        )
    stored = sample.with_name(sample.name + _SUFFIX)
    if not stored.exists():
        stored.write_bytes(found.encode())
        raise AssertionError(f"wrote {stored}: compare it with the sample, then run this again")
    complaint = f"{sample} differs from its snapshot; if it should, delete {stored.name} and rerun"
    _require_same(stored.read_text(encoding="utf-8"), found, complaint)

    with tempfile.TemporaryDirectory() as scratch:
        copy = _copy_with_sidecars(sample, Path(scratch), registry.reader(name))
        for label, content in _respellings(sample):
            copy.write_bytes(content)
            _require_same(found, snapshot(copy, options), f"{sample} {label} reads differently")
        _check_cut_short(registry.reader(name), sample, copy, options)
    _check_claims(registry.reader(name), registry, {name, *overrides})


def built_in_samples() -> Iterator[tuple[str, Path]]:
    """Each sample that ships with logbridge, with the name of its reader."""
    for stored in sorted(SAMPLES.rglob(f"*{_SUFFIX}")):
        first_line = stored.read_text(encoding="utf-8").partition("\n")[0]
        yield first_line.removeprefix("reader: "), stored.with_suffix("")


def _require_same(expected: str, found: str, complaint: str) -> None:
    if expected != found:
        changes = difflib.unified_diff(expected.splitlines(), found.splitlines(), lineterm="", n=2)
        raise AssertionError("\n".join([complaint, *list(changes)[2:60]]))


def _copy_with_sidecars(sample: Path, scratch: Path, reader: Reader) -> Path:
    copy = scratch / sample.name
    (shutil.copytree if sample.is_dir() else shutil.copy)(sample, copy)
    for sidecar in reader.sidecars:
        if (sample.parent / sidecar).is_file() and sample.is_file():
            (scratch / sidecar).parent.mkdir(exist_ok=True)
            shutil.copy(sample.parent / sidecar, scratch / sidecar)
    return copy


def _respellings(sample: Path) -> Iterator[tuple[str, bytes]]:
    if sample.is_file():
        content = sample.read_bytes()
        yield "compressed", gzip.compress(content)
        if Source(LogFile(Place.at(str(sample)))).head_text and b"\0" not in content:
            yield "with CRLF", content.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n")


def _check_cut_short(reader: Reader, sample: Path, copy: Path, options: Options) -> None:
    # With rows numbered and no clock, no value gives way to another or turns into a time.
    unshaped = _drafts(sample, replace(options, step_key="none", time_key="none"), str(sample))
    known = [value for draft in unshaped for _, _, value in _points(draft)]
    whole = _drafts(sample, options, str(sample))
    files = sorted(p for p in sample.rglob("*") if p.is_file()) if sample.is_dir() else [sample]
    seeded = random.Random(0)
    for _ in range(_CUTS):
        file = seeded.choice(files)
        content = file.read_bytes()
        target = copy / file.relative_to(sample) if sample.is_dir() else copy
        size = seeded.randrange(len(content) + 1)
        target.write_bytes(content[:size])
        where = f"{file} cut at byte {size}"
        _detects(reader, target, options, where)
        for draft in _drafts(copy, options, where):
            for _, _, value in _points(draft):
                # A dialect may restore digits from the end of its log that rows round away.
                if not np.isclose(known, value, rtol=1e-9, atol=1e-8, equal_nan=True).any():
                    raise AssertionError(f"{where} gives {value}, which the whole sample lacks")
            _check_steps(draft, whole, where)
        target.write_bytes(content)


def _check_steps(cut: Draft, whole: list[Draft], where: str) -> None:
    """A step may move as a log grows only if the report owned that it was a guess."""
    if cut.has_doubts or cut.numbered or cut.report.steps_inferred:
        return
    steps: dict[tuple[str, float], set[int]] = {}
    for draft in whole:
        if draft.report.steps_from != cut.report.steps_from:
            return
        for key, step, value in _points(draft):
            steps.setdefault((key, value), set()).add(step)
    # A value that the whole sample drops after a resume may recur there at other steps.
    if any(draft.report.dropped or draft.report.superseded for draft in whole):
        steps = {point: found for point, found in steps.items() if len(found) == 1}
    # Closing figures stand at the last step, wherever that is.
    closing = {series.key for series in cut.run.summary.values()}
    for key, step, value in _points(cut):
        if key not in closing and step not in (found := steps.get((key, value), {step})):
            raise AssertionError(
                f"{where} puts {key} {value} at step {step}, and the whole sample at {min(found)}"
            )


def _drafts(path: Path, options: Options, where: str) -> list[Draft]:
    with Command(path, options) as command:
        logs = list(command.logs(command.plan()))
    for log in logs:
        if log.crashed:
            raise AssertionError(f"{where}: {log.report.error}")
    return [draft for log in logs for draft in log.drafts]


def _points(draft: Draft) -> Iterator[tuple[str, int, float]]:
    for series in all_series(draft.run).values():
        for step, value in zip(series.steps.tolist(), series.values.tolist(), strict=True):
            yield series.key, step, value


def _detects(reader: Reader, path: Path, options: Options, where: str) -> bool:
    """Asked directly, since the host turns a crash in `detect` into a warning."""
    name, source = reader.name, Source(LogFile(Place.at(str(path))))
    source.options = options_for(name, options)
    try:
        return bool(reader.detect(source))
    except LogbridgeError:
        return False
    except Exception as error:
        raise AssertionError(f'{where}: "{name}" failed in detect: {describe(error)}') from error


def _check_claims(reader: Reader, registry: Registry, allowed: set[str]) -> None:
    for owner, sample in built_in_samples():
        if (
            owner not in allowed
            and reader.priority >= registry.reader(owner).priority
            and _detects(reader, sample, Options(), "on another dialect's sample")
        ):
            raise AssertionError(f'"{reader.name}" also claims {sample}; make `detect` stricter')
