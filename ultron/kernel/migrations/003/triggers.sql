ALTER TABLE memories ADD COLUMN triggers TEXT NOT NULL DEFAULT '{}';         -- JSON object of lists
ALTER TABLE memories ADD COLUMN enforcement TEXT NOT NULL DEFAULT 'inform';
ALTER TABLE memories ADD COLUMN example_queries TEXT NOT NULL DEFAULT '[]';  -- JSON list

-- Earlier formats dropped these fields from replica files. Empty versions make sync receive them.
UPDATE sync_records SET versions = json_set(
    versions, '$.triggers', json('{}'), '$.enforcement', json('{}'), '$.example_queries', json('{}')
);
