"""Rules out, in one RE2 pass, the text that matches no cue of an account."""

from functools import cache

from ultron.capture.cues import fold_text, get_cue
from ultron.capture.lessons.findings.sentences import CUES_PATH
from ultron.kernel.redaction.prefilter import Prefilter
from ultron.kernel.redaction.trigger import Trigger

# The core sentence of an account, or its neighbor in the line, matches all cues of one of these.
_CUE_SETS = (
    ("announces_cause",),
    ("announces_insight",),
    ("discovery",),
    ("behavior",),
    ("choice", "justification"),
    ("choice", "rationale"),
    ("causation", "failure"),
    ("label_cause",),
    ("label_insight",),
    ("label_decision",),
    ("mismatch",),
    ("label_symptom", "causation"),
    ("label_symptom", "contrast"),
)


def find_cue_sets(text: str) -> list[tuple[str, ...]]:
    """Return the sets of cue names that `text` may match, including false positives."""
    indexes = _build_prefilter().find_triggers(fold_text(text).encode(errors="replace"))
    return [_CUE_SETS[index] for index in indexes]


def may_state_remedy(text: str) -> bool:
    """Whether a sentence or a label of `text` may state a remedy, including false positives."""
    return bool(_build_remedy_prefilter().find_triggers(fold_text(text).encode(errors="replace")))


@cache
def _build_remedy_prefilter() -> Prefilter:
    # Without the anchor, as a sentence can start anywhere in a line.
    patterns = (get_cue(name, CUES_PATH).pattern for name in ("remedy", "label_remedy"))
    return Prefilter([Trigger([pattern.replace("^(?:", "(?:")], "") for pattern in patterns])


@cache
def _build_prefilter() -> Prefilter:
    return Prefilter(
        [Trigger([get_cue(name, CUES_PATH).pattern for name in names], "") for names in _CUE_SETS]
    )
