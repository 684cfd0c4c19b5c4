"""Which words of a sentence may belong to its time. The net is wide: what it catches wrongly is refused, not lost."""

import re
from typing import NamedTuple

from tickwell import limits
from tickwell.times.words import MONTH, WEEKDAY, plain


class Word(NamedTuple):
    plain: str
    start: int
    end: int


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
_GLUE = "at|on|in|the|an?|and|&|of|to|for|from|this|-|@"
_HEDGE = "about|around|by|before|after|until|till|or|not|but|except|unless|starting|ish"

GLUE = re.compile(f"{_GLUE}|{_HEDGE}|")
HEDGE = re.compile(rf"(?:at|on|in|and|&|of|for|from|this|{_HEDGE})\b|(?:\S+ ){{0,2}}time\b")
"""After a time, these words may go on to change it."""
LENGTH = re.compile(_LENGTH)
RANGE = re.compile(rf"(?:\d|[ap]m|quarter|min\w*|noon|midnight|{WEEKDAY}s?) to (?:\d|noon|mid[dn]|{WEEKDAY}s?\b)")
TIME = re.compile(
    rf"\b(?:{_OFTEN}|{_DAY}|{_CLOCK}|{_DATE}|in {_LENGTH}|(?:this|next|in the) (?:{_PERIOD}|{_UNIT})|at \d+"
    rf"|{_OCCASION}|on the (?:{_ORDINAL}|[23]0 \w+(?:st|nd|rd|th)))\b"
)
"""Words that say when, wherever they stand."""
INNER_DAY = re.compile(
    rf"(?:\b(?P<bound>for|of|from|to|by|before|after|until|till) )?"
    rf"\b(?P<day>tomorrow|on {WEEKDAY}s?|(?:every|each) (?:day|week ?day|{WEEKDAY})) "
)
"""A day in the middle of the text. A word before it may bind it there: "pack for tomorrow morning"."""
OPENING = re.compile(
    rf"(?:(?:at|@) (?:\d\w*|quarter|half|a|night|noon|midday|midnight)|in (?:\d\w*|an?|half|the)|(?:right )?now"
    rf"|(?:on )?(?:the )?(?:(?:this|next|last|first|second|third|fourth) )?(?:coming )?(?:{_DAY}|{_DATE})"
    rf"|(?:on )?(?:the )?(?:(?:last|first) day|day after)|(?:this|next) (?:{_PERIOD}|{_UNIT})|{_OFTEN}|{_CLOCK}"
    rf"|{_LENGTH} (?:from now|later))\b"
)
"""How a time starts when it follows the text."""
OWN = re.compile(rf"(?:(?:on|in|at|this|-|\d\w*|(?:for )?{_LENGTH}) )*")
"""What may end the text just before its time: "turn it on", "room 5", "run for 20 minutes"."""

_TIMELIKE = re.compile(
    rf"[\d@+:*].*|-\d.*|(?:{WEEKDAY}s?[-/]?)+|{_GLUE}|{_HEDGE}|{_OFTEN}|{_DAY}|{_UNIT}'?s?'?|{MONTH}|{_PERIOD}s?"
    r"|noon|midday|midnight|[ap]m|o'?clock|quarter|half|past|next|last|coming|first|third|fourth|fifth|now|right|later"
    r"|time|once|twice|times|per|other|between|through|thru|(?:utc|gmt)\S*|[a-z]{1,2}[sd]t(?<!ast|ost|est|ist|ust)"
    r"|[ecw]est|est|ist|[ecmp]t|[cew]et|(?:africa|america|asia|atlantic|australia|etc|europe|indian|pacific|us)/\S+|"
)


def words(text: str, start: int) -> list[Word]:
    """Making a word plain is slow, so one that is too long for a time, or too far from either end, is only lowered."""
    found, most = list(re.compile(r"\S+").finditer(text, start)), limits.phrase_chars_max
    return [
        Word(
            plain(word[0].rstrip(":;?,")) if max(len(word[0]), min(n, len(found) - n)) <= most else word[0].lower(),
            *word.span(),
        )
        for n, word in enumerate(found)
    ]


def timelike(word: Word) -> bool:
    return len(word.plain) <= limits.phrase_chars_max and bool(_TIMELIKE.fullmatch(word.plain))


def joined(some: list[Word]) -> str:
    return " ".join(word.plain for word in some if word.plain)
