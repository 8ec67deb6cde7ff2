"""Has pydevd stop at the starts of statements, where it would stop at each pass through a line."""

from __future__ import annotations

import sys
from _thread import _local
from collections.abc import Callable
from copy import copy
from types import CodeType, FrameType, SimpleNamespace
from typing import Any

import casebook_flow as flow
import casebook_statements as statements

_ORIGINALS: dict[str, Any] = {}
_get_frame = sys._getframe


class _ThreadState(_local):
    """After a jump within a line pydevd skips that line once, even if another call starts it."""

    f_disable_next_line_if_match = property(None, lambda self, value: None)


def install(debugger: Any, send: Callable[[object], None]) -> None:
    from _pydevd_bundle import pydevd_api, pydevd_frame_utils

    real_consolidate = debugger.consolidate_breakpoints
    real_test = debugger.handle_breakpoint_condition
    # The line to show where a stand-in was hit, by file, real line and offset.
    shown_lines: dict[tuple[str, int, int], int] = {}

    def consolidate(file: str, by_id: dict[int, Any], by_file: dict[str, dict[int, Any]]) -> None:
        shown_lines.clear()
        points = [one for point in by_id.values() for one in _spread(file, point)]
        # A line's own breakpoint comes last, and so wins.
        points.sort(key=lambda one: one.line == by_id[one.breakpoint_id].line)
        winners = {one.line: one for one in points}
        for one in points:
            statement = getattr(one, "statement", None)
            if statement is None:
                continue
            is_displaced = statement.first not in statement.lines and winners[one.line] is not one
            if statement.can_be_missed or is_displaced:
                send(statements.gap(file, statement.first))
        real_consolidate(file, dict(enumerate(points)), by_file)

    def test(info: Any, point: Any, frame: FrameType) -> Any:
        statement = getattr(point, "statement", None)
        if statement and not flow.is_starting(statement, frame):
            return False
        holds = real_test(info, point, frame)
        if holds and statement and statement.first not in statement.lines:
            shown_lines[_position(frame)] = statement.first
        return holds

    debugger.consolidate_breakpoints = consolidate
    debugger.handle_breakpoint_condition = test

    # A forked child comes here a second time.
    make_list = _ORIGINALS.setdefault("list", pydevd_frame_utils.create_frames_list_from_frame)
    code_lines = _ORIGINALS.setdefault("lines", pydevd_api._get_code_lines)

    def lines_with_code(source: Any) -> Any:
        """pydevd would move a breakpoint on a line such as `if (` into the statement before."""
        firsts = statements.first_lines(source) if isinstance(source, str) else ()
        return {*statements.quietly(code_lines, source), *firsts}

    pydevd_api._get_code_lines = lines_with_code

    for name, module in list(sys.modules.items()):
        if name.startswith("_pydevd_sys_monitoring._") and hasattr(sys, "monitoring"):
            _mend_jumps(vars(module))
            _mend_unwinding(vars(module))

    def list_frames(frame: FrameType) -> Any:
        frames = make_list(frame)
        statement = _statement_of(frame) if frame else None
        if statement and flow.is_starting(statement, frame):
            frames.frame_id_to_lineno[id(frame)] = statement.first
        if frame and _position(frame) in shown_lines:
            frames.frame_id_to_lineno[id(frame)] = shown_lines[_position(frame)]
        return frames

    pydevd_frame_utils.create_frames_list_from_frame = list_frames


def is_midway(frame: FrameType) -> bool:
    """Whether the line that `frame` is about to run only goes on with a statement."""
    statement = _statement_of(frame)
    if statement is None or not flow.is_own(statement, frame.f_code):
        return False
    return not flow.is_starting(statement, frame)


def _mend_jumps(monitoring: dict[str, Any]) -> None:
    """A jump back within one line is a round of a loop, and must be the only jump that is a hit."""
    monitoring["_thread_local_info"] = _ThreadState()
    api = vars(sys)["monitoring"]
    if monitoring["monitor"] is not api:
        return
    # From 3.13 on it ignores jumps.
    monitoring["IS_PY313_OR_GREATER"] = False
    real_on_jump: Any = None

    def on_jump(code: CodeType, source: int, target: int) -> Any:
        # It takes the first offset of a line for the last of the line before.
        return real_on_jump(code, source + 1, target + 1)

    def get_frame(depth: int = 0) -> FrameType | None:
        """Passes over `on_jump`. The compiled form of the module asks `sys` for it each time."""
        frame = _get_frame(depth + 1)
        return frame.f_back if frame.f_code is on_jump.__code__ else frame

    def register(tool: int, event: int, callback: Any) -> Any:
        nonlocal real_on_jump
        if event == api.events.JUMP and callback:
            real_on_jump, callback = callback, on_jump
        return api.register_callback(tool, event, callback)

    monitoring["_getframe"] = get_frame
    monitoring["sys"] = SimpleNamespace(**{**vars(sys), "_getframe": get_frame})
    monitoring["monitor"] = SimpleNamespace(**{**vars(api), "register_callback": register})


def _mend_unwinding(monitoring: dict[str, Any]) -> None:
    """pydevd leaves an exception among the variables of each frame that it ends, as a cycle."""
    from _pydevd_bundle.pydevd_frame_utils import remove_exception_from_frame

    real_ask = _ORIGINALS.setdefault("ask", monitoring["should_stop_on_exception"])

    def ask(*arguments: Any, is_unwind: bool = False) -> Any:
        answer = real_ask(*arguments, is_unwind=is_unwind)
        if is_unwind and answer[0]:
            remove_exception_from_frame(answer[1])
        return answer

    monitoring["should_stop_on_exception"] = ask


def _position(frame: FrameType) -> tuple[str, int, int]:
    return frame.f_code.co_filename, frame.f_lineno, frame.f_lasti


def _statement_of(frame: FrameType) -> statements.Statement | None:
    statement = statements.around(frame.f_code.co_filename, frame.f_lineno)
    return None if statement is None or statement.is_plain else statement


def _spread(file: str, point: Any) -> list[Any]:
    """A statement may start on any of its lines, so each gets a breakpoint."""
    statement = statements.at(file, point.line)
    if statement is None:
        return [point]
    points = [copy(point) for _ in statement.lines]
    for twin, line in zip(points, statement.lines):
        twin.line, twin.statement = line, statement
        twin.condition = point.condition or "True"
    return points
