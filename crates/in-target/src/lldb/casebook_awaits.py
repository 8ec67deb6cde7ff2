"""Where the future that a thread is blocked on waits. No stack shows that."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

import casebook_rust
from casebook_async import closures_in, polled_type
from casebook_functions import DEPENDENCY, STANDARD, unescaped
from casebook_view import Line, UnreadableError, Value

MAX_THREADS = 200
MAX_FRAMES = 200
MAX_VALUES = 500
MAX_TASKS = 20
HOLDS_FUTURE = re.compile(r"\{async_|Future")
SPAWNED = "the awaits of spawned tasks cannot be seen, only those of the future given to `block_on`"
UNKNOWN = "a thread is blocked on a future, but its `await` cannot be seen; probe the lines instead"


def variables_in(block: Any, target: Any) -> Iterator[Value]:
    yield from block.GetVariables(target, False, True, False)
    child = block.GetFirstChild()
    while child.IsValid():
        if not child.IsInlined():
            yield from variables_in(child, target)
        child = child.GetSibling()


def body_of(future: Value) -> Any:
    """The function that polls an `async` function's or block's future."""
    name = future.GetType().GetName()
    path = casebook_rust.without_arguments(name).split("::")
    owner = next((part for part in reversed(path) if part.isidentifier()), "")
    for function in closures_in(future.GetTarget(), owner):
        if polled_type(function) == name:
            return function
    raise UnreadableError


class Awaits:
    """Follows one future down to the ones that it waits for."""

    def __init__(self) -> None:
        self.left = MAX_VALUES
        self.doubts: list[str] = []

    def scenes(self, value: Value, outer: list[Any]) -> Iterator[Any]:
        """One for each innermost `await` of the user's. `outer` are the frames above `value`."""
        self.left -= 1
        if self.left < 0:
            return
        value = casebook_rust.peel(value)
        view = casebook_rust.view(value)
        parts = dict(zip(view.names or [], map(view.part, range(view.count))))
        if not casebook_rust.is_future(value):
            # Such as a timeout, which holds the future that it limits.
            for part in parts.values():
                if HOLDS_FUTURE.search(part.GetTypeName() or ""):
                    yield from self.scenes(part, outer)
            return
        if not (view.variant or "").startswith("Suspend") or "__awaitee" not in parts:
            return
        frame = self.frame(value, parts["__awaitee"])
        if frame:
            outer = [frame, *outer]
        inner = list(self.scenes(parts["__awaitee"], outer))
        yield from inner
        if frame and not inner:
            yield {"frames": outer, "locals": saved_locals(value)}

    def frame(self, future: Value, awaited: Value) -> Any:
        """Each `await` has a variable for what it waits for, declared on its line."""
        body = body_of(future)
        path = body.GetStartAddress().GetLineEntry().GetFileSpec().fullpath or "/rustc/"
        if STANDARD.search(path) or DEPENDENCY.search(path):
            return None
        lines = sorted(
            {
                one.GetDeclaration().GetLine()
                for one in variables_in(body.GetBlock(), future.GetTarget())
                if one.GetName() == "__awaitee"
                and one.GetTypeName() == awaited.GetTypeName()
                and one.GetDeclaration().GetFileSpec().fullpath == path
            }
        )
        name = unescaped(body.GetName()).replace("::{{closure}}", "")
        if len(lines) == 1:
            return {"function": name, "file": path, "line": lines[0]}
        which = f"line {' or '.join(map(str, lines))}" if lines else "an `await` inside a macro"
        self.doubts.append(f"{name} waits at {which}, so its first line is shown instead")
        first = body.GetStartAddress().GetLineEntry().GetLine()
        return {"function": name, "file": path, "line": first}


def saved_locals(future: Value) -> list[Any]:
    """The variables that live across the `await`. Last come the arguments, which have moved."""
    view = casebook_rust.view(future)
    names = view.names or []
    if casebook_rust.last_segment(future.GetTypeName()).startswith("{async_fn"):
        unresumed = future.GetType().GetFieldAtIndex(0).GetType().GetFieldAtIndex(0).GetType()
        names = names[: len(names) - unresumed.GetFieldAtIndex(1).GetType().GetNumberOfFields()]
    return [
        {"name": name, "value": Line(casebook_rust.view).show(view.part(index))}
        for index, name in enumerate(names)
        if name.isidentifier() and name != "__awaitee"
    ]


def blocked_frames(thread: Any) -> list[Any]:
    """The `block_on` frames of a thread, unless it is polling: a future's state is then old."""
    frames = []
    for index in range(min(thread.GetNumFrames(), MAX_FRAMES)):
        frame = thread.GetFrameAtIndex(index)
        result = frame.GetFunction().GetType().GetFunctionReturnType().GetName() or ""
        if result.startswith("core::task::poll::Poll<"):
            break
        if "block_on" in (frame.GetFunctionName() or ""):
            frames.append(frame)
    return frames


def scenes_of(frames: list[Any], notes: list[str]) -> list[Any]:
    for frame in frames:
        for value in frame.GetVariables(True, True, False, True):
            # A future that is not behind a pin is a copy from before it moved.
            if not (value.GetTypeName() or "").startswith("core::pin::Pin<"):
                continue
            awaits = Awaits()
            try:
                scenes = list(awaits.scenes(value, []))
            except (UnreadableError, RecursionError):
                continue
            if scenes:
                notes += awaits.doubts
                return scenes[:MAX_TASKS]
    return []


def messages(process: Any) -> list[Any]:
    """The waiting futures, and what cannot be seen, as the protocol has them."""
    scenes: list[Any] = []
    notes: list[str] = []
    for thread in list(process)[:MAX_THREADS]:
        if frames := blocked_frames(thread):
            own = scenes_of(frames, notes)
            label = {"thread": thread.GetThreadID(), "thread_name": "awaiting"}
            scenes += [{**scene, **label} for scene in own]
            notes.append(SPAWNED if own else UNKNOWN)
    return [{"threads": scenes}, *({"note": note} for note in dict.fromkeys(notes))]
