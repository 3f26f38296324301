CREATE TABLE schedules (
    job TEXT PRIMARY KEY,
    cron TEXT,                  -- null: the job's default
    enabled INTEGER,            -- null: the job's default
    served_until REAL NOT NULL, -- every time up to this one has had its run
    not_before REAL NOT NULL
) WITHOUT ROWID;

CREATE TABLE schedule_runs (
    id INTEGER PRIMARY KEY,
    job TEXT NOT NULL,
    reason TEXT NOT NULL,
    started_at REAL NOT NULL,
    seconds REAL,
    outcome TEXT NOT NULL,
    summary TEXT NOT NULL DEFAULT ''
);
CREATE INDEX schedule_runs_by_job ON schedule_runs (job, id);
INSERT INTO erasable VALUES ('schedule_runs', 'summary');

CREATE TABLE notifications (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    level TEXT NOT NULL,
    source TEXT NOT NULL,
    title TEXT NOT NULL,
    detail TEXT NOT NULL,
    panel TEXT NOT NULL,
    count INTEGER NOT NULL,
    first_at REAL NOT NULL,
    last_at REAL NOT NULL,
    dismissed INTEGER NOT NULL DEFAULT 0,
    standing INTEGER NOT NULL,  -- a condition that is looked at again, rather than an event
    UNIQUE (source, title)
);
INSERT INTO erasable VALUES ('notifications', 'detail');
