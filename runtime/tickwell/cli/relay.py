"""The options that name a relay, which `serve`, `join` and `service install` share."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from tickwell.cli import options, output, parsing
from tickwell_spaces.errors import BadInput

if TYPE_CHECKING:
    from tickwell_spaces.sync.relay.server import RelaySettings

relay_options = options.together(
    click.option(
        "--relay",
        "relay_urls",
        multiple=True,
        metavar="URL",
        help="Also sync through this NATS server. Repeat it for a cluster.",
    ),
    click.option(
        "--relay-ca",
        type=parsing.PATH,
        metavar="FILE",
        envvar="TICKWELL_RELAY_CA",
        help="Who signs the relay's certificate.",
    ),
    click.option(
        "--relay-credentials",
        type=parsing.PATH,
        metavar="FILE",
        envvar="TICKWELL_RELAY_CREDENTIALS_FILE",
        help="Holds a token, USER:PASSWORD, an NKey seed or a .creds file. Default: $TICKWELL_RELAY_CREDENTIALS.",
    ),
)


def settings(urls: Sequence[str], ca: Path | None, credentials: Path | None) -> "RelaySettings | None":
    """Returns the relay's settings, or None if no URL was given."""
    if not urls:
        return None
    from tickwell_spaces.sync.relay.server import RelaySettings

    secret = _read_credentials(credentials) if credentials else os.environ.get("TICKWELL_RELAY_CREDENTIALS", "")
    if not (found := RelaySettings.read([*urls], ca and ca.expanduser().absolute(), secret)).urls:
        raise BadInput("relay.invalid", "--relay is empty. Give a URL, such as tls://relay.example.org:4222.")
    return found


def flags(urls: Sequence[str], ca: Path | None, credentials: Path | None) -> list[str]:
    """Returns the relay options as flags for another command. They name files, and hold no credentials."""
    if not urls:
        return []
    from tickwell_spaces.sync.relay.server import RelaySettings

    files = {"--relay-ca": ca, "--relay-credentials": credentials}
    named = [f"{flag}={path.expanduser().absolute()}" for flag, path in files.items() if path]
    return [*(f"--relay={url}" for url in RelaySettings.read([*urls]).urls), *named]


def service_flags(urls: Sequence[str], ca: Path | None, credentials: Path | None) -> list[str]:
    """Returns the flags for a service. Refuses credentials that are not in a file: its command line is public."""
    if (found := settings(urls, ca, credentials)) and found.credentials and not credentials:
        message = "A service keeps no credentials of its own. Put them in a file, and name it with --relay-credentials."
        raise BadInput("relay.invalid", message)
    return flags(urls, ca, credentials)


def format_status(status: dict[str, Any]) -> str:
    state = "connected" if status["connected"] else "not connected"
    lag = f"{output.counted(status['unsent'], 'record')} to send, {output.counted(status['unread'], 'message')} to read"
    return f"Relay {', '.join(status['urls'])}: {state}, {lag}. {status['problem'] or ''}".rstrip()


def _read_credentials(path: Path) -> str:
    try:
        if text := path.expanduser().read_text(encoding="utf-8-sig").strip():
            return text
    except (OSError, UnicodeError):
        pass
    # The value is not repeated, in case it is the credentials themselves.
    raise BadInput("relay.invalid", "--relay-credentials names no readable file of UTF-8 text. Check the path.")
