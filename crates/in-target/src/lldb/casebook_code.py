"""A function's machine code: which lines it comes from, and where it jumps."""

from __future__ import annotations

import re
from collections import defaultdict
from typing import Any, NamedTuple

import lldb

MAX_CODE_BYTES = 256 << 10
MAX_CACHED = 256
JUMP = re.compile(r"j\w+|b|br|b\.\w+|[ct]bn?z")
NO_FALL_THROUGH = re.compile(r"jmp\w?|b|br|ret\w*|ud2|brk")


class Row(NamedTuple):
    """An entry of the line table. Offsets count from the start of the function."""

    offset: int
    path: str
    line: int
    column: int


class Code:
    """One compiled function."""

    def __init__(self, function: Any, target: Any) -> None:
        self.function, self.target = function, target
        self.base = function.GetStartAddress().GetFileAddress()
        self.size = min(function.GetEndAddress().GetFileAddress() - self.base, MAX_CODE_BYTES)
        self.rows: list[Row] = []
        self.known_flow: dict[int, list[int]] | None = None
        offset = 0
        while offset < self.size:
            entry = self.address(offset).GetLineEntry()
            if not entry.IsValid():
                break
            path = entry.GetFileSpec().fullpath or ""
            self.rows.append(Row(offset, path, entry.GetLine(), entry.GetColumn()))
            offset = max(offset + 1, entry.GetEndAddress().GetFileAddress() - self.base)
        self.body = self.find_body()

    def address(self, offset: int) -> Any:
        address = self.function.GetStartAddress()
        address.OffsetAddress(offset)
        return address

    def offset(self, address: Any) -> int:
        return int(address.GetFileAddress() - self.base)

    def find_body(self) -> int:
        """Where the arguments have been stored. lldb sees no prologue in a function of one line."""
        known: int = self.function.GetPrologueByteSize()
        if known or len(self.rows) < 2:
            return known
        second = self.rows[1].offset
        return 0 if any(one.DoesBranch() for one in self.instructions(second)) else second

    def instructions(self, size: int) -> list[Any]:
        # From the file, since memory cannot be read while the program runs.
        start = self.address(0)
        data = start.GetSection().GetSectionData(start.GetOffset(), size)
        raw = data.ReadRawData(lldb.SBError(), 0, data.GetByteSize())
        return list(self.target.GetInstructions(start, raw)) if raw else []

    def flow(self) -> dict[int, list[int]]:
        """What can run after each instruction."""
        if self.known_flow is not None:
            return self.known_flow
        flow: dict[int, list[int]] = {}
        bases = (self.base, self.address(0).GetLoadAddress(self.target))
        indirect = []
        for one in self.instructions(self.size):
            at, name = self.offset(one.GetAddress()), one.GetMnemonic(self.target) or ""
            flow[at] = [] if NO_FALL_THROUGH.fullmatch(name) else [at + one.GetByteSize()]
            if JUMP.fullmatch(name):
                aim = re.search(r"(?:^|, )0x([0-9a-f]+)$", one.GetOperands(self.target))
                offsets = [int(aim[1], 16) - base for base in bases] if aim else []
                flow[at] += [offset for offset in offsets if 0 <= offset < self.size]
                if not aim:
                    indirect.append(at)
        # A jump table leads to the code that nothing else leads to.
        orphans = sorted(set(flow) - {0} - {to for aims in flow.values() for to in aims})
        for at in indirect:
            flow[at] += orphans
        self.known_flow = flow
        return flow

    def loop_head(self, start: int, header: set[int]) -> int:
        """Where each round begins, for a loop that is entered at `start` and has these rows."""
        flow = self.flow()
        ways_in: dict[int, int] = defaultdict(int)
        for aims in flow.values():
            for to in aims:
                ways_in[to] += 1
        for at in self.after(start, start):
            if ways_in[at] > 1:
                # The first instructions of a round may belong to no line.
                index = max(i for i, row in enumerate(self.rows) if row.offset <= at)
                row = next((row for row in self.rows[index:] if row.line), self.rows[index])
                head = max(at, row.offset)
                if row.offset in header and {at, head} <= set(self.after(at, start)):
                    return head
        return start

    def after(self, origin: int, barrier: int) -> list[int]:
        """What can be reached from `origin` without passing `barrier`, nearest first."""
        flow, seen, order = self.flow(), {barrier}, [origin]
        for at in order:
            fresh = [to for to in flow.get(at, []) if to not in seen]
            seen.update(fresh)
            order.extend(fresh)
        return order[1:]


cache: dict[str, Code] = {}


def identity(address: Any) -> str:
    return f"{address.GetModule().GetFileSpec().fullpath}@{address.GetFileAddress():x}"


def code_of(function: Any, target: Any) -> Code:
    key = identity(function.GetStartAddress())
    if key not in cache:
        if len(cache) >= MAX_CACHED:
            cache.clear()
        cache[key] = Code(function, target)
    return cache[key]
