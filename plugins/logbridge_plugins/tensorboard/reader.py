"""TensorBoard event files, as TensorFlow 1 and 2, PyTorch, tensorboardX and logbridge write them.

Steps and times are the writer's own. One training may be scattered over subfolders.
"""

from collections.abc import Iterator

from logbridge import Curve, Facts, Item, Reader, Source
from logbridge_plugins.tensorboard.folders import Piece, is_event_file, is_ours, pieces_of


class EventFiles(Reader):
    name = "tensorboard"
    priority = -2

    def detect(self, source: Source) -> bool:
        return bool(source.shared(pieces_of)) if source.is_folder else is_event_file(source)

    def files(self, source: Source) -> list[Source]:
        return [file for piece in source.shared(pieces_of) for file in piece.files]

    def made_by_logbridge(self, source: Source) -> bool:
        return any(map(is_ours, self.files(source) if source.is_folder else [source]))

    def read(self, source: Source) -> Iterator[Item]:
        pieces = source.shared(pieces_of) if source.is_folder else [Piece([source])]
        for piece in pieces:
            yield from _read(piece, source)


def _read(piece: Piece, source: Source) -> Iterator[Item]:
    from logbridge_plugins.tensorboard.events import Events

    for file in piece.files:
        events = Events(damaged=(lambda cause: None) if source.growing else file.skip)
        with file.open() as stream:
            events.read(stream)
        curves = events.series()
        for kind, count in events.left_out.items():
            source.leave_out(kind, count)
        kept = events.seal.kept if events.seal else {}
        # A summary point takes the run's last step, so only one that is there can be told as such.
        last_step = max((series.steps[-1] for series in curves.values()), default=0)
        closing = [
            tag
            for tag, series in curves.items()
            if len(series) == 1
            if piece.closing or (tag in kept.get("summary", ()) and series.steps[0] == last_step)
        ]
        for tag, series in curves.items():
            if tag not in closing:
                yield Curve(
                    piece.key.replace("{tag}", tag), series.steps, series.values, times=series.times
                )
        yield Facts(
            config=events.hparams,
            summary={tag: curves[tag].values[0] for tag in closing},
            start=kept.get("start", events.start)
            if file is piece.files[0] and piece.key == "{tag}" and not piece.closing
            else None,
            **{
                fact: kept[fact]
                for fact in ("end", "status", "tags", "notes", "results")
                if fact in kept
            },
        )
