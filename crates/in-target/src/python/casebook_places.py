"""Decides which code a question is about."""

from __future__ import annotations

from os.path import realpath, splitext
from types import CodeType

import casebook_scenes as scenes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

_IS_FUNCTION = 0x01

_real_paths: dict[str, str] = {}


def real_path(file: str) -> str:
    if file not in _real_paths:
        _real_paths[file] = file if file.startswith("<") else realpath(file)
    return _real_paths[file]


def is_in(code: CodeType, file: str) -> bool:
    if real_path(code.co_filename) != real_path(file):
        return False
    scenes.asked_files.add(code.co_filename)
    return True


def is_function(code: CodeType, name: str, file: str | None = None) -> bool:
    """Whether `name` is the end of `package.module.Class.function` for this code."""
    if code.co_name != name.rpartition(".")[2] or not code.co_flags & _IS_FUNCTION:
        return False
    if not (is_in(code, file) if file else scenes.is_users(code.co_filename)):
        return False
    module = splitext(real_path(code.co_filename))[0].replace("/", ".").removesuffix(".__init__")
    return "." not in name or f"{module}.{qualified_name(code)}".endswith("." + name)


def qualified_name(code: CodeType) -> str:
    name: str | None = getattr(code, "co_qualname", None)
    if name is not None:
        return name.replace(".<locals>", "")
    # Before Python 3.11 only the source knows.
    try:
        with open(code.co_filename, "rb") as source:
            module = compile(source.read(), code.co_filename, "exec", dont_inherit=True)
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
