import random

import pytest

from ultron.base.errors import InvalidInput
from ultron.exchange.documents.numbered_text import NumberedText
from ultron.exchange.documents.reading import find_documents, read_document

RULE = "Invoice totals are stored in whole cents, never as floats."


@pytest.fixture
def root(tmp_path):
    (tmp_path / "shop/.git").mkdir(parents=True)
    return tmp_path / "shop"


def write_files(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text, encoding="utf-8")


def list_names(brain, root):
    return {path.relative_to(root).as_posix() for path in find_documents(brain, root)}


def read_statements(brain, root, text, name="CLAUDE.md"):
    write_files(root, {name: text})
    return read_document(brain, root / name, root).statements


def test_every_clients_files_are_found(brain, root):
    expected = {
        *("CLAUDE.md", "CLAUDE.local.md", ".claude/CLAUDE.md", "a/b/AGENTS.md", "a/GEMINI.md"),
        *(".claude/rules/api/x.md", ".cursor/rules/x.mdc", "a/.cursor/rules/x.mdc", ".cursorrules"),
        *(".github/copilot-instructions.md", ".github/instructions/x.instructions.md"),
        *(".windsurfrules", ".windsurf/rules/x.md", ".clinerules/x.md", "a/.clinerules"),
        "a/generated/AGENTS.md",
    }
    skipped = {
        *("README.md", "node_modules/x/CLAUDE.md", "deps/x/AGENTS.md", "a/out/AGENTS.md"),
        *(".claude/worktrees/x/CLAUDE.md", ".claude/skills/x/SKILL.md", ".github/SECURITY.md"),
        *("submodule/.git", "submodule/CLAUDE.md", ".clinerules/workflows/x.md"),
        "generated/AGENTS.md",
    }
    write_files(root, dict.fromkeys(expected | skipped, RULE))
    ignored = "/deps\nCLAUDE.local.md\n.cursor/\ngenerated/\n"
    write_files(root, {".gitignore": ignored, "a/.gitignore": "out/\n!generated/"})
    assert list_names(brain, root) == expected


def test_symlinks_are_listed_once_and_stay_inside_the_repository(brain, root):
    write_files(root, {"CLAUDE.md": RULE, "../outside/x.md": RULE, ".cursor/mcp.json": "{}"})
    (root / "AGENTS.md").symlink_to("CLAUDE.md")
    (root / "GEMINI.md").symlink_to("../outside/x.md")
    (root / ".cursorrules").symlink_to("missing")
    (root / ".cursor/rules").symlink_to("../../outside")
    assert list_names(brain, root) == {"CLAUDE.md"}


def test_includes_are_followed_inside_the_repository(brain, root):
    text = "@docs/a.md\n\n@../outside.md @link.md @package.json `@b.md`\n\n<!-- @b.md -->\n"
    text += "```\n@b.md\n```\n<private>@b.md</private>"
    files = {"CLAUDE.md": text, "docs/a.md": "See @c.md.", "docs/c.md": "@a.md @../CLAUDE.md"}
    write_files(root, files | dict.fromkeys(["../outside.md", "b.md", "package.json"], RULE))
    (root / "link.md").symlink_to("../outside.md")
    assert list_names(brain, root) == set(files)
    assert read_document(brain, root / "CLAUDE.md", root).includes == (root / "docs/a.md",)


def test_included_file_has_the_scope_of_the_including_file(brain, root):
    write_files(root, {"web/CLAUDE.md": "@docs/style.md"})
    [statement] = read_statements(brain, root, RULE, "web/docs/style.md")
    assert statement.draft.triggers == {"paths": ["web/**"]}
    write_files(root, {"CLAUDE.md": "@web/docs/style.md"})
    assert not read_statements(brain, root, RULE, "web/docs/style.md")[0].draft.triggers


