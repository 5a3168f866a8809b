"""Sacred `metrics.json`: `{"loss": {"steps": [0], "values": [0.3], "timestamps": ["..."]}}`.

Written by Sacred 0.8's file observer. Steps are the caller's, else they count each metric's calls
from 0. Times are in UTC, and state no zone.
"""

from collections.abc import Iterator
from datetime import timezone

from logbridge import Curve, Reader, Source
from logbridge.syntax import first_document, json_documents, timestamp


class Sacred(Reader):
    name = "sacred"
    priority = -18
    rewrites = True

    def detect(self, source: Source) -> bool:
        document = first_document(source) if b'"steps"' in source.head else None
        first = next(iter(document.values()), None) if isinstance(document, dict) else None
        return (
            isinstance(first, dict)
            and isinstance(first.get("steps"), list)
            and first.keys() <= {"steps", "timestamps", "values"}
        )

    def read(self, source: Source) -> Iterator[Curve]:
        documents = [each for each in json_documents(source) if isinstance(each, dict)]
        if not documents:
            return
        for key, metric in documents[0].items():
            lists = [
                metric.get(name) if isinstance(metric, dict) else None
                for name in ("steps", "values", "timestamps")
            ]
            steps, values, stamps = (each if isinstance(each, list) else [] for each in lists)
            if len(steps) != len(values):
                source.skip(f'"{key}" has {len(steps)} steps and {len(values)} values')
            count = min(len(steps), len(values))
            times = [timestamp(str(text), timezone.utc) for text in stamps[:count]]
            # Some observers store a numpy scalar as {"py/object": ..., "value": 0.3}.
            values = [v.get("value") if isinstance(v, dict) else v for v in values[:count]]
            timed = len(times) == count and None not in times
            yield Curve(
                key,
                steps[:count],
                values,
                times=list(filter(None, times)) if timed and all(times) else None,
            )
