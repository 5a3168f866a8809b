"""A table in a Parquet file. Needs pyarrow."""

from collections.abc import Iterator
from io import BytesIO
from typing import Any

from logbridge import Columns, LogbridgeError, Reader, Source
from logbridge.syntax import looks_like_log


class Parquet(Reader):
    name = "parquet"
    priority = -62
    generic = True

    def detect(self, source: Source) -> bool:
        if not source.head.startswith(b"PAR1"):
            return False
        try:
            sample = next(_batches(source, 50), None)
        except LogbridgeError as error:
            # Most Parquet files in a folder are data sets, and no reason to ask for pyarrow.
            return source.named or error.__cause__ is not None
        return sample is not None and looks_like_log(sample.to_pylist(), named=source.named)

    def read(self, source: Source) -> Iterator[Columns]:
        for batch in _batches(source, 65536):
            named = zip(batch.schema.names, batch.columns, strict=True)
            yield Columns(
                {
                    key: _cells(column)
                    for key, column in named
                    if not key.startswith("__index_level_")
                }
            )


def _batches(source: Source, size: int) -> Iterator[Any]:
    try:
        import pyarrow
        import pyarrow.parquet
    except ImportError:
        raise LogbridgeError("it is a Parquet file: run `pip install pyarrow`") from None
    try:
        with source.open() as stream:
            # The index is at the end, and a download cannot seek there.
            file = BytesIO(stream.read()) if source.path.startswith("http") else stream
            yield from pyarrow.parquet.ParquetFile(file).iter_batches(size)
    except (pyarrow.ArrowException, OSError) as error:
        raise LogbridgeError(f"the Parquet file is damaged: {error}") from error


def _cells(column: Any) -> Any:
    import pyarrow

    if pyarrow.types.is_timestamp(column.type):
        # Python's own datetime holds no nanoseconds, and pyarrow would turn to pandas for them.
        return (
            column.cast(pyarrow.timestamp("us", column.type.tz), safe=False)
            .cast("string")
            .to_pylist()
        )
    numeric = pyarrow.types.is_floating(column.type) or pyarrow.types.is_integer(column.type)
    # As an array, null would turn into NaN, and absence into data.
    return column.to_numpy() if numeric and not column.null_count else column.to_pylist()
