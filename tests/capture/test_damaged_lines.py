"""A damaged transcript line may have been a private prompt."""

import pytest

from support.history_transcripts import ClaudeWriter
from ultron.application import capture

REPLY = "The zebrawood service always deploys from the release branch."


@pytest.mark.parametrize("is_damaged", [False, True])
def test_the_reply_to_a_damaged_prompt_is_not_captured(brain, is_damaged):
    writer = ClaudeWriter()
    writer.add_prompt("Hello there")
    writer.add_prompt("How does it deploy?")
    writer.add_reply(REPLY)
    writer.add_prompt("remember this")
    path = writer.save()
    if is_damaged:
        path.write_bytes(path.read_bytes().replace(b"How does", b'"\x00'))
    capture.capture(brain, [path])
    texts = [memory.text for memory in brain.memories.where("status = 'proposed'")]
    assert any("zebrawood" in text for text in texts) == (not is_damaged)
