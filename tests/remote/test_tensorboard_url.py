"""TensorBoard's log directory behind a URL. The server's folder is read by TensorBoard's loader."""

import uuid
from pathlib import Path, PurePosixPath

import fsspec
import pytest

import logbridge
from helpers import actions, board, cli, curves, losses, write
from logbridge.testing import check_sink
from logbridge_plugins.tensorboard import remote


@pytest.fixture
def every_append_is_a_file(monkeypatch):
    monkeypatch.setattr(remote, "_LARGEST_RESENT", 0)
    monkeypatch.setattr(remote, "_APPENDING", set())


def imported(rows, to):
    return actions(logbridge.import_logs(write("run.jsonl", rows), f"tensorboard={to}"))


def shown_steps():
    return [step for step, _ in board("tb")["run"]["train/loss"]]


def filled_files():
    return [path for path in sorted(Path("tb/run").iterdir()) if path.stat().st_size]


def test_an_ssh_server_keeps_the_contract(sftp):
    check_sink(f"tensorboard={sftp}/tb", project="trial")


def test_a_store_of_objects_keeps_the_contract(every_append_is_a_file):
    check_sink(f"tensorboard=memory://{uuid.uuid4().hex}/tb [1]")


def test_over_ssh_a_file_grows_in_place_since_tensorboard_holds_it_open(sftp):
    done = cli("import", "--to", f"tensorboard={sftp}/tb", write("run.jsonl", losses(range(3))))
    assert (done.returncode, "hunter2" in done.stdout + done.stderr) == (0, False)
    assert imported(losses(range(3)), f"{sftp}/tb") == ["unchanged"]
    (file,) = filled_files()
    with file.open("rb") as held_open:
        assert imported(losses(range(6)), f"{sftp}/tb") == ["appended"]
        assert held_open.read() == file.read_bytes()
    assert (shown_steps(), filled_files()) == (list(range(6)), [file])

    file.write_bytes(file.read_bytes()[:-9])
    assert imported(losses(range(8)), f"{sftp}/tb") == ["rewritten"]
    assert shown_steps() == list(range(8))


def test_a_small_object_is_sent_again_with_its_new_points():
    url = f"memory://{uuid.uuid4().hex}"
    assert [imported(losses(range(n)), url) for n in (3, 6)] == [["created"], ["appended"]]
    assert len(fsspec.filesystem("memory").find(url)) == 1
    assert len(logbridge.read(url)[0].metrics["train/loss"]) == 6


def test_a_lost_connection_is_made_again(sftp):
    storage = remote.RemoteStorage(sftp)
    write("tb/file", "abc")
    storage._fs.client.close()
    with pytest.raises(logbridge.LogbridgeError):
        storage.files(PurePosixPath("tb"))
    assert storage.files(PurePosixPath("tb")) == {"file": 3}


def test_a_large_run_grows_by_files_which_also_serve_as_a_local_copy(sftp, every_append_is_a_file):
    for count, action in ((3, "created"), (6, "appended"), (9, "appended"), (9, "unchanged")):
        assert imported(losses(range(count)), f"{sftp}/tb") == [action]
    assert (shown_steps(), len(filled_files())) == (list(range(9)), 3)
    assert curves(*logbridge.read("tb/run")).keys() == {"train/loss"}
    assert len(logbridge.read("tb/run")[0].metrics["train/loss"]) == 9
    assert imported(losses(range(12)), "tb") == ["appended"]

    filled_files()[1].unlink()
    assert imported(losses(range(12)), f"{sftp}/tb") == ["rewritten"]
    assert (shown_steps(), len(filled_files())) == (list(range(12)), 1)


def test_what_a_cut_off_upload_left_is_ignored_and_removed(sftp):
    write("tb/run/.logbridge.part.0badf00d", b"half")
    assert imported(losses(range(3)), f"{sftp}/tb") == ["created"]
    assert ["tfevents" in path.name for path in filled_files()] == [True]


def test_a_dry_run_creates_nothing_and_a_failure_names_the_place(sftp):
    log = write("run.jsonl", losses(range(3)))
    assert logbridge.import_logs(log, f"tensorboard={sftp}/tb", dry_run=True).ok
    assert not Path("tb").exists()
    for url, cause in (
        (sftp.replace("hunter2", "wrong"), "Authentication"),
        ("no://x", "Protocol"),
    ):
        error = logbridge.import_logs(log, f"tensorboard={url}").destinations[0].error
        assert cause in error and "wrong" not in error


def test_a_destination_inside_the_source_is_not_imported(sftp):
    write("runs/a.jsonl", losses(range(3)))
    for action in ("created", "unchanged"):
        report = logbridge.import_logs(f"{sftp}/runs", f"tensorboard={sftp}/runs/tb")
        assert actions(report) == [action]
