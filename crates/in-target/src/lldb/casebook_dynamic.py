"""Rust values whose type is known only at run time, found without running any of the program."""

from __future__ import annotations

import re
from typing import Any

from casebook_functions import unescaped
from casebook_view import UnreadableError, Value, member, read

WORD = 8
MAX_METHODS = 64
MAX_WRAPPERS = 8
COUNTED = re.compile(r"alloc::(rc::Rc(Inner|Box)|sync::ArcInner)<\(?dyn ")

# By the address of a table of functions.
types: dict[int, Any] = {}


def word_at(value: Value, address: int) -> int:
    return int.from_bytes(read(value, address, WORD), "little")


def concrete(value: Value) -> Value | None:
    """What a pointer to a `dyn Trait` points to, if it is one and the type can be told."""
    pointer, table = (value.GetChildMemberWithName(name) for name in ("pointer", "vtable"))
    if not pointer.IsValid() or not table.IsValid():
        return None
    held = pointer.GetType().GetPointeeType().GetName() or ""
    is_counted = bool(COUNTED.match(held))
    if not is_counted and not held.lstrip("(").startswith("dyn "):
        return None
    start, address = table.GetValueAsUnsigned(), pointer.GetValueAsUnsigned()
    if start not in types:
        types[start] = type_of(value, start, table.GetType().GetPointeeType().GetByteSize())
    if types[start] is None:
        return None
    if is_counted:
        address += max(2 * WORD, word_at(value, start + 2 * WORD))
    return value.CreateValueFromAddress("value", address, types[start])


def type_of(value: Value, table: int, table_size: int) -> Any:
    """A table has a destructor, a size, an alignment and methods, which take a pointer to it."""
    target, size = value.GetTarget(), word_at(value, table + WORD)
    slots = [0, *range(3, min(table_size // WORD, MAX_METHODS))]
    entries = [target.ResolveLoadAddress(word_at(value, table + slot * WORD)) for slot in slots]
    for entry in entries:
        first = entry.GetFunction().GetType().GetFunctionArgumentTypes().GetTypeAtIndex(0)
        if (first.GetName() or "").startswith("core::pin::Pin<"):
            first = first.GetFieldAtIndex(0).GetType()
        kind = first.GetPointeeType()
        if kind.IsValid() and kind.GetByteSize() == size:
            return kind
    # The standard library's own functions come without types.
    for entry in entries:
        owner = re.match(r"<(.*) as [^<>]*>::\w+$", unescaped(entry.GetSymbol().GetName() or ""))
        if not owner:
            continue
        # `Box<dyn Error>` wraps a text in a private type.
        is_text = owner[1].endswith("::from::StringError")
        kind = target.FindFirstType("alloc::string::String" if is_text else owner[1])
        if kind.IsValid() and kind.GetByteSize() == size:
            return kind
    return None


def pointer_in(kind: Any) -> Any:
    for _ in range(MAX_WRAPPERS):
        if kind.IsPointerType():
            return kind
        kind = kind.GetFieldAtIndex(0).GetType()
    raise UnreadableError


def anyhow_object(error: Value) -> Value:
    """What an `anyhow::Error` holds. Its destructor has a variable of the type that was erased."""
    inner = member(error, "inner", "ptr", "pointer")
    drop = member(member(inner.Dereference(), "vtable").Dereference(), "object_drop")
    target, address = error.GetTarget(), drop.GetValueAsUnsigned()
    if address not in types:
        block = target.ResolveLoadAddress(address).GetFunction().GetBlock()
        while block.IsValid() and address not in types:
            for local in block.GetVariables(target, False, True, False):
                if (local.GetName() or "").startswith("unerased"):
                    types[address] = pointer_in(local.GetType()).GetPointeeType()
            block = block.GetSibling() if block.IsInlined() else block.GetFirstChild()
    if address not in types:
        raise UnreadableError
    whole = error.CreateValueFromAddress("error", inner.GetValueAsUnsigned(), types[address])
    return member(whole, "_object")
