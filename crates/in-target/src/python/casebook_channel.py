"""The line to casebook. `json` and `socket` are not used, because they are slow to import."""

from __future__ import annotations

import _socket
import _thread
import sys
from os import close, environ, fstat, getpid, write

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

ADDRESS_VARIABLE = "CASEBOOK_HOOK"
ADDRESS = environ.get(ADDRESS_VARIABLE, "")

# `PORT:DEBUGPY_FOLDER`, for a client that speaks only DAP and follows no other process.
DIRECT_VARIABLE = "CASEBOOK_DIRECT"

_COMMAND = list(getattr(sys, "orig_argv", [sys.executable, *sys.argv]))
_ESCAPES = {code: f"\\u{code:04x}" for code in range(32)}
_JSON_WORDS: dict[str, object] = {"__builtins__": {}, "null": None, "true": True, "false": False}


class Refusal(Exception):
    """The watch cannot be kept as it was asked for."""


class Encoded(str):
    """Lists of integers, which Python writes as JSON does, and far faster than `_encode`."""


def dial(resumes: bool = False) -> tuple[int, Any] | None:
    """The descriptor of a new connection and casebook's welcome, or `None` if there is none."""
    direct = environ.pop(DIRECT_VARIABLE, None)
    port, _, token = (direct or ADDRESS).partition(":")
    hello = {
        "token": token,
        "language": "python",
        "pid": getpid(),
        "executable": sys.executable or "",
        "command": [word[:200] for word in _COMMAND[:20]],
        "resumes": resumes,
    }
    try:
        connection = _socket.socket(_socket.AF_INET, _socket.SOCK_STREAM)
    except OSError:
        return None
    try:
        connection.settimeout(None)
        connection.setsockopt(_socket.IPPROTO_TCP, _socket.TCP_NODELAY, 1)
        # As bytes, the address needs no codec to be imported.
        connection.connect((b"127.0.0.1", int(port)))
        if direct:
            return connection.detach(), {"debug": token}
        connection.sendall(_lines([hello]))
        line = b""
        while not line.endswith(b"\n"):
            # What follows the line is the debugger's to read.
            waiting = connection.recv(1 << 16, _socket.MSG_PEEK)
            if not waiting:
                return None
            line += connection.recv(waiting.find(b"\n") + 1 or len(waiting))
        # Given three words, the JSON that casebook writes is Python.
        return connection.detach(), eval(line, dict(_JSON_WORDS))
    except (OSError, ValueError):
        return None
    finally:
        connection.close()


class Channel:
    """Sends a message a line, until it is closed or casebook has gone."""

    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor
        self.identity = identity(descriptor)
        self.is_open = True
        # Also guards what is waiting to be sent. No code of the program's runs under it.
        self.lock = _thread.RLock()
        self.said: set[str] = set()

    def send(self, *messages: object) -> None:
        data = _lines(messages)
        with self.lock:
            # The program may have closed our descriptor, and opened a file under its number.
            if self.is_open and identity(self.descriptor) != self.identity:
                self.reconnect(resumes=True)
            try:
                while data and self.is_open:
                    data = data[write(self.descriptor, data) :]
            except OSError:
                self.is_open = False

    def note(self, text: str) -> None:
        if text not in self.said:
            self.said.add(text)
            self.send({"note": text})

    def after_fork(self) -> None:
        # The lock may be held by a thread that is not in this process.
        self.lock = _thread.RLock()
        if identity(self.descriptor) == self.identity:
            close(self.descriptor)
        self.reconnect(resumes=False)

    def reconnect(self, resumes: bool) -> None:
        connection = dial(resumes)
        self.is_open = connection is not None
        if connection:
            self.descriptor = connection[0]
            self.identity = identity(self.descriptor)


def identity(descriptor: int) -> tuple[int, int] | None:
    try:
        status = fstat(descriptor)
    except OSError:
        return None
    return status.st_dev, status.st_ino


def _lines(messages: Any) -> bytes:
    return "".join([_encode(message) + "\n" for message in messages]).encode("utf-8", "replace")


def _encode(value: Any) -> str:
    if isinstance(value, str):
        if type(value) is Encoded:
            return value
        text = value.replace("\\", "\\\\").replace('"', '\\"')
        return f'"{text if text.isprintable() else text.translate(_ESCAPES)}"'
    if isinstance(value, dict):
        return "{" + ",".join([f'"{key}":{_encode(item)}' for key, item in value.items()]) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(_encode, value)) + "]"
    return "null" if value is None else str(value).lower()
