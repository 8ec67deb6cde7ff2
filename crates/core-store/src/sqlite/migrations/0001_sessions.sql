-- Large columns come last, so that reading the others never walks their overflow pages.

CREATE TABLE sessions (
    id          TEXT    NOT NULL PRIMARY KEY,
    project     TEXT    NOT NULL,
    name        TEXT    NOT NULL,
    state       TEXT    NOT NULL,
    created_at  INTEGER NOT NULL,
    updated_at  INTEGER NOT NULL,
    version     INTEGER NOT NULL,
    event_count INTEGER NOT NULL,
    -- Highest for the session committed to last, whatever the clock said.
    recency     INTEGER NOT NULL,
    metadata    TEXT    NOT NULL
) STRICT;
CREATE UNIQUE INDEX sessions_by_name ON sessions (project, name);
CREATE INDEX sessions_by_recency ON sessions (recency);
CREATE INDEX sessions_by_project ON sessions (project, recency);
CREATE INDEX unfinished_by_recency ON sessions (recency) WHERE state <> 'closed';
CREATE INDEX unfinished_by_project ON sessions (project, recency) WHERE state <> 'closed';

CREATE TABLE events (
    session TEXT    NOT NULL REFERENCES sessions (id) ON DELETE CASCADE,
    seq     INTEGER NOT NULL,
    at      INTEGER NOT NULL,
    kind    TEXT    NOT NULL,
    data    TEXT    NOT NULL
) STRICT;
CREATE UNIQUE INDEX events_by_seq ON events (session, seq);
CREATE INDEX events_by_kind ON events (session, kind, seq);

CREATE TABLE records (
    -- Never reused, or a reader paging by position would miss the newcomer.
    position   INTEGER PRIMARY KEY AUTOINCREMENT,
    -- 's:' and a session id, or 'p:' and a project.
    scope      TEXT    NOT NULL,
    kind       TEXT    NOT NULL,
    key        TEXT    NOT NULL,
    group_name TEXT,
    owner      TEXT,
    version    INTEGER NOT NULL,
    updated_at INTEGER NOT NULL,
    value      TEXT    NOT NULL
) STRICT;
CREATE UNIQUE INDEX records_by_key ON records (scope, kind, key);
CREATE INDEX records_by_position ON records (scope, kind, position);
CREATE INDEX records_by_group ON records (scope, kind, group_name, position)
    WHERE group_name IS NOT NULL;
CREATE INDEX records_by_owner ON records (owner) WHERE owner IS NOT NULL;

-- The last version of each deleted record, from which a new one with its key counts on.
CREATE TABLE retired_records (
    scope   TEXT    NOT NULL,
    kind    TEXT    NOT NULL,
    key     TEXT    NOT NULL,
    version INTEGER NOT NULL,
    PRIMARY KEY (scope, kind, key)
) STRICT, WITHOUT ROWID;
