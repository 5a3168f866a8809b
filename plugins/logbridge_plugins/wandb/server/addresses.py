"""How a user names a project or a run on a W&B server."""

from __future__ import annotations

import os
import re
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from logbridge import LogbridgeError

# The service has two names. Its pages lie under /wandb at the newer one.
_SERVICE = r"(?:(?:www|app|api)\.)?(?:wandb\.ai|forge\.coreweave\.com)"
_PAGE = r"/([^/]+)/([^/]+)(?:/runs/([^/]+)(?:/.*)?|/(?:workspace|table|overview|runs)?/?)?"


class Address(NamedTuple):
    entity: str
    project: str
    run: str
    host: str = ""
    """Empty for a wandb:// address."""

    @classmethod
    def parse(cls, url: str) -> Address:
        parts = urlsplit(url)
        if parts.scheme == "wandb":
            host, found = "", re.fullmatch(r"wandb://([^/]+)/([^/]+)(?:/(?:runs/)?([^/]+))?/?", url)
        else:
            host = _host(url)
            found = re.fullmatch(f"(?:/wandb)?{_PAGE}" if "forge." in host else _PAGE, parts.path)
        if not found:
            raise LogbridgeError(
                "give a project's or a run's page, or wandb://ENTITY/PROJECT[/RUN_ID]"
            )
        entity, project, run = (unquote(each or "") for each in found.groups())
        return cls(entity, project, run, host)


def is_address(url: str) -> bool:
    if url.startswith("wandb://"):
        return True
    if not url.startswith(("http://", "https://")):
        return False
    host, path = _host(url), urlsplit(url).path
    if re.fullmatch(_SERVICE, host):
        return not host.startswith("api.")
    # A server of one's own may serve log files too.
    is_page = re.fullmatch(_PAGE, path) and not re.search(r"\.[a-z]+$", path)
    return bool(is_page) and is_same_service(host, os.environ.get("WANDB_BASE_URL", ""))


def is_same_service(host: str, base_url: str) -> bool:
    theirs = _host(base_url)
    return theirs in (host, f"api.{host}") or all(re.fullmatch(_SERVICE, h) for h in (host, theirs))


def _host(url: str) -> str:
    return re.sub(r"^\w+://(?:[^/]*@)?|[/?#].*", "", url).lower()
