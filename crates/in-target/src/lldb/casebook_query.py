"""Everyday expressions, evaluated by reading memory: lldb knows no Rust, and no inlined C++."""

from __future__ import annotations

import ast
import math
import operator
import re
from dataclasses import dataclass
from typing import Any, Callable

import casebook_functions
import lldb
from casebook_view import FULL_TEXT_BYTES, Line, Value, View, Viewer

TOKEN = re.compile(
    r"""\s*("(?:\\.|[^"\\])*"|'(?:\\.[^']*|[^'\\])'|(?<!\.)\d[\d_]*\.\d\w*|\w+(?:::\w+)*"""
    r"""|->|\.\.|[=!<>]=|&&|\|\||<<|>>|\S)"""
)
LEVELS = ["||", "&&", "== != < > <= >=", "|", "^", "&", "<< >>", "+ -", "* / %"]
MAX_SEARCHED = 20_000
# The policy knows these words too.
UNCALLED = "is a function that must be called"
Thunk = Callable[[], Any]


class QueryError(Exception):
    """Says what is wrong with an expression."""


@dataclass
class Variant:
    """A value of an enum, such as `Some(3)`."""

    name: str
    parts: list[Any]


def divide(left: Any, right: Any) -> Any:
    if isinstance(left, float) or isinstance(right, float):
        return left / right
    return abs(left) // abs(right) * (1 if (left < 0) == (right < 0) else -1)


OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    ">": operator.gt,
    "<=": operator.le,
    ">=": operator.ge,
    "|": operator.or_,
    "^": operator.xor,
    "&": operator.and_,
    "<<": lambda left, right: left << min(right, 128),
    ">>": operator.rshift,
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": divide,
    "%": lambda a, b: math.fmod(a, b) if isinstance(a, float) else a - b * divide(a, b),
}
VARIANT_TESTS = {"is_some": "Some", "is_none": "None", "is_ok": "Ok", "is_err": "Err"}
SIZES = ("len", "size", "is_empty", "empty")
UNCHANGED = ("clone", "as_str", "as_ref", "as_slice", "as_deref", "borrow", "to_string", "c_str")


def is_number(value: Any) -> bool:
    return isinstance(value, (int, float))


