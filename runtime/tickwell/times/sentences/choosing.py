"""Chooses the mentions in a sentence that together say when to remind."""

from collections.abc import Sequence

from tickwell.times.grammar import gathering
from tickwell.times.grammar.gathering import CLOCK_FIELDS, DAY_FIELDS, REPEAT_FIELDS
from tickwell.times.grammar.rules import Trust
from tickwell.times.grammar.tokens import BREAK
from tickwell.times.sentences import vocabulary
from tickwell.times.sentences.mentions import Mention, Role
from tickwell.times.sentences.sentence import Sentence
from tickwell.times.speaker import DAY

SAYS_WHEN = DAY_FIELDS | CLOCK_FIELDS | REPEAT_FIELDS | {"nth", "days", "business_days", "instant", "occasion", "vague"}
SAYS_WHEN |= {"start"}
_OF_A_REPEAT = ("not_weekdays", "not_months", "follows", "minutes_past", "by_the_clock")
_ONE_DAY = {"weekday", "days_ahead", "date", "holiday"}


def choose(sentence: Sentence, mentions: Sequence[Mention]) -> list[Mention]:
    """Returns them in the sentence's order. The likeliest is taken first, and each other if it adds to that."""
    chosen: list[Mention] = []
    times = [each for each in mentions if not _is_addition(each)]
    for mention in sorted(times, key=lambda each: (each.role, not each.is_anchored, _may_count(sentence, each))):
        if _says_when(sentence, mention, chosen) and not clashes(chosen, mention):
            chosen.append(mention)
    for mention in mentions:
        if mention not in times and _completes(sentence, mention, chosen) and not clashes(chosen, mention):
            chosen.append(mention)
    return sorted(chosen, key=lambda each: each.first)


def clashes(chosen: Sequence[Mention], mention: Mention) -> bool:
    """Returns whether a mention cannot join others. Unlike pieces side by side, they never repeat or list anything."""
    ours, theirs = [each for held in chosen for each in gathering.placed(held.pieces)], gathering.placed(mention.pieces)
    a, b = ({name for each in side if not each.scope for name in each.piece.found} for side in (ours, theirs))
    if a & b & SAYS_WHEN - {"each"} or (a & (_ONE_DAY | {"weekdays"}) and b & _ONE_DAY):
        return True
    return any(gathering.clash(one, other._replace(is_listed=False)) for one in ours for other in theirs)


def _may_count(sentence: Sentence, mention: Mention) -> bool:
    """Returns whether a mention is a bare hour that may as well go with the noun after it: "at 5 guys"."""
    piece, *others = mention.pieces
    return not others and piece.trust == Trust.SHY and piece.text[-1].isdigit() and sentence.precedes_noun(piece)


def _is_addition(mention: Mention) -> bool:
    """Returns whether a mention only adds to a time that another gives: "until friday", "an hour before"."""
    if mention.pieces[0].rule.opens in ("start", "until"):
        return not mention.says(*REPEAT_FIELDS) and not mention.is_anchored
    is_length = mention.is_anchored and mention.says("lasting") and mention.role == Role.MAIN
    return not (mention.says(*SAYS_WHEN) or is_length or any(piece.refusal for piece in mention.pieces))


def _says_when(sentence: Sentence, mention: Mention, chosen: Sequence[Mention]) -> bool:
    """Returns whether a mention is part of the time, given the likelier ones that are."""
    if mention.role == Role.LOOKALIKE:
        is_length = mention.says("span") and (mention.is_anchored or sentence.word(mention.end) in vocabulary.LINKS)
        return not chosen and (is_length or mention.says("vague") or mention.pieces[0].text in vocabulary.DAILY)
    if mention.pieces[0].refusal and _any_says(chosen, *DAY_FIELDS) and mention.pieces[0].text.startswith("on "):
        return False  # "on her birthday, 5 June"
    if not chosen or mention.role == Role.MAIN:
        return True
    best, is_anchored = min(each.role for each in chosen), any(each.is_anchored for each in chosen)
    is_complete = _any_says(chosen, *CLOCK_FIELDS, "pace", "instant", "elapsed", "span", "moved")
    if mention.says("occasion"):
        return not is_complete
    if mention.role == Role.TOPIC:
        return not (is_complete and is_anchored) or mention.says(*REPEAT_FIELDS)
    if best > Role.MAIN and not mention.says(*REPEAT_FIELDS):  # All of the time is the subject's.
        return mention.role in (best, Role.DESCRIBING) or not is_complete
    return mention.role < Role.CLAUSE and not is_complete and not is_anchored and mention.says(*CLOCK_FIELDS)


def _completes(sentence: Sentence, mention: Mention, chosen: Sequence[Mention]) -> bool:
    """Returns whether an addition belongs to the time, and not to the text."""
    repeats = _any_says(chosen, *REPEAT_FIELDS)
    if not chosen:
        return mention.says(*SAYS_WHEN)
    if mention.role == Role.CLAUSE:
        return False
    if mention.says("shift"):  # Not in "at 3pm, leave 10 minutes early".
        is_placed = sentence.word(mention.end) == BREAK or mention.end <= chosen[-1].first
        return not repeats and (mention.is_anchored or (is_placed and not any(each.is_anchored for each in chosen)))
    pace = next((piece.found["pace"] for each in chosen for piece in each.pieces if piece.says("pace")), None)
    if not repeats or (mention.says(*CLOCK_FIELDS) and not pace and not mention.says(*DAY_FIELDS)):
        return False
    if lasting := mention.pieces[0].found.get("lasting"):  # Not in "every day, run for 20 minutes".
        return bool(lasting.months or lasting.elapsed_s > (pace.elapsed_s if pace else DAY))
    return mention.says(*_OF_A_REPEAT, *SAYS_WHEN)


def _any_says(mentions: Sequence[Mention], *fields: str) -> bool:
    return any(each.says(*fields) for each in mentions)
