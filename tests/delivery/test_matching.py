import random
import shutil
import subprocess
import time

import pytest

from ultron.base.shell import split_commands
from ultron.clients.tools import Action
from ultron.delivery.matching import ParsedCall, match_triggers

RUNNING = (
    "cd web && CI=1 {}", "true | {}", "({})", "echo $({})", 'echo "a $({}) b"', 'echo "`{}`"',
    "for x in 1; do {}; done", "if true; then {}; fi", "case a in b|c) :;; a) {};; esac",
    "env -u X A=1 {}", "time {}", "timeout -s INT 5 {}", "nice -n 1 nohup {}", "command {}",
    "echo x | xargs -n 1 {}", "exec {}", "bash -ec '{}'", 'eval "{}"', "bash <<'E'\n{}\nE",
    "cat <<E\n$({})\nE", "cat <<-E\n\tx\n\tE\n{}", "f() {{ {}; }}; f", "cat <({})", "x=$({})",
    "[[ a < b ]] && {}", "echo $((1 << 2))\n{}", "! {} 2>&1", "echo a#b; {}", "{{ {}; }}",
)  # fmt: skip
QUOTING = (
    "echo {}", "echo 'a; {}'", 'echo "a && {}"', "true # ; {}", "cat <<E\n{}\nE", "p{}",
    "cat <<'E'\n$({})\nE", "echo '$({})'", 'echo "\\$({})"', "command -v {}", "a=({})",
    "echo \"$(cat <<'E'\nit's ) \"\n{}\nE\n)\"", "f() {{ {}; }}", "for x in {}; do :; done",
    "echo \\; {}", "bash -n -c '{}'", "cat <<< '{}'", "echo $'a\\'; {}'", "echo a \\\n {}",
    "function f {{\n{}\n}}",
)  # fmt: skip


def match_line(kind, trigger, line, output="", **options):
    return match_triggers({kind: [trigger]}, ParsedCall(Action("command", line), output, **options))


@pytest.mark.parametrize("template", RUNNING + QUOTING)
def test_a_command_matches_only_where_it_runs(template):
    hits = match_line("commands", "npm install", template.format("npm install"))
    assert bool(hits) == (template in RUNNING)


@pytest.mark.parametrize(
    ("trigger", "line", "expected"),
    [
        ("npm install", "sudo -u me /usr/bin/npm \\\n 'in'stall x", True),
        ("npm install", "npm run install", False),
        ("npm install", "pwsh -Command 'if ($a) { C:\\node\\npm.cmd install }'", True),
        ("git push --force", "git -C dir push origin main --force", True),
        ("git push --force", "git push --force-with-lease", False),
        ("git push --force", "git -C push commit --force", False),
        ("git commit --no-verify", "git commit -am --no-verify", False),
        ("rm -rf", "rm -f -r x", True),
        ("rm -rf", "rm -- -rf", False),
        ("deploy --env prod", "deploy now --env=prod", True),
        ("deploy --env=prod", "deploy --env prod", True),
        ("deploy --env=prod", "deploy --env dev prod", False),
        ("HUSKY=0 git commit", "git commit", False),
        ("HUSKY=0 git commit", "env HUSKY=0 git commit", True),
        ("sudo pip", "pip install x", False),
        ("curl | sh", "curl x && sh build.sh", False),
        ("curl | sh", "curl x |\n sudo sh", True),
        ("./bin/deploy", "cd bin && bash ./deploy", True),
        (".venv/bin/python", "python", False),
        ("python -m pip", "python tool.py -m pip", False),
    ],
)
def test_arguments_are_compared_by_meaning(trigger, line, expected):
    assert bool(match_line("commands", trigger, line)) == expected


@pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")
def test_a_command_matches_exactly_when_bash_runs_it(tmp_path):
    (tmp_path / "web").mkdir()
    (tmp_path / "probe").write_text(f'#!/bin/sh\n[ "$1" = go ] && : > {tmp_path}/ran\nexit 0\n')
    (tmp_path / "probe").chmod(0o700)
    generator = random.Random(1)
    outer = ("{}", "(\n{}\n)", 'echo "$(\n{}\n)"', "if true; then\n{}\nfi", "cat <<'Z'\n{}\nZ")
    for _ in range(120):
        command = generator.choice(("probe go", "pro\\be go", "probe   go now", "probe stop"))
        line = generator.choice(outer).format(generator.choice(RUNNING + QUOTING).format(command))
        (tmp_path / "ran").unlink(missing_ok=True)
        options = {"env": {"PATH": f"{tmp_path}:/usr/bin:/bin"}, "cwd": tmp_path, "input": b""}
        subprocess.run(["bash", "-c", line], capture_output=True, timeout=20, **options)
        assert bool(match_line("commands", "probe go", line)) == (tmp_path / "ran").exists(), line


