"""Follows values through the user's code, statement by statement, within limits."""

from __future__ import annotations

import _ast

import casebook_provenance as provenance
import casebook_scenes as scenes
import casebook_shapes as shapes
from casebook_assigning import Assigning
from casebook_events import Interest, Watcher
from casebook_passing import Passing, parameters
from casebook_paths import NOWHERE
from casebook_provenance import Write, is_shared
from casebook_reading import Variables

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType, FrameType

    from casebook_provenance import Contents, Key
    from casebook_shapes import Shape

# Once this many statements have been followed, one that has run `MAX_RUNS` times no longer is.
BUSY_STATEMENTS = 20_000
MAX_RUNS = 1_000
# Past this many, none is. It is still known which one last wrote a variable.
MAX_STATEMENTS = 150_000
# Past this many lines, not even that.
MAX_LINES = 3_000_000
MAX_HANDED_OUT = 1_000

TOO_OFTEN = "that statement ran too often to be followed"
FROM_LIBRARY = "it came from code that is not the project's"

_COMPUTED = "computed"
_IS_FUNCTION = 0x01
_CAN_AWAIT = 0x80 | 0x200
_ENDS_ITERATION = (StopIteration, StopAsyncIteration)


class Activation:
    """One call of the user's code."""

    __slots__ = ("call", "returning", "running", "shape", "variables")

    def __init__(self, variables: Variables) -> None:
        self.variables = variables
        # The statement that is running, and what it has read if it is followed.
        self.shape: Shape | None = None
        self.running: Assigning | None = None
        # A `finally` may run between a `return` and the end of the call.
        self.returning: tuple[Shape, Assigning | None] | None = None
        # The node that made this call, where that is known.
        self.call: object = None


