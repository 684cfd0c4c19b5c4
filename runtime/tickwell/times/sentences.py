"""Split "remind me in 20 minutes to stand up" into its time and its text.

The time stands first or last, or has its day first and its hour last. All the words there that could belong to a time
must read as one: a phrase is never shortened until it happens to parse.
"""

import re
from itertools import takewhile
from typing import NamedTuple

from tickwell import limits
from tickwell.times import phrases, recurring, recurring_grammar, zones
from tickwell.times.sentence_words import (
    GLUE,
    HEDGE,
    INNER_DAY,
    LENGTH,
    OPENING,
    OWN,
    RANGE,
    TIME,
    Word,
    joined,
    timelike,
    words,
)
from tickwell.times.words import unclear
from tickwell_spaces.errors import BadInput, excerpt

_REQUEST = re.compile(r"(?:(?:hey|hi|ok|bao|please|pls|(?:can|could|would|will)\s+you)\W+){0,4}remind\s+me\b", re.I)
_COURTESY = ("please", "pls", "thanks")
_LINKS = ("to", "that", "about", "of")
_MARKS = ",:;-\u2013\u2014"
_ADVICE = 'Put the whole time first, as in "remind me tomorrow at 5pm to call Bob".'


class Sentence(NamedTuple):
    when: str
    """A phrase that `recurring.read` or `phrases.resolve` accepts."""
    text: str


def split(text: str, tz: str, now: float) -> Sentence:
    text = re.sub(r"^[\s\ufeff\u200b]+", "", text).rstrip()
    request = _REQUEST.match(text)
    every = words(text, request.end() if request else 0)
    head = _head(text, every)
    rest = every[len(head) :]
    link, body = _linked(text, head, rest, asked=bool(request))
    tail, before_tail = _tail(body)
    first, last = _phrase(text, head), _phrase(text, tail)
    if not head:
        if not tail or link == "that":
            raise unclear(f"No clear time starts or ends that. {_ADVICE}")
        return _ending_in_time(text, last, before_tail, tz, now)
    joins = bool(tail) and (link == "to" or (link is None and not recurring_grammar.recurs(joined(head))))
    meaning = _attempt(first, tz, now)
    if isinstance(meaning, BadInput):
        if not joins or any(word.plain in ("about", "that") for word in before_tail):
            raise meaning
        return _ending_in_time(text, f"{first} {last}", before_tail, tz, now)
    if joins and link is None and LENGTH.match(joined(head)):
        raise _two_times(first, last)
    repeats = bool(tail) and link != "that" and recurring_grammar.recurs(joined(tail))
    for rival in [last] * (joins or repeats) + (_inner_days(before_tail) if link == "to" else []):
        both = _attempt(f"{first} {rival}", tz, now)
        if not isinstance(both, BadInput) and both != meaning:
            raise _two_times(first, rival)
    return Sentence(first, _said(text, body))


def _head(text: str, every: list[Word]) -> list[Word]:
    """The time at the start. It ends at a colon, a line end, or a "to" that is not that of "quarter to 5pm"."""
    run = list[Word]()
    for index, word in enumerate(takewhile(timelike, every[: limits.phrase_chars_max])):
        ranges = index > 0 and RANGE.search(joined(every[index - 1 : index + 2]))
        if (word.plain in ("to", "about") and not ranges) or (run and _stops(text[run[-1].end - 1 : word.start])):
            break
        run.append(word)
    while run and GLUE.fullmatch(run[-1].plain):
        run.pop()
    said = joined(run)
    return run if TIME.search(said) or LENGTH.search(said) or OPENING.match(said) or "*" in said else []


def _stops(gap: str) -> bool:
    return gap.startswith(":") or "\n" in gap


def _linked(text: str, head: list[Word], rest: list[Word], asked: bool) -> tuple[str | None, list[Word]]:
    """What joins the time to the text, which is a word, a mark or nothing, and the words after it."""
    marks = list(takewhile(lambda word: not text[word.start : word.end].strip(_MARKS), rest))
    body = rest[len(marks) :]
    if body and body[0].plain in (_LINKS if asked else ("to",) if head else ()):
        return body[0].plain, body[1:]
    if not head or not body:
        return None, body
    if marks or _stops(text[head[-1].end - 1 : body[0].start]):
        return ":", body
    if HEDGE.match(joined(body[:3])) or (asked and text[head[-1].end - 1] not in _MARKS):
        more = excerpt(text[body[0].start :])
        raise unclear(
            f'Could not tell whether {more} starts with more of the time. Put "to" or a colon straight after the time.'
        )
    return None, body


def _tail(body: list[Word]) -> tuple[list[Word], list[Word]]:
    """The time at the end, and the words before it."""
    if body and body[-1].plain in _COURTESY:
        body = body[:-1]
    run = list(takewhile(timelike, reversed(body[-limits.phrase_chars_max :])))[::-1]
    for index in range(len(run)):
        if run[index].plain and OPENING.match(joined(run[index:])):
            own = joined(run[:index])
            split_clock = own[-1:].isdigit() and run[index].plain[0].isdigit()  # "7 10pm"
            if OWN.fullmatch(f"{own} ".lstrip()) and not split_clock:
                return run[index:], body[: index - len(run)]
            break
    return [], body


def _inner_days(body: list[Word]) -> list[str]:
    """As in "at 5pm to call Bob tomorrow about the lease". What follows "about" or "that" is only the subject."""
    deed = list(takewhile(lambda word: word.plain not in ("about", "that"), body))
    said = joined(deed) + " " * (len(deed) < len(body))
    return [*dict.fromkeys(found["day"] for found in INNER_DAY.finditer(said) if not found["bound"])]


def _ending_in_time(text: str, when: str, body: list[Word], tz: str, now: float) -> Sentence:
    if other := TIME.search(joined(body)):
        raise _two_times(other[0], when)
    if isinstance(meaning := _attempt(when, tz, now), BadInput):
        raise meaning
    return Sentence(when, _said(text, body).rstrip(f"{_MARKS} "))


def _attempt(when: str, tz: str, now: float) -> recurring.Calendar | recurring.Interval | float | BadInput:
    zone = zones.zone(tz)
    try:
        return recurring.read(when, tz) or phrases.resolve(when, zone, now)
    except BadInput as refusal:
        return refusal


def _phrase(text: str, some: list[Word]) -> str:
    return " ".join(text[some[0].start : some[-1].end].split()).lstrip(",:; ").rstrip(",:;?!. ") if some else ""


def _said(text: str, body: list[Word]) -> str:
    if not any(text[word.start : word.end].strip(f"{_MARKS}.?!") for word in body):
        raise unclear('That does not say what to remind you of. Try "remind me in 20 minutes to stand up".')
    return text[body[0].start : body[-1].end]


def _two_times(one: str, other: str) -> BadInput:
    return unclear(f"Both {excerpt(one)} and {excerpt(other)} could say when. {_ADVICE}")
