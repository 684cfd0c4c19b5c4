"""The vocabulary of time phrases, and their normalized spelling."""

import re
import unicodedata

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


def collapse_spaces(text: str) -> str:
    """Returns the text with single spaces, and without the invisible marks that come with pasted text."""
    return " ".join(text.translate({0xFEFF: "", 0x200B: ""}).split())


def normalize(text: str) -> str:
    """Returns a phrase in lower case, with single spaces, digits for number words, and no meaningless punctuation."""
    if len(text) > limits.phrase_chars_max:
        raise unclear(f"A time phrase is at most {limits.phrase_chars_max} characters.")
    text = unicodedata.normalize("NFKC", collapse_spaces(text.replace("½", " 1/2"))).lower().rstrip(".!")
    text = text.translate({0x2019: "'", 0x2212: "-", **dict.fromkeys(range(0x2010, 0x2015), "-")})
    text = re.sub(r"(?<![a-z])([ap])\. ?m\b\.?", r"\1m", text)
    text = re.sub(r"(?<=[a-z])\.(?![^\s,])|(?<!\d),|,(?!\d)", " ", text)
    text = _NUMBER_WORD.sub(lambda words: str(sum(_NUMBERS[word] for word in words.groups() if word)), text)
    return " ".join(text.split())


def weekday_number(word: str) -> int:
    """Returns a weekday's number. Monday is 0."""
    return [day[:3] for day in WEEKDAYS].index(word[:3])


def month_number(word: str) -> int:
    return [month[:3] for month in MONTHS].index(word[:3]) + 1


def unclear(message: str) -> BadInput:
    return BadInput("time.unclear", message)
