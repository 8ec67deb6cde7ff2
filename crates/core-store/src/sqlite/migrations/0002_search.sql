CREATE TABLE search_texts (
    position   INTEGER PRIMARY KEY REFERENCES records (position) ON DELETE CASCADE,
    -- Texts are indexed in batches, which keeps the usual commit small.
    is_indexed INTEGER NOT NULL,
    text       TEXT    NOT NULL
) STRICT;
CREATE INDEX search_backlog ON search_texts (position) WHERE is_indexed = 0;

-- The words of each text and one for its project, under the record's position. They arrive split
-- and folded, so the tokenizer only has to find the spaces.
CREATE VIRTUAL TABLE search_index USING fts5 (
    words, tokenize = 'ascii', detail = none, content = '', contentless_delete = 1
);
-- A block of the index then fits in one of the store's 1 KiB pages. The default is for 4 KiB.
INSERT INTO search_index (search_index, rank) VALUES ('pgsz', 960);

CREATE TRIGGER search_text_removed AFTER DELETE ON search_texts WHEN old.is_indexed BEGIN
    DELETE FROM search_index WHERE rowid = old.position;
END;
