"""Compiles patterns from outside with RE2. It takes linear time, so no pattern can stall a device.

The library loads on first use, since a device that has no pattern is 3 MB smaller without it.
"""

from collections.abc import Iterable
from typing import Any


class BadPattern(ValueError):
    """RE2 refused a pattern. The text is its reason."""


def compiled(pattern: str | bytes, latin1: bool = False, **options: object) -> Any:
    """Compiles a pattern, or raises BadPattern. `options` are RE2's own."""
    import re2

    encoding = re2.Options.Encoding.LATIN1 if latin1 else re2.Options.Encoding.UTF8
    try:
        return re2.compile(pattern, _options(options | {"encoding": encoding}))
    except re2.error as error:
        raise BadPattern(error.args[0].decode(errors="replace")[:100]) from None


def compiled_set(patterns: Iterable[str], **options: object) -> Any:
    """Compiles patterns to be searched for together. Returns None if they do not fit in RE2's memory."""
    import re2

    together = re2.Set.SearchSet(_options(options))
    try:
        for pattern in patterns:
            together.Add(pattern)
        together.Compile()
    except re2.error:
        return None
    return together


def _options(given: dict[str, object]) -> Any:
    import re2

    options = re2.Options()
    for name, value in (given | {"log_errors": False}).items():  # Its log would quote the pattern.
        setattr(options, name, value)
    return options
