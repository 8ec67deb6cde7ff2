"""Copies a store into one file with no log beside it, and without this machine's name."""

import re
import sqlite3
import sys

OWNER = r'"host":"[^"]*","space":"[^"]*"'

store = sqlite3.connect(sys.argv[1], isolation_level=None)
store.create_function("anonymous", 1, lambda text: re.sub(OWNER, '"host":"shop","space":""', text))
store.execute("UPDATE records SET value = anonymous(value)")
store.execute("VACUUM INTO ?", sys.argv[2:])
