"""Serves the page on loopback, to whoever has its address."""

from __future__ import annotations

import hmac
import json
import logging
import os
import re
import secrets
import socket
from collections.abc import Callable
from dataclasses import asdict
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
from flask import Flask, Response, abort, request, send_file, send_from_directory
from werkzeug.exceptions import HTTPException
from werkzeug.serving import BaseWSGIServer, make_server

from logbridge import LogbridgeError, UsageError
from logbridge._cli.page.session import Session

_STATIC = Path(__file__).with_name("static")
# A forwarded port may have any number.
_LOOPBACK = r"(?:127\.0\.0\.1|localhost|\[::1\])(?::\d+)?"
_HEADERS = {
    # Plotly writes styles of its own.
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; connect-src 'self'; "
    "style-src 'self' 'unsafe-inline'; img-src data:; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def listen(session: Session, port: int) -> tuple[BaseWSGIServer, str]:
    """The server, which has yet to be run, and the page's address."""
    token = secrets.token_urlsafe(24)
    # Its lines would show the token.
    logging.getLogger("werkzeug").setLevel(logging.CRITICAL)
    try:
        listening = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        cause = os.strerror(error.errno or 0)
        raise UsageError(f"--port {port}: {cause}; choose another, or leave it out") from None
    with listening:
        port = listening.getsockname()[1]
        app = _app(session, token)
        server = make_server("127.0.0.1", port, app, threaded=True, fd=listening.fileno())
    return server, f"http://127.0.0.1:{port}/?token={token}"


def _app(session: Session, token: str) -> Flask:
    app = Flask(__name__, static_folder=None)
    app.config["MAX_CONTENT_LENGTH"] = 16 * 2**20
    actions: dict[str, Callable[..., Any]] = session.actions()

    @app.before_request
    def guard() -> None:
        host = request.headers.get("Host", "")
        if not re.fullmatch(_LOOPBACK, host):
            abort(403, "This page answers only as 127.0.0.1 or localhost.")
        if request.headers.get("Origin") not in (None, f"http://{host}"):
            abort(403, "This page takes no requests from other sites.")
        # A cookie would also go to every other server on this machine.
        given = (request.view_args or {}).pop("token", None) or request.args.get("token", "")
        if not hmac.compare_digest(given.encode("utf-8", "replace"), token.encode()):
            abort(403, "Open the whole address that logbridge review printed, with its token.")

    @app.after_request
    def with_headers(response: Response) -> Response:
        response.headers.update(_HEADERS)
        return response

    @app.errorhandler(Exception)
    def failure(error: Exception) -> Response:
        if isinstance(error, HTTPException):
            return _json({"error": error.description}, error.code or 500)
        if isinstance(error, LogbridgeError):
            return _json({"error": str(error)}, 400)
        app.logger.error("a bug in logbridge", exc_info=error)
        return _json(
            {"error": f"a bug in logbridge ({type(error).__name__}); see the terminal"}, 500
        )

    @app.get("/")
    def page() -> str:
        return (_STATIC / "index.html").read_text("utf-8").replace("TOKEN", token)

    @app.get("/<token>/plotly.js")
    def plotly() -> Response:
        path = files("plotly") / "package_data" / "plotly.min.js"
        return send_file(str(path), "text/javascript")

    @app.get("/<token>/<name>")
    def static(name: str) -> Response:
        # Windows may have registered another type for scripts.
        kind = "text/javascript" if name.endswith(".js") else "text/css"
        return send_from_directory(_STATIC, name, mimetype=kind)

    @app.post("/<token>/api/<action>")
    def api(action: str) -> Response:
        if action not in actions:
            abort(404)
        return _json(actions[action](**request.get_json()))

    return app


def _json(data: object, status: int = 200) -> Response:
    """In an array, NaN and infinities become null."""
    return Response(json.dumps(data, default=_plain), status, mimetype="application/json")


def _plain(value: Any) -> object:
    if isinstance(value, np.ndarray):
        return np.where(np.isfinite(value), value, None).tolist()  # type: ignore[call-overload]
    return asdict(value)
