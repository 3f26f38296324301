-- The projects whose assistants may read and revise their candidates, until `expires_at`.
CREATE TABLE inbox_grants (
    project    TEXT PRIMARY KEY,
    expires_at REAL NOT NULL
) WITHOUT ROWID;

-- What the model of `distill.zone` has answered for, so that a later run does not pay for it again.
CREATE TABLE distillation_progress (
    subject TEXT PRIMARY KEY,  -- the id of a candidate or of a conversation
    turn    INTEGER NOT NULL   -- the conversation's last turn that was sent; 0 for a candidate
) WITHOUT ROWID;
