"""Takes a close look at a failing test: one call of a few functions, and what happened on the way."""

from __future__ import annotations

import casebook_places as places
import casebook_scenes as scenes
from casebook_calls import Call
from casebook_coverage import Coverage, as_text
from casebook_events import Interest
from casebook_lines import Steps
from casebook_passing import parameters
from casebook_values import freeze, is_composite, is_shown_whole, thaw

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import CodeType, FrameType
    from typing import Any

    from casebook_channel import Channel
    from casebook_coverage import Function
    from casebook_scenes import Message

# Past this many lines of a function, only its last few calls are recorded, and those as far again.
MAX_STORY_STEPS = 2_000
LAST_CALLS = 5
# Past this many calls in a test, results and exceptions are seen only in those that have a story.
MAX_CLOSE_CALLS = 50_000
MAX_PLACES = 100
MAX_PIECE_CHARS = 200

_IS_FUNCTION = 0x01
_CONTROL_FLOW = (StopIteration, StopAsyncIteration, GeneratorExit)
_LOGGING = "logging/__init__.py"


class Story:
    """The calls of one function, and the best of them so far."""

    def __init__(self, watch: Any) -> None:
        self.key_line, self.expected_calls = watch["key_line"], watch["calls"]
        self.calls = self.steps = 0
        self.best: tuple[tuple[bool, bool], Call] | None = None


class Open:
    """A call that has not ended."""

    __slots__ = ("arguments", "call", "caught", "has_inner_piece", "last_result")

    def __init__(self, arguments: list[object]) -> None:
        # Those that are text or numbers.
        self.arguments = arguments
        self.call: Call | None = None
        # The id, the line and the words of an exception that it may have caught.
        self.caught: tuple[int, int, str] | None = None
        self.has_inner_piece = False
        # The line, the function and the frozen result of the last call that it made.
        self.last_result: tuple[int, CodeType, Any] | None = None


