"""Markdown chat logs that other tools write into a repository, read as conversations."""

CHAT_LOG_CLIENTS = ("aider", "specstory")
