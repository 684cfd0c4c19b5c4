"""Finds the mentions of a time in a sentence: runs of pieces side by side, each with the role that it plays."""

from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

from tickwell.times.grammar import gathering
from tickwell.times.grammar.gathering import CLOCK_FIELDS, DAY_FIELDS, REPEAT_FIELDS
from tickwell.times.grammar.pieces import Piece
from tickwell.times.grammar.rules import Trust
from tickwell.times.grammar.tokens import BREAK
from tickwell.times.sentences import vocabulary as words
from tickwell.times.sentences.sentence import Sentence

_CLAUSE_WORDS_MAX = 8
"""How far after "that" a verb such as "is" still shows it to start a clause."""


class Role(IntEnum):
    """What a mention does in its sentence. An earlier role is likelier to say when."""

    MAIN = 0
    TOPIC = 1
    """It follows "about": "about the party at 5pm"."""
    DESCRIBING = 2
    """It describes a noun: "my 5pm meeting"."""
    BOUND = 3
    """A preposition ties it to the text: "pack for tomorrow"."""
    CLAUSE = 4
    """It is in a clause or a quotation: "that the pool closes at 7pm"."""
    LOOKALIKE = 5
    """It is more likely no time: "daily standup"."""


class Mention(NamedTuple):
    pieces: list[Piece]
    role: Role
    is_anchored: bool
    """Whether it starts the sentence or follows the lead-in."""

    @property
    def first(self) -> int:
        return self.pieces[0].first

    @property
    def end(self) -> int:
        return self.pieces[-1].end

    def says(self, *fields: str) -> bool:
        return any(piece.says(*fields) for piece in self.pieces)


def find(sentence: Sentence) -> list[Mention]:
    runs = [_trimmed(sentence, part) for run in _runs(sentence) for part in _cut(sentence, run)]
    return [Mention(run, _role(sentence, run), sentence.is_anchor(run[0].first)) for run in runs if run]


def _runs(sentence: Sentence) -> Iterator[list[Piece]]:
    """Yields pieces that touch. A break ends a run, and so does a "to" with no "from" before it.

    A piece such as "for 20 minutes" stands alone, since it may as well belong to the text.
    """
    run: list[Piece] = []
    for piece in sentence.pieces:
        is_link = piece.text == BREAK or (piece.text == "to" and all(each.rule.opens != "start" for each in run))
        if run and (piece.first != run[-1].end or is_link or piece.says("lasting") or run[-1].says("lasting")):
            yield run
            run = []
        run += [] if is_link else [piece]
    yield run


def _cut(sentence: Sentence, run: list[Piece]) -> Iterator[list[Piece]]:
    """Yields a run in parts, where a piece cannot go with those before it and the words show why.

    Two times that merely stand side by side stay together, so that the reader asks which is meant.
    """
    part: list[Piece] = []
    for piece in run:
        kept = _trimmed(sentence, part)
        is_main = bool(kept) and _role(sentence, kept) == Role.MAIN
        is_second_day = piece.says("days_ahead") and any(each.says(*DAY_FIELDS) for each in kept) and not is_main
        if not piece.is_glue and (is_second_day or gathering.first_clash([*part[-_CLAUSE_WORDS_MAX:], piece])):
            is_joined = any(each.text == "and" for each in part[-2:])
            if not is_main or is_joined or piece.trust <= Trust.SHY or sentence.precedes_noun(piece):
                # The last piece may belong to the next time: "at 9 tonight and 7 tomorrow".
                opener = [part.pop()] if part[-1].rule.opens or (is_joined and part[-1].says("times")) else []
                yield part
                part = opener
        part.append(piece)
    yield part


def _trimmed(sentence: Sentence, run: list[Piece]) -> list[Piece]:
    """Returns a run without the pieces at its ends that belong to the text."""
    first, end = 0, len(run)
    while first < end:
        if not _may_start(sentence, run[first], is_alone=end - first == 1):
            first += 1
        elif not _may_end(sentence, run[first:end]):
            end -= 1
        else:
            break
    return run[first:end]


def _may_start(sentence: Sentence, piece: Piece, is_alone: bool) -> bool:
    before = sentence.word(piece.first - 1)
    if piece.is_glue:
        return piece.rule.opens is not None and not is_alone
    if piece.trust == Trust.WEAK:
        if piece.says("zone", "is_local", "count") or (piece.refusal and not piece.has_preposition):
            return False
        stands_alone = piece.has_preposition or piece.says("span", "lasting", "instant", "moved", "shift")
        is_listed = before == "and" and any(each.end == piece.first - 1 for each in sentence.pieces)
        return stands_alone or ((is_listed or sentence.is_anchor(piece.first)) and not is_alone)
    if piece.trust == Trust.SHY and not piece.has_preposition and not piece.text.startswith("the "):
        return before not in words.DETERMINERS | words.TAKING_VERBS and not before.endswith("'s")
    return True


def _may_end(sentence: Sentence, run: list[Piece]) -> bool:
    *earlier, piece = run
    before = next((each for each in reversed(earlier) if each.rule.opens or not each.is_glue), None)
    if piece.is_glue or (piece.trust <= Trust.SHY and sentence.is_in_compound(piece)):
        return False
    if piece.trust > Trust.SHY or before is None:
        return True
    is_beside, precedes_noun = earlier[-1] is before, sentence.precedes_noun(piece)
    if piece.refusal:  # A word that is surely meant for the time is refused, and a bare 99 is text.
        return is_beside and piece.text[0].isalpha() and ("/" not in piece.text or piece.text.startswith(words.ZONES))
    if piece.says("zone", "is_local"):
        return is_beside and (not precedes_noun or (len(piece.text) > 1 and piece.text[0].isalpha()))
    if piece.says("within") and piece.text.isalpha():  # A month's name alone, as in "5pm may be late".
        return before.rule.opens is not None
    return not precedes_noun or _leans_on(piece, before, earlier)


