"""Reads a passphrase from a variable, a file that a variable names, or the terminal. It is never an argument."""

import getpass
import os
import sys
import unicodedata
from pathlib import Path

from tickwell_spaces.errors import BadInput

_CURRENT, _NEW = "TICKWELL_PASSPHRASE", "TICKWELL_NEW_PASSPHRASE"


def current() -> bytes:
    return _from_environment(_CURRENT) or _from_terminal(
        "Passphrase: ", "The device key is under a passphrase", _CURRENT
    )


def new(replacing: bool) -> bytes:
    """Returns the new passphrase. While it is `replacing` another, the usual variables hold the old one."""
    if given := _from_environment(_NEW) or (None if replacing else _from_environment(_CURRENT)):
        return given
    cause, variable = "A new passphrase is needed", _NEW if replacing else _CURRENT
    if (typed := _from_terminal("New passphrase: ", cause, variable)) != _from_terminal(
        "The same again: ", cause, variable
    ):
        raise BadInput("passphrase.mismatch", "The two passphrases differ. Nothing was changed.")
    return typed


def _from_environment(variable: str) -> bytes | None:
    if text := os.environ.get(variable):
        return _normalize(text, f"${variable}")
    if not (file := os.environ.get(f"{variable}_FILE")):
        return None
    try:
        data = Path(file).expanduser().read_bytes()
    except OSError as error:
        message = f"${variable}_FILE names {file}, which cannot be read: {error.strerror}."
        raise BadInput("passphrase.missing", message) from None
    return _normalize(data.decode("utf-8-sig", "surrogateescape").rstrip("\r\n"), file)


def _from_terminal(prompt: str, cause: str, variable: str) -> bytes:
    if not (sys.stdin and sys.stdin.isatty()):
        message = f"{cause}, and there is no terminal to ask on. Set ${variable} or ${variable}_FILE."
        raise BadInput("passphrase.missing", message)
    try:
        typed = getpass.getpass(prompt)
    except EOFError:
        typed = ""
    return _normalize(typed, "The passphrase")


def _normalize(text: str, source: str) -> bytes:
    """Returns a passphrase as normalized UTF-8, since keyboards and systems spell an accented letter differently."""
    if not text:
        raise BadInput("passphrase.empty", f"{source} is empty. Nothing was changed.")
    return unicodedata.normalize("NFKC", text).encode("utf-8", "surrogateescape")
