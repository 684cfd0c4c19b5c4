"""The options that name a relay, which `serve`, `join` and `service install` share."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tickwell_spaces.errors import BadInput

if TYPE_CHECKING:
    from tickwell_spaces.sync.relay.settings import RelaySettings

Urls = Annotated[
    list[str] | None,
    typer.Option("--relay", metavar="URL", help="Also sync through this NATS server. Repeat it for a cluster."),
]
Ca = Annotated[
    Path | None,
    typer.Option("--relay-ca", metavar="FILE", envvar="TICKWELL_RELAY_CA", help="Who signs the relay's certificate."),
]
Credentials = Annotated[
    Path | None,
    typer.Option(
        "--relay-credentials",
        metavar="FILE",
        envvar="TICKWELL_RELAY_CREDENTIALS_FILE",
        help="Holds a token, USER:PASSWORD, an NKey seed or a .creds file. Default: $TICKWELL_RELAY_CREDENTIALS.",
    ),
]


def settings(urls: list[str] | None, ca: Path | None, credentials: Path | None) -> "RelaySettings | None":
    if not urls:
        return None
    from tickwell_spaces.sync.relay.settings import RelaySettings

    secret = _read(credentials) if credentials else os.environ.get("TICKWELL_RELAY_CREDENTIALS", "")
    if not (found := RelaySettings.read(urls, ca and ca.expanduser().absolute(), secret)).urls:
        raise BadInput("relay.invalid", "--relay is empty. Give a URL, such as tls://relay.example.org:4222.")
    return found


def service_flags(urls: list[str] | None, ca: Path | None, credentials: Path | None) -> list[str]:
    """Others can read a service's command line, so it names only files."""
    if not (found := settings(urls, ca, credentials)):
        return []
    if found.credentials and not credentials:
        message = "A service keeps no credentials of its own. Put them in a file, and name it with --relay-credentials."
        raise BadInput("relay.invalid", message)
    files = {"--relay-ca": found.ca_file, "--relay-credentials": credentials and credentials.expanduser().absolute()}
    return [*(f"--relay={url}" for url in found.urls), *(f"{flag}={path}" for flag, path in files.items() if path)]


def _read(path: Path) -> str:
    try:
        data = path.expanduser().read_bytes()
        if text := data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig").strip():
            return text
    except (OSError, UnicodeError):
        pass
    # The value is not repeated, in case it is the credentials themselves.
    raise BadInput("relay.invalid", "--relay-credentials names no readable file with text in it. Check the path.")
