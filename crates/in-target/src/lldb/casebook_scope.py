"""Which variables have no true value at a stop, although lldb gives one."""

from __future__ import annotations

import linecache
import re
from functools import lru_cache
from typing import Any

import lldb
from casebook_code import code_of, identity
from casebook_view import Value

MAX_LINES = 2000
NOT_CODE = re.compile(r"""//.*|/\*[\s\S]*?\*/|"(?:\\[\s\S]|[^"\\])*"|'(?:\\.[^']*|[^'\\])'""")
NAME = re.compile(r"(?<![\w.])(?<!->)(?<!::)[A-Za-z_]\w*")
AWAIT = re.compile(r"\.\s*await\b|(join|select)!")
HEADER = re.compile(r"\b(for|while|if|switch|catch)\b")

# The line that was asked for, by the address of a breakpoint that had to move on from it.
asked_lines: dict[str, int] = {}


def code_between(path: str, first: int, end: int) -> str:
    """The lines from `first` to before `end`, without comments and strings."""
    lines = range(max(first, end - MAX_LINES), end)
    text = "".join(linecache.getline(path, line) for line in lines)
    return NOT_CODE.sub(lambda found: re.sub(r".", " ", found[0]), text)


def names_in(expression: str) -> list[str]:
    return NAME.findall(NOT_CODE.sub(" ", expression))


def is_variable(value: Value) -> bool:
    return value.GetValueType() in (lldb.eValueTypeVariableLocal, lldb.eValueTypeVariableArgument)


def is_in_prologue(frame: Any) -> bool:
    if frame.GetFrameID() or frame.IsInlined() or not frame.GetFunction().IsValid():
        return False
    code = code_of(frame.GetFunction(), frame.GetThread().GetProcess().GetTarget())
    return code.offset(frame.GetPCAddress()) < code.body


@lru_cache(maxsize=1024)
def is_declared_again(name: str, path: str, declared: int, line: int) -> bool:
    """Whether a later `let` of `name` is in force at the start of `line`."""
    text = code_between(path, declared + 1, line)
    for found in re.finditer(r"(?:^|[;{}\]])\s*let\s([^=;]*)", text):
        if not re.search(rf"^\s*(mut\s+)?{name}\s*:(?!:)|\b{name}\b(?!\s*[:({{])", found[1]):
            continue
        depth, is_bound = 0, False
        for letter in text[found.end() :]:
            depth += (letter in "{[(") - (letter in "}])")
            is_bound = is_bound or (letter == ";" and depth == 0)
            if depth < 0:
                break
        if is_bound and depth >= 0:
            return True
    return False


@lru_cache(maxsize=1024)
def is_being_matched(name: str, path: str, declared: int, line: int) -> bool:
    """rustc begins the scope of an `if let` or `while let` variable before its value is made."""
    header = code_between(path, declared, declared + 1)
    patterns = re.findall(r"(?:\bif|\bwhile|&&)\s+let\s([^=]*)", header)
    is_bound_there = any(name in NAME.findall(pattern) for pattern in patterns)
    return is_bound_there and not re.search(
        r"\{\s*$", code_between(path, declared, line), re.MULTILINE
    )


@lru_cache(maxsize=1024)
def has_waited(path: str, declared: int, line: int, last: int) -> bool:
    """Whether an `await` may have come between a declaration and the start of `line`."""
    text = code_between(path, declared, line)
    # The variable is bound only after the `await` in its own statement.
    if re.match(r"\s*let\b", text):
        depth = 0
        for index, letter in enumerate(text):
            depth += (letter in "{[(") - (letter in "}])")
            if letter == ";" and depth == 0:
                text = text[index:]
                break
    else:
        text = text.partition("\n")[2]
    # A loop that is still open comes back here from its later lines.
    for found in re.finditer(r"\b(loop|while|for)\b", text):
        rest = text[found.end() :]
        if rest.count("{") > rest.count("}"):
            text += code_between(path, line, last + 1)
            break
    return bool(AWAIT.search(text))


