"""Counts the starts of statements and the calls of functions, with no tracer or debugger.

    counters.py insert FOLDER PLACES   rewrites the files in FOLDER, and lists the counters as JSON
    counters.py run COUNTS ARGUMENT... runs `-m MODULE` or a script, and writes the counts as JSON

It shares no code with the tracer, whose answers it is there to check.
"""

from __future__ import annotations

import ast
import atexit
import builtins
import json
import os
import runpy
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

HIT, ROUNDS = "_counter_hit", "_counter_rounds"

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp, ast.Lambda)
BLOCKS = ("body", "handlers", "orelse", "finalbody")

started: list[int] = []


class Rounds:
    """Counts each return to a `for`. The counter before the loop has counted the first pass."""

    def __init__(self, counter: int, items: Iterable[object]) -> None:
        self.counter, self.items, self.has_begun = counter, iter(items), False

    def __iter__(self) -> Iterator[object]:
        return self

    def __next__(self) -> object:
        if self.has_begun:
            started.append(self.counter)
        self.has_begun = True
        return next(self.items)


class Inserter:
    """Puts counters into one file. A counter's number is its index in `places`."""

    def __init__(self, file: str, places: list[dict[str, object]]) -> None:
        self.file, self.places = file, places
        self.taken_lines: set[int] = set()

    def block(self, nodes: list[Any], scope: list[str], is_guarded: bool) -> list[ast.stmt]:
        counted: list[ast.stmt] = []
        for node in nodes:
            counter = self.claim(node, is_guarded)
            self.descend(node, scope, is_guarded)
            if counter is None:
                pass
            elif isinstance(node, ast.While):
                node.test = _after_hit(counter, node.test)
            else:
                counted.append(ast.Expr(_call(HIT, counter)))
                if isinstance(node, ast.For):
                    node.iter = _call(ROUNDS, counter, node.iter)
            counted.append(node)
        return counted

    def descend(self, node: Any, scope: list[str], is_guarded: bool) -> None:
        if isinstance(node, (*FUNCTIONS, ast.ClassDef)):
            scope, is_guarded = [*scope, node.name], False
        is_guarded |= isinstance(node, (ast.Try, ast.With, ast.AsyncWith))
        for name in BLOCKS:
            if name == "handlers":
                for handler in getattr(node, name, ()):
                    self.handler(handler, scope)
            elif hasattr(node, name):
                setattr(node, name, self.block(getattr(node, name), scope, is_guarded))
        if isinstance(node, FUNCTIONS):
            counter = self.add(node.lineno, "call", function=".".join(scope))
            after_docstring = int(ast.get_docstring(node) is not None)
            node.body.insert(after_docstring, ast.Expr(_call(HIT, counter)))

    def handler(self, node: ast.ExceptHandler, scope: list[str]) -> None:
        """The clause starts whenever an exception is tried against it."""
        counter = self.claim(node, False)
        self.descend(node, scope, True)
        if counter is not None:
            node.type = _after_hit(counter, node.type or ast.Name("BaseException"))

    def claim(self, node: Any, is_guarded: bool) -> int | None:
        """A line stands for the first statement on it."""
        line = min(one.lineno for one in [node, *getattr(node, "decorator_list", ())])
        is_first = line not in self.taken_lines
        self.taken_lines.update((line, getattr(node, "lineno", line)))
        if not hasattr(node, "body"):
            self.taken_lines.add(node.end_lineno)
        if not is_first or not _can_count(node):
            return None
        return self.add(
            line,
            _kind(node, is_guarded),
            is_drawn=_is_drawn(node),
            may_move=isinstance(node, (*FUNCTIONS, ast.Try, ast.Pass)),
            may_be_elided=_may_be_elided(node),
        )

    def add(self, line: int, kind: str, **details: object) -> int:
        self.places.append({"file": self.file, "line": line, "kind": kind, **details})
        return len(self.places) - 1


def _can_count(node: Any) -> bool:
    if isinstance(node, ast.Expr):
        return not isinstance(node.value, ast.Constant)
    if isinstance(node, ast.ImportFrom):
        return node.module != "__future__"
    return not isinstance(node, (ast.Global, ast.Nonlocal, ast.AsyncFor))


def _is_drawn(node: Any) -> bool:
    """The others are counted only because a place may be moved to them."""
    if isinstance(node, FUNCTIONS):
        # Its line stands for its body, so that must have a counter, on a line of its own.
        return node.body[0].lineno > node.lineno and any(map(_can_count, node.body))
    return not isinstance(node, ast.AnnAssign) or node.value is not None


def _may_be_elided(node: Any) -> bool:
    """Whether Python 3.9 may pass it without running any code of its line."""
    if isinstance(node, (ast.If, ast.While)):
        return isinstance(node.test, ast.Constant) or ast.unparse(node.test) == "__debug__"
    return isinstance(node, (ast.Pass, ast.Break, ast.Continue))


def _kind(node: Any, is_guarded: bool) -> str:
    """Places are drawn by kind, so that the rare shapes come up as often as the common ones."""
    fields = [value for name, value in ast.iter_fields(node) if name not in BLOCKS]
    parts = [one for field in fields for one in (field if isinstance(field, list) else [field])]
    inner = [one for part in parts if isinstance(part, ast.AST) for one in ast.walk(part)]
    marks = {
        "decorated": bool(getattr(node, "decorator_list", None)),
        "multi-line": any(getattr(one, "end_lineno", 0) > node.lineno for one in inner),
        "guarded": is_guarded and isinstance(node, (ast.Return, ast.Break, ast.Continue)),
        "comprehending": any(isinstance(one, COMPREHENSIONS) for one in inner),
        "yielding": any(isinstance(one, (ast.Yield, ast.YieldFrom, ast.Await)) for one in inner),
    }
    return " ".join([*(mark for mark, holds in marks.items() if holds), type(node).__name__])


def _call(name: str, counter: int, *more: ast.expr) -> ast.expr:
    return ast.Call(ast.Name(name), [ast.Constant(counter), *more], [])


def _after_hit(counter: int, value: ast.expr) -> ast.expr:
    return ast.BoolOp(ast.Or(), [_call(HIT, counter), value])


def insert(folder: Path, listing: Path) -> None:
    places: list[dict[str, object]] = []
    for path in sorted(folder.rglob("*.py")):
        tree = ast.parse(path.read_bytes(), str(path))
        tree.body = Inserter(str(path.relative_to(folder)), places).block(tree.body, [], False)
        path.write_text(ast.unparse(tree), encoding="utf-8")
    listing.write_text(json.dumps(places))


def run(counts: Path, arguments: list[str]) -> None:
    vars(builtins).update({HIT: started.append, ROUNDS: Rounds})
    atexit.register(lambda: counts.write_text(json.dumps(Counter(started))))
    sys.path[0] = os.getcwd()
    if arguments[0] == "-m":
        sys.argv[:] = arguments[1:]
        runpy.run_module(arguments[1], run_name="__main__", alter_sys=True)
    else:
        sys.argv[:] = arguments
        runpy.run_path(arguments[0], run_name="__main__")


if __name__ == "__main__":
    if len(sys.argv) == 4 and sys.argv[1] == "insert":
        insert(Path(sys.argv[2]), Path(sys.argv[3]))
    elif len(sys.argv) > 3 and sys.argv[1] == "run":
        run(Path(sys.argv[2]), sys.argv[3:])
    else:
        sys.exit(__doc__)
