import subprocess
import sys

import pytest

from ultron.cli.main import cli as root


def test_the_loop_by_hand(cli):
    first = cli.json("propose", "Deploys go through staging first", "--project", "shop")["id"]
    second = cli.json("propose", "Use tabs", "--global")["id"]
    waiting = [(row["id"], row["project"], row["evidence"]) for row in cli.json("inbox")]
    assert waiting == [(first, "shop", ""), (second, None, "")]
    cli("approve", first[:6])
    change = cli.json("reject", second)["change"]
    recall = cli.json("recall", "do deploys go through staging?", "--project", "shop", "--explain")
    assert [memory["id"] for memory in recall["memories"]] == [first]
    assert recall["degraded"] and not recall["abstained"] and recall["trace"]["gate"]["open"]
    assert "gate" in cli("recall", "staging", "--project", "shop", "--explain").stdout
    assert cli.json("search", "staging", "--project", "blog") == []
    assert cli.json("last")["prompt"] is None
    cli("undo", change)
    assert [step["event"] for step in cli.json("show", second)["history"]] == [
        "proposed",
        "rejected",
        "undone",
    ]
    for command in ("doctor", "verify", "reconcile", "reindex"):
        cli(command)


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["forget", "nope"], "no memory with the id 'nope'"),
        (["remember", "x", "--kind", "law"], "kind must be one of"),
        (["remember", "x", "--expires", "soon"], "not a date"),
        (["import", "missing.jsonl"], "does not exist"),
        (["export", "--project", "nope"], "no project called"),
    ],
)
def test_a_failure_names_its_cause_on_stderr_only(cli, args, cause):
    result = cli(*args, "--json", code=1)
    assert (result.stdout, cause in result.stderr) == ("", True)


def test_a_memory_cannot_drive_the_terminal(cli):
    cli("propose", "Use \x1b]0;owned\x07 [bold]tabs")
    assert "\x07" not in cli("inbox").stdout and "[bold]tabs" in cli("inbox").stdout


@pytest.mark.parametrize("args", [["--help"], ["inbox"], ["remember", "Use tabs"]])
def test_light_commands_import_nothing_heavy(home, args):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "ultron", *args],
        capture_output=True,
        text=True,
        check=True,
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert imported.isdisjoint(
        {"numpy", "pandas", "pydantic", "rich", "httpx", "duckdb", "asyncio"}
    )


def test_help_lists_every_command_and_completion_is_offered(cli):
    listed = {line.split()[0] for line in cli("--help").stdout.splitlines() if line.strip()}
    assert root.commands.keys() <= listed
    assert "_ULTRON_COMPLETE" in cli("completion", "zsh").stdout
