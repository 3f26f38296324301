-- What assistants asked for and were given. A person's own searches are not logged.
CREATE TABLE recalls (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    at REAL NOT NULL,
    channel TEXT NOT NULL,   -- prompt, start or mcp
    client TEXT,
    conversation TEXT,
    project TEXT,
    prompt TEXT NOT NULL,    -- redacted; empty once cleared
    abstained INTEGER NOT NULL,
    degraded INTEGER NOT NULL,
    tokens INTEGER NOT NULL,
    latency_ms REAL NOT NULL,
    trace TEXT               -- JSON; NULL once cleared
);
CREATE INDEX recalls_by_time ON recalls (at);
CREATE INDEX recalls_by_conversation ON recalls (conversation);
INSERT INTO erasable VALUES ('recalls', 'prompt');

CREATE TABLE injections (
    recall_id INTEGER NOT NULL,
    memory_id TEXT NOT NULL,
    rank INTEGER NOT NULL,
    score REAL NOT NULL,
    tokens INTEGER NOT NULL,
    PRIMARY KEY (recall_id, memory_id)
) WITHOUT ROWID;
CREATE INDEX injections_by_memory ON injections (memory_id);

-- When a conversation's context was last emptied, after which memories may be given again.
CREATE TABLE compactions (conversation TEXT PRIMARY KEY, after_recall INTEGER NOT NULL) WITHOUT ROWID;

CREATE TABLE hook_runs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    at REAL NOT NULL,
    client TEXT NOT NULL,
    event TEXT NOT NULL,     -- by Claude Code's name for it
    latency_ms REAL NOT NULL,
    error TEXT               -- the kind of failure, never its text
);
CREATE INDEX hook_runs_by_event ON hook_runs (client, event, at);
