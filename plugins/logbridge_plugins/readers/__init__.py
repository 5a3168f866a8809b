"""Readers of structured logs, one module a dialect."""

from logbridge import Reader, hookimpl
from logbridge_plugins.readers.big_vision import BigVision
from logbridge_plugins.readers.jsonl import JsonLines
from logbridge_plugins.readers.ms_swift import MsSwift
from logbridge_plugins.readers.trainer_state import TrainerState


@hookimpl
def logbridge_readers() -> list[Reader]:
    return [BigVision(), JsonLines(), MsSwift(), TrainerState()]
