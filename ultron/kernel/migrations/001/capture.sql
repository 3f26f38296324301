-- How far each transcript has been mined, and which have more waiting. No words are kept here.
CREATE TABLE capture_jobs (
    path          TEXT PRIMARY KEY,
    folder        TEXT,  -- the launch folder, as a hook reported it
    project       TEXT,
    cursor        TEXT,
    waiting_since REAL,
    queued_at     REAL NOT NULL DEFAULT 0,  -- when a hook last reported it
    due_at        REAL,
    failures      INTEGER NOT NULL DEFAULT 0,
    error         TEXT
) WITHOUT ROWID;
CREATE INDEX capture_jobs_due ON capture_jobs (due_at) WHERE due_at IS NOT NULL;
