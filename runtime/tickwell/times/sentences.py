"""Splits "remind me in 20 minutes to stand up" into its time and its text.

The time comes first or last, or has its day first and its hour last. All the words there that could belong to a time
must read as one: a phrase is never shortened until it happens to parse.
"""

import re
from itertools import takewhile
from typing import NamedTuple

from tickwell import limits
from tickwell.times import phrases, recurring, recurring_grammar, zones
from tickwell.times.words import MONTH, WEEKDAY, normalize, unclear
from tickwell_spaces.errors import BadInput, excerpt

_REQUEST = re.compile(r"(?:(?:hey|hi|ok|bao|please|pls|(?:can|could|would|will)\s+you)\W+){0,4}remind\s+me\b", re.I)
_COURTESY = ("please", "pls", "thanks")
_LINKS = ("to", "that", "about", "of")
_MARKS = ",:;-\u2013\u2014"
_ADVICE = 'Put the whole time first, as in "remind me tomorrow at 5pm to call Bob".'

# Which words may belong to a time. These patterns match too much: a wrong match is refused, so nothing is lost.
_UNIT = "(?:s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?|d|days?|w|wks?|weeks?|fortnights?|mos?|months?|yrs?|years?)"
_PERIOD = "(?:morning|afternoon|evening|night)"
_OFTEN = "every|everyday|each|hourly|nightly|daily|weekly|monthly|yearly|annually|quarterly|fortnightly|bi-?[wma]\\w+ly"
_MISSPELT = r"(?:to?|2)m+o?r+o?w?|tmw|tonite|(?:mon|tu|we|th|fr|sat|sun)\w{0,6}(?:day|dya)"
_DAY = rf"today|tomorrow|yesterday|tonight|{WEEKDAY}s?|week ?days?|weekends?|{_MISSPELT}"
_OCCASION = rf"(?:in|next) {MONTH}|on (?:\w+(?:'s)? )?(?:christmas|xmas|easter|new year|halloween|thanksgiving|\w*day)"
_CLOCK = r"noon|midday|midnight|\d\d?(?:[:. ]\d\d)? ?(?:[ap]m|o'?clock)|\d\d?:\d\d"
_ORDINAL = r"(?:six|seven|eigh|nin|ten|eleven|twelf|\w+teen|twentie|thirtie)th"
_DATE = rf"{MONTH} (?:the )?\d+|\d+ (?:of )?{MONTH}|\d+(?:st|nd|rd|th)|\d+/\d+|\d+[-.]\w+[-.]\d\w*|\d{{10}}"
_LENGTH = rf"(?:\d[\d.,]* ?|an? |half an? ){_UNIT}"
_FILLER_WORDS = "at|on|in|the|an?|and|&|of|to|for|from|this|-|@"
_QUALIFIER_WORDS = "about|around|by|before|after|until|till|or|not|but|except|unless|starting|ish"

_FILLER = re.compile(f"{_FILLER_WORDS}|{_QUALIFIER_WORDS}|")
_QUALIFIER = re.compile(rf"(?:at|on|in|and|&|of|for|from|this|{_QUALIFIER_WORDS})\b|(?:\S+ ){{0,2}}time\b")
"""Words that may go on to change a time when they follow it."""
_DURATION = re.compile(_LENGTH)
_RANGE = re.compile(rf"(?:\d|[ap]m|quarter|min\w*|noon|midnight|{WEEKDAY}s?) to (?:\d|noon|mid[dn]|{WEEKDAY}s?\b)")
_TIME = re.compile(
    rf"\b(?:{_OFTEN}|{_DAY}|{_CLOCK}|{_DATE}|in {_LENGTH}|(?:this|next|in the) (?:{_PERIOD}|{_UNIT})|at \d+"
    rf"|{_OCCASION}|on the (?:{_ORDINAL}|[23]0 \w+(?:st|nd|rd|th)))\b"
)
"""Words that say when, wherever they stand."""
_INNER_DAY = re.compile(
    rf"(?:\b(?P<bound>for|of|from|to|by|before|after|until|till) )?"
    rf"\b(?P<day>tomorrow|on {WEEKDAY}s?|(?:every|each) (?:day|week ?day|{WEEKDAY})) "
)
"""A day in the middle of the text. A word before it may bind it there: "pack for tomorrow morning"."""
_TAIL_START = re.compile(
    rf"(?:(?:at|@) (?:\d\w*|quarter|half|a|night|noon|midday|midnight)|in (?:\d\w*|an?|half|the)|(?:right )?now"
    rf"|(?:on )?(?:the )?(?:(?:this|next|last|first|second|third|fourth) )?(?:coming )?(?:{_DAY}|{_DATE})"
    rf"|(?:on )?(?:the )?(?:(?:last|first) day|day after)|(?:this|next) (?:{_PERIOD}|{_UNIT})|{_OFTEN}|{_CLOCK}"
    rf"|{_LENGTH} (?:from now|later))\b"
)
"""How a time starts when it follows the text."""
_TEXT_END = re.compile(rf"(?:(?:on|in|at|this|-|\d\w*|(?:for )?{_LENGTH}) )*")
"""What may end the text just before its time: "turn it on", "room 5", "run for 20 minutes"."""

