"""Commits each line of input as one row, synced as casebook syncs, and prints the nanoseconds."""

import sqlite3
import sys
import time

db = sqlite3.connect(sys.argv[1], isolation_level=None)
db.executescript(
    "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;"
    "CREATE TABLE rows (text TEXT)"
)
for line in sys.stdin:
    start = time.perf_counter_ns()
    db.execute("INSERT INTO rows VALUES (?)", (line,))
    print(time.perf_counter_ns() - start, flush=True)
