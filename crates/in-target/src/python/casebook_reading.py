"""Works out, as a statement runs, which earlier write is behind each of its values."""

from __future__ import annotations

import _ast
from _collections import deque
from types import FunctionType, MethodType

import casebook_paths as paths
import casebook_provenance as provenance
import casebook_shapes as shapes
from casebook_paths import NOWHERE
from casebook_provenance import (
    MAX_SOURCES,
    Write,
    is_sequence,
    is_shared,
    item_key,
    members,
    search,
)
from casebook_values import fields_of, is_composite

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping
    from types import CodeType, FrameType
    from typing import Any

    from casebook_provenance import Contents, Key
    from casebook_shapes import Shape

MAX_OPERANDS = 6

LITERAL = "written as a literal"
# A key that is no plain value is looked for among this many.
MAX_SCANNED_KEYS = 1_000

UNSEEN = "no write of it was seen: a library or native code may have made it"
TOO_COMMON = "it was taken from other values, and is too common a value to tell from which"

_LITERALS = (_ast.List, _ast.Tuple, _ast.Set, _ast.Dict)
_TAKERS = ("pop", "popleft")
_GETTERS = ("__getitem__", "__getattr__", "__getattribute__", "__get__", "__missing__")


class Variables:
    """The writes behind the variables that one call sees."""

    def __init__(self, frame: FrameType, closures: dict[tuple[str, str], Contents]) -> None:
        code = self.code = frame.f_code
        self.module = provenance.module_contents(frame.f_globals)
        self.is_module = code.co_name == "<module>"
        self.own = self.module.parts if self.is_module else {}
        self.closures = closures
        self.shared = (*code.co_cellvars, *code.co_freevars)

    def closure(self, name: str) -> Contents:
        """Python does not tell which cell a variable is, so those of one name go by value."""
        key = self.code.co_filename, name
        return self.closures.get(key) or self.closures.setdefault(
            key, provenance.Contents(None, None)
        )

    def is_global(self, name: str) -> bool:
        return bool(self.code.co_flags & 1) and name not in self.code.co_varnames

    def read(self, frame: FrameType, own: Mapping[str, Any], name: str) -> object:
        if name in own:
            return own[name]
        if name in self.code.co_varnames or name in self.shared:
            return NOWHERE
        return frame.f_globals.get(name, frame.f_builtins.get(name, NOWHERE))

    def get(self, name: str, value: object) -> Write | None:
        if name in self.shared:
            write = self.closure(name).get(name, value, is_sequence=True)
        else:
            write = self.own.get(name) or self.module.parts.get(name)
        return write if write and write.is_of(value) else None

    def put(self, name: str, write: Write) -> None:
        if name in self.shared:
            self.closure(name).put(name, write)
        else:
            (self.module.parts if self.is_global(name) else self.own)[name] = write


