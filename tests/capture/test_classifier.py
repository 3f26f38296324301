import numpy as np
import pytest

from ultron.capture import classifier, cues, training
from ultron.capture.explicit import extract_requested_text
from ultron.capture.scoring import find_request
from ultron.capture.signals import find_signals
from ultron.capture.statements import extract_candidates
from ultron.capture.turns import Turn


def extract_confidences(prompt, embed=lambda _: None):
    return [candidate.confidence for candidate in extract_candidates([Turn(prompt)], embed, 0.5)]


def test_the_shipped_weights_match_the_cases_and_cues():
    """If this fails, run `python -m ultron.capture.training`."""
    cases, model = training.load_cases(), classifier.load_model()
    assert list(model.columns) == training.list_features(list(cases))
    assert np.abs(training.fit_weights(cases) - model.lexical_weights).max() < 0.05


def test_only_the_fitted_encoder_is_used(dense_brain):
    embed, sentences = dense_brain.engine.embed, ["We squash commits."]
    assert classifier.classify_with_encoder(sentences, embed)
    assert not classifier.classify_with_encoder(sentences, lambda texts: embed(texts)[:, ::-1])
    assert not classifier.classify_with_encoder(sentences, lambda texts: embed(texts)[:, :8])


@pytest.mark.parametrize(
    ("prompt", "kind"),
    [
        ("remember that the VPN drops at noon", "fact"),
        ("from now on answer in Spanish", "rule"),
        ("we always deploy with make ship-blue, never by hand", "preference"),
        ("我们决定用 Kafka，因为需要重放消息", "decision"),
    ],
)
def test_the_documented_examples_have_their_kinds(dense_brain, prompt, kind):
    [candidate] = extract_candidates([Turn(prompt)], dense_brain.engine.embed, 0.5)
    assert candidate.kind == kind


def test_the_prefilter_hides_no_signal_or_request():
    for sentence in list(training.load_cases())[::5]:
        text = cues.normalize_text(sentence)
        expected = {name for name, pattern in cues.get_signals().items() if pattern.search(text)}
        assert find_signals(text) == expected
        assert find_request(f"ok, {sentence}") == extract_requested_text(f"ok, {sentence}")


def test_a_sentence_that_cannot_qualify_is_not_embedded():
    prompt = "Fix the failing test. Why is it slow? Then commit this and push it."
    assert extract_confidences(prompt, embed=pytest.fail) == []


@pytest.mark.parametrize(
    "prompt",
    [
        "The helper BuildOrderIndex is defined in the codebase but never called anywhere.",
        "Consider removing the wrappers, since we keep backwards compatibility elsewhere.",
        "I feel like we are giving up too much by sticking with the framework.",
        "To silence this notice in future sessions, run:\n    shop config --quiet",
        "add logging to the importer and run the tests again, see ticket 12",
        "log the incident and memorize the steps and move on",
    ],
)
def test_reviews_hedges_and_hints_are_not_proposed(prompt):
    assert extract_confidences(prompt) == []


def test_confidence_falls_from_a_request_to_a_statement_to_an_aside():
    [request] = extract_confidences("remember that the VPN drops at noon")
    [statement] = extract_confidences("we always deploy with make ship-blue, never by hand")
    [aside] = extract_confidences("Summarize the importer. Keep in mind that rows can repeat.")
    assert request == 0.95
    assert 0.8 > statement > aside >= 0.5
