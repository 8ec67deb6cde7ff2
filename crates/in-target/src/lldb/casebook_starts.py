"""Moves breakpoints to where a statement or a call starts, with its values in place.

lldb stops once in each block that has code of a line, closures included. That can be after the
statement's arguments have run, and for a loop it is only before the first round.
"""

from __future__ import annotations

import linecache
import os
import re
import time
from dataclasses import dataclass, field
from typing import Any

import casebook_async
import casebook_functions
from casebook_code import Code, code_of, identity
from casebook_scope import asked_lines, code_between, is_in_prologue, names_in

SEARCH_SECONDS = 3
STANDARD_NAME = re.compile(r"(std|__gnu_cxx)::")

# Our breakpoints, by the file (empty for functions) and then by the site and the address.
placed: dict[str, dict[tuple[str, str], Any]] = {}


@dataclass
class Starts:
    """Where one site stops."""

    addresses: list[Any] = field(default_factory=list)
    # Each stop is a new hit.
    is_exact: bool = True
    # The ids of lldb's own locations that stay.
    kept: list[int] = field(default_factory=list)
    line: int = 0
    path: str = ""
    # For the body of an `async fn`, the function that decides at each address whether to stop.
    callbacks: dict[str, str] = field(default_factory=dict)

    def add_body(self, target: Any, body: Any, *, is_traced: bool) -> None:
        for address, callback in casebook_async.points_of(target, body, is_traced=is_traced):
            if identity(address) not in self.callbacks:
                self.addresses.append(address)
                self.callbacks[identity(address)] = callback


def place(target: Any, request: dict[str, Any], *, is_rust: bool) -> list[Any]:
    """Answers for each site, with `None` for one that is left as lldb has it."""
    path = request["file"] or ""
    old = placed.get(path, {})
    new: dict[tuple[str, str], Any] = {}
    answers: list[Any] = []

    def break_at(name: str, address: Any) -> Any:
        key = (name, identity(address))
        if key not in new:
            new[key] = old.pop(key, None) or target.BreakpointCreateBySBAddress(address)
        return new[key]

    for site in request["sites"]:
        theirs = target.FindBreakpointByID(site["id"] or 0)
        if path:
            starts = of_line(target, path, site)
        else:
            function = site["function"].replace(".", "::")
            starts = of_function(target, theirs, function, is_rust=is_rust)
            if is_rust:
                move_to_bodies(target, starts, is_traced=request["is_traced"])
        is_unbound = not path and (is_rust or theirs.GetNumLocations()) and not starts.kept
        if not starts.addresses and not is_unbound:
            answers.append(None)
            continue
        # Those in a library that is loaded later will be lldb's own.
        for location in theirs:
            location.SetEnabled(location.GetID() in starts.kept)
        condition = site["condition"]
        tests = (starts.is_exact or not path) and can_test(target, site, starts, is_rust=is_rust)
        looping = [] if path else [one for one in starts.addresses if is_in_loop(target, one)]
        tests = tests and not looping and not starts.callbacks
        name, points, gates, polled = str(site["function"] or site["line"]), {}, [], []
        for address in starts.addresses:
            own = break_at(name, address)
            own.SetCondition(condition if condition and tests else "")
            points[own.GetID()] = identity(address)
            if callback := starts.callbacks.get(identity(address)):
                own.SetScriptCallbackFunction(callback)
                polled.append(own.GetID())
            if address in looping:
                entry = break_at(name, address.GetFunction().GetStartAddress())
                gates.append((entry.GetID(), identity(address)))
        answers.append(
            {
                "points": list(points.items()),
                "gates": gates,
                "polled": polled,
                "is_bound": bool(points),
                "is_exact": starts.is_exact,
                "tests": tests,
                "line": starts.line or None,
                "file": starts.path or None,
            }
        )
    for (_, address), breakpoint in old.items():
        asked_lines.pop(address, None)
        target.BreakpointDelete(breakpoint.GetID())
    placed[path] = new
    return answers


def is_in_loop(target: Any, address: Any) -> bool:
    path = address.GetLineEntry().GetFileSpec().fullpath or "/rustc/"
    if not address.GetFunction().IsValid() or casebook_functions.STANDARD.search(path):
        return False
    code = code_of(address.GetFunction(), target)
    return 0 < code.offset(address) == code.body and code.body in code.after(code.body, 0)


def can_test(target: Any, site: dict[str, Any], starts: Starts, *, is_rust: bool) -> bool:
    """Whether lldb, which reads any variable that it finds, would read only true values."""
    if is_rust:
        text = linecache.getline(starts.path, starts.line)
        return site["line"] in (None, starts.line) and not text.lstrip().startswith("}")
    names = set(names_in(site["condition"] or ""))
    for address in starts.addresses if names else []:
        block = address.GetBlock()
        while block.IsValid():
            for local in block.GetVariables(target, False, True, False):
                if local.GetName() in names and local.GetDeclaration().GetLine() >= starts.line:
                    return False
            block = block.GetParent()
    return True


def of_function(target: Any, theirs: Any, name: str, *, is_rust: bool) -> Starts:
    starts = Starts(is_exact=is_rust or not theirs.GetNumLocations())
    if starts.is_exact:
        starts.addresses = [in_body(target, one) for one in casebook_functions.find(target, name)]
    for location in [] if starts.is_exact else theirs:
        address = location.GetAddress()
        if in_body(target, address) != address or is_in_loop(target, address):
            starts.addresses.append(in_body(target, address))
        elif "::" in name or not STANDARD_NAME.match(address.GetSymbol().GetName() or ""):
            starts.kept.append(location.GetID())
    if starts.addresses:
        entry = starts.addresses[0].GetLineEntry()
        starts.line, starts.path = entry.GetLine(), entry.GetFileSpec().fullpath or ""
    return starts


