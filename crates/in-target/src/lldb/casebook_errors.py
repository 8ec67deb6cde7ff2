"""The way that an `Err` took out of a test. It has no stack, so each `?` that fails is noted."""

from __future__ import annotations

import os
from typing import Any, NamedTuple

import casebook_rust
from casebook_functions import DEPENDENCY, STANDARD, unescaped
from casebook_view import Line

# The policy knows this function too. It prints the error of a test that has returned one.
PRINTER = "attempt_print_to_stderr"
# Each costs about as much as a hit of a probe.
MAX_NOTED = 1000
MAX_WAY = 10
MAX_FRAMES = 8


class Exit(NamedTuple):
    """A `?` that returned early. A frame is known by its address and its line."""

    function: str
    place: str
    frame: tuple[int, int]
    caller: tuple[int, int]
    is_async: bool


class Exits:
    """By thread, the latest exits that follow from one another, innermost first."""

    ways: dict[int, list[Exit]] = {}
    noted = 0


def watch(target: Any) -> None:
    """Does nothing in a program none of whose tests returns a `Result`."""
    if target.FindFunctions(PRINTER).GetSize():
        pattern = r"result\.\.Result.*FromResidual.*::from_residual(::h[0-9a-f]+)?$"
        target.BreakpointCreateByRegex(pattern).SetScriptCallbackFunction(f"{__name__}.on_exit")


def path_of(frame: Any) -> str:
    return frame.GetLineEntry().GetFileSpec().fullpath or "/rustc/"


def is_users(frame: Any) -> bool:
    return not STANDARD.search(path_of(frame)) and not DEPENDENCY.search(path_of(frame))


def name_of(frame: Any) -> str:
    return unescaped(frame.GetFunctionName() or "")


def on_exit(top: Any, location: Any, _: object) -> bool:
    """lldb calls this in the conversion that `?` makes of an error."""
    Exits.noted += 1
    if Exits.noted >= MAX_NOTED:
        location.GetBreakpoint().SetEnabled(False)
    frame = top.get_parent_frame()
    if not is_users(frame):
        return False
    caller, line = frame.get_parent_frame(), frame.GetLineEntry().GetLine()
    result = frame.GetFunction().GetType().GetFunctionReturnType().GetName() or ""
    latest = Exit(
        name_of(frame),
        f"{os.path.basename(path_of(frame))}:{line}",
        (frame.GetCFA(), line),
        (caller.GetCFA(), caller.GetLineEntry().GetLine()),
        result.startswith("core::task::poll::Poll<"),
    )
    thread = top.GetThread().GetThreadID()
    way = Exits.ways.get(thread, [])
    is_passed_on = bool(way) and way[-1].caller == latest.frame
    Exits.ways[thread] = [*way[: MAX_WAY - 1], latest] if is_passed_on else [latest]
    return False


def describe(top: Any) -> str:
    """At the printer, the error and where it came from."""
    thread = top.GetThread()
    frames = [thread.GetFrameAtIndex(index) for index in range(MAX_FRAMES)]
    error = next((one.FindVariable("err") for one in frames if "::report" in name_of(one)), None)
    shown = Line(casebook_rust.view).show(error) if error else "the test returned an error"
    test = next((name_of(one) for one in frames if is_users(one)), "")
    way = Exits.ways.pop(thread.GetThreadID(), [])
    if Exits.noted >= MAX_NOTED:
        return f"{shown}\nwhere it came from is not known: `?` failed over {MAX_NOTED} times"
    # The harness calls a test through a closure, and an async test's body is one too.
    if not way or way[-1].function + ("" if way[-1].is_async else "::{{closure}}") != test:
        return f"{shown}\nthe test returned it without `?`, so where it came from is not known"
    places = [f"{one.place} in {one.function.replace('::{{closure}}', '')}" for one in way]
    return f"{shown}\nit came from the `?` at " + "\nand was passed on at ".join(places)
