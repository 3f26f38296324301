"""Password detection across contexts and value shapes. `§` marks the password in a template."""

import time

import pytest

from support.password_templates import (
    EXPLICIT_TEMPLATES,
    HARMLESS_TEXTS,
    IMPLICIT_TEMPLATES,
    PASSPHRASE_TEMPLATES,
    STRONG_PASSWORDS,
)
from ultron.kernel.redaction.redactor import RULES, redact


def list_leaks(template, passwords):
    """Return the results in which anything but exactly the password was replaced."""
    results = [redact(template.replace("§", password)) for password in passwords]
    return [
        text
        for text, findings in results
        if not findings or text != template.replace("§", findings[0].marker)
    ]


@pytest.mark.parametrize("template", EXPLICIT_TEMPLATES)
def test_any_password_is_removed_from_an_explicit_context(template):
    assert list_leaks(template, [*STRONG_PASSWORDS, "swordfish", "tiger42", "letmein"]) == []


@pytest.mark.parametrize("template", IMPLICIT_TEMPLATES)
def test_a_strong_password_is_removed_from_an_implicit_context(template):
    assert list_leaks(template, STRONG_PASSWORDS) == []


@pytest.mark.parametrize(
    "unit",
    ["password ", "password=", "pass,", "密码", ' -p "a", ', "a:b@c/", "| pass |\n", "<private a"],
)
def test_time_is_linear_in_repetitive_input(unit):
    def measure_seconds(length):
        start = time.process_time()
        redact(unit * (length // len(unit)))
        return time.process_time() - start

    assert measure_seconds(8_000) < 20 * measure_seconds(1_000) + 0.05


@pytest.mark.parametrize(
    "unit", ["password=", "pwd=", "密码:", "password=a ", 'password="', "pass:"]
)
def test_repeated_labels_cost_a_small_multiple_of_plain_text(unit):
    def measure_seconds(repeated):
        text = repeated * (100_000 // len(repeated))
        redact(text[:100])  # compiles the patterns
        start = time.process_time()
        redact(text)
        return time.process_time() - start

    assert measure_seconds(unit) < 10 * measure_seconds("keyboard=") + 0.6


@pytest.mark.parametrize("unit", ["password=a ", "密码:", "secret: pwd: ", "password, "])
@pytest.mark.parametrize("count", [2, 3, 4, 500])
def test_a_password_among_repeated_labels_is_redacted(unit, count):
    text = f"{unit * count} Tq4mzW81rk {unit * count}" * 2
    assert "Tq4mzW81rk" not in redact(text).text


@pytest.mark.parametrize("text", HARMLESS_TEXTS)
def test_harmless_text_is_unchanged(text):
    assert redact(text).text == text


@pytest.mark.parametrize(
    ("template", "password"),
    [
        ("The passphrase is §.", "correct horse battery staple"),
        ('password = "§"', "purple monkey dishwasher"),
        ("DB_PASSWORD=§", "my_secret_pw"),
        ("const STRONG = '§';", "Gr33n!Tiger"),
        ("try § there", "P@ssw0rd"),
        ("Open the console (`queue` / `§`)", "lantern123"),
        ("Sign in with a password of **§**.", "Gr33n.up"),
        ('new Registry("ci", "§", 5000)', "Lantern12345"),
        ("bob:§", "$apr1$" + "r31abcde$" + "HqJZimcKQFAMYayBlzkrA1"),
    ],
)
def test_passphrases_and_hashes_are_removed_whole(template, password):
    assert list_leaks(template, [password]) == []


@pytest.mark.parametrize("template", PASSPHRASE_TEMPLATES)
def test_a_quoted_passphrase_of_ordinary_words_is_removed_from_a_command(template):
    phrases = ["open sesame now", "Let me in, please.", "my secret password 42", "芝麻 开门"]
    assert list_leaks(template, phrases) == []


def test_user_rules_can_disable_restrict_and_replace_a_password_rule():
    redactor = RULES.build(
        {
            "password-in-prose": {"enabled": False},
            "password": {"unless": "DEMO_PASSWORD=$"},
            "password-argument": {"pattern": r"--code (?P<bare>%BARE%)", "check": "strong"},
        }
    )
    text = "the password is tiger42\nDEMO_PASSWORD=tiger42\nrun --code none --code {}\nPASSWORD={}"
    expected = text.format("[REDACTED:password-argument]", "[REDACTED:password]")
    assert redactor.redact(text.format("tiger42", "tiger42")).text == expected
