-- No column holds a prompt, a reply or a provider's message, since that can quote either.
CREATE TABLE router_attempts (
    id INTEGER PRIMARY KEY,
    call_id TEXT NOT NULL,
    at REAL NOT NULL,
    zone TEXT NOT NULL,
    position INTEGER NOT NULL,
    provider TEXT NOT NULL,
    model TEXT NOT NULL,
    outcome TEXT NOT NULL,
    status INTEGER,
    latency_ms REAL NOT NULL,
    input_tokens INTEGER,
    output_tokens INTEGER,
    cache_read_tokens INTEGER,
    cost_usd REAL,
    baseline_model TEXT NOT NULL,
    baseline_usd REAL,
    background INTEGER NOT NULL
);

-- A running total, so that checking a budget does not grow with the history.
CREATE TABLE router_spend (day TEXT PRIMARY KEY, usd REAL NOT NULL) WITHOUT ROWID;

-- An empty model rests the whole provider.
CREATE TABLE router_cooldowns (
    provider TEXT NOT NULL,
    model TEXT NOT NULL,
    account INTEGER NOT NULL,
    outcome TEXT NOT NULL,
    since REAL NOT NULL,
    until REAL NOT NULL,
    firm INTEGER NOT NULL,
    strikes INTEGER NOT NULL,
    PRIMARY KEY (provider, model)
) WITHOUT ROWID;
