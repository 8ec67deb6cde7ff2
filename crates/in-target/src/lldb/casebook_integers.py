"""C's arithmetic on integer variables, many times faster than through lldb's compiler.

It answers only where C's conversions change no value, so that the answer is the compiler's.
"""

from __future__ import annotations

import re
from typing import Any, Callable, NamedTuple

import lldb
from casebook_query import OPERATORS

PATH = re.compile(r"[A-Za-z_]\w*(?:(?:\.|->)[A-Za-z_]\w*|\[(?:0|[1-9]\d*)\])*")
TOKEN = re.compile(rf"\s*({PATH.pattern}|[\w.]+|[=!<>]=|&&|\|\||\+\+|--|\S)")
LEVELS = ["||", "&&", "== !=", "< > <= >=", "+ -", "* / %"]
SIGNED = (
    lldb.eBasicTypeShort,
    lldb.eBasicTypeInt,
    lldb.eBasicTypeLong,
    lldb.eBasicTypeLongLong,
)
UNSIGNED = (
    lldb.eBasicTypeUnsignedShort,
    lldb.eBasicTypeUnsignedInt,
    lldb.eBasicTypeUnsignedLong,
    lldb.eBasicTypeUnsignedLongLong,
)


class UnsureError(Exception):
    """Only a real stop can tell."""


class Number(NamedTuple):
    """A value with its type, once that has been promoted."""

    value: int
    bits: int = 32
    is_unsigned: bool = False

    def holding(self, value: int) -> Number:
        low = 0 if self.is_unsigned else -(1 << self.bits - 1)
        if not low <= value < low + (1 << self.bits):
            raise UnsureError
        return Number(value, self.bits, self.is_unsigned)


Thunk = Callable[[Any], Number]


def variable(frame: Any, path: str) -> Thunk:
    """Reads `path` at later hits of the same address, where it has the same type."""
    kind = frame.GetValueForVariablePath(path, lldb.eNoDynamicValues).GetType().GetCanonicalType()
    basic, bits, error = kind.GetBasicType(), kind.GetByteSize() * 8, lldb.SBError()
    if basic not in (*SIGNED, *UNSIGNED, lldb.eBasicTypeBool):
        raise UnsureError
    get = lldb.SBValue.GetValueAsSigned if basic in SIGNED else lldb.SBValue.GetValueAsUnsigned
    convert = bool if basic == lldb.eBasicTypeBool else int
    is_unsigned = basic in UNSIGNED and bits >= 32

    def read(frame: Any) -> Number:
        value = get(frame.GetValueForVariablePath(path, lldb.eNoDynamicValues), error)
        if error.Fail():
            raise UnsureError
        return Number(convert(value), max(bits, 32), is_unsigned)

    return read


def combine(sign: str, left: Thunk, right: Thunk) -> Thunk:
    def apply(frame: Any) -> Number:
        first = left(frame)
        if sign in ("&&", "||"):
            is_decided = bool(first.value) == (sign == "||")
            return Number(bool(first.value if is_decided else right(frame).value))
        second = right(frame)
        common = max(first, second, key=lambda one: (one.bits, one.is_unsigned))
        values = [common.holding(int(one.value)).value for one in (first, second)]
        if sign in "/%" and not second.value:
            raise UnsureError
        result = OPERATORS[sign](*values)
        return Number(result) if isinstance(result, bool) else common.holding(result)

    return apply


def binary(tokens: list[str], frame: Any, level: int = 0) -> Thunk:
    if level == len(LEVELS):
        return unary(tokens, frame)
    left = binary(tokens, frame, level + 1)
    while tokens and tokens[-1] in LEVELS[level].split():
        left = combine(tokens.pop(), left, binary(tokens, frame, level + 1))
    return left


def unary(tokens: list[str], frame: Any) -> Thunk:
    token = tokens.pop() if tokens else ""
    if token == "!":
        inner = unary(tokens, frame)
        return lambda frame: Number(not inner(frame).value)
    if token == "-":
        return combine("-", lambda _: Number(0), unary(tokens, frame))
    if token == "(":
        group = binary(tokens, frame)
        if not tokens or tokens.pop() != ")":
            raise UnsureError
        return group
    if re.fullmatch(r"0|[1-9]\d{0,17}", token):
        number = Number(int(token), 32 if int(token) < 1 << 31 else 64)
        return lambda _: number
    if PATH.fullmatch(token):
        return variable(frame, token)
    raise UnsureError


def parsed(text: str, frame: Any) -> Thunk:
    """Like the compiler, it refuses a wrong name even on the side of a `&&` that is skipped."""
    tokens = TOKEN.findall(text)[::-1]
    thunk = binary(tokens, frame)
    if tokens:
        raise UnsureError
    return thunk


# By address, the expressions whose variables are all integers there.
thunks: dict[tuple[int, str], Thunk] = {}


def evaluate(text: str, frame: Any, address: int) -> str:
    if (address, text) not in thunks:
        thunks[address, text] = parsed(text, frame)
    return str(thunks[address, text](frame).value).lower()
