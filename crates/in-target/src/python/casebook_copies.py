"""Drops what pydevd's reading of frames leaves in them, so that objects die when they would have."""

from __future__ import annotations

import sys
from _thread import _local, get_ident
from types import FrameType
from typing import Any

from casebook_scenes import release


class _ThreadState(_local):
    # Before 3.11, Python's own way of calling a tracer writes the copy back, and pydevd's does not.
    writes_back = sys.version_info < (3, 11)


_thread_state = _ThreadState()


def install(tracing: Any) -> None:
    """Follows which of the two ways each thread has. `tracing` is `pydevd_tracing`."""
    # It would otherwise write a warning among the program's output.
    tracing.TracingFunctionHolder._warn = False
    if sys.version_info >= (3, 11):
        return
    real_set_own, real_set = tracing.set_trace_to_threads, sys.settrace

    def set_own(function: Any, thread_idents: Any = None, **named: Any) -> Any:
        failure = real_set_own(function, thread_idents, **named)
        if thread_idents == [get_ident()]:
            _thread_state.writes_back = failure != 0
        return failure

    def settrace(function: Any) -> None:
        _thread_state.writes_back = True
        real_set(function)

    tracing.set_trace_to_threads = set_own
    # pydevd takes it from there when it starts, and then stands in for it.
    sys.settrace = settrace


def can_release(event: str) -> bool:
    """Whether the frame of an event can be released. It must be asked before anything is run."""
    return sys.version_info >= (3, 11) or (event == "line" and not _thread_state.writes_back)


def after_condition(frame: FrameType) -> None:
    if sys.version_info < (3, 13) and can_release("line" if frame.f_lasti >= 0 else "call"):
        release(frame)


def after_stop(top: FrameType, with_top: bool) -> None:
    for frame in filter(None, (top, top.f_back)):
        dict(frame.f_locals).get("__pydevd_ret_val_dict", {}).clear()
    caller = top if with_top else top.f_back
    while caller is not None and sys.version_info < (3, 13):
        release(caller)
        caller = caller.f_back
