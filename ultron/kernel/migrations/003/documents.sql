-- The repositories, directories and Markdown files that are followed. These tables hold paths and
-- keyed hashes, and no text of a document.
CREATE TABLE document_sources (
    id          INTEGER PRIMARY KEY AUTOINCREMENT,
    path        TEXT NOT NULL UNIQUE,
    root        TEXT NOT NULL,  -- its checkout; outside git, its directory
    repository  TEXT,           -- the git directory that all worktrees share
    branch      TEXT,
    project     TEXT,           -- NULL: the location of each file determines it
    trusted     INTEGER NOT NULL DEFAULT 0,
    removed     INTEGER NOT NULL DEFAULT 0,  -- kept so that it is not registered automatically
    directories TEXT NOT NULL DEFAULT '[]',  -- JSON list of those that can gain a document
    signature   TEXT NOT NULL DEFAULT '',    -- of `directories`
    scanned_at  REAL NOT NULL DEFAULT 0
);

CREATE TABLE document_files (
    path      TEXT PRIMARY KEY,
    source_id INTEGER NOT NULL,
    signature TEXT NOT NULL,  -- of the revision that was last read; empty if none was
    format    TEXT,
    includes  TEXT NOT NULL,  -- JSON list of paths
    problem   TEXT,
    problem_signature TEXT NOT NULL,  -- of the revision that has the problem
    problem_at REAL
) WITHOUT ROWID;
CREATE INDEX document_files_by_source ON document_files (source_id);

CREATE TABLE document_statements (
    path        TEXT NOT NULL,
    memory_id   TEXT NOT NULL,
    line        INTEGER NOT NULL,
    text_hash   TEXT NOT NULL,
    key_hash    TEXT,
    fields_hash TEXT NOT NULL,
    PRIMARY KEY (path, text_hash, fields_hash)
);
CREATE INDEX document_statements_by_memory ON document_statements (memory_id);
