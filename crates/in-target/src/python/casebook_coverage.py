"""Watches which lines each test runs."""

from __future__ import annotations

import casebook_places as places
import casebook_reporting as reporting
import casebook_scenes as scenes
from casebook_channel import Encoded
from casebook_events import CAN_SUSPEND, Interest, Watcher
from casebook_values import full_text

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import CodeType, FrameType
    from typing import Any

    from casebook_channel import Channel
    from casebook_scenes import Message

MAX_FRAMES = 200
MAX_SIDE_CHARS = 20_000

_IS_FUNCTION = 0x01
# What these call only words a failure that has happened.
_EXPLAINERS = ("_io/saferepr.py", "assertion/util.py", "_code/code.py", "unittest/util.py")
_PYTEST_COMPARER = "_pytest/assertion/rewrite.py", "_call_reprcompare"
_UNITTEST_SIDES = (("first", "second"), ("member", "container"), ("seq1", "seq2"))


class Function:
    """What one test has run of one function."""

    def __init__(self, code: CodeType, is_entry: bool) -> None:
        self.code = code
        self.is_entry = is_entry
        is_named = bool(code.co_flags & _IS_FUNCTION) and code.co_name[0] != "<"
        self.is_ranked = is_named or (code.co_name == "<module>" and is_entry)
        # The step of the test in which each line first ran.
        self.lines: dict[int, int] = {}
        # The first step in which it was called, and the latest few.
        self.steps: list[int] = []
        self.calls = 0
        self.is_called_directly = False
        self.made: str | None = None
        self.shortcut: Callable[[bool], Any] | None = None


