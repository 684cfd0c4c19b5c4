"""The core's operations. Routes are tried in this order, so the busiest come first."""

from tickwell.operations import (
    devices,
    diagnosis,
    events,
    listing,
    programs,
    prune,
    records,
    reminders,
    runs,
    scheduling,
    shifts,
    spaces,
    triggers,
    work,
)

_MODULES = (records, events, work, reminders, scheduling, triggers, listing, diagnosis, prune, shifts, spaces, programs)

OPERATIONS = [operation for module in (*_MODULES, runs, devices) for operation in module.OPERATIONS]
