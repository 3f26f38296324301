"""Recall through a memory's `example_queries`."""

import pytest

from support.recall import FACTS, add_memories, generate_filler_texts, recall_ids, search_ids
from ultron.recall.results import Query

TEXT = "Bump SCHEMA_REV in the manifest, or the fleet keeps its stale copy"
EXAMPLE = "add a column to the invoices table"


@pytest.fixture
def example_brain(any_brain):
    add_memories(any_brain, FACTS)
    add_memories(any_brain, generate_filler_texts(60))
    add_memories(any_brain, {"revision": TEXT}, example_queries=("rename a field", EXAMPLE))
    any_brain.engine.update_index()
    return any_brain


def test_a_close_example_recalls_its_memory_and_is_not_injected(example_brain):
    prompt = "please add a new column to the invoices table"
    recall = example_brain.engine.recall(Query(prompt))
    assert [hit.id for hit in recall.memories] == ["revision"]
    assert "invoices" not in recall.text
    assert search_ids(example_brain, prompt)[0] == "revision"
    assert recall_ids(example_brain, "write a haiku about a table") == []
    assert recall_ids(example_brain, "how do I deploy this?") == ["deploy"]


def test_an_edit_replaces_the_examples(example_brain):
    example_brain.memories.edit("revision", example_queries=("rotate the signing certificate",))
    assert recall_ids(example_brain, EXAMPLE) == []
    assert recall_ids(example_brain, "rotate the signing certificate") == ["revision"]
    assert example_brain.engine.reconcile(repair=False)["sound"]


def test_a_private_memory_is_not_recalled_by_its_example(example_brain):
    example_brain.memories.edit("revision", sensitivity="private")
    assert "revision" not in search_ids(example_brain, EXAMPLE)
    assert search_ids(example_brain, EXAMPLE, private=True)[0] == "revision"


@pytest.mark.parametrize("prompt", ["añade una columna a la tabla de facturas", "给发票表添加一列"])
def test_an_example_matches_across_languages(dense_brain, prompt):
    add_memories(dense_brain, FACTS)
    add_memories(dense_brain, {"revision": TEXT}, example_queries=(EXAMPLE,))
    assert recall_ids(dense_brain, prompt) == ["revision"]


def test_the_excerpt_of_a_long_memory_is_a_passage_of_its_text(any_brain):
    text = " ".join(f"Step {number} of the runbook restarts a worker." for number in range(400))
    add_memories(any_brain, {"runbook": text}, example_queries=(EXAMPLE,))
    any_brain.engine.update_index()
    [hit] = any_brain.engine.recall(Query(EXAMPLE)).memories
    assert hit.text.split("…")[1].strip() in text
    assert "invoices" not in hit.text


def test_forget_erases_the_terms_and_vectors_of_examples(dense_brain):
    add_memories(dense_brain, {"revision": TEXT}, example_queries=(EXAMPLE,))
    dense_brain.engine.update_index()
    indexer = dense_brain.engine.serving_index.indexer
    assert indexer.backend.count() == 2
    dense_brain.forget("revision")
    assert (indexer.backend.count(), indexer.binary_vectors.list_ids()) == (0, [])
    files = [path for path in dense_brain.home.root.rglob("*") if path.is_file()]
    assert [path for path in files if b"invoic" in path.read_bytes()] == []
