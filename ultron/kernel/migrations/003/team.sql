-- The entries that `ultron share` wrote to a working tree. Holds no text of a memory.
CREATE TABLE shared_copies (
    root      TEXT NOT NULL,     -- the working tree
    target    TEXT NOT NULL,     -- such as 'team' or 'AGENTS.md'
    key       TEXT NOT NULL,     -- the entry's identity, which is the same in every clone
    memory_id TEXT NOT NULL,
    digest    TEXT NOT NULL,     -- of the entry when it last equalled the memory
    is_author INTEGER NOT NULL,  -- this home created the entry, so it may remove it
    PRIMARY KEY (key, target, root)
) WITHOUT ROWID;
