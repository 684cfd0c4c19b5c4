"""Probes for limits of time. Each returns whether its subject still holds after `n` seconds."""

from tests.limits.refusal_probes import MORNING
from tests.limits.truncation_probes import notification
from tests.support.ics import calendar, event
from tickwell.api.sessions import Sessions
from tickwell.features.calendar.agenda import Reminders, span
from tickwell.features.calendar.parser import expand
from tickwell.features.desktop import notifications


async def link(rig, n):
    sessions = Sessions(rig.device)
    code = sessions.link()
    await rig.advance(n)
    return bool(await sessions.open(code))


async def session(rig, n):
    sessions = Sessions(rig.device)
    token = await sessions.open(sessions.link())
    await rig.advance(n)
    return await sessions.is_open(token)


def twin(rig, n):
    toasts = notifications.ToastFilter()
    return toasts.add(notification("Hello"), 0) and not toasts.add(notification("Hello"), n)


def settling(rig, n):
    toasts = notifications.ToastFilter()
    return not toasts.add(notification("50%", replaces=7), 0) and not toasts.take_settled(n)


def grace(rig, n):
    reminders = Reminders("work", MORNING - 1)
    reminders.update(expand(calendar(event("e", "DTSTART:20270303T080000Z")), span(MORNING), "UTC", 0), MORNING - 1)
    return bool(reminders.due(MORNING + n))


PROBES = {
    "console_link_seconds": link,
    "console_session_seconds": session,
    "toast_twin_seconds": twin,
    "toast_settle_seconds": settling,
    "reminder_grace_seconds": grace,
}
