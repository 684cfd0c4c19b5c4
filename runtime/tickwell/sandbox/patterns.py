"""Regular expressions, by RE2: the Python behind re@v1. Runs only in a worker.

The binding's own iteration repeats some empty matches, and its templates garble text that is not ASCII. So it only
finds matches here, and the rest is built on those.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from typing import Any

import re2

from tickwell import limits

_CACHED_MAX = 4  # The cache outlives a run, and counts against the next one's memory.
_FLAGS = {2: "i", 8: "m", 16: "s"}
_TEMPLATE = re.compile(r"\\(?:([1-9][0-9]?)|g<(\w+)>|(.?))", re.S)
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t", "\\": "\\"}


def check(pattern: str, flags: int) -> None:
    _compile(pattern, flags)


def first(how: str, pattern: str, text: str, flags: int) -> object:
    compiled = _compile(pattern, flags)
    found = {"search": compiled.search, "match": compiled.match, "fullmatch": compiled.fullmatch}[how](text)
    return found and _match_data(found)


def every(pattern: str, text: str, count: int, flags: int) -> tuple[list[object], list[str]]:
    """Returns the matches, and the text before, between and after them."""
    matches, between, end = [], [], 0
    for found in _matches(pattern, text, count, flags):
        matches.append(_match_data(found))
        between.append(text[end : found.start()])
        end = found.end()
    return matches, [*between, text[end:]]


def findall(pattern: str, text: str, flags: int) -> list[object]:
    groups = (found.groups("") or (found[0],) for found in _matches(pattern, text, 0, flags))
    return [each[0] if len(each) == 1 else each for each in groups]


def split(pattern: str, text: str, maxsplit: int, flags: int) -> list[str | None]:
    pieces: list[str | None] = []
    end = 0
    for found in _matches(pattern, text, maxsplit, flags):
        pieces += [text[end : found.start()], *found.groups()]
        end = found.end()
    return [*pieces, text[end:]]


def sub(pattern: str, repl: str, text: str, count: int, flags: int) -> str:
    template, pieces, end = list(_template(repl, _compile(pattern, flags))), [], 0
    for found in _matches(pattern, text, count, flags):
        pieces.append(text[end : found.start()])
        pieces += [part if isinstance(part, str) else found[part] or "" for part in template]
        end = found.end()
    return "".join([*pieces, text[end:]])


def escape(text: str) -> str:
    return str(re2.escape(text))


@lru_cache(_CACHED_MAX)
def _compile(pattern: str, flags: int) -> Any:
    if flags & ~sum(_FLAGS):
        raise ValueError("flags are re.I, re.M and re.S, joined by |")
    letters = "".join(letter for bit, letter in _FLAGS.items() if flags & bit)
    options = re2.Options()
    options.max_mem, options.log_errors = limits.pattern_bytes_max, False
    try:
        return re2.compile(f"(?{letters}){pattern}" if letters else pattern, options)
    except re2.error as error:
        cause = error.args[0].decode(errors="replace")[:200]
        if re.search(r"\(\?<?[=!]|\(\?P=|\\[1-9]", pattern):
            cause += ". RE2 has no lookaround or backreferences; capture a group and test it instead"
        elif "too large" in cause:
            cause += f". It may take {limits.pattern_bytes_max >> 20} MiB; repeat less, or split it"
        raise ValueError(f"the pattern is not valid: {cause}") from None
    finally:
        re2.purge()  # The binding's own cache would keep 128 patterns.


def _matches(pattern: str, text: str, count: int, flags: int) -> Iterator[Any]:
    def distinct() -> Iterator[Any]:
        last = None
        for found in _compile(pattern, flags).finditer(text):
            if found.span() != last:
                yield found
            last = found.span()

    return islice(distinct(), max(count, 0) if count else None)


def _match_data(found: Any) -> object:
    groups = range(found.re.groups + 1)
    names = dict(sorted(found.re.groupindex.items(), key=lambda named: named[1]))
    return [found[group] for group in groups], [found.span(group) for group in groups], names


def _template(repl: str, compiled: Any) -> Iterator[str | int]:
    """Parses a replacement into literal text and the numbers of groups."""
    end = 0
    for escaped in _TEMPLATE.finditer(repl):
        yield repl[end : escaped.start()]
        end = escaped.end()
        if name := escaped[1] or escaped[2]:
            group = int(name) if name.isdecimal() else compiled.groupindex.get(name)
            if group is None or group > compiled.groups:
                raise ValueError(f"the replacement names the group {name}, which the pattern does not have")
            yield group
        elif escaped[3].isalnum() and escaped[3] not in _ESCAPES:
            raise ValueError(rf"the replacement holds {escaped[0]}; write \1, \g<name>, or \\ for a backslash")
        else:
            yield _ESCAPES.get(escaped[3], escaped[0])
    yield repl[end:]
