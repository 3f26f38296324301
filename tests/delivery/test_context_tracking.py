import gzip
import random
import shutil
import threading
from collections import defaultdict
from functools import partial
from pathlib import Path

import pytest

import ultron
from support.context_events import (
    ClaudeTranscript,
    append_lines,
    build_command,
    build_event,
    list_ids,
    send_event,
)
from ultron.application.hooks import build_response, handle_hook
from ultron.delivery import context_tracker
from ultron.delivery.responder import Responder

DEPLOY, DEPLOY_TASK = "We deploy with make ship-blue", "how do I deploy with ship-blue?"
QUEUE, QUEUE_TASK = "The invoice queue is called pelican-7", "drain the invoice queue pelican-7"


@pytest.fixture
def send(brain):
    yield lambda name, **fields: list_ids(send_event(brain, name, **fields))
    assert brain.store.query("SELECT event, error FROM hook_runs WHERE error NOT NULL") == []


@pytest.fixture
def rule(brain):
    return brain.remember("Answer in Spanish", kind="rule").id


@pytest.fixture
def lesson(brain):
    return brain.remember(DEPLOY, triggers={"commands": ["make"]}).id


@pytest.mark.parametrize("seed", range(4))
def test_deliveries_match_a_model_of_the_contexts(brain, tmp_path, rule, seed):
    generator = random.Random(seed)
    ids = [
        brain.remember(f"Note {name}", triggers={"commands": [name]}).id
        for name in ("tool0", "tool1", "tool2")
    ]
    versions = dict.fromkeys([rule, *ids], 0)
    session, transcripts = "s0", {}
    # By agent: the (memory id, version) pairs in its context. `turns` has the rewind targets.
    held, turns = defaultdict(set), []

    def get_transcript(agent):
        name = f"{session}/subagents/agent-{agent}.jsonl" if agent else f"{session}.jsonl"
        return transcripts.setdefault(name, ClaudeTranscript(tmp_path / name))

    def check_event(name, agent, needed_ids, is_acknowledged=True, **fields):
        fields |= {"session": session, "transcript_path": get_transcript("").path}
        text = send_event(brain, name, agent_id=agent, is_acknowledged=is_acknowledged, **fields)
        missing = {(id_, versions[id_]) for id_ in needed_ids} - held[agent]
        if is_acknowledged:
            assert sorted(list_ids(text)) == sorted(id_ for id_, _ in missing), (step, action)
            held[agent] |= missing
        return text

    step = action = None
    for agent in ("", "a", "b"):
        get_transcript(agent).add_prompt()
        text = check_event("SubagentStart" if agent else "SessionStart", agent, [rule])
        get_transcript(agent).add_context(text)
    actions = (
        ["call"] * 8 + ["prompt"] * 3 + ["fail", "edit", "compact", "rewind", "resume", "fork"]
    )
    for step in range(120):
        action, agent = generator.choice(actions), generator.choice(["", "", *"ab"])
        agent = agent if session == "s0" else ""
        index, main = generator.randrange(len(ids)), get_transcript("")
        if action in ("call", "fail"):
            command = build_command(f"tool{index}")
            text = check_event("PreToolUse", agent, [rule, ids[index]], action == "call", **command)
            get_transcript(agent).add_tool_result(text)
        elif action == "prompt":
            text = check_event("UserPromptSubmit", "", [rule], prompt="thanks")
            turns.append((main.leaf, held[""] - {(rule, 0)} if text else set(held[""])))
            main.add_prompt()
            main.add_context(text)
        elif action == "edit":
            versions[ids[index]] += 1
            brain.memories.edit(ids[index], text=f"Note tool{index} at step {step}")
        elif action == "compact":
            held[agent] = set()
            if agent:  # only its transcript shows it
                get_transcript(agent).add_compaction()
            else:
                text = check_event("SessionStart", "", [rule], source="compact")
                main.add_compaction()
                main.add_context(text)
                turns.clear()
        elif action == "rewind" and turns:
            turn_index = generator.randrange(len(turns))
            main.leaf, kept = turns[turn_index]
            held[""], turns[turn_index + 1 :] = set(kept), []
            main.add_prompt()
        elif action == "resume":
            main.add_context(check_event("SessionStart", "", [rule], source="resume"))
        elif action == "fork" and step > 80:
            session = f"s{step}"
            fork = get_transcript("")
            shutil.copy(main.path, fork.path)
            fork.leaf = main.leaf
            fork.add_context(check_event("SessionStart", "", [rule], source="fork"))


