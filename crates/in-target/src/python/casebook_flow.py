"""Follows the jumps in bytecode, to find the instructions at which a statement starts."""

from __future__ import annotations

import dis

from casebook_statements import Part

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType, FrameType

    from casebook_statements import Statement

MAX_KNOWN = 10_000

_JUMPS = frozenset(dis.hasjrel + dis.hasjabs)
_NEVER_GO_ON = frozenset(
    "JUMP_ABSOLUTE JUMP_BACKWARD JUMP_BACKWARD_NO_INTERRUPT JUMP_FORWARD RAISE_VARARGS RERAISE "
    "RETURN_CONST RETURN_VALUE".split()
)

# By the ids of the code and the statement, which each entry keeps alive.
_known: dict[tuple[int, int], tuple[frozenset[int], CodeType, Statement]] = {}


def is_starting(statement: Statement, frame: FrameType) -> bool:
    """Whether the line that `frame` is about to run starts `statement`."""
    return frame.f_lasti in starts(statement, frame.f_code)


def starts(statement: Statement, code: CodeType) -> frozenset[int]:
    """The offsets. There are several where the compiler has copied it, as in a `finally`."""
    key = (id(code), id(statement))
    known = _known.get(key)
    if known is None:
        if len(_known) >= MAX_KNOWN:
            _known.clear()
        offsets = _search(statement, code) if is_own(statement, code) else frozenset()
        known = _known[key] = (offsets, code, statement)
    return known[0]


def is_own(statement: Statement, code: CodeType) -> bool:
    """False for a comprehension, a lambda or a class body that the statement runs."""
    is_inner = code.co_name.startswith("<") and code.co_name != "<module>"
    is_body = code.co_name == statement.class_name and code.co_firstlineno in statement.lines
    return type(statement) is Part or not (is_inner or is_body)


def _search(statement: Statement, code: CodeType) -> frozenset[int]:
    """What can be reached of the statement without having been in it."""
    lines, successors = _graph(code)
    pending = [0, *(offset for offset, line in lines.items() if line in statement.block)]
    seen, found = set(pending), set()
    while pending:
        offset = pending.pop()
        if lines[offset] in statement.lines:
            found.add(offset)
            continue
        fresh = successors[offset] - seen
        seen |= fresh
        pending += fresh
    return frozenset(found)


def _graph(code: CodeType) -> tuple[dict[int, int], dict[int, set[int]]]:
    """The line of each instruction, or 0, and the instructions that may follow it."""
    bytecode = dis.Bytecode(code)
    instructions = list(bytecode)
    if hasattr(code, "co_lines"):
        changes = {start: line for start, _, line in code.co_lines()}
    else:
        changes = dict(dis.findlinestarts(code))
    # No line is reported for what sets a frame up.
    begun = next((one.offset for one in instructions if one.opname == "RESUME"), -1)
    lines, successors, line = {}, {}, None
    clean_ups = _clean_ups(instructions)
    for one, following in zip(instructions, [*instructions[1:], None]):
        line = changes.get(one.offset, None if one.offset in clean_ups else line)
        lines[one.offset] = line if line and one.offset > begun else 0
        successors[one.offset] = {one.argval} if one.opcode in _JUMPS else set()
        if following and one.opname not in _NEVER_GO_ON:
            successors[one.offset].add(following.offset)
    for entry in getattr(bytecode, "exception_entries", ()):
        for offset in successors.keys() & range(entry.start, entry.end, 2):
            successors[offset].add(entry.target)
    return lines, successors


def _clean_ups(instructions: list[dis.Instruction]) -> set[int]:
    """Python 3.9 puts what ends a `with` or an `except … as` on the last line of its block."""
    handlers = {one.argval for one in instructions if one.opname.startswith("SETUP_")}
    return {
        one.offset
        for one, third in zip(instructions, instructions[2:])
        if one.offset in handlers
        and (one.opname == "WITH_EXCEPT_START" or third.opname.startswith("DELETE_"))
    }
