"""Which calls on the bus are news, and what they say as plain text. Pure."""

import html
import re
from typing import Any, NamedTuple

from tickwell import limits
from tickwell.features.desktop.bus import Heard

# Only tags that servers render: many senders do not escape, so <ann@example.org> is text.
_TAG = re.compile(r"</?(?:b|i|u|s|p|br|em|tt|big|span|small|strong)/?>|</a>|<(?:a|br|img|span)\s[^<>]*>", re.IGNORECASE)
_ALT = re.compile(r"""\balt=(?:"([^"]*)"|'([^']*)')""")
_ENTITY = re.compile(r"&#?\w{1,10};")
_STACKING = ("x-canonical-private-synchronous", "x-dunst-stack-tag")
_MINUTE = 60
# tickwell's own notices, as deliver@v1 words them. Another app may be what shows them, such as a push service's.
_OWN = re.compile(r"^tickwell$|: tickwell (?:approvals|why|resume)\b|waiting for you in tickwell\.", re.MULTILINE)


class Toast(NamedTuple):
    app: str
    title: str
    body: str

    @property
    def payload(self) -> dict[str, Any]:
        return self._asdict() | {"text": "\n".join(filter(None, (self.title, self.body)))}

    def quotes(self, earlier: "Toast") -> bool:
        """It has the other's title or body, and more, in the same place."""
        return any(old and old != new and old in new for old, new in zip(earlier[1:], self[1:], strict=True))


class _Given(NamedTuple):
    at: float
    toast: Toast
    depth: int
    """How long a chain of notifications it ends, each of which quotes the last."""


def plain(markup: str) -> str:
    def instead(tag: re.Match[str]) -> str:
        if tag[0].lower().startswith(("<br", "</p")):
            return "\n"
        return (alt[1] or alt[2] or "") if (alt := _ALT.search(tag[0])) else ""

    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), _TAG.sub(instead, markup)).strip()


class Sieve:
    """A desktop may pass a call on to its shell, and a progress bar is one notification rewritten many times.

    A rule may show a notification itself, and would then hear it. Nothing on the bus says which run sent one.
    """

    def __init__(self) -> None:
        self.dropped, self.echoes = 0, 0
        self._given: list[_Given] = []
        self._settling: dict[tuple[str, str], tuple[float, Toast]] = {}

    @property
    def next_at(self) -> float | None:
        return min((at for at, _ in self._settling.values()), default=None)

    def take(self, heard: Heard, now: float) -> list[Toast]:
        if (heard.member, heard.signature) == ("Notify", "susssasa{sv}i"):
            app, replaces, _, title, body, _, hints, _ = heard.body
            toast = Toast(_cut(app), _cut(title), plain(_cut(body)))
            place = replaces or next((hints[name][1] for name in _STACKING if name in hints), None)
        elif (heard.member, heard.signature) == ("AddNotification", "ssa{sv}"):
            app, name, fields = heard.body
            toast = Toast(_cut(app), *(_cut(fields.get(part, ("s", ""))[1]) for part in ("title", "body")))
            place = name  # Nothing says whether it is new.
        else:
            return []
        if _OWN.search("\n".join(toast)):
            return []
        if not place:
            return self._give(toast, now, limits.toast_twin_seconds)
        if (key := (toast.app, _cut(place))) in self._settling or len(self._settling) < limits.toasts_per_minute_max:
            self._settling[key] = now + limits.toast_settle_seconds, toast
        else:
            self.dropped += 1
        return []

    def settled(self, now: float) -> list[Toast]:
        """Rewritten ones that have stood still for long enough."""
        ready = [key for key, (at, _) in self._settling.items() if at <= now]
        return [toast for key in ready for toast in self._give(self._settling.pop(key)[1], now, _MINUTE)]

    def _give(self, toast: Toast, now: float, unless_within_s: float) -> list[Toast]:
        self._given = [each for each in self._given if now - each.at < _MINUTE]
        if any(each.toast == toast and now - each.at < unless_within_s for each in self._given):
            return []
        depth = max((each.depth + 1 for each in self._given if toast.quotes(each.toast)), default=0)
        if depth > limits.feedback_rounds_max:
            self.echoes += 1
            return []
        if len(self._given) >= limits.toasts_per_minute_max:
            self.dropped += 1
            return []
        self._given.append(_Given(now, toast, depth))
        return [toast]


def _cut(text: object) -> str:
    return str(text).strip()[: limits.toast_chars_max]
