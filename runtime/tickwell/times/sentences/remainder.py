"""Makes a reminder's text: the sentence as it was written, without its time, its lead-in and its courtesies."""

from collections.abc import Sequence
from itertools import groupby

from tickwell.times.grammar.gathering import REPEAT_FIELDS
from tickwell.times.grammar.tokens import BREAK
from tickwell.times.sentences import vocabulary as words
from tickwell.times.sentences.mentions import Mention, Role
from tickwell.times.sentences.sentence import Sentence

MARKS = " \t\r\n,:;-\u2013\u2014\ufeff\u200b"
_LOOSE = (BREAK, "-", ",")
_COURTESY_TOKENS_MAX = 6


def stays_in_text(sentence: Sentence, mention: Mention) -> bool:
    """Returns whether the text would be broken without the words of a time that is used."""
    before = sentence.word(mention.first - 1)
    if all(piece.says("shift") for piece in mention.pieces):  # "the pill 30 minutes before dinner at 7"
        return not mention.is_anchored and sentence.word(mention.end) != BREAK
    if mention.role == Role.CLAUSE:
        is_bound = before in words.COPULAS | words.BINDERS or sentence.word(mention.first) == "from"
        return is_bound or sentence.tokens[mention.first].is_quoted
    if mention.role == Role.BOUND:
        return not _is_for_the_reminder(sentence, mention)
    is_adjective = mention.role == Role.LOOKALIKE and mention.says(*REPEAT_FIELDS)
    is_describing = mention.role == Role.DESCRIBING and not (mention.is_anchored and mention.says("occasion"))
    return is_describing or is_adjective or before in words.COPULAS


def text_without(sentence: Sentence, removed: Sequence[Mention]) -> str:
    tokens, gone = sentence.tokens, {*sentence.lead_in}
    for mention in removed:
        gone.update(range(mention.first - _is_for_the_reminder(sentence, mention), mention.end))
        for piece in mention.pieces:
            if piece.says("occasion") and not mention.is_anchored:  # "take it with dinner every day"
                gone.difference_update(range(piece.first, piece.end))
    kept = [index for index in range(_start(sentence, gone), _end(sentence, gone)) if index not in gone]
    while kept and tokens[kept[-1]].text in _LOOSE and kept[-1] + 1 < len(tokens):
        kept.pop()
    if kept and tokens[kept[-1]].text == BREAK and kept[-1] - 1 in gone:
        kept.pop()
    runs = [[index for _, index in run] for _, run in groupby(enumerate(kept), lambda pair: pair[1] - pair[0])]
    text = " ".join(filter(None, (_as_written(sentence, run[0], run[-1] + 1) for run in runs))).strip(MARKS)
    return text if text.strip(".?!") else ""


def _is_for_the_reminder(sentence: Sentence, mention: Mention) -> bool:
    """Returns whether a time's preposition belongs to the lead-in: "set a reminder to pay rent for tomorrow"."""
    is_a_noun = any(sentence.tokens[index].text.startswith("reminder") for index in sentence.lead_in)
    before = sentence.word(mention.first - 1)
    return (before == "for" and is_a_noun) or (before in words.NEAR | {"for"} and mention.is_anchored)


def _start(sentence: Sentence, gone: set[int]) -> int:
    """Returns the text's first token, which comes after any link such as "to"."""
    tokens = sentence.tokens
    start = next((n for n, token in enumerate(tokens) if n not in gone and token.text not in (*_LOOSE, "please")), 0)
    is_asked = bool(sentence.lead_in) and sentence.lead_in.stop <= start
    if sentence.word(start) not in (words.LINKS - {BREAK} if is_asked else ("to",)):
        return start
    return _start(sentence, gone | {start}) if start + 1 in gone else start + 1


def _end(sentence: Sentence, gone: set[int]) -> int:
    """Returns the token at which closing courtesies start. In "say thanks" there is none."""
    said = [token.text for token in sentence.tokens]
    for index in range(max(0, len(said) - _COURTESY_TOKENS_MAX), len(said)):
        if {*said[index:]} != {BREAK} and words.COURTESY.fullmatch(" ".join(said[index:])):
            is_apart = index - 1 in gone or sentence.follows_comma(index) or said[index] == BREAK
            if is_apart or (said[index] in ("please", "pls", "plz") and sentence.word(index - 1) != "say"):
                return index
    return len(said)


def _as_written(sentence: Sentence, first: int, end: int) -> str:
    """Returns some tokens with the brackets and quotation marks that open before them and close after them."""
    tokens, text = sentence.tokens, sentence.text
    opening = (
        text[tokens[first - 1].end : tokens[first].start].lstrip(MARKS + ".)]\u201d")
        if first
        else text[: tokens[0].start]
    )
    closing = text[tokens[end - 1].end : tokens[end].start if end < len(tokens) else None].rstrip(MARKS + "([\u201c")
    return opening + text[tokens[first].start : tokens[end - 1].end] + closing
