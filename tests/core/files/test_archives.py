import io
import os
import stat
import sys
import tarfile
import zipfile
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import pytest

import logbridge
from helpers import actions, board, cli, curves, losses, write

TEXT = b'{"step": 1, "loss": 0.5}\n{"step": 3, "loss": 0.25}\n'
EXPECTED = {"train/loss": [(1, 0.5), (3, 0.25)]}
every_kind = pytest.mark.parametrize("name", ["runs.zip", "runs.tar", "runs.tar.gz"])


def pack(name, members):
    """A member's bytes are its content, and a string is the target of a symbolic link."""
    if name.endswith(".zip"):
        with zipfile.ZipFile(name, "w") as archive:
            for path, content in members.items():
                entry = zipfile.ZipInfo(path)
                entry.external_attr = stat.S_IFLNK << 16 if isinstance(content, str) else 0
                archive.writestr(entry, content)
        return name
    with tarfile.open(name, "w:gz" if name.endswith(".gz") else "w") as archive:
        for path, content in members.items():
            entry = tarfile.TarInfo(path)
            entry.mtime = 1_700_000_000
            if isinstance(content, str):
                entry.type, entry.linkname, content = tarfile.SYMTYPE, content, b""
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return name


def runs_in(path):
    report = logbridge.inspect(path)
    assert [source.error for source in report.sources if source.error] == []
    return {run.name: curves(run) for run in logbridge.read(path)}


@every_kind
@pytest.mark.parametrize(
    "target", ["gone.jsonl", "../../../outside.jsonl", "{outside}", "metrics.jsonl", ".", "..", ""]
)
def test_link_that_leads_to_no_file_of_the_archive_is_left_out(name, target):
    target = target.format(outside=write("outside.jsonl", TEXT).absolute())
    members = {"a/log.jsonl": TEXT, "a/args.json": target, "b/metrics.jsonl": target}
    assert runs_in(pack(name, members)) == {"a": EXPECTED}


@every_kind
def test_links_are_followed_and_make_no_second_run(name):
    members = {
        "a/log.jsonl": "../z/log.jsonl",
        "b/log.jsonl": "../store/17",
        "latest": "z",
        "store": ".blobs",
        "z/args.json": "../store/settings",
        "z/log.jsonl": TEXT,
        ".blobs/17": TEXT,
        ".blobs/settings": b'{"lr": 3}',
    }
    runs = {run.name: (curves(run), run.config) for run in logbridge.read(pack(name, members))}
    assert runs == {"b": (EXPECTED, {}), "z": (EXPECTED, {"lr": 3})}


def test_hard_links_pipes_and_an_appended_copy_in_a_tar():
    pack("runs.tar", {"/a/log.jsonl": TEXT, "c/log.jsonl": b"old"})
    with tarfile.open("runs.tar", "a") as archive:
        archive.add(write("newer", TEXT), "./c/log.jsonl")
        for path, kind, target in [
            ("b/log.jsonl", tarfile.LNKTYPE, "/a/log.jsonl"),
            ("broken/log.jsonl", tarfile.LNKTYPE, "gone"),
            ("pipe/log.jsonl", tarfile.FIFOTYPE, ""),
        ]:
            entry = tarfile.TarInfo(path)
            entry.type, entry.linkname = kind, target
            archive.addfile(entry)
    assert runs_in("runs.tar") == dict.fromkeys("abc", EXPECTED)


@every_kind
@pytest.mark.parametrize("start", ["/", "//", "./", "../../", "/x/../"])
def test_members_are_found_however_their_paths_begin(name, start):
    members = {f"{start}a/log.jsonl": TEXT, f"{start}a/args.json": b'{"lr": 3}'}
    (run,) = logbridge.read(pack(name, members))
    assert (run.name, curves(run), run.config) == ("a", EXPECTED, {"lr": 3})


@every_kind
def test_hidden_folder_above_all_that_was_packed_hides_nothing(name):
    members = {"/home/.cache/out/a/log.jsonl": TEXT, "/home/.cache/out/.old/b/log.jsonl": TEXT}
    assert runs_in(pack(name, members)) == {"home/.cache/out/a": EXPECTED}


@every_kind
def test_archive_that_is_cut_short_is_called_damaged(name):
    pack(name, {"a/log.jsonl": TEXT, "noise": os.urandom(2**20)})
    os.truncate(name, 2**19)
    done = cli("inspect", name)
    assert done.returncode == 1 and "archive is damaged" in done.stdout + done.stderr


def test_zip_without_dates():
    with zipfile.ZipFile("runs.zip", "w") as archive:
        archive.writestr(zipfile.ZipInfo("a/log.jsonl", (1980, 0, 0, 0, 0, 0)), TEXT)
    assert runs_in("runs.zip") == {"a": EXPECTED}


@every_kind
def test_archive_that_is_packed_anew_is_read_anew(name):
    def imported(content):
        return actions(logbridge.import_logs(pack(name, {"a/log.jsonl": content}), "tensorboard"))

    assert imported(TEXT) == ["created"] and imported(TEXT) == ["unchanged"]
    assert imported(TEXT + b'{"step": 5, "loss": 0.125}\n') == ["appended"]


@pytest.mark.parametrize("name", ["runs.zip", "runs.tar"])
@pytest.mark.parametrize("pool", [ThreadPoolExecutor, ProcessPoolExecutor])
def test_workers_each_read_their_own_member(name, pool):
    logs = {f"run{n}": losses(range(1), scale=n) + losses(range(1, 500)) for n in range(1, 25)}
    pack(name, {f"{run}/log.jsonl": write("log", rows).read_bytes() for run, rows in logs.items()})
    with pool(3) as executor:
        assert logbridge.import_logs(name, "tensorboard", executor=executor).ok
    found = {run: (tags["train/loss"][0], len(tags["train/loss"])) for run, tags in board().items()}
    assert found == {f"run{n}": ((0, n), 500) for n in range(1, 25)}


@pytest.mark.skipif(sys.platform == "win32", reason="lowers a limit of the process")
def test_folder_of_more_archives_than_files_may_be_open():
    import resource

    os.mkdir("kept")
    for number in range(80):
        pack(f"kept/run{number}.zip", {"log.jsonl": TEXT})
    done = cli(
        *("import", "--to", "tensorboard", "--jobs", "1", "kept"),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64)),
    )
    assert done.returncode == 0 and len(board()) == 80
