"""Debugs one process for a client that speaks only DAP.

Arguments: PORT DEBUGPY_FOLDER PYTHON_ARGUMENT...
"""

import os
import sys

if __name__ == "__main__":
    paths = [os.path.dirname(__file__), *filter(None, [os.environ.get("PYTHONPATH")])]
    os.environ["PYTHONPATH"] = os.pathsep.join(paths)
    os.environ["CASEBOOK_DIRECT"] = f"{sys.argv[1]}:{sys.argv[2]}"
    os.execv(sys.executable, [sys.executable, *sys.argv[3:]])
