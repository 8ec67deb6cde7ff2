"""Shows Python values in bounded time and space, without disturbing them.

None of the program's code runs, unless its `__repr__` is asked for. One that then raises or is
huge is survived.
"""

from __future__ import annotations

import itertools
import types
from _collections import OrderedDict, deque
from _weakref import ref
from gc import get_referents
from os import environ

import casebook_forms as forms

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

RUNS_REPR = environ.get("CASEBOOK_RUN_REPR", "").lower() in ("1", "true")

_SCALARS = (bool, int, float, complex, type(None), range)
_TEXTS = (str, bytes, bytearray)
_BRACKETS: dict[type, str] = {
    list: "[]",
    tuple: "()",
    dict: "{}",
    set: "{}",
    frozenset: "{}",
    deque: "[]",
    type({}.keys()): "[]",
    type({}.values()): "[]",
    type({}.items()): "[]",
}
_FIELD_KINDS = (types.MemberDescriptorType, types.GetSetDescriptorType)

# Values of these types look the same later and hold no other, so a reference is as good as a copy.
# They go by id, since a metaclass may have a `__hash__`.
_CONSTANTS = frozenset(map(id, _SCALARS))
_FLAT = _CONSTANTS | {id(str), id(bytes)}

# More items than a preview can show, since each takes three characters or more.
_FROZEN_ITEMS = PREVIEW_CHARS // 3 + 2

_DJANGO_ROW = "django.db.models.base.Model"

# By the id of a type, for as long as that lives.
_shapes: dict[int, _Shape] = {}


class _Shape:
    """How the values of one type are shown. It holds nothing that would keep the type alive."""

    def __init__(self, kind: Any) -> None:
        key, bases = id(kind), kind.__mro__
        self.watcher = ref(kind, lambda _, forget=_shapes.pop: forget(key, None))  # type: ignore[misc]
        names = [forms.full_name(base) for base in bases]
        self.form = next((forms.FORMS[name] for name in names if name in forms.FORMS), None)
        self.base: Any = next((base for base in _BRACKETS if issubclass(kind, base)), None)
        self.scalar: Any = next((one for one in _SCALARS + _TEXTS if issubclass(kind, one)), None)
        owner = next(base for base in bases if "__repr__" in vars(base))
        self.is_custom = owner.__module__ not in ("builtins", "collections")
        is_record = any(vars(base).keys() & {"__dataclass_fields__", "_fields"} for base in bases)
        self.has_pure_repr = forms.has_pure_repr(owner)
        self.runs_repr = RUNS_REPR and self.is_custom and not is_record
        self.shows_items = self.base is not None and not is_record
        self.hidden = forms.BOOKKEEPING | ({"_state"} if _DJANGO_ROW in names else set())
        # Each with the index of its class among the bases.
        self.slots = [
            (name, index)
            for index, base in reversed(list(enumerate(bases)))
            for name, member in vars(base).items()
            if type(member) is types.MemberDescriptorType
        ]
        # A proxy may have a property of this name.
        holders = (type(vars(base).get("__dict__")) in _FIELD_KINDS for base in bases)
        self.dict_at = next((index for index, holds in enumerate(holders) if holds), None)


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


def is_shown_whole(value: object) -> bool:
    """Whether its fields are a library's own business."""
    shape = _shape(value)
    return shape.form is not None or shape.has_pure_repr


def children(value: Any) -> tuple[list[tuple[str, object]], int]:
    """One page of a value's items or attributes, each with its name, and how many there are."""
    offset = 0
    if type(value) is Page:
        value, offset = value.container, value.offset
    base = _shape(value).base
    fields = fields_of(value)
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
    if type(value) is Page:
        return preview(value.container)
    if issubclass(type(value), _TEXTS):
        return _text(_plain(value), FULL_TEXT_CHARS)
    return preview(value)


def message(error: BaseException) -> str:
    """What `str` gives for an ordinary exception, and otherwise its arguments."""
    owner = next(base for base in type(error).__mro__ if "__str__" in vars(base))
    arguments = _arguments(error)
    if RUNS_REPR or (owner.__module__ == "builtins" and _is_flat(arguments)):
        return final_message(error)
    if len(arguments) == 1:
        return arguments[0] if type(arguments[0]) is str else preview(arguments[0])
    return preview(arguments) if arguments else ""


def final_message(error: BaseException) -> str:
    """For an exception that has ended a thread or a test, which prints it anyway."""
    try:
        return str(error)
    except BaseException:
        return preview(_arguments(error))


