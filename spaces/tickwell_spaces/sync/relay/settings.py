"""Where the relay is, and how to get in. Credentials appear in no message, log or repr."""

import re
import ssl
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote, urlsplit

from tickwell_spaces.errors import BadInput
from tickwell_spaces.sync.addresses import Address

_PORT = 4222


@dataclass(frozen=True)
class RelaySettings:
    urls: tuple[str, ...]
    """The servers of one cluster, without credentials."""
    ca_file: Path | None = None
    credentials: str = field(default="", repr=False)
    """A token, USER:PASSWORD, an NKey seed, or the text of a .creds file."""

    @classmethod
    def read(cls, given: Iterable[str], ca_file: Path | None = None, credentials: str = "") -> "RelaySettings":
        """Each text is a URL, or several with commas between them."""
        found = [_url(text) for texts in given for text in re.split(r"[,\s]+", texts) if text]
        logins = {login for _, login in found} | {credentials.replace("\r\n", "\n").strip()}
        if len(logins := logins - {""}) > 1:
            raise BadInput("relay.invalid", "The relay is given different credentials. Give them once.")
        settings = cls(tuple(dict.fromkeys(url for url, _ in found)), ca_file, "".join(logins))
        settings.tls()
        return settings

    def tls(self) -> ssl.SSLContext | None:
        """A CA, or any tls:// URL, requires TLS of every server."""
        if not self.ca_file and not any(url.startswith("tls:") for url in self.urls):
            return None
        try:
            return ssl.create_default_context(cafile=self.ca_file)
        except OSError:
            raise BadInput("relay.invalid", f"{self.ca_file} is not a readable file of PEM certificates.") from None


def _url(text: str) -> tuple[str, str]:
    """The URL, and the credentials that were in it. A bad one is not quoted, since it may hold some."""
    try:
        parts = urlsplit(text if "://" in text else f"nats://{text}")
        login, _, place = parts.netloc.rpartition("@")
        address = Address.read(place if parts.port is not None else f"{place}:{_PORT}")
        if parts.scheme in ("nats", "tls") and address.port and not (parts.path[1:] or parts.query or parts.fragment):
            return f"{parts.scheme}://{address}", unquote(login)
    except (ValueError, BadInput):
        pass
    message = "A relay's URL is nats://HOST:PORT or tls://HOST:PORT. In a password there, write / ? # and , as %XX."
    raise BadInput("relay.invalid", message)
