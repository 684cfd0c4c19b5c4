"""A mailbox as a person's mail program sees it."""

from datetime import UTC, datetime

from tests.support.dovecot import PASSWORD
from tests.support.waiting import until
from tickwell.features.mail import mailboxes
from tickwell.features.mail.mailboxes import MailboxInput
from tickwell.features.mail.source import Mailboxes
from tickwell.records import fleet

LONG_AGO = 1_700_000_000


class Desk:
    def __init__(self, server, address, password=PASSWORD):
        self.server, self.address, self.password = server, address, password
        self.client = server.client(address, password)

    def deliver(self, subject, folder="INBOX", at=LONG_AGO, body="Hello.", head=""):
        head += f"From: Ana <ana@example.org>\r\nMessage-ID: <{subject}@example.org>\r\nSubject: {subject}\r\n"
        self.client.append(folder, f"{head}\r\n{body}\r\n".encode(), msg_time=datetime.fromtimestamp(at, UTC))

    def flags(self, folder="INBOX"):
        """Of each mail."""
        self.client.select_folder(folder, readonly=True)
        found = self.client.get_flags(self.client.search()).values()
        return [{flag.decode() for flag in flags} - {"\\Recent"} for flags in found]

    async def watch(self, rig, **choice):
        given = {"host": f"127.0.0.1:{self.server.port}", "tls": "none", "password": self.password} | choice
        await rig.device.store.write(
            lambda tx: mailboxes.store(tx, MailboxInput.parse(given).mailbox(self.address, fleet.load(tx), rig.peer))
        )
        await until(lambda: status(rig).name and status(rig).reason != "It is connecting.")


def status(rig):
    [found] = next(source for source in rig.device.sources if isinstance(source, Mailboxes)).statuses()
    return found


def rule(rig, match=None, **fields):
    spec = {"source": "mail", "event": "new_mail", "match": match}
    return rig.reminder("{{ folder }}: {{ subject }}", 0, kind="event", spec=spec) | fields


def claim_rule(rig, folder="Taken"):
    action = {"program": "agent:remind@v1", "args": rule(rig)["args"]}
    args = {"claimFolder": folder, "actions": [action]}
    return rule(rig, program="agent:rule@v1", args=args, grants=["mail"], autonomy="autonomous")


async def heard(rig, count):
    """What has been said, once there is this much."""

    async def enough():
        return said if len(said := await rig.said()) >= count else None

    return sorted(await until(enough))


async def ended(rig, trigger_id="r", count=1):
    async def all_ended():
        runs = [run for run in await rig.runs(trigger_id) if run.get("endedAt")]
        return runs if len(runs) >= count else None

    return await until(all_ended)
