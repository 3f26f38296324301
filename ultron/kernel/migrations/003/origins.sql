-- Lets a hook check with one look-up whether any active memory came from a file.
CREATE INDEX memories_with_origin ON memories (status) WHERE origin IS NOT NULL;