class Reading:
    """One run of a statement. What it reads is noted before it runs, since it may overwrite that."""

    def __init__(
        self,
        shape: Shape,
        variables: Variables,
        on_made: Callable[[Write, object, list[Write]], None],
        unfollowed: dict[Key, Write],
    ) -> None:
        self.shape, self.variables, self.on_made = shape, variables, on_made
        self.code = variables.code
        # The last statement that wrote to each attribute, or to any item, without being followed.
        self.unfollowed = unfollowed
        # By the id of a node: what it read, or what the call returned.
        self.known: dict[int, Write] = {}
        # What the project's code returned to it, or to library code that it called.
        self.results: deque[tuple[CodeType, Write]] = deque(maxlen=MAX_SOURCES)
        # By the id of a call: the code that it runs, or a class.
        self.callees: dict[int, CodeType | type] = {}
        # The ids of the calls that ask a container for a key that it lacks.
        self.missing: set[int] = set()
        # The ids of the calls that have reached the project's code.
        self.entered: set[int] = set()
        # The writes in the body of the class that it defines.
        self.body: dict[Key, Write] | None = None

    def begin(self, frame: FrameType, nodes: list[Any]) -> dict[int, object]:
        """Returns the values of `nodes` by their ids, which the caller must not keep."""
        values: dict[int, object] = {}
        own = frame.f_locals
        for node in nodes:
            if isinstance(node, _ast.Name):
                value = self.variables.read(frame, own, node.id)
                if value is not NOWHERE:
                    write = self.variables.get(node.id, value) or self.unseen(node, value)
            else:
                if isinstance(node, _ast.Call):
                    self.note_callee(node, values)
                owner, holder, key, value = _follow(node, values)
                if value is not NOWHERE:
                    write = self.part(self.known[id(owner)], holder, key, value)
                elif isinstance(node, _ast.Call) and type(key) is tuple and len(key) == 1:
                    self.missing.add(id(node))
            if value is not NOWHERE:
                values[id(node)], self.known[id(node)] = value, write
        return values

    def look(self, frame: FrameType, node: Any) -> tuple[object, Key, object]:
        """What holds the path `node` now, under which key, and its value."""
        values: dict[int, object] = {}
        own = frame.f_locals
        found: tuple[object, Key, object] = NOWHERE, None, NOWHERE
        for part in shapes.walk(node):
            if isinstance(part, _ast.Name):
                found = NOWHERE, part.id, self.variables.read(frame, own, part.id)
            elif isinstance(part, (*shapes.PATHS, _ast.Call)):
                is_taken = isinstance(part, _ast.Call) and shapes.called_name(part) in _TAKERS
                found = (NOWHERE, None, NOWHERE) if is_taken else _follow(part, values)[1:]
            else:
                found = NOWHERE, None, part.value if isinstance(part, _ast.Constant) else NOWHERE
            if found[2] is not NOWHERE:
                values[id(part)] = found[2]
        return found

    def unseen(self, node: Any, value: object) -> Write:
        earlier = self.variables.own.get(node.id)
        if earlier and earlier.identity == id(NOWHERE):
            write = Write(earlier.code, earlier.line, earlier.how, value, None)
            write.gap = earlier.gap
        else:
            write = Write(self.code, node.lineno, f"read from {node.id}", value, None)
            write.gap = UNSEEN
        self.variables.put(node.id, write)
        return write

    def note_callee(self, call: Any, values: dict[int, object]) -> None:
        function = values.get(id(call.func))
        if type(function) is MethodType:
            function = function.__func__
        if type(function) is FunctionType:
            self.callees[id(call)] = function.__code__
        elif issubclass(type(function), type):
            self.callees[id(call)] = type

    def part(self, owner: Write, holder: object, key: Key, value: object) -> Write:
        """The write behind `value`, which `holder` has under `key`."""
        contents = provenance.contents_of(holder) or owner.contents
        write = contents and contents.get(key, value, is_sequence(holder))
        if write:
            return write
        if type(key) is str and not (contents and key in contents.parts):
            kind = holder if issubclass(type(holder), type) else type(holder)
            for base in vars(type)["__mro__"].__get__(kind):
                inherited = provenance.contents_of(base)
                write = write or (inherited and inherited.get(key, value, is_sequence=False))
        write = write or self.arrived(owner, contents, key, value)
        if contents:
            contents.parts[key] = write
        return write

    def arrived(self, owner: Write, contents: Contents | None, key: Key, value: object) -> Write:
        """For a part that no statement was seen to write."""
        parent = contents and search(contents.sources, value, key if _is_named(key) else None)
        maker = (contents and contents.maker) or owner.root or owner
        skipped = self.unfollowed.get(key if type(key) is str else ())
        if parent:
            return Write(maker.code, maker.line, "copied with its container", value, parent)
        if skipped:
            write = Write(skipped.code, skipped.line, "probably written", value, None)
            write.gap = "that statement ran too often to be followed"
            return write
        write = Write(maker.code, maker.line, f"came inside a value {maker.how}", value, None)
        write.gap = maker.gap
        if contents and write.contents and write.contents.maker is write:
            write.contents.maker, write.contents.sources = maker, contents.sources
        if contents and (key in contents.parts or contents.is_followed):
            is_tie = contents.by_identity.get(id(value), write) is None
            write.how = f"its container was {maker.how}"
            write.gap = TOO_COMMON if is_tie else UNSEEN
        elif (
            contents and is_shared(value) and any(_may_hold(one, value) for one in contents.sources)
        ):
            write.gap = TOO_COMMON
        return write

    def source(self, node: Any) -> Write | None:
        """The write behind `node`, if it read or was given a value."""
        while isinstance(node, (_ast.Await, _ast.NamedExpr, _ast.Starred)):
            node = node.value
        write = self.known.get(id(node))
        if write is None and isinstance(node, (_ast.Attribute, _ast.Subscript)):
            names = (getattr(node, "attr", None), *_GETTERS)
            write = next(
                (one for code, one in reversed(self.results) if code.co_name in names), None
            )
        return write

    def inputs(self, node: Any) -> list[Write]:
        """The writes behind the outermost parts of `node` that have one, and behind its calls."""
        return [write for _, write in self.operands(node)] + [write for _, write in self.results]

    def operands(self, node: Any) -> list[tuple[Any, Write]]:
        found, pending = [], shapes.children(node)[::-1]
        while pending:
            part = pending.pop()
            if id(part) in self.known:
                found.append((part, self.known[id(part)]))
            else:
                pending += shapes.children(part)[::-1]
        return found

    def explain(self, node: Any, value: object) -> Write:
        """The write behind `value`, which is what `node` came to."""
        while isinstance(node, (_ast.Await, _ast.NamedExpr)):
            node = node.value
        write = self.source(node)
        if write and write.is_of(value):
            return write
        if isinstance(node, (_ast.IfExp, _ast.BoolOp)):
            return self.choose(node, value)
        if isinstance(node, _ast.Constant):
            return self.made(node, LITERAL, value)
        inputs = self.inputs(node)
        is_computed = not isinstance(node, (*shapes.PATHS, _ast.Call))
        write = (
            None
            if isinstance(node, _LITERALS)
            else search(inputs, value, depth=0 if is_computed else 2)
        )
        if write:
            return write
        if isinstance(node, _ast.Call):
            return self.called(node, value, inputs)
        if isinstance(node, _LITERALS):
            write = self.made(node, LITERAL, value, inputs, is_whole=False)
            self.fill_literal(node, write, value)
            return write
        if is_computed or isinstance(getattr(node, "slice", None), _ast.Slice):
            is_literal = not inputs and not any(
                isinstance(one, _ast.Call) for one in shapes.walk(node)
            )
            return self.made(node, LITERAL if is_literal else "computed", value, inputs)
        return self.read_indirectly(node, value, inputs)

    def read_indirectly(self, node: Any, value: object, inputs: list[Write]) -> Write:
        """For a path that starts at a call, or whose key is computed."""
        owner = self.source(getattr(node, "value", None))
        contents = owner and owner.contents
        if contents:
            key = getattr(node, "attr", None) or (_constant(getattr(node, "slice", None), {}),)
            write = contents.get(key, value, is_sequence=type(key) is not str)
            if write:
                return write
        write = self.made(node, f"read from {shapes.text(node)}", value, inputs)
        write.gap = "it was read through code that is not the project's, or no write of it was seen"
        return write

    def choose(self, node: Any, value: object) -> Write:
        branches = node.values if isinstance(node, _ast.BoolOp) else [node.body, node.orelse]
        fitting: list[Any] = []
        unknown = []
        for branch in branches:
            write = self.source(branch)
            if isinstance(branch, _ast.Constant):
                is_same = type(branch.value) is type(value) and branch.value == value
                fitting += [branch] * is_same
            elif write is None:
                unknown.append(branch)
            elif write.is_of(value):
                fitting.append(branch)
        possible = fitting if fitting and not is_shared(value) else fitting + unknown
        if len(possible) == 1:
            return self.explain(possible[0], value)
        return self.made(node, "chosen", value, self.inputs(node))

    def called(self, call: Any, value: object, inputs: list[Write]) -> Write:
        """For a call that returned nothing from the project's code."""
        if id(call) in self.missing:
            default = self.source(call.args[1]) if len(call.args) == 2 else None
            how = "given as the default of a missing key"
            if default and default.is_of(value):
                return Write(self.code, call.lineno, how, value, default)
            return self.made(call, how, value, inputs)
        if self.callees.get(id(call)) is type and is_composite(type(value)):
            write = self.made(call, "created", value, inputs, is_whole=False)
            self.fill_created(call, write, value)
            return write
        return self.made(call, f"returned by {shapes.text(call)}", value, inputs)

    def made(
        self, node: Any, how: str, value: object, inputs: Any = (), is_whole: bool = True
    ) -> Write:
        write = Write(self.code, node.lineno, how, value, None)
        named = {shapes.text(part): one for part, one in self.operands(node)} if inputs else {}
        shown = [(text, one.frozen) for text, one in named.items() if one.contents is None]
        write.operands = tuple(shown[:MAX_OPERANDS])
        if write.contents and write.contents.maker is write:
            write.contents.sources = list(inputs)[-MAX_SOURCES:]
        if is_whole:
            self.on_made(write, value, inputs)
        return write

    def fill_literal(self, node: Any, write: Write, value: object) -> None:
        items = members(value)
        parts = node.values if isinstance(node, _ast.Dict) else node.elts
        keys = getattr(node, "keys", parts)
        is_aligned = len(items) == min(len(parts), provenance.MAX_MEMBERS) and not any(
            key is None or isinstance(key, _ast.Starred) for key in keys
        )
        if write.contents and is_aligned and not isinstance(node, _ast.Set):
            write.contents.is_followed = len(items) == len(parts)
            for part, (key, item) in zip(parts, items):
                write.contents.put(key, self.explain(part, item))
        else:
            write.how = "built"
        self.on_made(write, value, self.inputs(node))

    def fill_created(self, call: Any, write: Write, value: object) -> None:
        """A dataclass, a named tuple or a library's record takes its arguments as they are."""
        given = {named.arg: named.value for named in call.keywords}
        kind = type(value)
        order = paths.attribute(kind, "_fields")
        if order is NOWHERE:
            order = paths.attribute(kind, "__dataclass_fields__")
        has_order = type(order) in (tuple, dict)
        if has_order and not any(isinstance(one, _ast.Starred) for one in call.args):
            given.update(zip(order, call.args))  # type: ignore[call-overload]
        contents = write.contents
        for key, item in members(value) if contents else ():
            name = key[0] if type(key) is tuple and kind is dict else key
            if contents and name in given and not contents.get(key, item, is_sequence=False):
                parent = self.explain(given[name], item)
                how = f"given as {name} to {shapes.text(call.func)}"
                contents.put(key, Write(self.code, given[name].lineno, how, item, parent))
        if not has_order:
            write.how = f"made by {shapes.text(call)}"
        self.on_made(write, value, self.inputs(call))


