"""Caches arrays that are derived from a model in its directory."""

import os
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray


def load_cached_array(directory: Path, key: str, build: Callable[[], NDArray[Any]]) -> NDArray[Any]:
    """Return the array stored under `key`. If it is missing or truncated, `build` replaces it."""
    path = directory / f"{key}.npy"
    with suppress(OSError, ValueError, EOFError):
        return np.asarray(np.load(path))
    array = build()
    staging_path = directory / f"{key}.{os.getpid()}.{threading.get_ident()}.npy"
    with suppress(OSError):  # the model cache may be read-only
        np.save(staging_path, array)
        staging_path.replace(path)
    return array
