from logbridge import Sink, hookimpl


@hookimpl
def logbridge_sinks() -> list[Sink]:
    return []