@pytest.mark.parametrize("is_acknowledged", [True, False])
def test_a_parallel_hook_delivers_only_if_the_first_failed(
    brain, send, lesson, monkeypatch, is_acknowledged
):
    monkeypatch.setattr(context_tracker, "TOOL_LOCK_TIMEOUT", 30)
    results = []
    second = threading.Thread(
        target=lambda: results.append(send("PreToolUse", **build_command("make b")))
    )

    def acknowledge_late(output):
        assert lesson.encode() in output
        second.start()
        second.join(0.3)
        return is_acknowledged

    handle_hook(brain, build_event("PreToolUse", **build_command("make a")), acknowledge_late)
    second.join()
    assert results == [[] if is_acknowledged else [lesson]]


def test_a_hook_that_never_finishes_does_not_withhold_a_memory(brain, send, lesson):
    event = build_event("PreToolUse", **build_command("make"))
    unfinished = Responder(brain, event)
    assert lesson.encode() in build_response(brain, event, unfinished)
    assert send("PreToolUse", **build_command("make")) == [lesson]


def test_parallel_delegations_get_the_recall_for_their_own_tasks(brain, send, rule, tmp_path):
    deploy, queue = brain.remember(DEPLOY).id, brain.remember(QUEUE).id
    parent = ClaudeTranscript(tmp_path / "one.jsonl")
    parent.add_delegations(
        ("Explore", DEPLOY_TASK), ("Plan", QUEUE_TASK), ("Plan", DEPLOY_TASK + "!")
    )
    send = partial(send, transcript_path=parent.path)
    assert send("SubagentStart", agent_id="a", agent_type="Explore") == [rule, deploy]
    assert send("SubagentStart", agent_id="b", agent_type="Plan") == [rule]
    ClaudeTranscript(tmp_path / "one/subagents/agent-b.jsonl").add_prompt(QUEUE_TASK)
    assert send("PreToolUse", agent_id="b", **build_command("ls")) == [queue]
    assert send("PreToolUse", agent_id="b", **build_command("ls")) == []
    assert brain.recall_log.get_latest() is None
    assert send("UserPromptSubmit", prompt=QUEUE_TASK) == [queue]


def test_the_first_call_after_a_rewind_recalls_for_the_prompt(brain, send, lesson, tmp_path):
    transcript = ClaudeTranscript(tmp_path / "one.jsonl")
    transcript.add_context("")
    root, fields = transcript.leaf, {"transcript_path": transcript.path, "prompt": DEPLOY_TASK}
    for expected in ([lesson], []):  # the second hook runs before the new branch is written
        context = send_event(brain, "UserPromptSubmit", **fields)
        assert list_ids(context) == expected
        transcript.leaf = root
        transcript.add_prompt(DEPLOY_TASK)
        transcript.add_context(context)
    call = fields | build_command("ls")
    assert [send("PreToolUse", **call), send("PreToolUse", **call)] == [[lesson], []]


def test_a_subagent_compacts_alone(brain, send, rule, lesson):
    send = partial(send, client="codex")
    assert send("SessionStart") == send("SubagentStart", agent_id="a") == [rule]
    for agent in ("", "a"):
        assert send("UserPromptSubmit", agent_id=agent, prompt=DEPLOY_TASK) == [lesson]
    send("PreCompact", agent_id="a")
    assert send("PreToolUse", **build_command("make")) == []
    assert send("PreToolUse", agent_id="a", **build_command("make")) == [lesson, rule]


def test_an_mcp_recall_counts_for_the_context_that_made_it(brain, send, lesson, tmp_path):
    def recall_by_mcp(session):
        caller, recall = brain.access.identify_caller("claude", session, None), brain.recall(DEPLOY)
        brain.recall_log.record("mcp", caller, DEPLOY, recall, 1)
        return recall.text

    recall_by_mcp("alone")
    assert send("PreToolUse", session="alone", **build_command("make")) == []
    send = partial(send, transcript_path=tmp_path / "one.jsonl")
    send("SubagentStart", agent_id="a")
    transcript = ClaudeTranscript(tmp_path / "one/subagents/agent-a.jsonl")
    transcript.add_tool_result("", recall_by_mcp("one"))
    assert send("PreToolUse", agent_id="a", **build_command("make")) == []
    assert send("PreToolUse", **build_command("make")) == [lesson]


