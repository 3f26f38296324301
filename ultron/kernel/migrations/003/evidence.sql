-- Each time that what a memory says was said, or went wrong, in a conversation.
CREATE TABLE occurrences (
    memory_id    TEXT NOT NULL,
    conversation TEXT NOT NULL,
    turn         INTEGER NOT NULL,  -- 0 if unknown
    at           REAL NOT NULL,
    failed_calls INTEGER NOT NULL,
    tokens       INTEGER NOT NULL,
    excerpt      TEXT NOT NULL,     -- kept for the latest few of a memory
    PRIMARY KEY (memory_id, conversation, turn)
) WITHOUT ROWID;
INSERT INTO erasable VALUES ('occurrences', 'excerpt');

-- Maps the hash of what recurs to its memory, whatever that memory's text and status are now.
CREATE TABLE lesson_keys (
    project   TEXT NOT NULL,
    key       TEXT NOT NULL,
    memory_id TEXT NOT NULL,
    PRIMARY KEY (project, key, memory_id)
) WITHOUT ROWID;
