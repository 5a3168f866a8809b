"""A pickled history, such as Keras's `history.history` or the `History` itself."""

from collections.abc import Iterator

from logbridge import Item, LogbridgeError, Reader, Source
from logbridge.syntax import Unpickled, holds_curves, is_pickle, nested_items, unpickled

_SHORT = 128 * 1024


class Pickled(Reader):
    name = "pickle"
    priority = -62
    generic = True
    rewrites = True

    def detect(self, source: Source) -> bool:
        return is_pickle(source) and (source.named or _may_be_a_log(source))

    def read(self, source: Source) -> Iterator[Item]:
        found = unpickled(source)
        report_skipped(found, source)
        if found.skipped and not holds_curves(found.data, source):
            raise LogbridgeError(f"no curve is left without {', '.join([*found.skipped][:3])}")
        return nested_items(found.data, source)


def report_skipped(found: Unpickled, source: Source) -> None:
    for what, count in found.skipped.items():
        source.skip(f"{count:,} values of {what}" if count > 1 else what, line=0)


def _may_be_a_log(source: Source) -> bool:
    # A data set's pickles often have no suffix. Those that have one were chosen by their names.
    if len(source.head) >= _SHORT and not source.name.lower().endswith((".pkl", ".pickle")):
        return False
    try:
        found = unpickled(source)
    except LogbridgeError:
        return False
    return holds_curves(found.data, source)
