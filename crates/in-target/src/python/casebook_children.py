"""Passes the hook on to the programs that this one starts, and tells casebook of each."""

from __future__ import annotations

import _posixsubprocess
import os
import sys
from os import fsdecode, fsencode

from casebook_channel import ADDRESS, ADDRESS_VARIABLE
from casebook_reporting import FOLDER, TEST_VARIABLE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from casebook_reporting import Observer, Reporter

    Environment = dict[str, str]


def replace(module: Any, name: str, function: Any) -> None:
    """Puts `function` in a module under a name by which it can still be pickled."""
    function.__module__ = module.__name__
    function.__name__ = function.__qualname__ = name
    setattr(module, name, function)


def follow(observer: Observer, reporter: Reporter) -> None:
    def prepare(command: Any, given: Any) -> Environment | None:
        """The environment to start `command` in, or `None` if the given one will do."""
        try:
            words = [fsdecode(word) for word in command]
            source = os.environ if given is None else given
            environment = {fsdecode(name): fsdecode(value) for name, value in source.items()}
        except (AttributeError, TypeError):
            # The real function has the right complaint.
            return None
        is_hooked = environment.get(ADDRESS_VARIABLE) == ADDRESS
        if words:
            shown = [word[:200] for word in words[:20]]
            spawn = {"executable": words[0], "command": shown, "has_hook": is_hooked}
            observer.send({"spawn": spawn})
        if not is_hooked:
            return None
        before = dict(environment)
        # Tests often set a child's import path, and mean only that.
        path = environment.get("PYTHONPATH")
        if not path or path.partition(os.pathsep)[0] != FOLDER:
            # First, or another `sitecustomize` would hide ours.
            environment["PYTHONPATH"] = FOLDER + os.pathsep + path if path else FOLDER
        if reporter.current and (given is not None or environment != before):
            environment[TEST_VARIABLE] = reporter.current
        return None if environment == before else environment

    real_fork_exec: Any = _posixsubprocess.fork_exec

    def fork_exec(*arguments: Any) -> Any:
        entries = arguments[5]
        given = None if entries is None else dict(entry.split(b"=", 1) for entry in entries)
        environment = prepare(arguments[0], given)
        if environment is not None:
            entries = [fsencode(f"{name}={value}") for name, value in environment.items()]
        return real_fork_exec(*arguments[:5], entries, *arguments[6:])

    replace(_posixsubprocess, "fork_exec", fork_exec)
    if hasattr(sys.modules.get("subprocess"), "_fork_exec"):
        vars(sys.modules["subprocess"])["_fork_exec"] = fork_exec

    def spawning(real: Any) -> Any:
        def spawn(path: Any, argv: Any, env: Any, /, **options: Any) -> Any:
            return real(path, argv, prepare(argv, env) or env, **options)

        return spawn

    for name in ("posix_spawn", "posix_spawnp"):
        if hasattr(os, name):
            replace(os, name, spawning(getattr(os, name)))

    real_execv, real_execve = os.execv, os.execve

    def execve(path: Any, argv: Any, env: Any) -> Any:
        environment = prepare(argv, env) or env
        observer.flush()
        return (
            real_execv(path, argv) if environment is None else real_execve(path, argv, environment)
        )

    if real_execve in os.supports_fd:
        os.supports_fd.add(execve)
    replace(os, "execve", execve)
    replace(os, "execv", lambda path, argv: execve(path, argv, None))
