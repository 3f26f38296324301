"""Each table of brain.db has one owning package, which the kernel calls."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from ultron.base.errors import Unavailable
from ultron.kernel import backups
from ultron.kernel import tables as kernel_tables
from ultron.kernel.context import Context


def test_every_table_has_exactly_one_owner(brain):
    rows = brain.store.query(
        "SELECT name FROM pragma_table_list"
        " WHERE type IN ('table', 'virtual') AND name NOT GLOB 'sqlite_*'"
    )
    declared = [table for owner in brain.list_table_owners() for table in owner.tables]
    assert sorted(declared) == sorted(name for (name,) in rows)


def test_the_kernel_has_no_sql_for_another_owners_table(brain):
    declared = {table for owner in brain.list_table_owners() for table in owner.tables}
    names = "|".join(declared - set(kernel_tables.OWNER.tables))
    pattern = re.compile(rf"\b(?:FROM|JOIN|INTO|UPDATE) (?:main\.)?(?:{names})\b")
    matches = [
        (path.name, match)
        for path in Path(kernel_tables.__file__).parent.rglob("*.py")
        if "migrations" not in path.parts
        for match in pattern.findall(path.read_text(encoding="utf-8"))
    ]
    assert matches == []


def test_a_context_without_table_owners_refuses_to_back_up_or_forget(brain):
    memory = brain.remember("Use tabs")
    with Context(brain.home) as context:
        with pytest.raises(Unavailable, match="table owners"):
            backups.create_backup(context)
        with pytest.raises(Unavailable, match="eraser"):
            context.memories.forget(memory.id)


def test_opening_a_brain_does_not_import_the_table_owners(home):
    script = "import sys, ultron; ultron.open().inbox(); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert [name for name in modules if name.endswith(".tables")] == []