_TIMELIKE = re.compile(
    rf"[\d@+:*].*|-\d.*|(?:{WEEKDAY}s?[-/]?)+|{_FILLER_WORDS}|{_QUALIFIER_WORDS}|{_OFTEN}|{_DAY}|{_UNIT}'?s?'?|{MONTH}|{_PERIOD}s?"
    r"|noon|midday|midnight|[ap]m|o'?clock|quarter|half|past|next|last|coming|first|third|fourth|fifth|now|right|later"
    r"|time|once|twice|times|per|other|between|through|thru|(?:utc|gmt)\S*|[a-z]{1,2}[sd]t(?<!ast|ost|est|ist|ust)"
    r"|[ecw]est|est|ist|[ecmp]t|[cew]et|(?:africa|america|asia|atlantic|australia|etc|europe|indian|pacific|us)/\S+|"
)


class Sentence(NamedTuple):
    when: str
    """A phrase that `recurring.read` or `phrases.resolve` accepts."""
    text: str


class _Word(NamedTuple):
    normalized: str
    start: int
    end: int


def split(text: str, tz: str, now: float) -> Sentence:
    text = re.sub(r"^[\s\ufeff\u200b]+", "", text).rstrip()
    request = _REQUEST.match(text)
    all_words = _split_words(text, request.end() if request else 0)
    head = _head(text, all_words)
    rest = all_words[len(head) :]
    link, body = _split_link(text, head, rest, asked=bool(request))
    tail, before_tail = _tail(body)
    first, last = _phrase(text, head), _phrase(text, tail)
    if not head:
        if not tail or link == "that":
            raise unclear(f"No clear time starts or ends that. {_ADVICE}")
        return _ending_in_time(text, last, before_tail, tz, now)
    joins = bool(tail) and (link == "to" or (link is None and not recurring_grammar.recurs(_joined(head))))
    parsed = _try_parse(first, tz, now)
    if isinstance(parsed, BadInput):
        if not joins or any(word.normalized in ("about", "that") for word in before_tail):
            raise parsed
        return _ending_in_time(text, f"{first} {last}", before_tail, tz, now)
    if joins and link is None and _DURATION.match(_joined(head)):
        raise _two_times(first, last)
    repeats = bool(tail) and link != "that" and recurring_grammar.recurs(_joined(tail))
    for other_time in [last] * (joins or repeats) + (_inner_days(before_tail) if link == "to" else []):
        both = _try_parse(f"{first} {other_time}", tz, now)
        if not isinstance(both, BadInput) and both != parsed:
            raise _two_times(first, other_time)
    return Sentence(first, _reminder_text(text, body))


def _head(text: str, all_words: list[_Word]) -> list[_Word]:
    """Returns the words of the time at the start.

    The time ends at a colon, a line end, or a "to" other than that of "quarter to 5pm".
    """
    time_words = list[_Word]()
    for index, word in enumerate(takewhile(_is_timelike, all_words[: limits.phrase_chars_max])):
        ranges = index > 0 and _RANGE.search(_joined(all_words[index - 1 : index + 2]))
        if (word.normalized in ("to", "about") and not ranges) or (
            time_words and _ends_time(text[time_words[-1].end - 1 : word.start])
        ):
            break
        time_words.append(word)
    while time_words and _FILLER.fullmatch(time_words[-1].normalized):
        time_words.pop()
    phrase = _joined(time_words)
    return (
        time_words
        if _TIME.search(phrase) or _DURATION.search(phrase) or _TAIL_START.match(phrase) or "*" in phrase
        else []
    )


