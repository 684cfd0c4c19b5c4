"""A device's store: how its datasets read, the tables beside them, and the hooks that keep those in step."""

import contextlib
from functools import partial

from tickwell.features.agent import chat_expiry, chat_turns
from tickwell.features.notify import notices, watermarks
from tickwell.home import Home
from tickwell.operations import listing
from tickwell.records import audit, datasets, events, programs, quarantine
from tickwell.records.triggers import permissions, status
from tickwell.records.triggers.owner_warnings import OwnerWarnings
from tickwell.runs import approvals, children, receipts, tables
from tickwell.runs.stopping import Stops
from tickwell.runs.transitions import Transitions
from tickwell.runs.work import attempts, ledger
from tickwell.scheduler import inbox, retention, timetable
from tickwell.scheduler.leases import pending
from tickwell.scheduler.timetable import Timetable
from tickwell_spaces import chat
from tickwell_spaces.clock import Clock
from tickwell_spaces.connection import ThreadedConnection
from tickwell_spaces.keys import DeviceKey
from tickwell_spaces.layout import Layout
from tickwell_spaces.store import Connect, Store
from tickwell_spaces.sync.presence import Presence
from tickwell_spaces.transaction import Hooks

LAYOUT = Layout(
    datasets.BOUNDS,
    shapes={
        chat.MESSAGES: chat.SHAPE,
        datasets.TRIGGERS: status.SHAPE,
        datasets.RUN_REQUESTS: audit.SHAPE,
        datasets.AUDIT: audit.SHAPE,
        datasets.EVENTS: events.SHAPE,
        datasets.APPROVALS: approvals.SHAPE,
        datasets.LEDGER: ledger.SHAPE,
        datasets.TRIGGER_RUNS: receipts.SHAPE,
        datasets.OTHER_RUNS: receipts.SHAPE,
        datasets.PROGRAMS: programs.SHAPE,
    },
    views_version=1,
    urgent=datasets.URGENT,
    urgent_while_new=frozenset(
        [datasets.TRIGGER_RUNS]
    ),  # A device that is handed a trigger must know of its last events.
    migrations={
        "answering": chat_turns.MIGRATIONS,
        "children": children.MIGRATIONS,
        "contests": pending.MIGRATIONS,
        "inbox": inbox.MIGRATIONS,
        "board": listing.MIGRATIONS,
        "chains": permissions.MIGRATIONS,
        "work": attempts.MIGRATIONS,
        "quarantine": quarantine.MIGRATIONS,
        "rules": events.MIGRATIONS,
        "runs": tables.MIGRATIONS,
        "stumbles": notices.MIGRATIONS,
        "timetable": timetable.MIGRATIONS,
    },
)


def open_store(
    home: Home,
    key: DeviceKey,
    clock: Clock,
    table: Timetable,
    connect: Connect = ThreadedConnection.open,
    presence: Presence | None = None,
) -> contextlib.AbstractAsyncContextManager[Store]:
    """Opens the store with its indexes kept in step. The caller holds the home's lock.

    Only a running device gives its `presence`. Without it no event is noted, so joining or restoring fires nothing.
    """
    listener = inbox.Inbox(table.device, table.alarm)
    stops = Stops(table.alarm.bring_forward)
    tell, unanswered = notices.Notices(table.device), chat_turns.Unanswered(table.alarm)
    cursors = attempts.WorkIndex(Transitions(table.device, table.alarm.bring_forward))
    hooks: Hooks = {
        chat.MESSAGES: [tell.follow_message, unanswered.follow_message, chat_expiry.reject_expired],
        datasets.ANSWERED: [unanswered.follow_mark],
        datasets.TRIGGERS: [
            table.note,
            listing.follow,
            events.index_rule,
            stops.follow_trigger,
            pending.follow_trigger,
            listener.follow_trigger,
            tell.follow_trigger,
        ],
        datasets.TRIGGER_RUNS: [stops.follow_receipt, pending.follow_receipt, retention.reject_expired],
        datasets.OTHER_RUNS: [stops.follow_receipt, pending.follow_receipt, retention.reject_expired],
        datasets.RUN_REQUESTS: [retention.reject_expired],
        datasets.EVENTS: [retention.reject_expired],
        datasets.AUDIT: [retention.reject_expired],
        datasets.APPROVALS: [
            approvals.follower(table.alarm.bring_forward),
            tell.follow_approval,
            retention.reject_expired,
        ],
        datasets.LEDGER: [watermarks.unless_settled(cursors.follow), notices.follow_fact],
        watermarks.WATERMARKS.name: [watermarks.follower(table.alarm.bring_forward)],
    }
    opening = partial(Store.open, home.database, key.database, LAYOUT, clock.now, hooks, connect)
    if not presence:
        return opening()
    return opening(listener, {datasets.TRIGGERS: lambda snapshot: OwnerWarnings(snapshot, presence).annotate})
