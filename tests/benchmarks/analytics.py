"""Latency of SQL queries and of the reporting panels on a large brain.

    python tests/benchmarks/analytics.py [--memories 100000]

Each memory has ten events, one logged prompt and one model response. The rows are inserted by SQL
with random event hashes, which nothing measured here reads.
"""

import time
from functools import partial
from importlib import import_module

from common import create_parser, isolate_home, open_brain, print_table

from support.panels import Driver
from ultron_widgets import open_panel

POPULATE_SQL = """
CREATE TEMP TABLE n AS
    WITH RECURSIVE c(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM c WHERE i < {count})
    SELECT i, printf('%012x', i) AS id, 'p' || (i % 20) AS project, 'c' || (i / 50) AS chat,
           {now} - 365 * 86400.0 * (1 - 1.0 * i / {count}) AS at
    FROM c;
INSERT INTO projects (id, name, created_at) SELECT project, project, 0 FROM n GROUP BY 1;
INSERT INTO memories (number, id, status, kind, project, sensitivity, source, confidence, pinned,
                      untrusted, created_at, updated_at, redacted, tags, text)
    SELECT i, id, iif(i % 500, 'active', 'proposed'), iif(i % 3, 'fact', 'rule'), project, 'normal',
           'capture', 0.9, 0, 0, at, at, '[]', '["ops"]',
           'Service s' || i || ' reads queue q' || (i % 997) || ' and ships from branch b' || i
    FROM n;
INSERT INTO memory_terms (rowid, terms) SELECT number, lower(text) FROM memories;
INSERT INTO events (type, memory_id, at, actor, batch, changes, hash)
    SELECT CASE key WHEN 0 THEN 'proposed' WHEN 1 THEN 'approved' ELSE 'edited' END, n.id, at,
           'user', hex(randomblob(8)),
           CASE key WHEN 0 THEN '{{"status":"proposed"}}' WHEN 1 THEN '{{"status":"active"}}'
                    ELSE '{{"confidence":0.9}}' END, hex(randomblob(32))
    FROM n CROSS JOIN json_each('[0,0,0,0,0,0,0,0,0,0]');
INSERT INTO recalls (id, at, channel, client, conversation, project, prompt, abstained, degraded,
                     tokens, latency_ms)
    SELECT i, at, 'prompt', 'claude', chat, project, 'deploy it', i % 4 > 0, 0, iif(i % 4, 0, 90), 9
    FROM n;
INSERT INTO injections SELECT i, id, 1, 0.8, 90, NULL FROM n WHERE i % 4 = 0;
INSERT INTO hook_runs (at, client, event, latency_ms)
    SELECT at, 'claude', 'UserPromptSubmit', 5 + i % 20 FROM n WHERE at > {now} - 90 * 86400;
INSERT INTO usage_transcripts (id, path, stamp, client, conversation, agent, folder, project,
                               branch, started_at, ended_at, prompts)
    SELECT i / 50, chat, '', 'claude', chat, '', '', min(project), '', min(at), max(at), 5
    FROM n GROUP BY 1;
INSERT INTO usage_calls
    SELECT id, i / 50, at, chat, '', 'claude-sonnet-5-6', 5, 300, 900, 40000, 0, 0.01, '' FROM n;
"""
QUERIES = {
    "memories by kind": "SELECT kind, count(*) FROM memories GROUP BY ALL",
    "memories by text": "SELECT id, text FROM memories WHERE text LIKE '%q42 %'",
    "events by type": "SELECT type, count(*) FROM events GROUP BY ALL",
    "events by month": "SELECT date_trunc('month', created_at), count(*) FROM events GROUP BY ALL",
    "candidates by decision": "SELECT decision, count(*) FROM candidates GROUP BY ALL",
    "most injected": "SELECT text, count(*) AS n FROM injections JOIN memories ON id = memory_id"
    " GROUP BY ALL ORDER BY n DESC LIMIT 10",
    "cost by project": "SELECT project, sum(cost_usd) FROM usage GROUP BY ALL",
}
PANELS = ("dashboard", "health", "usage", "sessions", "projects", "analytics")


def measure_twice(action):
    """Yield the wall and CPU milliseconds of two consecutive calls of `action`."""
    for _ in range(2):
        started, cpu_started = time.perf_counter(), time.process_time()
        action()
        seconds = time.perf_counter() - started, time.process_time() - cpu_started
        yield from (f"{value * 1000:.0f}" for value in seconds)


def iter_actions(brain):
    def show_panel(name):
        assert not Driver(open_panel(name, brain)).errors

    yield "import pandas and DuckDB", lambda: [*map(import_module, ("pandas", "duckdb"))]
    for name in PANELS:
        yield f"open the {name} panel", partial(show_panel, name)
    health, usage = (Driver(open_panel(name, brain)) for name in ("health", "usage"))
    for tab in ("Conflicts", "Never recalled", "Missing files"):
        yield f"health: {tab}", partial(health.click, tab)
    yield "usage: all time", partial(usage.fill, "Period", "All time")
    for label, query in QUERIES.items():
        yield f"SQL: {label}", partial(brain.sql, query)


def main():
    parser = create_parser(__doc__)
    parser.add_argument("--memories", type=int, default=100_000)
    count = parser.parse_args().memories
    with isolate_home(), open_brain() as brain:
        with brain.store.connection() as db:
            db.executescript(POPULATE_SQL.format(count=count, now=time.time()))
        print_table(
            ["Action", "First, ms", "CPU", "Second, ms", "CPU"],
            ([label, *measure_twice(action)] for label, action in iter_actions(brain)),
            f"{count:,} memories and {count * 10:,} events",
        )


if __name__ == "__main__":
    main()
