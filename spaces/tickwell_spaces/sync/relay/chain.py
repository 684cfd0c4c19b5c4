"""This device's batches under one key: what it has sent, and the next page. See `place` for how they are read."""

from typing import NamedTuple

from tickwell_spaces.keys import DeviceKey
from tickwell_spaces.snapshot import Snapshot
from tickwell_spaces.sync import delta, envelope, messages
from tickwell_spaces.sync.delta import START, Delta, Mark, Vector
from tickwell_spaces.sync.relay import place
from tickwell_spaces.sync.relay.notes import Batch
from tickwell_spaces.sync.roster import Roster


class Chain(NamedTuple):
    key: envelope.SendingKey
    members: Roster
    era: bytes
    sent: Mark = START
    told: Vector = {}
    is_under_way: bool = False
    """The last batch stopped short of the last row."""
    passed: Mark = START
    assumed: Vector = {}
    """Covers the rows from `sent` to `passed`, which the stream holds already."""

    @classmethod
    def begin(cls, key: DeviceKey, members: Roster, era: bytes) -> "Chain":
        """The sender is a recipient too, so that an old copy of its home can read back what it lost."""
        return cls(envelope.SendingKey(key, frozenset(members.devices.values()), for_sender=True), members, era)

    def resumed(self, snapshot: Snapshot, me: str) -> "Chain | None":
        """After a break, the stream says which batches arrived. It must have been read to its end."""
        followed, mark = place.load(snapshot).chains.get(me), place.mark_of(snapshot, me)
        if followed and followed.key == self.key.kept:
            return Chain(self.key, self.members, self.era, mark, {}, not followed.is_whole, mark)
        return None

    def needs(self, page: Delta) -> bool:
        """A chain's first batch, and the last of a transfer, say something even without records."""
        return bool(page.states) or (page.vector is not None and (self.sent == START or self.is_under_way))

    def passing(self, page: Delta) -> "Chain":
        """Past a page that has no records."""
        return self._replace(passed=page.upto, assumed=delta.joined(self.assumed, page.assumed))

    def sending(self, page: Delta, admissions: list[bytes]) -> "tuple[Chain, Batch]":
        is_first = self.sent == START
        whole = page._replace(after=self.sent, assumed=delta.joined(self.assumed, page.assumed), vector=None)
        news = None if page.vector is None else {w: c for w, c in page.vector.items() if self.told.get(w) != c}
        batch = Batch(admissions if is_first else [], self.era, news, self.key.seal(messages.encode(whole), is_first))
        told = page.vector or self.told
        return Chain(self.key, self.members, self.era, page.upto, told, news is None, page.upto), batch
