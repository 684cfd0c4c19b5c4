"""Parses a mail into its text, its headers and the payload of its event. No I/O, and no malformed mail makes it fail.

A mail's entry id comes from when it was received and from its headers, not from its UID. So it is the same on every
device, after a move, and after the server has numbered a folder afresh.

It uses the standard library's older, lenient parser. The newer one raises on broken headers, and is slow on long ones.
"""

import contextlib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from email.errors import HeaderParseError
from email.header import decode_header
from email.message import Message
from email.parser import BytesHeaderParser, BytesParser
from email.utils import getaddresses
from functools import cached_property

from tickwell import limits
from tickwell_spaces import ids, values
from tickwell_spaces.errors import BadInput, excerpt
from tickwell_spaces.values import Fields

_ENTRY_ID = re.compile(r"([0-9]{1,11})-[0-9a-f]{24}")
_IDENTIFYING = ("message-id", "from", "to", "subject", "date", "received")
_ITEMS_MAX, _ITEM_CHARS_MAX = 20, 120

_WORDS = re.compile(r"((?:=\?[\w*.:-]{1,40}\?[bq]\?[ ->@-~]*\?=[ \t]*)+)", re.ASCII | re.IGNORECASE)
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
_MESSAGE_ID = re.compile(r"<[!-;=?-~]{1,250}>")


