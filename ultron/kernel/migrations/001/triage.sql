-- Triage learns from the latest decisions, which are few among all events.
CREATE INDEX events_decisions ON events (actor, seq) WHERE type IN ('approved', 'rejected');
