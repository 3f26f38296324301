import pytest

from support.triage import PAIRS
from ultron.curation.comparer import Comparer
from ultron.curation.restatement import is_restatement
from ultron.curation.screening import Proposal, screen_drafts, screen_proposals
from ultron.kernel.evidence import Occurrence, get_evidence
from ultron.kernel.memory import Draft

LINT = "Always run the linter before committing."


def propose(brain, text, at=1000.0, error="", **fields):
    draft = Draft(text, source="capture", created_at=at, **fields)
    proposal = Proposal(draft, (Occurrence(f"chat-{at}", 1, at, excerpt=text),), error=error)
    [result] = screen_proposals(brain, brain.engine, [proposal])
    return result


def count_conversations(brain, memory):
    return get_evidence(brain.store, [memory.id])[memory.id].conversation_count


@pytest.mark.parametrize("is_approved", [False, True])
def test_a_repeat_adds_an_occurrence_to_the_existing_memory(brain, is_approved):
    memory = propose(brain, LINT).memory
    if is_approved:
        brain.approve(memory.id)
    for at, text in enumerate([LINT, "Before you commit, run the linter."], 2000):
        result = propose(brain, text, at)
        assert (result.memory.id, result.is_new) == (memory.id, False)
    assert count_conversations(brain, memory) == 3


def test_a_rejected_candidate_stays_rejected(brain):
    brain.reject(propose(brain, LINT).memory.id)
    for text in (LINT, "Run the linter before you commit."):
        assert propose(brain, text, 2000).memory.status == "rejected"
    assert brain.inbox() == []


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("Use tabs for Go and spaces for Python.", "Use spaces for Go and tabs for Python."),
        ("Use tabs for Go and spaces for Python.", "Use tabs for Python and spaces for Go."),
        ("The billing service calls the ledger.", "The ledger calls the billing service."),
        ("Copy the dumps to the bucket.", "Copy the dumps from the bucket."),
        ("Prefer pnpm to npm.", "Prefer npm to pnpm."),
        ("Run pytest with -s.", "Run pytest with -t."),
        ("Pin numpy <2.", "Pin numpy >2."),
        ("Write bindings in C++.", "Write bindings in C#."),
        ("Deploy from the release host.", "Only deploy from the release host."),
        ("You can squash commits.", "You must squash commits."),
        ("Run the tests before pushing.", "Run the integration tests before pushing."),
        ("Run the tests before pushing.", "Run the tests after pushing."),
        ("Run the linter before committing.", "Before running the linter, commit."),
        ("Sort by date ascending in the dashboard.", "In the dashboard, sort by date descending."),
        ("In billing, integration tests use Postgres.", "Unit tests use Postgres in billing."),
        ("Delete the release branch.", "Delete the release."),
        ("Builds run on server1.", "Builds run on server2."),
        ("Use 3 retries and 5 workers.", "Use 5 retries and 3 workers."),
        ("Deploy to `prod`.", "Deploy to `production`."),
        ("Name the column userId.", "Name the column userID."),
        ("Keep the cache on in production.", "Keep the cache off in production."),
        ("Log errors to stdout.", "Log warnings to stderr."),
        ("The timeout is 30 seconds.", "The timeout is 30 minutes."),
        ("Enable retries for uploads.", "Disable retries for uploads."),
        ("Squash commits before merging.", "Squash commits before merging unless they are signed."),
        *(
            pair
            for split in PAIRS.values()
            for label in ("conflict", "different")
            for pair in split[label]
        ),
    ],
)
def test_a_different_claim_is_no_restatement_at_any_similarity(first, second):
    assert not is_restatement(first, second, lambda: 1.0)
    assert not is_restatement(second, first, lambda: 1.0)


def test_the_encoder_admits_a_generic_term_but_not_another_value(dense_brain):
    memory = propose(dense_brain, "Feature flags live in config/flags.yaml.").memory
    repeat = propose(dense_brain, "The feature flags are defined in config/flags.yaml.", 2000)
    assert repeat.memory.id == memory.id
    dense_brain.reject(propose(dense_brain, "Sort invoices ascending in the dashboard.").memory.id)
    assert propose(dense_brain, "In the dashboard, sort invoices descending.", 2000).is_new


def test_a_fix_joins_the_lesson_whose_error_trigger_matches(brain):
    lesson = propose(brain, "Use uv run.", triggers={"errors": ["not found: pytest"]}).memory
    joined = propose(brain, "If `pytest` fails…", 2000, "zsh: command not found: pytest")
    assert (joined.memory.id, count_conversations(brain, lesson)) == (lesson.id, 2)
    assert propose(brain, "If `mypy` fails…", 3000, "zsh: command not found: mypy").is_new


def test_an_assistant_proposal_has_an_occurrence_and_resolved_dates(brain):
    draft = Draft("Main is frozen until tomorrow.", source="mcp", conversation="chat")
    [memory] = screen_drafts(brain, brain.engine, [draft])
    assert memory.expires_at
    assert "tomorrow (20" in memory.text
    assert count_conversations(brain, memory) == 1


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize(
    "texts",
    [
        ("The API listens on port 8000.", "The API listens on port 9000."),
        ("Write unit tests with Jest.", "We moved unit tests from Jest to Vitest."),
    ],
)
def test_the_later_of_two_conflicting_statements_is_marked_in_any_mining_order(brain, texts, step):
    statements = list(zip(texts, (1000.0, 2000.0), strict=True))[::step]
    earlier, later = [propose(brain, *statement).memory for statement in statements][::step]
    comparer = Comparer(brain, brain.engine)
    assert [comparer.find_conflict(memory).order for memory in (earlier, later)] == [
        "outdated",
        "later",
    ]
    brain.approve(later.id)
    assert comparer.find_nearest(earlier).is_newer
