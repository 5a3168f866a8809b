"""Which release of W&B's SDK is installed, and how to reach one that can upload."""

from __future__ import annotations

import glob
import importlib
import importlib.util
import os
import re
import sys
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

from logbridge import LogbridgeError
from logbridge_plugins.programs import program, quoted

# Older ones sync a file that resumes a run as if it began the run, and so overwrite it.
NEEDED = "0.31"


def require() -> None:
    try:
        spec = importlib.util.find_spec("wandb")
    except ImportError:
        spec = None
    # A wandb/ folder in the working directory passes for a package, but one with no origin.
    if spec is None or spec.origin is None:
        raise LogbridgeError("the wandb sink needs W&B's SDK: pip install wandb")


def too_old() -> str:
    """The installed release, if it cannot be trusted with an upload."""
    return version("wandb") if is_older_than(NEEDED) else ""


def is_older_than(release: str) -> bool:
    with suppress(PackageNotFoundError):
        return _numbers(version("wandb")) < _numbers(release)
    return False


def remove_cached_exports(entity: str, project: str, run_id: str) -> None:
    """The SDK keeps a copy of each history that it reads, even when told to use no cache."""
    import platformdirs

    usual = Path(platformdirs.user_cache_dir(), "wandb", "runhistory")
    pattern = glob.escape(f"{entity}_{project}_{run_id}_") + "*.runhistory.parquet"
    for file in Path(os.environ.get("WANDB_CACHE_DIR") or usual).glob(pattern):
        with suppress(OSError):
            file.unlink()


def load(module: str) -> Any:
    os.environ["WANDB_ERROR_REPORTING"] = "false"
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise LogbridgeError(f"W&B's SDK does not load ({error}): pip install wandb") from None


def sync_command(folder: Path) -> str:
    sync, needed = f"sync {quoted(str(folder))}", quoted(f"wandb>={NEEDED}")
    if not (old := too_old()):
        command = f"{program('wandb', any_release=False)} {sync}"
        return f"{command}\nThis needs wandb {NEEDED} or later; an older one loses or doubles rows."
    scripts = os.path.join(".wandb-sync", "Scripts" if os.name == "nt" else "bin", "")
    command = f"{quoted(sys.executable)} -m venv .wandb-sync"
    command += f" && {scripts}pip install {needed} && {scripts}wandb {sync}"
    return (
        f"{command}\nNothing is uploaded yet: the installed wandb {old} would lose or double rows. "
        "This command uses a newer one, and leaves yours as it is."
    )


def _numbers(release: str) -> list[int]:
    return list(map(int, re.findall(r"\d+", release)[:2]))
