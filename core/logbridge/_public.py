"""What `import logbridge` gives."""

from logbridge._api import (
    follow,
    import_logs,
    inspect,
    list_runs,
    migrate,
    read,
    remove_runs,
    run_command,
    verify,
)
from logbridge._attachment import Attachment, AttachmentKind
from logbridge._command import Paths
from logbridge._content import Content, Spool
from logbridge._errors import LogbridgeError, UsageError
from logbridge._frames import to_frame
from logbridge._log import Log
from logbridge._model import Run, Series, Status
from logbridge._options import Options
from logbridge._plugins import hookimpl, list_plugins
from logbridge._ranking import Ranking, RunGroup, rank_runs
from logbridge._reader import Columns, Curve, Facts, Item, NewRun, Placement, Reader, Restart, Row
from logbridge._report import (
    AccountEntry,
    Action,
    Alternative,
    Comparison,
    DestinationReport,
    Difference,
    Doubt,
    LedgerEntry,
    ListedRun,
    MetricReport,
    Outcome,
    PassedOver,
    Report,
    RunList,
    RunReport,
    SourceReport,
)
from logbridge._sink import Existing, Held, LiveRun, LiveStyle, Sink, Target
from logbridge._source.place import file_system
from logbridge._source.source import Source
from logbridge._trainings.workers import Progress
from logbridge._version import __version__
from logbridge._workers import Workers

__all__ = [
    "AccountEntry",
    "Action",
    "Alternative",
    "Attachment",
    "AttachmentKind",
    "Columns",
    "Comparison",
    "Content",
    "Curve",
    "DestinationReport",
    "Difference",
    "Doubt",
    "Existing",
    "Facts",
    "Held",
    "Item",
    "LedgerEntry",
    "ListedRun",
    "LiveRun",
    "LiveStyle",
    "Log",
    "LogbridgeError",
    "MetricReport",
    "NewRun",
    "Options",
    "Outcome",
    "PassedOver",
    "Paths",
    "Placement",
    "Progress",
    "Ranking",
    "Reader",
    "Report",
    "Restart",
    "Row",
    "Run",
    "RunGroup",
    "RunList",
    "RunReport",
    "Series",
    "Sink",
    "Source",
    "SourceReport",
    "Spool",
    "Status",
    "Target",
    "UsageError",
    "Workers",
    "__version__",
    "file_system",
    "follow",
    "hookimpl",
    "import_logs",
    "inspect",
    "list_plugins",
    "list_runs",
    "migrate",
    "rank_runs",
    "read",
    "remove_runs",
    "run_command",
    "to_frame",
    "verify",
]