def is_lost_at_await(value: Value) -> bool:
    """A future keeps only the variables that are used after an `await`. The rest are garbage."""
    frame, declared = value.GetFrame(), value.GetDeclaration()
    pin = frame.GetVariables(True, False, False, False).GetValueAtIndex(0)
    if pin.GetName() or not (pin.GetTypeName() or "").startswith("core::pin::Pin<"):
        return False
    future = pin.GetNonSyntheticValue().GetChildAtIndex(0)
    kind, line = future.GetType().GetPointeeType(), frame.GetLineEntry().GetLine()
    if not value.GetByteSize():
        return False
    if 0 <= value.GetLoadAddress() - future.GetValueAsUnsigned() < kind.GetByteSize():
        # What an `async fn` was given moves into variables of the body when that begins.
        same = [
            one.GetLoadAddress()
            for one in frame.GetVariables(False, True, False, False)
            if (one.GetName(), one.GetDeclaration().GetLine())
            == (value.GetName(), declared.GetLine())
        ]
        is_given = "{async_fn_env" in kind.GetName() and same[:1] == [value.GetLoadAddress()]
        header = frame.GetFunction().GetStartAddress().GetLineEntry().GetLine()
        return is_given and len(same) > 1 and declared.GetLine() <= header < line
    path = declared.GetFileSpec().fullpath
    code = code_of(frame.GetFunction(), frame.GetThread().GetProcess().GetTarget())
    last = max((row.line for row in code.rows if row.path == path), default=0)
    return has_waited(path, declared.GetLine(), line, last)


def is_hidden_in_rust(value: Value) -> bool:
    """lldb lists shadowed variables. rustc ends a scope before its last line or closing brace."""
    frame, declared, name = value.GetFrame(), value.GetDeclaration(), value.GetName()
    path = declared.GetFileSpec().fullpath
    if not name:
        return True
    # The compiler makes one of these for each `for` loop.
    if name == "iter":
        line = linecache.getline(path, declared.GetLine())
        if re.search(r"\bfor\b.*\bin\b", line) and not re.search(r"(?<!\.)\biter\b", line):
            return True
    if name in ("_task_context", "__awaitee"):
        return True
    inner = frame.FindVariable(name)
    if inner.GetDeclaration().GetLine() > declared.GetLine():
        return True
    # An `async fn` moves each argument out of its future, into a variable on the same line.
    if inner.GetDeclaration().GetLine() == declared.GetLine() and (
        inner.GetLoadAddress() != value.GetLoadAddress()
    ):
        return True
    if "closure" in (frame.GetFunctionName() or "") and is_lost_at_await(value):
        return True
    here = frame.GetLineEntry()
    at = asked_lines.get(identity(frame.GetPCAddress()), here.GetLine())
    is_comparable = here.GetFileSpec().fullpath == path and name.isidentifier()
    checks = (is_declared_again, is_being_matched)
    return is_comparable and any(check(name, path, declared.GetLine(), at) for check in checks)


def is_hidden_in_c(value: Value) -> bool:
    """lldb lists the variables of a whole block, and those of a call that has yet to store them."""
    frame, declared = value.GetFrame(), value.GetDeclaration()
    here = frame.GetLineEntry()
    if is_in_prologue(frame):
        return True
    if value.GetValueType() != lldb.eValueTypeVariableLocal or not here.GetLine():
        return False
    if declared.GetFileSpec().GetFilename() != here.GetFileSpec().GetFilename():
        return False
    path, first, line = here.GetFileSpec().fullpath, declared.GetLine(), here.GetLine()
    if first > line:
        return True
    if first < line:
        # The declaration may go on over several lines. A lambda's captures are declared in it too.
        text = code_between(path, first, min(line, first + 50))
        return ";" not in text and not HEADER.search(text) and not re.search(r"[\])]\s*\{", text)
    text = code_between(path, line, line + 1)
    if text.count(";") <= 1 and not HEADER.search(text):
        return not re.search(r"\[[^]]*\]\s*[({]", text) or "operator()" not in frame.name
    if frame.GetFrameID() or not frame.GetFunction().IsValid():
        return False
    if re.search(r"\bfor\s*\([^;]*[^:;]:[^:]", text):
        return True
    code = code_of(frame.GetFunction(), frame.GetThread().GetProcess().GetTarget())
    own = [row.offset for row in code.rows if row.line == line and row.offset >= code.body]
    return bool(own) and code.offset(frame.GetPCAddress()) <= own[0]


def is_hidden(value: Value, *, is_rust: bool) -> bool:
    if not is_variable(value) or not value.GetDeclaration().GetLine():
        return False
    return is_hidden_in_rust(value) if is_rust else is_hidden_in_c(value)
