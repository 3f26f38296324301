-- The columns are described in history.messages.Message.
ALTER TABLE messages ADD COLUMN call INTEGER NOT NULL DEFAULT 0;
ALTER TABLE messages ADD COLUMN tokens INTEGER NOT NULL DEFAULT 0;
ALTER TABLE messages ADD COLUMN is_failed INTEGER NOT NULL DEFAULT 0;
ALTER TABLE messages ADD COLUMN is_scripted INTEGER NOT NULL DEFAULT 0;

-- What a lesson source derived from a message. Messages with one `key` belong together.
CREATE TABLE annotations (
    message INTEGER NOT NULL,
    source TEXT NOT NULL,
    key INTEGER NOT NULL,
    data BLOB NOT NULL,
    PRIMARY KEY (message, source, key)
) WITHOUT ROWID;
CREATE INDEX annotations_by_key ON annotations (source, key);

CREATE TRIGGER delete_annotations AFTER DELETE ON messages
BEGIN DELETE FROM annotations WHERE message = old.id; END;
