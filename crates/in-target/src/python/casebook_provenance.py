"""The past of values: the write that put each where it is, and the one before that.

Nothing here holds an object of the program's, so those die when they would have. A write knows its
value by id, and is believed only while the place still holds that very value.
"""

from __future__ import annotations

from _collections import deque
from _weakref import ref
from itertools import islice
from types import ModuleType

import casebook_paths as paths
import casebook_places as places
import casebook_scenes as scenes
from casebook_values import fields_of, freeze, is_composite, is_shown_whole

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType
    from typing import Any

    from casebook_scenes import Message

    # An attribute's name, or an item's key in a tuple.
    Key = object

# Of a longer chain, the first write and the latest are kept.
MAX_CHAIN = 40
# How many items or fields of one object are looked at together.
MAX_MEMBERS = 200
# How many containers deep a value is looked for, when one was built from others.
MAX_SEARCH_DEPTH = 4
MAX_SOURCES = 200

_SEQUENCES = (list, tuple, deque, set, frozenset)


class Write:
    """A statement made a value, or handed on that of `parent`."""

    __slots__ = (
        "code",
        "contents",
        "depth",
        "frozen",
        "gap",
        "how",
        "identity",
        "kind",
        "length",
        "line",
        "name",
        "operands",
        "parent",
        "root",
    )

    def __init__(self, code: CodeType, line: int, how: str, value: object, parent: Write | None):
        self.code, self.line, self.how = code, line, how
        self.identity, self.kind = id(value), id(type(value))
        self.name = ""
        self.operands: tuple[tuple[str, Any], ...] = ()
        # Why what came before is not known.
        self.gap: str | None = None
        self.root: Write | None = parent and (parent.root or parent)
        self.parent: Write | None = parent if parent and parent.depth < MAX_CHAIN else self.root
        self.depth: int = self.parent.depth + 1 if self.parent else 0
        self.length: int = parent.length + 1 if parent else 1
        self.frozen: Any = parent.frozen if parent else freeze(value)
        self.contents: Contents | None = parent.contents if parent else None
        if parent is None and is_composite(type(value)):
            self.contents = contents_of(value) or Contents(self, value)

    def is_of(self, value: object) -> bool:
        return self.identity == id(value) and self.kind == id(type(value))

    def chain(self) -> list[Write]:
        """The oldest first."""
        writes = [self]
        while writes[-1].parent:
            writes.append(writes[-1].parent)
        return writes[::-1]

    def message(self) -> Message:
        return {
            "frame": {**scenes.place(self.code, self.line), "function": name_of(self.code)},
            "first_line": self.code.co_firstlineno,
            "how": self.how,
            "value": scenes.variable(self.name, self.frozen),
            "operands": [scenes.variable(*operand) for operand in self.operands],
        }


class Contents:
    """The writes into one object."""

    __slots__ = (
        "by_identity",
        "is_followed",
        "is_reordered",
        "last",
        "maker",
        "parts",
        "sources",
        "weak",
    )

    def __init__(self, maker: Write | None, value: object) -> None:
        self.maker = maker
        self.parts: dict[Key, Write] = {}
        # Items move, so they are also known by their value. `None` is one with several writers.
        self.by_identity: dict[int, Write | None] = {}
        self.is_reordered = False
        # It began with no parts but those in `parts`.
        self.is_followed = False
        # What it was built from, where its parts may have a past.
        self.sources: list[Write] = []
        self.last: Write | None = None
        self.weak: Any = None
        if type(value).__weakrefoffset__:
            key = id(value)
            self.weak = ref(value, lambda _, forget=_objects.pop: forget(key, None))  # type: ignore[misc]
            _objects[key] = self

    def put(self, key: Key, write: Write) -> None:
        self.parts[key] = write
        other = self.by_identity.get(write.identity, write)
        is_alike = other is not None and (other.code, other.line) == (write.code, write.line)
        is_clear = is_alike or not is_shared(write.frozen)
        self.by_identity[write.identity] = write if is_clear else None

    def get(self, key: Key, value: object, is_sequence: bool) -> Write | None:
        write = self.parts.get(key)
        if is_sequence and (self.is_reordered or not (write and write.is_of(value))):
            write = self.by_identity.get(id(value))
        return write if write and write.is_of(value) else None


# The objects that can be told from a later one at their address, by id.
_objects: dict[int, Contents] = {}
# The variables of each module, by the id of its dict.
_modules: dict[int, Contents] = {}
_names: dict[int, str] = {}


def name_of(code: CodeType) -> str:
    return _names.get(id(code)) or _names.setdefault(id(code), places.qualified_name(code))


def contents_of(value: object) -> Contents | None:
    if type(value) is ModuleType:
        return module_contents(vars(value))
    contents = _objects.get(id(value))
    return contents if contents and contents.weak() is value else None


def module_contents(variables: dict[str, Any]) -> Contents:
    return _modules.get(id(variables)) or _modules.setdefault(id(variables), Contents(None, None))


def is_shared(value: Any) -> bool:
    """Whether Python uses one object for every value like this, so that its id proves nothing."""
    kind = type(value)
    if kind is int:
        return bool(-5 <= value <= 256)
    return value is None or kind is bool or ((kind is str or kind is bytes) and len(value) < 2)


def search(
    sources: list[Write], value: object, key: Key = None, depth: int = MAX_SEARCH_DEPTH
) -> Write | None:
    """The write of `value` among `sources` or inside them. A shared value needs the same name."""
    is_distinct = not is_shared(value)
    for source in sources:
        if is_distinct and source.is_of(value):
            return source
    for contents in filter(None, (source.contents for source in sources if depth)):
        write = contents.by_identity.get(id(value)) if is_distinct else contents.parts.get(key)
        if write and write.is_of(value):
            return write
        inner = contents.sources[:8]
        if is_distinct and depth == MAX_SEARCH_DEPTH:
            inner += islice(contents.parts.values(), MAX_MEMBERS)
        write = search(inner, value, key, depth - 1)
        if write:
            return write
    return None


def item_key(key: object) -> Key:
    return (key,) if paths.are_plain((key,)) else (None, id(key))


def is_sequence(value: object) -> bool:
    return issubclass(type(value), _SEQUENCES)


def members(value: Any, limit: int = MAX_MEMBERS) -> list[tuple[Key, object]]:
    """The first items and fields of an object."""
    kind = type(value)
    if not is_composite(kind) or issubclass(kind, (type, ModuleType)) or is_shown_whole(value):
        return []
    found: list[tuple[Key, object]] = []
    if issubclass(kind, dict):
        found += [(item_key(key), one) for key, one in islice(dict.items(value), limit)]
    for base in _SEQUENCES:
        if issubclass(kind, base):
            items = islice(base.__iter__(value), limit)
            found += [((index,), one) for index, one in enumerate(items)]
    return found if kind is list or kind is dict else found + fields_of(value)[:limit]
