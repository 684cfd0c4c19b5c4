"""What every part of sync is given."""

from dataclasses import dataclass

from tickwell_spaces.clock import Clock
from tickwell_spaces.keys import DeviceKey
from tickwell_spaces.snapshot import Snapshot
from tickwell_spaces.store import Store
from tickwell_spaces.sync import roster
from tickwell_spaces.sync.presence import Presence
from tickwell_spaces.sync.roster import Roster


@dataclass
class SyncContext:
    """This device."""

    store: Store
    key: DeviceKey
    clock: Clock
    presence: Presence
    roster: Roster
    """As of a moment ago. Whatever sends or takes records reads the roster together with them."""

    @property
    def others(self) -> list[str]:
        """The account's other devices. Empty if this one has been removed."""
        devices, me = self.roster.devices, self.presence.me
        return [peer for peer in devices if peer != me] if me in devices else []

    def shares_account(self, snapshot: Snapshot, peer: str) -> bool:
        return roster.load(snapshot).devices.keys() >= {peer, self.key.peer_id}
