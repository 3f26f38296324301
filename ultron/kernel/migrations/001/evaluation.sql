-- The person's own golden set.
CREATE TABLE golden_cases (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    query TEXT NOT NULL,     -- redacted
    project TEXT,
    relevant TEXT NOT NULL,  -- JSON list of memory ids; empty if the prompt has no answer
    related TEXT NOT NULL,   -- JSON list
    category TEXT,
    language TEXT
);
INSERT INTO erasable VALUES ('golden_cases', 'query');

CREATE TABLE eval_runs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    at REAL NOT NULL,
    golden TEXT NOT NULL,
    label TEXT NOT NULL,
    settings TEXT NOT NULL,  -- JSON
    summary TEXT NOT NULL    -- JSON
);

CREATE TABLE eval_results (run INTEGER NOT NULL, query TEXT NOT NULL, result TEXT NOT NULL);
CREATE INDEX eval_results_by_run ON eval_results (run);
INSERT INTO erasable VALUES ('eval_results', 'query');
