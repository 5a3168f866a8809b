import os
from datetime import datetime, timezone

import pytest

import logbridge
from helpers import losses, read_one, report_on, write

MOMENT = datetime(2024, 3, 21, 14, 30, 5, tzinfo=timezone.utc).timestamp()


def timed(key, values, steps=None):
    steps = steps or range(len(values))
    return [
        {"step": step, "loss": step, key: value} for step, value in zip(steps, values, strict=True)
    ]


def times(rows, **options):
    return read_one(rows, **options).metrics["train/loss"].times.tolist()


@pytest.mark.parametrize(
    "spelling",
    [
        MOMENT,
        int(MOMENT * 1e3),
        int(MOMENT * 1e6),
        int(MOMENT) * 10**9,
        "2024-03-21T14:30:05Z",
        "2024-03-21T16:30:05+02:00",
        "2024-03-21T09:30:05.000000000-0500",
        "2024-03-21 14:30:05,000",
        "2024/03/21 14:30:05",
        "2024-03-21_14-30-05",
        "20240321-143005",
        20240321143005,
        "21.03.2024 14:30:05",
        "21/03/2024 14:30:05",
        "3/21/2024 2:30:05 PM",
        "3/21/24 14:30:05",
        "21-Mar-2024 14:30:05",
        "March 21, 2024 2:30:05 pm",
        "Thu Mar 21 14:30:05 2024",
        "Thu, 21 Mar 2024 14:30:05 GMT",
        45372 + (14 * 3600 + 30 * 60 + 5) / 86400,
    ],
)
def test_timestamps_as_people_write_them(spelling):
    assert times(timed("timestamp", [spelling] * 2), tz="UTC") == pytest.approx(
        [MOMENT] * 2, abs=1e-3
    )


def test_date_and_time_in_two_columns():
    table = "step,date,time,loss\n1,2024-03-21,14:30:05,1\n2,2024-03-22,14:30:05,2\n"
    assert times(table, tz="UTC") == [MOMENT, MOMENT + 86400]


def test_times_without_a_zone_are_read_in_the_users_across_the_end_of_summer_time():
    first, second = times(
        timed("time", ["2024-10-27 02:50", "2024-10-27 02:10"]), tz="Europe/Berlin"
    )
    assert first == datetime(2024, 10, 27, 0, 50, tzinfo=timezone.utc).timestamp()
    assert second - first == 20 * 60


def test_unclear_day_and_month_are_said_and_can_be_settled():
    rows = timed("date", ["01/02/2024 10:00", "01/02/2024 11:00"])
    assert "--date-order" in report_on(rows).warnings[0]
    assert not report_on(rows, date_order="dmy").warnings
    assert (
        times(rows, date_order="dmy", tz="UTC")[0] - times(rows, date_order="mdy", tz="UTC")[0]
        == 30 * 86400
    )


@pytest.mark.parametrize(
    ("key", "values"),
    [
        ("elapsed", [60, 3723]),
        ("elapsed_ms", [60_000, 3_723_000]),
        ("Elapsed (min)", [1, 62.05]),
        ("elapsed_time", ["1m 0s", "1h 2m 3s"]),
        ("time", ["0:01:00", "1:02:03"]),
    ],
)
def test_elapsed_time_starts_at_the_given_moment(key, values):
    assert times(timed(key, values), start_time=MOMENT) == pytest.approx(
        [MOMENT + 60, MOMENT + 3723], abs=1e-3
    )


def test_elapsed_time_ends_when_the_file_did_and_no_clock_invents_no_spacing():
    for rows, expected in ((timed("elapsed", [5, 25]), [-20, 0]), (losses([1, 2]), [0, 0])):
        os.utime(write("run.jsonl", rows), (MOMENT, MOMENT))
        (run,) = logbridge.read("run.jsonl")
        assert (run.metrics["train/loss"].times - MOMENT).tolist() == expected
        assert run.end == MOMENT


@pytest.mark.parametrize("steps", [[1, 2, 3, 4, 5, 6], [1, 2, 3, 3, 4, 5]])
def test_clock_that_restarts_goes_on_from_where_it_stopped(steps):
    found = times(timed("uptime", [80, 90, 100, 70, 80, 90], steps), start_time=0)
    assert found[-1] == 190


def test_time_that_each_step_took_is_a_metric_and_no_clock():
    run = read_one(timed("time", [0.52, 0.49, 0.51, 0.48, 0.53]))
    assert "time" in run.metrics
    assert run.start == run.end


def test_time_key_overrides_the_guess():
    rows = [{"step": s, "loss": 1, "elapsed": s, "gpu_seconds": 10 * s} for s in (1, 2)]
    assert times(rows, time_key="gpu_seconds", start_time=0) == [10, 20]
    assert "elapsed" in read_one(rows, time_key="none").metrics
    assert any("--time-key" in guess for guess in report_on(rows).guesses)


def test_time_of_day_goes_on_past_midnight():
    first, _, last = times(timed("time", ["23:58:00", "23:59:30", "00:01:00"]))
    assert last - first == pytest.approx(180)


def test_evaluations_own_duration_is_no_restart_of_the_clock():
    rows = timed("elapsed", [100, 200, 300, 400, 500, 600, 700])
    rows.insert(5, {"step": 4, "val_loss": 1, "elapsed": 7})
    assert times(rows, start_time=0) == [100, 200, 300, 400, 500, 600, 700]


def test_two_wild_times_whose_mean_looks_like_a_date_cost_no_point():
    assert len(times(timed("timestamp", [5, 5e9]))) == 2
