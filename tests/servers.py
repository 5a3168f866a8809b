"""Real servers on loopback."""

import glob
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import urllib.request
from contextlib import contextmanager

from helpers import free_port, wait_for


@contextmanager
def mlflow_server(folder, database, *flags, **variables):
    """It serves a copy of that database. Gives its port."""
    port, store = free_port(), f"sqlite:///{shutil.copy(database, folder)}"
    command = [sys.executable, "-m", "mlflow", "server", "--backend-store-uri", store]
    command += ["--host", "127.0.0.1", "--port", str(port), "--workers", "1", *flags]
    quiet = {"MLFLOW_MODEL_CATALOG_URI": "", "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    with (folder / "server.log").open("w") as log:
        how = {"stdout": log, "stderr": log, "start_new_session": True}
        server = subprocess.Popen(command, cwd=folder, env=os.environ | quiet | variables, **how)
    try:
        wait_for(lambda: urllib.request.urlopen(f"http://127.0.0.1:{port}/health").read(), 180)
        yield port
    finally:
        if os.name == "nt":
            subprocess.run(["taskkill", "/F", "/T", "/PID", str(server.pid)], check=False)
        else:
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()


def postgresql_program(name):
    """Debian keeps them off PATH."""
    folders = [*glob.glob("/usr/lib/postgresql/*/bin"), os.environ["PATH"]]
    return shutil.which(name, path=os.pathsep.join(folders))


@contextmanager
def postgresql_server():
    """Gives its URI, which has a password."""
    # PostgreSQL does not run as root.
    user, port = "nobody" if os.geteuid() == 0 else None, str(free_port())
    initdb, postgres, is_ready = map(postgresql_program, ("initdb", "postgres", "pg_isready"))
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)
        how = {"user": user, "cwd": folder}
        subprocess.run([initdb, "-D", "data", "-U", "test", "-E", "UTF8", "-N"], check=True, **how)
        command = [postgres, "-D", "data", "-h", "127.0.0.1", "-p", port, "-k", "", "-F"]
        with subprocess.Popen(command, **how) as server:
            try:
                wait_for(lambda: subprocess.call([is_ready, "-h", "127.0.0.1", "-p", port]) == 0)
                yield f"postgresql+psycopg2://test:hunter2hunter2@127.0.0.1:{port}/postgres"
            finally:
                # A fast shutdown, which does not wait for the client's open connections.
                server.send_signal(2)
