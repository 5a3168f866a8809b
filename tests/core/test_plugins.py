import json
from pathlib import Path

import pytest

import logbridge
from helpers import ROOT, board, cli, losses, write
from logbridge.testing import check_reader, check_sink

ACME = r"""
import re

from logbridge import Reader, Row, hookimpl


class Acme(Reader):
    name = "acme"

    def detect(self, source):
        return b"[acme] step=" in source.head

    def read(self, source):
        for line in source.lines():
            if m := re.match(r"\[acme\] step=(\d+) loss=(\S+)", line):
                yield Row(int(m[1]), {"loss": float(m[2])})


@hookimpl
def logbridge_readers():
    return [Acme()]
"""
PRINTER = """
from logbridge import Sink, hookimpl

class Printer(Sink):
    name = "printer"
    options = {"end": "what ends each line"}

    def write(self, run):
        with open(self.target.where, "a", encoding="utf-8") as file:
            print(run.name, *run.metrics, self.target.options.get("end", ""), file=file)

@hookimpl
def logbridge_sinks():
    return [Printer()]
"""
LOG = "[acme] step=40 loss=0.5\n[acme] step=80 loss=0.25\n"


def install(name, code):
    """Lay a distribution out as pip does."""
    write(f"site/{name}.py", code)
    write(
        f"site/{name}-1.2.dist-info/METADATA",
        f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.2\n",
    )
    write(f"site/{name}-1.2.dist-info/entry_points.txt", f"[logbridge]\n{name} = {name}\n")
    return {"PYTHONPATH": "site"}


def with_plugins(*codes, **options):
    files = [write(f"plugin{at}.py", code) for at, code in enumerate(codes)]
    return logbridge.Options(plugins=files, **options)


def test_plugin_of_another_distribution_works_beside_one_that_raises_on_import():
    install("broken", "raise RuntimeError('no licence')")
    env = install("acme", ACME)
    done = cli("import", "--to", "tensorboard", write("run.log", LOG), env=env)
    assert done.returncode == 0
    assert board() == {"run": {"train/loss": [(40, 0.5), (80, 0.25)]}}
    assert "plugin broken (broken) failed to load: RuntimeError: no licence" in done.stderr
    listing = json.loads(cli("plugins", "--json", env=env).stdout)
    assert {"name": "acme", "origin": "acme", "version": "1.2"}.items() <= listing["readers"][
        0
    ].items()
    assert "no licence" in listing["failures"][0]


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("import sys; sys.exit(3)", "exit"),
        (ACME.replace("[Acme()]", "[Acme]"), "not an instance"),
        (ACME.replace("logbridge_readers", "logbridge_reader"), "logbridge_reader"),
        (ACME.replace("@hookimpl", ""), "@hookimpl"),
        (ACME.replace('return b"[acme] step=" in source.head', "raise KeyError(1)"), '"acme"'),
    ],
)
def test_broken_plugin_costs_a_warning_and_no_more(code, cause):
    report = logbridge.inspect(write("run.jsonl", losses([1, 2])), with_plugins(code))
    assert report.ok and cause in report.warnings[0]


def test_reader_that_raises_fails_its_source_alone_and_writes_nothing():
    logs = [write("bad.log", LOG + "[acme] step=90 loss=oops\n"), write("good.log", LOG)]
    report = logbridge.import_logs(logs, "tensorboard", with_plugins(ACME))
    assert 'reader "acme" failed with ValueError' in report.sources[0].error
    assert list(board()) == ["good"]


def test_tie_names_both_readers_and_reader_settles_it():
    plugins = ACME, ACME.replace('name = "acme"', 'name = "rival"')
    with pytest.raises(logbridge.LogbridgeError, match='both "acme" and "rival"'):
        logbridge.read(write("run.log", LOG), with_plugins(*plugins))
    assert logbridge.read("run.log", with_plugins(*plugins, reader="rival"))[0].reader == "rival"


def test_value_on_an_unfinished_line_costs_a_warning_with_any_reader():
    report = logbridge.inspect(write("run.log", LOG[:-2]), with_plugins(ACME))
    assert "line 2 has no line end" in report.sources[0].warnings[0]


def test_sink_that_can_only_write_works():
    options = with_plugins(PRINTER, plugin_options={"printer.end": "!"})
    assert logbridge.import_logs(write("run.jsonl", losses([1, 2])), "printer=out.txt", options).ok
    assert Path("out.txt").read_text() == "run train/loss !\n"
    assert (
        "cannot read"
        in logbridge.verify("run.jsonl", "printer=out.txt", options).destinations[0].error
    )
    check_sink("printer=out.txt", options)


def test_failing_sink_stops_neither_the_others_nor_the_next_log():
    logs = [write(f"{name}.jsonl", losses([1, 2])) for name in "ab"]
    report = logbridge.import_logs(
        logs, ["printer=no/such/folder", "tensorboard"], with_plugins(PRINTER)
    )
    assert report.counts == {"failed": 2, "created": 2} and list(board()) == ["a", "b"]


@pytest.mark.parametrize(
    ("code", "complaint"),
    [
        (ACME, "which the whole sample lacks"),
        (
            ACME.replace('b"[acme] step=" in source.head', "True")
            .replace("if m :=", "if not source.unfinished and (m :=")
            .replace("line):", "line)):"),
            "also claims",
        ),
    ],
)
def test_kit_catches_a_careless_reader(code, complaint):
    sample, options = write("sample.log", LOG), with_plugins(code)
    with pytest.raises(AssertionError, match=r"wrote sample\.log\.expected"):
        check_reader("acme", sample, options)
    with pytest.raises(AssertionError, match=complaint):
        check_reader("acme", sample, options)
    write("sample.log", LOG.replace("0.5", "0.6"))
    with pytest.raises(AssertionError, match="differs from its snapshot"):
        check_reader("acme", sample, options)


def test_kit_catches_steps_that_move_as_the_log_grows():
    code = ACME.replace("in source.lines():", "in (lines := list(source.lines())):")
    code = code.replace("int(m[1])", "int(m[1]) * len(lines)").replace("(\\S+)", "(\\S+);")
    sample = write("sample.log", "".join(f"[acme] step={n} loss=0.{n};\n" for n in range(1, 6)))
    for complaint in ("wrote", r"puts loss 0\.\d at step \d+, and the whole sample at"):
        with pytest.raises(AssertionError, match=complaint):
            check_reader("acme", sample, with_plugins(code))


def test_kit_catches_a_detect_that_crashes():
    code = ACME.replace("in source.head", "in source.head or source.head[10**6] == 0")
    sample = write("sample.log", LOG)
    for complaint in ("wrote", "failed in detect"):
        with pytest.raises(AssertionError, match=complaint):
            check_reader("acme", sample, with_plugins(code.replace("(\\S+)", "(\\S+)(?<=\\.\\d)")))


def test_kit_catches_a_sink_that_drops_nan():
    code = (ROOT / "plugins/logbridge_plugins/csv/sink.py").read_text(encoding="utf-8")
    code = code.replace(
        "file.writelines(lines)", "file.writelines(l.replace(b'nan', b'0') for l in lines)"
    )
    code += "\nimport logbridge\n@logbridge.hookimpl\ndef logbridge_sinks(): return [CsvSink()]\n"
    with pytest.raises(AssertionError, match=r"nan in the log, 0\.0 stored"):
        check_sink("csv", with_plugins(code))
