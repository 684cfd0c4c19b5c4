"""Checks whether this device can fire, whether its tasks have failed, and what its scheduler has set aside."""

from collections.abc import Mapping

from tickwell.admin.doctor.checks import Check, failed, ok, warning
from tickwell.records import fleet, quarantine
from tickwell.times.zones import distance
from tickwell_spaces.errors import excerpt
from tickwell_spaces.snapshot import Snapshot
from tickwell_spaces.supervisor import Failure
from tickwell_spaces.sync.catch_up import Stage
from tickwell_spaces.sync.presence import Presence

_LINES_MAX = 10
_REPORT_IT = "The device's log says where. It is a fault of tickwell's, so please report it."


def firing(snapshot: Snapshot, presence: Presence) -> Check:
    name = "scheduler.firing"
    if presence.own_fault:
        return failed(name, f"This device cannot fire: {presence.own_fault}.", "It carries on once that is mended.")
    if presence.catch_up.stage < Stage.CURRENT:
        awaited = ", ".join(map(fleet.load(snapshot).name, presence.catch_up.waiting_for))
        return ok(name, f"This device has just come back. What is overdue waits until it has caught up with {awaited}.")
    return ok(name, "This device fires what is due.")


def tasks(failures: Mapping[str, Failure], now: float) -> list[Check]:
    def check(doing: str, failure: Failure) -> Check:
        message = f"A task failed with {failure.error} while {doing}, {distance(min(failure.at - now, -1))}"
        if failure.is_down:
            return failed("scheduler.tasks", f"{message}. It will be started again.", _REPORT_IT)
        return warning("scheduler.tasks", f"{message}, and was started again.", _REPORT_IT)

    return [check(*each) for each in failures.items()]


def set_aside(snapshot: Snapshot) -> list[Check]:
    name, entries = "scheduler.set_aside", quarantine.entries(snapshot.sql)
    checks = [
        failed(name, f"The {entry.kind} {excerpt(entry.id)} is set aside, after {entry.error}.", _REPORT_IT)
        for entry in entries[:_LINES_MAX]
    ]
    return checks + [failed(name, f"So are {len(entries) - _LINES_MAX:,} more.")] * (len(entries) > _LINES_MAX)
