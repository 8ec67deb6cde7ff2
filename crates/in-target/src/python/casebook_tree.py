"""Watches every function of the user's, and sends the tree of calls of one test or program."""

from __future__ import annotations

import sys
from _collections import deque
from _heapq import heappop, heappush

import casebook_places as places
import casebook_reporting as reporting
import casebook_scenes as scenes
from casebook_calls import Call
from casebook_events import Interest, Watcher
from casebook_lines import Steps, evaluated
from casebook_values import freeze, is_composite

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from types import CodeType, FrameType
    from typing import Any

    from casebook_channel import Channel

# How many of the first calls that one call makes are kept, and how many of the last.
KEPT_AT_EACH_END = 15
# Deeper calls are only counted.
MAX_DEPTH = 30
# In one test, a function's later calls show objects by their type alone, unless near the top.
DETAILED_CALLS = 300
DETAILED_TOP_CALLS = 5_000
# Past this many calls in one test, a function with `BUSY_CALLS` is no longer followed. Past twice
# as many, none is.
MAX_CALLS = 100_000
BUSY_CALLS = 1_000

_IS_FUNCTION = 0x01
# What these call only words a failure that has happened.
_EXPLAINERS = ("_io/saferepr.py", "assertion/util.py", "_code/code.py", "unittest/util.py")
_HAS_MONITORING = hasattr(sys, "monitoring")


class Function:
    """One piece of code that is followed."""

    def __init__(self, code: CodeType) -> None:
        self.name = places.qualified_name(code)
        # Empty but while its call is the one that is opened.
        self.lines: set[int] = set()
        self.interest = Interest(self.lines, starts=True, ends=True)
        self.calls = 0


class Node:
    """A call, and those that it has made. The top of a tree has no call."""

    def __init__(self, call: Call | None, parent: Node | None) -> None:
        self.call, self.parent = call, parent
        self.level: int = parent.level + 1 if parent else 0
        self.first: list[Node] = []
        self.last: deque[Node] | None = None
        self.inside = 0
        self.is_detailed = True

    def add(self, child: Node) -> None:
        if len(self.first) < KEPT_AT_EACH_END:
            self.first.append(child)
            return
        if self.last is None:
            self.last = deque(maxlen=KEPT_AT_EACH_END)
        self.last.append(child)

    def children(self) -> list[Node]:
        return [*self.first, *(self.last or ())]


