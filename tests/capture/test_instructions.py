import os

import pytest

from ultron.capture.instructions import Instruction, find_instruction

RULES = """\
# Shop

- **Never** push directly to `main`. It is protected.
- Always run the linter before committing, because CI is slow
- The deploy script lives in scripts/ and needs a VPN.
- For this directory, use tabs
<!-- Always squash commits -->

## Don't
- Mock the database

## Checks
We have errcheck, E501 and no-console enabled.

Never use `any`; `@typescript-eslint/no-explicit-any` is an error.

Do not call `poetry run mypy`.

```sh
uv run pytest
```
"""


@pytest.fixture
def shop(tmp_path):
    (tmp_path / "CLAUDE.md").write_text(RULES)
    return tmp_path


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("Do not push to the main branch.", 3),
        ("Run the linter before you commit. Otherwise the build breaks.", 4),
        ("Never mock the database.", 10),
        ("Push directly to main.", None),
        ("Run the linter after committing.", None),
        ("Run the linter before committing. Never skip the changelog.", None),
        ("Never edit the deploy script.", None),
        ("Use tabs.", None),
        ("Always squash commits.", None),
        ("Mock the database.", None),
    ],
)
def test_a_statement_is_found_only_where_it_is_stated(shop, text, line):
    assert find_instruction(shop, text) == (line and Instruction(shop / "CLAUDE.md", line))


@pytest.mark.parametrize(
    ("text", "command", "error", "line"),
    [
        ("Lint fails.", "eslint", "Unexpected any  @typescript-eslint/no-explicit-any", 15),
        ("If `pytest -q` fails, use `uv run pytest -q`.", "pytest", "pytest: not found", 20),
        ("If `pytest` fails, use `tox -e py`.", "pytest", "pytest: not found", None),
        ("If `mypy` fails, use `poetry run mypy`.", "mypy", "mypy: not found", None),
        ("Lint fails.", "ruff", "E501 Line too long", None),
    ],
)
def test_an_error_lesson_needs_its_rule_or_its_tool_and_remedy(shop, text, command, error, line):
    instruction = find_instruction(shop, text, {"commands": [command], "errors": [error]})
    assert (instruction and instruction.line) == line


@pytest.mark.parametrize(
    "name",
    [
        *("shop/CLAUDE.local.md", "shop/.claude/CLAUDE.md", "shop/.claude/rules/go/style.md"),
        *("shop/AGENTS.md", "shop/GEMINI.md", "CLAUDE.md", "shop/docs/style.md"),
        *("~/.claude/CLAUDE.md", "~/.claude/rules/a.md", "~/.codex/AGENTS.md"),
        "~/.gemini/GEMINI.md",
    ],
)
def test_every_loaded_file_is_read_and_reread_when_it_changes(tmp_path, name):
    path, shop = tmp_path / os.path.expanduser(name), tmp_path / "shop"
    for directory in (path.parent, shop):
        directory.mkdir(parents=True, exist_ok=True)
    (shop / "CLAUDE.md").write_text("See @docs/style.md, @CLAUDE.md and @missing.md.\n")
    path.write_text("Use spaces in Makefiles.\n")
    assert find_instruction(shop, "Use tabs in Makefiles.") is None
    path.write_text("\nUse tabs in Makefiles.\n")
    assert find_instruction(shop, "Use tabs in Makefiles.") == Instruction(path, 2)


def test_a_missing_directory_or_unreadable_file_is_no_error(tmp_path):
    (tmp_path / "CLAUDE.md").mkdir()
    (tmp_path / "AGENTS.md").write_bytes(b"\0\xff\xfe" * 2**20)
    os.mkfifo(tmp_path / "GEMINI.md")
    for directory in (tmp_path, tmp_path / "missing", None):
        assert find_instruction(directory, "Use tabs.") is None
