"""Reads and writes a mail's categories, as IMAP keywords. A keyword is a short ASCII word, in any letter case."""

import contextlib
import imaplib
from typing import Literal, TypeAlias, get_args
from urllib.parse import quote, unquote

from tickwell.features.mail import mailboxes
from tickwell.features.mail.messages import Mail
from tickwell.features.mail.session import Session
from tickwell_spaces import ids

Status: TypeAlias = Literal["awaiting-claim", "done", "failed", "needs-a-person", "skipped"]

DRAFTED = "tickwell:reply-drafted"

_STATUSES = [f"tickwell:{status}" for status in get_args(Status)]
_CLAIMED = "Claimed:"
_CHARS_MAX = 50  # Dovecot's default.


def of_rule(rule: str) -> str:
    return _keyword("tickwell:rule:", rule)


def of_claimer(name: str) -> str:
    return _keyword(_CLAIMED, name)


def of_claim_into(folder: str) -> str:
    """Returns the keyword that marks a mail as moved into this folder by a claim, and so as not new there."""
    return f"tickwell:into:{ids.derive(mailboxes.folder_path(folder).casefold())[:8]}"


def has(mail: Mail, keyword: str) -> bool:
    return keyword.lower() in map(str.lower, mail.flags)


def claimer(mail: Mail) -> str | None:
    names = [flag[len(_CLAIMED) :] for flag in mail.flags if flag.lower().startswith(_CLAIMED.lower())]
    return unquote(names[-1].replace("_", " ").replace("=", "%")) if names else None


def set_status(session: Session, mail: Mail, status: Status | None, others: list[str]) -> None:
    """Replaces the mail's one status keyword, and adds `others`.

    `skipped` replaces no status, so that a device off its shift hides no other device's work.
    """
    present = [flag for flag in mail.flags if flag.lower() in _STATUSES]
    if status and not (status == "skipped" and present):
        keyword = f"tickwell:{status}"
        change(session, mail, [keyword, *others], [flag for flag in present if flag.lower() != keyword])
    else:
        change(session, mail, others, [])


def note_claim(session: Session, mail: Mail, name: str) -> None:
    outdated = [flag for flag in mail.flags if flag.lower().startswith((_CLAIMED.lower(), *_STATUSES))]
    change(session, mail, [of_claimer(name)], outdated)


def change(session: Session, mail: Mail, added: list[str], removed: list[str]) -> None:
    """Adds and removes keywords, and ignores a refusal: some servers keep none, and some users may not write them."""
    with contextlib.suppress(imaplib.IMAP4.error):
        if removed:
            session.client.remove_flags([mail.uid], removed, silent=True)
        if added:
            session.client.add_flags([mail.uid], added, silent=True)


def _keyword(prefix: str, name: str) -> str:
    """Returns the prefix and as much of the name as fits in a keyword.

    A space becomes _, and any other character that a keyword cannot hold becomes =XX for each of its bytes.
    """
    for char in name:
        escaped = "_" if char == " " else quote(char, safe="").replace("_", "%5F").replace("%", "=")
        if len(prefix + escaped) > _CHARS_MAX:
            break
        prefix += escaped
    return prefix