def _leans_on(piece: Piece, before: Piece, earlier: list[Piece]) -> bool:
    """Returns whether a piece belongs to the time before it, even though a noun may follow."""
    if before.rule.opens:
        return not piece.says("times") or piece.has_preposition
    if piece.has_preposition or piece.says("count") or piece.text in ("sat", "wed"):
        return True
    if piece.says("periods") and piece.trust == Trust.WEAK:  # "friday night"
        return before.says(*DAY_FIELDS, *REPEAT_FIELDS, "periods")
    if piece.says("date"):  # "friday the 13th"
        return before.says("weekday", "weekdays") and "/" not in piece.text
    if piece.says("times"):  # "at 8 and 8"
        return earlier[-1].text == "and" and before.text[-1].isdigit()
    return piece.text in words.DAILY and all(each.found.keys() <= CLOCK_FIELDS for each in earlier)


def _role(sentence: Sentence, run: list[Piece]) -> Role:
    first, last, before = run[0], run[-1], sentence.word(run[0].first - 1)
    if len(run) == 1 and first.trust <= Trust.SHY and _is_lookalike(sentence, first):
        return Role.LOOKALIKE
    if sentence.tokens[first.first].is_quoted:
        return Role.CLAUSE
    if all(piece.says("occasion") for piece in run if not piece.is_glue):
        return Role.DESCRIBING
    if first.text.endswith("'s") and first.says("weekday", "days_ahead"):
        return Role.BOUND if before in words.BINDERS and not _is_linked(sentence, first) else Role.DESCRIBING
    if sentence.is_anchor(first.first):
        return Role.MAIN
    if not (first.has_preposition or first.is_glue or first.trust == Trust.SURE):
        names_a_noun = sentence.precedes_noun(last) and last.trust < Trust.SURE
        is_determined = before.endswith("'s") or (before in words.DETERMINERS and (before != "the" or names_a_noun))
        is_title = len(run) == 2 and last.says("periods") and before in words.VERBS  # "watch monday night football"
        if is_determined or (names_a_noun and (len(run) == 1 or is_title) and not first.says(*CLOCK_FIELDS)):
            return Role.DESCRIBING
    earlier = {sentence.word(place) for place in range(first.first)}
    if before in words.COPULAS and earlier & words.REPORTING_VERBS:
        return Role.CLAUSE
    if first.text.startswith("from ") and first.says("window") and len(run) == 1 and earlier & words.MOVING_VERBS:
        return Role.CLAUSE
    setting = _setting(sentence, first.first)
    is_bound = before in words.BINDERS and not first.text.startswith(("every", "each", "in ", "at "))
    return Role.BOUND if is_bound and setting != Role.CLAUSE and not _is_linked(sentence, first) else setting


def _is_linked(sentence: Sentence, piece: Piece) -> bool:
    """Returns whether the one word before a piece is the link after the lead-in, as in "remind me of friday"."""
    return bool(sentence.lead_in) and piece.first - 1 == sentence.lead_in.stop


def _setting(sentence: Sentence, index: int) -> Role:
    """Returns the role that the words before a token give to any time there."""
    role, start = Role.MAIN, sentence.lead_in.stop if sentence.lead_in.stop <= index else 0
    for place in range(start, index):
        word = sentence.word(place)
        if word == BREAK and role != Role.CLAUSE:
            role = Role.MAIN
        elif word in words.CLAUSES and _starts_clause(sentence, place, index):
            role = Role.CLAUSE
        elif word in words.TOPICS or (word in ("of", "for") and place == start and sentence.lead_in):
            role = max(role, Role.TOPIC)
    return role


def _starts_clause(sentence: Sentence, place: int, before: int) -> bool:
    """Tells "that the pool closes" from "call that plumber"."""
    following = [sentence.word(later) for later in range(place + 1, min(before, place + _CLAUSE_WORDS_MAX))]
    is_subject = sentence.word(place + 1) in words.DETERMINERS | words.PRONOUNS
    return is_subject or not words.COPULAS.isdisjoint(following)


def _is_lookalike(sentence: Sentence, piece: Piece) -> bool:
    """Returns whether a piece that stands alone, and is also an ordinary word, is used as one."""
    is_anchored = sentence.is_anchor(piece.first)
    if piece.says("each") or piece.refusal:
        return piece.trust == Trust.WEAK and not is_anchored and piece.refusal is not None
    if piece.trust == Trust.WEAK:
        is_closed = sentence.word(piece.end) in words.LINKS | {"remind", "please"}
        return not (is_anchored and (piece.says("instant") or (is_closed and piece.says("span", "lasting"))))
    if piece.says("times"):
        return False
    if not piece.has_preposition and sentence.word(piece.end) in words.COPULAS:  # "christmas is on friday"
        return True
    if piece.says("vague") or piece.text.startswith(words.RANKS):
        return not is_anchored or piece.says("vague")
    return sentence.precedes_noun(piece) and not (piece.has_preposition and (piece.says("weekday") or is_anchored))
