import random

import pytest

from support.recall import add_memories, search_ids
from ultron.kernel.terms import extract_terms
from ultron.recall.candidates import Candidate, Pool
from ultron.recall.code_ranking import compute_name_coverage, is_code, reorder_code_scores
from ultron.recall.keywords import Keywords

CODE = [
    "def read_config(path):\n    return tomllib.loads(path.read_text())",
    "public static int countRows(Table table) {\n    return table.rows.size();\n}",
    "pub fn is_empty<T>(items: &[T]) -> bool {\n    items.len() == 0\n}",
    "func (s *Server) Close() error {\n\treturn s.listener.Close()\n}",
    "```js\nconst total = prices.reduce((a, b) => a + b);\n```",
    "git log --oneline --graph",
    "rows = [row for row in rows if row]",
]
PROSE = [
    "Call read_config(path) before init_db(), or DB_URL is unset.",
    "convert a list of digits to an integer: int(''.join(map(str, digits)))",
    "The tests need Redis.",
    "部署前先运行pytest再迁移数据库",
    "",
]


def build_pool(texts, rng):
    candidates = [
        Candidate(number, str(number), text, None, "fact", None, 0.0, None, "")
        for number, text in enumerate(texts)
    ]
    signals = {name: [rng.random() for _ in texts] for name in ("dense", "tokens_strong", "length")}
    signals |= {name: [0.0] * len(texts) for name in ("exact", "literal", "dated")}
    return Pool("", Keywords([], {}, frozenset(), [], [], []), len(texts), candidates, signals)


@pytest.mark.parametrize("text", CODE + PROSE)
def test_code_is_distinguished_from_prose(text):
    assert is_code(text) == (text in CODE)


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("def remove_temp_dir(path): ...", 1.0),
        ("void removeUser(Directory temporary) {}", 0.5),
        ("fn remove_the_directory<T: Into<u8>>(path: T) {}", 1.0),
        ("def re_di(path): ...", 0.0),
        ("rm -r directory", 0.0),
    ],
)
def test_name_coverage_counts_parts_and_abbreviations(code, expected):
    assert compute_name_coverage(code, extract_terms("remove a temporary directory")) == expected


@pytest.mark.parametrize("seed", range(10))
def test_reordering_permutes_only_the_scores_of_code(seed):
    rng = random.Random(seed)
    pool = build_pool(PROSE + CODE, rng)
    scores = [rng.random() for _ in pool.candidates]
    reordered = reorder_code_scores(pool, scores)
    assert reordered != scores
    assert sorted(reordered) == sorted(scores)
    assert reordered[: len(PROSE)] == scores[: len(PROSE)]


@pytest.mark.parametrize("signal", ["exact", "literal", "dated"])
def test_exact_and_dated_matches_disable_reordering(signal):
    rng = random.Random(0)
    pool = build_pool(CODE, rng)
    pool.signals[signal][0] = 1.0
    scores = [rng.random() for _ in CODE]
    assert reorder_code_scores(pool, scores) == scores


def test_search_ranks_a_function_above_its_caller(dense_brain):
    add_memories(dense_brain, CODE)
    add_memories(
        dense_brain,
        {
            "function": "def rm_temp_dir(p):\n    shutil.rmtree(p)",
            "caller": "def finish_build(job):\n    upload(job.artifacts)\n"
            "    log.debug('remove temporary directory')\n"
            "    rm_temp_dir(job.path)\n    notify(job.owner, job.status)",
        },
    )
    assert search_ids(dense_brain, "remove the temporary directory of a run")[0] == "function"
