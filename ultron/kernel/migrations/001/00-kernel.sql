-- Times are Unix seconds.

CREATE TABLE meta (key TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;
INSERT INTO meta VALUES
    ('brain_id', lower(hex(randomblob(8)))),
    ('fingerprint_key', lower(hex(randomblob(32)))),
    ('created_at', strftime('%s', 'now'));

CREATE TABLE projects (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL COLLATE NOCASE,
    folder TEXT,
    origin TEXT,
    root_commit TEXT,
    created_at REAL NOT NULL
);

-- Every identity that a project has had: origin:URL, git:DIRECTORY, folder:PATH or name:NAME.
CREATE TABLE project_aliases (alias TEXT PRIMARY KEY, project TEXT NOT NULL) WITHOUT ROWID;

-- The current state, which replaying `events` rebuilds. A candidate is a proposed memory.
CREATE TABLE memories (
    number INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    status TEXT NOT NULL,
    kind TEXT NOT NULL,
    project TEXT,
    sensitivity TEXT NOT NULL,
    source TEXT NOT NULL,
    confidence REAL NOT NULL,
    pinned INTEGER NOT NULL,
    untrusted INTEGER NOT NULL,
    created_at REAL NOT NULL,
    updated_at REAL NOT NULL,
    expires_at REAL,
    conversation TEXT,
    similar_to TEXT,
    superseded_by TEXT,
    redacted TEXT NOT NULL,  -- JSON list of the kinds of value removed
    tags TEXT NOT NULL,      -- JSON list
    title TEXT,
    text TEXT NOT NULL,
    evidence TEXT,
    origin TEXT,
    scope TEXT AS (CASE WHEN project IS NULL THEN 'global' ELSE 'project' END)
);
CREATE INDEX memories_by_status ON memories (status, project, kind, updated_at);
CREATE INDEX memories_by_time ON memories (updated_at);
CREATE INDEX memories_pinned ON memories (project) WHERE pinned;
CREATE INDEX memories_by_conversation ON memories (conversation) WHERE conversation IS NOT NULL;

-- Append-only, and free of text: `digest` is a salted hash of the event's row in `wordings`.
CREATE TABLE events (
    seq INTEGER PRIMARY KEY,
    type TEXT NOT NULL,
    memory_id TEXT,
    at REAL NOT NULL,
    actor TEXT NOT NULL,
    assistant TEXT,          -- the assistant whose shell ran the command, if one did
    batch TEXT NOT NULL,     -- shared by the events of one decision, which `undo` takes back
    changes TEXT NOT NULL,   -- JSON object: the fields set, with their new values
    digest TEXT,
    hash TEXT NOT NULL
);
CREATE INDEX events_by_memory ON events (memory_id);
CREATE INDEX events_by_batch ON events (batch);

-- The words that an event set, kept apart so that forgetting can delete them.
CREATE TABLE wordings (
    seq INTEGER PRIMARY KEY,
    salt TEXT NOT NULL,
    body TEXT NOT NULL       -- JSON object: text, title, evidence, tags, origin
);

-- Keyed hashes of every text that a memory has had. They outlive a forget.
CREATE TABLE fingerprints (
    fingerprint TEXT NOT NULL,
    memory_id TEXT NOT NULL,
    PRIMARY KEY (fingerprint, memory_id)
) WITHOUT ROWID;
CREATE INDEX fingerprints_by_memory ON fingerprints (memory_id);

-- The search terms of every memory that is not forgotten; rowid is memories.number.
CREATE VIRTUAL TABLE memory_terms USING fts5(terms, tokenize = "ascii tokenchars '_'");

-- Columns of other tables that may quote a person; forgetting blanks those that quote it.
CREATE TABLE erasable (table_name TEXT NOT NULL, column_name TEXT NOT NULL);

-- Periods during which capture or injection was off; `on_at` is NULL while it still is.
CREATE TABLE switches (
    feature TEXT NOT NULL,
    scope TEXT NOT NULL,
    target TEXT NOT NULL,
    off_at REAL NOT NULL,
    on_at REAL
);
