import bz2
import functools
import gzip
import http.server
import lzma
import shutil
import tarfile
import threading

import pytest
import zstandard

import logbridge
from helpers import board, cli, curves, losses, read_one, report_on, write

TEXT = b'{"step": 1, "loss": 0.5}\n{"step": 3, "loss": 0.25}\n'
EXPECTED = {"train/loss": [(1, 0.5), (3, 0.25)]}


@pytest.mark.parametrize("module", [gzip, bz2, lzma, zstandard])
def test_compression_is_recognised_by_content(module):
    assert curves(read_one(module.compress(TEXT[:30]) + module.compress(TEXT[30:]))) == EXPECTED


@pytest.mark.parametrize("module", [gzip, lzma, zstandard])
def test_compressed_log_cut_short_keeps_its_rows_with_a_warning(module):
    content = module.compress(write("whole", losses(range(20_000))).read_bytes())
    source = report_on(content[: len(content) * 3 // 4])
    assert source.runs[0].points > 5_000 and any("cut short" in each for each in source.warnings)


@pytest.mark.parametrize("kind", ["zip", "tar", "gztar", "xztar"])
def test_archive_is_read_as_a_folder(kind):
    write("out/a/log.jsonl", TEXT)
    write("out/a/args.json", '{"lr": 3}')
    write("out/metrics.jsonl.gz", gzip.compress(TEXT))
    archive = shutil.make_archive("kept/old", kind, "out")
    runs = {run.name: run for run in logbridge.read(archive)}
    assert {name: curves(run) for name, run in runs.items()} == {"a": EXPECTED, "old": EXPECTED}
    assert runs["a"].config == {"lr": 3}
    assert [run.name for run in logbridge.read("kept")] == ["old/a", "old"]
    assert cli("import", "--to", "tensorboard", "--jobs", "2", archive).returncode == 0


def test_archive_member_cannot_name_a_run_outside_the_destination(tmp_path):
    with tarfile.open("runs.tar", "w") as archive:
        archive.add(write("x.jsonl", TEXT), "../../escaped.jsonl")
        archive.add("x.jsonl", "inside.jsonl")
    logbridge.import_logs("runs.tar", "tensorboard=a/b/tb")
    written = list(tmp_path.rglob("*tfevents*"))
    assert written and all(path.is_relative_to(tmp_path / "a/b/tb") for path in written)


def test_stdin():
    assert cli("import", "--to", "tensorboard", "-", input=TEXT.decode()).returncode == 0
    assert board() == {"stdin": EXPECTED}


def test_http_asks_only_for_what_was_named_and_shows_no_password(tmp_path):
    asked = set()

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *arguments):
            asked.add(self.path.partition("?")[0])

    write("exp 1/log.jsonl.gz", gzip.compress(TEXT))
    with http.server.ThreadingHTTPServer(
        ("127.0.0.1", 0), functools.partial(Handler, directory=tmp_path)
    ) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://me:hunter22@127.0.0.1:{server.server_port}/exp%201"
        done = cli(
            "import",
            "--to",
            "tensorboard",
            f"{url}/log.jsonl.gz?token=hunter22",
            f"{url}/absent.jsonl",
        )
        server.shutdown()
    assert board() == {"exp 1": EXPECTED} and asked == {
        "/exp%201/log.jsonl.gz",
        "/exp%201/absent.jsonl",
    }
    assert (
        "absent.jsonl: no such file" in done.stderr and "hunter22" not in done.stdout + done.stderr
    )
    assert not any(b"hunter22" in path.read_bytes() for path in tmp_path.rglob("*tfevents*"))


def test_folder_and_glob_in_another_file_system(tmp_path):
    write("out/a/log.jsonl", TEXT)
    for url in (f"file://{tmp_path.as_posix()}/out", f"file://{tmp_path.as_posix()}/out/*/log.*"):
        assert {run.name: curves(run) for run in logbridge.read(url)} == {"a": EXPECTED}


def test_missing_back_end_is_named_with_its_install_command():
    write("absent/gcsfs.py", "raise ImportError")
    assert (
        "pip install gcsfs"
        in cli("inspect", "gs://bucket/run", env={"PYTHONPATH": "absent"}).stderr
    )


def test_tar_with_some_members_under_a_dot():
    with tarfile.open("runs.tar", "w") as archive:
        for name in ("./x/log.jsonl", "y/log.jsonl"):
            archive.add(write("log", TEXT), name)
    assert [run.name for run in logbridge.read("runs.tar")] == ["x", "y"]
