"""Finds the paths, such as `self.rows[i]`, through which a statement may write, and follows them.

Following a path reads only what Python would find without running any of the program's code. A
path through a property, a `__getitem__` or a call leads nowhere.
"""

from __future__ import annotations

import _ast
from _collections import OrderedDict, defaultdict, deque
from types import GetSetDescriptorType, MemberDescriptorType, WrapperDescriptorType

from casebook_values import preview

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator, Mapping
    from typing import Any

    from casebook_statements import Statement

MAX_PATHS = 8
# Looking a key up may compare it with any other, so all of a dict's keys must be known to be plain.
MAX_CHECKED_KEYS = 20_000
# Once a process has checked this many in all, only small dicts and the newest key are looked up.
KEYS_IN_ALL = 10_000_000
SMALL_DICT_KEYS = 200

NOWHERE = object()

_PLAIN = frozenset(map(id, (bool, int, float, str, bytes, type(None))))
_BUILT_IN_ITEMS = frozenset(map(id, (list, tuple, deque, dict, OrderedDict, defaultdict)))
_DEFINITIONS = (_ast.FunctionDef, _ast.AsyncFunctionDef, _ast.ClassDef, _ast.Lambda)
_LINKS = (_ast.Attribute, _ast.Subscript)

_checked_keys = 0

_mro_of = vars(type)["__mro__"].__get__
_names_of = vars(type)["__dict__"].__get__


class Paths:
    """What one statement names."""

    def __init__(self, statement: Statement) -> None:
        # The attributes, items and names that it assigns or deletes.
        self.targets: list[Any] = []
        # What it may change in place: the owners of those, and what it hands to a call.
        self.objects: list[Any] = []
        self.has_call = False
        for node in _own_nodes(statement):
            if isinstance(getattr(node, "ctx", None), (_ast.Store, _ast.Del)):
                if isinstance(node, (_ast.Name, *_LINKS)):
                    self.targets.append(node)
                if isinstance(node, _LINKS):
                    self.objects.append(node.value)
            elif isinstance(node, _ast.AugAssign):
                self.objects.append(node.target)
            elif isinstance(node, _ast.Call):
                self.has_call = True
                if isinstance(node.func, _ast.Attribute):
                    self.objects.append(node.func.value)
                self.objects += [*node.args, *(named.value for named in node.keywords)]
        self.objects = [node for node in self.objects if isinstance(node, (_ast.Name, *_LINKS))]
        del self.targets[MAX_PATHS:], self.objects[MAX_PATHS:]
        nodes = self.targets + self.objects
        self.is_simple = not self.has_call and all(isinstance(one, _ast.Name) for one in nodes)

    def may_write_inside(self, scope: Scope) -> bool:
        """False for the commonest statements, which only set the frame's own variables."""
        if not self.is_simple:
            return True
        for node in self.targets:
            if node.id not in scope.own_names:
                return True
        for node in self.objects:
            if id(type(scope.read(node.id))) not in _PLAIN:
                return True
        return False


class Path:
    """A variable and the steps from it, each an attribute's name or a key in a tuple."""

    def __init__(self, root: str, steps: tuple[Any, ...] = ()) -> None:
        self.root, self.steps = root, steps

    def follow(self, scope: Scope) -> object:
        value = scope.read(self.root)
        for step in self.steps:
            value = attribute(value, step) if type(step) is str else item(value, step[0])
        return value

    def __str__(self) -> str:
        steps = (f".{one}" if type(one) is str else f"[{preview(one[0])}]" for one in self.steps)
        return self.root + "".join(steps)


class Scope:
    """The variables that a frame sees at one moment."""

    def __init__(self, own: Mapping[str, Any], outer: Mapping[str, Any], names: Iterable[str]):
        self.own, self.outer, self.own_names = own, outer, names

    def read(self, name: str) -> object:
        if name in self.own:
            return self.own[name]
        return NOWHERE if name in self.own_names else self.outer.get(name, NOWHERE)

    def path(self, node: Any) -> Path | None:
        """The path that `node` means now, with the keys worked out."""
        if isinstance(node, _ast.Name):
            return Path(node.id)
        owner = self.path(node.value) if isinstance(node, _LINKS) else None
        if owner is None:
            return None
        if isinstance(node, _ast.Attribute):
            return Path(owner.root, (*owner.steps, node.attr))
        key = self.key(node.slice)
        return None if key is NOWHERE else Path(owner.root, (*owner.steps, (key,)))

    def key(self, node: Any) -> Any:
        value: Any = NOWHERE
        if isinstance(node, _ast.Constant):
            value = node.value
        elif isinstance(node, _ast.Tuple):
            value = tuple(map(self.key, node.elts))
        elif isinstance(node, _ast.UnaryOp) and isinstance(node.op, _ast.USub):
            number = self.key(node.operand)
            value = -number if type(number) is int else NOWHERE
        elif isinstance(node, _ast.BinOp) and isinstance(node.op, (_ast.Add, _ast.Sub)):
            left, right = self.key(node.left), self.key(node.right)
            if type(left) is int and type(right) is int:
                value = left + right if isinstance(node.op, _ast.Add) else left - right
        else:
            path = self.path(node)
            value = path.follow(self) if path else NOWHERE
        return value if are_plain((value,)) else NOWHERE


