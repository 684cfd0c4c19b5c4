"""The IMAP commands of a connection that is signed in. All of them block, and none marks a mail as seen."""

import unicodedata
from datetime import UTC, date, datetime, timedelta
from typing import Any

from tickwell import limits
from tickwell.features.mail import mailboxes
from tickwell.features.mail.messages import Mail, received_at
from tickwell_spaces.errors import NotFound, excerpt

_DATES_AT_ONCE = 500


class Session:
    def __init__(self, client: Any) -> None:
        self.client = client
        self._names: dict[str, str] = {}

    def server_name(self, path: str) -> str:
        """Returns the server's name for a folder. Only names that the server has listed are ever sent to it."""
        path = mailboxes.folder_path(path)
        if path not in self._names:
            self._names = {
                _path(name, delimiter): name
                for flags, delimiter, name in self.client.list_folders()
                if not {b"\\noselect", b"\\nonexistent"} & {flag.lower() for flag in flags}
            }
            folded = {known.casefold(): name for known, name in self._names.items()}
            # Some servers keep every folder under the Inbox, and mail programs hide that.
            found = self._names.get(path) or folded.get(path.casefold()) or folded.get(f"inbox/{path.casefold()}")
            if not found:
                raise NotFound("mail.no_folder", f"There is no folder {excerpt(path)}. Create it in a mail program.")
            self._names[path] = found
        return self._names[path]

    def open(self, path: str, to_write: bool = False) -> dict[bytes, Any]:
        opened: dict[bytes, Any] = self.client.select_folder(self.server_name(path), readonly=not to_write)
        return opened

    def check(self, paths: list[str]) -> dict[str, bool]:
        """Checks that the folders can be read, and returns what the server can do."""
        for path in paths:
            self.open(path)
        return {"idle": self.client.has_capability("IDLE"), "claims": self.can_move}

    @property
    def can_move(self) -> bool:
        return all(map(self.client.has_capability, ("MOVE", "UIDPLUS")))

    def fetch(self, uid: int, bytes_max: int = limits.mail_head_bytes_max) -> Mail | None:
        """Fetches the start of a mail. Returns None if the mail has left the open folder."""
        wanted = ["FLAGS", "INTERNALDATE", "RFC822.SIZE", f"BODY.PEEK[]<0.{bytes_max}>"]
        got = self.client.fetch([uid], wanted).get(uid, {})
        if (raw := got.get(b"BODY[]<0>")) is None or b"\\Deleted" in got[b"FLAGS"]:
            return None
        flags = [flag.decode("ascii", "replace") if isinstance(flag, bytes) else str(flag) for flag in got[b"FLAGS"]]
        return Mail(uid, _seconds(got), got[b"RFC822.SIZE"], flags, raw)

    def received(self, first: float, last: float | None = None) -> dict[int, int]:
        """Returns when each mail of the open folder was received, by UID, for the mails in this span.

        A server searches by days in its own zone, so the search is wider than the span.
        """
        days = ["SINCE", _day(first, -1), *(["BEFORE", _day(last, 2)] if last is not None else [])]
        uids, found = self.client.search(days), dict[int, int]()
        for start in range(0, len(uids), _DATES_AT_ONCE):
            dated = self.client.fetch(uids[start : start + _DATES_AT_ONCE], ["INTERNALDATE"])
            found |= {uid: _seconds(got) for uid, got in dated.items()}
        return {uid: at for uid, at in found.items() if first <= at and (last is None or at <= last)}

    def locate(self, entry_id: str) -> list[Mail]:
        """Returns each copy of a mail in the open folder."""
        at = received_at(entry_id)
        return [mail for uid in self.received(at, at) if (mail := self.fetch(uid)) and mail.entry_id == entry_id]

    def search(self, path: str, text: str, count: int) -> list[Mail]:
        """Returns the newest mails of a folder that hold this text."""
        self.open(path)
        text = " ".join(text.replace("\0", " ").split())
        if text.isascii():  # IMAPClient would leave a word such as {5} or a(b unquoted.
            quoted = text.replace("\\", "\\\\").replace('"', '\\"')
            uids = self.client.search(f'UNDELETED TEXT "{quoted}"' if text else "UNDELETED")
        else:
            uids = self.client.search(["UNDELETED", "TEXT", text], "UTF-8")
        return [mail for uid in sorted(uids, reverse=True)[:count] if (mail := self.fetch(uid))]

    def move(self, uids: list[int], path: str) -> list[int]:
        """Moves mails, and returns the new UIDs of those that this command moved.

        For a mail that is already gone, a server may say OK without COPYUID.
        """
        imap = self.client._imap  # IMAPClient drops the codes of untagged replies.
        imap.response("COPYUID")
        self.client.move(uids, self.server_name(path))
        sets = [code.split()[2] for code in imap.response("COPYUID")[1] if code]
        spans = [[int(end) for end in span.split(b":")] for each in sets for span in each.split(b",")]
        return [uid for ends in spans for uid in range(min(ends), max(ends) + 1)]

    def clear_untagged(self) -> None:
        """Drops the server's untagged responses, which imaplib otherwise keeps until another folder is opened."""
        self.client._imap.untagged_responses.clear()


def _path(name: str, delimiter: bytes | None) -> str:
    parts = name.split(delimiter.decode()) if delimiter else [name]
    return unicodedata.normalize("NFC", "/".join(parts))


def _seconds(got: dict[bytes, Any]) -> int:
    return max(0, int(at.timestamp())) if (at := got.get(b"INTERNALDATE")) else 0


def _day(seconds: float, days_on: int) -> date:
    return (datetime.fromtimestamp(seconds, UTC) + timedelta(days_on)).date()