@pytest.fixture
def checkout(tmp_path):
    root = tmp_path / "checkout"
    (root / "src/gen").mkdir(parents=True)
    (root / "src/gen/a.py").touch()
    (root / "link").symlink_to("src/gen/a.py")
    subprocess.run(["git", "init", "-q", root], check=True)
    return root


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        *((line, [False]) for line in ("cat gen/a.py", "sed -n 1p gen/a.py", "cp gen/a.py /x")),
        *((line, [True]) for line in ("echo >gen/b", "sed -i.bak s/a/b/ gen/a.py", "rm -r gen")),
        *((line, [True]) for line in ("cd gen; tee a", "mv gen/a.py b", "cp b gen", ": >../link")),
        *((line, []) for line in ("echo gen/a.py", "grep gen/a.py b", "(cd gen); rm a")),
        *((line, []) for line in ("rm ../link", "cd $X; rm gen/a.py", "echo '>gen/a.py'")),
        ("rm -r ../src", [True]),
    ],
)
def test_shell_commands_read_and_write_files(checkout, line, expected):
    hits = match_line("paths", "src/gen/", line, directory=checkout / "src")
    assert [hit.is_deniable for hit in hits] == expected


def test_paths_are_relative_to_each_worktree(checkout, tmp_path):
    git = ["git", "-C", checkout, "-c", "user.name=a", "-c", "user.email=a@example.com"]
    subprocess.run([*git, "commit", "-q", "--allow-empty", "-m", "a"], check=True)
    subprocess.run([*git, "worktree", "add", "-q", tmp_path / "other"], check=True)
    for path, expected in (("../other/src/a", True), ("src\\a", True), ("../src/a", False)):
        call = ParsedCall(Action("edit", paths=(path,)), directory=checkout)
        assert bool(match_triggers({"paths": ["/src/*"]}, call)) == expected


def test_paths_match_as_in_git(checkout):
    generator = random.Random(2)
    names, parts = ("a", "b", "a.py", "b.md"), ("a", "b", "*", "**", "*.py", "?", "[ab].md")
    paths = {"/".join(generator.choices(names, k=generator.randint(1, 4))) for _ in range(40)}
    calls = {path: ParsedCall(Action("read", paths=(path,)), directory=checkout) for path in paths}
    for _ in range(80):
        glob = "/".join(generator.choices(parts, k=generator.randint(1, 3)))
        glob = generator.choice(("", "/")) + glob + generator.choice(("", "", "/"))
        (checkout / ".gitignore").write_text(glob)
        result = subprocess.run(
            ["git", "check-ignore", *paths], cwd=checkout, capture_output=True, text=True
        )
        matched = {path for path in paths if match_triggers({"paths": [glob]}, calls[path])}
        assert matched == set(result.stdout.split()), glob


def test_errors_match_in_output_but_not_in_printed_files():
    output = "a\nb\n\x1b[31mNO\x1b[0m  such\n file"
    assert match_line("errors", "no such file", "make | tail", output)
    assert not match_line("errors", "no such file", "cd a && sudo cat log | head", output)
    assert match_line("errors", "no such file", "cat a b", "x\ny\ncat: b: No such file")
    for failed in (False, True):
        call = ParsedCall(Action("read", paths=("a",)), output, failed=failed)
        assert bool(match_triggers({"errors": ["no such file"]}, call)) == failed


@pytest.mark.parametrize(
    "unit", ["$(", "'", "a=", "cd a;>b;", "sudo ", "<<a ", "((", "${", "`", "1", "eval ", "x", "{ "]
)
def test_repetitive_input_takes_linear_time(unit):
    started = time.process_time()
    assert not match_line("commands", "npm install", unit * 10_000, "\x1b]" * 20_000)
    assert time.process_time() - started < 4


def test_arbitrary_text_is_parsed_without_an_error():
    generator = random.Random(3)
    tokens = [*"()<>{}'\"`\\$;&|#\n =a\0", "<<", "[[ ", "case ", " in ", "cp ", "bash -c ", "cd "]
    for _ in range(2000):
        line = "".join(generator.choices(tokens, k=12))
        assert all(split_commands(line))
        ParsedCall(Action("command", line), is_powershell=generator.random() < 0.3)
