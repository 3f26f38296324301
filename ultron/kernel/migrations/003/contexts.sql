ALTER TABLE recalls ADD COLUMN agent TEXT NOT NULL DEFAULT '';  -- empty in the main conversation
ALTER TABLE injections ADD COLUMN channel TEXT;                 -- NULL: the channel of its recall

-- One row for each context window: a conversation's own, and one for each of its sub-agents.
CREATE TABLE contexts (
    conversation TEXT NOT NULL,
    agent TEXT NOT NULL,
    updated_at REAL NOT NULL,
    needs_start INTEGER NOT NULL DEFAULT 0,  -- it has lost its pins and rules
    needs_task INTEGER NOT NULL DEFAULT 0,   -- the next tool event checks the task or prompt
    is_running INTEGER NOT NULL DEFAULT 0,   -- tool events without an agent id are this agent's
    transcript_checksum INTEGER NOT NULL DEFAULT 0,  -- of the transcript's file name
    transcript_offset INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (conversation, agent)
) WITHOUT ROWID;

-- The memories that each context holds now.
CREATE TABLE context_memories (
    conversation TEXT NOT NULL,
    agent TEXT NOT NULL,
    memory_id TEXT NOT NULL,
    at REAL NOT NULL,
    PRIMARY KEY (conversation, agent, memory_id)
) WITHOUT ROWID;

INSERT INTO context_memories
SELECT conversation, '', memory_id, max(at)
FROM recalls JOIN injections ON recall_id = id LEFT JOIN compactions USING (conversation)
WHERE conversation IS NOT NULL AND id > coalesce(after_recall, 0)
GROUP BY conversation, memory_id;
