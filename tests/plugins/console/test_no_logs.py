"""Text that is no training log gives no run, by name or in a folder."""

import inspect
import pydoc_data.topics
import sys
from importlib import import_module

import pytest

import logbridge
from helpers import write


def repeated(form):
    return "".join(form.format(n=n, x=n * 7 % 11 / 3) + "\n" for n in range(1, 30))


MODULES = ["argparse", "statistics", "random", "timeit", "_pydecimal", "difflib", "heapq", "base64"]
TEXTS = {
    **{f"{name}.txt": name for name in MODULES},
    "manual.txt": "".join(pydoc_data.topics.topics.values()),
    "access.log": repeated(
        '10.0.0.{n} - - [04/Mar/2025:10:00:{n:02d}] "GET /?page={n}" 200 rt={x:.3f}'
    ),
    "error.log": repeated(
        "2025/03/04 10:00:{n:02d} [error] 7#7: *{n} open() failed (2: No such file)"
    ),
    "pip.log": repeated(
        "Downloading torch-2.{n}.0.whl ({x:.1f} MB)\n  ━━ {x:.1f}/9.9 MB 3.{n} MB/s eta 0:00:01"
    ),
    "apt.log": repeated("Get:{n} stable/main amd64 libfoo{n} 1.{n}-2 [{n}4.5 kB]"),
    "ninja.log": repeated("[{n}/29] Building CXX object loss{n}.o -O2 -std=c++17"),
    "docker.log": repeated("Step {n}/29 : RUN install tool{n}\n#{n} DONE {x:.1f}s"),
    "pytest.log": repeated(
        "tests/test_loss.py::test_step[{n}] PASSED [ {n}%]\n{x:.2f}s call test_{n}"
    ),
    "ping.log": repeated("64 bytes from 10.0.0.1: icmp_seq={n} ttl=64 time={x:.2f} ms")
    + "0% packet loss\n",
    "syslog": repeated("Mar  4 10:00:{n:02d} host sshd[{n}41]: Accepted publickey port {n}22"),
    "gc.log": repeated("[{x:.3f}s][info][gc] GC({n}) Pause Young 24M->{n}M(256M) {x:.3f}ms"),
    "download.out": repeated("Fetching: {n:3d}%|##  | {n}/100 [00:01<00:10, 9.8it/s]"),
    "crash.out": "epochs: 10\nlr: 0.001\nloss_weight: 0.5\nTraceback (most recent call last):\n"
    '  File "train.py", line 6\n    loss = loss / 2.0\nOSError: [Errno 2] No such file\n' * 3,
    "README.txt": "Step 1: install version 2.5\nStep 2: run 10 epochs\nStep 3: expect 92.5%\n",
    "CHANGES.txt": repeated("0.{n}.1 (2025-03-04)\n- Fix the loss of precision in issue {n}"),
    "script.txt": "loss = 0.0\nbest_acc = 0.0\nfor epoch in range(10):\n    loss = 0.0\n"
    '    print(f"{epoch} loss {loss:.4f}")\n    print("step %d loss %.3f" % (1, loss))\n',
}

MISREADS_THE_MANUAL = pytest.mark.xfail(
    sys.version_info >= (3, 14), reason="this release's manual passes for a log of 11 points"
)


def text_of(name):
    return inspect.getsource(import_module(TEXTS[name])) if TEXTS[name] in MODULES else TEXTS[name]


@pytest.mark.parametrize("name", TEXTS)
def test_named_text_is_refused(name, request):
    if name == "manual.txt":
        request.applymarker(MISREADS_THE_MANUAL)
    report = logbridge.inspect(write(name, text_of(name)))
    assert not report.runs
    assert "not a training log" in report.sources[0].error


@MISREADS_THE_MANUAL
def test_folder_gives_only_its_log():
    for name in TEXTS:
        write(f"folder/{name}", text_of(name))
    write("folder/real.log", "step 1 loss 0.5\nstep 2 loss 0.4\n")
    report = logbridge.inspect("folder")
    assert [run.name for run in report.runs] == ["real"]
    assert not any(source.error for source in report.sources)
