"""Imports take most of the time of a search, and of a hook without a daemon."""

import json
import subprocess
import sys

import pytest

from ultron.rpc import lifecycle

DEPLOY = "We always deploy with make ship-blue"
PROMPT = "how do we deploy with ship-blue?"
# Prints the output of `statement`, then the imported modules and the compiled patterns as JSON.
SCRIPT = """
import json, re, sys
patterns, compile_pattern = [], re.compile
re.compile = lambda source, flags=0: patterns.append(str(source)) or compile_pattern(source, flags)
{statement}
print("\\n" + json.dumps([list(sys.modules), patterns]))
"""
EVENT = {"hook_event_name": "UserPromptSubmit", "session_id": "one", "prompt": PROMPT}
STATEMENTS = {
    "search": "from ultron.cli.main import cli;"
    f" cli(['search', {PROMPT!r}], standalone_mode=False)",
    "hook": "from ultron.application.hooks import handle_hook_without_daemon as handle;"
    f" handle(sys.argv[1], b'claude\\0\\0' + {json.dumps(EVENT).encode()!r}, print)",
}
UNUSED_MODULES = {
    "ultron.kernel.projects.merges",
    "ultron.kernel.projects.splits",
    "ultron.clients.masking",
}
# Parts of the patterns for dates, Hebrew and SSH configuration.
UNUSED_PATTERN_PARTS = ("january", "yesterday", "\u05d0", "hostname|include")


@pytest.mark.parametrize("name", STATEMENTS)
def test_unused_modules_and_patterns_are_not_loaded(home, brain, name):
    brain.remember(DEPLOY)
    lifecycle.connect(home).close()
    command = [sys.executable, "-c", SCRIPT.format(statement=STATEMENTS[name]), str(home.root)]
    output = subprocess.check_output(command, text=True, timeout=60)
    modules, patterns = json.loads(output.splitlines()[-1])
    assert DEPLOY in output
    assert UNUSED_MODULES.intersection(modules) == set()
    assert [part for part in UNUSED_PATTERN_PARTS if part in "".join(patterns)] == []