class Following(Watcher):
    """Keeps the write behind every variable, attribute and item. A subclass asks the question."""

    wants_throws = True

    def start_over(self) -> None:
        super().start_over()
        self.activations: dict[int, Activation] = {}
        self.closures: dict[tuple[str, str], Contents] = {}
        self.unfollowed: dict[Key, Write] = {}
        self.blurs: dict[tuple[int, int], Write] = {}
        # What was returned to library code, such as a fixture's value: by id, and by function name.
        self.handed_out: dict[object, Write] = {}
        self.statements = self.lines = 0

    def made(self, write: Write, value: object, inputs: list[Write]) -> None:
        """A statement has made `value` from `inputs`."""

    def starting(self, frame: FrameType, activation: Activation, shape: Shape) -> None:
        """A statement is about to run."""

    def interest(self, code: CodeType) -> Interest | None:
        # A lambda or a comprehension is part of the statement that runs it.
        is_whole = code.co_name[0] != "<" or code.co_name == "<module>"
        is_followed = is_whole and scenes.is_users(code.co_filename)
        return Interest(None, starts=True, ends=True) if is_followed else None

    def caller_of(self, frame: FrameType) -> tuple[Activation | None, bool]:
        """The nearest call of the user's below `frame`, and whether nothing else is between."""
        caller, is_direct = frame.f_back, True
        while caller and id(caller) not in self.activations:
            is_direct &= caller.f_code.co_name.endswith(("comp>", "genexpr>"))
            caller = caller.f_back
        return self.activations.get(id(caller)), is_direct

    def start(self, frame: FrameType) -> bool:
        if self.lines > MAX_LINES:
            return False
        code = frame.f_code
        self.activations.pop(id(frame), None)
        caller, is_direct = self.caller_of(frame)
        activation = self.activations[id(frame)] = Activation(Variables(frame, self.closures))
        if caller and caller.shape and not caller.running:
            blur = self.blur(caller.variables.code, caller.shape, "passed")
            activation.variables.own.update(dict.fromkeys(parameters(code), blur))
        elif code.co_flags & _IS_FUNCTION:
            own, running = frame.f_locals, caller and caller.running
            passing = running and Passing(code, own, running, is_direct)
            if running and passing and passing.call is not None:
                activation.call = passing.call
                running.entered.add(id(passing.call))
            for name in filter(own.__contains__, parameters(code)):
                write = passing and passing.explain(name, own[name])
                activation.variables.put(name, write or self.came_in(code, name, own[name]))
        return True

    def came_in(self, code: CodeType, name: str, value: object) -> Write:
        known = provenance.contents_of(value)
        write = self.handed_out.get(name if is_shared(value) else id(value)) or (
            known and known.maker
        )
        if write and write.is_of(value):
            return Write(code, code.co_firstlineno, f"received as {name}", value, write)
        write = Write(code, code.co_firstlineno, "received", value, None)
        write.name, write.gap = name, FROM_LIBRARY
        self.made(write, value, [])
        return write

    def line(self, frame: FrameType, line: int) -> None:
        self.lines += 1
        if self.lines > MAX_LINES:
            self.pass_by(frame, line)
            return
        activation = self.activations.get(id(frame))
        if activation is None or (activation.shape and line in activation.shape.lines):
            return
        before = activation.shape
        self.finish(frame, activation, line)
        shape = shapes.shape_at(frame.f_code, line)
        is_leaving = shape and before and before.lines[0] in shape.block
        if shape is None or (is_leaving and isinstance(shape.statements[0], shapes.WITHS)):
            return
        activation.shape = shape
        self.starting(frame, activation, shape)
        shape.runs += 1
        is_hot = self.statements > BUSY_STATEMENTS and shape.runs > MAX_RUNS
        if not is_hot and self.statements < MAX_STATEMENTS:
            self.statements += 1
            running = Assigning(shape, activation.variables, self.made, self.unfollowed)
            running.start(frame)
            activation.running = running
        if shape.result:
            activation.returning = shape, activation.running

    def pass_by(self, frame: FrameType, line: int) -> None:
        """A line is about to run, and nothing is followed any more."""
        self.activations.clear()
        frame.f_trace_lines = False

    def finish(self, frame: FrameType, activation: Activation, next_line: int) -> None:
        shape, running = activation.shape, activation.running
        activation.shape = activation.running = None
        if running:
            running.finish(frame, next_line)
        elif shape and (shape.names or shape.links):
            blur = self.blur(frame.f_code, shape, _COMPUTED if shape.is_computation else "written")
            for name in shape.names:
                activation.variables.put(name, blur)
            for link in shape.links:
                self.unfollowed[getattr(link, "attr", ())] = blur
            self.skipped(frame, shape, blur)

    def skipped(self, frame: FrameType, shape: Shape, blur: Write) -> None:
        """A statement that is no longer followed has run."""

    def blur(self, code: CodeType, shape: Shape, how: str) -> Write:
        """Stands for whatever a statement that is not followed wrote."""
        write = self.blurs.get((id(shape), id(how)))
        if write is None:
            write = self.blurs[id(shape), id(how)] = Write(code, shape.lines[0], how, None, None)
            write.identity, write.gap = id(NOWHERE), None if how is _COMPUTED else TOO_OFTEN
        return write

    def throw(self, frame: FrameType, error: BaseException) -> None:
        activation = self.activations.get(id(frame))
        if activation and activation.shape:
            is_assigning = isinstance(activation.shape.statements[0], _ast.Assign)
            is_waiting = frame.f_code.co_flags & _CAN_AWAIT or activation.shape.yields
            if not isinstance(error, _ENDS_ITERATION) or (is_assigning and not is_waiting):
                # It has written nothing.
                activation.shape = activation.running = None

    def suspend(self, frame: FrameType, value: object) -> None:
        activation = self.activations.get(id(frame))
        shape, running = (activation.shape, activation.running) if activation else (None, None)
        if shape and shape.yields:
            node = shape.yields[0]
            if running and isinstance(node, _ast.YieldFrom):
                write = running.giver(node.value, "taken")(value)
            else:
                write = self.result(frame, shape, running, node.value, value)
            self.hand_back(
                frame, None, Write(frame.f_code, node.lineno, "yielded", value, write), value
            )

    def end(self, frame: FrameType, value: object, error: str | None) -> None:
        activation = self.activations.get(id(frame))
        if activation is None:
            return
        code, last = frame.f_code, activation.shape
        if error is None:
            shape, running = activation.returning or (last, None)
            is_returned = bool(shape and shape.result and (shape.is_certain or value is not None))
            node = shape.result.value if shape and shape.result and is_returned else None
            write = self.result(frame, shape, running, node, value) if shape else None
            self.finish(frame, activation, 0)
        del self.activations[id(frame)]
        caller = self.caller_of(frame)[0]
        if not code.co_flags & _IS_FUNCTION:
            if caller and caller.running and code.co_name != "<module>":
                caller.running.body = activation.variables.own
        elif error is None and write and code.co_name != "__init__":
            lines = shape.lines if shape else range(write.line, write.line + 1)
            is_own = write.code is code and write.parent is None and write.line in lines
            line = lines[0]
            link = write if is_own else Write(code, line, "returned", value, write)
            self.hand_back(frame, activation.call, link, value)

    def result(
        self, frame: FrameType, shape: Shape, running: Assigning | None, node: object, value: object
    ) -> Write:
        if running and node:
            return running.explain(node, value)
        how = "returned" if node else "returned, for want of a value,"
        write = Write(frame.f_code, shape.lines[0], how, value, None)
        write.gap = TOO_OFTEN if node else None
        self.made(write, value, [])
        return write

    def hand_back(self, frame: FrameType, call: object, write: Write, value: object) -> None:
        caller, is_direct = self.caller_of(frame)
        if caller and caller.running:
            caller.running.results.append((frame.f_code, write))
            if call is not None:
                caller.running.known[id(call)] = write
        if not (caller and is_direct):
            if len(self.handed_out) >= MAX_HANDED_OUT:
                self.handed_out.clear()
            self.handed_out[frame.f_code.co_name] = self.handed_out[id(value)] = write
