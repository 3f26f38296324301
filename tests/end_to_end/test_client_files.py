"""Each statement of a repository's documents is in a real client's request exactly once."""

import json

import pytest

from support.real_clients import ASSISTANTS

FILES = {
    "CLAUDE.md": "- Always ask pelican before a release of the storefront\n\n@docs/style.md\n",
    "docs/style.md": "- Always ask albatross before renaming a public function\n",
    "AGENTS.md": "- Always ask cormorant before changing the billing schema\n",
    "GEMINI.md": "- Always ask kingfisher before adding a new dependency\n",
    ".cursor/rules/ci.mdc": "---\nalwaysApply: true\n---\n- Never skip the flamingo checks in CI\n",
}
WORDS = ("pelican", "albatross", "cormorant", "kingfisher", "flamingo")


@pytest.mark.parametrize("name", ASSISTANTS)
def test_each_statement_arrives_once(brain, cli, connect, shop, name):
    brain.settings.set("recall.profile", "keywords")
    for filename, text in FILES.items():
        (shop / filename).parent.mkdir(parents=True, exist_ok=True)
        (shop / filename).write_text(text)
        cli("import", str(shop / filename), "--approve")
    brain.memories.pin([memory.id for memory in brain.memories.where("1")], True)
    [assistant] = connect(name)
    conversation = assistant.send_prompt("Carry on with the quarterly cleanup")
    request = json.dumps(next(each for each in conversation.requests if each.get("tools")))
    assert {word: request.count(word) for word in WORDS} == dict.fromkeys(WORDS, 1)