def freeze(value: Any) -> Any:
    """What `thaw` needs to preview `value` as it is now. Most frozen values are never shown, so
    this copies where that is cheaper than showing. It keeps no object of the program's alive."""
    kind = type(value)
    try:
        if id(kind) in _CONSTANTS or (kind is str and len(value) <= TEXT_CHARS):
            return value
        if kind is list or kind is tuple:
            items = value[:_FROZEN_ITEMS]
            if items and _is_flat(items):
                return kind, items, len(value)
        elif kind is dict:
            keys = list(itertools.islice(value, _FROZEN_ITEMS // 2 + 1))
            items = list(itertools.islice(value.values(), len(keys)))
            if keys and _is_flat(keys + items):
                return kind, (keys, items), len(value)
        elif kind is set or kind is frozenset or kind is deque:
            items = list(itertools.islice(value, _FROZEN_ITEMS))
            if items and _is_flat(items):
                return kind, items, len(value)
    except Exception:
        # `preview` has words for whatever went wrong.
        pass
    return kind.__name__, preview(value), None


def _is_flat(items: Iterable[object]) -> bool:
    return _FLAT.issuperset(map(id, map(type, items)))


def was_costly(frozen: Any) -> bool:
    """Whether freezing took a long preview, and not just a copy."""
    return type(frozen) is tuple and frozen[2] is None and len(frozen[1]) > PREVIEW_CHARS // 4


def thaw(frozen: Any) -> tuple[str, str]:
    """The preview of a frozen value, and the name of its type."""
    if type(frozen) is not tuple:
        return preview(frozen), type(frozen).__name__
    kind, content, size = frozen
    if size is None:
        return content, kind
    items = zip(*content) if kind is dict else content
    return _show_items(kind, kind, items, size, PREVIEW_CHARS, (0,)), kind.__name__


def _show(value: Any, room: int, parents: tuple[int, ...]) -> str:
    kind: Any = type(value)
    if kind is str or kind is bytes:
        return _text(value, TEXT_CHARS)
    if kind is int or kind is float or kind is bool or value is None:
        return _repr(value)
    if issubclass(kind, type):
        return f"<class {forms.full_name(value).rpartition('.')[2]}>"
    if kind is types.FunctionType or kind is types.BuiltinFunctionType:
        return f"<function {value.__name__}>"
    if kind is types.MethodType and type(value.__func__) is types.FunctionType:
        return f"<method {value.__func__.__qualname__}>"
    if kind is types.GeneratorType:
        return f"<generator {value.__name__}>"
    if kind is types.ModuleType:
        return f"<module {vars(value).get('__name__')}>"
    if id(value) in parents:
        return f"<cycle: {kind.__name__}>"
    return _show_object(value, room, (*parents, id(value)))


def _show_object(value: Any, room: int, parents: tuple[int, ...]) -> str:
    kind, shape = type(value), _shape(value)
    name = kind.__name__
    if shape.runs_repr or (shape.has_pure_repr and not shape.form and _has_pure_zone(value)):
        return _repr(value)
    if shape.form and len(parents) <= MAX_DEPTH:
        try:
            return shape.form(value, lambda part: _show(part, room // 2, parents))
        except Exception:
            # It is not made yet, or its library has changed. Its fields still tell something.
            pass
    if shape.scalar:
        plain = _plain(value)
        text = _text(plain, TEXT_CHARS) if shape.scalar in _TEXTS else _repr(plain)
        return text if kind is shape.scalar else f"{name}({text})"
    if kind is types.MappingProxyType or kind is slice or issubclass(kind, BaseException):
        parts = _arguments(value) if issubclass(kind, BaseException) else get_referents(value)
        parts = (value.start, value.stop, value.step) if kind is slice else parts
        return f"{name}({_join((('', part) for part in parts), len(parts), room, parents)})"
    if shape.shows_items:
        size = shape.base.__len__(value)
        # A subclass may keep its real contents in fields.
        extra = [(label + "=", item) for label, item in fields_of(value)] if shape.is_custom else []
        more = _join(extra, len(extra), room // 2, parents) if extra else ""
        if size == 0:
            return _repr(value) if kind in (list, tuple, dict) else f"{name}({more})"
        shown = _show_items(kind, shape.base, _items(value, shape.base), size, room, parents)
        return f"{shown[:-1]}, {more})" if more else shown
    fields = [(label + "=", item) for label, item in fields_of(value)]
    return f"{name}({_join(fields, len(fields), room, parents)})" if fields else f"<{name}>"


def _has_pure_zone(value: Any) -> bool:
    """A date shows its time zone, which may be of any class."""
    for base in type(value).__mro__:
        if type(vars(base).get("tzinfo")) is types.GetSetDescriptorType:
            zone = vars(base)["tzinfo"].__get__(value)
            return zone is None or _shape(zone).has_pure_repr or _is_known_zone(zone)
    return True


def _is_known_zone(zone: object) -> bool:
    return forms.full_name(type(zone)).startswith(("pytz.", "dateutil.tz."))


def _plain(value: Any) -> Any:
    """A number or a text, without the class that it was given."""
    scalar = _shape(value).scalar
    if type(value) is scalar:
        return value
    if scalar is bytearray:
        return bytearray.copy(value)
    return scalar(*scalar.__getnewargs__(value))


def _arguments(error: BaseException) -> Any:
    return vars(BaseException)["args"].__get__(error)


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
        shape = _shapes[id(type(value))] = _Shape(type(value))
    return shape


def _items(value: Any, base: Any) -> Any:
    # Through the built-in type, because a subclass may override iteration with anything.
    if issubclass(type(value), OrderedDict):
        return iter(OrderedDict.items(value))
    return iter(dict.items(value) if base is dict else base.__iter__(value))


def fields_of(value: Any) -> list[tuple[str, object]]:
    kind, shape = type(value), _shape(value)
    if issubclass(kind, tuple):
        names = next(
            (vars(base)["_fields"] for base in kind.__mro__ if "_fields" in vars(base)), ()
        )
        return list(zip(names, tuple.__iter__(value))) if type(names) is tuple else []
    fields: dict[object, object] = {}
    for name, index in shape.slots:
        try:
            fields[name] = vars(kind.__mro__[index])[name].__get__(value)
        except (AttributeError, KeyError):
            continue
    if issubclass(kind, BaseException):
        fields["args"] = _arguments(value)
    if shape.dict_at is not None:
        own = vars(kind.__mro__[shape.dict_at])["__dict__"].__get__(value)
        fields.update(dict.items(own) if issubclass(type(own), dict) else own or ())
    named = ((name if type(name) is str else preview(name), item) for name, item in fields.items())
    return [
        (name, item)
        for name, item in named
        if not name.startswith("__") and name not in shape.hidden
    ]
