"""The recovery phrase, and the backup file."""

import io
import os

import pytest

from tickwell.admin.backup import archive, phrase
from tickwell_spaces.errors import BadInput, Refusal
from tickwell_spaces.keys import DeviceKey

KEY = DeviceKey(bytes(range(32)))
WORDS = phrase.spell(KEY)
MANIFEST = archive.Manifest("device", 1.5, bytes(32))


def test_the_phrase_is_bip_39():
    assert phrase.spell(DeviceKey(bytes(32))) == ["abandon"] * 23 + ["art"]


@pytest.mark.parametrize(
    "text",
    [
        " ".join(WORDS),
        '  "' + ",\r\n".join(WORDS).upper() + '."\n',
        "\u00a0".join(word.title() for word in WORDS),
        " ".join(f"{place}){word}" for place, word in enumerate(WORDS, 1)),
        "\n".join("\t".join(f"{at + 1:02}. {WORDS[at]}" for at in range(row, 24, 6)) for row in range(6)),
    ],
)
def test_a_phrase_is_read_as_people_write_it_down(text):
    assert phrase.read(text) == KEY


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ([], "this has 0"),
        (["abandon"] * 11 + ["about"], "this has 12"),
        ([*WORDS[:6], "quokka", *WORDS[7:]], "Word 7 is not"),
        ([WORDS[1], WORDS[0], *WORDS[2:]], "out of order"),
    ],
)
def test_a_wrong_phrase_is_refused_without_quoting_it(words, cause):
    with pytest.raises(BadInput, match=cause) as caught:
        phrase.read(" ".join(words))
    assert not set(words) & set(caught.value.message.split())


def pieces(content, *keys):
    return list(archive.write([key.public for key in keys], MANIFEST, io.BytesIO(content)))


def extracted(data, key=KEY):
    manifest = archive.Reader(io.BytesIO(data)).extract(key, content := io.BytesIO())
    return manifest, content.getvalue()


def code(data, key=KEY):
    with pytest.raises(Refusal) as caught:
        extracted(data, key)
    return caught.value.code


def test_each_recovery_key_opens_the_file_and_no_other_does():
    content, second = os.urandom(600_000), DeviceKey.generate()
    data = b"".join(pieces(content, KEY, second))
    assert extracted(data) == extracted(data, second) == (MANIFEST, content)
    assert code(data, DeviceKey.generate()) == "backup.wrong_phrase"
    assert content[:16] not in data and KEY.public not in data


def test_every_cut_and_every_flipped_bit_is_noticed_and_never_blamed_on_the_phrase():
    data, body = b"".join(pieces(b"content", KEY)), len(archive.MAGIC) + 1
    assert {code(data[:length]) for length in range(body)} == {"backup.invalid", "backup.damaged"}
    assert {code(data[:length]) for length in range(body, len(data))} | {code(data + b"\0")} == {"backup.damaged"}
    flips = [(at, 1 << bit) for at in range(body, len(data)) for bit in range(8)]
    assert {code(data[:at] + bytes([data[at] ^ bit]) + data[at + 1 :]) for at, bit in flips} == {"backup.damaged"}


def test_pieces_cannot_be_dropped_or_reordered():
    head, first, second, end = pieces(os.urandom(300_000), KEY)
    assert code(head + first + end) == code(head + second + first + end) == "backup.damaged"


def test_a_newer_format_asks_for_an_upgrade():
    assert code(archive.MAGIC + bytes([archive.VERSION + 1]) + b"anything") == "backup.newer_version"
