"""Reads frames: their variables, expressions in them, and the stacks that they make."""

from __future__ import annotations

import os
import sys
from _thread import allocate_lock, get_ident, start_new_thread
from time import monotonic
from types import (
    BuiltinFunctionType,
    CodeType,
    CoroutineType,
    FunctionType,
    GeneratorType,
    MethodType,
)

from casebook_channel import Refusal
from casebook_values import final_message, freeze, message, thaw

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any

    # Frozen values by name.
    Snapshot = dict[str, Any]
    Message = dict[str, Any]
    # Innermost first, each with its line.
    Stack = list[tuple[FrameType, int]]

MAX_VARIABLES = 500
MAX_TEXT_CHARS = 4_000
MAX_FRAMES = 50_000
MAX_THREADS = 200
MAX_CAUSES = 3
MAX_MESSAGE_CHARS = 1_500
MAX_CAUSE_CHARS = 150

_IS_FUNCTION = 0x01
# To a copy of variables that only its frame holds: the frame, a variable and an argument.
_OWN_REFERENCES = 3

# How long a look waits for values. A `__repr__` that is asked for may want a lock.
LOOK_SECONDS = 0.5

_OUR_FOLDER = os.path.dirname(__file__) + os.sep
_LIBRARY_MARKS = ("/site-packages/", "/dist-packages/", "/lib/python3.", "/lib64/python3.")
FUNCTIONS = (FunctionType, MethodType, BuiltinFunctionType)
MODULE_NAMES = frozenset(
    f"__{name}__"
    for name in "annotations builtins cached doc file loader name package path spec".split()
)

# Files that were asked about. They count as the user's wherever they are.
asked_files: set[str] = set()


class Failure(str):
    """Why an expression has no value."""