def _ends_time(gap: str) -> bool:
    return gap.startswith(":") or "\n" in gap


def _split_link(text: str, head: list[_Word], rest: list[_Word], asked: bool) -> tuple[str | None, list[_Word]]:
    """Returns what joins the time to the text, which is a word, a mark or None, and the words after it."""
    marks = list(takewhile(lambda word: not text[word.start : word.end].strip(_MARKS), rest))
    body = rest[len(marks) :]
    if body and body[0].normalized in (_LINKS if asked else ("to",) if head else ()):
        return body[0].normalized, body[1:]
    if not head or not body:
        return None, body
    if marks or _ends_time(text[head[-1].end - 1 : body[0].start]):
        return ":", body
    if _QUALIFIER.match(_joined(body[:3])) or (asked and text[head[-1].end - 1] not in _MARKS):
        more = excerpt(text[body[0].start :])
        raise unclear(
            f'Could not tell whether {more} starts with more of the time. Put "to" or a colon straight after the time.'
        )
    return None, body


def _tail(body: list[_Word]) -> tuple[list[_Word], list[_Word]]:
    """Returns the words of the time at the end, and the words before them."""
    if body and body[-1].normalized in _COURTESY:
        body = body[:-1]
    time_words = list(takewhile(_is_timelike, reversed(body[-limits.phrase_chars_max :])))[::-1]
    for index in range(len(time_words)):
        if time_words[index].normalized and _TAIL_START.match(_joined(time_words[index:])):
            text_end = _joined(time_words[:index])
            split_clock = text_end[-1:].isdigit() and time_words[index].normalized[0].isdigit()  # As in "7 10pm".
            if _TEXT_END.fullmatch(f"{text_end} ".lstrip()) and not split_clock:
                return time_words[index:], body[: index - len(time_words)]
            break
    return [], body


def _inner_days(body: list[_Word]) -> list[str]:
    """Returns the days that are named inside the text, as in "at 5pm to call Bob tomorrow about the lease".

    What follows "about" or "that" is only the subject, and is not searched.
    """
    action = list(takewhile(lambda word: word.normalized not in ("about", "that"), body))
    phrase = _joined(action) + " " * (len(action) < len(body))
    return [*dict.fromkeys(found["day"] for found in _INNER_DAY.finditer(phrase) if not found["bound"])]


def _ending_in_time(text: str, when: str, body: list[_Word], tz: str, now: float) -> Sentence:
    if other := _TIME.search(_joined(body)):
        raise _two_times(other[0], when)
    if isinstance(parsed := _try_parse(when, tz, now), BadInput):
        raise parsed
    return Sentence(when, _reminder_text(text, body).rstrip(f"{_MARKS} "))


def _try_parse(when: str, tz: str, now: float) -> recurring.Cron | recurring.Interval | float | BadInput:
    zone = zones.zone(tz)
    try:
        return recurring.read(when, tz) or phrases.resolve(when, zone, now)
    except BadInput as refusal:
        return refusal


def _phrase(text: str, words: list[_Word]) -> str:
    return " ".join(text[words[0].start : words[-1].end].split()).lstrip(",:; ").rstrip(",:;?!. ") if words else ""


def _reminder_text(text: str, body: list[_Word]) -> str:
    if not any(text[word.start : word.end].strip(f"{_MARKS}.?!") for word in body):
        raise unclear('That does not say what to remind you of. Try "remind me in 20 minutes to stand up".')
    return text[body[0].start : body[-1].end]


def _two_times(one: str, other: str) -> BadInput:
    return unclear(f"Both {excerpt(one)} and {excerpt(other)} could say when. {_ADVICE}")


def _split_words(text: str, start: int) -> list[_Word]:
    """Splits the text into words, each with its normalized spelling.

    Normalizing is slow, so a word that is too long for a time, or too far from either end, is only lowered.
    """
    found, most = list(re.compile(r"\S+").finditer(text, start)), limits.phrase_chars_max
    return [
        _Word(
            normalize(word[0].rstrip(":;?,")) if max(len(word[0]), min(n, len(found) - n)) <= most else word[0].lower(),
            *word.span(),
        )
        for n, word in enumerate(found)
    ]


def _is_timelike(word: _Word) -> bool:
    return len(word.normalized) <= limits.phrase_chars_max and bool(_TIMELIKE.fullmatch(word.normalized))


def _joined(words: list[_Word]) -> str:
    return " ".join(word.normalized for word in words if word.normalized)
