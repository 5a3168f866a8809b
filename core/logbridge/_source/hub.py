"""Addresses on the Hugging Face Hub."""

from __future__ import annotations

import os
import re
from importlib.util import find_spec
from typing import Any
from urllib.parse import unquote

_PAGE = (
    r"/(?P<repo>(?:(?:datasets|spaces)/)?[^/?#]+/[^/?#]+)"
    r"(?:/(?P<view>tree|blob|resolve|raw)/(?P<revision>refs/\w+/[^/?#]+|[^/?#]+)(?P<path>/[^?#]*)?"
    r"|/tensorboard)?/?(?:[?#].*)?"
)


def hub_address(url: str) -> str:
    """`hf://...` for the URL of a repository's page or file. Anything else stays as it is."""
    hosts = [r"https?://(?:www\.)?(?:huggingface|hf)\.co"]
    hosts += [re.escape(own.rstrip("/"))] if (own := os.environ.get("HF_ENDPOINT")) else []
    page = re.fullmatch(f"(?:{'|'.join(hosts)}){_PAGE}", url)
    # A download needs no client, though it then has no settings from beside it.
    if not page or (page["view"] in ("resolve", "raw") and not find_spec("huggingface_hub")):
        return re.sub(r"^(hf://[^@]+)@main(?=/|$)", r"\1", url)
    revision = "" if page["revision"] in (None, "main") else f"@{page['revision']}"
    return f"hf://{page['repo']}{revision}{unquote(page['path'] or '').rstrip('/')}"


def is_hub(fs: Any) -> bool:
    return getattr(fs, "protocol", None) == "hf"


def is_repository(path: str) -> bool:
    """Above it lie only other repositories."""
    return bool(
        re.fullmatch(
            r"(?:(?:datasets|spaces|buckets)/)?[^/]+/[^/@]+(?:@refs/\w+/[^/]+|@[^/]+)?", path
        )
    )
