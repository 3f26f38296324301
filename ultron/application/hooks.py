"""Routes a hook event to delivery and capture, in the daemon or in the hook's own process."""

import threading
from collections.abc import Callable

from ultron.application.brain import Brain
from ultron.assistants.upgrade_notice import build_upgrade_notice, record_upgrade_check
from ultron.base.home import Home
from ultron.clients.hook_event import TOOL_EVENTS, HookEvent
from ultron.delivery.responder import Responder
from ultron.exchange.documents.team_offer import build_team_notice, enqueue_team_directory
from ultron.kernel.principal import clear_assistant
from ultron.kernel.projects.repository import find_repository

_DAEMON_START_DELAY = 0.25
# Turns that the client generates arrive through the prompt hook too.
_GENERATED_PREFIXES = ("<task-notification", "<teammate-message", "<command-", "<local-command-")


def handle_hook(brain: Brain, event: HookEvent, send: Callable[[bytes], bool]) -> None:
    """Respond to `event`. `send` returns whether the client received the output."""
    event = event.restore_directory(brain.access.find_directory)
    responder = Responder(brain, event)
    delivered = send(build_response(brain, event, responder))
    with responder.suppress_errors():
        if event.name == "SessionStart" and event.directory and find_repository(event.directory):
            brain.projects.register(event.directory)
        if event.name == "SessionStart" and delivered:
            record_upgrade_check(brain, event)
            enqueue_team_directory(brain, event, responder.caller)
    responder.record_response(delivered=delivered)
    if event.name in ("SessionStart", *TOOL_EVENTS):
        with responder.suppress_errors():
            from ultron.delivery.trigger_prefilter import refresh_prefilter

            refresh_prefilter(brain)


def build_response(brain: Brain, event: HookEvent, responder: Responder) -> bytes:
    with responder.suppress_errors():
        if event.name == "SubagentStart":
            responder.add_subagent_context(brain.engine)
        elif event.name == "SessionStart" and event.agent:
            responder.add_start_context()
        elif event.name == "SessionStart":
            _report_candidates(brain, responder)
            responder.add_start_context()
            responder.add_history_notice()
            responder.add_handoff()
            if notice := build_upgrade_notice(brain, event):
                responder.add_message(notice)
            if notice := build_team_notice(brain, event, responder.caller):
                responder.add_message(notice)
        elif event.name == "UserPromptSubmit" and event.agent:
            # The parent model wrote this prompt, so it confirms and requests nothing.
            responder.add_prompt_context(brain.engine)
        elif event.name == "UserPromptSubmit":
            _handle_prompt(brain, event.prompt, responder)
        elif event.name in TOOL_EVENTS:
            responder.add_tool_context(lambda: brain.engine)
        elif event.name in ("Stop", "SessionEnd", "PreCompact"):
            from ultron.capture.runner import enqueue_transcript

            if event.is_compaction:
                responder.record_compaction()
            enqueue_transcript(brain, event)
    return responder.build_output()


def _report_candidates(brain: Brain, responder: Responder) -> None:
    if count := brain.store.fetch_scalar("SELECT count(*) FROM memories WHERE status = 'proposed'"):
        subject = "1 candidate waits" if count == 1 else f"{count:,} candidates wait"
        responder.add_message(f"{subject} for your review: `ultron review` or `ultron lab`.")


def _handle_prompt(brain: Brain, prompt: str, responder: Responder) -> None:
    from ultron.capture.explicit import has_remember_request

    if prompt.lstrip().startswith(_GENERATED_PREFIXES):
        return
    if "ultron " in prompt[:20]:
        _confirm_command(brain, prompt, responder)
    responder.add_prompt_context(brain.engine)
    if has_remember_request(prompt):
        responder.add_message(
            "unless it is remembered already, this will wait in the inbox for your approval:"
            " `ultron review` or `ultron lab`."
            if brain.access.is_enabled("capture", responder.caller)
            else "capture is switched off here, so this will not be remembered."
        )


def _confirm_command(brain: Brain, prompt: str, responder: Responder) -> None:
    from ultron.kernel.confirmations import Confirmations, parse_command

    if arguments := parse_command(prompt):
        Confirmations(brain.memories).add(responder.caller, arguments)
        responder.add_context(
            "If the user's message is an ULTRON command, sending it has confirmed it:"
            " run it once in the shell, exactly as written."
        )


def handle_hook_without_daemon(root: str, request: bytes, emit: Callable[[bytes], None]) -> None:
    """Respond from keywords alone, and start a daemon for the next event."""
    from ultron.rpc import lifecycle

    home, event = Home(root), HookEvent.parse(request)
    clear_assistant()  # the responder applies the access policy, as it does in the daemon

    def start_daemon() -> None:
        # `claude mcp list` sends SessionEnd with no transcript, which needs no daemon.
        if event.name != "SessionEnd" or (event.transcript and event.transcript.exists()):
            lifecycle.start_in_background(home)

    # The response gets the CPU first, but a process that hits the deadline must start one too.
    timer = threading.Timer(_DAEMON_START_DELAY, start_daemon)
    timer.start()

    def send(output: bytes) -> bool:
        emit(output)
        return True

    handle_hook(Brain(home, embedded=True), event, send)
    timer.cancel()
    timer.join()
    start_daemon()
