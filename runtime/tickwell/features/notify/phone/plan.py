"""Decides which reminders the phone's server should hold, and which of those that it holds are out of date. No I/O."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from tickwell import limits
from tickwell.features.notify.phone.cards import Words
from tickwell.features.notify.targets import Target
from tickwell.operations import timing
from tickwell.records import datasets, fleet, rota
from tickwell.records.occurrences import Ref, State
from tickwell.records.triggers import reminder, status, trigger
from tickwell.records.triggers.definition import Definition
from tickwell.records.triggers.kinds import Cron, Interval, Once
from tickwell_spaces import catalog, ids
from tickwell_spaces.record import Record
from tickwell_spaces.snapshot import Snapshot

NOTICE_S = 8
"""A reminder that is due sooner is left to its device: ntfy delays a message by at least ten seconds."""


class Notice(NamedTuple):
    ref: Ref
    words: Words
    mark: str
    """Names the target and the words, so that a change of either shows."""


class Plan(NamedTuple):
    withdraw: list[Ref]
    hand_over: list[Notice]
    """Each reminder's next occurrence comes before any one's second, so a frequent one crowds no other out."""
    outdated: set[Ref]
    """Those of `hand_over` that replace a notice. If they cannot, it must be withdrawn."""


def make(snapshot: Snapshot, target: Target, now: float, horizon_s: float) -> Plan:
    ranked = sorted(
        (rank, notice.ref.at, notice)
        for notices in islice(_upcoming(snapshot, target, now, now + horizon_s), limits.ahead_notices_max)
        for rank, notice in enumerate(notices)
    )
    wanted = {notice.ref: notice for *_, notice in ranked[: limits.ahead_notices_max]}
    plan = Plan([], [], set())
    for state in held(snapshot, now):
        notice = _as_it_is_now(snapshot, target, state.ref) if horizon_s else None
        if notice and notice.mark == state.fields["ahead"]:
            wanted.pop(state.ref, None)
        elif notice and state.ref.at >= now + NOTICE_S:
            wanted[state.ref] = notice
            plan.outdated.add(state.ref)
        else:
            plan.withdraw.append(state.ref)
    plan.hand_over.extend(wanted.values())
    return plan


def held(snapshot: Snapshot, now: float) -> list[State]:
    """Returns the occurrences that the server has been given, and that are not yet due."""
    states = (
        State.of(dataset.space, record)
        for dataset in snapshot.datasets(datasets.OCCURRENCES)
        for record in snapshot.later_than(dataset, now)
    )
    return [state for state in states if state.is_ahead]


def _upcoming(snapshot: Snapshot, target: Target, now: float, last: float) -> Iterator[list[Notice]]:
    """Yields the coming notices of each reminder that has any, soonest first."""
    statement = """SELECT next, space, id FROM board INDEXED BY board_by_next
                   WHERE space = ? AND next IS NOT NULL AND next <= ? ORDER BY next LIMIT ?"""
    spaces, most = catalog.list_spaces(snapshot), limits.due_then_triggers_max
    rows = sorted(row for space in spaces for row in snapshot.sql.execute(statement, (space.id, last, most)).fetchall())
    for _, space, trigger_id in rows:
        record = snapshot.live(datasets.on_anchor(space, datasets.TRIGGERS), trigger_id)
        if record and (defined := _plain(snapshot, target, space, record)):
            times = timing.coming(record, defined, now, limits.ahead_notices_per_reminder_per_day_max // 3)
            if notices := [
                _notice(target, Ref(space, record.id, at), record) for at in times if now + NOTICE_S <= at <= last
            ]:
                yield notices


def _as_it_is_now(snapshot: Snapshot, target: Target, ref: Ref) -> Notice | None:
    record = snapshot.live(datasets.on_anchor(ref.space, datasets.TRIGGERS), ref.trigger)
    if not record or not (defined := _plain(snapshot, target, ref.space, record)):
        return None
    return _notice(target, ref, record) if timing.following(record, defined, ref.at - 0.002) == ref.at else None


def _plain(snapshot: Snapshot, target: Target, space: str, record: Record) -> Definition | None:
    """Returns the definition of a reminder for this phone whose times are certain, and None for any other trigger."""
    if not reminder.is_reminder(record.fields) or not isinstance(defined := trigger.definition(record), Definition):
        return None
    when, action, devices = defined.when, defined.action, fleet.load(snapshot)
    is_on = status.view(record)["enabled"] is True and status.is_switched_on(record, defined)
    is_free = isinstance(when, Once) or action.ignore_rota or not rota.load(snapshot, space).enabled
    is_certain = isinstance(when, Once | Cron | Interval) and is_free and not action.jitter_s
    # An older device would send its own notice too, and each member of a group sends one.
    is_sent_once = devices.outdated.isdisjoint(devices.candidates(record.id, action.owner, action.failover))
    is_sent_once = is_sent_once and not trigger.is_for_all(record)
    is_for_it = reminder.reach(action.args).takes(target.name)
    return defined if is_on and is_certain and is_sent_once and is_for_it else None


def _notice(target: Target, ref: Ref, record: Record) -> Notice:
    text, priority = reminder.text_of(record.fields), reminder.reach(record.fields["args"]).priority
    words = Words(reminder.title(text.strip().partition("\n")[0]), reminder.PREFIX + text, priority)
    return Notice(ref, words, f"{target.id} {ids.derive(text, priority or '', target.nudge)}")
