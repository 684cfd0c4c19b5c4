"""Reads text and secrets from a file, standard input or a prompt."""

import sys
from pathlib import Path
from typing import IO

import click

from tickwell import limits
from tickwell_spaces.errors import BadInput, TooLarge


def read_text(file: str, bytes_max: int, if_too_large: str) -> str:
    """Returns the text of a file, or of standard input for `-`. Drops a byte order mark, and turns CRLF into LF."""
    with open_input(file) as stream:
        return decode_text(file, stream.read(bytes_max + 1), bytes_max, if_too_large)


def open_input(file: str) -> IO[bytes]:
    return sys.stdin.buffer if file == "-" else Path(file).open("rb")


def decode_text(file: str, data: bytes, bytes_max: int, if_too_large: str) -> str:
    name = "Standard input" if file == "-" else file
    if len(data) > bytes_max:
        raise TooLarge("text.too_large", f"{name} is over {bytes_max:,} bytes. {if_too_large}")
    try:
        return data.decode("utf-8-sig").replace("\r\n", "\n")
    except UnicodeDecodeError:
        raise BadInput("text.invalid", f"{name} is not UTF-8 text. Convert it to UTF-8.") from None


def read_source(file: str) -> str:
    return read_text(file, limits.source_bytes_max, "Split it into libraries.")


def read_secret(prompt: str, if_none: str) -> str:
    """Returns a secret from a hidden prompt, or from standard input if that is not a terminal."""
    if sys.stdin.isatty():
        return str(click.prompt(prompt, hide_input=True, err=True))
    piped = sys.stdin.buffer.read(2 * max(limits.secret_chars_max, limits.http_url_chars_max)).decode(
        "utf-8-sig", errors="replace"
    )
    if not (secret := piped.rstrip("\r\n")):
        raise BadInput("request.invalid", if_none)
    return secret
