"""Finds the statements that Python 3.9 compiles to nothing, or jumps past without a line event."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_BLOCKS = ("body", "handlers", "orelse", "finalbody")
_JUMPS = ("Break", "Continue")
_LOOPS = ("For", "AsyncFor", "While")
_WITHOUT_CODE = ("Pass", "Global", "Nonlocal")


def find(parent: Any, is_bare: tuple[str, ...] = ()) -> dict[int, Any]:
    """By line, the statement that starts whenever the elided one does, or `None` if there is none.

    `is_bare` has the kinds of jump that have nothing to clean up first. Only those are skipped.
    """
    found: dict[int, Any] = {}
    kind = _kind(parent)
    for name in _BLOCKS:
        inner = is_bare
        if kind in _LOOPS and name == "body":
            inner = _JUMPS if kind == "While" else ("Continue",)
        elif kind == "ExceptHandler" or (name == "body" and kind.endswith(("Try", "With"))):
            inner = ()
        block = getattr(parent, name, ())
        for index, node in enumerate(block):
            before = block[index - 1] if index else None
            if node.lineno == (before.end_lineno if before else getattr(parent, "lineno", 0)):
                continue
            is_jumped_to = _has_own_jumps(before) if before else _is_jumped_into(parent, name)
            if _kind(node) == "Pass":
                # It lends its line to whatever ends the block, if anything does.
                has_ending = kind != "If" or bool(parent.orelse)
                if is_jumped_to or len(block) > 1 or not has_ending:
                    found[node.lineno] = None
            elif _kind(node) in inner and is_jumped_to:
                found[node.lineno] = None
            elif _constant_test(node) is not None and node.body[0].lineno > node.lineno:
                found[node.lineno] = _stand_in(node)
            found.update(find(node, inner))
    return found


def _stand_in(node: Any) -> Any:
    first = node.body[0]
    # The rounds of an inner `while` begin at the same instruction.
    is_unfit = _kind(first) in ("While", *_JUMPS) or not _has_code(first)
    return None if is_unfit or not _constant_test(node) else first


def _has_code(node: Any) -> bool:
    if _kind(node) == "Expr":
        return _kind(node.value) != "Constant"
    if _kind(node) == "AnnAssign":
        return node.value is not None
    return _kind(node) not in _WITHOUT_CODE and _constant_test(node) is None


def _constant_test(node: Any) -> bool | None:
    test: Any = node.test if _kind(node) in ("If", "While") else None
    if _kind(test) == "Name" and test.id == "__debug__":
        return __debug__
    return bool(test.value) if _kind(test) == "Constant" else None


def _has_own_jumps(node: Any) -> bool:
    return hasattr(node, "body") or _kind(node) == "Assert" or not _has_code(node)


def _is_jumped_into(parent: Any, block: str) -> bool:
    if block != "body":
        return block == "orelse"
    return hasattr(parent, "test") and _jumps_when(True, parent.test)


def _jumps_when(truth: bool, test: Any) -> bool:
    """Whether `test` can be found to be `truth` before its end."""
    kind = _kind(test)
    if kind == "BoolOp":
        return (_kind(test.op) == "Or") == truth or _jumps_when(truth, test.values[-1])
    if kind == "UnaryOp" and _kind(test.op) == "Not":
        return _jumps_when(not truth, test.operand)
    return kind == "IfExp" or (kind == "Compare" and len(test.ops) > 1)


def _kind(node: object) -> str:
    return type(node).__name__
