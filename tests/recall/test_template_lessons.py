"""Mined error lessons share a sentence template, which must not make them all match."""

import pytest

from support.recall import add_memories, recall_ids

CODE_ERRORS = {
    "errcheck": ("Error return value of `file.Close` is not checked (errcheck)", "mise run lint"),
    "gofmt": ("File is not properly formatted (gofmt)", "mise run lint"),
    "goconst": ("string `main` has 3 occurrences, make it a constant (goconst)", "mise run lint"),
    "wrapcheck": ("error returned from external package is unwrapped", "mise run lint"),
    "unparam": ("result 1 (error) is always nil (unparam)", "golangci-lint run"),
    "gosec": ("G304: Potential file inclusion via variable (gosec)", "golangci-lint run"),
    "revive": ("unused-parameter: parameter 'ctx' seems to be unused", "golangci-lint run"),
    "import": ('"strings" imported and not used', "go build"),
    "fence": ("MD040 Fenced code blocks should have a language specified", "git commit"),
}
COMMAND_ERRORS = {
    "script": ('None of the selected packages has a "typecheck" script', "pnpm typecheck"),
    "repository": ("Could not resolve to a Repository with the name", "gh pr view"),
    "docker": ("command not found: docker", "docker compose up"),
    "lock": ("fatal: Unable to create '.git/index.lock': File exists", "git checkout"),
    "pathspec": ("error: pathspec 'src' did not match any files", "git add"),
}


@pytest.fixture
def lesson_brain(any_brain):
    for name, (error, command) in (CODE_ERRORS | COMMAND_ERRORS).items():
        text = (
            f"Avoid errors like “{error}” in new code: they keep failing `{command}`."
            if name in CODE_ERRORS
            else f"Commands like `{command}` keep failing with “{error}”."
        )
        add_memories(any_brain, {name: text}, kind="fix", example_queries=(error,))
    any_brain.engine.update_index()
    return any_brain


def test_template_words_do_not_fill_the_pack(lesson_brain):
    for prompt in ("fix the lint errors", "the commands keep failing", "fix the errors"):
        assert len(recall_ids(lesson_brain, prompt)) <= 4, prompt
    assert not COMMAND_ERRORS.keys() & recall_ids(lesson_brain, "fix the lint errors")


def test_an_unrelated_prompt_gets_no_lesson(lesson_brain):
    prompts = [
        "make the heading a little bigger",
        "I like the new design, keep it",
        "add dark mode",
    ]
    assert {prompt: recall_ids(lesson_brain, prompt) for prompt in prompts} == {
        p: [] for p in prompts
    }


def test_a_pasted_error_gets_its_lesson_first(lesson_brain):
    prompt = "store.go:41: Error return value of `rows.Close` is not checked (errcheck)"
    assert recall_ids(lesson_brain, prompt)[0] == "errcheck"