def are_plain(keys: Iterable[Any]) -> bool:
    """Whether these, which can be read twice, are only numbers, texts and tuples of them."""
    if _PLAIN.issuperset(map(id, map(type, keys))):
        return True
    parts = (part for key in keys for part in (key if type(key) is tuple else (key,)))
    return _PLAIN.issuperset(map(id, map(type, parts)))


def attribute(owner: Any, name: str) -> object:
    kind = type(owner)
    if owner is NOWHERE or is_intercepted(owner, name):
        return NOWHERE
    found = member(kind, name)
    if type(found) is MemberDescriptorType:
        try:
            return found.__get__(owner)
        except (AttributeError, TypeError):
            return NOWHERE
    if issubclass(kind, type):
        found = member(owner, name)
    else:
        own = item(own_dict(owner), name)
        if own is not NOWHERE:
            return own
    return NOWHERE if _has(found, "__get__") else found


def is_intercepted(owner: object, name: str) -> bool:
    """Whether reading this attribute runs code, whatever the object has stored under its name."""
    if type(member(type(owner), "__getattribute__")) is not WrapperDescriptorType:
        return True
    found = member(type(owner), name)
    if type(found) is MemberDescriptorType or not _has(found, "__get__"):
        return False
    return _has(found, "__set__") or _has(found, "__delete__")


def item(owner: Any, key: Any) -> object:
    base = item_base(owner)
    try:
        if base is dict:
            return _look_up(owner, key)
        return base.__getitem__(owner, key) if base and type(key) is int else NOWHERE
    except (IndexError, RuntimeError):
        return NOWHERE


def _look_up(owner: Any, key: Any) -> object:
    global _checked_keys
    size = dict.__len__(owner)
    if size > SMALL_DICT_KEYS:
        newest, value = next(reversed(dict.items(owner)))
        if are_plain((newest, key)) and newest == key:
            return value
        if size > MAX_CHECKED_KEYS or _checked_keys > KEYS_IN_ALL:
            return NOWHERE
        _checked_keys += size
    return dict.get(owner, key, NOWHERE) if are_plain(dict.keys(owner)) else NOWHERE


def item_base(value: object) -> Any:
    """The built-in container whose items are what `value[…]` gives, if there is one."""
    for base in _mro_of(type(value)):
        if id(base) in _BUILT_IN_ITEMS:
            return dict if issubclass(base, dict) else base
        if "__getitem__" in _names_of(base):
            break
    return None


def own_dict(value: object) -> Any:
    # A proxy may have a property of this name.
    holder = member(type(value), "__dict__")
    is_real = type(holder) is GetSetDescriptorType or type(holder) is MemberDescriptorType
    return holder.__get__(value) if is_real else None


def member(kind: type, name: str) -> Any:
    """What a class or one of its bases has under a name, before any descriptor has run."""
    for base in _mro_of(kind):
        names = _names_of(base)
        if name in names:
            return names[name]
    return NOWHERE


def _has(value: object, method: str) -> bool:
    return value is not NOWHERE and member(type(value), method) is not NOWHERE


def _own_nodes(statement: Statement) -> Iterator[Any]:
    """Its nodes, without those of a block below it or of a function that it defines."""
    top = statement.node
    # The body of a function may be on the line of its `def`.
    is_function = type(top).__name__.endswith("FunctionDef")
    pending: list[Any] = top.body[::-1] if is_function else [top]
    while pending:
        node = pending.pop()
        if not isinstance(node, _ast.AST) or isinstance(node, _DEFINITIONS):
            continue
        if getattr(node, "lineno", statement.first) in statement.lines:
            yield node
            for name in reversed(node._fields):
                part = getattr(node, name, None)
                pending += reversed(part) if type(part) is list else [part]