class Tree(Watcher):
    """Holds the tree of the test that is running, or of the one call that is asked for."""

    def __init__(self, channel: Channel, watch: Any) -> None:
        calls = watch["calls"]
        asked = calls["lines_of"] if isinstance(calls["lines_of"], dict) else {}
        self.asked_number = asked.get("number")
        self.expressions = [scenes.Expression(text) for text in calls["expressions"]]
        self.head, self.tail = watch["head"], watch["tail"]
        self.functions: dict[int, Function] = {}
        super().__init__(channel)

    def start_over(self) -> None:
        super().start_over()
        self.total = 0
        self.is_done = False
        # By the id of a frame: its node, or the nearest above it, and whether that is its own.
        self.open: dict[int, tuple[Node, bool]] = {}
        self.top = Node(None, None)
        self.begin(None)

    def begin(self, test: str | None) -> None:
        self.test, self.first_number = test, self.total
        self.unfollowed: list[str] = []
        for function in list(self.functions.values()):
            function.calls, function.interest.starts = 0, True
        if not self.asked_number:
            self.top, self.open = Node(None, None), {}

    def interest(self, code: CodeType) -> Interest | None:
        is_named = code.co_flags & _IS_FUNCTION and code.co_name[0] != "<"
        main = getattr(sys.modules.get("__main__"), "__dict__", {}).get("__file__")
        is_main = code.co_name == "<module>" and code.co_filename == main
        if not scenes.is_users(code.co_filename) or not (is_named or is_main):
            return None
        function = self.functions[id(code)] = Function(code)
        return function.interest

    def start(self, frame: FrameType) -> bool:
        test = reporting.reporter.current
        if test != self.test and not self.is_done:
            # What a runner does between tests, or after them, is part of none.
            if test is None:
                return False
            self.begin(test)
        function = self.functions[id(frame.f_code)]
        if self.is_done or self.is_too_busy(function):
            # Without monitoring, a call whose start is not heard of would have its lines traced.
            function.interest.starts = not _HAS_MONITORING
            return False
        caller = frame.f_back
        while caller is not None and id(caller) not in self.open:
            if caller.f_code.co_filename.endswith(_EXPLAINERS):
                return False
            caller = caller.f_back
        function.calls += 1
        with self.channel.lock:
            number = self.total = self.total + 1
        is_asked_for = number == self.asked_number
        parent = self.top if caller is None else self.open[id(caller)][0]
        if self.asked_number and parent is self.top and not is_asked_for:
            self.open[id(frame)] = parent, False
            return False
        above: Node | None = parent
        while above:
            above.inside += 1
            above = above.parent
        if parent.level > MAX_DEPTH:
            self.open[id(frame)] = parent, False
            return False
        self.add(frame, function, parent, number)
        return is_asked_for

    def is_too_busy(self, function: Function) -> bool:
        calls = self.total - self.first_number
        if calls < MAX_CALLS or (function.calls < BUSY_CALLS and calls < 2 * MAX_CALLS):
            return False
        if function.name not in self.unfollowed:
            self.unfollowed.append(function.name)
        return True

    def add(self, frame: FrameType, function: Function, parent: Node, number: int) -> None:
        is_detailed = function.calls <= (DETAILED_TOP_CALLS if parent.level < 2 else DETAILED_CALLS)
        code = frame.f_code
        names = code.co_varnames[: _parameter_count(code)]
        own, keep = frame.f_locals, freeze if is_detailed else _freeze_briefly
        arguments = {name: keep(own[name]) for name in names if name in own}
        call = Call(function.name, code.co_filename, parent.level, arguments)
        call.number = number
        if number == self.asked_number:
            call.is_asked_for = call.is_wanted = True
            call.watched = evaluated(frame, self.expressions)
            values = {**scenes.snapshot(frame), **call.watched}
            call.lines = Steps(frame, values, self.head, self.tail, self.expressions)
            function.lines.update(places.lines_of(code))
            if _HAS_MONITORING:
                # Its lines were switched off in its earlier calls.
                vars(sys)["monitoring"].restart_events()
        node = Node(call, parent)
        node.is_detailed = is_detailed
        parent.add(node)
        self.open[id(frame)] = node, True
        if not self.is_holding:
            self.hold()

    def call_of(self, frame: FrameType) -> Call | None:
        node, is_own = self.open.get(id(frame), (self.top, False))
        return node.call if is_own else None

    def line(self, frame: FrameType, line: int) -> None:
        call = self.call_of(frame)
        if call and call.lines:
            call.lines.advance(frame, line)

    def suspend(self, frame: FrameType, value: object) -> None:
        call = self.call_of(frame)
        if call:
            call.suspend(frame, value)

    def end(self, frame: FrameType, value: object, error: str | None) -> None:
        if id(frame) not in self.open:
            return
        node, is_own = self.open.pop(id(frame))
        call = node.call
        if call is None or not is_own:
            return
        call.record_end(frame, value if node.is_detailed else None, error)
        if not node.is_detailed:
            call.result = _freeze_briefly(value)
        call.has_ended = True
        if call.is_asked_for:
            self.functions[id(frame.f_code)].lines.clear()
            self.send()

    def crash(self, error: BaseException) -> None:
        test = reporting.reporter.current
        # A thread's crash does not end the program, and a file that does not load is no test.
        if self.asked_number or test is None or self.is_done:
            return
        if test != self.test:
            self.begin(test)
        self.send()

    def send(self) -> None:
        self.flush()
        self.is_done = True

    def held(self) -> list[object]:
        if self.is_done:
            return []
        messages: list[object] = []
        for node in _walk(self.top, _choose(self.top, self.head)):
            if node.call:
                messages += _messages(node.call, node.inside)
        if self.unfollowed:
            names = ", ".join(self.unfollowed[:5]) + (", …" if self.unfollowed[5:] else "")
            limit = f"after {MAX_CALLS} calls, those of {names} were neither listed nor counted"
            messages.append({"gap": f"{limit}; give one as `function` to see its last calls"})
        return messages


def _messages(call: Call, inside: int) -> list[object]:
    """All of a call, however much of it has been sent."""
    call.is_enter_sent = call.is_leave_sent = False
    if call.lines:
        call.lines.sent = 0
    messages: list[Any] = call.unsent()
    messages[0]["enter"]["inside"] = inside
    return messages


def _choose(top: Node, count: int) -> set[Node]:
    """The calls nearest the top. One that came last, raised or did most work counts as nearer."""
    chosen: set[Node] = set()
    pending: list[tuple[int, int, Node]] = [(0, 0, top)]
    while pending and len(chosen) <= count:
        distance, _, node = heappop(pending)
        chosen.add(node)
        children = node.children()
        for child in children:
            if child.call:
                is_main = 2 * child.inside > node.inside
                is_telling = is_main or child is children[-1] or child.call.has_raised()
                heappush(pending, (distance + 2 - is_telling, -child.call.number, child))
    return chosen


def _walk(top: Node, chosen: set[Node]) -> Iterator[Node]:
    pending = [top]
    while pending:
        node = pending.pop()
        yield node
        pending += [child for child in reversed(node.children()) if child in chosen]


def _parameter_count(code: CodeType) -> int:
    starred = bool(code.co_flags & 0x04) + bool(code.co_flags & 0x08)
    return code.co_argcount + code.co_kwonlyargcount + starred


def _freeze_briefly(value: object) -> object:
    name = type(value).__name__
    return (name, f"<{name}>", None) if is_composite(type(value)) else freeze(value)
