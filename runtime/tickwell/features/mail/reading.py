"""A mail, and the payload of its event. Pure.

A mail's entry id comes from when it was received and from its headers, not from its UID. So it is the same on every
device, after a move, and after the server has numbered a folder afresh.
"""

import contextlib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from email.message import Message
from email.parser import BytesHeaderParser, BytesParser
from functools import cached_property

from tickwell import limits
from tickwell.features.mail import decoding
from tickwell_spaces import ids, values
from tickwell_spaces.errors import BadInput, excerpt
from tickwell_spaces.values import Fields

_ENTRY_ID = re.compile(r"([0-9]{1,11})-[0-9a-f]{24}")
_IDENTIFYING = ("message-id", "from", "to", "subject", "date", "received")
_ITEMS_MAX, _ITEM_CHARS_MAX = 20, 120


@dataclass(frozen=True)
class Mail:
    uid: int
    received: int
    size: int
    flags: list[str]
    raw: bytes
    """Its beginning, or all of it."""

    @cached_property
    def head(self) -> Message:
        return BytesHeaderParser().parsebytes(self.raw[: limits.mail_head_bytes_max])

    @cached_property
    def entry_id(self) -> str:
        marks = [decoding.undecoded(self.head, name) for name in _IDENTIFYING]
        return f"{self.received}-{ids.derive(*marks, 0 if marks[0] else self.size)}"  # Exchange only estimates sizes.

    def payload(self, mailbox: str, folder: str) -> Fields:
        """It fits in an event."""
        head, (body, attachments, is_whole) = self.head, self._content()
        name, sender = (decoding.addresses(head, "from") or [(decoding.header(head, "from"), "")])[-1]
        own_id, *_ = (*decoding.message_ids(head, "message-id"), "")
        thread = decoding.message_ids(head, "references") or decoding.message_ids(head, "in-reply-to")
        fields: Fields = {
            "from": sender[: limits.id_chars_max],
            "from_name": name[: limits.id_chars_max],
            **{key: ", ".join(address for _, address in decoding.addresses(head, key)) for key in ("to", "cc")},
            "subject": decoding.header(head, "subject"),
            "body": body[: limits.event_bytes_max],
            "received": datetime.fromtimestamp(self.received, UTC).isoformat(),
            "categories": _few([flag for flag in self.flags if flag[:1] != "\\"]),
            "attachments": _few(attachments),
            "entry_id": self.entry_id,
            "mailbox": mailbox,
            "folder": folder,
            "message_id": own_id,
            "conversation_id": thread[0] if thread else own_id or self.entry_id,
            "truncated": not is_whole or len(body) > limits.event_bytes_max,
        }
        while (size := values.size(fields)) > limits.event_bytes_max:
            longest = max(("body", "subject", "to", "cc"), key=lambda key: values.size(fields[key]))
            text = str(fields[longest])
            fields |= {longest: text[: len(text) * (limits.event_bytes_max - limits.KIB) // size], "truncated": True}
        return fields

    def _content(self) -> tuple[str, list[str], bool]:
        """Its text, the names of its attachments, and whether that is all of it."""
        with contextlib.suppress(Exception):  # Whatever is wrong with a body, the headers still make an event.
            plain, marked_up, attachments = [], [], []
            for part in _leaves(BytesParser().parsebytes(self.raw)):
                kind, name = part.get_content_type(), decoding.filename(part)
                if name or part.get_content_disposition() == "attachment":
                    attachments.append(name or kind)
                elif kind == "text/html":
                    marked_up.append(_text(part))
                elif kind == "text/plain" or kind.startswith("multipart/"):  # The latter has lost its boundary.
                    plain.append(_text(part))
            markup = "" if (body := "\n".join(plain).strip()) else "".join(marked_up)
            is_whole = len(self.raw) >= self.size and len(markup) <= limits.mail_html_chars_max
            return decoding.html(markup) if markup else body, attachments, is_whole
        return "", [], False


def received_of(entry_id: str) -> int:
    if not (found := _ENTRY_ID.fullmatch(entry_id)):
        raise BadInput("mail.invalid", f"{excerpt(entry_id)} is not a mail's id. Give the entry_id of its event.")
    return int(found[1])


def _few(items: list[str]) -> values.Json:
    return [item[:_ITEM_CHARS_MAX] for item in items[:_ITEMS_MAX]]


def _leaves(part: Message) -> Iterator[Message]:
    """An attached mail is one leaf."""
    if part.is_multipart() and part.get_content_maintype() == "multipart":
        for inner in part.get_payload():
            assert isinstance(inner, Message)
            yield from _leaves(inner)
    else:
        yield part


def _text(part: Message) -> str:
    raw = part.get_payload(decode=True)
    return decoding.text(raw, decoding.charset(part)) if isinstance(raw, bytes) else ""
