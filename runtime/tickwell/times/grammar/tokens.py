"""Splits a text into tokens: its words in one spelling, each with its place in the text."""

import difflib
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from tickwell import limits
from tickwell.times.words import ORDINALS, TENS, WEEKDAYS, normalize

BREAK = "|"
"""The token for a colon, a line end, a full stop or the like. No piece of a time runs across it."""
OPAQUE = "_"
"""The token for words that are not searched: a very long one, or all those far from both ends."""

_AT_A_CLOCK = r"@\d\d?(?::\d\d)?(?:[ap]m)?(?![\w@-]|\.\w)"
_WORD = re.compile(
    r"[ap]\.\s+m\b\.?|[ap] m(?![^\s,.!?])\.?|o'? clock\b"
    rf"|@?(?:(?!{_AT_A_CLOCK})[^\s,\u2014\u200b\ufeff]|(?<=\d),(?=\d+\b))+|[\n\u2014]",
    re.IGNORECASE,
)
_OPENERS, _CLOSERS, _STOPS = "([{\"\u201c'\u2018", ")]}\"\u201d'\u2019", ".:;!?\u2026"
_WORD_CHARS_MAX = 60
_ABBREVIATED = re.compile(r".*\b[ap]\.?\s*m|.*\d[ap]\.?m|[a-z]{1,5}|\d\d?", re.IGNORECASE)
_ENDS_AS_A_CLOCK = re.compile(r"[\d:. ]*(?:\d|[ap]m)|noon|midday|midnight")
_STARTS_AS_A_CLOCK = re.compile(r"(?!\d{4}$)\d|noon|midday|midnight")
_UNITS = re.compile("one|two|three|four|five|six|seven|eight|nine")
_SPOKEN_YEAR = re.compile(f"twenty twenty (?:{_UNITS.pattern})", re.IGNORECASE)

_SPELLINGS = {
    r"tmrw?|tmr?w|tmoz|(?:to?|2)-?m+[oa]?r+o?w?|2moro": "tomorrow",
    "tonite|2nite|2night|to-night": "tonight",
    "2day": "today",
    "xmas": "christmas",
    "nite": "night",
    "every-?day": "every day",
    "o'? ?clock": "oclock",
    "&": "and",
    "till?|'til|untill": "until",
    "thru": "through",
}
_SPELLING = re.compile("|".join(f"({pattern})" for pattern in _SPELLINGS))
_MISSPELT_DAY = re.compile(r"(?:mon|tu|we|th|fr|sa|sun)\w{0,6}(?:day|dya|dy)")


class Token(NamedTuple):
    text: str
    start: int
    end: int
    is_quoted: bool = False


def tokenize(text: str) -> list[Token]:
    """Returns the tokens. A comma is one only between two numbers, where "8, 12" must not become 8:12."""
    tokens: list[Token] = []
    for token in _words(text):
        last = tokens[-1] if tokens else None
        if last and (number := _number_of_two(text, last, token)):
            tokens[-1] = last._replace(text=number, end=token.end)
            if len(tokens) > 1 and _SPOKEN_YEAR.fullmatch(text, tokens[-2].start, token.end):
                tokens[-2:] = [tokens[-2]._replace(text=f"20{number}", end=token.end)]
            continue
        has_comma = last is not None and "," in text[last.end : token.start]
        if last and has_comma and _ENDS_AS_A_CLOCK.fullmatch(last.text) and _STARTS_AS_A_CLOCK.match(token.text):
            tokens.append(Token(",", last.end, token.start))
        if token.text != BREAK or (last and last.text != BREAK):
            tokens.append(token)
    return tokens


def _words(text: str) -> Iterator[Token]:
    found, most, is_quoted = list(_WORD.finditer(text)), limits.sentence_words_searched, False
    for index, word in enumerate(found):
        if most <= index < len(found) - most:
            if index == most:
                yield Token(OPAQUE, word.start(), found[-most - 1].end())
            continue
        core = word[0].lstrip(_OPENERS)
        start, core = word.end() - len(core), core.rstrip(_CLOSERS + _STOPS + "\n\u2014")
        end, is_quoted = start + len(core), is_quoted or word[0].startswith(('"', "\u201c"))
        if core:
            yield Token(_spelling(core) if len(core) <= _WORD_CHARS_MAX else OPAQUE, start, end, is_quoted)
        after = text[end : word.end()] if core else word[0]
        is_quoted = is_quoted and not (core and {'"', "\u201d"} & {*after})
        if (marks := after.strip(_CLOSERS + _OPENERS)) and not (marks == "." and _ABBREVIATED.fullmatch(core)):
            yield Token(BREAK, word.end() - len(after), word.end())


@lru_cache(maxsize=4_096)
def _spelling(word: str) -> str:
    plain = normalize(f"0{word}" if re.match(r"\.\d", word) else word) or OPAQUE
    plain = re.sub(r"^20-(?=[a-z])", "twenty-", re.sub(r"^30-(?=first)", "thirty-", plain))
    if respelt := _SPELLING.fullmatch(plain):
        return [*_SPELLINGS.values()][(respelt.lastindex or 1) - 1]
    if _MISSPELT_DAY.fullmatch(plain) and plain not in ("weekday", "someday"):
        return next(iter(difflib.get_close_matches(plain, WEEKDAYS, 1, cutoff=0.75)), plain)
    return re.sub(r"^(\d\d?)-(\d\d)$", r"\1 \2", plain) if word[0].isalpha() else plain  # As in "six-fifteen".


def _number_of_two(text: str, tens: Token, units: Token) -> str | None:
    """Returns the one token for "twenty five" or "twenty sixth"."""
    if (word := text[tens.start : tens.end].lower()) not in TENS or text[tens.end : units.start].strip():
        return None
    if _UNITS.fullmatch(text[units.start : units.end].lower()):
        return str(int(tens.text) + int(units.text))
    return f"{word}-{units.text}" if f"{word}-{units.text}" in ORDINALS else None
