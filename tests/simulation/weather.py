"""The mixes of faults and work. A seed's number picks one, so any run of seeds has them all."""

from typing import NamedTuple

from tests.simulation import faults, roaming
from tests.simulation.workload import Workload


class Weather(NamedTuple):
    name: str
    fault_every_s: float
    faults: dict
    actions: dict
    relay_faults: dict
    """All by weight."""
    skews_s: tuple = (0.05, 2, 15)
    """How wrong the clocks may be."""


_EVERYDAY = {
    Workload.write_note: 5,
    Workload.delete_note: 1,
    Workload.remind: 2,
    Workload.schedule_call: 2,
    Workload.schedule_sleeper: 2,
    Workload.repeat: 1.5,
    Workload.listen: 1.5,
    Workload.write_event: 4,
    Workload.run_now: 1,
    Workload.snooze: 2,
    Workload.delete_trigger: 0.5,
    Workload.change_owner: 2,
    Workload.contest_owner: 1,
    Workload.change_owner_mid_run: 2,
}
_CONTESTED = _EVERYDAY | {Workload.write_note: 1, Workload.contest_owner: 4}

_ROUTINE = {Workload.remind: 1, Workload.schedule_call: 3, Workload.listen: 0.5, Workload.write_event: 2}
_STORM = {
    faults.partition: 3,
    faults.chain: 1,
    faults.one_way: 1,
    faults.lose_frames: 2,
    faults.jumble_frames: 2,
    faults.step_clock: 2,
    faults.suspend: 3,
    faults.crash: 2,
    faults.blink: 1,
}
_GUSTS = {faults.jumble_frames: 1, faults.step_clock: 3, faults.nap: 1, faults.blink: 2, faults.chain: 0.5}
_FORGETTING = {faults.wipe_relay: 1, faults.roll_back_relay: 1, faults.expire_relay: 1}
_OUTAGES = {faults.cut_relay: 4, faults.lose_relayed: 3} | dict.fromkeys(_FORGETTING, 2)
_LINKS = [["direct"], ["direct"], ["direct", "relay"], ["relay"]]

WEATHERS = [
    Weather("calm", 15, {faults.one_way: 1, faults.jumble_frames: 1}, _CONTESTED, {}),
    Weather("gusty", 3, _GUSTS, _CONTESTED, _FORGETTING),
    Weather("stormy", 3, _STORM, _EVERYDAY, _OUTAGES),
    Weather("ruinous", 2.5, _STORM | {faults.back_up: 4, faults.restore: 5, faults.revoke: 3}, _EVERYDAY, _OUTAGES),
    Weather("ordinary", 0, dict.fromkeys(roaming.EPISODES, 1), _ROUTINE, {}, skews_s=(0.05, 1)),
]
"""In calm weather nobody is ever cut off, and in gusty weather rarely, so there a second run has no excuse."""


def links_of(seed):
    return _LINKS[seed // len(WEATHERS) % len(_LINKS)]


def weather_of(seed):
    return WEATHERS[seed % len(WEATHERS)]
