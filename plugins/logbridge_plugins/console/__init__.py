"""Readers of console text: one module a dialect, one for home-made lines, one for patterns."""

from logbridge import Reader, hookimpl
from logbridge_plugins.console.boosting import LightGbm, XgBoost
from logbridge_plugins.console.darknet import Darknet
from logbridge_plugins.console.detectron2 import Detectron2
from logbridge_plugins.console.espnet import Espnet
from logbridge_plugins.console.fairseq import Fairseq
from logbridge_plugins.console.generic import Generic
from logbridge_plugins.console.keras import Keras
from logbridge_plugins.console.llmc import LlmC, LlmCFile
from logbridge_plugins.console.megatron import Megatron
from logbridge_plugins.console.meters import MetricLogger, Timm
from logbridge_plugins.console.modded_nanogpt import ModdedNanoGpt
from logbridge_plugins.console.nanogpt import NanoGpt
from logbridge_plugins.console.notebook import Notebook
from logbridge_plugins.console.openmmlab import Mmcv, MmEngine
from logbridge_plugins.console.pattern import Pattern
from logbridge_plugins.console.sb3 import StableBaselines
from logbridge_plugins.console.torchtitan import Torchtitan
from logbridge_plugins.console.trainer import Trainer
from logbridge_plugins.console.verl import Verl


@hookimpl
def logbridge_readers() -> list[Reader]:
    return [
        Pattern(), Megatron(), Torchtitan(), NanoGpt(), ModdedNanoGpt(), LlmC(), LlmCFile(),
        Fairseq(), Keras(), MmEngine(), Mmcv(), Detectron2(), Verl(), XgBoost(), LightGbm(),
        StableBaselines(), Timm(), MetricLogger(), Trainer(), Darknet(), Espnet(),
        Notebook(), Generic(),
    ]  # fmt: skip
