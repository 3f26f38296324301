"""The contents of the ask-first rules, which each client writes in its own syntax.

The kernel refuses these commands by itself. The rules also cover a command that is run with the
client's environment variables cleared.
"""

SERVER_NAME = "ultron"
ASK_FIRST_COMMANDS = (
    *("remember", "approve", "reject", "review", "edit", "supersede", "deprecate", "reinstate"),
    *("pin", "unpin", "undo", "forget", "import", "sync", "restore", "backup", "export"),
    *("notes remember", "projects merge", "projects split", "history forget", "history restore"),
    *("grant", "distill", "on", "off", "config", "router", "schedules", "uninstall"),
)
TOOLS = (
    *("memory_recall", "memory_propose", "memory_stats", "memory_provenance"),
    *("history_search", "history_read", "history_list", "inbox_list", "inbox_revise"),
)
JUSTIFICATION = "A person decides what ULTRON remembers"


def list_command_variants() -> list[str]:
    """Return each command, and each subcommand with `--json` after its group too."""
    with_json = [
        command.replace(" ", " --json ") for command in ASK_FIRST_COMMANDS if " " in command
    ]
    return [*ASK_FIRST_COMMANDS, *with_json]
