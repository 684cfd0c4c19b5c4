"""The store, key, clock, presence and roster of this device, which every part of sync is given."""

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
    store: Store
    key: DeviceKey
    clock: Clock
    presence: Presence
    roster: Roster
    """The roster as of a moment ago. Code that sends or applies records reads it afresh, together with them."""

    @property
    def others(self) -> list[str]:
        """The account's other devices. Empty if this one has been removed."""
        devices, me = self.roster.devices, self.presence.me
        return [peer for peer in devices if peer != me] if me in devices else []

    def shares_account(self, snapshot: Snapshot, peer: str) -> bool:
        return roster.load(snapshot).devices.keys() >= {peer, self.key.peer_id}
