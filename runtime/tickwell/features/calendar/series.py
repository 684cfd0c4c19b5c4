"""One event with its repeats and exceptions, as entries of an agenda. Only the reading process imports this."""

import re
from collections.abc import Iterator
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from typing import Any

import icalendar
import recurring_ical_events

from tickwell import limits
from tickwell.features.calendar.agenda import DAY, Entry

_OF_A_MEETING = ("ATTENDEE", "ORGANIZER", "CONFERENCE", "X-GOOGLE-CONFERENCE", "X-MICROSOFT-SKYPETEAMSMEETINGURL")
_AWAY = re.compile(r"\bout of (the )?office\b|\bOOO\b", re.IGNORECASE)
_FAR_S = 3_660 * DAY


class LeftOut(Exception):
    """With the rest of a sentence about the event."""


def entries(text: str, uid: str, span: tuple[float, float], zone: tzinfo, lead_s: float | None) -> list[Entry]:
    """`text` is a calendar that holds this event alone."""
    calendar: Any = icalendar.Calendar.from_ical(text)
    for event in calendar.walk("VEVENT"):
        for given in filter(None, map(event.get, ("DTSTART", "DTEND"))):
            if "TZID" in given.params and isinstance(given.dt, datetime) and not given.dt.tzinfo:
                raise LeftOut("is in a time zone that is neither known nor defined")  # It would be read as floating.
    repeats = any("RRULE" in event for event in calendar.walk("VEVENT"))
    first, last = span
    bounds = (datetime.fromtimestamp(at, UTC) for at in (first, last if repeats else last + _FAR_S))
    if len(events := recurring_ical_events.of(calendar).between(*bounds)) > limits.calendar_repeats_max:
        raise LeftOut(f"repeats too often, over {limits.calendar_repeats_max:,} times")
    found: list[Entry] = []
    fixed: set[float] = set()
    for event in sorted(events, key=lambda event: _moment(event["DTSTART"].dt, zone)):
        if _word(event, "STATUS") == "CANCELLED":
            continue
        start, end = _moment(event["DTSTART"].dt, zone), _moment(event["DTEND"].dt, zone)
        alarms = [alarm for alarm in event.walk("VALARM") if "TRIGGER" in alarm and _word(alarm, "ACTION") != "NONE"]
        times = {start.timestamp() - lead_s} if lead_s is not None and not alarms else set()
        for alarm in alarms[: limits.calendar_alarms_max]:
            rings = set(_rings(alarm, start, end, zone))
            if not isinstance(alarm["TRIGGER"].dt, timedelta):  # It belongs to the first repeat that it precedes.
                rings = {at for at in rings - fixed if not repeats or at <= end.timestamp()}
                fixed |= rings
            times |= rings
        kept = sorted(at for at in times if first <= at < last)[-limits.calendar_alarms_max :]
        if kept or start.timestamp() < last:
            payload = _payload(event, zone)
            found.append(Entry(uid, start.timestamp(), end.timestamp(), kept, _is_busy(event, payload), payload))
    return found


def _rings(alarm: Any, start: datetime, end: datetime, zone: tzinfo) -> Iterator[float]:
    trigger = alarm["TRIGGER"]
    if isinstance(offset := trigger.dt, timedelta):
        anchor = end if str(trigger.params.get("RELATED")).upper() == "END" else start
        days = timedelta(days=int(offset / timedelta(days=1)))  # Days follow the wall clock, and hours do not.
        at = (anchor + days).timestamp() + (offset - days).total_seconds()
    else:
        at = _moment(trigger.dt, zone).timestamp()
    yield at
    if "DURATION" in alarm:
        for count in range(min(int(alarm.get("REPEAT", 0)), limits.calendar_alarms_max - 1)):
            yield at + (count + 1) * alarm["DURATION"].dt.total_seconds()


def _payload(event: Any, zone: tzinfo) -> dict[str, Any]:
    return {
        "subject": _text(event, "SUMMARY"),
        "start": _shown(event["DTSTART"].dt, zone),
        "end": _shown(event["DTEND"].dt, zone),
        "location": _text(event, "LOCATION"),
        "is_meeting": any(name in event for name in _OF_A_MEETING),
        "organizer": re.sub("(?i)^mailto:", "", _text(event, "ORGANIZER")),
    }


def _is_busy(event: Any, payload: dict[str, Any]) -> bool:
    shown_as = _word(event, "X-MICROSOFT-CDO-BUSYSTATUS")
    is_opaque = _word(event, "TRANSP") != "TRANSPARENT" and shown_as != "FREE"
    return shown_as == "OOF" or (is_opaque and bool(payload["is_meeting"] or _AWAY.search(payload["subject"])))


def _moment(when: date, zone: tzinfo) -> datetime:
    moment = when if isinstance(when, datetime) else datetime.combine(when, time())
    return moment if moment.tzinfo else moment.replace(tzinfo=zone)


def _shown(when: date, zone: tzinfo) -> str:
    return (_moment(when, zone).astimezone(zone) if isinstance(when, datetime) else when).isoformat()


def _text(component: Any, name: str) -> str:
    found = component.get(name, "")
    return str(found[0] if isinstance(found, list) else found).strip()[: limits.calendar_text_chars_max]


def _word(component: Any, name: str) -> str:
    return _text(component, name).upper()
