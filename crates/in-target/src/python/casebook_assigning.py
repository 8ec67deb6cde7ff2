"""Notes what a statement that has run wrote to variables and into objects."""

from __future__ import annotations

import _ast
import sys
from _collections import deque

import casebook_provenance as provenance
import casebook_shapes as shapes
from casebook_paths import NOWHERE
from casebook_provenance import MAX_MEMBERS, Write, is_shared, members, search
from casebook_reading import TOO_COMMON, Reading

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import FrameType
    from typing import Any

    from casebook_provenance import Contents, Key

    # Finds the write behind a value that has just been stored.
    Giver = Callable[[object], Write]

_CONTAINERS = (list, dict, set, deque)
_CHANGERS = frozenset(
    "add append appendleft clear discard extend extendleft insert move_to_end pop popitem popleft"
    " remove reverse rotate setdefault sort update".split()
)
# These give the items of their first argument.
_ITERATORS = ("sorted", "reversed", "list", "tuple", "set", "iter")


class Assigning(Reading):
    """A statement that can also tell what it wrote."""

    def start(self, frame: FrameType) -> None:
        values = self.begin(frame, self.shape.reads)
        # Each object that unfollowed code may change: the call, its node, and the ids of its parts.
        self.outlines: list[tuple[Any, Any, dict[Key, int] | None]] = []
        for call in self.shape.calls:
            for node in self.exposed(call, values):
                is_append = shapes.called_name(call) == "append" and node is not call.args[0]
                self.outlines.append(
                    (call, node, None if is_append else _outline(values[id(node)]))
                )
        for statement in self.shape.statements:
            if isinstance(statement, _ast.AugAssign) and id(statement.target) in values:
                held = values[id(statement.target)]
                if issubclass(type(held), _CONTAINERS):
                    self.outlines.append((statement, statement.target, _outline(held)))

    def exposed(self, call: Any, values: dict[int, object]) -> list[Any]:
        """The nodes of what `call` may change without running the project's code."""
        name, receiver = shapes.called_name(call), getattr(call.func, "value", None)
        if issubclass(type(values.get(id(receiver))), _CONTAINERS):
            return [receiver] if name in _CHANGERS and (call.args or name != "append") else []
        callee = self.callees.get(id(call))
        is_reader = isinstance(call.func, _ast.Name) and name in vars(sys.modules["builtins"])
        if callee is type or (is_reader and name != "setattr"):
            return []
        nodes = [node for node in (receiver, *call.args[:2]) if id(node) in values]
        return [node for node in nodes if self.known[id(node)].contents]

    def finish(self, frame: FrameType, next_line: int) -> None:
        is_entering = next_line in self.shape.block or not self.shape.block
        for call, node, before in self.outlines:
            if id(call) not in self.entered:
                self.compare(frame, call, node, before)
        for walrus in self.shape.walruses:
            self.assign(frame, walrus.target, walrus.value, is_certain=False)
        for statement in self.shape.statements:
            self.finish_one(frame, statement, is_entering)

    def finish_one(self, frame: FrameType, statement: Any, is_entering: bool) -> None:
        is_certain = self.shape.is_certain
        if isinstance(statement, (_ast.Assign, _ast.AnnAssign)) and statement.value:
            for target in (
                statement.targets if isinstance(statement, _ast.Assign) else [statement.target]
            ):
                self.assign(frame, target, statement.value, is_certain)
        elif isinstance(statement, _ast.AugAssign):
            old = self.known.get(id(statement.target))
            if not (old and old.contents and old.is_of(self.look(frame, statement.target)[2])):
                self.assign(frame, statement.target, statement, is_certain)
        elif isinstance(statement, shapes.LOOPS) and is_entering:
            self.iterate(frame, statement.target, statement.iter)
        elif isinstance(statement, shapes.WITHS) and is_entering:
            for item in statement.items:
                if item.optional_vars:
                    self.store(frame, item.optional_vars, self.giver(item.context_expr, "entered"))
        elif isinstance(statement, _ast.Delete):
            for target in statement.targets:
                self.reorder(getattr(target, "value", None))
        else:
            self.define(frame, statement)

    def assign(self, frame: FrameType, target: Any, node: Any, is_certain: bool) -> None:
        is_unpacked = isinstance(target, (_ast.Tuple, _ast.List))
        parts = getattr(node, "elts", ()) if is_unpacked else ()
        if parts and len(parts) == len(target.elts) and not _has_star([*parts, *target.elts]):
            for inner, part in zip(target.elts, parts):
                self.assign(frame, inner, part, is_certain)
        elif is_unpacked:
            self.unpack(frame, target, self.source(node), node)
        else:
            self.store(frame, target, lambda value: self.explain(node, value), is_certain)

    def unpack(self, frame: FrameType, target: Any, whole: Write | None, node: Any) -> None:
        is_aligned = not _has_star(target.elts)
        for index, inner in enumerate(target.elts):
            contents = whole.contents if whole else None
            if isinstance(inner, (_ast.Tuple, _ast.List)):
                part = contents.parts.get((index,)) if contents and is_aligned else None
                self.unpack(frame, inner, part, node)
            else:
                key = (index,) if is_aligned else None
                self.store(
                    frame, inner, lambda value, key=key: self.element(whole, key, value, node)
                )

    def element(self, whole: Write | None, key: Key, value: object, node: Any) -> Write:
        """The write behind an item of `whole`, which `node` gave."""
        if whole and whole.contents:
            write = whole.contents.get(key, value, is_sequence=True)
            return write or self.arrived(whole, whole.contents, key, value)
        return self.giver(node, "taken")(value)

    def giver(self, node: Any, verb: str) -> Giver:
        def give(value: object) -> Write:
            # What a generator has just yielded needs no telling apart.
            last = self.results[-1][1] if self.results else None
            inputs = [*filter(None, [self.source(node)]), *self.inputs(node)]
            write = last if last and last.is_of(value) else search(inputs, value)
            if write is None:
                write = self.made(node, f"{verb} from {shapes.text(node)}", value, inputs)
                if is_shared(value) and any(one.contents and one.contents.parts for one in inputs):
                    write.gap = TOO_COMMON
            return write

        return give

    def iterate(self, frame: FrameType, target: Any, node: Any) -> None:
        name = shapes.called_name(node) if isinstance(node, _ast.Call) else None
        inner = getattr(target, "elts", [])
        if name in _ITERATORS and node.args:
            self.iterate(frame, target, node.args[0])
        elif name == "enumerate" and node.args and len(inner) == 2:
            self.store(frame, inner[0], lambda value: self.made(node, "counted", value))
            self.iterate(frame, inner[1], node.args[0])
        elif name == "zip" and inner and len(inner) == len(node.args):
            for part, argument in zip(inner, node.args):
                self.iterate(frame, part, argument)
        elif name == "range":
            self.store(
                frame, target, lambda value: self.made(node, "counted", value, self.inputs(node))
            )
        elif name == "items" and len(inner) == 2 and isinstance(node.func, _ast.Attribute):
            key = provenance.item_key(self.look(frame, inner[0])[2])
            whole = self.source(node.func.value)
            self.store(frame, inner[0], self.key_giver(whole, node))
            self.store(frame, inner[1], lambda value: self.element(whole, key, value, node))
        else:
            is_values = name == "values" and isinstance(node.func, _ast.Attribute)
            self.take_item(frame, target, node.func.value if is_values else node, is_values)

    def take_item(self, frame: FrameType, target: Any, node: Any, is_values: bool) -> None:
        whole, held = self.source(node), self.look(frame, node)[2]
        if issubclass(type(held), dict) and not is_values:
            self.store(frame, target, self.key_giver(whole, node))
        elif isinstance(target, (_ast.Tuple, _ast.List)):
            self.unpack(frame, target, self.results[-1][1] if self.results else None, node)
        elif self.results or whole is None:
            self.store(frame, target, self.giver(node, "taken"))
        else:
            self.store(frame, target, lambda value: self.element(whole, None, value, node))

    def key_giver(self, whole: Write | None, node: Any) -> Giver:
        def give(value: object) -> Write:
            contents = whole.contents if whole else None
            stored = contents and contents.parts.get(provenance.item_key(value))
            place = stored or (contents and contents.maker)
            if not place:
                return self.made(node, f"taken from {shapes.text(node)}", value)
            write = Write(place.code, place.line, "used as a key", value, None)
            write.gap = "the past of a key is not followed"
            return write

        return give

    def define(self, frame: FrameType, statement: Any) -> None:
        """Imports, definitions, and the names that a handler or a pattern binds."""
        own = frame.f_locals
        aliases = getattr(statement, "names", ()) if isinstance(statement, _ast.ImportFrom) else ()
        for alias in aliases:
            name = alias.asname or alias.name
            write = name in own and _imported(frame, statement, alias.name, own[name])
            if write:
                self.variables.put(name, write)
        name = getattr(statement, "name", None)
        if type(name) is str and name in own:
            how = "caught" if isinstance(statement, _ast.ExceptHandler) else "defined"
            write = Write(self.code, statement.lineno, how, own[name], None)
            if write.contents and self.body is not None:
                write.contents.parts.update(self.body)
            self.variables.put(name, write)

    def store(self, frame: FrameType, target: Any, give: Any, is_certain: bool = True) -> None:
        if isinstance(target, _ast.Starred):
            target = target.value
        if not isinstance(target, shapes.PATHS):
            for name in shapes.walk(target):
                if isinstance(name, _ast.Name):
                    self.store(frame, name, self.giver(target, "unpacked"))
            return
        holder, key, value = self.look(frame, target)
        if isinstance(target, _ast.Subscript) and isinstance(target.slice, _ast.Slice):
            self.reorder(target.value)
        if value is NOWHERE:
            return
        if isinstance(target, _ast.Name):
            if is_certain or not self.variables.get(target.id, value):
                self.variables.put(target.id, self.named(target, give(value), value))
            return
        contents = self.contents_at(target.value, holder)
        old = contents and contents.get(key, value, is_sequence=False)
        # A `__setattr__` or `__setitem__` of the project's has made the write itself.
        if contents and not (old and (self.results or not is_certain)):
            write = give(value)
            name = shapes.text(target)
            write.name = write.name or name
            contents.last = Write(self.code, target.lineno, f"stored in {name}", value, write)
            contents.put(key, contents.last)

    def named(self, target: Any, write: Write, value: object) -> Write:
        """A copy to a local variable is no link of the chain."""
        if write.parent is None and write.code is self.code and write.line in self.shape.lines:
            write.name = write.name or target.id
        elif self.variables.is_global(target.id) and target.id not in self.variables.shared:
            return Write(self.code, target.lineno, f"stored in {target.id}", value, write)
        return write

    def contents_at(self, node: Any, holder: object) -> Contents | None:
        owner = self.known.get(id(node))
        if owner and not owner.is_of(holder):
            return None
        return provenance.contents_of(holder) or (owner.contents if owner else None)

    def reorder(self, node: Any) -> None:
        owner = self.known.get(id(node))
        if owner and owner.contents:
            owner.contents.is_reordered = True

    def compare(
        self, frame: FrameType, call: Any, node: Any, before: dict[Key, int] | None
    ) -> None:
        holder: Any = self.look(frame, node)[2]
        contents = self.contents_at(node, holder)
        if contents is None:
            return
        is_call, name = isinstance(call, _ast.Call), shapes.text(node)
        if before is None and issubclass(type(holder), (list, deque)):
            base = list if issubclass(type(holder), list) else deque
            size = base.__len__(holder)
            changed: list[Any] = [((size - 1,), base.__getitem__(holder, -1))] if size else []
        else:
            changed = _changes(contents, holder, before or {})
        how = f"put in {name} by {shapes.called_name(call) if is_call else 'an update'}"
        for key, value in changed if before is None else changed[:MAX_MEMBERS]:
            if before is None or not contents.get(key, value, is_sequence=False):
                write = self.added(call, key, value, is_alone=len(changed) == 1)
                contents.last = Write(self.code, call.lineno, how, value, write)
                contents.put(key, contents.last)

    def added(self, call: Any, key: Key, value: object, is_alone: bool) -> Write:
        """The write behind a part that a call has put in an object."""
        if isinstance(call, _ast.Call):
            name = key[0] if type(key) is tuple else key
            given = next((one.value for one in call.keywords if one.arg and one.arg == name), None)
            takes_one = (
                "append",
                "appendleft",
                "add",
                "insert",
                "setdefault",
                "setattr",
                "heappush",
            )
            if is_alone and call.args and shapes.called_name(call) in takes_one:
                given = given or call.args[-1]
            if given:
                return self.explain(given, value)
        inputs = self.inputs(call)
        return search(inputs, value, key) or self.made(call, "made", value, inputs)


def _outline(value: object) -> dict[Key, int]:
    return {key: id(item) for key, item in members(value)}


def _changes(contents: Contents, holder: object, before: dict[Key, int]) -> list[Any]:
    now = members(holder)
    changed = [(key, item) for key, item in now if before.get(key) != id(item)]
    if not provenance.is_sequence(holder):
        return changed
    if len(now) >= MAX_MEMBERS:
        # What came in further on is not seen.
        contents.is_reordered, contents.is_followed = True, True
    if any(key in before for key, _ in changed) or len(now) < len(before):
        contents.is_reordered = True
        old = set(before.values())
        return [(key, item) for key, item in changed if id(item) not in old]
    return changed


def _has_star(nodes: list[Any]) -> bool:
    return any(isinstance(node, _ast.Starred) for node in nodes)


def _imported(frame: FrameType, statement: Any, name: str, value: object) -> Write | None:
    package = (frame.f_globals.get("__package__") or "").split(".")
    start = package[: len(package) + 1 - statement.level] if statement.level else []
    module = sys.modules.get(".".join([*start, *filter(None, [statement.module])]))
    contents = provenance.contents_of(module)
    return contents.get(name, value, is_sequence=False) if contents else None
