"""Where notices go. A target's URL is a credential, so it lives in the account's space, which no caller can name."""

from dataclasses import dataclass, field

from tickwell_spaces.errors import NotFound
from tickwell_spaces.record import ACCOUNT, Dataset
from tickwell_spaces.snapshot import Snapshot
from tickwell_spaces.transaction import Transaction

DELIVERER = "agent:deliver@v1"

_TARGETS = Dataset(ACCOUNT, "", "notify_targets")


@dataclass(frozen=True)
class Target:
    """A push service's URL, with a name. It never changes: another URL is another target."""

    id: str
    name: str
    url: str = field(repr=False)
    nudge: bool
    """Whether the target is told only that there is something to see."""

    @property
    def masked(self) -> str:
        """The URL with only its scheme shown. Some services put their secret where a host or a path would be."""
        return f"{self.url.partition('://')[0]}://****"


def load(snapshot: Snapshot) -> list[Target]:
    return snapshot.of_account(_read)


def find(snapshot: Snapshot, which: str) -> Target:
    """Finds a target by its id or its name. The refusal does not quote `which`, which may be a URL given by mistake."""
    wanted = which.strip().lower()
    if found := next((target for target in load(snapshot) if wanted in (target.id, target.name)), None):
        return found
    raise NotFound("notify.no_target", "There is no target of that name. `tickwell notify` lists them.")


def store(tx: Transaction, target: Target) -> None:
    tx.set(_TARGETS, target.id, {"name": target.name, "url": target.url, "nudge": target.nudge})


def remove(tx: Transaction, target: Target) -> None:
    tx.delete(_TARGETS, target.id)


def _read(snapshot: Snapshot) -> list[Target]:
    found = [
        Target(record.id, str(record.fields["name"]), str(record.fields["url"]), bool(record.fields["nudge"]))
        for record in snapshot.scan(_TARGETS)
    ]
    return sorted(found, key=lambda target: target.name)
