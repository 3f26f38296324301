"""Lets a prompt wait for a daemon that is starting. It imports little, to start one early."""

import time
from collections.abc import Callable
from contextlib import suppress

from ultron.base.errors import UltronError
from ultron.base.home import Home
from ultron.base.settings import Settings
from ultron.clients.hook_event import HookEvent
from ultron.recall.embedding.models import is_cached
from ultron.recall.embedding.profiles import resolve_profile
from ultron.rpc import lifecycle

_POLL_SECONDS = 0.005


def has_cached_encoder(settings: Settings) -> bool:
    """Return whether `recall.profile` has an encoder that loads without a download."""
    with suppress(UltronError):
        profile = resolve_profile(settings["recall.profile"])
        return profile is not None and is_cached(profile.model)
    return False


def forward_prompt(root: str, request: bytes, send: Callable[[], None], deadline: float) -> None:
    """Start a daemon for a prompt, and retry `send` until the monotonic time `deadline`.

    `send` exits the process if it succeeds. If this returns, the caller responds from keywords.
    """
    home = Home(root)
    if HookEvent.parse(request).name != "UserPromptSubmit" or not home.database.exists():
        return
    if not has_cached_encoder(Settings(home)):
        return
    lifecycle.start_in_background(home)
    is_starting = True
    while is_starting and time.monotonic() < deadline:
        is_starting = lifecycle.is_starting(home)
        try:
            send()
        except TimeoutError:
            return
        except (OSError, ValueError):
            time.sleep(_POLL_SECONDS)
