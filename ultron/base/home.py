"""Paths of ULTRON's and the assistants' files."""

import os
from pathlib import Path

from ultron.base.errors import Unavailable

_USER_CREATED_NAMES = {"config.toml", "personality.json", "router", "rules", ".env", "brain.db"}


class Home:
    """The directory that holds one brain's database and derived data."""

    def __init__(self, root: os.PathLike[str] | str | None = None) -> None:
        self.root = (
            Path(root or os.environ.get("ULTRON_HOME") or "~/.ultron").expanduser().resolve()
        )
        self.database = self.root / "brain.db"
        self.history = self.root / "history.db"
        self.config = self.root / "config.toml"
        self.index = self.root / "index"
        self.run = self.root / "run"
        self.startup_marker = self.run / "starting"  # exists while a daemon is starting
        self.backups = self.root / "backups"
        self.erasures = self.root / "erasures"  # exists only while an erasure is unfinished
        self.receipt = self.root / "installed.json"
        self.plugins = self.root / "plugins"
        self.hook_claims = self.root / "hook-claims"  # see hook_claims.py
        self.notes = self.root / "notes"
        self.demo_marker = self.root / "DEMO"

    def __repr__(self) -> str:
        return f"Home({str(self.root)!r})"

    def create(self) -> None:
        """Create `root` with owner-only permissions."""
        try:
            self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
            mode = self.root.stat().st_mode
            # A directory with unrelated files keeps its mode; ULTRON's files are owner-only.
            if mode & 0o077 and _USER_CREATED_NAMES.issuperset(os.listdir(self.root)):
                self.root.chmod(mode & 0o700)
        except OSError as error:
            raise Unavailable(f"Cannot use {self.root} as the home: {error.strerror}") from error

    @property
    def is_demo(self) -> bool:
        return self.demo_marker.exists()


def get_model_cache_directory() -> Path:
    """Return the directory of converted models, shared by all of a user's homes."""
    if cache := os.environ.get("XDG_CACHE_HOME"):
        return Path(cache) / "ultron" / "models"
    from platformdirs import user_cache_path

    return user_cache_path("ultron", appauthor=False) / "models"
