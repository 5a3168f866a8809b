"""Finds the user's W&B settings where the SDK would, with no prompt and no second-long import."""

from __future__ import annotations

import configparser
import netrc
import os
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from logbridge import LogbridgeError

# The hosted service answers under both names, and a login to the older one holds for both.
_HOSTED = ("api.forge.coreweave.com", "api.wandb.ai")
_NO_UPLOAD = ("offline", "dryrun", "disabled")


@dataclass(frozen=True)
class Login:
    base_url: str
    """Empty for the SDK's default."""
    entity: str
    api_key: str | None = field(repr=False)
    """None with an identity token, which the SDK finds itself."""


def run_folder(where: str | None) -> Path:
    if where and "://" in where:
        raise LogbridgeError(f"{where} is no local folder; a server is named by WANDB_BASE_URL")
    parent = Path(where or os.environ.get("WANDB_DIR") or ".").expanduser()
    if where and parent.name == "wandb":
        return parent
    return parent / (".wandb" if os.path.isdir(parent / ".wandb") else "wandb")


def find_login() -> Login | None:
    """None if the user is offline or not logged in."""
    settings = _settings()
    if settings.get("mode", "").lower() in _NO_UPLOAD:
        return None
    base_url = settings.get("base_url", "").rstrip("/")
    key = os.environ.get("WANDB_API_KEY")
    if not key and os.environ.get("WANDB_IDENTITY_TOKEN_FILE"):
        return Login(base_url, settings.get("entity", ""), None)
    key = key or _netrc_key(base_url) or settings.get("api_key")
    return Login(base_url, settings.get("entity", ""), key) if key else None


def _settings() -> dict[str, str]:
    """What `wandb offline`, `wandb init` and `wandb login --host` saved, then the environment."""
    home = Path(os.path.expanduser(os.environ.get("WANDB_CONFIG_DIR") or "~/.config/wandb"))
    settings: dict[str, str] = {}
    for folder in (home, run_folder("."), run_folder(None)):
        saved = configparser.ConfigParser(interpolation=None)
        with suppress(configparser.Error, KeyError, UnicodeError):
            saved.read(folder / "settings", encoding="utf-8")
            settings |= saved["default"]
    given = {key: os.environ.get(f"WANDB_{key.upper()}") for key in ("mode", "base_url", "entity")}
    return settings | {key: value for key, value in given.items() if value}


def _netrc_key(base_url: str) -> str | None:
    host = urlsplit(base_url).netloc
    hosts = (host, *_HOSTED) if host in ("", *_HOSTED) else (host,)
    given = os.environ.get("NETRC")
    for path in [given] if given else ["~/.netrc", "~/_netrc"]:
        with suppress(OSError, netrc.NetrcParseError, UnicodeError):
            machines = netrc.netrc(os.path.expanduser(path)).hosts
            return next((machines[each][2] for each in hosts if each in machines), None)
    return None
