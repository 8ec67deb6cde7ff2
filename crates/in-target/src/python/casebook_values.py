"""Shows Python values in bounded time and space, without disturbing them.

No iterator is consumed and no property is run. A `__repr__` that raises or is huge is survived.
"""

from __future__ import annotations

import itertools
import types
from _collections import OrderedDict, deque

# Importing `typing` or `collections` would take a tenth of a whole probe.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

PREVIEW_CHARS = 240
TEXT_CHARS = 2_000
FULL_TEXT_CHARS = 12_000_000
MAX_DEPTH = 3
PAGE_ITEMS = 200

_SCALARS = (bool, int, float, complex, type(None), range)
_TEXTS = (str, bytes, bytearray)
_BRACKETS: dict[type, str] = {
    list: "[]",
    tuple: "()",
    dict: "{}",
    set: "{}",
    frozenset: "{}",
    deque: "[]",
}

# Values of these types look the same later, so a reference is as good as a copy.
CONSTANTS = frozenset((*_SCALARS, type, types.FunctionType, types.ModuleType))
_FLAT = CONSTANTS | {str, bytes}

# More items than a preview can show, since each takes three characters or more.
_FROZEN_ITEMS = PREVIEW_CHARS // 3 + 2

_MAX_SHAPES = 1_000
_shapes: dict[int, _Shape] = {}


class _Shape:
    """How the values of one type are shown."""

    def __init__(self, kind: Any) -> None:
        # Held so that no other type can take its id.
        self.kind = kind
        self.base: Any = next((base for base in _BRACKETS if issubclass(kind, base)), None)
        self.shows_fields = not issubclass(kind, type) and (
            hasattr(kind, "__dataclass_fields__")
            or hasattr(kind, "_fields")
            or (self.base is None and kind.__repr__ is object.__repr__)
        )
        self.shows_items = self.base is not None and _has_plain_repr(kind)
        self.slots = [
            (name, member)
            for base in reversed(kind.__mro__)
            for name, member in vars(base).items()
            if isinstance(member, types.MemberDescriptorType)
        ]


class Page:
    """The items of a container from an offset on."""

    def __init__(self, container: object, offset: int) -> None:
        self.container = container
        self.offset = offset


def page(value: object, offset: int) -> object:
    """What to show for `value` from `offset` on. Text is paged by the caller."""
    return Page(value, offset) if is_composite(type(value)) else value


def is_composite(kind: type) -> bool:
    return not issubclass(kind, _SCALARS + _TEXTS)


def children(value: Any) -> tuple[list[tuple[str, object]], int]:
    """One page of a value's items or attributes, each with its name, and how many there are."""
    offset = 0
    if isinstance(value, Page):
        value, offset = value.container, value.offset
    base = _shape(value).base
    fields = _fields(value)
    entries: Iterable[tuple[str, object]]
    if base is None or (fields and base is tuple):
        return fields[offset : offset + PAGE_ITEMS], len(fields)
    window = itertools.islice(_items(value, base), offset, offset + PAGE_ITEMS)
    if base is dict:
        entries = ((preview(key), item) for key, item in window)
    else:
        entries = ((str(index), item) for index, item in enumerate(window, offset))
    return list(entries), base.__len__(value)


def preview(value: object) -> str:
    """One line that shows `value` and as much of its contents as fits."""
    try:
        return _show(value, PREVIEW_CHARS, ())
    except Exception as error:
        # Such as a container that another thread is changing.
        return f"<{type(value).__name__}: cannot be shown ({type(error).__name__})>"


def full_text(value: object) -> str:
    """Like `preview`, but with all of a long string."""
    if isinstance(value, Page):
        return preview(value.container)
    if issubclass(type(value), _TEXTS):
        return _text(value, FULL_TEXT_CHARS)
    return preview(value)


