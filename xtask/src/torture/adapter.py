"""A debug adapter for an imaginary program, which breaks at one request.

The file `plan` in the folder that it is given names the fault, the request and a seed.
"""

import json
import os
import random
import sys
import time
from pathlib import Path

folder = Path(sys.argv[1])
fault, victim, seed = (folder / "plan").read_text().split()
chance = random.Random(seed)
source = {"path": str(folder / "program.toy")}
BODIES = {
    "initialize": {
        "supportsConfigurationDoneRequest": True,
        "exceptionBreakpointFilters": [{"filter": "all", "label": "All", "default": True}],
    },
    "setBreakpoints": {"breakpoints": [{"id": 1, "verified": True, "line": 1}]},
    "threads": {"threads": [{"id": 1, "name": "main"}]},
    "stackTrace": {"stackFrames": [{"id": 1, "name": "f", "line": 1, "source": source}]},
    "scopes": {"scopes": [{"name": "Locals", "variablesReference": 1}]},
    "variables": {"variables": [{"name": "n", "value": "42", "variablesReference": 0}]},
    "evaluate": {"result": "42", "variablesReference": 0},
}
STOPS = {"configurationDone": "breakpoint", "next": "step", "continue": "breakpoint"}


def write(data):
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()


def frame(body):
    return b"Content-Length: %d\r\n\r\n%s" % (len(body), body)


def send(**message):
    write(frame(json.dumps(message).encode()))


def strike(response):
    (folder / "struck").write_text(str(os.getpid()))
    whole = frame(json.dumps(response).encode())
    if fault == "garbage":
        write(frame(chance.randbytes(500)))
    elif fault == "nested":
        write(frame(b"[" * 10_000 + b"]" * 10_000))
    elif fault in ("flood", "huge"):
        write(b"Content-Length: 4294967296\r\n\r\n" if fault == "huge" else b"")
        for _ in range(4096):
            write(chance.randbytes(1 << 16))
    else:
        write(whole[: chance.randrange(len(whole))])
        if fault == "death":
            os._exit(3)
    time.sleep(120)
    os._exit(0)


while header := sys.stdin.buffer.readline():
    sys.stdin.buffer.readline()
    request = json.loads(sys.stdin.buffer.read(int(header.split(b":")[1])))
    command = request["command"]
    response = {"type": "response", "request_seq": request["seq"], "command": command}
    response.update(success=True, body=BODIES.get(command, {}))
    if command == victim:
        strike(response)
    send(**response)
    if command == "launch":
        send(type="event", event="initialized")
    elif command == "continue" and victim == "disconnect":
        send(type="event", event="terminated")
    elif command in STOPS:
        send(type="event", event="stopped", body={"reason": STOPS[command], "threadId": 1})
