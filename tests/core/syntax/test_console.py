"""The console syntax that every reader shares."""

import math
import random

import pytest

from helpers import write
from logbridge import LogbridgeError, _limits
from logbridge._parsing.text.lines import lines_of as lines_of_chunks
from logbridge._parsing.text.scan import Scan
from logbridge._source.log_file import LogFile
from logbridge._source.place import Place
from logbridge._source.source import Source, file_of
from logbridge.syntax import console_lines, key_kind, pairs, quantity


def source_of(text):
    return Source(LogFile(Place.at(str(write("capture.log", text).absolute()))))


def lines_of(text, **how):
    return list(console_lines(source_of(text), **how))


def frame(done, total=1000, after=""):
    return f"\r{100 * done // total:3d}%|██  | {done}/{total} [01:05<00:10, 9.8it/s{after}]"


@pytest.mark.parametrize(
    ("prefix", "time", "rank"),
    [
        ("", None, None),
        ("2025-03-04 10:00:01,250 - trainer - INFO - ", "2025-03-04 10:00:01,250", None),
        (
            "2025-03-04 10:00:01.250 | INFO     | __main__:fit:45 - ",
            "2025-03-04 10:00:01.250",
            None,
        ),
        ("[2025-03-04 10:00:01,250][train][INFO] - ", "2025-03-04 10:00:01,250", None),
        ("[2025-03-04 10:00:01 swin] (main.py 12): INFO ", "2025-03-04 10:00:01", None),
        ("03/04/2025 10:00:01 - INFO - __main__ - ", "03/04/2025 10:00:01", None),
        ("[INFO|trainer.py:1792] 2025-03-04 10:00:01,250 >> ", "2025-03-04 10:00:01,250", None),
        ("Tue Mar  4 10:00:01 2025 ", "Tue Mar  4 10:00:01 2025", None),
        ("[2025-03-04 10:00:01] ml {train.py:142} INFO - ", "2025-03-04 10:00:01", None),
        ("INFO:__main__:", None, None),
        ("I0304 10:00:01.250000 1400 train.py:12] ", 0.0, None),
        ("Mar  4 10:00:01 ", 0.0, None),
        ("[rank3]:[titan] 2025-03-04 10:00:01 - root - INFO - ", "2025-03-04 10:00:01", "3"),
        ("[1,2]<stdout>:", None, "2"),
        ("\x1b[36m(Worker pid=77, ip=10.0.0.1)\x1b[0m ", None, "77"),
    ],
)
def test_prefix_is_set_apart(prefix, time, rank):
    (line,) = lines_of(f"{prefix}step 5 loss 0.25\n")
    assert (line.text, line.time, line.rank) == ("step 5 loss 0.25", time, rank)


def test_slurm_task_numbers_are_ranks_but_leading_steps_are_not():
    tasks = lines_of("".join(f"{task}: loss 1\n" for task in (0, 0, 1, 1, 0, 1)))
    assert {(line.rank, line.text) for line in tasks} == {("0", "loss 1"), ("1", "loss 1")}
    steps = lines_of("".join(f"{step}: loss 1\n" for step in (10, 20, 30) * 3))
    assert (steps[0].rank, steps[0].text) == (None, "10: loss 1")


def test_clock_without_a_date_goes_on_past_midnight():
    assert [line.time for line in lines_of("[23:59:50] a\n[00:00:10] b\n")] == [0.0, 20.0]


def test_overwritten_text_is_gone_and_lines_are_counted_by_newlines():
    found = lines_of("one\r\nloss 9\rloss 8\b\b\b\b\b\bloss 7\n\n\x1b[1mtwo\x1b[0m\n")
    assert [(line.number, line.text) for line in found] == [(1, "one"), (2, "loss 7"), (4, "two")]


@pytest.mark.parametrize("separator", ["\r", "\n", ""])
def test_only_the_frames_around_a_message_are_read(separator):
    text = "".join(map(frame, range(500))) + f"\r{' ' * 50}\rsaved\n" + frame(500) + frame(501)
    found = lines_of(text.replace("\r", separator) + "\n")
    assert [(line.bar.done, line.bar.redrawn) if line.bar else line.text for line in found] == [
        (499, False),
        "saved",
        (500, True),
        (501, False),
    ]
    assert found[0].bar.seconds == 65


def test_every_frame_comes_on_request():
    found = lines_of(frame(1, after=", loss=3") + frame(2, after=", loss=2"), every_frame=True)
    assert [(line.bar.done, line.text) for line in found] == [(1, "loss=3"), (2, "loss=2")]