@pytest.mark.parametrize(
    ("name", "header", "expected"),
    [
        ("web/CLAUDE.md", "", ["web/**"]),
        ("app/[id]/AGENTS.md", "", [r"app/\[id\]/**"]),
        (".claude/CLAUDE.md", "", None),
        (".claude/rules/x.md", 'paths:\n  - "api/**/*.py"', ["api/**/*.py"]),
        (".claude/rules/x.md", "paths:\n  - **/*.py\n  - *.pyi", ["**/*.py", "*.pyi"]),
        (".cursor/rules/x.mdc", "globs: *.{ts,tsx}, db/**", ["*.ts", "*.tsx", "db/**"]),
        (".cursor/rules/x.mdc", 'description: a: b\nglobs: ["*.c", "*.h"]', ["*.c", "*.h"]),
        (".cursor/rules/x.mdc", 'globs: "*.c", "*.h"', ["*.c", "*.h"]),
        (".cursor/rules/x.mdc", "globs: *.c\nalwaysApply: true", None),
        (".cursor/rules/x.mdc", "description:\nglobs:\nalwaysApply: false", None),
        (".cursor/rules/x.mdc", "globs: " + "{a,b}" * 40 + ".c", ["*.c"]),
        ("web/.cursor/rules/x.mdc", "globs: *.ts,src/*.js", ["web/**/*.ts", "web/src/*.js"]),
        (".github/instructions/x.instructions.md", "applyTo: '**/*.rb,a/*'", ["**/*.rb", "a/*"]),
        (".github/instructions/x.instructions.md", "applyTo: '**'", None),
        (".windsurf/rules/x.md", "trigger: glob\nglobs: *.go", ["*.go"]),
    ],
)
def test_scope_becomes_path_triggers(brain, root, name, header, expected):
    [statement] = read_statements(brain, root, f"---\n{header}\n---\n{RULE}", name)
    assert (statement.draft.text, statement.draft.triggers.get("paths")) == (RULE, expected)


def test_line_numbers_refer_to_the_original_file(brain, root):
    removed = [
        "<private>\na\n\nb\n</private>",
        "<!--\n- a\n-->",
        "<!-- ultron:begin team -->\n- Written by us\n<!-- ultron:end -->",
        "<system-reminder>\na\n</system-reminder>",
    ]
    generator = random.Random(1)
    blocks = [f"{generator.choice(removed)}\n\n- Rule number {n} of the shop" for n in range(30)]
    text = "---\nname: x\n---\n\n" + "\n\n".join(blocks)
    statements = read_statements(brain, root, text)
    expected = [f"- Rule number {n} of the shop" for n in range(30)]
    assert [text.split("\n")[statement.line - 1] for statement in statements] == expected
    assert [f"- {statement.draft.text}" for statement in statements] == expected


def test_text_after_a_removed_span_keeps_its_own_line_number():
    source = NumberedText.from_text("a\n<\n\n>b\nc <\n> d\ne")
    assert source.replace_spans([(2, 6, ""), (10, 13, "")]) == ("a\nb\nc  d\ne", [1, 4, 5, 7])


@pytest.mark.parametrize(
    "prefix",
    [
        "<!-- ultron:generated -->",
        "---\nglobs: *.py\n---\n<!-- ultron:generated -->",
        "---\n# ultron:generated\n---",
    ],
)
def test_generated_file_has_no_statements(brain, root, prefix):
    assert read_statements(brain, root, f"{prefix}\n{RULE}") == ()


@pytest.mark.parametrize(
    "text", ["a\n<!-- ultron:begin -->\nb", "a\n<<<<<<< HEAD\nb\n=======\nc\n>>>>>>> topic\n"]
)
def test_malformed_file_is_named(brain, root, text):
    with pytest.raises(InvalidInput, match=r"CLAUDE\.md has .* line 2"):
        read_statements(brain, root, text)


def test_json_cursorrules(brain, root):
    text = f'{{\n"rules": [\n"{RULE}", // money\n],\n"style": {{\n"indent": 2, "tabs": false}}}}'
    statements = read_statements(brain, root, text, ".cursorrules")
    expected = [(3, RULE), (6, "style: indent: 2; tabs: false")]
    assert [(statement.line, statement.draft.text) for statement in statements] == expected


@pytest.mark.parametrize(
    "lines",
    [
        ("Always run the tests before committing.", "Never push directly to main."),
        ("コミットする前に必ずテストを実行すること。", "main に直接プッシュしてはいけません。"),
        ("커밋 전에 반드시 테스트를 실행하세요.", "main 브랜치에 직접 푸시하지 마세요."),
        ("提交前必须运行测试。", "不要直接推送到 main 分支。"),
        ("Vor dem Commit immer die Tests ausführen.", "Niemals direkt auf main pushen."),
        ("Toujours lancer les tests avant un commit.", "Ne jamais pousser sur main."),
        ("Ejecuta siempre las pruebas.", "Nunca hagas push a main."),
        ("Sempre execute os testes.", "Nunca faça push na main."),
        ("Всегда запускай тесты перед коммитом.", "Никогда не пушь в main."),
    ],
)
def test_kinds_do_not_depend_on_the_language(brain, root, lines):
    statements = read_statements(brain, root, "\n\n".join(lines))
    assert [statement.draft.kind for statement in statements] == ["preference", "rule"]
