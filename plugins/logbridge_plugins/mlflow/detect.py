"""How an MLflow store is told from other sources."""

import os
import re
from contextlib import suppress
from functools import lru_cache

from logbridge import Source

SQLITE_MAGIC = b"SQLite format 3\0"
RUN_PARTS = ("meta.yaml", "metrics", "params", "tags")
_DATABASE_NAME = r"(?i).*(?:mlflow|mlruns).*\.(?:db|sqlite3?)(?:\.(?:gz|bz2|xz|zst))?"
_RUN_ID = r"[0-9a-f]{32}"
_METRIC_LINE = rb"(?im)^\d{13} (?:[-+.\de]+|nan|-?inf)(?: -?\d+(?: .*)?)?\r?$"
_METRICS_SAMPLED = 8
DATABASES = ("sqlite", "postgresql", "mysql", "mssql")
_SCHEMES = (*DATABASES, "mlflow", "databricks")


def is_store_url(url: str) -> bool:
    scheme, separator, rest = url.partition("://")
    if scheme in ("http", "https"):
        return "#/experiments" in rest or _is_server(
            url.partition("#")[0].partition("?")[0].rstrip("/")
        )
    return url == "databricks" or (bool(separator) and scheme.partition("+")[0] in _SCHEMES)


@lru_cache(maxsize=64)
def _is_server(url: str) -> bool:
    """The top of a site may also be a folder of logs. MLflow's /health needs no login."""
    from urllib.error import HTTPError
    from urllib.parse import urlsplit
    from urllib.request import urlopen

    if url == os.environ.get("MLFLOW_TRACKING_URI", "").rstrip("/"):
        return True
    parts = urlsplit(url)
    top = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"
    with suppress(Exception):
        if parts.path in ("", "/mlflow") and urlopen(f"{top}/health", timeout=3).read(8) == b"OK":
            try:
                return b"MLflow" in urlopen(f"{top}/", timeout=3).read(2**16)
            except HTTPError as error:
                return error.code == 401
    return False


def is_named_database(file: Source) -> bool:
    return bool(re.fullmatch(_DATABASE_NAME, file.name))


def is_run_folder(folder: Source) -> bool:
    """By its meta.yaml, or by its structure where that is missing or damaged."""
    parts = {child.name: child for child in folder.children() if child.name in RUN_PARTS}
    meta = parts["meta.yaml"].head if "meta.yaml" in parts else b""
    if b"artifact_uri:" in meta and (b"\nrun_id:" in meta or b"\nrun_uuid:" in meta):
        return True
    # Experiments and logged models have some of the same subfolders.
    if not parts or b"artifact_location:" in meta or re.fullmatch(f"m-{_RUN_ID}", folder.name):
        return False
    subfolders = {name: part for name, part in parts.items() if part.is_folder}
    if has_run_id(folder) and ("params" in subfolders or b"artifact_uri:" in meta):
        return True
    if "tags" in subfolders and subfolders["tags"].find("mlflow.runName"):
        return True
    return "metrics" in subfolders and _has_metric_lines(subfolders["metrics"], depth=4)


def has_run_id(folder: Source) -> bool:
    return bool(re.fullmatch(_RUN_ID, folder.name))


def _has_metric_lines(source: Source, depth: int) -> bool:
    if not source.is_folder:
        return bool(re.search(_METRIC_LINE, source.head[:1024]))
    sample = source.children()[:_METRICS_SAMPLED] if depth else []
    return any(_has_metric_lines(child, depth - 1) for child in sample)
