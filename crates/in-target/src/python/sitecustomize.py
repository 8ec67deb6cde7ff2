"""The hook. Python imports it at start-up, since casebook has put its folder on `PYTHONPATH`.

Any Python may read this file, so it is short and plain.
"""

import os
import sys


def _start():  # type: () -> None
    folder, own = os.path.dirname(__file__), sys.modules.pop(__name__)
    sys.path[:] = [entry for entry in sys.path if entry != folder]
    try:
        __import__("sitecustomize")
    except ImportError as error:
        if getattr(error, "name", "sitecustomize") != "sitecustomize":
            raise
    finally:
        sys.modules.setdefault("sitecustomize", own)
        if sys.hexversion >= 0x03090000 and "casebook_hook" not in sys.modules:
            loaded, path, writes_none = set(sys.modules), sys.path[:], sys.dont_write_bytecode
            # The standard library comes before `PYTHONPATH`, where a project's `types.py` may be.
            sys.path[:0] = [folder, os.path.dirname(os.__file__)]
            sys.dont_write_bytecode = False
            try:
                if writes_none:
                    __import__("casebook_hook").cache(own.__spec__)
                hook = __import__("casebook_hook").connect()
            finally:
                sys.path[:], sys.dont_write_bytecode = path, writes_none
            if hook:
                hook.start(loaded)


_start()
