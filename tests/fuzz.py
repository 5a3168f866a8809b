"""Coverage-guided fuzzing of the project's own parsers, starting from its samples.

    python tests/fuzz.py json|tables|console|events|runs|pickles SECONDS

Any bytes must give runs or a plain refusal: no other exception, no warning, no hang. Checksums are
put right after each mutation of a binary file, or little would get past them. A finding is written
to the working directory; make it a test.
"""

import sys
import tempfile
import warnings
from pathlib import Path

import atheris
import numpy as np

with atheris.instrument_imports(include=["logbridge", "logbridge_plugins"]):
    import logbridge
    from logbridge._command import Command
    from logbridge.testing._readers import built_in_samples
    from logbridge_plugins.tensorboard import events, records  # noqa: F401

    COMMAND = Command([], logbridge.Options())


def family(reader, sample):
    if COMMAND.registry.reader(reader).console:
        return "console"
    if reader == "pickle":
        return "pickles"
    if "tfevents" in sample.name or sample.suffix == ".wandb":
        return "events" if "tfevents" in sample.name else "runs"
    start = sample.read_bytes()[:100]
    return None if b"\0" in start else "json" if start.startswith((b"{", b"[")) else "tables"


def with_event_checksums(data):
    whole = b""
    while len(data) >= 16 and (size := int.from_bytes(data[:8], "little")) <= len(data) - 16:
        whole, data = whole + records.record(data[12 : 12 + size]), data[16 + size :]
    return whole + data


def with_run_checksums(data):
    from zlib import crc32

    whole, data = data[:7], data[7:]
    while len(data) >= 7 and (size := int.from_bytes(data[4:6], "little")) <= len(data) - 7:
        whole += crc32(data[6 : 7 + size]).to_bytes(4, "little") + data[4 : 7 + size]
        data = data[7 + size :]
    return whole + data


def main(target, seconds):
    folder = Path(COMMAND.scratch)
    corpus = Path(tempfile.mkdtemp(dir=folder))
    for number, (reader, sample) in enumerate(built_in_samples()):
        for file in sample.rglob("*.wandb") if sample.is_dir() else [sample]:
            if family(reader, file) == target:
                (corpus / str(number)).write_bytes(file.read_bytes())
    repair = {"events": with_event_checksums, "runs": with_run_checksums}.get(target, bytes)
    log = folder / "log"
    COMMAND.paths = [str(log)]

    def try_one(data):
        log.write_bytes(repair(data))
        COMMAND.report = report = logbridge.Report()
        for found in COMMAND.logs(COMMAND.plan()):
            for draft in found.drafts:
                for series in draft.with_unix_times(None).metrics.values():
                    assert (series.steps[1:] > series.steps[:-1]).all()
                    assert np.isfinite(series.times).all()
        for message in [*report.warnings, *(source.error or "" for source in report.sources)]:
            assert ("Error: " not in message and "Warning: " not in message) or data.count(
                b"Error: "
            ), message

    warnings.simplefilter("error", RuntimeWarning)
    atheris.Setup([sys.argv[0], str(corpus), f"-max_total_time={seconds}", "-timeout=10"], try_one)
    atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