class Expression:
    """Something to evaluate in many frames."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.code: CodeType | None = None
        self.fault = ""
        try:
            self.code = compile(text.strip(), "<string>", "eval", dont_inherit=True)
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            self.fault = describe(error)
        # A comprehension sees only globals, and `:=` must not reach the program's variables.
        self.needs_copy = ":=" in text or any(
            isinstance(constant, CodeType)
            for constant in (self.code.co_consts if self.code else ())
        )

    def evaluate(self, frame: FrameType) -> Any:
        if self.code is None:
            return Failure(self.fault)
        try:
            if self.needs_copy:
                return eval(self.code, {**frame.f_globals, **frame.f_locals})
            return eval(self.code, frame.f_globals, frame.f_locals)
        except BaseException as error:
            return Failure(describe(error))

    def holds(self, frame: FrameType) -> bool | Failure:
        return truth(self.evaluate(frame))


def truth(value: Any) -> bool | Failure:
    try:
        return value if type(value) is Failure else bool(value)
    except BaseException as error:
        return Failure(describe(error))


def condition(argument: str, text: str | None) -> Expression | None:
    if text is None:
        return None
    expression = Expression(text)
    if expression.fault:
        raise Refusal(
            f"`{argument}` `{text}` does not parse ({expression.fault}); write a python expression"
        )
    return expression


def is_ours(file: str) -> bool:
    return file.startswith(_OUR_FOLDER)


def is_users(file: str) -> bool:
    is_library = file.startswith(("<", _OUR_FOLDER)) or any(mark in file for mark in _LIBRARY_MARKS)
    return not is_library or file in asked_files


def describe(error: BaseException) -> str:
    text = message(error)[:MAX_TEXT_CHARS]
    return f"{type(error).__name__}: {text}" if text else type(error).__name__


def with_causes(error: BaseException, is_final: bool) -> str:
    """Its message, and a line for each exception that led to it."""
    tell = final_message if is_final else message
    lines, seen = [tell(error)[:MAX_MESSAGE_CHARS]], [error]
    while len(seen) <= MAX_CAUSES:
        last = seen[-1]
        cause = last.__cause__ if last.__suppress_context__ else last.__context__
        if cause is None or any(cause is one for one in seen):
            break
        link = "caused by" if cause is last.__cause__ else "while handling"
        lines.append(f"{link} {type(cause).__name__}: {tell(cause)[:MAX_CAUSE_CHARS]}".rstrip(": "))
        seen.append(cause)
    return "\n".join(lines)


def release(frame: FrameType) -> None:
    """Empties the copy of its variables that Python before 3.13 makes when they are read.

    The copy would keep an object alive that the program lets go of. Inside a trace function for
    this frame, Python before 3.11 would write the empty copy back.
    """
    code = frame.f_code
    copy = frame.f_locals if code.co_flags & _IS_FUNCTION else {}
    # The program may have kept it, from `locals()`.
    if copy and sys.getrefcount(copy) <= _OWN_REFERENCES:
        if sys.version_info < (3, 12):
            # Otherwise it is written back later.
            sys.modules["_pydevd_bundle.pydevd_save_locals"].save_locals(frame)
        for name in (*code.co_varnames, *code.co_cellvars, *code.co_freevars):
            copy.pop(name, None)


def snapshot(frame: FrameType, left_out: frozenset[str] = MODULE_NAMES) -> Snapshot:
    frozen = {}
    # A copy, because another thread may add a global meanwhile.
    for name, value in {**frame.f_locals}.items():
        if name not in left_out:
            frozen[name] = value if type(value) is int else freeze(value)
    return frozen


def variables(frozen: Snapshot) -> list[Message]:
    return [variable(name, value) for name, value in list(frozen.items())[:MAX_VARIABLES]]


def variable(name: str, frozen: Any) -> Message:
    if type(frozen) is Failure:
        return {"name": name, "value": frozen, "failed": True}
    text, type_name = thaw(frozen)
    return {"name": str(name), "value": text[:MAX_TEXT_CHARS], "type_name": type_name}


def place(code: CodeType, line: int | None) -> Message:
    return {"function": code.co_name, "file": code.co_filename, "line": max(line or 0, 0)}


def here(frame: FrameType) -> Message:
    """The scene of the current thread, which is in `frame`."""
    stack = _stack(frame)
    return {**_scene(get_ident(), stack), "locals": _locals(stack)}


def crash(error: BaseException) -> Message:
    stack: Stack = []
    trace = error.__traceback__
    while trace:
        if not is_ours(trace.tb_frame.f_code.co_filename):
            stack.append((trace.tb_frame, trace.tb_lineno))
        trace = trace.tb_next
    stack.reverse()
    return {
        **_scene(get_ident(), stack),
        "locals": _locals(stack),
        "exception": [type(error).__name__, with_causes(error, is_final=True)],
    }


def threads() -> list[Message]:
    """The scene of every thread of the program, oldest first."""
    stacks = {ident: _stack(frame) for ident, frame in sys._current_frames().items()}
    order = [ident for ident in {**_known_threads(), **stacks} if stacks.get(ident)][:MAX_THREADS]
    scenes = [_scene(ident, stacks[ident]) for ident in order]

    def fill(scene: Message, stack: Stack, done: Any) -> None:
        try:
            scene["locals"] = _locals(stack)
        finally:
            done.release()

    # Threads at the same place are shown as one, so only the first needs its variables.
    seen, waits = set(), []
    for ident, scene in zip(order, scenes):
        key = tuple((id(frame.f_code), line) for frame, line in stacks[ident])
        if key not in seen:
            seen.add(key)
            waits.append(allocate_lock())
            waits[-1].acquire()
            in_background(fill, scene, stacks[ident], waits[-1])
    deadline = monotonic() + LOOK_SECONDS
    for done in waits:
        done.acquire(timeout=max(deadline - monotonic(), 0))
    return [dict(scene) for scene in scenes] + tasks()


def tasks() -> list[Message]:
    """The scene of each asyncio task that is waiting, at its `await`."""
    asyncio: Any = sys.modules.get("asyncio")
    loops = [loop for top in sys._current_frames().values() for loop in loops_of(top)]
    scenes = []
    for task in [task for loop in loops for task in asyncio.all_tasks(loop)][:MAX_THREADS]:
        stack: Stack = []
        awaited = task.get_coro()
        while type(awaited) in (CoroutineType, GeneratorType):
            prefix = "cr" if type(awaited) is CoroutineType else "gi"
            frame = getattr(awaited, f"{prefix}_frame")
            if frame is None or getattr(awaited, f"{prefix}_running"):
                break
            stack.insert(0, (frame, frame.f_lineno))
            awaited = awaited.cr_await if prefix == "cr" else awaited.gi_yieldfrom
        if stack:
            name = f"task {task.get_name()}"
            scene = {"thread": 0, "thread_name": name, "locals": _locals(stack)}
            scenes.append({**_scene(0, stack), **scene})
    return sorted(scenes, key=lambda scene: scene["thread_name"])


def loops_of(top: FrameType) -> list[Any]:
    """The asyncio loops that a thread is running."""
    return [
        frame.f_locals.get("self")
        for frame, _ in _stack(top)
        if frame.f_code.co_name == "run_forever"
        and frame.f_code.co_filename.endswith("asyncio/base_events.py")
    ]


def in_background(action: Any, *arguments: object) -> None:
    """Runs `action` in an untraced thread, or here if Python is ending and starts no more."""
    try:
        start_new_thread(action, arguments)
    except RuntimeError:
        action(*arguments)


def _stack(frame: FrameType | None) -> Stack:
    stack: Stack = []
    while frame is not None:
        if not is_ours(frame.f_code.co_filename):
            stack.append((frame, frame.f_lineno))
        frame = frame.f_back
    return stack


def _known_threads() -> dict[int, Any]:
    return dict(getattr(sys.modules.get("threading"), "_active", {}))


def _scene(ident: int, stack: Stack, main: int = get_ident()) -> Message:
    known = _known_threads()
    name = getattr(known.get(ident), "name", "MainThread" if ident == main else "Thread")
    number = 1 if ident == main else [*known, ident].index(ident) + 1
    frames = [place(frame.f_code, line) for frame, line in stack[:MAX_FRAMES]]
    return {"thread": number, "thread_name": str(name), "frames": frames, "locals": []}


def _locals(stack: Stack) -> list[Message]:
    users = (frame for frame, _ in stack if is_users(frame.f_code.co_filename))
    frame = next(users, stack[0][0] if stack else None)
    return variables(snapshot(frame)) if frame else []
