"""Shows a new recovery phrase, or asks for one. The phrase is never sent to a device."""

import os
import secrets
import sys
from pathlib import Path

from tickwell.admin.backup import phrase
from tickwell.cli import files, output
from tickwell_spaces.errors import BadInput, Refusal
from tickwell_spaces.keys import DeviceKey

_ROWS = 6
_TRIES = 3


def is_interactive() -> bool:
    return all(stream and stream.isatty() for stream in (sys.stdin, sys.stdout))


def show_new(as_json: bool) -> DeviceKey:
    """Prints a new phrase and returns its key. On a terminal, the person must first type one word back."""
    if not sys.stdout or os.path.samestat(os.fstat(sys.stdout.fileno()), Path(os.devnull).stat()):
        raise BadInput("phrase.unseen", "The new phrase would be printed to nowhere. Run this on a terminal.")
    words = phrase.spell(key := DeviceKey.generate())
    output.warn("This is the recovery phrase. It is shown once: write it down, and keep it apart from the backups.")
    output.warn("No backup opens without it. Whoever has it and a backup can read everything, and join the account.")
    if as_json:
        output.dump({"phrase": " ".join(words)}, indent=None)
    elif is_interactive():
        cells = [f"{place:>4}. {word:<9}" for place, word in enumerate(words, 1)]
        output.say("\n" + "".join("".join(cells[row::_ROWS]).rstrip() + "\n" for row in range(_ROWS)))
    else:
        output.say(" ".join(words))
    if is_interactive():
        _confirm_word(words)
    return key


def ask() -> DeviceKey:
    """Returns the key for the phrase in $TICKWELL_PHRASE, on standard input, or typed at a prompt."""
    if given := os.environ.get("TICKWELL_PHRASE"):
        return phrase.read(given)
    if not sys.stdin.isatty():
        if not (given := files.read_text("-", 10_000, "Give only the recovery phrase.")).strip():
            raise BadInput("phrase.missing", "Give the recovery phrase on standard input, or in $TICKWELL_PHRASE.")
        return phrase.read(given)
    output.warn(f"Type the {phrase.WORDS} words of the recovery phrase, on as many lines as you like.")
    given = ""
    while len(phrase.words(given)) < phrase.WORDS and (line := sys.stdin.readline()):
        given += line
        if not line.strip() and given.strip():
            output.warn(f"That is {len(phrase.words(given))} of {phrase.WORDS} words. Go on, or press Ctrl-C.")
    return phrase.read(given)


def _confirm_word(words: list[str]) -> None:
    place = secrets.randbelow(len(words))
    for _ in range(_TRIES):
        output.warn(f"When you have written them down, type word {place + 1}:")
        if phrase.words(sys.stdin.readline()) == [words[place]]:
            return
    raise Refusal("phrase.unseen", "That is not the word, so this phrase is void. Run the command again for another.")
