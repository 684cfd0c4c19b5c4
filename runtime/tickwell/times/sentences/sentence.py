"""A sentence as tokens, with its lead-in and the pieces of any times in it."""

import re
from itertools import accumulate

from tickwell.times.grammar import pieces
from tickwell.times.grammar.pieces import Piece
from tickwell.times.grammar.rules import Trust
from tickwell.times.grammar.tokens import BREAK, tokenize
from tickwell.times.sentences import vocabulary

_PHONE_NUMBER = re.compile(r"at \d{3} \d{3,4}")


class Sentence:
    """Places in it are indexes of tokens."""

    def __init__(self, text: str) -> None:
        self.text, self.tokens = text, tokenize(text)
        self.lead_ins = self._find_lead_ins()
        self.lead_in = self.lead_ins[0] if self.lead_ins else range(0)
        """The first "remind me" or the like. A later one is text, or starts another reminder."""
        found = pieces.find(self.tokens)
        self.pieces = [each for each in found if each.first not in self.lead_in and each.end - 1 not in self.lead_in]

    def word(self, index: int) -> str:
        """Returns a token's text. Beyond either end, and in the lead-in, there is a break."""
        return self.tokens[index].text if 0 <= index < len(self.tokens) and index not in self.lead_in else BREAK

    def source(self, first: int, end: int) -> str:
        """Returns some tokens as they were written, on one line."""
        return " ".join(self.text[self.tokens[first].start : self.tokens[end - 1].end].split())

    def is_anchor(self, index: int) -> bool:
        """Returns whether a token starts the sentence or follows the lead-in: the place of the reminder's own time."""
        is_linked = index - 1 == self.lead_in.stop and self.word(index - 1) in {"for", BREAK} | vocabulary.NEAR
        return index - is_linked in (0, self.lead_in.stop)

    def follows_comma(self, index: int) -> bool:
        """Returns whether a comma, or the full stop after a short word, comes just before a token."""
        if not 0 < index < len(self.tokens):
            return False
        return not {*self.text[self.tokens[index - 1].end : self.tokens[index].start]}.isdisjoint(",.")

    def precedes_noun(self, piece: Piece) -> bool:
        """Returns whether the word after a piece may be a noun that the piece describes."""
        after = self.word(piece.end)
        if after in vocabulary.FUNCTION_WORDS or after in vocabulary.VERBS or self.follows_comma(piece.end):
            return False
        return not any(each.first == piece.end and each.trust > Trust.SHY for each in self.pieces)

    def is_in_compound(self, piece: Piece) -> bool:
        """Returns whether a piece is part of a noun phrase: "sun cream", "at 10 Downing Street", "look at 3 flats"."""
        if vocabulary.is_compound(piece.text, self.word(piece.end)):
            return True
        if _PHONE_NUMBER.fullmatch(f"{piece.text} {self.word(piece.end)}"):
            return True
        is_address = self.word(piece.end + 1) in vocabulary.STREETS
        is_counting = self.word(piece.first - 1) in vocabulary.VERBS_WITH_AT
        return piece.text[-1].isdigit() and (is_address or is_counting) and self.precedes_noun(piece)

    def _find_lead_ins(self) -> list[range]:
        line = " ".join(token.text for token in self.tokens)
        starts = [0, *accumulate(len(token.text) + 1 for token in self.tokens)]
        found: list[range] = []
        for index, token in enumerate(self.tokens):
            match = (vocabulary.LEAD_IN if index else vocabulary.FIRST_LEAD_IN).match(line, starts[index])
            if match and match.end() + 1 in starts and not token.is_quoted and not (found and index in found[-1]):
                found.append(range(index, starts.index(match.end() + 1)))
        return found
