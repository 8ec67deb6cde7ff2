"""Watches which lines each test runs, and the last call of a few functions before a failure."""

from __future__ import annotations

import casebook_places as places
import casebook_reporting as reporting
import casebook_scenes as scenes
from casebook_calls import Call, Lines
from casebook_events import Interest, Watcher
from casebook_values import children, freeze

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType, FrameType
    from typing import Any

    from casebook_channel import Channel
    from casebook_scenes import Message, Snapshot

# Past this many lines in one test, only the calls of its functions are noted.
MAX_LINES = 2_000_000
# Past this many lines with their values, the calls that have been kept stay.
MAX_STORY_STEPS = 3_000
MAX_FRAMES = 200
MAX_FIELDS = 50

_IS_FUNCTION = 0x01
_WHOLE_OBJECTS = scenes.MODULE_NAMES | {"self"}
# What these call only words a failure that has happened.
_EXPLAINERS = ("_io/saferepr.py", "assertion/util.py", "_code/code.py", "unittest/util.py")


class Function:
    """What one test has run of one function."""

    def __init__(self, code: CodeType, is_entry: bool) -> None:
        self.code = code
        self.is_entry = is_entry
        # The step of the test in which each line first ran.
        self.lines: dict[int, int] = {}
        # The steps in which it was called.
        self.steps: list[int] = []
        self.is_called_directly = False


class Coverage(Watcher):
    """A step is a line of a function that the runner has called, such as the test itself."""

    def __init__(self, channel: Channel, watch: Any) -> None:
        self.stories = watch["coverage"]["stories"]
        self.head, self.tail = watch["head"], watch["tail"]
        # The line that matters most in each function whose story is wanted, by the id of its code.
        self.key_lines: dict[int, int] = {}
        self.users: set[int] = set()
        super().__init__(channel)

    def start_over(self) -> None:
        super().start_over()
        self.calls = self.story_steps = 0
        self.has_told = False
        self.begin(None)

    def begin(self, test: str | None) -> None:
        self.test = test
        self.functions: dict[int, Function] = {}
        self.step = self.line_count = 0
        # The last step of each function that the runner has called.
        self.last_steps: dict[int, int] = {}
        self.is_sent = self.is_explaining = False
        self.open: dict[int, Call] = {}
        # The best call so far of each story, and whether it ran the line that matters.
        self.kept: dict[int, tuple[Call, bool]] = {}

    def interest(self, code: CodeType) -> Interest | None:
        if not scenes.is_users(code.co_filename):
            return None
        self.users.add(id(code))
        for story in self.stories:
            if code.co_firstlineno == story["first_line"] and code.co_flags & _IS_FUNCTION:
                if code.co_name[0] != "<" and places.is_in(code, story["file"]):
                    self.key_lines[id(code)] = story["key_line"]
        return Interest(None, starts=True, ends=id(code) in self.key_lines)

    def start(self, frame: FrameType) -> bool:
        if reporting.reporter.current != self.test:
            self.flush()
            self.begin(reporting.reporter.current)
        code = frame.f_code
        function = self.functions.get(id(code))
        caller = frame.f_back
        while caller and id(caller.f_code) not in self.users:
            self.is_explaining |= caller.f_code.co_filename.endswith(_EXPLAINERS)
            caller = caller.f_back
        if self.is_explaining:
            return False
        if function is None or function.steps[-1] != self.step:
            if function is None:
                function = self.functions[id(code)] = Function(code, is_entry=caller is None)
            outer = self.functions.get(id(caller.f_code)) if caller else None
            function.is_called_directly |= bool(outer and outer.is_entry)
            function.steps.append(self.step)
        if id(code) in self.key_lines and self.story_steps < MAX_STORY_STEPS:
            arguments = scenes.snapshot(frame)
            call = Call(places.qualified_name(code), code.co_filename, 0, arguments)
            call.lines = Lines(_with_fields(frame), self.head, self.tail)
            self.open[id(frame)] = call
        return self.line_count < MAX_LINES

    def line(self, frame: FrameType, line: int) -> None:
        function = self.functions.get(id(frame.f_code))
        if function is None or (self.is_explaining and not function.is_entry):
            return
        self.line_count += 1
        if function.is_entry:
            self.is_explaining = False
            self.step = self.last_steps[id(function.code)] = self.step + 1
        if line not in function.lines:
            function.lines[line] = self.step
        call = self.open.get(id(frame)) if self.open else None
        if call and call.lines:
            self.story_steps += 1
            is_recorded = self.story_steps < 2 * MAX_STORY_STEPS
            call.lines.advance(line, _with_fields(frame) if is_recorded else {})

    def suspend(self, frame: FrameType, value: object) -> None:
        call = self.open.get(id(frame))
        if call:
            call.suspend(frame, value)

    def end(self, frame: FrameType, value: object, error: str | None) -> None:
        call = self.open.pop(id(frame), None)
        if call is None or call.lines is None:
            return
        call.has_ended, call.result, call.error = True, freeze(value), error
        call.lines.advance(0, _with_fields(frame))
        key = id(frame.f_code)
        ran_key_line = self.key_lines[key] in call.lines.visits
        if ran_key_line or not self.kept.get(key, (call, False))[1]:
            self.kept[key] = call, ran_key_line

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
        self.channel.send(self.covered(scene, last_step))
        if self.has_told:
            return
        self.has_told = True
        for call, _ in self.kept.values():
            call.number = self.calls = self.calls + 1
            call.is_wanted = True
            self.channel.send(*call.unsent())

    def held(self) -> list[object]:
        if self.is_sent or self.test is None:
            return []
        return [self.covered(None, self.step)]

    def covered(self, failure: Message | None, last_step: int) -> Message:
        self.is_sent = True
        functions = []
        for function in list(self.functions.values()):
            code = function.code
            is_named = code.co_flags & _IS_FUNCTION and code.co_name[0] != "<"
            steps = [step for step in function.steps if step <= last_step]
            if not steps or not (is_named or (code.co_name == "<module>" and function.is_entry)):
                continue
            lines = [[line, step] for line, step in function.lines.items() if step <= last_step]
            ran: Message = {"file": code.co_filename, "lines": lines}
            if failure:
                ran["function"] = places.qualified_name(code)
                ran["first_line"] = code.co_firstlineno
                ran["code_lines"] = sorted(places.lines_of(code))
                ran["last_step"] = steps[-1]
                ran["is_entry"] = function.is_entry
                ran["is_called_directly"] = function.is_called_directly
            functions.append(ran)
        return {"covered": {"test": self.test, "failure": failure, "functions": functions}}


def _with_fields(frame: FrameType) -> Snapshot:
    """The fields of `self` stand in for it, so that a line shows which one it has written."""
    values = scenes.snapshot(frame, _WHOLE_OBJECTS)
    if "self" in frame.f_locals:
        for name, value in children(frame.f_locals["self"])[0][:MAX_FIELDS]:
            if name.isidentifier():
                values[f"self.{name}"] = freeze(value)
    return values
