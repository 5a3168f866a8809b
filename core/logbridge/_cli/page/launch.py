"""Starts the page, reads the logs behind it, and waits for Ctrl-C."""

from __future__ import annotations

import os
import signal
import sys
import threading
import time
import webbrowser
from collections.abc import Sequence
from contextlib import suppress
from importlib.util import find_spec

from logbridge import Options, UsageError, list_runs
from logbridge._cli import terminal
from logbridge._cli.runner import workers
from logbridge._cli.wording import plural
from logbridge.review import Review


def review(
    paths: Sequence[str],
    options: Options,
    jobs: int,
    to: Sequence[str],
    project: str | None,
    port: int,
    *,
    opens_browser: bool,
) -> None:
    if not all(map(find_spec, ("flask", "plotly", "tomlkit"))):
        raise UsageError("review needs its extra: run `pip install '.[review]'` in the clone")
    from logbridge._cli.page.server import listen
    from logbridge._cli.page.session import Session

    if to:
        # A wrong --to is better told now than after the fixes.
        list_runs(to, options, project=project)
    with workers(jobs) as executor, Review(paths, options, executor) as logs:
        session = Session(logs, paths, options, executor, to, project)
        server, address = listen(session, port)
        print(address, flush=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        if opens_browser and _has_a_screen():
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
        elif "SSH_CONNECTION" in os.environ:
            forward = f"ssh -L {server.port}:127.0.0.1:{server.port} HOST"
            terminal.say(f"To open it on your own machine, first run there: {forward}", err=True)
        terminal.say("Ctrl-C stops it.", err=True)
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        with suppress(KeyboardInterrupt):
            session.read()
            while True:
                time.sleep(3600)
        if executor:
            executor.shutdown(cancel_futures=True)
        if unsaved := logs.unsaved():
            terminal.warn(f"the changes to {plural(len(unsaved), 'rules file')} were not saved")


def _has_a_screen() -> bool:
    """With none, `webbrowser` would start a text browser in this terminal."""
    has_display = bool({"DISPLAY", "WAYLAND_DISPLAY", "BROWSER"} & os.environ.keys())
    return has_display or (sys.platform != "linux" and "SSH_CONNECTION" not in os.environ)
