"""Import training logs into TensorBoard, MLflow and Weights & Biases.

The names in `_public.py`, with the modules `review`, `syntax` and `testing`, are the whole public
API. They load at their first use, so that the command line can first prepare its process.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from logbridge._public import *  # noqa: F403
else:

    def __getattr__(name: str) -> object:
        # `from logbridge import _limits` asks here first, while `_public` may be half loaded.
        if not name.startswith("_") or name in ("__all__", "__version__"):
            public = import_module("logbridge._public")
            for each in ("__all__", *public.__all__):
                globals().setdefault(each, getattr(public, each))
        if name not in globals():
            raise AttributeError(f"module 'logbridge' has no attribute '{name}'")
        return globals()[name]

    def __dir__() -> object:
        return __getattr__("__all__")
