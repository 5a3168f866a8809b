"""Readers of structured logs, one module a dialect."""

from logbridge import Reader, hookimpl
from logbridge_plugins.readers.arrays import Arrays
from logbridge_plugins.readers.big_vision import BigVision
from logbridge_plugins.readers.catboost import CatBoost
from logbridge_plugins.readers.checkpoint_results import CheckpointResults
from logbridge_plugins.readers.detectron2 import Detectron2
from logbridge_plugins.readers.dvclive import DvcLive
from logbridge_plugins.readers.json_document import JsonDocument
from logbridge_plugins.readers.jsonl import JsonLines
from logbridge_plugins.readers.llama_factory import LlamaFactory
from logbridge_plugins.readers.mmcv import Mmcv
from logbridge_plugins.readers.mmengine import MMEngine
from logbridge_plugins.readers.ms_swift import MsSwift
from logbridge_plugins.readers.number_lines import NumberLines
from logbridge_plugins.readers.parquet import Parquet
from logbridge_plugins.readers.pickled import Pickled
from logbridge_plugins.readers.ray_tune import RayTune
from logbridge_plugins.readers.sacred import Sacred
from logbridge_plugins.readers.sb3_monitor import Monitor
from logbridge_plugins.readers.table import Table
from logbridge_plugins.readers.trainer_state import TrainerState
from logbridge_plugins.readers.verl import Verl
from logbridge_plugins.readers.xlsx import Workbook


@hookimpl
def logbridge_readers() -> list[Reader]:
    return [
        Arrays(),
        BigVision(),
        CatBoost(),
        CheckpointResults(),
        Detectron2(),
        DvcLive(),
        JsonDocument(),
        JsonLines(),
        LlamaFactory(),
        MMEngine(),
        Mmcv(),
        Monitor(),
        MsSwift(),
        NumberLines(),
        Parquet(),
        Pickled(),
        RayTune(),
        Sacred(),
        Table(),
        TrainerState(),
        Verl(),
        Workbook(),
    ]
