"""Finds out whether a place that was not reached may have run in a form that is not watched."""

from __future__ import annotations

import sys
from types import FunctionType, MethodType, ModuleType

import casebook_places as places
import casebook_scenes as scenes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any


def explain(place: Any) -> str | None:
    return _of_function(place["function"]) if "function" in place else _of_file(place["line"][0])


def _of_file(file: str) -> str | None:
    ending = "/" + "/".join(file.split("/")[-2:])
    alone = "-packages/" + file.rpartition("/")[2]
    for namespace in _namespaces():
        other = namespace.get("__file__")
        is_copy = type(other) is str and other.endswith((ending, alone)) and "-packages/" in other
        if is_copy and other not in scenes.asked_files:
            return f"an installed copy ran in its place, {other}; install with `pip install -e`"
    return None


def _of_function(name: str) -> str | None:
    found: list[Any] = list(_named(name.split(".")))
    functions = [one for one in found if type(one) is FunctionType]
    if any(places.is_function(one.__code__, name) for one in functions):
        return None
    if name in places.namesakes and not (found and places.namesakes[name].startswith("<")):
        file = places.namesakes[name]
        return f"one of that name ran in a library or an installed copy, {file}; give its whole dotted name"
    for one in functions:
        code = one.__code__
        if code.co_filename == "<string>":
            return f"`{name}` is generated code, which cannot be watched"
        # A decorator's wrapper is not what was meant.
        if "<locals>" not in getattr(code, "co_qualname", "") and "__wrapped__" not in vars(one):
            real = f"{one.__module__}.{places.qualified_name(code)}".removeprefix("__main__.")
            return f"`{name}` is another name for `{real}`; ask for that, or probe one of its lines"
    for one in found:
        if issubclass(type(one), type):
            return f"`{name}` is a class; ask for `{name}.__init__`"
        if type(one).__module__ == "builtins" and callable(one) and one not in functions:
            return f"`{name}` is native code, which cannot be watched"
    return None


def _named(path: list[str]) -> Iterator[object]:
    """What the dotted name is in the user's modules, or as a module's own."""
    starts: list[Any] = [sys.modules.get(path[0])] if len(path) > 1 else []
    for namespace in _namespaces():
        file = namespace.get("__file__")
        # The main module has lost its `__file__` by the time that the process ends.
        if namespace.get("__name__") == "__main__" or (type(file) is str and scenes.is_users(file)):
            starts.append(namespace.get(path[0]))
            classes = [one for one in list(namespace.values()) if issubclass(type(one), type)]
            starts += [vars(one).get(path[0]) for one in classes if len(path) == 1]
    for value in starts:
        for name in path[1:]:
            value = None if value is None else _member(value, name)
        if type(value) in (staticmethod, classmethod, MethodType):
            value = object.__getattribute__(value, "__func__")
        if value is not None:
            yield value


def _member(value: Any, name: str) -> Any:
    """Without running a property or a module's `__getattr__`."""
    if type(value) is ModuleType:
        return vars(value).get(name)
    bases = (value if issubclass(type(value), type) else type(value)).__mro__
    return next((vars(base)[name] for base in bases if name in vars(base)), None)


def _namespaces() -> list[dict[str, Any]]:
    return [vars(one) for one in list(sys.modules.values()) if type(one) is ModuleType]
