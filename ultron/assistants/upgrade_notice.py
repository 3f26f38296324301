"""The line that tells the user, once for each client, that its hooks are outdated."""

import json

from ultron.clients.hook_event import TRIAL_PREFIX, HookEvent
from ultron.clients.registry import CLIENTS
from ultron.kernel.context import Context


def build_upgrade_notice(context: Context, event: HookEvent) -> str:
    """Return the notice, or "" if the client's hooks are current or were checked before."""
    if not _is_check_due(context, event):
        return ""
    # Imported here, since these modules are too slow to load at every session start.
    from ultron.assistants.disabled_store import DisabledStore
    from ultron.assistants.registration import Registration
    from ultron.clients.plugin_format import PLUGIN_NAME

    client = CLIENTS[event.client]
    registration = Registration(context.home, client)
    items = registration.list_ultron_hooks(registration.hook_location.open_config())
    disabled_items = DisabledStore(context.home, registration.hook_location).items
    remedy = "install"
    if not items:
        remedy = "package"
        for location in client.iter_hook_locations(context.home, None):
            if location.plugin == PLUGIN_NAME:
                items += registration.list_ultron_hooks(location.open_config())
    installed = [(item["event"], item["group"].get("matcher")) for item in items + disabled_items]
    if not items or all(entry in installed for entry in client.events.items()):
        return ""
    return (
        f"the hooks in {client.label} are outdated, so triggers and block rules may not apply."
        f" Run `ultron {remedy} --client {client.name}`."
    )


def record_upgrade_check(context: Context, event: HookEvent) -> None:
    """Skip the check until a version changes the client's events or matchers."""
    is_trial = (event.conversation or "").startswith(TRIAL_PREFIX)
    if not is_trial and _is_check_due(context, event):
        context.store.set_meta(*_build_meta_entry(event.client))


def _is_check_due(context: Context, event: HookEvent) -> bool:
    home = context.home
    if event.client not in CLIENTS or not (home.receipt.exists() or home.hook_claims.exists()):
        return False
    key, value = _build_meta_entry(event.client)
    return context.store.get_meta(key) != value


def _build_meta_entry(client_name: str) -> tuple[str, str]:
    return f"checked_hooks:{client_name}", json.dumps(dict(CLIENTS[client_name].events))