def test_a_codex_rollback_loses_only_its_turns(brain, tmp_path):
    deploy, queue = brain.remember(DEPLOY).id, brain.remember(QUEUE).id
    path = tmp_path / "rollout.jsonl"

    def run_turn(prompt):
        append_lines(path, {"type": "event_msg", "payload": {"type": "task_started"}})
        fields = {"client": "codex", "prompt": prompt, "transcript_path": path}
        context = send_event(brain, "UserPromptSubmit", **fields)
        for role, text in (("user", prompt), ("developer", context)):
            message = {"type": "message", "role": role, "content": [{"text": text}]}
            append_lines(path, {"type": "response_item", "payload": message})
        return list_ids(context)

    assert [run_turn(DEPLOY_TASK), run_turn(QUEUE_TASK)] == [[deploy], [queue]]
    rollback = {"type": "thread_rolled_back", "num_turns": 1}
    append_lines(path, {"type": "event_msg", "payload": rollback})
    assert [run_turn(DEPLOY_TASK), run_turn(QUEUE_TASK), run_turn(QUEUE_TASK)] == [[], [queue], []]


@pytest.mark.parametrize(
    "line",
    [
        {"$rewindTo": "m1"},
        {"$patch": {"removeIds": ["m1"]}},
        {"type": "user", "content": "<state_snapshot>…"},
        None,
    ],
)
def test_gemini_loses_context_on_rewind_compression_and_resume(send, rule, lesson, tmp_path, line):
    path = tmp_path / "session.jsonl"
    append_lines(path, {"sessionId": "one"})
    send = partial(send, client="gemini", transcript_path=path, prompt=DEPLOY_TASK)
    assert send("SessionStart", source="startup") + send("BeforeAgent") == [rule, lesson]
    send("PreCompress")
    assert send("BeforeAgent") == []
    if line:
        append_lines(path, line)
    restored = [] if line else send("SessionStart", source="resume")
    assert restored + send("BeforeAgent") == [rule, lesson]
    assert send("BeforeAgent") == []


def test_gemini_calls_during_a_delegation_belong_to_the_subagent(send, lesson):
    send = partial(send, client="gemini")
    delegation = {"tool_name": "invoke_agent", "tool_input": {"prompt": "look around"}}
    call = build_command("make") | {"tool_name": "run_shell_command"}
    send("BeforeTool", **delegation)
    assert [send("AfterTool", **call), send("AfterTool", **call)] == [[lesson], []]
    send("AfterTool", **delegation)
    assert [send("AfterTool", **call), send("AfterTool", **call)] == [[lesson], []]


def test_a_malformed_transcript_does_not_stop_a_delivery(send, lesson, tmp_path):
    path = tmp_path / "one.jsonl"
    path.write_bytes(b'\xff\x00\n{"parentUuid":null,"type":"user","uuid":"a" ultron-memory\n{"par')
    assert send("PreToolUse", transcript_path=path, **build_command("make")) == [lesson]


def test_forget_and_retention_remove_the_tracked_state(brain, send, rule, lesson):
    send("SessionStart")
    send("PreToolUse", **build_command("make"))
    brain.forget(lesson)
    assert brain.store.fetch_scalar("SELECT group_concat(memory_id) FROM context_memories") == rule
    brain.store.query("UPDATE context_memories SET at = at - 91 * 86400")
    brain.store.query("UPDATE contexts SET updated_at = updated_at - 91 * 86400")
    brain.recall_log.prune()
    assert not brain.store.query("SELECT 1 FROM contexts UNION SELECT 1 FROM context_memories")


def test_a_conversation_logged_in_format_2_keeps_its_context(home):
    """The database has a recall of DEPLOY, a compaction, then a recall of QUEUE."""
    fixture = Path(__file__).with_name("recalls-2.db.gz")
    home.database.write_bytes(gzip.decompress(fixture.read_bytes()))
    with ultron.open(home, embedded=True) as brain:
        assert list(brain.recall_log.get_latest().injected.values())
        assert DEPLOY in send_event(brain, "UserPromptSubmit", prompt=DEPLOY_TASK)
        assert QUEUE not in send_event(brain, "UserPromptSubmit", prompt=QUEUE_TASK)
        assert QUEUE in send_event(brain, "UserPromptSubmit", prompt=QUEUE_TASK, session="two")


def test_a_subagent_gets_its_task_recall_before_the_transcript_is_flushed(brain, lesson):
    arguments = {"prompt": DEPLOY_TASK, "subagent_type": "general-purpose"}
    send_event(brain, "PreToolUse", tool_name="Agent", tool_input=arguments)
    assert DEPLOY in send_event(brain, "SubagentStart", agent_id="first")
    assert DEPLOY not in send_event(brain, "SubagentStart", agent_id="second")
