import json

import pytest

from ultron.assistants import installation
from ultron.assistants.installer import CORE_SKILL, list_skill_files
from ultron.clients.editor import compute_digest
from ultron.clients.registry import CLIENTS


def install(brain, client, parts=("core",)):
    plan = installation.plan_install(brain.home, parts, [client])
    plan.apply()
    return {step.what.partition(": skill ")[2]: step for step in installation.list_steps(plan)}


def find_skill_files(brain, client, name=CORE_SKILL):
    files = list_skill_files(brain.home, CLIENTS[client]).items()
    return next((source, target) for source, target in files if source.parent.name == name)


@pytest.mark.parametrize("client", CLIENTS)
def test_the_core_adds_one_skill_and_uninstall_removes_it(brain, client):
    source, target = find_skill_files(brain, client)
    assert install(brain, client)[CORE_SKILL].action == "create"
    assert target.read_bytes() == source.read_bytes()
    assert list(target.parents[1].iterdir()) == [target.parent]
    installation.plan_uninstall(brain.home).apply()
    assert not target.parents[1].exists()


@pytest.mark.parametrize("name", [CORE_SKILL, "wrap-up"])
def test_an_upgrade_refreshes_an_unmodified_skill(brain, name):
    source, target = find_skill_files(brain, "codex", name)
    install(brain, "codex", ["core", "skills"])
    target.write_bytes(b"an earlier version")
    receipt = json.loads(brain.home.receipt.read_text())
    receipt["files"][str(target)]["digest"] = compute_digest(target.read_bytes())
    brain.home.receipt.write_text(json.dumps(receipt))
    assert "its skills are outdated" in installation.list_faults(brain)[0]
    assert install(brain, "codex")[name].action == "update"
    assert target.read_bytes() == source.read_bytes() and not installation.list_faults(brain)


@pytest.mark.parametrize("was_installed", [True, False])
@pytest.mark.parametrize("client", CLIENTS)
def test_an_edited_or_foreign_skill_is_kept(brain, client, was_installed):
    _, target = find_skill_files(brain, client)
    if was_installed:
        install(brain, client)
    target.parent.mkdir(parents=True, exist_ok=True)
    target.write_text("My own steps.")
    assert install(brain, client)[CORE_SKILL].action == "keep"
    assert not installation.list_faults(brain)
    installation.plan_uninstall(brain.home).apply()
    assert target.read_text() == "My own steps."
