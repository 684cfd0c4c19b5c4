"""The timers of sync. Their order is what keeps a device that is alive from being taken for away.

BEAT_S < SILENCE_S < Bounds.reachable_seconds     a dead link is replaced before its peer is missed
BEAT_S + SUSPEND_S < Bounds.reachable_seconds     a suspended device finds out before its peers act on it
DIAL_PAUSE_MAX_S + CONNECT_S < the wait for peers   a device that cannot dial is dialled while it still waits
"""

BEAT_S = 2
SILENCE_S = 5
SUSPEND_S = 6
CONNECT_S = 4
DIAL_PAUSE_MAX_S = 10


def dial_pause_s(down_s: float) -> float:
    """Returns the pause before the next dial.

    It grows with the outage, so a peer that only restarted is found at once.
    """
    return min(max(down_s / 10, 0.25), DIAL_PAUSE_MAX_S)