def _may_hold(source: Write, value: object) -> bool:
    return source.is_of(value) or bool(source.contents and id(value) in source.contents.by_identity)


def _is_named(key: Key) -> bool:
    """Whether a copy of the container has the same value under this key."""
    return type(key) is str or (type(key) is tuple and type(key[0]) is str)


def _follow(node: Any, values: dict[int, object]) -> tuple[Any, object, Key, object]:
    """The node and the value of what `node` reads from, the key, and what is there."""
    owner, key = _link(node, values)
    holder = values.get(id(owner), NOWHERE)
    if holder is NOWHERE or (type(key) is tuple and key[0] is NOWHERE):
        return owner, holder, None, NOWHERE
    return owner, holder, _key(holder, key), _read(holder, key)


def _link(node: Any, values: dict[int, object]) -> tuple[Any, Any]:
    """The node of the object that `node` reads from, and the name, or the key in a tuple."""
    if isinstance(node, _ast.Attribute):
        return node.value, node.attr
    if isinstance(node, _ast.Subscript):
        return node.value, (_constant(node.slice, values),)
    name, given = shapes.called_name(node), [_constant(one, values) for one in node.args[:2]]
    if isinstance(node.func, _ast.Name):
        is_getattr = name == "getattr" and len(given) == 2 and type(given[1]) is str
        return (node.args[0], given[1]) if is_getattr else (None, None)
    owner = getattr(node.func, "value", None)
    base = paths.item_base(values.get(id(owner)))
    if base is dict and name in ("get", "pop", "setdefault") and given:
        return owner, (given[0],)
    if base in (list, deque) and name in ("pop", "popleft"):
        return owner, (given[0] if given else -(name == "pop"),)
    return None, None


