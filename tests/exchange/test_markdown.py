import time

import pytest

from ultron.exchange.documents import markdown
from ultron.exchange.documents.numbered_text import NumberedText


def list_texts(body):
    return [draft.text for draft, _ in markdown.parse_statements({}, NumberedText.from_text(body))]


@pytest.mark.parametrize(
    "first",
    [
        "Comments open with `<!--` in templates",
        "Comments open with ``<!--`` in templates",
        "Comments open with <!-- in templates",
        "<!-- was left open by the generator",
        "```html\n<!-- open\n```",
    ],
)
@pytest.mark.parametrize(
    "last",
    [
        "Comments close with `-->`",
        "Data flows from api --> worker",
        "```mermaid\napi -->\n```",
    ],
)
def test_unrelated_comment_markers_lose_nothing(first, last):
    blocks = [first, "# Rules", "Never deploy on Fridays, whatever the reason", "# End", last]
    texts = list_texts("\n\n".join(blocks))
    assert texts[:2] == [first, blocks[2]]
    assert texts[2].endswith(last)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("Use tabs <!-- agreed in May -->", ["Use tabs"]),
        ("<!--\n- Use spaces\n\n- Use `black`\n-->\nUse tabs", ["Use tabs"]),
        ("Open with <!--\n\nUse tabs\n\n<!-- note -->", ["Open with <!--", "Use tabs"]),
        ("Keep `<!-- toc -->` at the top", ["Keep `<!-- toc -->` at the top"]),
        ("```html\n<!-- toc -->\n```", ["```html\n<!-- toc -->\n```"]),
    ],
)
def test_only_real_comments_are_removed(body, expected):
    assert list_texts(body) == expected


@pytest.mark.parametrize(
    "unit", ["<!--", "<!-- a", "`a``", "<!---->", "[![", "[", "1 ", "![](", "* "]
)
def test_repeated_markers_take_linear_time(unit):
    start = time.process_time()
    list_texts(unit * 52_500)
    assert time.process_time() - start < 5


SENTENCE = "Read the configuration from global variables"


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (f"# Shop\n## Rules\n- {SENTENCE}", [SENTENCE]),
        (f"# Shop\n## 2. Worker\n### Rules\n- {SENTENCE}", [f"Worker: {SENTENCE}"]),
        (f"# Don't\n- {SENTENCE}", [f"Don't: {SENTENCE}"]),
        (f"# Shop\n## Avoid\n### API\n- {SENTENCE}", [f"Avoid / API: {SENTENCE}"]),
        (f"# 禁止事項\n- {SENTENCE}", [f"禁止事項: {SENTENCE}"]),
        (f"**Never**\n\n- {SENTENCE}", [f"**Never**: {SENTENCE}"]),
        (f"Worker\n- {SENTENCE}", [f"Worker: {SENTENCE}"]),
        (f"Answer with:\n- {SENTENCE}\n- A diff", [f"Answer with:\n- {SENTENCE}\n- A diff"]),
        (
            f"Read the plan.\n\nIf the above is missing:\n- {SENTENCE}\n- Ask",
            [f"Read the plan.\nIf the above is missing:\n- {SENTENCE}\n- Ask"],
        ),
        (f"Avoid the following.\n\n- {SENTENCE}", [f"Avoid the following. {SENTENCE}"]),
        (f"<bad-example>\n{SENTENCE}\n</bad-example>\nOK", [f"bad example: {SENTENCE}", "OK"]),
        (
            "Name units.\n\nBad:\n```\nt\n```\n\nGood:\n```\nt_ms\n```",
            ["Name units.\nBad:\n```\nt\n```\nGood:\n```\nt_ms\n```"],
        ),
        ("Jobs retry.\n\nThis hides timeouts.", ["Jobs retry.\nThis hides timeouts."]),
        (
            f"- {SENTENCE}\n- Log to files\n\nBoth are slow.",
            [f"- {SENTENCE}\n- Log to files\nBoth are slow."],
        ),
        ("## Layout\nFiles:\n```\nsrc/\n├── a.py\n└── b.py\n```", []),
        ("## Contents\n1. [Style](#style)\n   - [Tabs](#tabs)\n2. [Tests](#tests)", []),
        (f"You are an expert in Node.js and Go. {SENTENCE}", [SENTENCE]),
        (f"{SENTENCE}.\n---\nUse tabs", [f"{SENTENCE}.", "Use tabs"]),
        ("# Never commit the lockfile\n# Setup", ["Never commit the lockfile"]),
        ("Tests are slow. Follow these rules:\n## A", ["Tests are slow."]),
    ],
)
def test_statements_keep_the_context_that_gives_them_meaning(body, expected):
    assert list_texts(body) == expected


def test_long_introduction_is_not_repeated_in_every_item():
    introduction = "The worker is old. " * 100 + "Never do this:"
    texts = list_texts(introduction + f"\n- {SENTENCE}" * 100)
    assert texts == [introduction, *[f"Never do this: {SENTENCE}"] * 100]
