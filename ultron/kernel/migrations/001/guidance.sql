-- What each conversation has been told. It holds none of the user's words.
CREATE TABLE guidance (
    conversation TEXT PRIMARY KEY,
    held_tone TEXT,          -- asked for in so many words, so it lasts
    said TEXT NOT NULL,      -- checksums of the notes that the conversation still has
    compaction INTEGER,      -- compactions.after_recall when they were given
    at REAL NOT NULL
) WITHOUT ROWID;
