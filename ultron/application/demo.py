"""Build a separate home with sample data. The user's home and client files are untouched."""

import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path

import ultron
from ultron.base import progress
from ultron.base.errors import Conflict
from ultron.base.home import Home
from ultron.kernel.context import Context

_COMPLETION_MARKER = "This home holds sample data. Delete the folder to start the demo afresh.\n"


def prepare() -> Home:
    """Return the demo home, a sibling of the user's home. Builds it on first use."""
    from filelock import FileLock

    from ultron.rpc import lifecycle

    home = Home()
    if not home.is_demo:
        home = Home(home.root.with_name(f"{home.root.name}-demo"))
    home.create()
    lock = home.root / "demo.lock"
    with FileLock(lock, mode=0o600):
        if home.is_demo and home.demo_marker.read_text(encoding="utf-8") == _COMPLETION_MARKER:
            return home
        existing_paths = [path for path in home.root.iterdir() if path not in (lock, home.config)]
        if existing_paths and not home.is_demo:
            raise Conflict(f"{home.root} is in use and is not a demo home; move it first")
        lifecycle.stop(home)
        for path in existing_paths:  # from a build that was interrupted
            if path.is_dir():
                shutil.rmtree(path)
            elif path != home.demo_marker:
                path.unlink()
        return build(home.root)


def build(directory: Path) -> Home:
    """Seed the empty `directory`. An existing config.toml in it is respected."""
    from ultron.demo import assistants, console, conversations, lessons, memories, prompts, routing
    from ultron.demo.documents import seed_documents

    home = Home(directory)
    home.create()
    home.demo_marker.touch(mode=0o600)
    with ultron.open(home, embedded=True) as brain:
        steps: list[Callable[[Context], object]] = [
            memories.seed_memories,
            partial(prompts.seed_prompts, engine=brain.engine),
            assistants.seed_assistants,
            lessons.write_lesson_transcripts,
            conversations.seed_conversations,
            lambda _: brain.history.index(keywords_only=True),
            partial(lessons.seed_lessons, engine=brain.engine, history=brain.history),
            seed_documents,
            routing.seed_routing,
            console.seed_console,
        ]
        for index, seed in enumerate(steps):
            progress.report("Building the demo", index, len(steps))
            seed(brain)
    home.demo_marker.write_text(_COMPLETION_MARKER, encoding="utf-8")
    return home
