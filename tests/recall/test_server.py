"""What reaches a Qdrant server, and what is erased from it."""

import shutil

import numpy as np
import pytest

from support.hooks import wait_until
from support.qdrant import QdrantServer
from support.recall import FACTS, add_memories, search_ids
from ultron.application.restoring import restore
from ultron.recall.index import manager, server
from ultron.recall.index.backend import Point
from ultron.recall.index.binary_vectors import quantize_tokens
from ultron.recall.index.indexer import to_point_id
from ultron.recall.results import Query

pytestmark = pytest.mark.filterwarnings("ignore:Api key is used with an insecure connection")
SEMANTIC_QUERY = "is the forecast endpoint cached?"


@pytest.fixture
def qdrant(dense_brain, monkeypatch):
    """A server that holds the vectors of the five FACTS."""
    monkeypatch.setattr(server, "_BACKOFF_SECONDS", 0)
    monkeypatch.setattr(manager, "_BACKOFF_SECONDS", 0)
    monkeypatch.setattr(manager, "_CLEANUP_SECONDS", 0)
    with QdrantServer() as qdrant:
        add_memories(dense_brain, FACTS)
        dense_brain.settings.set("recall.qdrant_url", qdrant.url)
        dense_brain.engine.update_index()
        assert count_points(qdrant) == 5
        yield qdrant
        dense_brain.engine.unload()


def count_points(qdrant):
    return sum(qdrant.count_points().values())


def has_received(qdrant, embedding):
    return bool((np.array(qdrant.received_vectors) @ embedding.vector > 0.9999).any())


def test_a_private_memory_is_found_by_dense_search_but_never_uploaded(dense_brain, qdrant, encoder):
    text = "我的年薪是五十万元"
    add_memories(dense_brain, {"salary": text}, sensitivity="private")
    dense_brain.engine.reindex()
    assert search_ids(dense_brain, "how much do I earn a year?", private=True)[0] == "salary"
    assert "salary" not in search_ids(dense_brain, "how much do I earn a year?")
    assert not has_received(qdrant, encoder.embed_passages([text])[0])
    assert dense_brain.engine.reconcile(repair=False)["sound"]


def test_a_change_of_sensitivity_moves_the_vector_even_after_an_outage(dense_brain, qdrant):
    qdrant.is_down = True
    dense_brain.memories.edit("cache", sensitivity="private")
    dense_brain.engine.update_index()
    qdrant.is_down = False
    dense_brain.engine.update_index()
    assert count_points(qdrant) == 4
    assert search_ids(dense_brain, SEMANTIC_QUERY, private=True)[0] == "cache"
    dense_brain.memories.edit("cache", sensitivity="normal")
    dense_brain.engine.update_index()
    assert count_points(qdrant) == dense_brain.engine.get_status()["vectors"] == 5


def test_a_private_vector_that_format_1_uploaded_is_moved_to_the_local_shard(dense_brain, qdrant):
    """Format 1 has no local shard and no registry, and its revisions ignore the sensitivity."""
    engine, id_ = dense_brain.engine, to_point_id(5)
    with engine._manager.acquire_indexer() as indexer:
        point = Point(
            id_,
            indexer.backend.fetch_vectors([id_])[id_],
            "",
            indexer.backend.fetch_revisions([id_])[id_],
        )
        dense_brain.memories.edit("cache", sensitivity="private")
        engine.update_index()
        indexer.backend.remote.upsert([point])
    engine.unload()
    shutil.rmtree(next(dense_brain.home.index.glob("*/vectors")))
    (dense_brain.home.root / "qdrant-collections.json").unlink()
    engine.update_index()
    assert count_points(qdrant) == 4
    assert search_ids(dense_brain, SEMANTIC_QUERY, private=True)[0] == "cache"


