"""A run's folder is called `[offline-]run-<date>_<time>-<id>`."""

import time


def folder_id(name: str) -> str:
    """Nothing, if that is no such name."""
    parts = name.removeprefix("offline-").split("-", 2)
    return parts[2] if len(parts) == 3 and parts[0] == "run" else ""


def folder_name(run_id: str, start: float, sequel: int) -> str:
    # Windows has no dates past the year 3000.
    date = time.gmtime(min(start, 2**34) + sequel)
    return f"offline-run-{time.strftime('%Y%m%d_%H%M%S', date)}-{run_id}"
