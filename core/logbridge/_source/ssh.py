"""SFTP that checks the host's key before it logs in, as `ssh` does. fsspec's own takes any key."""

from __future__ import annotations

from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import paramiko
from fsspec.implementations.sftp import SFTPFileSystem

from logbridge._errors import LogbridgeError

_CONFIGS = ("~/.ssh/config", "/etc/ssh/ssh_config")
_KNOWN_HOSTS = {
    "userknownhostsfile": "~/.ssh/known_hosts ~/.ssh/known_hosts2",
    "globalknownhostsfile": "/etc/ssh/ssh_known_hosts /etc/ssh/ssh_known_hosts2",
}
_ALGORITHMS = {
    "ssh-ed25519": ["ssh-ed25519"],
    "ssh-rsa": ["ssh-rsa", "rsa-sha2-256", "rsa-sha2-512"],
    **{f"ecdsa-sha2-nistp{bits}": [f"ecdsa-sha2-nistp{bits}"] for bits in (256, 384, 521)},
}


class CheckedSftp(SFTPFileSystem):  # type: ignore[misc]
    def _connect(self) -> None:
        check = _HostKeyCheck(self.host, int(self.ssh_kwargs.get("port") or 22))
        self.client = paramiko.SSHClient()
        self.client.set_missing_host_key_policy(check)
        unwanted = {"keys": check.unknown_algorithms()}
        try:
            self.client.connect(self.host, **self.ssh_kwargs, disabled_algorithms=unwanted)
        except paramiko.ssh_exception.IncompatiblePeer:
            self.client.close()
            if not unwanted["keys"]:
                raise
            raise check.changed() from None
        except BaseException:
            self.client.close()
            raise
        self.ftp = self.client.open_sftp()


class _HostKeyCheck(paramiko.MissingHostKeyPolicy):  # type: ignore[misc]
    """The client is given no keys, so paramiko asks this about each, before any login."""

    def __init__(self, host: str, port: int) -> None:
        config = _config_for(host)
        self._command = f"ssh {host}" if port == 22 else f"ssh -p {port} {host}"
        usual = host if port == 22 else f"[{host}]:{port}"
        self._name = config.get("hostkeyalias", usual).lower()
        strictness = config.get("stricthostkeychecking", "").lower()
        self._takes_new = strictness in ("no", "off", "accept-new")
        files = " ".join(config.get(key, usual) for key, usual in _KNOWN_HOSTS.items()).split()
        self._entries = [entry for file in files for entry in _entries(file, self._name)]

    def unknown_algorithms(self) -> list[str]:
        """A host has several keys, and must be asked for one that is known."""
        known = {kind for marker, kind, _ in self._entries if not marker} & _ALGORITHMS.keys()
        return [name for kind in _ALGORITHMS.keys() - known if known for name in _ALGORITHMS[kind]]

    def missing_host_key(self, client: Any, hostname: str, key: Any) -> None:
        markers = {marker for marker, _, text in self._entries if text == key.get_base64()}
        if "@revoked" in markers:
            raise LogbridgeError(f"the host key of {self._name} is revoked, so no login was sent")
        if "" in markers:
            return
        if any(not marker for marker, _, _ in self._entries):
            raise self.changed()
        if not self._takes_new:
            raise LogbridgeError(
                f"the host key of {self._name} is not in known_hosts, so no login was sent. "
                f"Run `{self._command}` once, and check the key that it shows"
            )

    def changed(self) -> LogbridgeError:
        return LogbridgeError(
            f"the host key of {self._name} is not the one in known_hosts, so no login was sent. "
            f"Another machine may be answering; `{self._command}` says more"
        )


def _config_for(host: str) -> dict[str, str]:
    """As in `ssh`, the first value that is given for a setting counts."""
    settings: dict[str, str] = {}
    for file in reversed(_CONFIGS):
        try:
            settings |= paramiko.SSHConfig.from_path(Path(file).expanduser()).lookup(host)
        except (OSError, ValueError, ImportError, paramiko.SSHException):
            # With none, the check is the strictest.
            continue
    return settings


def _entries(file: str, name: str) -> Iterator[tuple[str, str, str]]:
    """The marker, kind and key of each line about the host. paramiko's parser takes no patterns."""
    try:
        lines = Path(file).expanduser().read_text(encoding="utf-8", errors="replace").splitlines()
    except OSError:
        return
    for words in map(str.split, lines):
        marker = words.pop(0) if words and words[0].startswith("@") else ""
        if len(words) >= 3 and not words[0].startswith("#") and _matches(words[0], name):
            yield marker, words[1], words[2]


def _matches(hosts: str, name: str) -> bool:
    if hosts.startswith("|1|"):
        try:
            return bool(paramiko.HostKeys.hash_host(name, hosts) == hosts)
        except (ValueError, AssertionError):
            return False
    patterns = hosts.lower().replace("[", "[[]").split(",")
    is_excluded = any(each[:1] == "!" and fnmatchcase(name, each[1:]) for each in patterns)
    return not is_excluded and any(fnmatchcase(name, each) for each in patterns)
