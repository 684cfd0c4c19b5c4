"""The process that turns a calendar's text into an agenda.

Anyone who can send an invitation can put a rule in a calendar that takes for ever to work out, and the parser gives up
on a whole file for one bad line. So the text is cut into events first, and each is read alone, against a timer.
"""

import contextlib
import json
import re
import signal
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime

import icalendar

from tickwell import limits
from tickwell.features.calendar import series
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


class _Overdue(BaseException):
    """No `except Exception` of a library may catch it."""


class _Zones:
    """The calendar's own definitions. icalendar remembers each that it has parsed."""

    def __init__(self, definitions: list[str], until: datetime, deadline: float) -> None:
        self._definitions = {_value("TZID", each).replace("\\", ""): each for each in definitions}
        self._until, self._deadline = until, deadline
        self.forget()

    def forget(self) -> None:
        """A zone that a timer has interrupted is left locked, or with only some of its changes."""
        icalendar.timezone.tzp.use("zoneinfo")
        self._provided: set[str] = set()

    def provide(self, event: str) -> None:
        """On a timer of their own. An event whose zone is missing says so."""
        names = {(quoted or bare).replace("\\", "") for quoted, bare in _TZID.findall(event)}
        while wanted := (names & self._definitions.keys()) - self._provided:
            name = min(wanted)
            try:
                with _timer(limits.calendar_event_cpu_seconds, self._deadline):
                    icalendar.Calendar.from_ical(f"BEGIN:VCALENDAR\n{self._definitions[name]}END:VCALENDAR\n")
                    self._until.astimezone(icalendar.timezone.tzp.timezone(name))
                self._provided.add(name)
            except (Exception, _Overdue):
                del self._definitions[name]
                self.forget()


def expand(text: str, span: tuple[float, float], tz: str, lead_s: float | None) -> Agenda:
    deadline, zone = time.process_time() + limits.calendar_cpu_seconds, zones.zone(tz)
    head, definitions, events = _cut(text)
    defined = _Zones(definitions, datetime.fromtimestamp(span[1], UTC), deadline)
    past = f"{datetime.fromtimestamp(span[0] - 2 * DAY, UTC):%Y%m%d}"
    waiting = sorted((uid for uid in events if not _is_over(events[uid], past)), key=lambda uid: _risk(events[uid]))
    entries: list[Entry] = []
    faults: dict[str, str] = {}
    for seconds in (_FIRST_TRY_S, limits.calendar_event_cpu_seconds):
        trying, waiting = waiting, []
        for uid in trying:
            try:
                defined.provide(events[uid])
                with _timer(seconds, deadline):
                    found = series.entries(f"{head}{events[uid]}END:VCALENDAR\n", uid, span, zone, lead_s)
                if len(entries) + len(found) > limits.calendar_entries_max:
                    raise series.LeftOut(f"is past the limit of {limits.calendar_entries_max:,} entries")
                entries += found
            except _Overdue:
                waiting.append(uid)
                defined.forget()
            except Exception as error:
                faults[uid] = str(error) if isinstance(error, series.LeftOut) else "is malformed"
    faults |= dict.fromkeys(waiting, "takes too long to work out")
    left_out = [f"“{_value('SUMMARY', events[uid])[:60] or uid[:60]}” {why}" for uid, why in faults.items()]
    return Agenda(span[1], sorted(entries, key=lambda entry: (entry.start, entry.uid)), left_out)


def _cut(text: str) -> tuple[str, list[str], dict[str, str]]:
    """What goes before an event, the definitions of zones, and the events with their exceptions by UID."""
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
            uid = _value("UID", own) or ids.derive(_value("SUMMARY", own), _value("DTSTART", own))
            events[uid[: limits.calendar_text_chars_max]].append(whole)
    usual = _value("X-WR-TIMEZONE", first)
    head = "BEGIN:VCALENDAR\n" + (f"X-WR-TIMEZONE:{usual}\n" if usual else "")
    return head, definitions, {uid: "".join(parts) for uid, parts in events.items()}


def _value(name: str, text: str) -> str:
    found = re.search(rf"^{name}(?:;[^:\n]*)?:(.*)", text, _FLAGS)
    return found[1].strip() if found else ""


def _is_over(event: str, past: str) -> bool:
    """Most of a calendar is history, which need not be parsed."""
    return not _OPEN_ENDED.search(event) and max(_DATE.findall(event), default=past) < past


def _risk(event: str) -> int:
    """If time runs out, it is the unusual rules that are left."""
    rule = _value("RRULE", event).upper()
    return bool(rule) + ("BYSETPOS" in rule) + 2 * bool(re.search("SECOND|MINUTE|HOUR", rule))


@contextlib.contextmanager
def _timer(seconds: float, deadline: float) -> Iterator[None]:
    """Of processor time, so that a busy machine leaves nothing out."""

    def ring(*_: object) -> None:
        raise _Overdue

    if (seconds := min(seconds, deadline - time.process_time())) <= 0:
        raise _Overdue
    signal.signal(signal.SIGPROF, ring)
    signal.setitimer(signal.ITIMER_PROF, seconds, _FIRST_TRY_S)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


def main() -> None:
    json.dump(expand(*json.load(sys.stdin)), sys.stdout)
