"""Recall for an assistant's prompt or MCP call."""

import time

from ultron.delivery.recall_log import RecallLog
from ultron.kernel.access import Caller
from ultron.kernel.context import Context
from ultron.recall.engine import INTERACTIVE_TIMEOUT, Engine
from ultron.recall.loaded_files import LoadedFiles
from ultron.recall.results import Query, Recall


def recall_for_prompt(
    engine: Engine,
    caller: Caller,
    prompt: str,
    given_ids: frozenset[str],
    previous: str,
    loaded_files: LoadedFiles,
) -> Recall:
    """Recall for a prompt without waiting for the models. The hook logs it once delivered."""
    query = Query(
        prompt,
        caller.project,
        other_projects=caller.superprojects,
        given=given_ids,
        previous=previous,
        loaded_files=loaded_files,
    )
    return engine.recall(query, timeout=0)


def recall_for_tool(context: Context, engine: Engine, caller: Caller, query: Query) -> Recall:
    """Recall and log for an MCP call, including memories that were injected before."""
    started = time.perf_counter()
    recall = engine.recall(query, timeout=INTERACTIVE_TIMEOUT)
    latency_ms = (time.perf_counter() - started) * 1000
    RecallLog(context).record("mcp", caller, query.text, recall, latency_ms)
    return recall
