"""Finds the instruction files in the context of a hook event, so that no memory repeats them."""

import re
from pathlib import Path
from weakref import WeakKeyDictionary

from ultron.base.home import Home
from ultron.clients.hook_event import HookEvent
from ultron.clients.instructions import InstructionReader, InstructionRequest, resolve_path
from ultron.clients.interface import Client
from ultron.clients.records import ToolCall
from ultron.clients.registry import resolve_client
from ultron.clients.tools import describe_call
from ultron.kernel.context import Context
from ultron.kernel.store import Store
from ultron.recall.loaded_files import LoadedFiles

_MAX_CONVERSATIONS = 256
_MAX_CACHE_ENTRIES = 256
_CAT_COMMAND = re.compile(r"cat((?: +\w[\w./-]*| +[./][\w./-]+)+) *")
_readers: dict[tuple[str, Path, InstructionRequest], InstructionReader] = {}
_start_texts: WeakKeyDictionary[Store, dict[str, dict[str, str]]] = WeakKeyDictionary()


def list_launch_files(context: Context, event: HookEvent, *, is_subagent: bool) -> LoadedFiles:
    """Return the files that the client loads when a context starts.

    A client does not reload an edited file, so the version at the start is kept in this process.
    """
    if not event.directory:
        return {}
    request = InstructionRequest(event.directory, event.agent_type if is_subagent else None)
    texts = load_instructions(resolve_client(event.client), context.home, request)
    conversations = _start_texts.setdefault(context.store, {})
    if event.name == "SessionStart" and event.conversation and not is_subagent:
        if len(conversations) >= _MAX_CONVERSATIONS:
            conversations.pop(next(iter(conversations)), None)
        conversations[event.conversation] = texts
    initial = conversations.get(event.conversation or "", texts)
    return {path: tuple({text, initial.get(path, "")}) for path, text in texts.items()}


def list_call_files(context: Context, event: HookEvent, *, is_subagent: bool) -> LoadedFiles:
    """Return the files that the client adds to the result of the tool call of `event`."""
    client = resolve_client(event.client)
    action = describe_call(ToolCall(0, "", "", event.tool_name, event.tool_input))
    names = action.paths
    if client.loads_files_for_cat and (match := _CAT_COMMAND.fullmatch(action.text)):
        names = tuple(match[1].split())
    if not (event.directory and names) or event.tool_failed or "\0" in "".join(names):
        return {}
    paths = tuple(Path(event.working_directory or event.directory, name) for name in names)
    request = InstructionRequest(event.directory, event.agent_type if is_subagent else None)
    launch_texts = load_instructions(client, context.home, request)
    texts = load_instructions(client, context.home, request._replace(accessed_paths=paths))
    return {path: (text,) for path, text in texts.items() if path not in launch_texts}


def load_instructions(client: Client, home: Home, request: InstructionRequest) -> dict[str, str]:
    """Return the text that `client` loads, by path. A cache hit costs one `stat` for each path."""
    key = (client.name, home.root, request)
    reader = _readers.get(key)
    if reader is None or not reader.is_current():
        reader = InstructionReader()
        directory = resolve_path(request.directory)
        paths = (resolve_path(path) for path in request.accessed_paths)
        inner_paths = tuple(path for path in paths if path.is_relative_to(directory))
        client.read_instructions(
            home, InstructionRequest(directory, request.agent_type, inner_paths), reader
        )
        if len(_readers) >= _MAX_CACHE_ENTRIES:
            _readers.clear()
        _readers[key] = reader
    return reader.texts
