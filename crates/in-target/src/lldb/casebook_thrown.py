"""C++ exceptions and their causes, read from memory as the Itanium ABI lays them out."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any

import lldb

MAX_CAUSES = 3
MAX_BASES = 32
MAX_TEXT = 2000
# How far above `abort` the runtime's own frames reach.
RUNTIME_FRAMES = 12

# libstdc++ puts a header before each exception. These count from the mark in it, on 64 bits.
MARK = int.from_bytes(b"GNUCC++\0", "big")
TYPE, NEXT_CAUGHT, HANDLERS, OBJECT = -80, -48, -40, 32


class Exceptions:
    """The exceptions of one process. What cannot be read counts as zero."""

    def __init__(self, process: Any) -> None:
        self.process, self.word = process, process.GetAddressByteSize()

    def number(self, address: int, size: int = 0, *, signed: bool = False) -> int:
        if not 0 < address < 1 << 63:
            return 0
        data = self.process.ReadMemory(address, size or self.word, lldb.SBError())
        return int.from_bytes(data or b"", "little", signed=signed)

    def text_at(self, pointer: int) -> str:
        if not (address := self.number(pointer)):
            return ""
        return self.process.ReadCStringFromMemory(address, MAX_TEXT, lldb.SBError()) or ""

    def symbol(self, address: int) -> str:
        return self.process.GetTarget().ResolveLoadAddress(address).GetSymbol().GetName() or ""

    def type_name(self, info: int) -> str:
        symbol = self.symbol(info)
        # lldb leaves a symbol mangled when a library's version follows it.
        standard = re.match(r"_ZTISt\d+(\w+)", symbol)
        plain = {"i": "int", "PKc": "char const*"}.get(self.text_at(info + self.word))
        name = f"std::{standard[1]}" if standard else symbol.partition("typeinfo for ")[2]
        return re.sub(r"^std::_Nested_exception<(.*?) ?>$", r"\1", name or plain or "exception")

    def bases(self, info: int, address: int) -> Iterator[tuple[int, int]]:
        """The `type_info` and the address of each direct base of an object."""
        kind, rest = self.symbol(self.number(info)), info + 2 * self.word
        if "__si_class_type_info" in kind:
            yield self.number(rest), address
        elif "__vmi_class_type_info" in kind:
            for index in range(min(self.number(rest + 4, 4), MAX_BASES)):
                entry = rest + 8 + index * 2 * self.word
                flags = self.number(entry + self.word, signed=True)
                offset, is_virtual = flags >> 8, flags & 1
                if is_virtual:
                    offset = self.number(self.number(address) + offset, signed=True)
                yield self.number(entry), address + offset

    def read(self, info: int, address: int) -> tuple[str, int]:
        """The message of an exception and the address of its cause, where it has them."""
        message, cause, parts = "", 0, [(info, address)]
        for part, at in parts:
            name = self.text_at(part + self.word)
            # Each of these has its one field right after the table of virtual functions.
            if name in ("St13runtime_error", "St11logic_error"):
                message = self.text_at(at + self.word)
            elif name == "St16nested_exception":
                cause = self.number(at + self.word)
            elif name == "PKc":
                message = self.text_at(at)
            elif len(parts) < MAX_BASES:
                parts.extend(self.bases(part, at))
        return message, cause

    def type_of(self, address: int) -> int:
        mark = address - OBJECT
        return self.number(mark + TYPE) if self.number(mark, 8) == MARK else 0

    def causes(self, info: int, address: int) -> str:
        lines = ""
        _, cause = self.read(info, address)
        for _ in range(MAX_CAUSES):
            if not (info := self.type_of(cause)):
                break
            message, cause = self.read(info, cause)
            lines += f"\ncaused by {self.type_name(info)}{': ' if message else ''}{message}"
        return lines

    def terminating(self, thread: Any) -> int:
        """The exception that `std::terminate` was called for. Its callers still point at it."""
        values = {
            register.GetValueAsUnsigned()
            for index in range(RUNTIME_FRAMES)
            for register in thread.GetFrameAtIndex(index).GetRegisters().GetValueAtIndex(0)
            if register.GetByteSize() == self.word
        }
        marks = {value - shift for value in values for shift in (0, OBJECT, TYPE)}
        # The lowest bit is set in the stand-in that `std::rethrow_exception` throws.
        caught = {
            mark
            for mark in marks
            if self.number(mark, 8) & ~1 == MARK and self.number(mark + HANDLERS, 4)
        }
        # Those that were being handled when it was thrown are linked from it.
        for mark in list(caught):
            for _ in range(MAX_BASES):
                mark = self.number(mark + NEXT_CAUGHT) - TYPE
                caught.discard(mark)
        found = {
            self.number(mark + TYPE) if self.number(mark, 8) & 1 else mark + OBJECT
            for mark in caught
        }
        found -= {self.read(self.type_of(address), address)[1] for address in found}
        return found.pop() if len(found) == 1 else 0


def describe(frame: Any) -> str:
    """At a `throw`, the type, the message and the causes. After an abort, only the causes."""
    exceptions = Exceptions(frame.GetThread().GetProcess())
    if "__cxa_throw" not in (frame.GetFunctionName() or ""):
        address = exceptions.terminating(frame.GetThread())
        return exceptions.causes(exceptions.type_of(address), address)
    address, info = (frame.FindRegister(name).GetValueAsUnsigned() for name in ("arg1", "arg2"))
    message, _ = exceptions.read(info, address)
    return f"{exceptions.type_name(info)}\n{message}{exceptions.causes(info, address)}"


def undefined_behaviour(frame: Any) -> str:
    """At a report of UBSan, its kind and its message. The other sanitizers have printed theirs."""
    stream = lldb.SBStream()
    frame.GetThread().GetStopReasonExtendedInfoAsJSON(stream)
    report = json.loads(stream.GetData() or "{}")
    if report.get("instrumentation_class") != "UndefinedBehaviorSanitizer":
        return ""
    return f"{report['description']}\nfound by UndefinedBehaviorSanitizer\n{report['summary']}"
