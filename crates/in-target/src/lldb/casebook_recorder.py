"""Records the hits of a probe without a stop for each.

A hit is recorded only if all goes well with it. After an error or any doubt the program stops, and
casebook deals with the hit as with any other.
"""

from __future__ import annotations

import re
from typing import Any, Callable

import casebook_integers
import lldb
from casebook_affinity import Affinity
from casebook_integers import UnsureError

# Then the program stops, so that they are fetched.
MAX_HELD = 500
MAX_VALUE_CHARS = 8000
QUERY = re.compile(r"struct _ \{ char q(\w*); \}")
TRUTH = {"true": True, "false": False}


class Recorder:
    """`query` gives the text of an expression for the embedded evaluator, or raises."""

    def __init__(self, query: Callable[[str, Any], str]) -> None:
        self.query = query
        self.order: dict[str, Any] = {}
        self.room = 0
        self.affinity = Affinity()
        # By address, the name and type of each integer in scope there. Each call to lldb is slow.
        self.numbers: dict[tuple[int, str], dict[str, str]] = {}
        # Each hit, after its stop's id and its thread.
        self.held: list[tuple[int, int, Any]] = []

    def obey(self, target: Any, order: dict[str, Any]) -> None:
        self.order, self.room = order, order["room"]
        for point in order["points"]:
            target.FindBreakpointByID(point).SetScriptCallbackFunction("casebook_lldb.on_hit")

    def take(self, process: Any) -> list[Any]:
        """lldb-dap reports every thread that is at a breakpoint, if any one of them stops."""
        held, self.held = self.held, []
        self.affinity.release(process.GetProcessID())

        def is_reported(stop: int, thread: int) -> bool:
            reason = process.GetThreadByID(thread).GetStopReason
            return stop == process.GetStopID() and bool(reason() == lldb.eStopReasonBreakpoint)

        return [hit for stop, thread, hit in held if not is_reported(stop, thread)]

    def must_stop(self, frame: Any) -> bool:
        if len(self.held) >= MAX_HELD or not self.room or frame.IsInlined():
            return True
        order, address = self.order, frame.GetPC()
        if address not in order["addresses"]:
            return True
        if order["condition"] and not self.holds(order["condition"], frame, address):
            return False
        holds = self.holds(order["expect"], frame, address) if order["expect"] else None
        if holds is False and not order["has_failed"]:
            return True
        values = [self.value(one, frame, address) for one in order["expressions"]]
        if not values:
            listed = enumerate(frame.GetVariables(True, True, False, True))
            values = [self.entry(one, (address, str(index))) for index, one in listed]
        if any(len(one["value"]) > MAX_VALUE_CHARS for one in values):
            return True
        thread, hit = frame.GetThread(), {"address": address, "values": values, "holds": holds}
        process = thread.GetProcess()
        self.held.append((process.GetStopID(), thread.GetThreadID(), hit))
        if len(self.held) == 1:
            self.affinity.gather(process.GetProcessID())
        self.room -= 1
        return False

    def holds(self, expression: dict[str, Any], frame: Any, address: int) -> bool:
        text = self.value(expression, frame, address)["value"]
        if text not in TRUTH:
            raise UnsureError
        return TRUTH[text]

    def value(self, expression: dict[str, Any], frame: Any, address: int) -> dict[str, str]:
        """What lldb-dap would answer to the check, if there is one, and then to the text."""
        text = expression["text"]
        if check := QUERY.match(expression["check"] or ""):
            self.query(bytes.fromhex(check[1]).decode(), frame)
        if query := QUERY.match(text):
            return {"value": self.query(bytes.fromhex(query[1]).decode(), frame)}
        if casebook_integers.PATH.fullmatch(text):
            value = frame.GetValueForVariablePath(text, lldb.eDynamicDontRunTarget)
            return self.entry(value, (address, text))
        return {"value": casebook_integers.evaluate(text, frame, address)}

    def entry(self, value: Any, place: tuple[int, str]) -> dict[str, str]:
        """A variable as lldb-dap lists it."""
        if place in self.numbers:
            # lldb gives no text for an integer that it cannot read.
            if not (text := value.GetValue()):
                raise UnsureError
            return {**self.numbers[place], "value": text}
        summary = value.GetSummary()
        text = " ".join(part for part in (value.GetValue(), summary) if part)
        if not text or value.GetError().Fail():
            raise UnsureError
        about = {"name": value.GetName() or "", "type": value.GetDisplayTypeName() or ""}
        if not summary and value.GetType().GetTypeFlags() & lldb.eTypeIsInteger:
            self.numbers[place] = about
        return {**about, "value": text}
