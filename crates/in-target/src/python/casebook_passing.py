"""Finds the writes behind the arguments of a call that has just begun."""

from __future__ import annotations

import _ast

import casebook_provenance as provenance
import casebook_shapes as shapes
from casebook_provenance import Write, members, search

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from types import CodeType
    from typing import Any

    from casebook_reading import Reading

_HAS_STAR, _HAS_TWO_STARS = 0x04, 0x08
_RECEIVERS = ("self", "cls")
_CONSTRUCTORS = ("__init__", "__new__")


def parameters(code: CodeType) -> tuple[str, ...]:
    starred = bool(code.co_flags & _HAS_STAR) + bool(code.co_flags & _HAS_TWO_STARS)
    return code.co_varnames[: code.co_argcount + code.co_kwonlyargcount + starred]


class Passing:
    """One call, seen from the nearest statement of the project's that led to it."""

    def __init__(self, code: CodeType, own: Mapping[str, Any], caller: Reading, is_direct: bool):
        self.code, self.own, self.caller, self.is_direct = code, own, caller, is_direct
        self.call: Any = None
        self.given: dict[str, Any] = {}
        fitting = [call for call in caller.shape.calls if self.fits(call)]
        # Each is made once, unless it is in a comprehension.
        for call in sorted(fitting, key=lambda call: id(call) in caller.entered):
            given = self.bind(call)
            if not is_direct or all(self.agrees(name, node) for name, node in given.items()):
                self.call, self.given = call, given
                break
        names = parameters(code)
        if self.call is None and is_direct and len(names) > 1:
            # A setter is given what the statement assigns.
            for statement in caller.shape.statements:
                if isinstance(statement, _ast.Assign) and caller.shape.links:
                    targets = {getattr(link, "attr", None) for link in caller.shape.links}
                    if code.co_name in (*targets, "__setattr__", "__setitem__", "__set__"):
                        self.given[names[-1]] = statement.value

    def fits(self, call: Any) -> bool:
        callee, name = self.caller.callees.get(id(call)), self.code.co_name
        if callee is type:
            return name in _CONSTRUCTORS
        if callee is not None and self.is_direct:
            return callee is self.code
        return name == shapes.called_name(call) or (name == "__call__" and self.is_direct)

    def bind(self, call: Any) -> dict[str, Any]:
        names = list(self.code.co_varnames[: self.code.co_argcount])
        given: dict[str, Any] = {}
        is_plain = self.caller.callees.get(id(call)) is self.code and isinstance(
            call.func, _ast.Name
        )
        receiver = getattr(call.func, "value", None)
        owner = self.caller.source(receiver)
        is_of_class = (
            owner is not None and names[:1] == ["self"] and not owner.is_of(self.own["self"])
        )
        is_explicit = (is_plain or is_of_class) and bool(call.args) and names[:1] != ["cls"]
        first = self.caller.source(call.args[0]) if is_explicit else None
        if names[:1] and names[0] in _RECEIVERS and not (first and first.is_of(self.own[names[0]])):
            names.pop(0)
        for name, node in zip(names, call.args):
            if isinstance(node, _ast.Starred):
                break
            given[name] = node
        given.update({one.arg: one.value for one in call.keywords if one.arg})
        return given

    def agrees(self, name: str, node: Any) -> bool:
        is_path = isinstance(node, shapes.PATHS) and name in self.own
        write = self.caller.source(node) if is_path else None
        return write is None or write.is_of(self.own[name])

    def explain(self, name: str, value: object) -> Write | None:
        """`None` if the caller shows no sign of `value`."""
        caller, node = self.caller, self.given.get(name)
        if name in _RECEIVERS and name == self.code.co_varnames[0]:
            return self.receiver(value)
        if node is not None and self.is_direct:
            return self.passed(name, value, caller.explain(node, value), node.lineno)
        known = caller.source(node)
        sources = [*caller.known.values(), *(write for _, write in caller.results)]
        write = known if known and known.is_of(value) else search(sources, value, (name,))
        if self.call is not None and self.is_direct:
            spread = [one for one in self.call.args if isinstance(one, _ast.Starred)]
            spread += [one.value for one in self.call.keywords if one.arg is None]
            if name in parameters(self.code)[self.code.co_argcount + self.code.co_kwonlyargcount :]:
                return self.gathered(value, spread)
            write = self.spread(spread, name, value) if spread else None
            if write is None and not spread:
                default = Write(self.code, self.code.co_firstlineno, "the default", value, None)
                default.name = name
                return default
        return write and self.passed(name, value, write, caller.shape.lines[0])

    def passed(self, name: str, value: object, write: Write, line: int) -> Write:
        how = f"passed as {name} to {provenance.name_of(self.code)}"
        write.name = write.name or name
        return Write(self.caller.code, line, how, value, write)

    def receiver(self, value: object) -> Write | None:
        caller = self.caller
        if self.call is not None and caller.callees.get(id(self.call)) is type:
            if self.code.co_name == "__init__":
                write = caller.known[id(self.call)] = caller.made(self.call, "created", value)
                if write.contents:
                    write.contents.is_followed = type(value).__base__ is object
                return write
        return search([*caller.known.values(), *caller.variables.own.values()], value, depth=1)

    def spread(self, nodes: list[Any], name: str | None, value: object) -> Write | None:
        """The write behind an argument that was given with `*` or `**`."""
        wholes = list(filter(None, map(self.caller.source, nodes)))
        for whole in wholes:
            write = whole.contents and whole.contents.get((name,), value, is_sequence=True)
            if write:
                return write
        return search(wholes, value, (name,))

    def gathered(self, value: object, spread: list[Any]) -> Write:
        """For `*args` or `**kwargs`."""
        whole = Write(
            self.caller.code, self.call.lineno, "gathered from the arguments", value, None
        )
        items = members(value)
        extra = self.call.args[len(self.call.args) - len(items) :] if not spread else []
        for index, (key, item) in enumerate(items):
            name = key[0] if type(key) is tuple and type(key[0]) is str else None
            is_aligned = name is None and len(extra) == len(items)
            node = extra[index] if is_aligned else self.given.get(name or "")
            write = self.caller.explain(node, item) if node else self.spread(spread, name, item)
            write = write or search(list(self.caller.known.values()), item, depth=0)
            if write and whole.contents:
                whole.contents.put(key, write)
        return whole
