"""Classifies the sentences of prompts, and groups those of the same meaning."""
