"""Notices the processes that the program starts, which lldb lets go.

A child may be over in a millisecond, so it is seen where it is asked for and not by polling.
"""

from __future__ import annotations

import fcntl
import os
import re
import shutil
import termios
import time
from typing import Any

import lldb

# The policy knows this word too.
GAP = "<casebook:gap>"

# `system` and `popen` call the first.
STARTERS = ("posix_spawn", "posix_spawnp", "fork", "vfork")
SYSTEM_FOLDERS = ("/bin/", "/sbin/", "/usr/", "/System/", "/opt/homebrew/", "/nix/store/")
# These are the system's, and run what a file or their arguments name.
DRIVERS = re.compile(r"(ba|da|k|z)?sh|g?make|cargo|ctest")
WORD = re.compile(r"[^\s;&|()<>`'\"=]+")
MAX_TEXT = 4096
MAX_ARGUMENTS = 64
MAX_REPORTS = 5
RELAY_SECONDS = 0.5

told: set[str] = set()


def watch(debugger: Any) -> None:
    target = debugger.GetSelectedTarget()
    for name in STARTERS:
        # lldb would otherwise skip the prologue, after which the registers have changed.
        debugger.HandleCommand(f"breakpoint set --fullname {name} --skip-prologue false")
        point = target.GetBreakpointAtIndex(target.GetNumBreakpoints() - 1)
        point.SetScriptCallbackFunction(f"{__name__}.starting")


def starting(frame: Any, _location: object, _: object) -> bool:
    module = frame.GetModule().GetFileSpec().GetFilename() or ""
    # The program may have a `fork` of its own.
    if module.startswith(("libc.", "libc-", "libsystem", "ld-musl")):
        child = describe(frame)
        if child and child not in told and len(told) < MAX_REPORTS:
            told.add(child)
            tell(f"a child process was not watched: {child}")
    return False


def tell(gap: str) -> None:
    """lldb-dap relays this from a pipe in another thread, which must be ahead of the exit."""
    os.write(2, f"{GAP}{gap}\n".encode(errors="replace"))
    deadline = time.monotonic() + RELAY_SECONDS
    while time.monotonic() < deadline and any(fcntl.ioctl(2, termios.FIONREAD, bytes(4))):
        time.sleep(0.001)


def describe(frame: Any) -> str | None:
    """The child, if it may run the project's code."""
    process = frame.GetThread().GetProcess()

    def text(address: int) -> str:
        return process.ReadCStringFromMemory(address, MAX_TEXT, lldb.SBError()) or ""

    if "fork" in (frame.GetSymbol().GetName() or ""):
        return "a fork of the program"
    path, vector = (frame.FindRegister(name).GetValueAsUnsigned() for name in ("arg2", "arg5"))
    words = [text(path)]
    for index in range(1, MAX_ARGUMENTS):
        slot = vector + index * process.GetAddressByteSize()
        if not (address := process.ReadPointerFromMemory(slot, lldb.SBError())):
            break
        words.append(text(address))
    if words[1:2] == ["-c"] and DRIVERS.fullmatch(os.path.basename(words[0])):
        words = [word for word in words[2:] if word != "--"]
    line = " ".join(" ".join(words).split())
    parts = WORD.findall(line)
    # Any word may be a command, as after `env`, `timeout` or `&&`.
    is_own = any(may_be_own(word, is_first=index == 0) for index, word in enumerate(parts))
    shown = " ".join([os.path.basename(parts[0]), *line.split()[1:]]) if parts else ""
    return shown[:200] if is_own and "symbolizer" not in shown else None


def may_be_own(word: str, *, is_first: bool) -> bool:
    if DRIVERS.fullmatch(os.path.basename(word)):
        return True
    # The child's folder and PATH are not known, so a program that is not found may be anything.
    found = shutil.which(word) if os.path.isabs(word) or "/" not in word else None
    if found:
        real = os.path.realpath(found)
        return real.startswith("/usr/src/") or not real.startswith(SYSTEM_FOLDERS)
    is_builtin = word in ("cd", "exit", "export", "set", ":")
    return word.startswith(("./", "../")) or (is_first and not is_builtin)
