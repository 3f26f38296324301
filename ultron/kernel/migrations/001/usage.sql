-- What was read from the assistants' transcripts: counts and positions, never their words.
-- Rows stay when a client deletes its files.
CREATE TABLE usage_transcripts (
    id           INTEGER PRIMARY KEY,
    path         TEXT NOT NULL UNIQUE,
    stamp        TEXT NOT NULL,  -- size and modification time when last read; '' once deleted
    cursor       TEXT,
    problem      TEXT,
    client       TEXT,
    conversation TEXT,
    agent        TEXT NOT NULL,
    folder       TEXT NOT NULL,
    project      TEXT,
    branch       TEXT NOT NULL,
    started_at   REAL NOT NULL,
    ended_at     REAL NOT NULL,
    prompts      INTEGER NOT NULL,
    title_offset INTEGER
);
CREATE INDEX usage_transcripts_by_conversation ON usage_transcripts (conversation);

-- One row for each model response, however many lines and files repeat it.
CREATE TABLE usage_calls (
    key            TEXT NOT NULL UNIQUE,
    transcript     INTEGER NOT NULL REFERENCES usage_transcripts (id),
    at             REAL NOT NULL,
    conversation   TEXT NOT NULL,
    agent          TEXT NOT NULL,
    model          TEXT NOT NULL,
    input          INTEGER NOT NULL,
    output         INTEGER NOT NULL,
    cache_write    INTEGER NOT NULL,
    cache_read     INTEGER NOT NULL,
    cache_write_1h INTEGER NOT NULL,
    cost_usd       REAL  -- NULL while the model has no price
);
CREATE INDEX usage_calls_by_time ON usage_calls (at);
CREATE INDEX usage_calls_by_conversation ON usage_calls (conversation);

-- The price that each model's calls were costed at, to notice when the table changes.
CREATE TABLE usage_prices (
    model TEXT PRIMARY KEY,
    price TEXT NOT NULL
);

-- A conversation can have several files: its sub-agents', and its own after it was archived.
CREATE VIEW usage_conversations AS
SELECT s.*, coalesce(p.name, s.folder) AS project
FROM (
    SELECT conversation AS id,
           max(client) AS client,
           coalesce(max(project) FILTER (WHERE agent = ''), max(project)) AS project_id,
           nullif(coalesce(max(folder) FILTER (WHERE agent = ''), max(folder)), '') AS folder,
           nullif(max(branch) FILTER (WHERE agent = ''), '') AS branch,
           min(nullif(started_at, 0)) AS started_at,
           max(nullif(ended_at, 0)) AS ended_at,
           max(prompts) AS prompts,
           count(DISTINCT nullif(agent, '')) AS agents,
           max(stamp != '') AS on_disk
    FROM usage_transcripts
    WHERE conversation IS NOT NULL
    GROUP BY conversation
) s
LEFT JOIN projects p ON p.id = s.project_id;
