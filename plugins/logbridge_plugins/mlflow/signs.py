"""How an MLflow store is told from other sources."""

SQLITE_MAGIC = b"SQLite format 3\0"
_SCHEMES = ("sqlite", "mlflow+http", "mlflow+https")


def is_store_url(url: str) -> bool:
    scheme, separator, rest = url.partition("://")
    is_ui_page = scheme in ("http", "https") and "#/experiments/" in rest
    return bool(separator) and (scheme in _SCHEMES or is_ui_page)
