"""The line to casebook. `json` and `socket` are not used, because they are slow to import."""

from __future__ import annotations

import _socket
import _thread
from os import close, read, write

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_ESCAPES = {code: f"\\u{code:04x}" for code in range(32)}
_JSON_WORDS: dict[str, object] = {"__builtins__": {}, "null": None, "true": True, "false": False}


class Refusal(Exception):
    """The question cannot be answered as it was asked."""


class Channel:
    """Sends a message a line, until it is closed or casebook has gone."""

    def __init__(self, port: int) -> None:
        connection = _socket.socket(_socket.AF_INET, _socket.SOCK_STREAM)
        connection.setsockopt(_socket.IPPROTO_TCP, _socket.TCP_NODELAY, 1)
        # As bytes, the address needs no codec to be imported.
        connection.connect((b"127.0.0.1", port))
        self.descriptor = connection.detach()
        self.is_open = True
        # Also guards what is waiting to be sent. No code of the program's runs under it.
        self.lock = _thread.RLock()
        self.said: set[str] = set()

    def question(self) -> Any:
        line = b""
        while not line.endswith(b"\n"):
            part = read(self.descriptor, 1 << 16)
            if not part:
                raise SystemExit("casebook has gone")
            line += part
        # Given three words, the JSON that casebook writes is Python.
        return eval(line, dict(_JSON_WORDS))

    def send(self, *messages: object) -> None:
        data = "".join([_encode(one) + "\n" for one in messages]).encode("utf-8", "replace")
        with self.lock:
            try:
                while data and self.is_open:
                    data = data[write(self.descriptor, data) :]
            except OSError:
                self.is_open = False

    def note(self, text: str) -> None:
        if text not in self.said:
            self.said.add(text)
            self.send({"note": text})

    def leave_to_parent(self) -> None:
        """For a forked child, where the lock may be held by a thread that is not there."""
        self.lock = _thread.RLock()
        if self.is_open:
            self.is_open = False
            close(self.descriptor)


def _encode(value: Any) -> str:
    if isinstance(value, str):
        text = value.replace("\\", "\\\\").replace('"', '\\"')
        return f'"{text if text.isprintable() else text.translate(_ESCAPES)}"'
    if isinstance(value, dict):
        return "{" + ",".join([f'"{key}":{_encode(item)}' for key, item in value.items()]) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(_encode, value)) + "]"
    return "null" if value is None else str(value).lower()
