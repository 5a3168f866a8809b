"""Event files that a crash, a copy or a stray writer has damaged."""

import gzip
import io
import random
import shutil
from pathlib import Path

import pytest
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.summary.writer.record_writer import RecordWriter

import logbridge
from helpers import actions, board, cli, curves, losses, write
from logbridge_plugins.tensorboard import records, recovery

FILE = "logs/run/events.out.tfevents.1"
POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n"


def framed(payload):
    RecordWriter(file := io.BytesIO()).write(payload)
    return file.getvalue()


def point(step):
    event = Event(wall_time=1e9 + step, step=step)
    event.summary.value.add(tag="x", simple_value=step / 2)
    return framed(event.SerializeToString())


def points(*steps):
    return b"".join(map(point, steps))


VERSION = framed(Event(wall_time=1e9, file_version="brain.Event:2").SerializeToString())
DAMAGE = {
    "torn header": point(9)[:7],
    "torn payload": point(9)[:20],
    "torn checksum": point(9)[:-1],
    "torn beyond the file's end": framed(b"image" * 9000)[:300],
    "wrong payload": point(9).replace(b"x", b"y"),
    "wrong length": b"\xff" + point(9)[1:],
    "text": b"Epoch 3: loss=0.5\n",
    "much text": b"Epoch 3: loss=0.5\n" * 9000,
    "nul": bytes(200_000),
}


@pytest.mark.parametrize("kind", DAMAGE)
@pytest.mark.parametrize("at", [0, 1, 3], ids=["first", "after the version", "middle"])
def test_every_intact_record_is_read_and_the_loss_reported_once(kind, at):
    parts = [VERSION, *map(point, (1, 2, 3, 4))]
    before = b"".join(parts[:at])
    write(FILE, before + DAMAGE[kind] + b"".join(parts[at:]))
    for path in ("logs", FILE):
        (run,) = logbridge.read(path)
        assert curves(run) == {"x": [(1, 0.5), (2, 1), (3, 1.5), (4, 2)]}
        (warning,) = logbridge.inspect(path).sources[0].warnings
        assert warning.endswith(f" {len(DAMAGE[kind]):,} damaged bytes at byte {len(before)}")


def test_all_losses_of_a_file_make_one_message_and_fail_strict():
    write(FILE, VERSION + b"abc" + point(1) + b"de" + point(2) + point(3)[:-2])
    assert logbridge.inspect(FILE).sources[0].warnings == [
        "skipped 5 damaged bytes in 2 places, the first at byte 40; "
        "the last record, at byte 123, is unfinished"
    ]
    assert not logbridge.inspect(FILE, logbridge.Options(strict=True)).ok


@pytest.mark.parametrize("block", [13, 100, 4096])
def test_damage_anywhere_among_the_blocks_costs_only_itself(block, monkeypatch):
    monkeypatch.setattr(recovery, "BLOCK", block)
    seeded = random.Random(block)
    for _ in range(100):
        payloads = [seeded.randbytes(seeded.choice([0, 5, 30, 400])) for _ in range(20)]
        content = b""
        for payload in payloads:
            torn = framed(seeded.randbytes(900))[: seeded.randrange(900)]
            content += seeded.choice([b"", b"", torn, bytes(seeded.randrange(50))])
            content += framed(payload)
        reading = recovery.Recovery(io.BytesIO(content))
        assert [payload for found in reading.payloads() for payload in found] == payloads


@pytest.mark.parametrize("between", [b"", point(1)], ids=["alone", "among records"])
def test_work_stays_linear_however_many_torn_records_overlap(between, monkeypatch):
    checked = []
    crc32c = records.crc32c
    monkeypatch.setattr(records, "crc32c", lambda data: checked.append(len(data)) or crc32c(data))
    content = (records.header(50_000) + between) * 20_000 + point(2)
    found = [p for block in recovery.Recovery(io.BytesIO(content)).payloads() for p in block]
    assert len(found) == 1 + 20_000 * bool(between)
    assert sum(checked) < 5 * len(content)


def test_compressed_file_that_is_cut_short_keeps_its_start():
    packed = gzip.compress(VERSION + points(*range(1, 2000)))
    write(FILE + ".gz", packed[: len(packed) // 2])
    (source,) = logbridge.inspect("logs").sources
    assert source.runs[0].points > 500 and source.skipped_lines == 1


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (POINTER, "Git LFS pointer"),
        (b"step 1 loss 0.5\nstep 2 loss 0.25\nstep 3 loss 0.1\n", "no record"),
        (bytes(5000), "no record"),
        (random.Random(0).randbytes(5000), "no record"),
        (VERSION[:20], "no record"),
    ],
    ids=["pointer", "text", "nul", "noise", "torn"],
)
def test_file_that_cannot_be_read_fails_by_name_and_costs_no_other(content, cause):
    write(FILE, VERSION + points(1, 2))
    bad = [write(f"logs/{run}/events.out.tfevents.2", content) for run in ("lost", "run")]
    report = logbridge.import_logs("logs", "tensorboard")
    errors = {Path(source.path): source.error for source in report.sources if source.error}
    assert list(errors) == bad and all(cause in error for error in errors.values())
    assert board() == {"run": {"x": [(1, 0.5), (2, 1)]}}
    assert not report.ok and "no logs" not in report.passed_over
    for options in (None, logbridge.Options(reader="tensorboard")):
        with pytest.raises(logbridge.LogbridgeError, match=cause):
            logbridge.read(bad[0], options)


@pytest.mark.parametrize("rest", [bytes(500), framed(b"\xff" * 9)], ids=["nul", "no event"])
def test_run_that_has_lost_all_but_its_version_record_fails(rest):
    write(FILE, VERSION + rest)
    write("logs/good.jsonl", losses(range(3)))
    done = cli("import", "--to", "csv", "logs")
    assert done.returncode == 1 and "can be read: events.out.tfevents.1" in done.stderr


@pytest.mark.parametrize("content", [b"", VERSION, VERSION + point(1)[:20]], ids=len)
def test_run_that_logged_nothing_is_no_failure(content):
    write(FILE, content)
    write("logs/good/events.out.tfevents.1", content)
    write("logs/good/events.out.tfevents.2", VERSION + points(1, 2))
    report = logbridge.inspect("logs")
    assert report.ok and [run.name for run in report.runs] == ["good"]


def test_files_that_are_only_named_after_event_files_are_read_as_what_they_are():
    write(FILE, VERSION + points(1, 2))
    write(FILE + ".dvc", "outs: []\n")
    write("logs/run/._events.out.tfevents.1", b"\0\5\x16\7 attributes")
    write("logs/read_tfevents.py", "print(1)\n")
    write("logs/tfevents_export.jsonl", losses(range(3)))
    report = logbridge.inspect("logs")
    assert report.ok and sorted(each.reader for each in report.sources) == ["jsonl", "tensorboard"]
    for kind in ("zip", "gztar"):
        assert len(logbridge.read(shutil.make_archive("tfevents", kind, "logs"))) == 2


def test_verify_misses_the_points_that_tensorboard_cannot_reach():
    log = write("run.jsonl", losses(range(5)))
    logbridge.import_logs(log, "tensorboard")
    (file,) = Path("tb_logs/run").iterdir()
    write(file, b"stray text\n" + file.read_bytes())
    assert actions(logbridge.verify(log, "tensorboard")) == ["differs"]
