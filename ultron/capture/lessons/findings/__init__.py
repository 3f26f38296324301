"""Lessons from the assistant's own accounts of root causes and decisions."""
