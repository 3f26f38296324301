"""The governed store: memories, their events, projects and redaction."""
