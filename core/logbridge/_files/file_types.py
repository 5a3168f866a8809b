"""The kinds of file that no built-in reader opens, told by name alone."""

from __future__ import annotations

import re

from logbridge._parsing.pickles.files import PICKLE_SUFFIXES
from logbridge._run_names import stem
from logbridge._source.place import Place
from logbridge._vocabulary import is_loss, names_a_log

WEIGHTS = "weights and pickles"
MEDIA = "data and media"

_SUFFIXES = {
    WEIGHTS: "safetensors bin pt pth ckpt pkl pickle h5 hdf5 keras onnx gguf msgpack joblib pb "
    "distcp model",
    MEDIA: "arrow tfrecord tfrecords png jpg jpeg gif webp bmp tif tiff svg pdf mp4 avi wav mp3 "
    "flac",
    "code and settings": "py pyc sh slurm sbatch c cc cpp cu h js html css yaml yml toml ini "
    "cfg jinja lock so",
}
_KIND_OF_SUFFIX = {suffix: kind for kind, text in _SUFFIXES.items() for suffix in text.split()}
_DEBUG_LOG = r"(?:^|/)wandb/(?:[^/]+/)?(?:logs/)?debug[^/]*\.log$"
_SMALL_NPZ = 2**19
_MOST_METRICS = 32


def kind_by_name(name: str) -> str | None:
    # A data set may be many thousands of arrays, so most are judged by name.
    if name.endswith(".npy"):
        return None if names_a_log(stem(name)) else MEDIA
    if name.lower().endswith(PICKLE_SUFFIXES) and is_called_a_history(name):
        return None
    return None if "tfevents" in name else _KIND_OF_SUFFIX.get(name.rpartition(".")[2].lower())


def is_called_a_history(name: str) -> bool:
    """A checkpoint may be named after its loss too."""
    called_a_log = names_a_log(stem(name).rpartition(".")[0] or stem(name))
    return called_a_log and not re.search(r"(?i)weights|best|checkpoint|\d\.\d", name)


def arrays_of_metrics(files: list[Place]) -> list[Place]:
    """A training that saves each metric as an array gives them any names, but one size."""
    arrays = [each for each in files if each.name.endswith(".npy")]
    if len(arrays) > _MOST_METRICS:
        return []
    sizes = {each.size() for each in arrays if is_loss(each.name)}
    return [each for each in arrays if sizes and each.size() in sizes]


def kind_of(place: Place) -> str | None:
    name = place.name
    if name.startswith("debug") and re.search(_DEBUG_LOG, "/".join(place.segments[-4:])):
        return "trackers' debug logs"
    if name.endswith(".npz") and (place.size() or 0) > _SMALL_NPZ and not names_a_log(stem(name)):
        return MEDIA
    return kind_by_name(name)
