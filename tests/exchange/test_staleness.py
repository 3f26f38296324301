import subprocess

import pytest

from ultron.curation import cleanup_queues
from ultron.curation.missing_references import ReferenceChecker
from ultron.exchange.documents.staleness import find_stale_memories

FILES = {
    "src/cart.py": "",
    "src/billing.py": "",
    "legacy/run": "",
    "web/lib/api.ts": "",
    "web/package.json": '{"scripts": {"build:web": "vite build"}}',
    "web/.gitignore": "schema.ts\n",
    ".gitignore": "*.local.json\n",
    ".gitmodules": '[submodule "a"]\n\tpath = src/engine\n',
    ".cache/.gitignore": "*\n",
    "package.json": '{"scripts": {"lint": "eslint ."}}',
    "Makefile": "BIN := shop\n$(BIN):\n\tgo build\ntest check: deps\n\tpytest\nimage-%:\n\ttrue\n",
    "justfile": "alias f := fmt\n@fmt path='.':\n  ruff format\n",
    "mise.toml": '[tasks.ci]\nrun = "true"\nalias = "c"\n',
    "mise-tasks/db/seed.sh": "",
    "Taskfile.yml": "includes: {docs: ./docs}\ntasks: {serve: {aliases: [s]}}\n",
}


def run_git(root, *arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    subprocess.run(["git", *identity, *arguments], cwd=root, check=True, capture_output=True)


@pytest.fixture
def repository(tmp_path):
    root = tmp_path / "shop"
    for name, content in FILES.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(content)
    run_git(root, "init")
    run_git(root, "add", ".")
    run_git(root, "commit", "-m", "Add files")
    run_git(root, "rm", "src/billing.py", "legacy/run")
    run_git(root, "commit", "-m", "Remove files")
    return root


def test_missing_references_are_listed(repository):
    expected = {
        "Totals are in src/billing.py and src/cart.py.": ["src/billing.py"],
        "Test `billing.py` first; never skip it.": ["billing.py"],
        "Start `./legacy/run`, which is in `legacy/`.": ["legacy/run", "legacy/"],
        "Use `src/tax.py` instead of `src/billing.py`.": ["src/tax.py"],
        "Run `make test && make deploy ENV=prod`.": ["make deploy"],
        "Check:\n```sh\nnpm run lint\nCI=1 pnpm test:e2e\n```": ["pnpm test:e2e"],
        "Before a push, npm run typecheck.": ["npm run typecheck"],
        "Run `just lint`, `mise run db:x1`, `task up`.": [
            "just lint",
            "mise run db:x1",
            "task up",
        ],
        'If `make a` fails with "src/billing.py: bad", run `make seed` first.': ["make seed"],
    }
    checker = ReferenceChecker()
    assert {text: checker.list_missing(text, str(repository)) for text in expected} == expected


def test_valid_references_and_other_mentions_are_not_listed(repository):
    texts = [
        "Run `make check`, `make image-web`, `make shop`, `make -C x y` and `make <target>`.",
        "Run `npm run build:web`, `pnpm install`, `yarn tsc`, `bun test` and `npm run test:*`.",
        "Run `just f`, `just fmt`, `mise run c`, `mise run db:seed`, `task s`, `task docs:build`.",
        "make sure that you just wait; task lists help.",
        "The client is `lib/api.ts`, and its types are in `web/lib/schema.ts`.",
        "See `src/app.local.json`, `dist/index.js` and `src/engine/core.py`.",
        "See `src/foo.py`, `src/*.py`, `src/<name>.py` and https://example.com/src/billing.py.",
        "Never import `src/billing.py`, and do not run `make deploy`.",
        "`src/billing.py` was removed.",
        "The build generates `src/version.py`.",
        "Use one module per topic, e.g. `src/orders.py`.",
        "Rebase on `origin/main`. Users configure it in `settings.json`.",
        'Tool calls keep failing with "Bad import. See src/billing.py". Run `make test` first.',
    ]
    checker = ReferenceChecker()
    assert [text for text in texts if checker.list_missing(text, str(repository))] == []


@pytest.mark.parametrize(
    ("name", "content", "text"),
    [
        ("package.json", "{", "Run `npm run e2e`."),
        ("Makefile", "include $(SHARED)/rules.mk\n", "Run `make deploy`."),
        ("Taskfile.yml", "- a", "Run `task up`."),
    ],
)
def test_a_manifest_that_cannot_be_evaluated_flags_nothing(repository, name, content, text):
    assert ReferenceChecker().list_missing(text, str(repository))
    (repository / name).write_text(content)
    assert ReferenceChecker().list_missing(text, str(repository)) == []


def test_an_unavailable_or_sparse_checkout_flags_nothing(repository, tmp_path):
    (tmp_path / "mount").mkdir()
    run_git(repository, "sparse-checkout", "set", "web")
    for directory in (tmp_path / "mount", tmp_path / "absent", repository):
        assert ReferenceChecker().list_missing("See `src/cart.py`.", str(directory)) == []


def test_a_stale_line_is_located_and_stays_active(brain, cli, repository):
    document = repository / "CLAUDE.md"
    document.write_text("# Shop\n\n- Carts are in `src/cart.py`.\n- Ship with\n  `make deploy`.\n")
    [line] = cli.json("stale", str(repository))
    assert (line["path"], line["line"], line["missing"]) == (str(document), 5, ["make deploy"])
    cli("import", str(repository), "--approve")
    [item] = cli.json("stale")
    assert brain.memories.get(item["memory_id"]).status == "active"
    assert f"{document}:5" in cli("stale").stdout
    assert cli.json("cleanup", "missing-files")[0]["location"] == f"{document}:5"
    cli("cleanup", "missing-files", "--keep", item["memory_id"])
    assert cli.json("stale") == []


def test_the_earlier_of_two_contradicting_memories_is_stale(brain):
    earlier = brain.remember("The staging database listens on port 5432", "shop")
    later = brain.remember("The staging database listens on port 5433", "shop")
    [item] = find_stale_memories(brain, brain.engine)
    assert (item.memory_id, item.contradicted_by) == (earlier.id, later.id)


@pytest.mark.parametrize("options", [(), ("--approve",)])
def test_a_contradicted_line_is_located(brain, cli, repository, options):
    document = repository / "AGENTS.md"
    document.write_text("\n- The staging database listens on port 5432.\n")
    cli("import", str(repository), *options)
    assert cli.json("stale", str(document)) == []
    later = brain.remember("The staging database listens on port 5433.", repository)
    [item] = cli.json("stale", str(document))
    assert (item["path"], item["line"], item["contradicted_by"]) == (str(document), 2, later.id)


def test_a_long_memory_that_shares_one_replaced_term_is_not_stale(brain):
    brain.remember(
        "Redis holds rate limit counters, session tokens, feature flags, search suggestions, "
        "currency rates and the weekly leaderboard for every storefront region.",
        "shop",
    )
    brain.remember("For carts we moved from Redis to PostgreSQL.", "shop")
    assert find_stale_memories(brain, brain.engine) == []
    assert len(cleanup_queues.list_items(brain.store, "conflicts")) == 1
