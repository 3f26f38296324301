"""Lessons that a language model writes or rewords: an assistant, or a router zone."""
