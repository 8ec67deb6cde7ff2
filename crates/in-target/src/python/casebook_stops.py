"""Has pydevd stop at the starts of statements, where it would stop at each pass through a line."""

from __future__ import annotations

import sys
from copy import copy
from types import FrameType
from typing import Any

import casebook_flow as flow
import casebook_statements as statements

_ORIGINALS: dict[str, Any] = {}


def install(debugger: Any) -> None:
    from _pydevd_bundle import pydevd_api, pydevd_frame_utils

    real_consolidate = debugger.consolidate_breakpoints
    real_test = debugger.handle_breakpoint_condition

    def consolidate(file: str, by_id: dict[int, Any], by_file: dict[str, dict[int, Any]]) -> None:
        points = [one for point in by_id.values() for one in _spread(file, point)]
        # A line's own breakpoint comes last, and so wins.
        points.sort(key=lambda one: one.line == by_id[one.breakpoint_id].line)
        real_consolidate(file, dict(enumerate(points)), by_file)

    def test(info: Any, point: Any, frame: FrameType) -> Any:
        statement = getattr(point, "statement", None)
        if statement and not flow.is_starting(statement, frame):
            return False
        return real_test(info, point, frame)

    debugger.consolidate_breakpoints = consolidate
    debugger.handle_breakpoint_condition = test

    # A forked child comes here a second time.
    make_list = _ORIGINALS.setdefault("list", pydevd_frame_utils.create_frames_list_from_frame)
    code_lines = _ORIGINALS.setdefault("lines", pydevd_api._get_code_lines)

    def lines_with_code(source: Any) -> Any:
        """pydevd would move a breakpoint on a line such as `if (` into the statement before."""
        firsts = statements.first_lines(source) if isinstance(source, str) else ()
        return {*code_lines(source), *firsts}

    pydevd_api._get_code_lines = lines_with_code

    # From 3.13 on it ignores jumps, and so misses the rounds of a loop that is all on one line.
    for name, module in list(sys.modules.items()):
        if name.startswith("_pydevd_sys_monitoring._"):
            vars(module)["IS_PY313_OR_GREATER"] = False

    def list_frames(frame: FrameType) -> Any:
        frames = make_list(frame)
        statement = _statement_of(frame) if frame else None
        if statement and flow.is_starting(statement, frame):
            frames.frame_id_to_lineno[id(frame)] = statement.first
        return frames

    pydevd_frame_utils.create_frames_list_from_frame = list_frames


def is_midway(frame: FrameType) -> bool:
    """Whether the line that `frame` is about to run only goes on with a statement."""
    statement = _statement_of(frame)
    if statement is None or not flow.is_own(statement, frame.f_code):
        return False
    return not flow.is_starting(statement, frame)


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
