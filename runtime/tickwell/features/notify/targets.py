"""Where notices go. A target's URL is a credential, so it lives in the account's space, which no caller can name."""

from dataclasses import asdict, dataclass, field

from tickwell.records import stored
from tickwell_spaces.errors import NotFound
from tickwell_spaces.record import ACCOUNT, Dataset, Record
from tickwell_spaces.snapshot import Snapshot
from tickwell_spaces.transaction import Transaction
from tickwell_spaces.values import Fields

DELIVERER = "agent:deliver@v1"

_TARGETS = Dataset(ACCOUNT, "", "notify_targets")
_NAMED_ONLY = Dataset(ACCOUNT, "", "notify_named_targets")
"""These are kept apart, where version 0.1.0 does not look, since it would send them everything."""
DATASETS = (_TARGETS, _NAMED_ONLY)


@dataclass(frozen=True)
class Phone:
    """The ntfy server and topics of a target that can answer."""

    server: str
    topic: str = field(repr=False)
    reply_topic: str = field(repr=False)
    """Where its buttons post."""
    chat_topic: str = field(repr=False)
    """Where the person writes to the chat agent, and it answers."""
    key: str = field(repr=False)
    """Signs and encrypts what its buttons post."""
    token: str | None = field(repr=False)
    tz: str
    ahead: bool
    removed_devices: int
    """How many devices had been removed when its key was made. One that is removed later knows the key."""


@dataclass(frozen=True)
class Target:
    """A push service's URL, with a name. Its URL never changes: another URL is another target."""

    id: str
    name: str
    url: str = field(repr=False)
    nudge: bool
    """Whether the target is told only that there is something to see."""
    named_only: bool = False
    """Whether it takes only the reminders that name it."""
    phone: Phone | None = None

    @property
    def masked(self) -> str:
        """The URL with only its scheme shown. Some services put their secret where a host or a path would be."""
        return f"{self.url.partition('://')[0]}://****"

    @property
    def dataset(self) -> Dataset:
        return _NAMED_ONLY if self.named_only else _TARGETS


def load(snapshot: Snapshot) -> list[Target]:
    return snapshot.of_account(_read)


def phone(snapshot: Snapshot) -> tuple[Target, Phone] | None:
    """Returns the account's phone. If two devices each set one up while apart, only the first can answer."""
    return next(((target, target.phone) for target in load(snapshot) if target.phone), None)


def find(snapshot: Snapshot, which: str) -> Target:
    """Finds a target by its id or its name. The refusal does not quote `which`, which may be a URL given by mistake."""
    wanted = which.strip().lower()
    if found := next((target for target in load(snapshot) if wanted in (target.id, target.name)), None):
        return found
    raise NotFound("notify.no_target", "There is no target of that name. `tickwell notify` lists them.")


def store(tx: Transaction, target: Target) -> None:
    fields: Fields = {"name": target.name, "url": target.url, "nudge": target.nudge}
    tx.set(target.dataset, target.id, fields | ({"phone": asdict(target.phone)} if target.phone else {}))


def remove(tx: Transaction, target: Target) -> None:
    tx.delete(target.dataset, target.id)


def _read(snapshot: Snapshot) -> list[Target]:
    found = [_target(dataset, record) for dataset in DATASETS for record in snapshot.scan(dataset)]
    return sorted(found, key=lambda target: (target.name, target.id))


def _target(dataset: Dataset, record: Record) -> Target:
    name, url, nudge = str(record.fields["name"]), str(record.fields["url"]), bool(record.fields["nudge"])
    return Target(record.id, name, url, nudge, dataset == _NAMED_ONLY, stored.read(Phone, record.fields.get("phone")))
