"""Applies Useful and Wrong marks to the golden set and to the memories' example queries."""

from collections.abc import Sequence

from ultron.evaluation import golden_set
from ultron.kernel.access import Caller
from ultron.kernel.context import Context
from ultron.kernel.memory import Memory
from ultron.kernel.redaction.private_tags import find_private_spans
from ultron.kernel.triggers import MAX_EXAMPLE_QUERIES
from ultron.kernel.validation import sanitize_text
from ultron.kernel.writer import Change

_MAX_QUERY_CHARACTERS = 300


def apply_feedback(
    context: Context, prompt: str, caller: Caller, memory_ids: Sequence[str], *, useful: bool
) -> Change:
    """Return the change to the example queries. `caller` is where `prompt` was sent."""
    is_private = any(find_private_spans(prompt))
    may_learn = not is_private and context.access.is_enabled("capture", caller)
    query = _shorten_query(context.redact(sanitize_text(prompt)).text)
    with context.memories.decision() as writer:
        golden_set.mark_memories(context, prompt, caller.project, memory_ids, useful)
        for memory in context.memories.many(memory_ids).values():
            queries = [q for q in memory.example_queries if q.casefold() != query.casefold()]
            is_present = len(queries) < len(memory.example_queries)
            if memory.status != "active" or useful == is_present or (useful and not may_learn):
                continue
            if useful:
                queries = _append_query(context, memory, query)
            if tuple(queries) != memory.example_queries:
                context.memories.edit(memory.id, example_queries=queries)
        return writer.change


def _append_query(context: Context, memory: Memory, query: str) -> list[str]:
    """At the limit, `query` replaces the oldest learnt query, and never a written or mined one."""
    queries = list(memory.example_queries)
    if len(queries) >= MAX_EXAMPLE_QUERIES:
        rows = context.store.query(
            "SELECT query FROM golden_cases WHERE ? IN (SELECT value FROM json_each(relevant))",
            [memory.id],
        )
        learnt = {_shorten_query(marked) for (marked,) in rows}
        if (oldest := next((each for each in queries if each in learnt), None)) is None:
            return queries
        queries.remove(oldest)
    return [*queries, query]


def _shorten_query(prompt: str) -> str:
    query = " ".join(prompt.split())
    if len(query) <= _MAX_QUERY_CHARACTERS:
        return query
    return query[:_MAX_QUERY_CHARACTERS].rsplit(" ", 1)[0]
