"""The process that parses a calendar's text into an agenda. A device starts it, and never imports it.

Anyone who can send an invitation can put a rule in a calendar that takes for ever to work out, and icalendar gives up
on a whole file for one bad line. So the text is split into events first, and each is parsed alone, against a timer.
"""

import contextlib
import json
import re
import signal
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, date, datetime, timedelta, tzinfo
from typing import Any

import icalendar
import recurring_ical_events

from tickwell import limits
from tickwell.features.calendar.agenda import DAY, Agenda, Entry
from tickwell.times import zones
from tickwell_spaces import ids

_FLAGS = re.IGNORECASE | re.MULTILINE
_BEGIN = re.compile(r"^(?=BEGIN:(?:VEVENT|VTIMEZONE|VTODO|VJOURNAL|VFREEBUSY)[ \t]*$|END:VCALENDAR)", _FLAGS)
_ALARM = re.compile(r"^BEGIN:VALARM(?s:.*?)(?:^END:VALARM|\Z)", _FLAGS)
_OPEN_ENDED = re.compile(r"^(?:RRULE|RDATE|DURATION:P\d)", _FLAGS)
_DATE = re.compile(r"^(?:DTSTART|DTEND|TRIGGER).*:(\d{8})", _FLAGS)
_TZID = re.compile(r';TZID=(?:"([^"\n]*)"|([^:;\n]*))', _FLAGS)
_FIRST_TRY_S = 0.1  # Nearly every event needs a hundredth of this. The others wait until the rest are done.

_MEETING_PROPERTIES = ("ATTENDEE", "ORGANIZER", "CONFERENCE", "X-GOOGLE-CONFERENCE", "X-MICROSOFT-SKYPETEAMSMEETINGURL")
_AWAY = re.compile(r"\bout of (the )?office\b|\bOOO\b", re.IGNORECASE)
_FAR_S = 3_660 * DAY


class _Timeout(BaseException):
    """Raised when a timer runs out. It is no Exception, so that a library's `except Exception` cannot catch it."""


class _Zones:
    """The time zones that the calendar itself defines. icalendar remembers each one that it has parsed."""

    def __init__(self, definitions: list[str], until: datetime, deadline: float) -> None:
        self._definitions = {_property("TZID", each).replace("\\", ""): each for each in definitions}
        self._until, self._deadline = until, deadline
        self.reset()

    def reset(self) -> None:
        """Forgets every parsed zone. One that a timer has interrupted is left locked, or with only some transitions."""
        icalendar.timezone.tzp.use("zoneinfo")
        self._loaded: set[str] = set()

    def load_for(self, event: str) -> None:
        """Parses the zones that an event names, each on its own timer.

        A zone that fails is dropped, and its events are later left out with that reason.
        """
        names = {(quoted or bare).replace("\\", "") for quoted, bare in _TZID.findall(event)}
        while wanted := (names & self._definitions.keys()) - self._loaded:
            name = min(wanted)
            try:
                with _timer(limits.calendar_event_cpu_seconds, self._deadline):
                    icalendar.Calendar.from_ical(f"BEGIN:VCALENDAR\n{self._definitions[name]}END:VCALENDAR\n")
                    self._until.astimezone(icalendar.timezone.tzp.timezone(name))
                self._loaded.add(name)
            except (Exception, _Timeout):
                del self._definitions[name]
                self.reset()


def expand(text: str, span: tuple[float, float], tz: str, lead_s: float | None) -> Agenda:
    deadline, zone = time.process_time() + limits.calendar_cpu_seconds, zones.zone(tz)
    head, definitions, events = _split(text)
    defined = _Zones(definitions, datetime.fromtimestamp(span[1], UTC), deadline)
    past = f"{datetime.fromtimestamp(span[0] - 2 * DAY, UTC):%Y%m%d}"
    waiting = sorted((uid for uid in events if not _is_over(events[uid], past)), key=lambda uid: _risk(events[uid]))
    entries: list[Entry] = []
    reasons: dict[str, str] = {}
    for seconds in (_FIRST_TRY_S, limits.calendar_event_cpu_seconds):
        trying, waiting = waiting, []
        for uid in trying:
            try:
                defined.load_for(events[uid])
                with _timer(seconds, deadline):
                    found = _entries(f"{head}{events[uid]}END:VCALENDAR\n", uid, span, zone, lead_s)
                if len(entries) + len(found) > limits.calendar_entries_max:
                    raise _LeftOut(f"is past the limit of {limits.calendar_entries_max:,} entries")
                entries += found
            except _Timeout:
                waiting.append(uid)
                defined.reset()
            except Exception as error:
                reasons[uid] = str(error) if isinstance(error, _LeftOut) else "is malformed"
    reasons |= dict.fromkeys(waiting, "takes too long to work out")
    left_out = [f"“{_property('SUMMARY', events[uid])[:60] or uid[:60]}” {why}" for uid, why in reasons.items()]
    return Agenda(span[1], sorted(entries, key=lambda entry: (entry.start, entry.uid)), left_out)


