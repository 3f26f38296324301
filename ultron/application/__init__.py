"""Use cases over one `Brain`, shared by the CLI, hooks, MCP server and panels."""
