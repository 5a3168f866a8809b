"""Starts the command line. Loading it is most of a short run."""

import atexit
import gc
import os

_BLAS_THREADS = "OPENBLAS_NUM_THREADS"


def main() -> None:
    # What is imported lives to the end, so collecting it is wasted.
    gc.disable()
    # numpy would start a thread for each core, for algebra that is never done here.
    is_chosen = _BLAS_THREADS in os.environ
    os.environ.setdefault(_BLAS_THREADS, "1")
    from logbridge._cli import app

    if not is_chosen:
        # A training under `run` must not inherit it.
        del os.environ[_BLAS_THREADS]
    gc.freeze()
    atexit.register(gc.freeze)
    # Reading makes millions of small containers, and next to no cycles.
    gc.set_threshold(50_000)
    gc.enable()
    app.main()


if __name__ == "__main__":
    main()
