"""Limits how fast one source may notify one target: a burst, and then one at each interval. No I/O.

Each source has a bucket of its own, so one that runs away delays nothing but itself. Reservations are kept in memory,
by a clock that stands still in a suspend. So a backlog that falls due all at once, after a restart or a night, is paced
afresh.
"""

from collections.abc import Hashable
from dataclasses import dataclass, field

from tickwell import limits


@dataclass
class _Bucket:
    full_at: float
    """When the bucket allows a whole burst again."""
    reserved: dict[str, float] = field(default_factory=dict)


class Pacer:
    def __init__(self) -> None:
        self._buckets: dict[Hashable, _Bucket] = {}
        self._pruned_at = 0.0

    def wait_s(self, bucket_id: Hashable, now: float, holder: str | None) -> float:
        """Returns the seconds to wait before sending.

        Zero counts as a send. Otherwise a `holder` keeps its place, and asks again after that long.
        """
        if now >= self._pruned_at + limits.notify_interval_seconds:
            self._pruned_at = now
            self._buckets = {each: bucket for each, bucket in self._buckets.items() if bucket.full_at > now}
        bucket = self._buckets.setdefault(bucket_id, _Bucket(now))
        if holder is not None and holder in bucket.reserved:
            at = bucket.reserved.pop(holder)
        else:
            at = bucket.full_at - (limits.notify_burst_max - 1) * limits.notify_interval_seconds
            if holder is not None or at <= now:
                bucket.full_at = max(bucket.full_at, now) + limits.notify_interval_seconds
        if holder is not None and at > now:
            bucket.reserved[holder] = at
        return max(at - now, 0)
