"""Finds the shared state that a test has left changed. None of the program's code is run for it."""

from __future__ import annotations

import os
import sys
from types import BuiltinFunctionType, FunctionType, ModuleType

from casebook_paths import item_base, own_dict
from casebook_scenes import is_ours, is_users
from casebook_values import preview

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

MAX_TOLD = 8
MAX_DEPTH = 4
MAX_ITEMS = 200

_PLAIN = (bool, int, float, str, bytes, type(None))
_CODE = (FunctionType, BuiltinFunctionType, type)
_NAMES_OF_CLASS = vars(type)["__dict__"].__get__


class Leftovers:
    """The state at the start of a test, and of each module at its import."""

    def __init__(self) -> None:
        self.environment = dict(os.environ)
        self.folder = _folder()
        # By module and name: what tells values apart, and how one looked.
        self.modules: dict[ModuleType, dict[str, tuple[object, str]]] = {}
        for module in list(sys.modules.values()):
            self.add(module)

    def add(self, module: Any) -> None:
        if type(module) is ModuleType:
            self.modules[module] = _state_of(module)

    def changes(self) -> list[str]:
        found = [
            f"the environment variable {name} was {'set' if name in os.environ else 'removed'}"
            for name in sorted(self.environment.keys() | os.environ.keys())
            if self.environment.get(name) != os.environ.get(name) and name != "PYTEST_CURRENT_TEST"
        ]
        if _folder() != self.folder:
            found.append(f"the working folder was changed to {_folder()}")
        for module, before in self.modules.items():
            is_own = _is_own(module)
            for name, (mark, look) in (_state_of(module) if is_own else _now(module)).items():
                old_mark, old_look = before.get(name, (None, "unset"))
                if mark != old_mark and (is_own or name in before):
                    how = f"{old_look} → {look}" if look != old_look else "replaced"
                    found.append(f"{vars(module).get('__name__')}.{name}: {how}")
        return found[:MAX_TOLD]


def _folder() -> str:
    try:
        return os.getcwd()
    except OSError:
        return "one that is gone"


def _is_own(module: ModuleType) -> bool:
    file = vars(module).get("__file__")
    return isinstance(file, str) and is_users(file)


def _now(module: ModuleType) -> dict[str, tuple[object, str]]:
    return {name: (id(value), "") for name, value in list(vars(module).items())}


def _state_of(module: ModuleType) -> dict[str, tuple[object, str]]:
    names = [(name, one) for name, one in list(vars(module).items()) if _is_state(name, one)]
    if not _is_own(module):
        # A library keeps caches of its own, so only a function that was patched counts.
        is_library = not is_ours(str(vars(module).get("__file__")))
        return {
            name: (id(value), "")
            for name, value in names
            if is_library and not name.startswith("_") and issubclass(type(value), _CODE)
        }
    for name, value in list(names):
        members = _NAMES_OF_CLASS(value) if issubclass(type(value), type) else {}
        # unittest keeps its own state in a class of tests.
        if members.get("__module__") == module.__name__ and "_class_cleanups" not in members:
            names += [(f"{name}.{key}", one) for key, one in members.items() if _is_state(key, one)]
    return {name: (_mark(value, MAX_DEPTH), preview(value)) for name, value in names}


def _is_state(name: object, value: object) -> bool:
    is_name = isinstance(name, str) and not name.startswith(("__", "@"))
    return is_name and type(value) is not ModuleType


def _mark(value: Any, depth: int) -> object:
    """Equal for two moments at which `value` holds the same."""
    kind, base = type(value), item_base(value)
    if any(kind is plain for plain in _PLAIN):
        # A NaN differs from itself.
        return value if kind is not float else repr(value)
    if depth == 0 or issubclass(kind, (*_CODE, ModuleType)):
        return id(value)
    if base is dict:
        items = list(dict.items(value))
    elif base or kind is set:
        items = list((base or set).__iter__(value))
    else:
        is_own = _is_own(sys.modules.get(_NAMES_OF_CLASS(kind).get("__module__"), sys))
        return id(value), _mark(own_dict(value), depth - 1) if is_own else None
    return len(items), [_mark(item, depth - 1) for item in items[:MAX_ITEMS]]
