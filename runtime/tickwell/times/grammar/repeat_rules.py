"""The grammar's rules for repeats, their exceptions and their ends."""

import re

from tickwell.times.durations import UNIT, Span, read_span
from tickwell.times.grammar.parts import Cycle, Found
from tickwell.times.grammar.rules import AND, LENGTH, NO_MORE, ORDINAL, PERIOD, THROUGH, Either, Match, Rule, Trust
from tickwell.times.words import MONTH, WEEKDAY, month_number, ordinal_number, unclear, weekday_number
from tickwell_spaces.errors import excerpt

_EVERY = "(?:(?:on |once )?(?:every|each)(?: single)?)"
_WORKDAY = "(?:week ?|work ?|working |business )day"
_ONE = rf"(?:({WEEKDAY})s?(?:{THROUGH}({WEEKDAY})s?)?|({_WORKDAY}|week ?night|weekend(?: day)?)s?)\b"
_ITEM = re.sub(r"\((?!\?)", "(?:", _ONE)
_WEEKDAYS = f"{_ITEM}(?:{AND}(?:on |every )?{_ITEM})*"
_MONTHS = f"{MONTH}(?:{THROUGH}{MONTH})?(?:{AND}{MONTH})*"
_PLACE = f"(?:(?:second|2nd)(?: to the | to |-to-| |-)last|next[ -]to[ -]last|penultimate|{ORDINAL}|last|final)"
_DAY = rf"(?:{ORDINAL}|\d\d?)"
_PLACES = f"{_PLACE}(?:{AND}(?:the )?{_PLACE})*"
_OF = "(?: (?:of|in) (the|every|each) month)?"
_IN = f"(?: (?:of|in) ({_MONTHS})(?! \\d{{4}}))?"
_EXCEPT = (
    "(?:except|excluding|but not|apart from|other than|skipping|not|but)(?: for)?(?: on| at| in| during)?(?: the)?"
)
_HOW_OFTEN = r"(once|twice|thrice|\d\d? ?(?:times|x))"
_UNITS = {"quarter": Cycle("month", 3), "fortnight": Cycle("week", 2)} | {
    unit: Cycle(unit) for unit in ("day", "week", "month", "year")
}
_ADVERBS = {
    "daily": Cycle("day"),
    "weekly": Cycle("week"),
    "fortnightly": Cycle("week", 2),
    "monthly": Cycle("month"),
    "quarterly": Cycle("month", 3),
    "yearly": Cycle("year"),
    "annually": Cycle("year"),
}
_DOUBTFUL = {"bi-?weekly": Cycle("week", 2), "bi-?monthly": Cycle("month", 2)}
_DOUBTFUL |= {"(?:bi|semi)-?annually|half-yearly": Cycle("month", 6)}
_ONE_OF = {"week": Span(0, 7, 0), "month": Span(1, 0, 0), "year": Span(12, 0, 0)}
_HOUR = Span(0, 0, 3_600)


def _weekday_numbers(text: str) -> tuple[int, ...]:
    days = set[int]()
    for first, last, group in re.findall(_ONE, text):
        is_weekend = group.startswith("weekend")
        start, end = (5, 6) if is_weekend else (0, 4) if group else map(weekday_number, (first, last or first))
        days.update((start + ahead) % 7 for ahead in range((end - start) % 7 + 1))
    return tuple(sorted(days))


def _month_numbers(text: str) -> tuple[int, ...]:
    months = set[int]()
    for first, last in re.findall(rf"\b({MONTH})(?:{THROUGH}({MONTH}))?\b", text):
        start, end = month_number(first), month_number(last or first)
        months.update((start - 1 + ahead) % 12 + 1 for ahead in range((end - start) % 12 + 1))
    return tuple(sorted(months))


def _places(text: str) -> tuple[int, ...]:
    words = re.findall(rf"\b{_PLACE}\b", text.replace("final", "last"))
    return tuple(-2 if word.endswith(("-last", " last", "mate")) else ordinal_number(word) for word in words)


