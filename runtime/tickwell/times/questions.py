"""Finds the one reading of a phrase, or asks which of several is meant.

A question is a refusal whose details have a `cause`, and `choices`: phrases that are each read without a question.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Generic, NamedTuple, TypeVar

from tickwell.times import zones
from tickwell.times.grammar import gathering
from tickwell.times.grammar.parts import Parts
from tickwell.times.grammar.pieces import Piece
from tickwell.times.speaker import Speaker, Undecided
from tickwell.times.words import listed, unclear
from tickwell_spaces.errors import BadInput, excerpt

T = TypeVar("T")

_CHOICES_MAX, _ATTEMPTS_MAX = 6, 32


class Answer(NamedTuple, Generic[T]):
    value: T
    tz: str
    """The zone that the words named, or else the speaker's."""
    assumed: list[str]


def settle(
    text: str, speaker: Speaker, meaning: Callable[[Parts, Speaker], T], words: Callable[[Answer[T]], str]
) -> Answer[T]:
    """Returns what `meaning` makes of a phrase's parts. `words` gives a phrase for each choice of a question."""
    search = _Search(text, replace(speaker, tz=zones.canonical(speaker.tz)), meaning)
    try:
        answers = [*search.of_pieces(gathering.of_phrase(text))]
        found = {words(each): each for each in answers} if search.causes else {}
    except (OverflowError, ValueError):
        raise unclear(f"{excerpt(text)} is too far off.") from None
    if not answers:
        raise search.refusals[0] if search.refusals else unclear(search.causes[0])
    if not found:
        return answers[0]
    cause, choices = search.causes[0], [*found][:_CHOICES_MAX]
    if len(found) == 1 and not search.must_ask:
        return answers[0]._replace(assumed=[*answers[0].assumed, f"{cause} Only {choices[0]} can be met."])
    quoted = listed((f'"{each}"' for each in choices), "or")
    raise BadInput(
        "time.unclear",
        f"{cause} Say {quoted}.",
        {"cause": cause, "choices": choices} if found.keys() - choices[:1] else None,
    )


class _Search(Generic[T]):
    """Follows each doubt in one phrase to all its readings, within a bound."""

    def __init__(self, text: str, speaker: Speaker, meaning: Callable[[Parts, Speaker], T]) -> None:
        self._text, self._speaker, self._meaning = text, speaker, meaning
        self.causes: list[str] = []
        self.refusals: list[BadInput] = []
        self.must_ask = False

    def of_pieces(self, pieces: Sequence[Piece]) -> Iterator[Answer[T]]:
        if refusal := next((piece.refusal for piece in pieces if piece.refusal), None):
            raise refusal
        doubtful = next((piece for piece in pieces if piece.doubt), None)
        if doubtful and doubtful.doubt:
            self._doubt(doubtful.doubt.cause, must_ask=False)
            for found in doubtful.doubt.options:
                yield from self.of_pieces([p._replace(found=found, doubt=None) if p is doubtful else p for p in pieces])
        elif clashing := gathering.first_clash(pieces):
            if gathering.gather(pieces).repeats:
                raise unclear("One schedule cannot say all of that. Make two, one for each part.")
            self._doubt(f"{excerpt(self._text)} names more than one time.", must_ask=True)
            for dropped in reversed(clashing):
                yield from self.of_pieces([piece for piece in pieces if piece is not dropped])
        else:
            assumed = [piece.found["assumed"] for piece in pieces if piece.says("assumed")]
            yield from self._of_parts(gathering.gather(pieces), assumed)

    def _of_parts(self, parts: Parts, assumed: list[str]) -> Iterator[Answer[T]]:
        speaker = replace(self._speaker, assumed=[*assumed])
        try:
            value = self._meaning(parts, speaker)
        except BadInput as refusal:
            self.refusals.append(refusal)
        except Undecided as doubt:
            self._doubt(doubt.cause, doubt.must_ask)
            for option in doubt.options:
                yield from self._of_parts(option, assumed)
        else:
            yield Answer(value, parts.zone or speaker.tz, speaker.assumed)

    def _doubt(self, cause: str, must_ask: bool) -> None:
        if len(self.causes) == _ATTEMPTS_MAX:
            raise unclear(f"{excerpt(self._text)} names too many times. Give one day and one time of day.")
        self.causes.append(cause)
        self.must_ask |= must_ask
