"""Finds functions by the names that people write, which lldb cannot do for Rust or templates."""

from __future__ import annotations

import re
from typing import Any

STANDARD = re.compile(r"^(/rustc/|/usr/include/|/usr/lib/|[^/])|/lib/rustlib/|/include/c\+\+/")
DEPENDENCY = re.compile(r"/registry/src/|/git/checkouts/|^/rust/deps/")
ESCAPES = {"LT": "<", "GT": ">", "RF": "&", "BP": "*", "LP": "(", "RP": ")", "C": ","}


def unescaped(name: str) -> str:
    def letter(found: re.Match[str]) -> str:
        return chr(int(found[2], 16)) if found[2] else ESCAPES.get(found[1], "")

    name = re.sub(r"(^|::)_\$", r"\1$", re.sub(r"::h[0-9a-f]{16}$", "", name))
    return re.sub(r"\$(u([0-9a-f]{2})|[A-Z]+)\$", letter, name).replace("..", "::")


def parts_of(path: str) -> list[str]:
    """The parts of a path, without generic arguments, parameters or a result."""
    count = 1
    while count:
        path, count = re.subn(r"<[^<>]*>|\([^()]*\)|\[[^][]*\]", "", path.replace("->", ""))
    words = re.sub(r"\b(const|mut|dyn)\b|[&*]", " ", path).split()
    parts = [part for part in (words[-1] if words else "").split("::") if part]
    return ["std", *parts[1:]] if parts[:1] in (["core"], ["alloc"]) else parts


def spellings(name: str) -> list[list[str]]:
    """A method of an `impl` goes by its type and by its trait."""
    name = unescaped(name)
    found = re.fullmatch(r"(?:(.*?)::<impl |<)(.*)>::(\w+)(?:::<.*>)?", name)
    if not found:
        return [parts_of(name)]
    owners = re.split(r" as | for ", found[2])
    return [parts_of(found[1] or "") + parts_of(owner) + [found[3]] for owner in owners]


def closeness(wanted: str, name: str) -> int:
    """2 if `wanted` names the function, 1 if it may through a re-export, and otherwise 0."""

    def compare(asked: list[str], known: list[list[str]]) -> int:
        if any(parts[-len(asked) :] == asked for parts in known):
            return 2
        for parts in known:
            rest = iter(parts)
            is_free = len(parts) < 2 or not parts[-2][0].isupper() or parts[-2] in asked
            if is_free and parts[:1] + parts[-1:] == asked[:1] + asked[-1:]:
                if all(part in rest for part in asked):
                    return 1
        return 0

    known = spellings(name)
    return min(compare(asked, known) for asked in spellings(wanted))


def find(target: Any, wanted: str) -> list[Any]:
    """The addresses of the functions that `wanted` names. The user's own come before a library's."""
    wanted = re.sub(r"^(crate|self)::", "", wanted)
    asked = spellings(wanted)[0]
    if not asked or not asked[-1].isidentifier():
        return []
    search = target.BreakpointCreateByRegex(f"(^|::){asked[-1]}(::h[0-9a-f]{{16}}|<.*>)?$")
    addresses = [location.GetAddress() for location in search]
    target.BreakpointDelete(search.GetID())
    ranked: dict[tuple[int, int], list[Any]] = {}
    for address in addresses:
        inlined, function = address.GetBlock().GetContainingInlinedBlock(), address.GetFunction()
        names = [function.GetName() or ""]
        if inlined.IsValid():
            names.append(inlined.GetInlinedName() or "")
        fits = [closeness(wanted, name) for name in names]
        # A function's first line may lie in one that was inlined into it.
        source = function.GetStartAddress() if fits[0] else address
        path = source.GetLineEntry().GetFileSpec().fullpath or "/rustc/"
        rank = 0 if STANDARD.search(path) else 1 if DEPENDENCY.search(path) else 2
        # The standard library has a function for almost any bare name.
        if max(fits) and (rank or len(asked) > 1):
            ranked.setdefault((max(fits), rank), []).append(address)
    return ranked[max(ranked)] if ranked else []