@dataclass(frozen=True)
class Mail:
    uid: int
    received: int
    size: int
    flags: list[str]
    raw: bytes
    """The start of the mail, or all of it."""

    @cached_property
    def head(self) -> Message:
        return BytesHeaderParser().parsebytes(self.raw[: limits.mail_head_bytes_max])

    @cached_property
    def entry_id(self) -> str:
        headers = [_raw_header(self.head, name) for name in _IDENTIFYING]
        # Exchange only estimates sizes, so the size counts only where there is no Message-ID.
        return f"{self.received}-{ids.derive(*headers, 0 if headers[0] else self.size)}"

    def payload(self, mailbox: str, folder: str) -> Fields:
        """Returns the payload of the mail's event, shortened until it fits in one."""
        head, (body, attachments, is_whole) = self.head, self._content()
        name, sender = (addresses(head, "from") or [(header(head, "from"), "")])[-1]
        own_id, *_ = (*message_ids(head, "message-id"), "")
        thread = message_ids(head, "references") or message_ids(head, "in-reply-to")
        fields: Fields = {
            "from": sender[: limits.id_chars_max],
            "from_name": name[: limits.id_chars_max],
            **{key: ", ".join(address for _, address in addresses(head, key)) for key in ("to", "cc")},
            "subject": header(head, "subject"),
            "body": body[: limits.event_bytes_max],
            "received": datetime.fromtimestamp(self.received, UTC).isoformat(),
            "categories": _truncate_list([flag for flag in self.flags if flag[:1] != "\\"]),
            "attachments": _truncate_list(attachments),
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
        """Returns the mail's text, the names of its attachments, and whether the text is complete."""
        with contextlib.suppress(Exception):  # Whatever is wrong with a body, the headers still make an event.
            plain, marked_up, attachments = [], [], []
            for part in _leaves(BytesParser().parsebytes(self.raw)):
                kind, name = part.get_content_type(), _filename(part)
                if name or part.get_content_disposition() == "attachment":
                    attachments.append(name or kind)
                elif kind == "text/html":
                    marked_up.append(_part_text(part))
                elif kind == "text/plain" or kind.startswith("multipart/"):
                    # A multipart that is a leaf has lost its boundary.
                    plain.append(_part_text(part))
            markup = "" if (body := "\n".join(plain).strip()) else "".join(marked_up)
            is_whole = len(self.raw) >= self.size and len(markup) <= limits.mail_html_chars_max
            return html_to_text(markup) if markup else body, attachments, is_whole
        return "", [], False


def received_at(entry_id: str) -> int:
    if not (found := _ENTRY_ID.fullmatch(entry_id)):
        raise BadInput("mail.invalid", f"{excerpt(entry_id)} is not a mail's id. Give the entry_id of its event.")
    return int(found[1])


def _truncate_list(items: list[str]) -> values.Json:
    return [item[:_ITEM_CHARS_MAX] for item in items[:_ITEMS_MAX]]


def _leaves(part: Message) -> Iterator[Message]:
    """Yields the parts that hold no other parts. An attached mail counts as one."""
    if part.is_multipart() and part.get_content_maintype() == "multipart":
        for inner in part.get_payload():
            assert isinstance(inner, Message)
            yield from _leaves(inner)
    else:
        yield part


def _part_text(part: Message) -> str:
    raw = part.get_payload(decode=True)
    return _decode_text(raw, _charset(part)) if isinstance(raw, bytes) else ""


def _decode_text(raw: bytes, charset: str | None) -> str:
    """Decodes text, reading a charset's label as a browser does.

    Without a useful label, the text is UTF-8 if it can be, and otherwise Windows-1252.
    """
    import webencodings

    encoding = webencodings.lookup((charset or "").partition("*")[0]) or webencodings.lookup("windows-1252")
    if encoding.name == "windows-1252":
        with contextlib.suppress(UnicodeDecodeError):
            return _printable(raw.decode("utf-8-sig"))
    return _printable(webencodings.decode(raw, encoding)[0])


def html_to_text(markup: str) -> str:
    import html_text

    return _printable(html_text.extract_text(markup[: limits.mail_html_chars_max]))


def _raw_header(message: Message, name: str) -> str:
    """Returns a header on one line, with its encoded words left encoded."""
    found = ", ".join(str(value) for key, value in message.raw_items() if key.lower() == name)
    raw = found[: limits.mail_header_chars_max].encode("ascii", "surrogateescape")
    return " ".join(_decode_text(raw, None if raw.isascii() or _is_utf8(raw) else _charset(message)).split())


def header(message: Message, name: str) -> str:
    return _decode_words(_raw_header(message, name))


def _decode_words(value: str) -> str:
    """Decodes the encoded words of a header's value, and returns it on one line."""
    pieces = _WORDS.split(value)
    for number in range(1, len(pieces), 2):
        with contextlib.suppress(HeaderParseError):
            run = pieces[number]
            decoded = [p if isinstance(p, str) else _decode_text(p, label) for p, label in decode_header(run.rstrip())]
            pieces[number] = "".join(decoded) + run[len(run.rstrip()) :]
    return " ".join(_printable("".join(pieces)).split())


def addresses(message: Message, name: str) -> list[tuple[str, str]]:
    """Returns the names and addresses in a header.

    They are split before names are decoded, so that no name can pass for an address.
    """
    with contextlib.suppress(RecursionError):
        found = getaddresses([_raw_header(message, name).strip(",; ")])
        return [(_decode_words(label), address.lower()) for label, address in found if "@" in address]
    return []


def message_ids(message: Message, name: str) -> list[str]:
    return _MESSAGE_ID.findall(_raw_header(message, name))


def _charset(part: Message) -> str | None:
    with contextlib.suppress(ValueError, TypeError):
        return part.get_content_charset()
    return None


def _filename(part: Message) -> str:
    """Returns a part's file name. The standard library's own method loses a name that was sent as raw UTF-8."""
    clean = Message()
    for name in ("content-disposition", "content-type"):
        clean[name] = _raw_header(part, name)
    with contextlib.suppress(ValueError, TypeError):
        return _decode_words(clean.get_filename() or "")
    return ""


def _is_utf8(raw: bytes) -> bool:
    return raw.decode(errors="ignore").encode() == raw


def _printable(value: str) -> str:
    return _UNPRINTABLE.sub("", value.replace("\r\n", "\n").replace("\r", "\n"))