def _constant(node: Any, values: dict[int, object]) -> Any:
    """The value of a key, if it can be had without running anything."""
    if id(node) in values:
        return values[id(node)]
    if isinstance(node, _ast.Constant):
        return node.value
    if isinstance(node, _ast.Tuple):
        parts = tuple(_constant(part, values) for part in node.elts)
        return parts if paths.are_plain((parts,)) else NOWHERE
    if isinstance(node, _ast.UnaryOp) and isinstance(node.op, _ast.USub):
        number = _constant(node.operand, values)
        return -number if type(number) is int else NOWHERE
    if isinstance(node, _ast.BinOp) and isinstance(node.op, (_ast.Add, _ast.Sub)):
        left, right = _constant(node.left, values), _constant(node.right, values)
        if type(left) is int and type(right) is int:
            return left + right if isinstance(node.op, _ast.Add) else left - right
    return NOWHERE


def _read(holder: Any, key: Any) -> object:
    if type(key) is str:
        fields = dict(fields_of(holder)) if issubclass(type(holder), tuple) else {}
        return fields[key] if key in fields else paths.attribute(holder, key)
    if paths.item_base(holder) is not dict:
        return paths.item(holder, key[0])
    if paths.are_plain(key):
        return dict.get(holder, key[0], NOWHERE)
    is_small = dict.__len__(holder) <= MAX_SCANNED_KEYS
    return (
        next((one for own, one in dict.items(holder) if own is key[0]), NOWHERE)
        if is_small
        else NOWHERE
    )


def _key(holder: Any, key: Any) -> Key:
    if type(key) is str:
        return key
    base = paths.item_base(holder)
    is_from_end = base not in (None, dict) and type(key[0]) is int and key[0] < 0
    return (key[0] + base.__len__(holder),) if is_from_end else item_key(key[0])