class Stories(Coverage):
    """Tells all that when the first test fails."""

    wants_throws = True

    def __init__(self, channel: Channel, watch: Any) -> None:
        self.asked, self.sides = watch["coverage"]["stories"], watch["coverage"]["compared"]
        self.head, self.tail = watch["head"], watch["tail"]
        self.watches: dict[int, Any] = {}
        self.has_told = False
        super().__init__(channel, watch)

    def begin(self, test: str | None) -> None:
        super().begin(test)
        self.stories: dict[int, Story] = {}
        self.open: dict[int, Open] = {}
        self.close_calls = 0
        self.swallowed: dict[tuple[str, int], Message] = {}
        self.logs: dict[tuple[str, int], Message] = {}
        self.last_record: tuple[int, object] | None = None

    def interest(self, code: CodeType) -> Interest | None:
        if code.co_name == "getMessage" and code.co_filename.endswith(_LOGGING):
            return Interest((), starts=False, ends=True)
        interest = super().interest(code)
        if interest is None or id(code) not in self.users:
            return interest
        for story in self.asked:
            if code.co_firstlineno == story["first_line"] and code.co_flags & _IS_FUNCTION:
                if code.co_name[0] != "<" and places.is_in(code, story["file"]):
                    self.watches[id(code)] = story
        # Which lines run is known from the run before.
        return Interest(None if id(code) in self.watches else (), starts=True, ends=True)

    def wants_all_events(self, code: CodeType) -> bool:
        return self.close_calls < MAX_CLOSE_CALLS or id(code) in self.watches

    def shortcut(self, function: Function) -> Callable[[bool], Any]:
        return lambda _: None

    def start(self, frame: FrameType) -> bool:
        self.open.pop(id(frame), None)
        code = frame.f_code
        if not super().start(frame) or self.has_told:
            return False
        if not self.wants_all_events(code):
            return False
        self.close_calls += 1
        own = frame.f_locals if self.sides and code.co_flags & _IS_FUNCTION else {}
        given = [own.get(name) for name in parameters(code)] if own else []
        opened = self.open[id(frame)] = Open(
            [one for one in given if type(one) in (str, int, float)]
        )
        if id(code) in self.watches:
            story = self.stories.setdefault(id(code), Story(self.watches[id(code)]))
            story.calls += 1
            if story.calls == story.expected_calls - LAST_CALLS:
                story.steps = 0
            if story.steps < MAX_STORY_STEPS:
                arguments = scenes.snapshot(frame)
                opened.call = Call(places.qualified_name(code), code.co_filename, 0, arguments)
                opened.call.lines = Steps(frame, arguments, self.head, self.tail)
        return opened.call is not None

    def line(self, frame: FrameType, line: int) -> None:
        super().line(frame, line)
        opened = self.open.get(id(frame))
        call = opened and opened.call
        if opened and call and call.lines:
            story = self.stories[id(frame.f_code)]
            story.steps += 1
            call.lines.advance(frame, line)
            if call.lines.steps > 2 * MAX_STORY_STEPS:
                # Its first lines would pass for the whole of it.
                call.lines, frame.f_trace_lines = None, False

    def suspend(self, frame: FrameType, value: object) -> None:
        opened = self.open.get(id(frame))
        if opened and opened.call:
            opened.call.suspend(frame, value)

    def throw(self, frame: FrameType, error: BaseException) -> None:
        opened, function = self.open.get(id(frame)), self.functions.get(id(frame.f_code))
        # What a test catches, it expects.
        if opened and function and not (self.test and function.is_entry):
            if opened.caught and opened.caught[0] not in (id(error), id(error.__context__)):
                self.swallow(frame.f_code, opened)
            is_fault = not isinstance(error, _CONTROL_FLOW)
            opened.caught = (
                (id(error), frame.f_lineno, scenes.describe(error)) if is_fault else None
            )

    def swallow(self, code: CodeType, opened: Open) -> None:
        if opened.caught:
            _count(self.swallowed, code.co_filename, *opened.caught[1:])

    def end(self, frame: FrameType, value: object, error: str | None) -> None:
        code = frame.f_code
        if id(code) not in self.users:
            return self.log(frame.f_locals.get("self"), value)
        opened = self.open.get(id(frame))
        if opened is None:
            return None
        # The caller of a call that should have raised is wanted at the failure.
        if error is None or opened.last_result is None:
            del self.open[id(frame)]
        is_maker = error is None and self.note_result(frame, opened, value)
        call = opened.call
        if call:
            call.record_end(frame, value, error)
            call.has_ended, story = True, self.stories[id(code)]
            worth = is_maker, bool(call.lines and story.key_line in call.lines.ran)
            if (
                story.best is None
                or worth > story.best[0]
                or (worth == story.best[0] and not is_maker)
            ):
                story.best = worth, call
        return None

    def note_result(self, frame: FrameType, opened: Open, value: object) -> bool:
        """Returns whether the call was the first to return a piece of the wrong value."""
        code, caller = frame.f_code, frame.f_back
        self.swallow(code, opened)
        while caller and id(caller) not in self.open:
            caller = caller.f_back
        piece = self.piece(value)
        if caller:
            outer = self.open[id(caller)]
            outer.has_inner_piece |= opened.has_inner_piece or piece is not None
            function = self.functions.get(id(caller.f_code))
            if (
                function
                and (function.is_entry or function.is_called_directly)
                and code.co_name[0] != "<"
            ):
                result = frame.f_locals.get("self") if code.co_name == "__init__" else value
                outer.last_result = caller.f_lineno, code, freeze(result)
        if piece is None or opened.has_inner_piece:
            return False
        function = self.functions.get(id(code))
        if function is None or any(piece in as_text(one) for one in opened.arguments):
            return False
        function.made = function.made or piece[:MAX_PIECE_CHARS]
        return True

    def piece(self, value: object) -> str | None:
        """`value` as text, if just one side of the comparison has it."""
        kind = type(value)
        if not self.sides or value is None or kind is bool:
            return None
        is_small = (kind is list or kind is tuple or kind is dict) and len(value) <= 20  # type: ignore[arg-type]
        if is_composite(kind) and not is_small and not is_shown_whole(value):
            return None
        text = as_text(value).strip()
        is_number = kind is int or kind is float
        having = [side for side in self.sides if (text == side if is_number else text in side)]
        return text if text and len(having) == 1 else None

    def log(self, record: Any, text: object) -> None:
        fields = getattr(record, "__dict__", {})
        # Each handler asks for the text anew.
        key = id(record), fields.get("created")
        if type(text) is str and key != self.last_record and not self.is_explaining:
            self.last_record = key
            info = fields.get("exc_info")
            error = info[1] if type(info) is tuple and len(info) == 3 else None
            cause = f" ({scenes.describe(error)})" if isinstance(error, BaseException) else ""
            words = f"{fields.get('levelname')} {text[: scenes.MAX_MESSAGE_CHARS]}{cause}"
            _count(self.logs, str(fields.get("pathname")), int(fields.get("lineno") or 0), words)

    def tell(self, covered: Message, error: BaseException) -> None:
        covered["swallowed"] = list(self.swallowed.values())
        covered["logs"] = list(self.logs.values())
        covered["returned"] = self.returned(error)
        super().tell(covered, error)
        best = (
            []
            if self.has_told
            else [story.best[1] for story in self.stories.values() if story.best]
        )
        self.has_told = True
        for number, call in enumerate(best, 1):
            call.number, call.is_wanted = number, True
            self.channel.send(*call.unsent())

    def returned(self, error: BaseException) -> str | None:
        """The last result in the block that pytest or unittest expected to raise."""
        trace, last, is_expecting = error.__traceback__, None, False
        while trace:
            code = trace.tb_frame.f_code
            if id(code) in self.users:
                last, is_expecting = trace, False
            is_expecting |= code.co_name == "__exit__" and id(code) not in self.users
            trace = trace.tb_next
        opened = self.open.get(id(last.tb_frame)) if last and is_expecting else None
        if not (last and opened and opened.last_result and opened.last_result[0] >= last.tb_lineno):
            return None
        _, code, result = opened.last_result
        return (
            f"{places.qualified_name(code).removesuffix('.__init__')}(…) returned {thaw(result)[0]}"
        )


def _count(asides: dict[tuple[str, int], Message], file: str, line: int, text: str) -> None:
    """Keeps them in the order in which each last happened."""
    count = asides.pop((file, line), {"count": 0})["count"] + 1
    asides[file, line] = {"file": file, "line": line, "text": text, "count": count}
    if len(asides) > MAX_PLACES:
        del asides[next(iter(asides))]