def test_where_chunks_end_changes_nothing():
    blocks = (
        "".join(frame(at + more, 9000) for more in range(300)) + f"\r{' ' * 40}\r" + end
        for at, end in ((0, "a 1\n"), (300, ""), (600, "b 2\r\n"), (900, "c 3\n"))
    )
    text, seeded = "".join(blocks), random.Random(0)
    whole = list(lines_of_chunks([text], Scan(""), None))
    assert [line.text for line in whole if not line.bar] == ["a 1", "b 2", "c 3"]
    for _ in range(30):
        cuts = sorted(seeded.sample(range(len(text)), 40))
        chunks = [text[a:b] for a, b in zip([0, *cuts], [*cuts, len(text)], strict=True)]
        assert list(lines_of_chunks(chunks, Scan(""), None)) == whole


def test_torn_line_is_left_out_and_reported():
    source = source_of("step 1 loss 0.5 acc 0.25\nstep 2 loss 0.4 acc 0.2")
    assert [line.text for line in console_lines(source)] == ["step 1 loss 0.5 acc 0.25"]
    assert file_of(source).remarks.skipped[0].startswith("line 2: it has no line end")


def test_whole_line_needs_no_line_end():
    source = source_of("step 1 loss 0.5 acc 0.25\nstep 2 loss 0.4 acc 0.28")
    assert [line.text for line in console_lines(source)][1] == "step 2 loss 0.4 acc 0.28"
    assert not file_of(source).remarks.skipped


def test_unfinished_line_of_a_growing_log_waits():
    source = source_of("step 1 loss 0.5\nstep 2 loss 0.4 acc 0.2")
    source.growing = True
    assert [line.text for line in console_lines(source)] == ["step 1 loss 0.5"]
    assert not file_of(source).remarks.skipped


def test_huge_line_is_reported_and_the_next_is_read():
    source = source_of("x" * 3_000_000 + "\nloss 1\n")
    assert [(line.number, line.text) for line in console_lines(source)] == [(2, "loss 1")]
    assert file_of(source).remarks.skipped_count == 1


def test_line_limit_holds_for_text_but_not_for_frames(monkeypatch):
    monkeypatch.setattr(_limits, "LINE_BYTES", 2_000_000)
    assert lines_of(frame(1) * 100_000 + "\rloss 1\n")[-1].text == "loss 1"
    with pytest.raises(LogbridgeError, match="line 2 is longer"):
        lines_of("a\n" + "x" * 3_000_000)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a=1 b: 2, c 3 | d = -4e-1", {"a": 1, "b": 2, "c": 3, "d": -0.4}),
        ("{'loss': '9.8e+04', \"a/b\": 2}", {"loss": 98000, "a/b": 2}),
        ("loss: tensor(0.5, device='cuda:0', grad_fn=<Mean0>) n: 2", {"loss": 0.5, "n": 2}),
        (
            "tps: 2,579  memory: 26.01GiB(82.96%) seen 12k",
            {"tps": 2579, "memory": 26.01, "seen": 12e3},
        ),
        (
            "Acc@1 70.5 top-5: 90 mAP@0.5:0.95: 0.3",
            {"Acc@1": 70.5, "top-5": 90, "mAP@0.5:0.95": 0.3},
        ),
        (
            "time per step (ms): 6.5 | snr -2 dB | x 1",
            {"time per step (ms)": 6.5, "snr": -2, "x": 1},
        ),
        ("mode=fast loss=1 time 1m 5s eta 0:01:06", {"loss": 1, "time": 65, "eta": 66}),
        ("Epoch7 loss：0.5", {"Epoch": 7, "loss": 0.5}),
        ("torch 2.1.0 file 7.pt date 2025-03-04 loss 0,5432", {}),
    ],
)
def test_pairs_find_each_name_and_number(text, expected):
    assert {pair.key: pair.value for pair in pairs(text) if pair.key} == expected


def test_pairs_keep_totals_units_and_nan():
    epoch, batch, average = pairs("[val] Epoch 2 of 10 [40/500] step_avg:nanms")
    assert epoch == ("Epoch", 2, 10, "", "[val] ")
    assert batch[:3] == ("", 40, 500)
    assert math.isnan(average.value)
    assert average.unit == "ms"


def test_quantity_is_one_number_however_dressed():
    texts = ["2,579", "'2e-05'", "213.6ms", "12k", "85%", "N/A", "1 2"]
    assert list(map(quantity, texts)) == [2579, 2e-05, 213.6, 12000, 85, None, None]


def test_key_kind_follows_the_hosts_vocabulary():
    keys = ["Global Step", "batch", "Epoch", "elapsed (s)", "valid", "val_loss", "seed"]
    assert list(map(key_kind, keys)) == ["step", "count", "epoch", "clock", "eval", "metric", ""]