def _split(text: str) -> tuple[str, list[str], dict[str, str]]:
    """Splits a calendar into the header for each event, the definitions of zones, and the events by UID.

    An event's text includes its exceptions.
    """
    first, *pieces = _BEGIN.split(re.sub(r"\n[ \t]", "", re.sub(r"\r+\n?", "\n", text)))
    definitions, events = [], defaultdict(list)
    for piece in pieces:
        kind = piece[:15].upper()
        end = re.search(r"^END:(?:VEVENT|VTIMEZONE)", piece, _FLAGS)
        whole = f"{piece[: end.end()]}\n" if end else piece
        if kind == "BEGIN:VTIMEZONE":
            # Outlook starts its yearly rules in 1601, and every look at the zone counts from there.
            definitions.append(whole.replace("DTSTART:16010101", "DTSTART:19700101"))
        elif kind.startswith("BEGIN:VEVENT"):
            own = _ALARM.sub("", whole)
            uid = _property("UID", own) or ids.derive(_property("SUMMARY", own), _property("DTSTART", own))
            events[uid[: limits.calendar_text_chars_max]].append(whole)
    default_zone = _property("X-WR-TIMEZONE", first)
    head = "BEGIN:VCALENDAR\n" + (f"X-WR-TIMEZONE:{default_zone}\n" if default_zone else "")
    return head, definitions, {uid: "".join(parts) for uid, parts in events.items()}


def _property(name: str, text: str) -> str:
    found = re.search(rf"^{name}(?:;[^:\n]*)?:(.*)", text, _FLAGS)
    return found[1].strip() if found else ""


def _is_over(event: str, past: str) -> bool:
    """Returns whether the event is wholly in the past. Most of a calendar is, and need not be parsed."""
    return not _OPEN_ENDED.search(event) and max(_DATE.findall(event), default=past) < past


def _risk(event: str) -> int:
    """Ranks an event by how slow its rule may be, so that if time runs out it is the unusual rules that are left."""
    rule = _property("RRULE", event).upper()
    return bool(rule) + ("BYSETPOS" in rule) + 2 * bool(re.search("SECOND|MINUTE|HOUR", rule))


@contextlib.contextmanager
def _timer(seconds: float, deadline: float) -> Iterator[None]:
    """Raises `_Timeout` in the block after this much processor time, or at the deadline.

    Counting processor time means that a busy machine leaves nothing out.
    """

    def on_timeout(*_: object) -> None:
        raise _Timeout

    if (seconds := min(seconds, deadline - time.process_time())) <= 0:
        raise _Timeout
    signal.signal(signal.SIGPROF, on_timeout)
    signal.setitimer(signal.ITIMER_PROF, seconds, _FIRST_TRY_S)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


def main() -> None:
    json.dump(expand(*json.load(sys.stdin)), sys.stdout)


class _LeftOut(Exception):
    """Raised to leave an event out. Its message is the rest of a sentence about the event."""


