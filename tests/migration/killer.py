"""`python killer.py SOURCE SINK=WHERE N`: migrates, and is killed before its Nth write.

With N of 0 it prints how many writes there are. Several `SINK=WHERE N` pairs may follow.
"""

import os
import signal
import sys

import logbridge

WRITES = {
    "write",
    "writelines",
    "executemany",
    "replace",
    "mkdir",
    "unlink",
    "truncate",
    "__exit__",
}


def migrate(source, to, fatal):
    count = 0

    def watch(frame, event, function):
        nonlocal count
        if event == "c_call" and function.__name__ in (*WRITES, "execute"):
            is_ours = "/logbridge" in frame.f_code.co_filename or function.__name__ != "__exit__"
            if (count := count + is_ours) == fatal > 0:
                os.kill(os.getpid(), signal.SIGKILL)

    sys.setprofile(watch)
    logbridge.migrate(source, to)
    sys.setprofile(None)
    print(count, flush=True)


source, *rest = sys.argv[1:]
# So that each child finds the modules loaded.
logbridge.migrate(source, rest[0], dry_run=True)
for to, fatal in zip(rest[::2], map(int, rest[1::2]), strict=True):
    if not (child := os.fork()):
        migrate(source, to, fatal)
        os._exit(0)
    assert bool(os.waitpid(child, 0)[1]) == bool(fatal)
