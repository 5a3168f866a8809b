import gzip
import os
from pathlib import Path

import asyncssh
import paramiko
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


def known_hosts():
    return Path(".ssh/known_hosts")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("", "is not in known_hosts"),
        ("{host} {another}", "is not the one in known_hosts"),
        ("{host} {another_kind}", "is not the one in known_hosts"),
        ("{host} {key}\n@revoked * {key}", "is revoked"),
        ("*,!{host} {key}", "is not in known_hosts"),
    ],
)
def test_no_login_goes_to_a_host_whose_key_is_not_the_known_one(sftp, line, cause):
    host, key = known_hosts().read_text().strip().split(" ", 1)
    another, another_kind = (
        asyncssh.generate_private_key(kind).export_public_key().decode()
        for kind in ("ssh-ed25519", "ecdsa-sha2-nistp256")
    )
    known_hosts().write_text(line.format_map(locals()))
    for url in (f"{sftp}/runs", f"simplecache::{sftp}/plain"):
        assert cause in logbridge.inspect(url).sources[0].error
    assert cause in logbridge.import_logs("runs", f"tensorboard={sftp}/tb").destinations[0].error
    assert not Path("logins").exists()


@pytest.mark.parametrize("form", ["hashed", "pattern", "accept-new", "other file"])
def test_a_host_is_known_in_each_way_that_ssh_knows_it(sftp, form):
    host, key = known_hosts().read_text().strip().split(" ", 1)
    hosts = {"hashed": paramiko.HostKeys.hash_host(host), "pattern": "node7,[127.0.0.?]:*"}
    known_hosts().write_text(f"# a comment\n{hosts.get(form, 'other')} {key}\n")
    settings = {
        "accept-new": "StrictHostKeyChecking accept-new",
        "other file": f"UserKnownHostsFile {write('hosts', f'{host} {key}').resolve()}",
    }
    write(".ssh/config", f"Host 127.0.0.1\n  {settings.get(form, 'Compression no')}\n")
    assert len(logbridge.read(f"{sftp}/runs")) == 2
