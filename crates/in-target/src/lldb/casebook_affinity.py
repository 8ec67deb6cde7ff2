"""Keeps lldb and its server on one processor while they record hits.

A hit passes through six threads, one after another. Waking each on another processor takes about as
long as all their work. The program itself is left to run anywhere.
"""

from __future__ import annotations

import os
import sys
from contextlib import suppress
from pathlib import Path

# Counted from the first field after the name in /proc/PID/stat.
PROCESSOR_FIELD = 36


class Affinity:
    """The choice is made again for each batch of hits, so that it follows the machine's load."""

    def __init__(self) -> None:
        self.allowed: set[int] | None = None

    def gather(self, pid: int) -> None:
        """Moves to the processor that the program `pid` last ran on."""
        if self.allowed is not None or sys.platform != "linux":
            return
        self.allowed = os.sched_getaffinity(0)
        with suppress(OSError, IndexError, ValueError):
            fields = Path(f"/proc/{pid}/stat").read_bytes().rsplit(b")", 1)[1].split()
            confine(pid, {int(fields[PROCESSOR_FIELD])})

    def release(self, pid: int) -> None:
        allowed, self.allowed = self.allowed, None
        if allowed is not None:
            confine(pid, allowed)


def confine(pid: int, processors: set[int]) -> None:
    debuggers = [b"self"]
    with suppress(OSError, IndexError):
        status = Path(f"/proc/{pid}/status").read_bytes()
        debuggers.append(status.split(b"\nTracerPid:")[1].split()[0])
    for debugger in debuggers:
        # A thread can end at any time, and this is only for speed.
        with suppress(OSError):
            for thread in Path(f"/proc/{debugger.decode()}/task").iterdir():
                if sys.platform == "linux":
                    os.sched_setaffinity(int(thread.name), processors)
