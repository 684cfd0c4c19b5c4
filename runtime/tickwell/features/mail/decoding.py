"""Text out of mail as it is really sent. Pure, and nothing here fails on bad input.

It uses the standard library's older, lenient parser. The newer one raises on broken headers, and is slow on long ones.
"""

import contextlib
import re
from email.errors import HeaderParseError
from email.header import decode_header
from email.message import Message
from email.utils import getaddresses

from tickwell import limits

_WORDS = re.compile(r"((?:=\?[\w*.:-]{1,40}\?[bq]\?[ ->@-~]*\?=[ \t]*)+)", re.ASCII | re.IGNORECASE)
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
_MESSAGE_ID = re.compile(r"<[!-;=?-~]{1,250}>")


def text(raw: bytes, charset: str | None) -> str:
    """Labels mean what they do in a browser. Without a useful one, it is UTF-8 if it can be, and else Windows-1252."""
    import webencodings

    encoding = webencodings.lookup((charset or "").partition("*")[0]) or webencodings.lookup("windows-1252")
    if encoding.name == "windows-1252":
        with contextlib.suppress(UnicodeDecodeError):
            return _printable(raw.decode("utf-8-sig"))
    return _printable(webencodings.decode(raw, encoding)[0])


def html(markup: str) -> str:
    import html_text

    return _printable(html_text.extract_text(markup[: limits.mail_html_chars_max]))


def undecoded(message: Message, name: str) -> str:
    """A header on one line, with its encoded words as they are."""
    found = ", ".join(str(value) for key, value in message.raw_items() if key.lower() == name)
    raw = found[: limits.mail_header_chars_max].encode("ascii", "surrogateescape")
    return " ".join(text(raw, None if raw.isascii() or _is_utf8(raw) else charset(message)).split())


def header(message: Message, name: str) -> str:
    return words(undecoded(message, name))


def words(value: str) -> str:
    """With its encoded words decoded, on one line."""
    pieces = _WORDS.split(value)
    for number in range(1, len(pieces), 2):
        with contextlib.suppress(HeaderParseError):
            run = pieces[number]
            decoded = [p if isinstance(p, str) else text(p, label) for p, label in decode_header(run.rstrip())]
            pieces[number] = "".join(decoded) + run[len(run.rstrip()) :]
    return " ".join(_printable("".join(pieces)).split())


def addresses(message: Message, name: str) -> list[tuple[str, str]]:
    """Names and addresses. They are parted before names are decoded, so that no name can pass for an address."""
    with contextlib.suppress(RecursionError):
        found = getaddresses([undecoded(message, name).strip(",; ")])
        return [(words(label), address.lower()) for label, address in found if "@" in address]
    return []


def message_ids(message: Message, name: str) -> list[str]:
    return _MESSAGE_ID.findall(undecoded(message, name))


def charset(part: Message) -> str | None:
    with contextlib.suppress(ValueError, TypeError):
        return part.get_content_charset()
    return None


def filename(part: Message) -> str:
    """The standard library's own method loses a name that was sent as raw UTF-8."""
    clean = Message()
    for name in ("content-disposition", "content-type"):
        clean[name] = undecoded(part, name)
    with contextlib.suppress(ValueError, TypeError):
        return words(clean.get_filename() or "")
    return ""


def _is_utf8(raw: bytes) -> bool:
    return raw.decode(errors="ignore").encode() == raw


def _printable(value: str) -> str:
    return _UNPRINTABLE.sub("", value.replace("\r\n", "\n").replace("\r", "\n"))
