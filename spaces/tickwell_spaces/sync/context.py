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

    def shares_account(self, snapshot: Snapshot, peer: str) -> bool:
        return roster.load(snapshot).devices.keys() >= {peer, self.key.peer_id}