@pytest.mark.parametrize(
    "sensitive",
    [
        "ghp_" + "a1B2c3D4e5F6" * 3,
        "<private>I am leaving in March</private>",
        f"{'log ' * 400}<private>{'I am leaving in March. ' * 200}</private>",
    ],
    ids=["secret", "private", "long"],
)
def test_only_the_redacted_prompt_is_embedded_for_the_server(
    dense_brain, qdrant, encoder, sensitive
):
    prompt = f"{SEMANTIC_QUERY} (asked yesterday) {sensitive}"
    qdrant.received_vectors.clear()
    assert not dense_brain.engine.recall(Query(prompt)).degraded
    expected = encoder.embed_query(dense_brain.redact(prompt).text.strip()).vector
    assert len(qdrant.received_vectors) == 2  # one search is for the date
    np.testing.assert_allclose(qdrant.received_vectors, [expected] * 2, atol=1e-6)


@pytest.mark.parametrize("has_registry", [True, False])
@pytest.mark.parametrize("setting", [("recall.profile", "keywords"), ("recall.qdrant_url", "")])
def test_an_abandoned_collection_is_deleted(dense_brain, qdrant, setting, has_registry):
    qdrant.client.create_collection("ultron-another-brain", {})
    dense_brain.engine.unload()
    if not has_registry:
        (dense_brain.home.root / "qdrant-collections.json").unlink()
    dense_brain.settings.set(*setting)
    dense_brain.memories.forget("port")
    assert dense_brain.engine.erase_forgotten() == dense_brain.engine.erase_forgotten() == []
    assert qdrant.count_points() == {"ultron-another-brain": 0}


@pytest.mark.parametrize("change", ["none", "url unset", "index deleted", "restored"])
def test_an_unreachable_copy_is_named_and_erased_later(
    dense_brain, qdrant, encoder, change, tmp_path
):
    [collection] = qdrant.count_points()
    qdrant.is_down = True
    if change != "none":
        dense_brain.engine.unload()
        dense_brain.settings.set("recall.qdrant_url", "")
    if change == "index deleted":
        shutil.rmtree(dense_brain.home.index)
    if change == "restored":
        dense_brain.store.query("VACUUM INTO ?", [str(tmp_path / "backup.db")])
        dense_brain.store.close()
        restore(dense_brain.home, tmp_path / "backup.db")
    add_memories(dense_brain, ["This write is ahead of the forget in the log"])
    [copy] = dense_brain.memories.forget("port").unreached
    assert f"{collection} on {qdrant.url}" in copy
    tokens = quantize_tokens(encoder.embed_passages([FACTS["port"]])[0])[:49]
    assert not any(tokens in path.read_bytes() for path in dense_brain.home.index.rglob("*.db*"))

    qdrant.is_down = False
    if change == "none":
        wait_until(lambda: to_point_id(2) not in qdrant.list_ids(collection))
    else:
        wait_until(lambda: not qdrant.count_points())
    assert dense_brain.engine.erase_forgotten() == []


def test_a_refused_key_is_named_and_a_new_one_is_used_at_once(dense_brain, qdrant, monkeypatch):
    monkeypatch.setattr(server, "_BACKOFF_SECONDS", 600)
    for api_key in ("first-key", "second-key"):
        qdrant.api_key = api_key
        for _ in range(2):
            assert "QDRANT_API_KEY" in dense_brain.engine.recall(Query("port")).trace["degraded"]
        (dense_brain.home.root / ".env").write_text(f"QDRANT_API_KEY={api_key}\n")
        assert not dense_brain.engine.search(Query("port")).degraded


def test_the_key_of_a_new_server_is_not_sent_to_the_old_one(dense_brain, qdrant):
    with QdrantServer() as new_server:
        dense_brain.settings.set("recall.qdrant_url", new_server.url)
        (dense_brain.home.root / ".env").write_text("QDRANT_API_KEY=new-key\n")
        dense_brain.memories.forget("port")
        assert dense_brain.engine.erase_forgotten() == []
        assert (count_points(qdrant), count_points(new_server)) == (0, 4)
    assert qdrant.received_keys == {None}


def test_examples_are_searched_on_the_server_unless_private(dense_brain, qdrant):
    example = "add a column to the invoices table"
    add_memories(dense_brain, {"revision": "Bump SCHEMA_REV first"}, example_queries=(example,))
    assert search_ids(dense_brain, "añade una columna a la tabla de facturas")[0] == "revision"
    assert count_points(qdrant) == 7
    dense_brain.memories.edit("revision", sensitivity="private")
    dense_brain.engine.update_index()
    assert count_points(qdrant) == 5
