"""Cuts a title and a text to what a service takes in one message.

Length is measured on what is sent, after all escaping. The cut is made before it, so no escape is cut in half.
"""

import json
from collections.abc import Callable
from typing import Any, NamedTuple

from tickwell.features.notify import escaping


def _bytes(words: str) -> int:
    return len(words.encode())


def _json_bytes(words: str) -> int:
    """Apprise's JSON is ASCII, in which a CJK character takes 6 bytes and an emoji 12."""
    return len(json.dumps(words)) - len('""')


class _Cap(NamedTuple):
    size: Callable[[str], int]
    most: int | None = None
    """None for the plugin's `body_maxlen`."""
    counts_title: bool = True


_PUSH_PAYLOAD = _Cap(_bytes, 3_500)  # Apple and Google take 4 kB, with the service's own fields.
_REQUEST = _Cap(_json_bytes, 19_000)  # Of 20,000, with the other fields.
BYTE_CAPS = {
    **dict.fromkeys(("Instagram", "IRC", "Threema", "WeChat", "WeComBot"), (_Cap(_bytes),)),
    **dict.fromkeys(("Bark", "FCM", "Gorush", "Opush", "Pushy", "Vapid"), (_PUSH_PAYLOAD,)),
    **dict.fromkeys(("DingTalk", "Feishu", "Lark", "Squadcast", "Viber"), (_REQUEST,)),
    "Pinglet": (_Cap(_json_bytes),),
    # The server makes an attachment of a text that reaches 4,096 bytes, and Apprise of a request over 8,000.
    "Ntfy": (_Cap(_bytes, 4_095, counts_title=False), _Cap(_json_bytes, 7_600)),
}
"""The limits that Apprise counts in characters, or not at all, and the service in bytes."""

_FOLDED = {"text": "{}\r\n{}", "markdown": "# {}\n{}", "html": "<b>{}</b><br />\r\n{}"}
"""How Apprise puts a title in the text, for a service that has no titles."""
_TITLE_SHARE = 3
"""A title that shares too little room with its text gets a third."""


def fit(name: str, service: Any, title: str, text: str, reserved: int = 0) -> tuple[str, str]:
    """Returns the title and the text to give a plugin, escaped. It will add `reserved` characters of its own."""
    from apprise.conversion import convert_between

    form = service.resolve_format("text")
    is_folded, is_plain = service.title_maxlen <= 0, form == "text"
    own_cap = _Cap(len, service.body_maxlen - reserved, is_folded or service.overflow_amalgamate_title)
    caps = (own_cap, *BYTE_CAPS.get(name, ()))

    def escaped_title(words: str) -> str:
        return escaping.title(name, words, is_plain or not is_folded)

    def converted(words: str) -> str:
        return str(convert_between("text", form, words))  # type: ignore[no-untyped-call]

    def as_sent(title: str, text: str) -> tuple[str, str]:
        title, text = escaped_title(title), converted(escaping.text(name, text, is_plain))
        if title and is_folded:
            title, text = "", _FOLDED[form.value].format(converted(title), text)
        return title and service.dialect_convert(title) + "\r\n", service.dialect_convert(text, form)

    def fits(title: str, text: str, share: int = 1) -> bool:
        if 0 < service.body_max_line_count < text.count("\n") + 1 + bool(is_folded and title):
            return False
        head, body = as_sent(title, text)
        sizes = ((cap.size(head * cap.counts_title + body), cap.most or service.body_maxlen) for cap in caps)
        return all(size * share <= most for size, most in sizes)

    title, text = " ".join(_encodable(title).split()), _encodable(text).rstrip()
    if not is_folded:
        title = _cut(title, lambda words: len(escaped_title(words)) <= service.title_maxlen)
    if not fits(title, text):
        title = _cut(title, lambda words: fits(words, "", _TITLE_SHARE))
        text = _cut(text, lambda words: fits(title, words))
    return escaped_title(title), escaping.text(name, text, is_plain)


def _encodable(words: str) -> str:
    return words.encode(errors="replace").decode()


def _cut(words: str, fits: Callable[[str], bool]) -> str:
    """Returns the words if they fit, or else as long a start of them as fits with an ellipsis."""
    if not words or fits(words):
        return words

    def start(length: int) -> str:
        return words[:length].rstrip().removesuffix("\N{ZERO WIDTH JOINER}") + "…"

    fitting, too_long = 0, len(words)
    while too_long - fitting > 1:
        middle = (fitting + too_long) // 2
        fitting, too_long = (middle, too_long) if fits(start(middle)) else (fitting, middle)
    return start(fitting)
