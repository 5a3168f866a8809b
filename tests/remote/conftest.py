"""A real SSH server on loopback, which serves the test's own folder over SFTP."""

import asyncio
import threading

import asyncssh
import pytest

from helpers import write


class PasswordOnly(asyncssh.SSHServer):
    def password_auth_supported(self):
        return True

    def validate_password(self, username, password):
        write("logins", username)
        return (username, password) == ("ann", "hunter2")


@pytest.fixture
def sftp(tmp_path, monkeypatch):
    """The URL of the working directory."""
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("SSH_AUTH_SOCK", raising=False)

    key = asyncssh.generate_private_key("ssh-ed25519")

    async def listen():
        how = {"server_factory": PasswordOnly, "server_host_keys": [key], "sftp_factory": True}
        return await asyncssh.listen("127.0.0.1", 0, **how)

    loop = asyncio.new_event_loop()
    server = loop.run_until_complete(listen())
    threading.Thread(target=loop.run_forever, daemon=True).start()
    known = f"[127.0.0.1]:{server.get_port()} {key.export_public_key().decode()}"
    write(tmp_path / ".ssh/known_hosts", known)
    yield f"sftp://ann:hunter2@127.0.0.1:{server.get_port()}{tmp_path.resolve()}"
    loop.call_soon_threadsafe(server.close)
