"""Records the statements that one call runs, each with what it changed."""

from __future__ import annotations

from _collections import deque

import casebook_flow as flow
import casebook_scenes as scenes
import casebook_statements as statements
from casebook_paths import Paths, Scope
from casebook_values import freeze, thaw
from casebook_writes import Before, Writes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from types import FrameType
    from typing import Any

    from casebook_scenes import Expression, Message, Snapshot
    from casebook_statements import Statement

# Later in a call, only the attributes and items that a statement assigns are compared.
THOROUGH_STEPS = 2_000

_IS_FUNCTION = 0x01
_RECEIVERS = ("self", "cls")
# Such a variable is worth showing whole when it changes under another name.
_CONTAINERS = frozenset(map(id, (list, dict, set)))

# By the id of a statement, which lives as long as the process.
_paths: dict[int, Paths] = {}


class Step:
    """One run of a statement."""

    def __init__(self, number: int, lines: range, visit: int, values: Snapshot) -> None:
        self.number, self.lines, self.visit = number, lines, visit
        self.before = self.after = values
        # What it wrote inside objects, and the variables whose change that explains.
        self.written: Snapshot = {}
        self.explained: set[str] = set()
        # It is not a start, but Python's return to a statement, as at the end of a `with`.
        self.is_revisit = False

    def changes(self) -> list[Message]:
        old = self.before
        changed = {
            name: value
            for name, value in self.after.items()
            if name not in self.explained
            and (name not in old or (value is not old[name] and thaw(value) != thaw(old[name])))
        }
        return scenes.variables({**changed, **self.written})

    def message(self, call: int) -> Message:
        place = {"line": self.lines[0], "last_line": self.lines[-1], "visit": self.visit}
        return {"line": {"call": call, "step": self.number, **place, "changes": self.changes()}}


class Steps:
    """The first and last statements of a call. Another thread may ask for them at any time."""

    def __init__(
        self,
        frame: FrameType,
        values: Snapshot,
        head: int,
        tail: int,
        expressions: Sequence[Expression] = (),
    ) -> None:
        code = frame.f_code
        self.file = code.co_filename
        self.names = {*code.co_varnames, *code.co_cellvars, *code.co_freevars}
        first = code.co_varnames[0] if code.co_argcount else None
        self.receiver = first if first in _RECEIVERS else None
        self.expressions = expressions
        self.head = head
        self.first: list[Step] = []
        self.last: deque[Step] = deque(maxlen=tail)
        # How often each statement has started, by its first line.
        self.visits: dict[int, int] = {}
        # Every line that has run, also inside a statement.
        self.ran: set[int] = set()
        self.steps = self.sent = 0
        self.values = values
        self.identities: dict[str, int] = {}
        self.running: Step | None = None
        self.before: Before | None = None
        self.yielded: Snapshot = {}

    def advance(self, frame: FrameType, line: int) -> None:
        """`line` is about to run, or with zero the call is over."""
        self.ran.add(line)
        statement = statements.around(self.file, line)
        lines = statement.lines if statement else range(line, line + 1)
        is_revisit = bool(
            statement
            and lines[0] in self.visits
            and not statement.is_plain
            and not flow.is_starting(statement, frame)
        )
        if is_revisit and self.running and self.running.lines == lines:
            return
        own = frame.f_locals
        is_function = frame.f_code.co_flags & _IS_FUNCTION
        scope = Scope({**own} if is_function else frame.f_globals, frame.f_globals, self.names)
        values = scenes.snapshot(frame)
        if self.expressions:
            values.update(evaluated(frame, self.expressions))
        self.end_step(scope, values)
        self.values = values
        if line:
            visit = self.visits[lines[0]] = self.visits.get(lines[0], 0) + (not is_revisit)
            step = Step(self.steps + 1, lines, visit, values)
            step.is_revisit = is_revisit
            self.running = step
            self.look_before(statement, scope)

    def look_before(self, statement: Statement | None, scope: Scope) -> None:
        if statement is None:
            return
        try:
            named = _paths.get(id(statement)) or _paths.setdefault(id(statement), Paths(statement))
            if named.may_write_inside(scope):
                self.before = Before(named, scope, self.receiver, self.steps < THOROUGH_STEPS)
                self.identities = dict(zip(scope.own, map(id, scope.own.values())))
        except RuntimeError as error:
            _unless_raced(error)

    def end_step(self, scope: Scope, values: Snapshot) -> None:
        step, before = self.running, self.before
        self.running = self.before = None
        if step is None:
            return
        try:
            writes = Writes(before, scope) if before else None
        except RuntimeError as error:
            _unless_raced(error)
            writes = None
        if before and writes and writes.found:
            step.written = writes.found
            step.explained = {
                name
                for name, value in list(scope.own.items())
                if self.identities.get(name) == id(value)
                and (
                    name in writes.roots
                    or (before.is_thorough and id(type(value)) not in _CONTAINERS)
                )
            } - {one.text for one in self.expressions}
        if self.yielded:
            step.written, self.yielded = {**step.written, **self.yielded}, {}
        step.after = values
        if not step.is_revisit or step.changes():
            self.steps = step.number
            (self.first if step.number <= self.head else self.last).append(step)

    def unsent(self, call: int) -> list[object]:
        """The statement that is running is sent as it stands, and again when it is over."""
        running = self.running
        steps = [one for one in (*self.first[self.sent :], *self.last) if one.number > self.sent]
        self.sent = steps[-1].number if steps else self.sent
        messages: list[object] = [step.message(call) for step in steps]
        if running and running.number > self.sent and not running.is_revisit:
            message = running.message(call)
            message["line"]["changes"] = scenes.variables(self.yielded)
            messages.append(message)
        return messages


def evaluated(frame: FrameType, expressions: Sequence[Expression]) -> Snapshot:
    values: dict[str, Any] = {one.text: one.evaluate(frame) for one in expressions}
    return {
        text: value if type(value) is scenes.Failure else freeze(value)
        for text, value in values.items()
    }


def _unless_raced(error: RuntimeError) -> None:
    """Another thread may change a container while it is read. That step then shows less."""
    if type(error) is RecursionError:
        raise error
