"""Install ULTRON into the clients, uninstall it, and report its status."""

from collections.abc import Collection
from dataclasses import dataclass

from ultron.assistants import validation
from ultron.assistants.installer import Plan
from ultron.assistants.packaging import iter_installed_plugins
from ultron.base.errors import InvalidInput
from ultron.base.files import get_data_path
from ultron.base.home import Home
from ultron.base.settings import Settings
from ultron.clients.registry import CLIENTS, DEFAULT_CLIENT, get_client
from ultron.kernel.context import Context

PARTS = {
    "core": "Hooks, the MCP server, the history, the distill-lessons skill, and ask-first rules",
    "skills": "Skills for working with memory",
    "agents": "The agents that the built-in workflows name (Claude Code only)",
    "tones": "The sample tones, as a personality.json to edit",
}


@dataclass(frozen=True)
class Step:
    action: str
    what: str
    path: str
    note: str


@dataclass(frozen=True)
class InstallStatus:
    client: str
    assistant: str
    state: str
    notes: list[str]


def plan_install(
    home: Home,
    parts: Collection[str] = ("core",),
    clients: Collection[str] = (DEFAULT_CLIENT.name,),
) -> Plan:
    """Return the changes that install `parts` for `clients`. Only `Plan.apply` writes."""
    if not parts or not clients or not set(parts) <= PARTS.keys():
        raise InvalidInput(f"Choose an assistant, and one or more of {', '.join(PARTS)}")
    plan = Plan(home)
    for client in map(get_client, dict.fromkeys(clients)):
        with plan.isolate_client(client):
            if "core" in parts:
                plan.add_core(client)
            if "core" in parts or "skills" in parts:
                plan.add_skills(client, include_optional="skills" in parts)
            if "agents" in parts and client.has_library:
                plan.add_agents(client)
    _raise_if_all_skipped(plan, clients)
    if "core" in parts:
        plan.enable_history()
    if "tones" in parts:
        from ultron.detectors.tones import get_personality_path

        path = get_personality_path(home)
        plan.add_file("Tones", path, get_data_path(f"rules/{path.name}").read_bytes())
    return plan


def plan_uninstall(home: Home, clients: Collection[str] = ()) -> Plan:
    """Return the changes that uninstall from `clients` (default: all). Memories are kept."""
    plan = Plan(home)
    plan.remove([get_client(name) for name in dict.fromkeys(clients or CLIENTS)])
    _raise_if_all_skipped(plan, clients or CLIENTS)
    plan.disable_history()
    return plan


def _raise_if_all_skipped(plan: Plan, clients: Collection[str]) -> None:
    if plan.skipped.keys() == set(clients):
        raise next(iter(plan.skipped.values()))


def describe_skipped(plan: Plan) -> list[str]:
    return [f"{CLIENTS[name].label} was skipped: {error}" for name, error in plan.skipped.items()]


def list_steps(plan: Plan) -> list[Step]:
    return [Step(c.action, c.description, str(c.path), c.keep_reason) for c in plan.changes]


def list_next_steps(clients: Collection[str]) -> list[str]:
    return [f"{c.label}: {c.next_step}." for c in CLIENTS.values() if c.name in clients]


def build_download_notice(home: Home) -> str | None:
    """Describe the model that the hooks will download, or return None if there is none."""
    from ultron.recall.embedding.models import is_cached
    from ultron.recall.embedding.profiles import resolve_profile

    profile = resolve_profile(Settings(home)["recall.profile"])
    if profile is None or is_cached(profile.model):
        return None
    size = f"{profile.megabytes} MB, " if profile.megabytes else ""
    return (
        f"The first conversation downloads {profile.model} ({size}once) in the background, and"
        " recall uses keywords until then. `ultron daemon start` does it now."
    )


def list_statuses(home: Home) -> list[InstallStatus]:
    return [
        InstallStatus(
            result.client.name,
            result.client.label,
            "broken"
            if result.faults or result.plugin_faults
            else "installed"
            if result.installed
            else "not installed",
            result.faults + result.plugin_faults + result.notes,
        )
        for result in validation.validate_clients(home)
    ]


def list_faults(context: Context) -> list[str]:
    """Describe each installed entry that cannot run. A client without any has no fault."""
    messages = []
    for result in validation.validate_clients(context.home):
        remedy = f"Run `ultron install --client {result.client.name}`"
        faults = [f"{fault}. {remedy}" for fault in result.faults] + result.plugin_faults
        messages += [f"{result.client.label}: {fault}." for fault in faults]
    return messages


def describe_plugins(home: Home, clients: Collection[str] = ()) -> list[str]:
    """Describe each enabled plugin of `clients`, which `install` and `uninstall` do not change."""
    return [
        f"{plugin_format.client.label} has ULTRON's {plugin_format.noun}, which works with or"
        " without `ultron install`; no hook runs twice. To remove it, run"
        f" {' and '.join(f'`{command}`' for command in plugin_format.remove_commands)}."
        for plugin_format, plugin in iter_installed_plugins(home, clients)
        if plugin.enabled
    ]