def _weekdays(found: Match) -> Found | None:
    """Reads several weekdays. One that is neither plural nor after "every" is a single day."""
    text, days = found[0], _weekday_numbers(found[0])
    is_plain = re.search(rf"every|each|week ?day|days\b|ends\b|nights\b|{WEEKDAY}{THROUGH}{WEEKDAY}", text)
    if not is_plain and (len(days) == 1 or not re.search(rf"\b{WEEKDAY}\b", text)):
        return None
    parts: Found = {"weekdays": days} | ({"periods": ("night",)} if "night" in text else {})
    return parts | ({} if is_plain else {"assumed": f"Took {excerpt(text)} as every week."})


def _every(span: Span) -> Found:
    if span.months and (span.days or span.seconds):
        raise unclear("Months differ in length, so a repeat cannot mix them with days or hours.")
    if span.months:
        return {"cycle": Cycle("month", span.months) if span.months % 12 else Cycle("year", span.months // 12)}
    if span.seconds or not span.days:
        return {"pace": span}
    return {"cycle": Cycle("day", span.days) if span.days % 7 else Cycle("week", span.days // 7), "elapsed": span}


def _every_unit(found: Match) -> Found | None:
    """Reads "every hour" as "every 1 hour"."""
    length = read_span(text := f"a {found[1]}", 0)
    return _every(length[0]) if length and length[1] == len(text) else None


def _every_nth(found: Match) -> Found:
    count, unit = 2 if found[1] in ("other", "") else ordinal_number(found[1]), found[2].removesuffix("s")
    if unit in ("hour", "minute"):
        return {"pace": Span(0, 0, count * (3_600 if unit == "hour" else 60))}
    if unit in _UNITS:
        return {"cycle": _UNITS[unit]._replace(every=_UNITS[unit].every * count)}
    return {"cycle": Cycle("day", count), "periods": (unit,)}


def _nth_weekday(found: Match) -> Found | Either | None:
    places, weekdays = _places(found[2]), _weekday_numbers(found[3])
    if max(places) > 5:
        return None
    parts: Found = {"nth": tuple((place, weekday) for place in places for weekday in weekdays)}
    parts |= _monthly(found[1], found[4])
    parts |= {"months": _month_numbers(found[5])} if found[5] else {}
    if found[1] and not (found[4] or found[5]) and len(places) == 1 and places[0] > 1:
        weeks = {"cycle": Cycle("week", places[0]), "weekdays": weekdays}
        return Either(f"{excerpt(found[0])} could count weeks, or count within the month.", [weeks, parts])
    return parts


def _month_days(found: Match) -> Found | None:
    """Reads days of the month. A single one, with nothing to say that it repeats, is a date."""
    days, repeats = _places(found[2]), bool(found[1] or found[4])
    if found[0].endswith(("every second", "each second")):
        return None
    if not repeats and len(days) == 1 and not (days[0] < 0 and found[3]):
        return None
    return {"days": days} | _monthly(found[1], found[4])


def _days_of(every: str, days: str, month: str) -> Found | None:
    """Reads "10 and 12 March"."""
    numbers = tuple(ordinal_number(day) for day in re.findall(rf"\b{_DAY}\b", days))
    if sorted(set(numbers)) != [*numbers] or numbers[-1] > 31:
        return None
    return {"days": numbers, "months": (month_number(month),)} | ({"each": True} if every else {})


def _monthly(every: str, of: str) -> Found:
    """Returns what "every" before a day, or "of the month" after it, says."""
    noted = {"assumed": 'Took "of the month" as every month.'} if of == "the" and not every else {}
    return {"each": True} | noted if every or of else {}


def _per_cycle(found: Match) -> Found:
    count = {"once": 1, "twice": 2, "thrice": 3}.get(found[1]) or int(found[1].rstrip("timesx "))
    if not count:
        raise unclear(f"{excerpt(found[0])} is never.")
    if (unit := found[2] or found[3]) in ("hour", "hourly"):
        return {"pace": Span(0, 0, 3_600 / count), "by_the_clock": True}
    return {"cycle": _UNITS.get(unit) or _ADVERBS[unit]} | ({"per_cycle": count} if count > 1 else {})


def _doubtful(found: Match) -> Found:
    cycle = next(cycle for words, cycle in _DOUBTFUL.items() if re.fullmatch(words, found[0]))
    return {"cycle": cycle, "assumed": f"Took {excerpt(found[0])} as every {cycle.every} {cycle.unit}s."}


def _no_unit(found: Match) -> Found:
    raise unclear(f"{excerpt(found[0])} needs a unit: say minutes, hours or days after the number.")


def _other_exception(found: Match) -> Found:
    advice = "Set the schedule without that, then pass over its dates with `tickwell skip`."
    raise unclear(f"After {excerpt(found[0])}, only weekdays and months are read. {advice}")


def _nothing(_: Match) -> Found:
    return {}


RULES = [
    Rule("hourly", lambda _: {"pace": _HOUR, "by_the_clock": True}, Trust.SHY),
    Rule("nightly", lambda _: {"cycle": Cycle("day"), "periods": ("night",)}, Trust.SHY),
    Rule("|".join(_ADVERBS), lambda m: {"cycle": _ADVERBS[m[0]]}, Trust.SHY),
    Rule(f"on an? ({'|'.join(_ADVERBS)}) basis", lambda m: {"cycle": _ADVERBS[m[1]]}),
    Rule("|".join(_DOUBTFUL), _doubtful, Trust.SHY),
    Rule("semi-?monthly", lambda _: {"cycle": Cycle("month"), "per_cycle": 2}, Trust.SHY),
    Rule(f"{_HOW_OFTEN} (?:(?:an?|per|each|every) (hour|day|week|month|year|quarter)|(daily|weekly|monthly|yearly))",
         _per_cycle, Trust.SURE),
    Rule(f"(?:of )?{_EVERY} (?:1 )?(day|week|month|year|quarter)(?: of the week)?",
         lambda m: {"cycle": _UNITS[m[1]]}, Trust.SURE),
    Rule(f"(?:of )?(?:{_EVERY} (other|{ORDINAL})|(?:on )?alternate) ((?:minute|hour|day|week|month|year|{PERIOD})s?)"
         "(?! of)", _every_nth, Trust.SURE),
    Rule(f"(?:{_EVERY} other|(?:on )?alternate) ({_WEEKDAYS})",
         lambda m: {"cycle": Cycle("week", 2), "weekdays": _weekday_numbers(m[1])}, Trust.SURE),
    Rule(f"{_EVERY} ([1-9]\\d?) ((?:{WEEKDAY}(?<=day)|weekend)s)",
         lambda m: {"cycle": Cycle("week", int(m[1])), "weekdays": _weekday_numbers(m[2])}, Trust.SURE),
    Rule(f"(?:({_EVERY}) |on )?(?:the )?({_PLACES}) ({WEEKDAY}s?(?: and {WEEKDAY}s?)?){_OF}{_IN}",
         _nth_weekday, Trust.SHY),
    Rule(f"(?:({_EVERY}) |on )?(?:the )?({_PLACES}) {_WORKDAY}s?{_OF}",
         lambda m: {"business_days": _places(m[2])} | _monthly(m[1], m[3])),
    Rule(f"(?:({_EVERY}) |on )?(?:the )?({_PLACES})( days?)?{_OF}", _month_days, Trust.SHY),
    Rule(f"(?:on )?(?:the )?({_PLACES})(?: days?)? of ({MONTH}(?:{AND}{MONTH})+)",
         lambda m: {"days": _places(m[1]), "months": _month_numbers(m[2]), "each": True}),
    Rule(f"(?:({_EVERY}) |on )?({MONTH}) (?:the )?({_DAY}(?:(?: ,)? (?:and )?{_DAY})*? and (?:the )?{_DAY}){NO_MORE}"
         f"(?! (?:of )?{MONTH}\\b)", lambda m: _days_of(m[1], m[3], m[2])),
    Rule(f"(?:({_EVERY}) |on )?(?:the )?({_DAY}(?:(?: ,)? (?:and )?{_DAY})*? and (?:the )?{_DAY})(?: of)? ({MONTH})"
         f"(?!{AND}{MONTH}\\b| {_DAY}(?: |$)(?![ap]m))", lambda m: _days_of(m[1], m[2], m[3])),
    Rule(f"(?:{_EVERY} month|monthly) at the (start|beginning|end)(?! of)",
         lambda m: {"days": (-1 if m[1] == "end" else 1,), "cycle": Cycle("month")}, Trust.SURE),
    Rule("(?:(?:at|on) )?(?:the )?(start|beginning|end) of (?:every|each) (month|quarter)",
         lambda m: {"days": (-1 if m[1] == "end" else 1,), "cycle": Cycle("month")}
         | ({"months": (3, 6, 9, 12) if m[1] == "end" else (1, 4, 7, 10)} if m[2] == "quarter" else {}), Trust.SURE),
    Rule("(?:in months that have (?:1|it|them))", lambda _: {"skips_short_months": True}, Trust.SURE),
    Rule(f"(?:of )?{_EVERY} {LENGTH}", lambda m: _every(m.span), Trust.SURE),
    Rule(f"{_EVERY} ((?:half[ -])?(?:{UNIT})(?: and a half)?)", _every_unit, Trust.SURE),
    Rule(f"(?:{_EVERY} |on |from )?{_WEEKDAYS}", _weekdays),
    Rule(f"(?:in the )?({PERIOD})s", lambda m: {"each": True, "periods": (m[1],)}, Trust.SHY),
    Rule(f"(?<!starting )(?<!beginning )(?:of |in |during |from |(?:of )?{_EVERY} )({_MONTHS})"
         f"(?! (?:the )?(?:{ORDINAL}|\\d\\d?)(?: |$)(?![ap]m))",
         lambda m: {"months": _month_numbers(m[1])} | ({"each": True} if re.search("every|each", m[0]) else {}),
         Trust.WEAK),
    Rule("by the clock", lambda _: {"by_the_clock": True}, Trust.WEAK),
    Rule(f"{_EXCEPT} ({_WEEKDAYS})", lambda m: {"not_weekdays": _weekday_numbers(m[1])}, Trust.SURE),
    Rule(f"{_EXCEPT} ({_MONTHS})(?! \\d)", lambda m: {"not_months": _month_numbers(m[1])}, Trust.SURE),
    Rule("except|excluding", _other_exception, Trust.WEAK),
    Rule(r"(?:for|up to) (\d{1,6})(?: ?x| times)", lambda m: {"count": int(m[1])}, Trust.WEAK),
    Rule(r"(?:for |repeat(?:ed|ing)? |only )?(?:(\d{1,6}) (?:times|occurrences)|twice)(?: only| in (?:all|total))?",
         lambda m: {"count": int(m[1] or 2)}, Trust.WEAK),
    Rule("for the (?:next|coming) (week|month|year)", lambda m: {"lasting": _ONE_OF[m[1]]}, Trust.WEAK),
    Rule("from now on|(?:starting|from) now|forever", _nothing, Trust.WEAK),
    Rule(r"(?:every|each) \d+(?!.*\b(?:[ap]m|oclock)\b)(?! of\b)", _no_unit, Trust.WEAK),
    Rule(f"(?:of )?{_EVERY}", lambda _: {"each": True}, Trust.GLUE, "next"),
    Rule("(?:starting|beginning|commencing)(?: from)?|from|as of", _nothing, Trust.GLUE, "start"),
    Rule("(?:up )?until(?: and including)?|through|up to|ending|to", _nothing, Trust.GLUE, "until"),
    Rule("repeat(?:ing|ed|s)?|recurring", _nothing, Trust.GLUE, "next"),
    Rule("at|on|the|@|-|and|,|\\|", _nothing, Trust.GLUE),
]  # fmt: skip
