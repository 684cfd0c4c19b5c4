"""A request, its reply, and the request that a redirect leads to. No I/O."""

from dataclasses import dataclass, field, replace

from tickwell.features.http.urls import Url
from tickwell_spaces.errors import Refusal

IDEMPOTENCY_KEY = "idempotency-key"

_REDIRECTS = (301, 302, 303, 307, 308)
_FOR_ANY_SITE = ("accept", "accept-language", "content-type", "user-agent")


@dataclass(frozen=True)
class Request:
    method: str
    url: Url
    headers: dict[str, str]
    """Names are in lower case."""
    body: bytes | None = None
    credential: str | None = None
    """The name of a secret."""
    reply_bytes_max: int | None = None
    """Default: what a guest may be sent."""


@dataclass(frozen=True, repr=False)
class Reply:
    """As it came: not yet redacted."""

    status: int
    headers: dict[str, str] = field(default_factory=dict)
    body: bytes = b""

    @property
    def location(self) -> str | None:
        return self.headers.get("location") if self.status in _REDIRECTS else None


def redirected(request: Request, status: int, location: str) -> Request:
    url = request.url.follow(location)
    if (request.url.scheme, url.scheme) == ("https", "http"):
        raise Refusal("http.bad_redirect", "It leads from https to plain http. If that is meant, ask for it directly.")
    if (status == 303 and request.method != "HEAD") or (status in (301, 302) and request.method == "POST"):
        kept = {name: value for name, value in request.headers.items() if name not in ("content-type", IDEMPOTENCY_KEY)}
        request = replace(request, method="GET", headers=kept, body=None)
    if not request.url.same_site(url):
        kept = {name: value for name, value in request.headers.items() if name in _FOR_ANY_SITE}
        request = replace(request, headers=kept, credential=None)
    return replace(request, url=url)
