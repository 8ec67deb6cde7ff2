"""Finds where a statement starts, among the many times that Python passes through its lines."""

from __future__ import annotations

import _ast
import _warnings
import sys
from _io import open

import casebook_elided as elided

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

MAX_SOURCE_BYTES = 4 << 20

_LOOPS = ("For", "AsyncFor", "While")
_BLOCKS = ("body", "handlers", "orelse", "finalbody", "cases")
# A line with none of these words is passed once, unless it leaves a `try` or a `with`.
_RETURNING_WORDS = (b"for", b"with", b"lambda", b"await", b"yield", b"class", b"except", b"case")
# Python 3.9 comes back to the last line of such a block.
_IS_OLDEST = sys.version_info < (3, 10)

_IGNORE_ALL = ("ignore", None, Warning, None, 0)

_files: dict[str, dict[int, Statement]] = {}


class Statement:
    """A simple statement, or a clause without its block."""

    def __init__(self, first: int, last: int) -> None:
        self.first = first
        self.lines = range(first, last + 1)
        # The block of a loop, after each round of which the statement starts again.
        self.block = range(0)
        self.node: Any = None
        self.class_name: str | None = None
        # Each pass through its line is a start.
        self.is_plain = False
        # What a breakpoint on it stands for, if Python 3.9 does not always run code on its line.
        self.stand_in: Statement | None = None
        self.can_be_missed = False


def around(file: str, line: int) -> Statement | None:
    """The statement that `line` is part of, if the source can be read."""
    return _of(file).get(line)


def first_lines(file: str) -> set[int]:
    """Where each statement begins that may have no code there."""
    return {one.first for one in _of(file).values() if len(one.lines) > 1 or one.stand_in}


def at(file: str, line: int) -> Statement | None:
    """What a breakpoint on `line` stands for, or `None` if every pass through the line is a hit.

    A later line of a statement stands for the part that is on it.
    """
    statement = around(file, line)
    if statement and statement.stand_in:
        return statement.stand_in
    if statement is None or statement.is_plain:
        return None
    return statement if statement.first == line else Part(line, line)


def gap(file: str, line: int) -> dict[str, str]:
    """The message that hits of a line may be missed."""
    place = f"{file.rpartition('/')[2]}:{line}"
    advice = "watch a line beside it, or use Python 3.10 or newer"
    return {"gap": f"Python 3.9 can pass {place} unseen, so hits may be missing; {advice}"}


def quietly(compiler: Callable[..., Any], *arguments: object) -> Any:
    """The program must not show, or raise, the warnings of its source once more."""
    filters: Any = getattr(sys.modules.get("warnings"), "filters", _warnings.filters)
    filters.insert(0, _IGNORE_ALL)
    try:
        return compiler(*arguments)
    finally:
        if _IGNORE_ALL in filters:
            filters.remove(_IGNORE_ALL)


class Part(Statement):
    """One line of a statement. It may be in a comprehension or a lambda."""


def _of(file: str) -> dict[int, Statement]:
    if file not in _files:
        _files[file] = _read(file)
    return _files[file]


def _read(file: str) -> dict[int, Statement]:
    try:
        with open(file, "rb") as source:
            text = source.read(MAX_SOURCE_BYTES + 1)
        if len(text) > MAX_SOURCE_BYTES:
            return {}
        tree = quietly(compile, text, file, "exec", _ast.PyCF_ONLY_AST, True)
    except (OSError, SyntaxError, ValueError, RecursionError, MemoryError):
        return {}
    lines = text.splitlines()
    found: dict[int, Statement] = {}
    pending = [(node, False) for node in reversed(tree.body)]
    while pending:
        node, is_guarded = pending.pop()
        kind = type(node).__name__
        statement = _extent(node)
        statement.node = node
        if len(statement.lines) == 1:
            own = lines[statement.first - 1]
            leaves_guard = is_guarded and (_IS_OLDEST or kind in ("Return", "Break", "Continue"))
            statement.is_plain = not leaves_guard and not any(map(own.count, _RETURNING_WORDS))
        if kind in _LOOPS:
            statement.block = range(statement.lines.stop, node.body[-1].end_lineno + 1)
            statement.is_plain = not statement.block
        if kind == "ClassDef":
            statement.class_name = node.name
        if kind.endswith("FunctionDef") and node.body[0].lineno == node.lineno:
            # People mean the body.
            statement.is_plain = True
        if statement.first not in found:
            for line in statement.lines:
                found.setdefault(line, statement)
        is_guarded |= kind.startswith("Try") or kind.endswith("With")
        inner = [child for name in _BLOCKS for child in getattr(node, name, ())]
        pending += [(child, is_guarded) for child in reversed(inner)]
    if _IS_OLDEST:
        _add_stand_ins(tree, found)
    return found


def _add_stand_ins(tree: Any, found: dict[int, Statement]) -> None:
    for line, node in elided.find(tree).items():
        stand_in = found[line].stand_in = _extent(node) if node else Statement(line, line)
        stand_in.first, stand_in.can_be_missed = line, node is None


def _extent(node: Any) -> Statement:
    first = _first_line(node)
    block = getattr(node, "body", None) or getattr(node, "cases", None)
    if not block:
        return Statement(first, node.end_lineno)
    if _first_line(block[0]) == getattr(node, "lineno", first):
        return Statement(first, block[-1].end_lineno)
    return Statement(first, _first_line(block[0]) - 1)


def _first_line(node: Any) -> int:
    decorators = getattr(node, "decorator_list", None)
    line: int = (decorators[0] if decorators else getattr(node, "pattern", node)).lineno
    return line
