import pytest

from ultron.history import tool_text

COMMIT = "git add . && git commit -m \"$(cat <<'EOF'\nRound once\nEOF\n)\""


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        (COMMIT, COMMIT),
        (f"{COMMIT} && cat > a <<E\ncontent\nE", f"{COMMIT} && cat > a <<E …"),
        ("git commit -am x; tee a <<\\E\ncontent\nE", "git commit -am x; tee a <<\\E …"),
        ("echo 'a > b;\nc' >> .env && make", "echo … >> .env && make"),
        ('printf "%s" content | sudo tee a', "printf … | sudo tee a"),
        ("Set-Content -Path a -Value 'content'", "Set-Content -Path a …"),
        ("@'\ncontent\n'@ | Out-File a", "@' …"),
        ("echo start; make > log 2>&1", "echo start; make > log 2>&1"),
        ("echo failed >&2", "echo failed >&2"),
    ],
)
def test_shorten_command_drops_written_text(command, expected):
    assert tool_text.shorten_command(command) == expected


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("cd src && sed -n 1,9p a.py", True),
        ("echo ---; /usr/bin/grep -r Error .", True),
        ("for f in *.py; do cat $f; done", True),
        ("find . -name '*.py' | xargs cat", True),
        ("find . -exec cat {} +", True),
        ("git --no-pager diff", True),
        ("pytest 2>&1 | tail -20", False),
        ("type-check", False),
        (COMMIT, False),
    ],
)
def test_prints_files(command, expected):
    assert tool_text.prints_files(command) is expected


def test_unwrap_output_decodes_a_json_envelope():
    output = '{"output":"one\\nError: two","metadata":{"exit_code":1}}'
    assert tool_text.unwrap_output(output) == "one\nError: two"


@pytest.mark.parametrize("unit", ["<<a ", "(/", "echo ", 'echo "a" ', "git commit <<a\n"])
def test_a_long_command_is_processed_quickly(unit):
    command = unit * 20_000 + "; cat a > b"
    assert tool_text.shorten_command(command).endswith(("> b", "…"))
    assert tool_text.prints_files(command)
