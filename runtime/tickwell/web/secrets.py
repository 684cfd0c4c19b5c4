"""Secrets, and the hosts that each may be sent to.

They are records of the account, which sync and which no query or export can name. A value and its hosts are one field,
so that edits on two devices cannot merge into one's value with the other's hosts.
"""

import re
from typing import Annotated

from pydantic import AfterValidator, Field

from tickwell import limits
from tickwell.records.authority import denied
from tickwell.web import headers
from tickwell.web.reach import LOCALHOST
from tickwell.web.urls import Site, Url, address_of, site_for
from tickwell_spaces.errors import NotFound, TooLarge
from tickwell_spaces.models import Model
from tickwell_spaces.record import ACCOUNT, HIDDEN, Dataset
from tickwell_spaces.snapshot import Snapshot
from tickwell_spaces.transaction import Transaction

_SECRETS, _FIELD = Dataset(ACCOUNT, "", "secrets"), f"{HIDDEN}secret"
_NAME = re.compile(r"\w[\w.-]{0,63}", re.ASCII)


def _name(text: str) -> str:
    if not _NAME.fullmatch(text):
        raise ValueError("a secret's name is up to 64 letters, digits, dots, dashes and underscores")
    return text.lower()  # As grants are.


def _host(text: str) -> str:
    if not (site := Site.read(text)):
        raise ValueError("write HOST or HOST:PORT, such as api.example.com, with no scheme, path or *")
    return str(site)


def _value(text: str) -> str:
    if text != text.strip():
        raise ValueError("may not start or end with a space")
    return headers.value(text)


Name = Annotated[str, AfterValidator(_name)]


class Secret(Model):
    value: Annotated[str, Field(min_length=1, max_length=limits.secret_chars_max, repr=False), AfterValidator(_value)]
    hosts: Annotated[list[Annotated[str, AfterValidator(_host)]], Field(min_length=1, max_length=20)]
    header: Annotated[str, AfterValidator(headers.name)] = "authorization"
    prefix: Annotated[str, Field(max_length=100), AfterValidator(headers.value)] | None = None
    """By default, "Bearer " for Authorization and nothing for another header."""

    @property
    def lead(self) -> str:
        return "Bearer " * (self.header == "authorization") if self.prefix is None else self.prefix.lstrip()

    def sites(self, url: Url) -> list[Site]:
        """Its bindings that cover this URL."""
        return [site for site in map(Site.read, self.hosts) if site and site.covers(url.host, url.port)]


def header_for(known: dict[str, Secret], name: str, url: Url) -> dict[str, str]:
    """The header that carries this secret, if it may go to this URL."""
    if not (secret := known.get(name)):
        raise NotFound("secret.not_found", f"There is no secret {name}. Add it with `tickwell secret set {name}`.")
    if not (sites := secret.sites(url)):
        site = site_for(url.host, url.port)
        raise denied(f"The secret {name} is not bound to {site}. To allow that, set it again with --host {site}.")
    address = address_of(url.host)
    is_loopback = address.is_loopback if address else url.host == LOCALHOST
    if url.scheme == "http" and not is_loopback and all(site.port in (None, 443) for site in sites):
        raise denied(f"The secret {name} would travel unencrypted. Use https, or bind it to a plain HTTP port.")
    return {secret.header: secret.lead + secret.value}


def load(snapshot: Snapshot) -> dict[str, Secret]:
    return snapshot.of_account(_load)


def put(tx: Transaction, name: str, secret: Secret) -> None:
    if len(load(tx).keys() - {name}) >= limits.secrets_max:
        raise TooLarge("secret.too_many", f"There are {limits.secrets_max:,} secrets already. Remove one first.")
    tx.set(_SECRETS, name, {_FIELD: secret.model_dump()})


def remove(tx: Transaction, name: str) -> None:
    if name not in load(tx):
        raise NotFound("secret.not_found", f"There is no secret {name}. See `tickwell secret list`.")
    tx.set(_SECRETS, name, {_FIELD: None})  # A tombstone would burn the name.


def _load(snapshot: Snapshot) -> dict[str, Secret]:
    return {record.id: Secret.parse(kept) for record in snapshot.scan(_SECRETS) if (kept := record.fields.get(_FIELD))}
