"""What a statement reads and calls, worked out once from its syntax."""

from __future__ import annotations

import _ast

import casebook_statements as statements

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from types import CodeType
    from typing import Any

MAX_NODES = 500
MAX_TEXT_CHARS = 60

PATHS = (_ast.Name, _ast.Attribute, _ast.Subscript)
COMPREHENSIONS = (_ast.ListComp, _ast.SetComp, _ast.DictComp, _ast.GeneratorExp)
FUNCTIONS = (_ast.FunctionDef, _ast.AsyncFunctionDef)
LOOPS = (_ast.For, _ast.AsyncFor)
WITHS = (_ast.With, _ast.AsyncWith)

_BLOCKS = ("body", "handlers", "orelse", "finalbody", "cases")
_LOAD = _ast.Load()

# By the id of a statement, which lives as long as the process, and whether it is seen from inside.
_shapes: dict[tuple[int, bool], Shape] = {}
_children: dict[Any, list[Any]] = {}


class Shape:
    """A simple statement, or a clause with as much of its block as is on the same line."""

    def __init__(self, tops: list[Any], lines: range) -> None:
        self.lines = lines
        self.statements = [one for top in tops for one in _statements(top, lines)]
        # Some of several statements on one line may not run.
        self.is_certain = len(self.statements) == 1
        body = getattr(tops[0], "body", None)
        self.block = range(lines.stop, body[-1].end_lineno + 1) if body else range(0)
        nodes = [node for one in self.statements for node in _expressions(one)][:MAX_NODES]
        hidden = {
            name.id
            for node in nodes
            if isinstance(node, _ast.comprehension)
            for name in walk(node.target)
            if isinstance(name, _ast.Name)
        }
        updated = [one.target for one in self.statements if isinstance(one, _ast.AugAssign)]
        # In the order in which they are evaluated.
        self.reads = [
            node
            for node in nodes
            if isinstance(node, (*PATHS, _ast.Call))
            and (isinstance(getattr(node, "ctx", _LOAD), _ast.Load) or node in updated)
            and not (isinstance(node, _ast.Name) and node.id in hidden)
        ]
        self.calls = [node for node in nodes if isinstance(node, _ast.Call)]
        self.walruses = [node for node in nodes if isinstance(node, _ast.NamedExpr)]
        self.yields = [node for node in nodes if isinstance(node, (_ast.Yield, _ast.YieldFrom))]
        stores = [node for node in nodes if isinstance(getattr(node, "ctx", None), _ast.Store)]
        self.names = [
            one.id for one in stores if isinstance(one, _ast.Name) and one.id not in hidden
        ]
        self.links = [one for one in stores if isinstance(one, PATHS[1:])]
        self.result = next(
            (one for one in reversed(self.statements) if isinstance(one, _ast.Return)), None
        )
        first = self.statements[0] if self.is_certain else None
        is_arithmetic = isinstance(getattr(first, "value", None), _ast.BinOp)
        self.is_computation = is_arithmetic or isinstance(first, _ast.AugAssign)
        self.runs = 0


def shape_at(code: CodeType, line: int) -> Shape | None:
    statement = statements.around(code.co_filename, line)
    if statement is None:
        return None
    node = statement.node
    # The body of a function may be on the line of its `def`.
    is_inside = (
        getattr(node, "name", None) == code.co_name and statement.first == code.co_firstlineno
    )
    shape = _shapes.get((id(statement), is_inside))
    if shape is None:
        shape = Shape(node.body if is_inside else [node], statement.lines)
        _shapes[id(statement), is_inside] = shape
    return shape if shape.statements else None


def walk(node: Any) -> Iterator[Any]:
    """An expression's parts and then itself, without the bodies of lambdas."""
    pending = [(node, False)]
    while pending:
        node, is_open = pending.pop()
        if is_open:
            yield node
        elif isinstance(node, _ast.AST):
            pending.append((node, True))
            pending += [(part, False) for part in reversed(children(node))]


def children(node: Any) -> list[Any]:
    if node not in _children:
        parts = () if isinstance(node, _ast.Lambda) else _parts(node, ("ctx", "op", "ops"))
        _children[node] = [part for part in parts if isinstance(part, _ast.AST)]
    return _children[node]


def text(node: Any) -> str:
    """A short form of an expression."""
    if isinstance(node, _ast.Name):
        return node.id
    if isinstance(node, _ast.Constant):
        return repr(node.value)[:MAX_TEXT_CHARS]
    if isinstance(node, _ast.Attribute):
        return f"{text(node.value)}.{node.attr}"
    if isinstance(node, _ast.Subscript):
        return f"{text(node.value)}[{text(node.slice)}]"
    if isinstance(node, _ast.UnaryOp) and isinstance(node.op, _ast.USub):
        return f"-{text(node.operand)}"
    return f"{text(node.func)}(…)" if isinstance(node, _ast.Call) else "…"


def called_name(call: Any) -> str | None:
    return getattr(call.func, "attr", None) or getattr(call.func, "id", None)


def _statements(top: Any, lines: range) -> Iterator[Any]:
    if getattr(top, "lineno", lines[0]) in lines:
        yield top
        if not isinstance(top, (*FUNCTIONS, _ast.ClassDef)):
            for name in _BLOCKS:
                for inner in getattr(top, name, ()):
                    if hasattr(inner, "lineno"):
                        yield from _statements(inner, lines)


def _expressions(statement: Any) -> Iterator[Any]:
    for part in _parts(statement, (*_BLOCKS, "annotation", "returns")):
        yield from walk(part)


def _parts(node: Any, left_out: tuple[str, ...]) -> list[Any]:
    parts: list[Any] = []
    for name in node._fields:
        part = None if name in left_out else getattr(node, name, None)
        parts += part if type(part) is list else [part]
    return parts
