"""The recovery phrase: the secret of a recovery key, as 24 words of BIP 39's English list. They include a checksum."""

import re
import unicodedata

from mnemonic import Mnemonic

from tickwell_spaces.errors import BadInput
from tickwell_spaces.keys import DeviceKey

WORDS = 24


def spell(key: DeviceKey) -> list[str]:
    return Mnemonic("english").to_mnemonic(key.secret).split()


def words(text: str) -> list[str]:
    """Splits a typed phrase into its words, ignoring case and punctuation.

    If every word has a number, the numbers give the order, so that columns are read rightly.
    """
    found = re.findall(r"(?:(\d{1,2})[\W_]*)?([^\W\d_]+)", unicodedata.normalize("NFKC", text).casefold())
    if sorted(int(number or 0) for number, _ in found) == list(range(1, WORDS + 1)):
        found.sort(key=lambda pair: int(pair[0]))
    return [word for _, word in found]


def read(text: str) -> DeviceKey:
    """Returns the recovery key that a phrase spells. No refusal quotes a word, since it may end up in a log."""
    english, given = Mnemonic("english"), words(text)
    if len(given) != WORDS:
        raise BadInput("phrase.invalid", f"A recovery phrase has {WORDS} words, and this has {len(given)}.")
    if unknown := [str(place) for place, word in enumerate(given, 1) if word not in english.wordlist]:
        which = f"Word {unknown[0]} is" if len(unknown) == 1 else f"Words {', '.join(unknown)} are"
        raise BadInput("phrase.invalid", f"{which} not in the list that recovery phrases use. Check the spelling.")
    try:
        return DeviceKey(bytes(english.to_entropy(given)))
    except ValueError:
        raise BadInput("phrase.invalid", "A word of the phrase is wrong or out of order. Check each one.") from None
