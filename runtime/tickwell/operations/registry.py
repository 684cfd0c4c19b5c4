"""The core's operations. Routes are tried in this order, so the busiest come first."""

from tickwell.operations import (
    devices,
    diagnosis,
    events,
    finishing,
    listing,
    programs,
    prune,
    records,
    reminders,
    rescheduling,
    runs,
    scheduling,
    shifts,
    spaces,
    triggers,
    work,
)

_MODULES = (records, events, work, reminders, rescheduling, scheduling, triggers, listing, diagnosis, prune, shifts)

OPERATIONS = [
    operation for module in (*_MODULES, finishing, spaces, programs, runs, devices) for operation in module.OPERATIONS
]
