"""What a call has just returned.

lldb knows that only after a step out, and reads it as C would. So the functions that the program
stops in are remembered, and a result is read when a stop falls right on the return from one.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import lldb
from casebook_view import Line, UnreadableError, Value, Viewer, read, tag_offset

WORD = 8
STACK_BYTES = 8 << 20
MAX_CALLS = 10_000
LIBRARY_FOLDERS = ("/rustc/", "/usr/include/", "/usr/lib/")

# The offset and size of a scalar, and whether it is a float.
Leaf = tuple[int, int, bool]


class Results:
    """Follows the stops of one program."""

    def __init__(self, viewer: Viewer, *, is_rust: bool) -> None:
        self.viewer = viewer
        self.is_rust = is_rust
        # By thread and by the caller's stack pointer: where the call returns to, and its function.
        self.calls: dict[tuple[int, int], tuple[int, Any]] = {}
        self.latest: dict[int, str] = {}

    def take(self, thread: Any) -> str:
        return self.latest.pop(thread.GetThreadID(), "")

    def on_stop(self, thread: Any) -> None:
        identity, top = thread.GetThreadID(), thread.GetFrameAtIndex(0)
        if thread.GetStopReason() != lldb.eStopReasonPlanComplete:
            self.latest.pop(identity, None)
        address, function = self.calls.pop((identity, top.GetSP()), (None, None))
        if address == top.GetPC():
            try:
                self.latest[identity] = Line(self.viewer).show(self.result(top, function))
            except UnreadableError:
                self.latest.pop(identity, None)
        while top.IsInlined():
            top = top.get_parent_frame()
        path = top.GetLineEntry().GetFileSpec().fullpath or ""
        is_library = path.startswith(LIBRARY_FOLDERS) or "/rustlib/" in path
        if path.startswith("/") and not is_library:
            if len(self.calls) >= MAX_CALLS:
                del self.calls[next(iter(self.calls))]
            caller = top.get_parent_frame()
            self.calls[identity, caller.GetSP()] = (caller.GetPC(), top.GetFunction())

    def result(self, frame: Any, function: Any) -> Value:
        kind = function.GetType().GetFunctionReturnType()
        real, size = kind.GetCanonicalType(), kind.GetByteSize()
        # An `async fn` returns a future, whose states would read as outcomes.
        if not size or real.GetName() == "void" or "{async_fn_env" in (real.GetName() or "")[-40:]:
            raise UnreadableError
        if not frame.FindRegister("rax").IsValid():
            value = frame.GetThread().GetStopReturnValue()
            if not value.IsValid() or (self.is_rust and real.IsAggregateType()):
                raise UnreadableError
            return value
        pointer = frame.FindRegister("rax").GetValueAsUnsigned()
        is_on_stack = 0 <= pointer - frame.GetSP() < STACK_BYTES
        found = sorted(set(leaves(real, 0))) if size <= 2 * WORD else []
        # A function that is not mangled has C's convention.
        if self.is_rust and function.GetMangledName():
            # Versions differ in where they put two words that are not a pair.
            pieces = found if is_pair(found) else words(size)
            is_in_memory = is_on_stack and size > WORD and not is_pair(found)
        else:
            pieces = c_pieces(found, size)
            is_in_memory = is_on_stack and is_pinned(real)
        if size > 2 * WORD or is_in_memory:
            read(frame.FindRegister("rax"), pointer, 1)
            return frame.FindRegister("rax").CreateValueFromAddress("result", pointer, kind)
        data = from_registers(frame, pieces)
        target, held = frame.GetThread().GetProcess().GetTarget(), lldb.SBData()
        held.SetDataWithOwnership(lldb.SBError(), data[:size], target.GetByteOrder(), WORD)
        return target.CreateValueFromData("result", held, kind)


def members(kind: Any) -> list[Any]:
    bases = [kind.GetDirectBaseClassAtIndex(i) for i in range(kind.GetNumberOfDirectBaseClasses())]
    return bases + [kind.GetFieldAtIndex(i) for i in range(kind.GetNumberOfFields())]


def is_pinned(kind: Any) -> bool:
    """Whether C++ returns the type in memory, however small it is."""
    methods = (kind.GetMemberFunctionAtIndex(i) for i in range(kind.GetNumberOfMemberFunctions()))
    return (
        (kind.GetName() or "").startswith("std::tuple<")
        or any(one.GetKind() == lldb.eMemberFunctionKindDestructor for one in methods)
        or any(is_pinned(one.GetType().GetCanonicalType()) for one in members(kind))
    )


def leaves(kind: Any, offset: int) -> Iterator[Leaf]:
    """The scalars of a small type, those of all variants together."""
    size, flags = kind.GetByteSize(), kind.GetTypeFlags()
    if kind.IsArrayType():
        item = kind.GetArrayElementType().GetCanonicalType()
        for start in range(0, size, item.GetByteSize() or 1):
            yield from leaves(item, offset + start)
        # An array is never passed as its items, so this keeps it from counting as a pair.
        yield from [(offset, 0, True), (offset, -1, True)]
    elif kind.IsAggregateType():
        for one in members(kind):
            # lldb lists the data of a variant after its tag, but both lie over the whole enum.
            is_data = one.GetName() == "value" and (kind.GetName() or "").endswith("$Variant")
            start = offset if is_data else offset + one.GetOffsetInBytes()
            if one.GetName() == "$discr$":
                start = offset + tag_offset(one)
            yield from leaves(one.GetType().GetCanonicalType(), start)
    elif size:
        is_float = bool(flags & lldb.eTypeIsFloat) and not kind.IsPointerType()
        if is_float and size > WORD:
            raise UnreadableError
        yield offset, size, is_float


def words(size: int) -> list[Leaf]:
    return [(start, WORD, False) for start in range(0, size, WORD)]


def is_pair(found: list[Leaf]) -> bool:
    """Rust gives one or two scalars a register each, and packs anything else into integers."""
    is_apart = len({offset for offset, _, _ in found}) == len(found)
    is_small = all(width <= WORD for _, width, _ in found)
    return len(found) <= 2 and is_apart and is_small


def c_pieces(found: list[Leaf], size: int) -> list[Leaf]:
    """Each word is in a float register if it holds nothing but floats."""

    def is_float(start: int) -> bool:
        return all(kind for at, width, kind in found if at < start + WORD and start < at + width)

    return [(start, width, is_float(start)) for start, width, _ in words(size)]


def from_registers(frame: Any, pieces: list[Leaf]) -> bytes:
    data = bytearray(2 * WORD)
    free = {False: ["rdx", "rax"], True: ["xmm1", "xmm0"]}
    for offset, width, is_float in pieces:
        register = frame.FindRegister(free[is_float].pop())
        raw = register.GetData().ReadRawData(lldb.SBError(), 0, width)
        if not raw:
            raise UnreadableError
        data[offset : offset + width] = raw
    return bytes(data)
