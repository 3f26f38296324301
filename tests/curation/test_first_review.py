import contextlib
import os
import subprocess
import sys

import pytest

from support.client_paths import get_claude_directory
from support.occurrences import propose_lesson
from support.transcripts import Claude, append_lines


@pytest.fixture
def past_conversation(home):
    prompt = Claude().build_prompt("Remember that the staging database listens on port 6543")
    append_lines(get_claude_directory(home) / "projects" / "shop" / "talk.jsonl", prompt)


def test_a_piped_install_names_the_step_and_mines_nothing(cli, brain, past_conversation):
    assert "ultron review --history" in cli("install", input="y\ny\n").stderr.splitlines()[-1]
    assert brain.inbox() == []


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_install_in_a_terminal_mines_and_opens_review(brain, past_conversation):
    controller, terminal = os.openpty()
    command = [sys.executable, "-m", "ultron", "install"]
    with subprocess.Popen(command, stdin=terminal, stdout=terminal, stderr=terminal) as process:
        os.close(terminal)
        try:
            output = b""
            for expected, answer in [(b"[y/N]", b"y\n"), (b"[Y/n]", b"\n"), (b"Suggested", b"")]:
                while expected not in output:
                    output += os.read(controller, 4096)
                os.write(controller, answer)
            while process.poll() is None:  # raw mode discards a key that was typed before it
                os.write(controller, b"a")
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(0.5)
        finally:
            process.kill()
            os.close(controller)
    assert ["6543" in each.text for each in brain.memories.where("status = 'active'")] == [True]


def test_the_first_review_ends_after_the_best_twenty(cli, brain):
    ids = [propose_lesson(brain, f"code E{count}", count).id for count in range(23, 0, -1)]
    assert "3 candidates waiting" in cli("review", "--history", input="a" * 23).stdout
    assert [memory.id for memory in brain.inbox()] == ids[20:]