class Query:
    """Parses all of an expression before it evaluates any, so that `&&` can skip its right side."""

    def __init__(self, text: str, frame: Value, viewer: Viewer) -> None:
        self.tokens: list[str] = TOKEN.findall(text)[::-1]
        self.frame = frame
        self.viewer = viewer

    def run(self) -> Any:
        thunk = self.binary()
        if self.tokens:
            raise QueryError(f"syntax error at `{self.tokens[-1]}`")
        return thunk()

    def take(self, *wanted: str) -> str:
        return self.tokens.pop() if self.tokens and self.tokens[-1] in wanted else ""

    def next(self) -> str:
        if not self.tokens:
            raise QueryError("syntax error: the expression ends too soon")
        return self.tokens.pop()

    def list_until(self, end: str) -> list[Thunk]:
        items: list[Thunk] = []
        while not self.take(end):
            if items and not self.take(","):
                raise QueryError(f"syntax error: expected `{end}`")
            items.append(self.binary())
        return items

    def binary(self, level: int = 0) -> Thunk:
        if level == len(LEVELS):
            thunk = self.unary()
            while self.take("as"):
                thunk = self.cast(thunk, self.next())
            return thunk
        left = self.binary(level + 1)
        while sign := self.take(*LEVELS[level].split()):
            left = self.combine(sign, left, self.binary(level + 1))
        return left

    def cast(self, inner: Thunk, kind: str) -> Thunk:
        if kind in ("f32", "f64"):
            return lambda: float(self.plain(inner()))
        if not re.fullmatch(r"[iu](8|16|32|64|128|size)", kind):
            raise QueryError(f"cannot cast to `{kind}`; only numbers can be cast")
        span = 1 << int(kind[1:].replace("size", "64"))
        low = -span // 2 if kind[0] == "i" else 0
        return lambda: (int(self.plain(inner())) - low) % span + low

    def combine(self, sign: str, left: Thunk, right: Thunk) -> Thunk:
        def apply() -> Any:
            first = self.plain(left())
            if sign in ("&&", "||"):
                return bool(first) if bool(first) == (sign == "||") else bool(self.plain(right()))
            second = self.plain(right())
            is_mixed = is_number(first) != is_number(second) or (
                not is_number(first) and type(first) is not type(second)
            )
            if is_mixed or (sign == "*" and not is_number(first)):
                raise QueryError(f"mismatched types on the two sides of `{sign}`")
            return OPERATORS[sign](first, second)

        return apply

    def unary(self) -> Thunk:
        sign = self.take("!", "-", "*", "&")
        if not sign:
            thunk = self.primary()
            while sign := self.take(".", "->", "["):
                thunk = self.postfix(sign, thunk)
            return thunk
        inner = self.unary()
        if sign == "!":
            return lambda: not self.plain(inner())
        # References are followed anyway.
        return (lambda: -self.plain(inner())) if sign == "-" else inner

    def postfix(self, sign: str, inner: Thunk) -> Thunk:
        if sign == "[":
            indices = self.list_until("]")
            if len(indices) != 1:
                raise QueryError("syntax error: expected one index")
            return lambda: self.item(inner(), self.plain(indices[0]()))
        name = self.next()
        if not self.take("("):
            return lambda: self.field(inner(), name)
        arguments = self.list_until(")")
        return lambda: self.method(inner(), name, [self.plain(one()) for one in arguments])

    def primary(self) -> Thunk:
        token = self.next()
        if token in ("(", "["):
            items = self.list_until(")" if token == "(" else "]")
            is_group = token == "(" and len(items) == 1
            return items[0] if is_group else lambda: [self.plain(item()) for item in items]
        if token[0] in "\"'":
            return lambda: ast.literal_eval(token)
        if token[0].isdigit():
            digits = re.sub(r"[iu](8|16|32|64|128|size)$", "", token).replace("_", "")
            return lambda: float(digits.split("f")[0]) if "." in digits else int(digits, 0)
        if token in ("true", "false"):
            return lambda: token == "true"
        if not re.match(r"\w", token):
            raise QueryError(f"syntax error at `{token}`")
        if not self.take("("):
            return lambda: self.variable(token)
        arguments = self.list_until(")")
        return lambda: self.call(token, [self.plain(one()) for one in arguments])

    def call(self, name: str, arguments: list[Any]) -> Any:
        short = name.split("::")[-1]
        if short[0].isupper():
            return Variant(short, arguments)
        if short == "strlen":
            return len(arguments[0].encode())
        if short == "strcmp":
            return (arguments[0] > arguments[1]) - (arguments[0] < arguments[1])
        if all(is_number(one) for one in arguments):
            result = self.frame.EvaluateExpression(f"{short}({str(arguments)[1:-1].lower()})")
            if result.GetError().Success():
                return result
        raise QueryError(f"cannot call `{name}`; only functions of numbers can be called")

    def variable(self, name: str) -> Any:
        short = name.split("::")[-1]
        value = self.frame.FindVariable(name)
        if not value.IsValid() and self.frame.FindVariable("this").IsValid():
            value = self.frame.FindVariable("this").GetChildMemberWithName(name)
        if value.IsValid():
            return value
        if short[0].isupper() and not short.isupper():
            return Variant(short, [])
        target = self.frame.GetThread().GetProcess().GetTarget()
        for value in target.FindGlobalVariables(f"(^|::){short}(::h[0-9a-f]+)?$", 1, 1):
            return value
        if casebook_functions.find(target, name):
            raise QueryError(f"`{name}` {UNCALLED}")
        raise QueryError(f"cannot find `{name}` in this scope")

    def view(self, value: Any) -> View:
        if isinstance(value, lldb.SBValue):
            return self.viewer(value)
        if isinstance(value, Variant):
            return View(count=len(value.parts), part=value.parts.__getitem__, variant=value.name)
        return View(leaf="")

    def plain(self, value: Any, depth: int = 0) -> Any:
        """The value as one of Python's, to calculate with."""
        if not isinstance(value, lldb.SBValue):
            return value
        view = self.viewer(value)
        if view.text:
            return view.text(FULL_TEXT_BYTES)[0].decode(errors="replace")
        if view.leaf is not None and view.variant is None:
            known = {"true": True, "false": False, "NULL": 0}
            try:
                return known[view.leaf] if view.leaf in known else ast.literal_eval(view.leaf)
            except (ValueError, SyntaxError):
                return float(view.leaf)
        if view.count > MAX_SEARCHED or depth > 6:
            raise QueryError("the value is too large to compare; compare a part of it")
        parts = [self.plain(view.part(i), depth + 1) for i in range(view.count)]
        return parts if view.variant is None else Variant(view.variant, parts)

    def field(self, value: Any, name: str) -> Any:
        view = self.view(value)
        if name not in (view.names or []):
            target = self.frame.GetThread().GetProcess().GetTarget()
            if name in (*VARIANT_TESTS, *SIZES) or casebook_functions.find(target, name):
                raise QueryError(f"`{name}` {UNCALLED}")
            fields = f"; it has {', '.join(view.names)}" if view.names else ""
            raise QueryError(f"no field `{name}`{fields}")
        return view.part((view.names or []).index(name))

    def find(self, view: View, wanted: Any) -> Any:
        for index in range(min(view.count, MAX_SEARCHED)):
            key, held = view.entry(index, self.viewer) if view.is_map else [view.part(index)] * 2
            if self.plain(key) == wanted:
                return held
        if view.count > MAX_SEARCHED:
            raise QueryError(f"not among the first {MAX_SEARCHED} items, and no more are searched")
        return None

    def item(self, value: Any, index: Any) -> Any:
        view = self.view(value)
        if view.is_map:
            found = self.find(view, index)
            if found is None:
                raise QueryError("the map has no such key")
            return found
        if view.text:
            return self.plain(value)[index]
        if view.names is not None or view.leaf is not None:
            raise QueryError("the value cannot be indexed")
        if not 0 <= index < view.count:
            raise QueryError(f"index {index} is out of bounds: the length is {view.count}")
        return view.part(index)

    def method(self, value: Any, name: str, arguments: list[Any]) -> Any:
        if name in UNCHANGED:
            return value
        view = self.view(value)
        if view.variant is not None:
            if name in VARIANT_TESTS:
                return view.variant == VARIANT_TESTS[name]
            if name in ("unwrap", "unwrap_err"):
                if view.variant not in (("Some", "Ok") if name == "unwrap" else ("Err",)):
                    raise QueryError(f"called `{name}` on `{view.variant}`")
                return view.part(0)
        elif view.text or isinstance(value, str):
            text = self.plain(value)
            tests = {
                "contains": text.__contains__,
                "starts_with": text.startswith,
                "ends_with": text.endswith,
                "trim": text.strip,
                **dict.fromkeys(("len", "size", "length"), lambda: len(text.encode())),
                **dict.fromkeys(("is_empty", "empty"), lambda: not text),
            }
            if name in tests:
                return tests[name](*arguments)
        elif view.leaf is None and view.names is None:
            return self.container_method(value, name, arguments)
        elif name == "abs":
            return abs(self.plain(value))
        elif name == "get" and not arguments:
            return value
        raise QueryError(f"cannot call `{name}` here; read the value's fields instead")

    def container_method(self, value: Any, name: str, arguments: list[Any]) -> Any:
        view = self.view(value)
        if name in ("len", "size"):
            return view.count
        if name in ("is_empty", "empty"):
            return view.count == 0
        if name in ("contains", "contains_key"):
            return self.find(view, arguments[0]) is not None
        if name == "at":
            return self.item(value, arguments[0])
        if name not in ("get", "first", "last"):
            raise QueryError(f"cannot call `{name}` here; try len, get, contains or an index")
        index = arguments[0] if name == "get" else 0 if name == "first" else view.count - 1
        if view.is_map:
            found = self.find(view, index)
        else:
            found = view.part(index) if 0 <= index < view.count else None
        return Variant("None", []) if found is None else Variant("Some", [self.plain(found)])


def show(result: Any, viewer: Viewer) -> str:
    if isinstance(result, lldb.SBValue):
        return Line(viewer).show(result)
    if isinstance(result, str):
        data = result.encode()
        return Line(lambda _: View(text=lambda _: (data, False))).show(None)
    if isinstance(result, Variant):
        parts = ", ".join(show(part, viewer) for part in result.parts)
        return f"{result.name}({parts})" if parts else result.name
    if isinstance(result, list):
        return f"[{', '.join(show(part, viewer) for part in result)}]"
    return str(result).lower()