class Coverage(Watcher):
    """A step is a line of a function that the runner has called, such as the test itself."""

    skips_runner = True

    def __init__(self, channel: Channel, watch: Any) -> None:
        self.skips_loading = watch["coverage"]["skips_loading"]
        self.users: set[int] = set()
        # The lines that can run, by the id of their code.
        self.bodies: dict[int, set[int]] = {}
        super().__init__(channel)

    def start_over(self) -> None:
        super().start_over()
        self.begin(None)

    def begin(self, test: str | None) -> None:
        self.test = test
        self.functions: dict[int, Function] = {}
        self.shortcuts.clear()
        self.step = 0
        # The last step of each function that the runner has called.
        self.last_steps: dict[int, int] = {}
        self.is_sent = self.is_explaining = False
        # The sides of the last comparison that failed an `assert` under pytest.
        self.compared: list[str] = []

    def test_began(self) -> None:
        self.flush()
        self.begin(reporting.reporter.current)

    def interest(self, code: CodeType) -> Interest | None:
        if code.co_name == _PYTEST_COMPARER[1] and code.co_filename.endswith(_PYTEST_COMPARER[0]):
            return Interest((), starts=True, ends=False)
        if not scenes.is_users(code.co_filename):
            return None
        self.users.add(id(code))
        return Interest(None, starts=True, ends=False)

    def start(self, frame: FrameType) -> bool:
        if reporting.reporter.current != self.test:
            self.test_began()
        code = frame.f_code
        if id(code) not in self.users:
            sides = frame.f_locals.get("each_obj", ())
            self.compared = [as_text(side) for side in sides[:2]]
            self.explain()
            return False
        function = self.functions.get(id(code))
        if function is None or function.steps[-1] != self.step:
            function = self.enter(frame, function)
        if function is None or self.is_explaining:
            return False
        if not (function.is_entry or self.wants_all_events(code)):
            function.shortcut = function.shortcut or self.shortcut(function)
            self.shortcuts[id(code)] = function.shortcut
        function.calls += 1
        return True

    def enter(self, frame: FrameType, function: Function | None) -> Function | None:
        """For the first call of a function in a step."""
        caller = frame.f_back
        while caller and id(caller.f_code) not in self.users:
            if caller.f_code.co_filename.endswith(_EXPLAINERS):
                self.explain()
            caller = caller.f_back
        if self.is_explaining:
            return None
        if function is None:
            function = self.functions[id(frame.f_code)] = Function(frame.f_code, caller is None)
        outer = self.functions.get(id(caller.f_code)) if caller else None
        function.is_called_directly |= bool(outer and outer.is_entry)
        function.steps.append(self.step)
        # Teardown may call it again after the failure, but not without end.
        del function.steps[1:-100]
        return function

    def explain(self) -> None:
        self.is_explaining = True
        self.shortcuts.clear()

    def wants_all_events(self, code: CodeType) -> bool:
        return False

    def shortcut(self, function: Function) -> Callable[[bool], Any]:
        code, lines = function.code, function.lines
        if not function.is_ranked:
            return lambda _: None
        if id(code) not in self.bodies:
            own = places.lines_of(code)
            # The first line never runs, unless the body is on it.
            self.bodies[id(code)] = own - {code.co_firstlineno} or own
        unseen = self.bodies[id(code)] - lines.keys()

        def on_event(frame: FrameType, event: str, argument: object) -> None:
            if frame.f_lineno not in lines and event == "line":
                lines[frame.f_lineno] = self.step
                unseen.discard(frame.f_lineno)

        def on_call(is_new: bool) -> Any:
            function.calls += is_new
            # A generator without a trace function would be counted at each resumption.
            return on_event if unseen or code.co_flags & CAN_SUSPEND else None

        return on_call

    def line(self, frame: FrameType, line: int) -> None:
        function = self.functions.get(id(frame.f_code))
        if function is None or (self.is_explaining and not function.is_entry):
            return
        if function.is_entry:
            self.is_explaining = False
            self.shortcuts.clear()
            self.step = self.last_steps[id(function.code)] = self.step + 1
        if line not in function.lines:
            function.lines[line] = self.step

    def crash(self, error: BaseException) -> None:
        if self.is_sent or self.test != reporting.reporter.current:
            return
        scene = scenes.crash(reporting.first_leaf(error))
        scene.update(frames=scene["frames"][:MAX_FRAMES], locals=[])
        trace, last_step = error.__traceback__, self.step
        while trace and id(trace.tb_frame.f_code) not in self.last_steps:
            trace = trace.tb_next
        if trace:
            last_step = self.last_steps[id(trace.tb_frame.f_code)]
        covered = self.covered(scene, last_step)
        if isinstance(error, AssertionError):
            covered["compared"] = _unittest_sides(error) or self.compared
        self.tell(covered, error)

    def tell(self, covered: Message, error: BaseException) -> None:
        self.channel.send({"covered": covered})

    def held(self) -> list[object]:
        if self.is_sent or self.test is None:
            return []
        self.is_sent = True
        files: dict[str, set[int]] = {}
        for function in list(self.functions.values()):
            if function.is_ranked:
                files.setdefault(function.code.co_filename, set()).update(function.lines)
        functions = [
            {"file": file, "lines": Encoded([[line, 0] for line in lines])}
            for file, lines in files.items()
        ]
        return [{"covered": {"test": self.test, "functions": functions}}]

    def covered(self, failure: Message, last_step: int) -> Message:
        self.is_sent = True
        functions = []
        for function in list(self.functions.values()):
            code = function.code
            steps = [step for step in function.steps if step <= last_step]
            if not (steps and function.is_ranked):
                continue
            lines = [
                [line, step] for line, step in list(function.lines.items()) if step <= last_step
            ]
            ran = {
                "file": code.co_filename,
                "lines": Encoded(lines),
                "function": places.qualified_name(code),
                "first_line": code.co_firstlineno,
                "code_lines": Encoded(sorted(places.lines_of(code))),
                "last_step": steps[-1],
                "calls": function.calls,
                "made": function.made,
                "is_entry": function.is_entry,
                "is_called_directly": function.is_called_directly,
            }
            functions.append(ran)
        return {"test": self.test, "failure": failure, "functions": functions}


def as_text(value: object) -> str:
    if type(value) is bytes:
        return value[:MAX_SIDE_CHARS].decode("utf-8", "replace")
    return (value if type(value) is str else full_text(value))[:MAX_SIDE_CHARS]


def _unittest_sides(error: BaseException) -> list[str]:
    trace = error.__traceback__
    while trace:
        if "__unittest" in trace.tb_frame.f_globals:
            own = trace.tb_frame.f_locals
            for names in _UNITTEST_SIDES:
                if all(name in own for name in names):
                    return [as_text(own[name]) for name in names]
        trace = trace.tb_next
    return []
