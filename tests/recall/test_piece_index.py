import random

from sentencepiece import SentencePieceProcessor

from ultron.recall.embedding.models import get_model_directory
from ultron.recall.embedding.piece_index import PieceIndex
from ultron.recall.embedding.profiles import resolve_profile
from ultron.recall.embedding.tokenizer import PIECES_FILE


def test_a_subset_tokenizes_like_the_complete_model(dense_brain, tmp_path):
    dense_brain.engine.load()
    model = (get_model_directory(resolve_profile("multilingual").model) / PIECES_FILE).read_bytes()
    complete = SentencePieceProcessor(model_proto=model)
    PieceIndex(model, tmp_path)
    [cache_file] = tmp_path.glob("pieces-*.npy")
    cache_file.write_bytes(cache_file.read_bytes()[:1000])
    index = PieceIndex(model, tmp_path)
    generator = random.Random(0)
    fragments = [*complete.id_to_piece(generator.sample(range(250_000), 2000))]
    fragments += [" ", "\n", "\0", "ﬁ①", "\U0010ffff", "<s>", "▁", "e\u0301"] * 100
    for count in range(200):
        text = "".join(generator.choices(fragments, k=count))
        assert index.encode_with_subset(text) == index.encode(text) == complete.encode(text)
