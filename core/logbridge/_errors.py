"""Failures that are told to the user in one line."""


class LogbridgeError(Exception):
    """A source or a destination failed. The message gives the cause and what to do."""


class UsageError(LogbridgeError):
    """An option is wrong, so nothing was attempted."""


class NotALogError(LogbridgeError):
    """A source holds no curves. That is a failure only where the user named it."""


def describe(error: Exception, culprit: str = "") -> str:
    """One line for any failure. An unexpected one is a bug, so it names whose."""
    if isinstance(error, LogbridgeError):
        text = str(error)
    elif isinstance(error, FileNotFoundError) and not error.strerror:
        # fsspec raises this for any address that it cannot open, with the reason as its cause.
        reason = error.__cause__ if getattr(error.__cause__, "status", None) != 404 else None
        text = f"it cannot be opened: {reason}" if reason else "no such file or folder"
    elif isinstance(error, OSError) and error.strerror:
        text = error.strerror + (f": {error.filename}" if error.filename else "")
    elif isinstance(error, MemoryError):
        text = "out of memory"
    else:
        text = f"{type(error).__name__}: {error}"
        text = f"{culprit} failed with {text}" if culprit else text
    return " ".join(text.splitlines())
