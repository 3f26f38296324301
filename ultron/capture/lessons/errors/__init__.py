"""Recurring errors: one cause in several conversations, and what made it go away."""
