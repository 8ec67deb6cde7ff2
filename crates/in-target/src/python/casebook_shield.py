"""Gives pydevd its own copies of the modules that tests mock and that gevent patches."""

from __future__ import annotations

import builtins
import os
import sys
import threading
from _thread import get_ident
from types import FunctionType, ModuleType
from typing import Any

# Each comes after those that it uses.
_COPIED = "_thread json os genericpath os.path linecache select socket time threading queue".split()

# The functions of these call those of `os`, so they are copied too.
_REBOUND = ("genericpath", "posixpath", "linecache")
_OURS = ("casebook_debug", "casebook_threads")

# These find their locks and clocks in their module's globals, so they are copied too.
_CLASSES = {"threading": ("Condition", "Event", "Thread"), "queue": ("Queue",)}


class _Twin(type):
    """The copy of a class. The instances of the original count as its own."""

    def __instancecheck__(cls, value: object) -> bool:
        return isinstance(value, cls.__mro__[1])


def install() -> None:
    # By the id of the original, which outlives this function.
    copies: dict[int, Any] = {}
    for name in _COPIED:
        copies[id(sys.modules[name])] = _copy_module(sys.modules[name], copies)
    own_threading = copies[id(threading)]
    own_threading.current_thread = copies[id(threading.current_thread)] = _thread_finder()
    # Otherwise the program's threads would be numbered after the debugger's.
    own_threading._newname = lambda *template: "casebook"
    copies[id(os)].path = copies[id(os.path)]
    # It would print advice to turn on a support for gevent that we do without.
    advise = sys.modules["_pydevd_bundle.pydevd_utils"].notify_about_gevent_if_needed
    copies[id(advise)] = lambda: False
    for name, module in list(sys.modules.items()):
        is_debuggers = name.startswith(("pydev", "_pydev")) or name in _OURS
        # That one patches the real modules, to hear of new threads.
        if is_debuggers and not name.endswith(".pydev_monkey"):
            _replace(vars(module), copies)
            vars(module).setdefault("open", builtins.open)
    daemons = sys.modules["_pydevd_bundle.pydevd_daemon_thread"]
    daemons.PyDBDaemonThread.__bases__ = (own_threading.Thread,)


def _copy_module(module: ModuleType, copies: dict[int, Any]) -> ModuleType:
    twin = ModuleType(module.__name__)
    vars(twin).update(vars(module))
    for function in vars(module).values() if module.__name__ in _REBOUND else ():
        if type(function) is FunctionType and function.__globals__ is vars(module):
            copies[id(function)] = _rebound(function, vars(twin))
    for name in _CLASSES.get(module.__name__, ()):
        original = getattr(module, name)
        methods = {
            key: _rebound(member, vars(twin))
            for key, member in vars(original).items()
            if type(member) is FunctionType
        }
        copies[id(original)] = _Twin(name, (original,), methods)
    _replace(vars(twin), copies)
    return twin


def _rebound(function: Any, namespace: dict[str, Any]) -> FunctionType:
    twin = FunctionType(
        function.__code__, namespace, None, function.__defaults__, function.__closure__
    )
    twin.__kwdefaults__ = function.__kwdefaults__
    return twin


def _replace(namespace: dict[str, Any], copies: dict[int, Any]) -> None:
    namespace.update({key: copies[id(one)] for key, one in namespace.items() if id(one) in copies})


def _thread_finder() -> Any:
    """gevent files the main thread under a greenlet, and makes each other greenlet a thread."""
    real, active = threading.current_thread, vars(threading)["_active"]
    main = {get_ident(): real()}

    def current_thread() -> Any:
        return active.get(get_ident()) or main.get(get_ident()) or real()

    return current_thread
