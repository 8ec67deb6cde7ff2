"""Shows Python values in bounded time and space, without disturbing them.

No iterator is consumed and no property is run. A `__repr__` that raises or is huge is survived.
"""

from __future__ import annotations

import collections
import itertools
import types
from collections.abc import Iterable, Iterator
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
    collections.deque: "[]",
}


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
    base = _container_type(value)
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


class Presenter:
    """Takes over both of pydevd's extension points for"""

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
    if kind in _TEXTS:
        return _text(value, TEXT_CHARS)
    if kind in _SCALARS:
        return _repr(value)
    if issubclass(kind, type):
        return f"<class {value.__name__}>"
    if kind in (types.FunctionType, types.BuiltinFunctionType):
        return f"<function {value.__name__}>"
    if kind is types.GeneratorType:
        return f"<generator {value.__name__}>"
    if id(value) in parents:
        return f"<cycle: {kind.__name__}>"
    parents += (id(value),)

    base = _container_type(value)
    is_record = hasattr(kind, "__dataclass_fields__") or hasattr(kind, "_fields")
    if is_record or (base is None and kind.__repr__ is object.__repr__):
        fields = [(name + "=", item) for name, item in _fields(value)]
        if not fields:
            return f"<{kind.__name__}>"
        return f"{kind.__name__}({_join(fields, len(fields), room, parents)})"
    if base is None or not _has_plain_repr(kind):
        return _repr(value)

    size = base.__len__(value)
    if size == 0:
        return _repr(value)
    items = _items(value, base)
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


def _container_type(value: object) -> Any:
    return next((base for base in _BRACKETS if issubclass(type(value), base)), None)


def _has_plain_repr(kind: type) -> bool:
    owner = next(base for base in kind.__mro__ if "__repr__" in vars(base))
    return owner.__module__ in ("builtins", "collections")


def _items(value: Any, base: Any) -> Iterator[Any]:
    # Through the built-in type, because a subclass may override iteration with anything.
    if issubclass(type(value), collections.OrderedDict):
        return iter(collections.OrderedDict.items(value))
    return iter(dict.items(value) if base is dict else base.__iter__(value))


def _fields(value: Any) -> list[tuple[str, object]]:
    kind = type(value)
    if issubclass(kind, tuple):
        return list(zip(getattr(kind, "_fields", ()), tuple.__iter__(value)))
    fields: dict[str, object] = {}
    for base in reversed(kind.__mro__):
        for name, member in vars(base).items():
            if isinstance(member, types.MemberDescriptorType):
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
