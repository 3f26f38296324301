import random
import subprocess
from datetime import date

import pytest

from ultron.base.errors import InvalidInput
from ultron.exchange.documents.decision_records import find_records, read_record


def format_record(status="Accepted", decision="Jobs run on Celery.", context="Cron lost jobs."):
    return (
        f"# 2. Queue jobs\n\nDate: 2026-03-14\n\n## Status\n\n{status}\n\n"
        f"## Context\n\n{context}\n\n## Decision\n\n{decision}\n\n"
        "## Consequences\n\nA broker is needed.\n"
    )


@pytest.fixture
def read_statements(brain, tmp_path):
    def read(text, name="docs/adr/0002-queue-jobs.md"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        document = read_record(brain, path, tmp_path)
        return document and document.statements

    return read


def test_a_record_is_one_dated_decision_with_a_stable_key(read_statements):
    [statement] = read_statements(format_record())
    draft = statement.draft
    assert (
        draft.text
        == "Queue jobs (accepted 2026-03-14): Jobs run on Celery.\nContext: Cron lost jobs."
    )
    assert (draft.kind, statement.line) == ("decision", 15)
    assert date.fromtimestamp(draft.created_at) == date(2026, 3, 14)
    assert read_statements(format_record(decision="Jobs run on RQ."))[0].key == statement.key


BODY = "\n\n## Context\n\nCron lost jobs.\n\n## Decision\n\nUse Celery."
LAYOUTS = [
    "---\nstatus: {}\ndate: 2026-03-14\n---\n# Queue jobs" + BODY,
    "# ADR-002: Queue jobs\n\n* Status: {}\n* Deciders: Ana\n* Date: 2026-03-14" + BODY,
    "# Queue jobs\n\n| Status | Date |\n|-|-|\n| {} | 14 March 2026 |" + BODY,
    "# Queue jobs\n\n| | |\n|-|-|\n| **Status** | {} |\n| Date | 2026-03-14 |" + BODY,
    "# Queue jobs\n\n| Status | {} |\n|-|-|\n| Date | 2026-03-14 |" + BODY,
    "# Queue jobs\n\n## Status: {} (2026-03-14)" + BODY,
    "# Queue jobs\n\n**Status:** {}\n**Date:** 2026-03-14\n\n**Context:** Cron lost jobs.\n\n"
    "**Decision:** Use Celery.\n\n**Alternatives:** Use RQ.",
    "# Queue jobs\n\nDatum: 14.03.2026\n\n## Status\n{}\n## Kontext\nCron lost jobs.\n"
    "## Entscheidung\nUse Celery.",
    "# Queue jobs\n\n日付: 2026年3月14日\n\n## ステータス\n{}\n"
    "## 背景\nCron lost jobs.\n## 決定\nUse Celery.",
]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts_give_the_same_text(read_statements, layout):
    [statement] = read_statements(layout.format("accepted"))
    assert (
        statement.draft.text
        == "Queue jobs (accepted 2026-03-14): Use Celery.\nContext: Cron lost jobs."
    )
    assert read_statements(layout.format("rejected")) == ()


def test_only_records_in_force_have_a_statement(read_statements):
    withheld = [
        *("Proposed", "Draft (to be accepted in May)", "Deprecated", "Not accepted", "On hold"),
        *("Accepted\n\nSuperseded by [3. Use RQ](0003-rq.md)", "~~Accepted~~ Superceded by 3"),
        *("Accepted, later superseded by ADR-3", "Ersetzt durch ADR-3", "Rechazada", "Proposé"),
        *("Remplacé par ADR-3", "已废弃", "却下", "Отклонено"),
    ]
    in_force = [
        *("✅ Accepted", "Proposed 2026-01-01\n\nAccepted 2026-02-01", "Akzeptiert", "承認済み"),
        "Accepted\n\nSupersedes [1. Deprecated, rejected jobs](0001-cron.md)",
        *("Accepted. The first draft was rejected.", "Accepted, partially superseded by ADR-3"),
    ]
    assert [
        each for each in withheld + in_force if read_statements(format_record(each))
    ] == in_force


@pytest.mark.parametrize(
    ("later", "is_withdrawn"),
    [
        (format_record("Accepted\n\nSupersedes [2. Queue jobs](0002-queue-jobs.md)"), True),
        (format_record("Accepted (supersedes ADR-0001 and ADR-0002)"), True),
        ("---\nsupersedes: [2]\n---\n" + format_record(), True),
        (format_record() + "\n## Links\n\n- Supersedes [jobs](0002-queue-jobs.md)", True),
        (format_record(decision="Use RQ. This supersedes ADR 2."), True),
        (format_record("Proposed\n\nSupersedes ADR-0002"), False),
        (format_record("Accepted\n\nPartially supersedes ADR-0002"), False),
        (format_record("Accepted\n\nSupersedes ADR-0001. See ADR-0002."), False),
        (format_record(decision="Use RQ. It replaces 2 cron jobs."), False),
    ],
)
def test_a_later_record_withdraws_the_one_that_it_supersedes(read_statements, later, is_withdrawn):
    assert read_statements(format_record())
    read_statements(later, "docs/adr/0003-use-rq.md")
    assert (read_statements(format_record()) == ()) is is_withdrawn


def test_rejected_options_are_left_out(read_statements):
    [madr] = read_statements(
        "# Queue jobs\n\n## Considered Options\n\n* Cron\n* Celery\n\n## Decision Outcome\n\n"
        "Chosen option: option 2, because it retries.\n\n### Consequences\n\n* Bad, a broker\n\n"
        "## Pros and Cons of the Options\n\n### Cron\n\nStatus: rejected\n"
    )
    assert (
        madr.draft.text
        == "Queue jobs (decided): Chosen option: option 2 (Celery), because it retries."
    )
    [y_statement] = read_statements(
        "# Queue jobs\n\nIn the context of billing, facing lost jobs,\nwe decided for Celery "
        "and neglected Cron, to achieve retries, accepting a broker."
    )
    assert y_statement.draft.text.endswith("for Celery, to achieve retries, accepting a broker.")


def test_options_in_the_context_are_named_and_each_subsection_is_kept(read_statements):
    context = "There are two approaches:\n1. Use cron. It is simple\n2. Use Celery. It retries"
    [statement] = read_statements(format_record(decision="We take option #2.", context=context))
    assert statement.draft.text.endswith("We take option #2 (Use Celery).")
    decision = f"### Web\nUse RQ. {'It is small. ' * 80}\n### Billing\nUse Celery."
    [statement] = read_statements(format_record(decision=decision))
    assert "Web: Use RQ." in statement.draft.text and "Billing: Use Celery." in statement.draft.text


def test_a_followed_record_is_retired_by_a_new_one(brain, cli, read_statements, tmp_path):
    read_statements(format_record())
    cli("import", str(tmp_path / "docs/adr"), "--approve")
    later = format_record("Accepted\n\nSupersedes ADR-0002", "Jobs run on RQ.")
    read_statements(later, "docs/adr/0003-use-rq.md")
    brain.sources.check()
    [memory] = brain.memories.where("status IN ('active', 'proposed')")
    assert "Jobs run on RQ." in memory.text


def test_numbered_records_are_found_in_any_directory(read_statements, tmp_path):
    names = ["docs/architecture/0002-jobs.md", "docs/guide/001-setup.md", ".adr/jobs.md"]
    for name in names:
        read_statements("# Setup\n\nInstall it." if "guide" in name else format_record(), name)
    assert find_records(tmp_path, names[:2]) == [tmp_path / names[0], tmp_path / names[2]]


def test_templates_indexes_and_other_documents(read_statements, tmp_path):
    for name in ("template.md", "0000-adr-template.md", "README.md", "index.md"):
        assert read_statements(format_record(), f"docs/adr/{name}") == ()
    assert read_statements(format_record(), "docs/adr/0004-template-engine.md")
    assert read_statements(format_record(), "elsewhere/queue.md")
    assert read_statements("# Notes\n\n## Decisions\n\n- Use Celery.", "CLAUDE.md") is None
    assert read_statements("# Jobs\n\n## Decision\n\nUse Celery.", "log/a.md") is None
    (tmp_path / ".adr-dir").write_text("log\n")
    assert read_statements("# Jobs\n\n## Decision\n\nUse Celery.", "log/a.md")
    with pytest.raises(InvalidInput, match=r"0002-queue-jobs\.md"):
        read_statements(format_record(decision="<<<<<<< a\nRQ\n=======\nCelery\n>>>>>>> b"))


@pytest.mark.parametrize("target", [".", "docs/adr", "docs/adr/0002-queue-jobs.md"])
def test_an_import_stores_only_the_decision_in_force(brain, cli, tmp_path, target):
    root = tmp_path / "shop"
    files = {
        "docs/adr/0001-cron.md": format_record(decision="Jobs run from cron."),
        "docs/adr/0002-queue-jobs.md": format_record("Accepted\n\nSupersedes ADR-0001"),
        "docs/adr/README.md": "- This directory holds the decision records of the shop.",
        "docs/adr/all.md": format_record() + format_record(),
        "tests/fixtures/adr/0001-sample.md": format_record(decision="A sample."),
    }
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    subprocess.run(["git", "init", "-q", root], check=True)
    cli("import", str(root / target))
    [memory] = brain.memories.inbox()
    assert memory.kind == "decision" and "Jobs run on Celery." in memory.text
    assert date.fromtimestamp(memory.created_at) == date(2026, 3, 14)


def test_a_long_record_keeps_its_first_sentence_and_a_reason(read_statements):
    generator = random.Random(0)

    def generate_text():
        words = ["queue", "worker.", "Retry", "\n\n", "\n- job", "limits:", "队列"]
        return " ".join(generator.choices(words, k=generator.randrange(400)))

    for _ in range(30):
        record = format_record("Accepted", f"Use RQ. {generate_text()}", f"Lost. {generate_text()}")
        text = read_statements(record)[0].draft.text
        assert len(text) <= 700 and "Use RQ." in text and "\nContext: " in text
