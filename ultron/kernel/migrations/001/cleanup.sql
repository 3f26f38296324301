-- The memory that each active one bears on most, as the two read when they were compared.
CREATE TABLE cleanup_comparisons (
    memory_id        TEXT PRIMARY KEY,
    updated_at       REAL NOT NULL,
    by_meaning       INTEGER NOT NULL,  -- 0 if no encoder was at hand, so words alone decided
    other_id         TEXT,
    other_updated_at REAL,
    relation         TEXT
) WITHOUT ROWID;

-- What the person looked at and chose to leave. `other_id` is '' unless the queue holds pairs.
CREATE TABLE cleanup_dismissals (
    queue     TEXT NOT NULL,
    memory_id TEXT NOT NULL,
    other_id  TEXT NOT NULL,
    PRIMARY KEY (queue, memory_id, other_id)
) WITHOUT ROWID;
