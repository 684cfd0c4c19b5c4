"""The vocabulary of time phrases, and their normalized spelling."""

import re
import unicodedata
from collections.abc import Iterable

from tickwell import limits
from tickwell_spaces.errors import BadInput

WEEKDAYS = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]
MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905

WEEKDAY = "(?:" + "|".join([*WEEKDAYS, "tues", "weds", "thurs", "thur", *(day[:3] for day in WEEKDAYS)]) + ")"
MONTH = "(?:" + "|".join([*MONTHS, "sept", *(month[:3] for month in MONTHS)]) + ")"

_SMALL = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen
    seventeen eighteen nineteen"""
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_NUMBERS = {word: n for n, word in enumerate(_SMALL.split())} | {w: 20 + 10 * n for n, w in enumerate(_TENS.split())}
_NUMBER_WORD = re.compile(
    rf"\b(?:({'|'.join(_TENS.split())})[ -]({'|'.join(_SMALL.split()[1:10])})|({'|'.join(_NUMBERS)}))\b"
)
TENS = _TENS.split()

_ORDINAL_WORDS = """first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth thirteenth
    fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth twentieth"""
ORDINALS = {word: n for n, word in enumerate(_ORDINAL_WORDS.split(), 1)} | {"thirtieth": 30, "last": -1}
ORDINALS |= {f"twenty-{word}": 20 + n for word, n in ORDINALS.items() if 0 < n < 10} | {"thirty-first": 31}


def collapse_spaces(text: str) -> str:
    """Returns the text with single spaces, and without the invisible marks that come with pasted text."""
    return " ".join(text.translate({0xFEFF: "", 0x200B: ""}).split())


def normalize(text: str) -> str:
    """Returns a phrase in lower case, with single spaces, digits for number words, and no meaningless punctuation."""
    if len(text) > limits.phrase_chars_max:
        raise unclear(f"A time phrase is at most {limits.phrase_chars_max} characters.")
    text = unicodedata.normalize("NFKC", collapse_spaces(text.replace("½", " 1/2"))).lower().rstrip(".!")
    text = text.translate({0x2019: "'", 0x2212: "-", **dict.fromkeys(range(0x2010, 0x2015), "-")})
    text = re.sub(r"(?<![a-z])([ap])(?:\. ?| )m\b\.?", r"\1m", text)
    text = re.sub(r"(?<=[a-z])\.(?![^\s,])|(?<!\d),|,(?!\d)", " ", text)
    text = _NUMBER_WORD.sub(lambda words: str(sum(_NUMBERS[word] for word in words.groups() if word)), text)
    return " ".join(text.split())


def weekday_number(word: str) -> int:
    """Returns a weekday's number. Monday is 0."""
    return [day[:3] for day in WEEKDAYS].index(word[:3])


def month_number(word: str) -> int:
    return [month[:3] for month in MONTHS].index(word[:3]) + 1


def ordinal_number(word: str) -> int:
    """Returns the number of "3rd", "third" or "3". That of "last" is -1."""
    return ORDINALS.get(word) or int(word.rstrip("stndrh."))


def ordinal(number: int) -> str:
    """Returns "1st" for 1, and so on."""
    return f"{number}{'th' if 10 < number % 100 < 14 else {1: 'st', 2: 'nd', 3: 'rd'}.get(number % 10, 'th')}"


def listed(items: Iterable[str], joint: str = "and") -> str:
    """Returns "a, b and c"."""
    *others, last = items
    return f"{', '.join(others)} {joint} {last}" if others else last


def unclear(message: str) -> BadInput:
    return BadInput("time.unclear", message)
