-- The shared folders that this brain has written to, so that a forget reaches them.
CREATE TABLE sync_folders (
    folder TEXT NOT NULL,
    project TEXT NOT NULL,   -- empty for the whole brain
    PRIMARY KEY (folder, project)
) WITHOUT ROWID;

CREATE TABLE sync_versions (
    memory_id TEXT PRIMARY KEY,
    stamp TEXT NOT NULL,     -- orders all versions, a later one after those that it has seen
    seen TEXT NOT NULL,      -- JSON: how many of each replica's changes this version includes
    digest TEXT NOT NULL     -- keyed hash of the fields, to notice a change made here
) WITHOUT ROWID;