def _entries(text: str, uid: str, span: tuple[float, float], zone: tzinfo, lead_s: float | None) -> list[Entry]:
    """Expands one event, with its repeats and exceptions, into entries. `text` is a calendar that holds it alone."""
    calendar: Any = icalendar.Calendar.from_ical(text)
    for event in calendar.walk("VEVENT"):
        for given in filter(None, map(event.get, ("DTSTART", "DTEND"))):
            if "TZID" in given.params and isinstance(given.dt, datetime) and not given.dt.tzinfo:
                # icalendar would read the time as floating.
                raise _LeftOut("is in a time zone that is neither known nor defined")
    repeats = any("RRULE" in event for event in calendar.walk("VEVENT"))
    first, last = span
    bounds = (datetime.fromtimestamp(at, UTC) for at in (first, last if repeats else last + _FAR_S))
    if len(events := recurring_ical_events.of(calendar).between(*bounds)) > limits.calendar_repeats_max:
        raise _LeftOut(f"repeats too often, over {limits.calendar_repeats_max:,} times")
    found: list[Entry] = []
    fixed: set[float] = set()
    for event in sorted(events, key=lambda event: _datetime(event["DTSTART"].dt, zone)):
        if _upper_text(event, "STATUS") == "CANCELLED":
            continue
        start, end = _datetime(event["DTSTART"].dt, zone), _datetime(event["DTEND"].dt, zone)
        alarms = [
            alarm for alarm in event.walk("VALARM") if "TRIGGER" in alarm and _upper_text(alarm, "ACTION") != "NONE"
        ]
        times = {start.timestamp() - lead_s} if lead_s is not None and not alarms else set()
        for alarm in alarms[: limits.calendar_alarms_max]:
            alarm_times = set(_alarm_times(alarm, start, end, zone))
            # An alarm at a fixed time belongs to the first repeat that it precedes.
            if not isinstance(alarm["TRIGGER"].dt, timedelta):
                alarm_times = {at for at in alarm_times - fixed if not repeats or at <= end.timestamp()}
                fixed |= alarm_times
            times |= alarm_times
        kept = sorted(at for at in times if first <= at < last)[-limits.calendar_alarms_max :]
        if kept or start.timestamp() < last:
            payload = _payload(event, zone)
            found.append(Entry(uid, start.timestamp(), end.timestamp(), kept, _is_busy(event, payload), payload))
    return found


def _alarm_times(alarm: Any, start: datetime, end: datetime, zone: tzinfo) -> Iterator[float]:
    trigger = alarm["TRIGGER"]
    if isinstance(offset := trigger.dt, timedelta):
        anchor = end if str(trigger.params.get("RELATED")).upper() == "END" else start
        days = timedelta(days=int(offset / timedelta(days=1)))  # Days follow the wall clock, and hours do not.
        at = (anchor + days).timestamp() + (offset - days).total_seconds()
    else:
        at = _datetime(trigger.dt, zone).timestamp()
    yield at
    if "DURATION" in alarm:
        for count in range(min(int(alarm.get("REPEAT", 0)), limits.calendar_alarms_max - 1)):
            yield at + (count + 1) * alarm["DURATION"].dt.total_seconds()


def _payload(event: Any, zone: tzinfo) -> dict[str, Any]:
    return {
        "subject": _text(event, "SUMMARY"),
        "start": _iso(event["DTSTART"].dt, zone),
        "end": _iso(event["DTEND"].dt, zone),
        "location": _text(event, "LOCATION"),
        "is_meeting": any(name in event for name in _MEETING_PROPERTIES),
        "organizer": re.sub("(?i)^mailto:", "", _text(event, "ORGANIZER")),
    }


def _is_busy(event: Any, payload: dict[str, Any]) -> bool:
    shown_as = _upper_text(event, "X-MICROSOFT-CDO-BUSYSTATUS")
    is_opaque = _upper_text(event, "TRANSP") != "TRANSPARENT" and shown_as != "FREE"
    return shown_as == "OOF" or (is_opaque and bool(payload["is_meeting"] or _AWAY.search(payload["subject"])))


def _datetime(when: date, zone: tzinfo) -> datetime:
    moment = when if isinstance(when, datetime) else datetime.combine(when, datetime.min.time())
    return moment if moment.tzinfo else moment.replace(tzinfo=zone)


def _iso(when: date, zone: tzinfo) -> str:
    return (_datetime(when, zone).astimezone(zone) if isinstance(when, datetime) else when).isoformat()


def _text(component: Any, name: str) -> str:
    found = component.get(name, "")
    return str(found[0] if isinstance(found, list) else found).strip()[: limits.calendar_text_chars_max]


def _upper_text(component: Any, name: str) -> str:
    return _text(component, name).upper()
