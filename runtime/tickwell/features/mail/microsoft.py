"""Signs in to Microsoft 365 through MSAL. Every call blocks. A sign-in is stored as the text of MSAL's token cache."""

import contextlib
import logging
from collections.abc import Callable, Iterator
from typing import Any

from tickwell import limits
from tickwell.features.mail.mailboxes import ssl_context
from tickwell_spaces.errors import Unavailable, excerpt

_SCOPES = ["https://outlook.office.com/IMAP.AccessAsUser.All"]


def authority(tenant: str) -> str:
    return tenant if "://" in tenant else f"https://login.microsoftonline.com/{tenant}"


def sign_in(client_id: str, authority: str, ca: str | None, show: Callable[[str], None]) -> str:
    """Shows the person where to enter a code, waits until they have, and returns the token cache."""
    with _application(client_id, authority, ca, None) as app:
        flow = _require(app.initiate_device_flow(_SCOPES), "user_code")
        show(f"Open {flow['verification_uri']} and enter the code {flow['user_code']}.")
        _require(app.acquire_token_by_device_flow(flow), "access_token")
        return str(app.token_cache.serialize())


def access_token(client_id: str, authority: str, ca: str | None, cache: str | None) -> tuple[str, str | None]:
    """Returns an access token, and the token cache if that has changed."""
    with _application(client_id, authority, ca, cache) as app:
        found = app.acquire_token_silent_with_error(_SCOPES, next(iter(app.get_accounts()), None))
        token = _require(found or {}, "access_token")["access_token"]
        return token, app.token_cache.serialize() if app.token_cache.has_state_changed else None


@contextlib.contextmanager
def _application(client_id: str, authority: str, ca: str | None, cache: str | None) -> Iterator[Any]:
    import httpx  # Only here: a device that calls nobody is 6 MB smaller without it.
    import msal

    logging.getLogger("msal").setLevel(logging.CRITICAL)  # Its log quotes replies and names accounts.
    try:
        tokens = msal.SerializableTokenCache()
        tokens.deserialize(cache)
        with httpx.Client(verify=ssl_context(ca), timeout=limits.mail_seconds, trust_env=False) as http:
            yield msal.PublicClientApplication(
                client_id, authority=authority, token_cache=tokens, http_client=http, instance_discovery=False
            )
    except (httpx.HTTPError, RuntimeError, ValueError):
        message = f"No sign-in service answers at {excerpt(authority, 120)}. Check the tenant and the network."
        raise Unavailable("mail.unreachable", message) from None


def _require(reply: dict[str, Any], wanted: str) -> dict[str, Any]:
    if wanted not in reply:
        cause = str(reply.get("error_description") or reply.get("error") or "It has lapsed").splitlines()[0][:200]
        advice = "Sign in again with `tickwell mailbox add`."
        raise Unavailable("mail.sign_in_refused", f"Microsoft refused the sign-in: {cause.rstrip('.')}. {advice}")
    return reply
