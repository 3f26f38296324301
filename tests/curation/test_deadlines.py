import random
from datetime import date, datetime

import pytest

from ultron.curation.deadlines import DatedText, resolve_dates

WEDNESDAY = datetime(2026, 3, 4, 15).timestamp()


@pytest.mark.parametrize(
    ("text", "resolved", "last_day"),
    [
        ("Never deploy until Friday.", "Friday (2026-03-06).", "2026-03-06"),
        ("Send the report by Monday.", "Monday (2026-03-09).", "2026-03-09"),
        ("Main is frozen until next Wednesday.", "Wednesday (2026-03-11)", "2026-03-11"),
        ("The demo is tomorrow.", "tomorrow (2026-03-05)", "2026-03-05"),
        ("Lena is away next week.", "week (2026-03-09 – 2026-03-15)", "2026-03-15"),
        ("Staging is closed this week.", "week (2026-03-02 – 2026-03-08)", "2026-03-08"),
        ("Use the mirror until the end of the month.", "month (2026-03-31)", "2026-03-31"),
        ("Skip e2e for the next two weeks.", "(2026-03-04 – 2026-03-18)", "2026-03-18"),
        ("The trial runs until January 5.", "January 5.", "2027-01-05"),
        ("The trial runs until 2026-04-01.", "until 2026-04-01.", "2026-04-01"),
        ("No despliegues hasta el miércoles.", "miércoles (2026-03-04)", "2026-03-04"),
        ("La demo es mañana.", "mañana (2026-03-05)", "2026-03-05"),
        ("Usa el espejo hasta fin de mes.", "mes (2026-03-31)", "2026-03-31"),
        ("周五之前不要部署。", "周五（2026-03-06）之前", "2026-03-06"),
        ("下周一发布v2。", "下周一（2026-03-09）发布", "2026-03-09"),
        ("月底前用镜像。", "月底（2026-03-31）前", "2026-03-31"),
        ("Starting tomorrow, use pnpm.", "tomorrow (2026-03-05)", None),
        ("We are moving to Postgres next month.", "(2026-04-01 – 2026-04-30)", None),
        ("We chose Kafka yesterday.", "yesterday (2026-03-03)", None),
        ("The key is invalid since Monday.", "Monday (2026-03-02)", None),
        ("Use npm until Friday, then use pnpm.", "Friday (2026-03-06)", None),
        ("从明天开始用 pnpm。", "明天（2026-03-05）开始", None),
    ],
)
def test_a_relative_date_is_resolved_and_a_deadline_expires(text, resolved, last_day):
    dated = resolve_dates(text, WEDNESDAY)
    assert resolved in dated.text
    assert (dated.expires_at and date.fromtimestamp(dated.expires_at - 1).isoformat()) == last_day
    assert resolve_dates(dated.text, WEDNESDAY) == dated


@pytest.mark.parametrize(
    "text",
    [
        "Never deploy on Friday.",
        "Timesheets are due by Friday.",
        "Every week, main is frozen until Tuesday.",
        "Invoices go out at the end of the month.",
        "Invoices are due in 45 days.",
        "Call today() or `tomorrow`, see next-week.md.",
        "Wait until the tests pass.",
        "El backup corre por la mañana.",
        "每周五之前提交周报。",
    ],
)
def test_a_recurring_date_or_an_identifier_is_unchanged(text):
    assert resolve_dates(text, WEDNESDAY) == DatedText(text)


def test_an_expiry_is_never_before_the_statement():
    words = ["until", "by", "since", "next", "last", "this", "Friday", "week", "end of", "month"]
    words += ["下", "周五", "前", "tomorrow", "İ", "3", "May"]
    rng = random.Random(0)
    for _ in range(1000):
        said_at = WEDNESDAY + rng.randrange(800) * 86_400
        dated = resolve_dates(" ".join(rng.choices(words, k=6)), said_at)
        assert dated.expires_at is None or dated.expires_at > said_at
