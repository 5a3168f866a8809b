"""Finds the user's W&B folder and login, with no prompt."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from pathlib import Path

from logbridge import LogbridgeError
from logbridge_plugins.wandb import sdk

_NO_UPLOAD = ("offline", "dryrun", "disabled")
_VARIABLES = ("MODE", "BASE_URL", "ENTITY", "API_KEY", "IDENTITY_TOKEN_FILE")


@dataclass(frozen=True)
class Login:
    base_url: str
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


def is_offline() -> bool:
    """As far as it shows without the second that the SDK takes to load."""
    return os.environ.get("WANDB_MODE", "").lower() in _NO_UPLOAD


def find_login(*, even_offline: bool = False) -> Login | None:
    """None if the user is not logged in, or is offline, which stops only uploads.

    `wandb.login` would look in the same places, but change the session of the calling program.
    """
    wandb, wbauth = sdk.load("wandb"), sdk.load("wandb.sdk.lib.wbauth")
    home = os.path.expanduser(os.environ.get("WANDB_CONFIG_DIR") or "~/.config/wandb")
    names = (f"WANDB_{name}" for name in _VARIABLES)
    given = {name: os.environ[name] for name in names if os.environ.get(name)}
    try:
        settings = wandb.Settings(settings_system=os.path.join(home, "settings"), silent=True)
        for root in dict.fromkeys([".", os.environ.get("WANDB_DIR") or "."]):
            settings.root_dir = os.path.abspath(os.path.expanduser(root))
            settings.update_from_system_settings()
        settings.update_from_env_vars(given)
        if settings.mode in _NO_UPLOAD and not even_offline:
            return None
        key = given.get("WANDB_API_KEY")
        if key or not settings.identity_token_file:
            key = key or wbauth.read_netrc_auth(host=settings.base_url) or settings.api_key
    except (wandb.Error, ValueError) as error:
        # Pydantic's own text quotes the value, which may be a key or hold a password.
        faults = error.errors(include_input=False) if hasattr(error, "errors") else ()
        said = "; ".join(f"{fault['loc'][0]}: {fault['msg']}" for fault in faults) or str(error)
        raise LogbridgeError(f"W&B refuses your settings: {said}") from None
    is_logged_in = key or settings.identity_token_file
    return Login(settings.base_url, settings.entity or "", key) if is_logged_in else None
