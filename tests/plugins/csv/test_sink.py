import csv
import os
from pathlib import Path

import logbridge
from helpers import actions, curves, losses, write
from logbridge.testing import check_sink


def table():
    with open("logbridge.csv", newline="", encoding="utf-8") as file:
        return list(csv.reader(file))


def test_csv_keeps_the_sink_contract():
    check_sink("csv", project="old")


def test_names_are_no_formulas():
    keys = ["=1+1", "+a", "-a", "@a", "\t=a", "a\n=b", "'=1+1"]
    log = write("run.jsonl", [{"step": 7, "timestamp": 1.7e9} | dict.fromkeys(keys, -0.5)])
    options = logbridge.Options(name="=cmd", names="original")
    assert (
        logbridge.import_logs(log, "csv", options).ok and logbridge.verify(log, "csv", options).ok
    )
    header, *rows = table()
    assert header == ["run", "metric", "step", "time", "value"]
    assert rows[0] == ["'=cmd", "'=1+1", "7", "1700000000.0", "-0.5"]
    assert len({row[1] for row in rows}) == len(keys) and not any(
        row[1][0] in "=+-@\t" for row in rows
    )


def test_table_reads_back_as_its_runs():
    logs = [write(f"{name}.jsonl", losses([1, 2], scale, x=3)) for scale, name in enumerate("ab")]
    logbridge.import_logs(logs, "csv")
    assert list(map(curves, logbridge.read("logbridge.csv"))) == list(
        map(curves, logbridge.read(logs))
    )


def test_rows_and_files_of_others_are_kept():
    log = write("run.jsonl", losses([1, 2]))
    write("mine.csv", "a,b\n1,2\n")
    assert "another table" in logbridge.import_logs(log, "csv=mine.csv").destinations[0].error
    assert Path("mine.csv").read_text() == "a,b\n1,2\n"
    write("logbridge.csv", "run,metric,step,time,value\ntheirs,x,1,0,5")
    assert actions(logbridge.import_logs(log, "csv")) == ["created"]
    assert actions(
        logbridge.import_logs(log, "csv", logbridge.Options(name="theirs"), replace=True)
    ) == ["refused"]
    assert [row[0] for row in table()[1:]] == ["theirs", "run", "run"]


def test_deleted_table_is_written_again():
    logbridge.import_logs(write("run.jsonl", losses([1, 2])), "csv")
    os.remove("logbridge.csv")
    assert actions(logbridge.import_logs("run.jsonl", "csv")) == ["created"]
