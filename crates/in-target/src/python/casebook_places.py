"""Decides which code a question is about."""

from __future__ import annotations

from _io import open
from os import stat
from types import CodeType

import casebook_scenes as scenes
from casebook_statements import quietly

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

_IS_FUNCTION = 0x01

_identities: dict[str, object] = {}

# By a name that was asked for: a library's file in which a function of that name has run.
namesakes: dict[str, str] = {}


def _identity(file: str) -> object:
    """The same for every path to a file. Tests mock the functions that `realpath` calls."""
    if file not in _identities:
        try:
            _identities[file] = file if file.startswith("<") else stat(file)[1:3]
        except (OSError, ValueError):
            _identities[file] = file
    return _identities[file]


def is_in(code: CodeType, file: str) -> bool:
    if _identity(code.co_filename) != _identity(file):
        return False
    scenes.asked_files.add(code.co_filename)
    return True


def is_function(code: CodeType, name: str, file: str | None = None) -> bool:
    """Whether `name` is the end of `package.module.Class.function` for this code.

    A library's function counts only if `name` starts with its top-level module.
    """
    if code.co_name != name.rpartition(".")[2] or not code.co_flags & _IS_FUNCTION:
        return False
    if file and not is_in(code, file):
        return False
    path = code.co_filename.replace("<frozen ", "python3./").removesuffix(">").removesuffix(".py")
    module = "." + path.replace("/", ".").removesuffix(".__init__")
    whole = f"{module}.{qualified_name(code)}" if "." in name else f"{module}.{name}"
    if not whole.endswith("." + name):
        return False
    if scenes.is_users(code.co_filename):
        return True
    # Otherwise `Argument.__init__` would be pytest's as well as the user's.
    if whole.removesuffix(name).rstrip("0123456789.t").endswith(("-packages", "python")):
        return True
    namesakes.setdefault(name, code.co_filename)
    return False


def qualified_name(code: CodeType) -> str:
    name: str | None = getattr(code, "co_qualname", None)
    if name is not None:
        return name.replace(".<locals>", "")
    # Before Python 3.11 only the source knows.
    try:
        with open(code.co_filename, "rb") as source:
            module = quietly(compile, source.read(), code.co_filename, "exec", 0, True)
    except (OSError, SyntaxError, ValueError):
        return code.co_name
    for path, inner in _nested(module, ""):
        if (inner.co_name, inner.co_firstlineno) == (code.co_name, code.co_firstlineno):
            return path[1:]
    return code.co_name


def lines_of(code: CodeType) -> set[int]:
    if hasattr(code, "co_lines"):
        return {line for _, _, line in code.co_lines() if line}
    # Python 3.9 has pairs of steps: one through the bytecode, and a signed one through the lines.
    table, line, lines = code.co_lnotab, code.co_firstlineno, set()
    for size, step in zip(table[::2], table[1::2]):
        if size:
            lines.add(line)
        line += step - 256 if step > 127 else step
    return lines | {line}


def line_with_code(module: CodeType, line: int) -> int:
    """Like the debugger, takes a line such as a closing bracket for the last one that has code."""
    if line in lines_of(module):
        return line
    lines = (one for _, code in _nested(module, "") for one in lines_of(code))
    return max((one for one in lines if one <= line), default=line)


def _nested(code: CodeType, path: str) -> Iterator[tuple[str, CodeType]]:
    yield path, code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant, f"{path}.{constant.co_name}")
