"""The form of the grammar's rules, and the patterns that several of them share."""

from collections.abc import Callable
from enum import IntEnum
from typing import Literal, NamedTuple, Protocol

from tickwell.times.durations import UNIT, Span
from tickwell.times.grammar.parts import Found
from tickwell.times.words import ORDINALS

LENGTH = "<length>"
"""In a pattern, a length of time. The groups before and after it are numbered as if it were not there."""

AND = "(?: and | , |,| |/)"
THROUGH = "(?:-| - | to | through | until )"
ORDINAL = rf"(?:\d\d?(?:st|nd|rd|th)|{'|'.join(sorted(ORDINALS.keys() - {'last'}, key=len, reverse=True))})"
PERIOD = "morning|afternoon|evening|night"
ON = "(?:(?:on|by) )?"
NO_MORE = rf"(?![:.]\d| ?[ap]m\b| oclock| (?:{UNIT})\b(?<! second))"
"""After a day's number: it is not the start of a time of day or a length."""


class Trust(IntEnum):
    """How surely a piece is part of a time, wherever it stands."""

    GLUE = 0
    """It says nothing, and counts only between other pieces: "at", "and"."""
    WEAK = 1
    """It counts only beside another piece: a bare number, "night"."""
    SHY = 2
    """It is also an ordinary word, and counts unless it is used as one: "sun", "daily", "1/2"."""
    PLAIN = 3
    """It is a time, though it may describe the subject: "friday", "5pm"."""
    SURE = 4


class Either(NamedTuple):
    """Meanings that are about equally likely."""

    cause: str
    options: list[Found]


class Match(Protocol):
    """What a rule's pattern matched. Group 0 is all of it."""

    span: Span

    def __getitem__(self, group: int, /) -> str: ...


class Rule(NamedTuple):
    pattern: str
    """A regular expression over tokens that are joined by single spaces. It matches whole tokens."""
    meaning: Callable[[Match], Found | Either | None]
    """Returns None if the words are no such piece after all. The key `assumed` holds a note for the person."""
    trust: Trust = Trust.PLAIN
    """A piece that starts with its own preposition, such as "on sat", is trusted more."""
    opens: Literal["start", "until", "next"] | None = None
    """Set for a word that means nothing without the piece after it. It may say which end of a repeat that names."""
