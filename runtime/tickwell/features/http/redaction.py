"""Take echoes of secrets out of what a server sent: verbatim, in another case, or escaped as in JSON or a URL."""

from collections.abc import Iterable

from tickwell_spaces import regexes

_MARK = b"[redacted]"


class Redactor:
    def __init__(self, secrets: Iterable[str]) -> None:
        longest_first = sorted(set(secrets), key=len, reverse=True)  # One secret may be a part of another.
        spellings = ("".join(map(_spellings, text)).encode() for text in longest_first)
        self._patterns = [regexes.compiled(pattern, latin1=True, case_sensitive=False) for pattern in spellings]

    def raw(self, data: bytes) -> bytes:
        for pattern in self._patterns:
            data = pattern.sub(_MARK, data)
        return data

    def text(self, text: str) -> str:
        return self.raw(text.encode(errors="replace")).decode(errors="replace")


def _spellings(char: str) -> str:
    code = f"{ord(char):02x}"
    short = {'"': r'|\\"', "/": r"|\\/", "\\": r"|\\\\", "\t": r"|\\t", " ": r"|\+"}.get(char, "")
    return rf"(?:\\u00{code}|%{code}{short}|\x{code})"
