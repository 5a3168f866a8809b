import gzip
import os

import pytest

import logbridge
from helpers import actions, board, cli, curves, free_port, losses, write

CURVE = {"train/loss": [(1, 0.5), (3, 0.25)]}


@pytest.fixture(autouse=True)
def logs():
    write("runs/a/log.jsonl.gz", gzip.compress(write("plain", losses([1, 3])).read_bytes()))
    write("runs/a/args.json", '{"lr": 3}')
    write("runs/b c/metrics.csv", "step,loss\n1,0.5\n3,0.25\n")


@pytest.mark.parametrize("scheme", ["sftp", "ssh"])
def test_a_folder_is_imported_and_grows_as_a_local_one_does(sftp, scheme):
    url = f"{scheme}{sftp.removeprefix('sftp')}/runs"
    first = logbridge.import_logs(url, "tensorboard")
    assert (actions(first), board()) == (["created"] * 2, {"a": CURVE, "b c": CURVE})
    write("runs/b c/metrics.csv", "step,loss\n1,0.5\n3,0.25\n7,0.125\n")
    assert sorted(actions(logbridge.import_logs(url, "tensorboard"))) == ["appended", "unchanged"]
    assert logbridge.read(f"{url}/a")[0].config == {"lr": 3}
    assert "hunter2" not in repr(first)


def test_globs_and_workers_keep_the_host_and_the_login(sftp):
    done = cli("import", "--to", "tensorboard", "--jobs", "2", f"{sftp}/runs/*/*.[cg]*")
    assert (done.returncode, board()) == (0, {"a": CURVE, "b c": CURVE})
    assert "hunter2" not in done.stdout + done.stderr


def test_links_are_followed_once(sftp):
    write("elsewhere/log.jsonl", losses([1, 3]))
    for name, target in {"latest": "a", "up": ".", "far": "../elsewhere", "broken": "no"}.items():
        os.symlink(target, f"runs/{name}")
    remote, local = logbridge.read(f"{sftp}/runs"), logbridge.read("runs")
    assert {run.name: curves(run) for run in remote} == {run.name: CURVE for run in local}
    assert len(remote) == 3


def test_a_wrong_password_a_closed_port_and_a_missing_file_are_named(sftp):
    def error(url):
        return logbridge.inspect(url).sources[0].error

    assert "Authentication failed" in error(sftp.replace("hunter2", "wrong"))
    assert "Unable to connect" in error(f"sftp://127.0.0.1:{free_port()}/runs")
    assert "such file" in error(f"{sftp}/absent.jsonl")


def test_a_lost_connection_is_made_again(sftp):
    assert len(logbridge.read(f"{sftp}/runs")) == 2
    logbridge.file_system(sftp)[0].client.close()
    assert len(logbridge.read(f"{sftp}/runs")) == 2


@pytest.mark.parametrize("character", "/#?")
def test_a_password_that_breaks_its_url_is_refused_and_not_shown(character):
    url = f"sftp://ann:hunter{character}two@127.0.0.1:{free_port()}/runs"
    for arguments in (["csv", url], [f"tensorboard={url}", "runs"]):
        done = cli("import", "--to", *arguments)
        assert (done.returncode, "hunter" in done.stdout + done.stderr) == (2, False)
        assert "password holds" in done.stderr
