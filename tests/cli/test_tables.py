import sys

import click
import pytest
from rich.cells import cell_len

from ultron.cli.support import print_table

WHOLE = ["88746c2a-f81a-4b1c-8f56-c7784d5eee93", "UserPromptSubmit", "2027-01-04 17:16"]
PROSE = "The refund e-mail shows the wrong total when a voucher was used 退款邮件的金额不对"


@pytest.fixture
def printed(capsys, monkeypatch):
    def at(width):
        monkeypatch.setenv("COLUMNS", str(width))
        monkeypatch.setenv("TERM", "xterm")
        monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
        print_table(["id", "event", "last active", "unused", "about"], [[*WHOLE, None, PROSE]])
        return click.unstyle(capsys.readouterr().out)

    return at


@pytest.mark.parametrize("width", [40, 80, 94, 100, 300])
def test_ids_names_and_dates_are_never_broken(printed, width):
    shown = printed(width)
    assert all(part in shown for part in [*WHOLE, *PROSE.split()])
    assert "unused" not in shown


def test_prose_wraps_to_fit_and_rows_become_blocks_when_that_is_not_enough(printed):
    lines = printed(100).splitlines()
    assert lines[0].split() == ["id", "event", "last", "active", "about"]
    assert max(map(cell_len, lines)) == 100
    assert printed(80).splitlines()[1].split() == ["event", "UserPromptSubmit"]
