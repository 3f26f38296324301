"""Regular expressions that cost nothing at import, for modules that every hook or command loads."""

import re
from typing import Any, cast


class _LazyPattern:
    def __init__(self, source: str, flags: int) -> None:
        self.pattern, self._flags = source, flags

    def __getattr__(self, name: str) -> Any:
        value = getattr(re.compile(self.pattern, self._flags), name)
        setattr(self, name, value)  # later lookups bypass `__getattr__`
        return value


def compile_lazily(source: str, flags: int = 0) -> re.Pattern[str]:
    """Compile on the first method call. The result is no valid argument of `re`'s functions."""
    return cast("re.Pattern[str]", _LazyPattern(source, flags))