def freeze(value: Any) -> Any:
    """What `thaw` needs to preview `value` as it is now. Most frozen values are never shown, so
    this copies where that is cheaper than showing. It keeps no object of the program's alive."""
    kind = type(value)
    try:
        if kind in CONSTANTS or (kind is str and len(value) <= TEXT_CHARS):
            return value
        if kind is list or kind is tuple:
            items = value[:_FROZEN_ITEMS]
            if items and _FLAT.issuperset(map(type, items)):
                return kind, items, len(value)
        elif kind is dict:
            keys = list(itertools.islice(value, _FROZEN_ITEMS // 2 + 1))
            items = list(itertools.islice(value.values(), len(keys)))
            if keys and _FLAT.issuperset(map(type, keys + items)):
                return kind, (keys, items), len(value)
        elif kind is set or kind is frozenset or kind is deque:
            items = list(itertools.islice(value, _FROZEN_ITEMS))
            if items and _FLAT.issuperset(map(type, items)):
                return kind, items, len(value)
    except Exception:
        # `preview` has words for whatever went wrong.
        pass
    return kind, preview(value), None


def was_costly(frozen: Any) -> bool:
    """Whether freezing took a long preview, and not just a copy."""
    return type(frozen) is tuple and frozen[2] is None and len(frozen[1]) > PREVIEW_CHARS // 4


def thaw(frozen: Any) -> tuple[str, str]:
    """The preview of a frozen value, and the name of its type."""
    if type(frozen) is not tuple:
        return preview(frozen), type(frozen).__name__
    kind, content, size = frozen
    if size is not None:
        items = zip(*content) if kind is dict else content
        content = _show_items(kind, kind, items, size, PREVIEW_CHARS, (0,))
    return content, kind.__name__


class Presenter:
    """Shows every value for pydevd."""

    def can_provide(self, kind: type, name: str) -> bool:
        return True

    def get_str(self, value: object) -> str:
        return preview(value)

    def get_str_in_context(self, value: object, context: str) -> str:
        return full_text(value) if context == "watch" else preview(value)


class Resolver:
    """Lists the contents of everything but numbers and text."""

    def can_provide(self, kind: type, name: str) -> bool:
        return is_composite(kind)

    def get_contents_debug_adapter_protocol(
        self, value: object, fmt: object = None
    ) -> list[tuple[str, object, None]]:
        entries, total = children(value)
        return [(name, item, None) for name, item in [*entries, ("len()", total)]]


def serve_pydevd() -> None:
    """Has pydevd show and list every value through this module."""
    from _pydevd_bundle import pydevd_xml

    handler = pydevd_xml._TYPE_RESOLVE_HANDLER
    handler.__init__()
    handler._default_type_map = [(object, None)]
    handler._resolve_providers = [Resolver()]
    handler._str_providers = [Presenter()]
    handler._initialized = True


def _show(value: Any, room: int, parents: tuple[int, ...]) -> str:
    kind: Any = type(value)
    if kind in _SCALARS:
        return _repr(value)
    if kind in _TEXTS:
        return _text(value, TEXT_CHARS)
    if issubclass(kind, type):
        return f"<class {value.__name__}>"
    if kind in (types.FunctionType, types.BuiltinFunctionType):
        return f"<function {value.__name__}>"
    if kind is types.GeneratorType:
        return f"<generator {value.__name__}>"
    if id(value) in parents:
        return f"<cycle: {kind.__name__}>"
    parents += (id(value),)

    shape = _shape(value)
    if shape.shows_fields:
        fields = [(name + "=", item) for name, item in _fields(value)]
        if not fields:
            return f"<{kind.__name__}>"
        return f"{kind.__name__}({_join(fields, len(fields), room, parents)})"
    size = shape.base.__len__(value) if shape.shows_items else 0
    if size == 0:
        return _repr(value)
    return _show_items(kind, shape.base, _items(value, shape.base), size, room, parents)


def _show_items(
    kind: type, base: type, items: Iterable[Any], size: int, room: int, parents: tuple[int, ...]
) -> str:
    entries: Iterable[tuple[str, object]]
    if base is dict:
        entries = ((_show(key, room, parents) + ": ", item) for key, item in items)
    else:
        entries = (("", item) for item in items)
    left, right = _BRACKETS[base][0], _BRACKETS[base][1]
    comma = "," if base is tuple and size == 1 else ""
    shown = left + _join(entries, size, room, parents) + comma + right
    return shown if kind in (list, tuple, dict, set) else f"{kind.__name__}({shown})"


def _join(
    entries: Iterable[tuple[str, object]], size: int, room: int, parents: tuple[int, ...]
) -> str:
    if len(parents) > MAX_DEPTH:
        return "…"
    parts: list[str] = []
    for label, item in entries:
        if parts and room <= 0:
            parts.append(f"… {size - len(parts)} more")
            break
        # Half the room at most, so that one large member does not hide the others.
        parts.append(label + _show(item, min(room, PREVIEW_CHARS >> len(parents)), parents))
        room -= len(parts[-1]) + 2
    return ", ".join(parts)


def _text(value: Any, limit: int) -> str:
    if len(value) <= limit:
        return _repr(value, limit * 10)
    unit = "chars" if isinstance(value, str) else "bytes"
    return f"{value[:limit]!r}… ({len(value)} {unit})"


def _repr(value: object, limit: int = TEXT_CHARS) -> str:
    try:
        text = repr(value)
    except BaseException as error:
        return f"<{type(value).__name__}: repr raised {type(error).__name__}>"
    return text if len(text) <= limit else f"{text[:limit]}… ({len(text)} chars)"


def _shape(value: object) -> _Shape:
    shape = _shapes.get(id(type(value)))
    if shape is None:
        if len(_shapes) >= _MAX_SHAPES:
            _shapes.clear()
        shape = _shapes[id(type(value))] = _Shape(type(value))
    return shape


def _has_plain_repr(kind: type) -> bool:
    owner = next(base for base in kind.__mro__ if "__repr__" in vars(base))
    return owner.__module__ in ("builtins", "collections")


def _items(value: Any, base: Any) -> Any:
    # Through the built-in type, because a subclass may override iteration with anything.
    if issubclass(type(value), OrderedDict):
        return iter(OrderedDict.items(value))
    return iter(dict.items(value) if base is dict else base.__iter__(value))


def _fields(value: Any) -> list[tuple[str, object]]:
    kind = type(value)
    if issubclass(kind, tuple):
        return list(zip(getattr(kind, "_fields", ()), tuple.__iter__(value)))
    fields: dict[str, object] = {}
    for name, member in _shape(value).slots:
        try:
            fields[name] = member.__get__(value)
        except AttributeError:
            continue
    if issubclass(kind, BaseException):
        fields["args"] = value.args
    try:
        fields.update(object.__getattribute__(value, "__dict__"))
    except (AttributeError, TypeError):
        pass
    named = ((str(name), item) for name, item in fields.items())
    return [(name, item) for name, item in named if not name.startswith("__")]