def move_to_bodies(target: Any, starts: Starts, *, is_traced: bool) -> None:
    """A call of an `async fn` begins when its future is first polled."""
    functions, starts.addresses = starts.addresses, []
    for address in functions:
        bodies = casebook_async.bodies_of(target, address.GetFunction())
        for body in bodies:
            starts.add_body(target, body, is_traced=is_traced)
        if not bodies:
            starts.addresses.append(address)


def in_body(target: Any, address: Any) -> Any:
    path = address.GetLineEntry().GetFileSpec().fullpath or "/rustc/"
    if not address.GetFunction().IsValid() or casebook_functions.STANDARD.search(path):
        return address
    code = code_of(address.GetFunction(), target)
    return code.address(code.body) if code.offset(address) < code.body else address


def stop_in_body(frame: Any) -> bool:
    """If the frame has yet to store its arguments, has its thread stop once when it has."""
    if not is_in_prologue(frame):
        return False
    target = frame.GetThread().GetProcess().GetTarget()
    code = code_of(frame.GetFunction(), target)
    once = target.BreakpointCreateBySBAddress(code.address(code.body))
    once.SetOneShot(True)
    once.SetThreadID(frame.GetThread().GetThreadID())
    return True


def of_line(target: Any, path: str, site: dict[str, Any]) -> Starts:
    asked, last = site["line"], site["last"]
    found = locations(target, {os.path.basename(path)}, path, asked)
    found = found or locations(target, other_names(target, path), path, asked)
    if not found:
        return Starts()
    line = min(address.GetLineEntry().GetLine() for address in found)
    first, last = (asked, last) if line <= last else (line, line)
    starts = Starts(line=first, path=path)
    # The first and last lines of an `async fn` also have the code that makes its future.
    makers = [one for one in found if casebook_async.bodies_of(target, one.GetFunction())]
    if any(one.GetFunction().GetStartAddress().GetLineEntry().GetLine() >= first for one in makers):
        starts.addresses = makers
        move_to_bodies(target, starts, is_traced=False)
        return starts
    found = [one for one in found if one not in makers] or found
    outermost = min(closure_depth(address) for address in found)
    for address in found:
        if closure_depth(address) > outermost:
            continue
        start = start_in(target, address, first, last, is_loop=site["is_loop"] and first == asked)
        starts.is_exact = starts.is_exact and start is not None
        starts.addresses.append(address if start is None else start)
        if first != asked:
            asked_lines[identity(starts.addresses[-1])] = asked
    return starts


def locations(target: Any, names: set[str], path: str, line: int) -> list[Any]:
    """lldb compares paths as the compiler wrote them, so a link on the way hides a file."""
    found = []
    for name in names:
        search = target.BreakpointCreateByLocation(name, line)
        for location in search:
            written = location.GetAddress().GetLineEntry().GetFileSpec().fullpath or ""
            if os.path.realpath(written) == path:
                found.append(location.GetAddress())
        target.BreakpointDelete(search.GetID())
    return found


def other_names(target: Any, path: str) -> set[str]:
    """The links to a file by which the program's own units know it."""
    deadline, written = time.monotonic() + SEARCH_SECONDS, set()
    for unit in target.GetModuleAtIndex(0).compile_units:
        if time.monotonic() > deadline:
            break
        if not re.search(r"^/rustc/|/registry/src/", unit.GetFileSpec().fullpath or ""):
            count = unit.GetNumSupportFiles()
            written |= {unit.GetSupportFileAtIndex(index).fullpath for index in range(count)}
    return {one for one in written if one and os.path.realpath(one) == path}


def closure_depth(address: Any) -> int:
    name = address.GetFunction().GetName() or ""
    in_rust = len(re.findall(r"(\$u7b\$|\{)(closure|async)", name))
    return in_rust or int(bool(re.search(r"operator\(\)|[<{']lambda|\b_FUN\b", name)))


def start_in(target: Any, address: Any, first: int, last: int, *, is_loop: bool) -> Any:
    """`None` where one function may hold several copies of the lines: a macro's, or inlined ones."""
    if not address.GetFunction().IsValid():
        return None
    if address.GetBlock().GetContainingInlinedBlock().IsValid():
        return None
    code: Code = code_of(address.GetFunction(), target)
    path = address.GetLineEntry().GetFileSpec().fullpath
    rows = [row for row in code.rows if row.path == path and first <= row.line <= last]
    if not rows or code.rows[0].path != path or code.rows[0].line > last:
        return None
    text = code_between(path, first, last + 1).split("\n")
    # Each way out of a block has its own copy of the closing brace.
    if re.fullmatch(r"[\s})\];,]*", text[0]):
        return None
    rows = [row for row in rows if row.offset >= code.body] or rows
    # An arm of a `match` binds its names first.
    arm = re.match(r"(?:(?!\bmatch\b).)*?=>", text[0])
    if arm and path.endswith(".rs"):
        rows = [row for row in rows if (row.line, row.column) > (first, arm.end())] or rows
    # The code that resumes an `await` can lie before the code that starts it.
    waits = [(first + i, one.find(".await") + 1) for i, one in enumerate(text) if ".await" in one]
    if waits:
        rows = [row for row in rows if (row.line, row.column) < waits[0]] or rows
    start = max(rows[0].offset, code.body)
    return code.address(code.loop_head(start, {row.offset for row in rows}) if is_loop else start)
