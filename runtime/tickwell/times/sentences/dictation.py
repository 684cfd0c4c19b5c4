"""Takes the marks of speech out of a sentence: hesitations, and times that the speaker took back."""

import re
from itertools import combinations

from tickwell.times.grammar.gathering import CLOCK_FIELDS, DAY_FIELDS
from tickwell.times.grammar.pieces import Piece
from tickwell.times.sentences import vocabulary
from tickwell.times.sentences.sentence import Sentence
from tickwell_spaces.errors import excerpt

_QUOTATION = re.compile(r'(["\u201c][^"\u201c\u201d]*["\u201d])')
_MAY_CORRECT = re.compile(r"\b(?:no|wait|sorry|actually|mean|make (?:that|it)|rather|scratch)\b", re.IGNORECASE)
_CORRECTION_TOKENS_MAX = 5


def tidied(text: str) -> tuple[str, list[str]]:
    """Returns the sentence as it was meant, and a note if a time in it was corrected: "at 3 no wait 4"."""
    parts = _QUOTATION.split(text)
    parts[::2] = [vocabulary.HESITATION.sub("", part) for part in parts[::2]]
    if not _MAY_CORRECT.search(text := "".join(parts)):
        return text, []
    sentence = Sentence(text)
    for old, new in combinations(sentence.pieces, 2):
        if _corrects(sentence, old, new):
            first = old.first + (sentence.word(old.first) in ("at", "in", "on", "every") and not new.has_preposition)
            said, meant = (excerpt(sentence.source(each.first, each.end)) for each in (old, new))
            rest = text[: sentence.tokens[first].start] + text[sentence.tokens[new.first].start :]
            return rest, [f"Took {meant} in place of {said}."]
    return text, []


def _corrects(sentence: Sentence, old: Piece, new: Piece) -> bool:
    if new.first - old.end > _CORRECTION_TOKENS_MAX or sentence.tokens[old.first].is_quoted:
        return False
    between = "".join(f"{token.text} " for token in sentence.tokens[old.end : new.first])
    if not (vocabulary.CORRECTION.fullmatch(between) and _MAY_CORRECT.search(between)):
        return False
    is_alike = any(old.says(*kind) and new.says(*kind) for kind in (CLOCK_FIELDS, DAY_FIELDS | {"weekdays"}))
    return is_alike and not sentence.precedes_noun(new)
