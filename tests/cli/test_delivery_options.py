"""`remember`, `edit` and `show` with triggers and example queries."""

TEXT = "Never force-push to a shared branch"


def test_remember_edit_and_clear(cli):
    options = ["--command", "git push -f", "--command", "git push --force", "--path", "*.lock"]
    row = cli.json("remember", TEXT, *options, "--example", "publish my rebase", "--block")
    commands = ["git push -f", "git push --force"]
    assert row["triggers"] == {"paths": ["*.lock"], "commands": commands}
    output = cli("show", row["id"]).output
    assert all(value in output for value in (*commands, "*.lock", "publish my rebase", "block"))

    cli("edit", row["id"], "--error", "non-fast-forward", "--clear", "paths")
    edited = cli.json("show", row["id"])
    assert edited["triggers"] == {"commands": commands, "errors": ["non-fast-forward"]}
    assert (edited["enforcement"], edited["example_queries"]) == ("block", ["publish my rebase"])

    assert "needs a command or path" in cli("edit", row["id"], "--clear", "triggers", code=1).output
    cli("edit", row["id"], "--clear", "triggers", "--clear", "examples", "--inform")
    edited = cli.json("show", row["id"])
    assert (edited["triggers"], edited["example_queries"]) == ({}, [])
    assert edited["enforcement"] == "inform"
