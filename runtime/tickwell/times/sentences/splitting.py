"""Splits a sentence into the reminders that it asks for, each with its time and its text."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice, pairwise
from typing import NamedTuple

from tickwell import limits
from tickwell.times import reader
from tickwell.times.grammar.gathering import CLOCK_FIELDS, DAY_FIELDS, REPEAT_FIELDS
from tickwell.times.grammar.rules import Trust
from tickwell.times.grammar.tokens import BREAK
from tickwell.times.sentences import choosing, dictation, mentions, remainder, vocabulary
from tickwell.times.sentences.mentions import Mention, Role
from tickwell.times.sentences.sentence import Sentence
from tickwell.times.words import MONTH, WEEKDAY, unclear
from tickwell_spaces.errors import BadInput, excerpt

NO_TEXT = "(no text)"

_JOINTS = ("and", "then", "also", BREAK, ",")
_FIELD = r"[\d*][\d*/,-]*"
_NOTATION = re.compile(
    r"(?<!\S)(?:(?:dtstart\S+\s+)?(?:rrule:)?freq=\S+|@(?:hour|dai|week|month|year)ly\b"
    rf"|(?=(?:\S+\s+){{0,5}}?\*|(?:\S+\s+){{4}}{WEEKDAY})(?:{_FIELD}\s+){{2,3}}(?:{_FIELD}|[?l])\s+"
    rf"(?:[\d*/,-]|{MONTH})+\s+(?:[\d*?/,#l-]|{WEEKDAY})+(?![^\s:]))",
    re.IGNORECASE,
)
_TIMED_LEAD_IN = re.compile(
    r"(.{0,60}?\b(?:an?|my)\s+|)((?:[\w:.-]+\s+){1,4}?)((?:reminder|notification|alarm|alert|timer)s?\b)", re.IGNORECASE
)
_GARBLED_CLOCK = re.compile(r"\d[\d:.;]*[a-z]{0,3}")
_NAMES_A_DAY = DAY_FIELDS - {"span", "moved"} | REPEAT_FIELDS


class Request(NamedTuple):
    """One reminder that a sentence asks for."""

    when: str
    """A phrase for `reader.read`. Empty if the sentence has no time."""
    text: str
    assumed: list[str]


class _Clause(NamedTuple):
    sentence: Sentence
    mentions: list[Mention]
    chosen: list[Mention]

    @property
    def text(self) -> str:
        removed = [each for each in self.chosen if not remainder.stays_in_text(self.sentence, each)]
        return remainder.text_without(self.sentence, removed)


def split(text: str) -> list[Request]:
    """Returns the reminders that a sentence asks for, and refuses one with no time. The details then have `text`."""
    for each in (found := find(text)):
        if not each.when:
            message = f"That does not say when. Add a time to {excerpt(each.text)}."
            raise BadInput("time.unclear", message, {"text": each.text} if len(found) == 1 else None)
    return found


def find(text: str) -> list[Request]:
    """Returns the reminders in a sentence. There are two in "at 10 call the bank and at 3 the vet"."""
    text = text.strip(" \t\r\n\ufeff\u200b")
    if (notation := _NOTATION.search(text[: limits.rrule_chars_max])) and reader.is_notation(notation[0]):
        rest = Sentence(f"{text[: notation.start()]} {text[notation.end() :]}".strip())
        return [Request(notation[0].rstrip(":,"), remainder.text_without(rest, []) or NO_TEXT, [])]
    text, corrected = dictation.tidied(text)
    clauses = [*islice(_clauses(text), limits.sentence_reminders_max + 1)]
    if len(clauses) > limits.sentence_reminders_max:
        raise unclear(f"Ask for at most {limits.sentence_reminders_max} reminders in one message.")
    first, *others = (_request(clauses, index) for index in range(len(clauses)))
    return [first._replace(assumed=corrected + first.assumed), *others]


def asks_for_reminder(text: str) -> bool:
    """Returns whether a message is a request for a reminder, and not a question or a remark that has a time in it."""
    sentence, found, chosen = clause = _clause(dictation.tidied(text)[0])
    start = sentence.lead_in.start
    if any(sentence.tokens[index].text not in ("please", "pls") for index in sentence.lead_in):
        is_apart = sentence.word(start - 1) == BREAK or sentence.follows_comma(start)
        return is_apart or any(each.end == start for each in found)
    is_stated = "?" not in text and not any(
        token.text in vocabulary.COPULAS - {"be", "due"} for token in sentence.tokens[:6]
    )
    if not chosen or not is_stated or not clause.text or any(each.role > Role.TOPIC for each in chosen):
        return False
    is_exact = any(each.says(*CLOCK_FIELDS, *REPEAT_FIELDS, "span") for each in chosen)
    return clause.text.split()[0].lower() in vocabulary.VERBS or (is_exact and chosen[0].is_anchored)


def _clause(text: str) -> _Clause:
    found = mentions.find(sentence := _with_plain_lead_in(text))
    return _Clause(sentence, found, choosing.choose(sentence, found))


def _with_plain_lead_in(text: str) -> Sentence:
    """Returns the sentence, with "set a daily reminder" turned into "set a reminder daily"."""
    if found := _TIMED_LEAD_IN.match(text):
        when, asking = found[2].strip(), found[1] + found[3]
        turned = Sentence(f"{asking} {when}{text[found.end() :]}")
        is_lead_in = turned.lead_in and turned.tokens[turned.lead_in.stop - 1].end == len(asking)
        if is_lead_in and reader.is_time(when):
            return turned
    return Sentence(text)


def _clauses(text: str) -> Iterator[_Clause]:
    """Yields each part of a text that asks for a reminder of its own."""
    while joint := min(_joints(whole := _clause(text)), default=None):
        text, cut = whole.sentence.text, whole.sentence.tokens[joint].start
        yield _clause(text[:cut].rstrip(remainder.MARKS + "."))
        text = re.sub(r"^(?:[\s,;.:!?]|(?:and|then|also)\b)+", "", text[cut:], flags=re.IGNORECASE)
    yield whole


def _joints(clause: _Clause) -> Iterator[int]:
    """Yields the tokens at which another reminder starts: "and remind me", or "and" between two times that clash."""
    sentence = clause.sentence
    for lead_in in sentence.lead_ins[1:]:
        if sentence.tokens[lead_in.start].text in _JOINTS or sentence.follows_comma(lead_in.start):
            yield lead_in.start
    timed = [each for each in clause.mentions if each.role <= Role.TOPIC and each.says(*choosing.SAYS_WHEN)]
    for one, other in pairwise(timed):
        before_other = other.first
        while before_other > one.end and sentence.word(before_other - 1) in _JOINTS:
            before_other -= 1
        places = [before_other] * (before_other < other.first or sentence.follows_comma(other.first))
        places += [one.end] * (sentence.word(one.end) in _JOINTS and not one.is_anchored)
        if places and choosing.clashes([one], other):
            yield places[0]


def _request(clauses: Sequence[_Clause], index: int) -> Request:
    sentence, found, chosen = clauses[index]
    # In "on monday at 9 and on friday at 5, standup" both have the one text.
    text = next(filter(None, (each.text for each in (*clauses[index:], *clauses[:index][::-1]))), "")
    when = day = _shared_day(clauses, index)
    for phrase in (sentence.source(each.first, each.end) for each in chosen):
        when += ("; " if when[-1:].isdigit() and phrase[0].isdigit() else " ") + phrase
    assumed = [f"Took {excerpt(day)} to hold for {excerpt(text)} too."] if day else []
    is_recurring = any(sentence.tokens[place].text in vocabulary.RECURRING for place in sentence.lead_in)
    if when and is_recurring and not reader.repeats(when):
        when = f"every {when.strip()}"
    for mention in found:
        said = excerpt(sentence.source(mention.first, mention.end))
        if mention in chosen and mention.is_anchored and sentence.word(mention.first - 1) in vocabulary.NEAR:
            assumed.append(f"Took {excerpt(sentence.source(mention.first - 1, mention.end))} as {said}.")
        if mention in chosen and remainder.stays_in_text(sentence, mention):
            assumed.append(f"Took {said} as part of the time.")
        elif mention not in chosen and _could_be_a_time(mention):
            assumed.append(f"Kept {said} as text.")
    for after in (mention.end + (sentence.word(mention.end) == "at") for mention in chosen):
        if _GARBLED_CLOCK.fullmatch(sentence.word(after)) and not any(each.says(*CLOCK_FIELDS) for each in chosen):
            assumed.append(f"Kept {excerpt(sentence.source(after, after + 1))} as text.")
    for mention in chosen:  # "at 5 or 6"
        if sentence.word(mention.end) == "or" and _GARBLED_CLOCK.fullmatch(sentence.word(mention.end + 1)):
            assumed.append(f"Kept {excerpt(sentence.source(mention.end, mention.end + 2))} as text.")
    return Request(when.strip(), text or NO_TEXT, assumed + ["It does not say what to remind you of."] * (not text))


def _shared_day(clauses: Sequence[_Clause], index: int) -> str:
    """Returns the day of a neighbouring reminder, for one that has only a time of day."""
    own = {name for each in clauses[index].chosen for piece in each.pieces for name in piece.found}
    if not own or own - CLOCK_FIELDS - {"zone", "assumed"} or (index and clauses[index].sentence.lead_in):
        return ""
    neighbours = [(clause, each) for clause in reversed(clauses[:index]) for each in clause.chosen]
    if not clauses[-1].sentence.lead_in:  # "the bank at 10 and the vet at 3 tomorrow"
        neighbours += [(clauses[-1], each) for each in clauses[-1].chosen if not each.is_anchored]
    for clause, mention in neighbours:
        if days := [piece for piece in mention.pieces if piece.says(*_NAMES_A_DAY)]:
            return " ".join(clause.sentence.source(piece.first, piece.end) for piece in days)
    return ""


def _could_be_a_time(mention: Mention) -> bool:
    is_quantity = len(mention.pieces) == 1 and mention.pieces[0].trust == Trust.WEAK
    return not is_quantity and not mention.says("occasion")
