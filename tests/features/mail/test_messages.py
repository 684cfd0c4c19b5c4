"""Mail as it is really sent, replies to it, and settings as they are really typed."""

import base64
import email
import email.policy
import random
from types import SimpleNamespace

import pytest

from tickwell import limits
from tickwell.features.mail import drafts
from tickwell.features.mail.mailboxes import MailboxInput
from tickwell.features.mail.messages import Mail
from tickwell_spaces import values
from tickwell_spaces.errors import BadInput

MIXED = """Content-Type: multipart/mixed; boundary=a

--a
Content-Type: multipart/alternative; boundary=b

--b
Content-Type: text/plain; charset=utf-8
Content-Transfer-Encoding: quoted-printable

Gr=C3=BC=
=C3=9Fe
--b
Content-Type: text/html

<p>other</p>
--b--
--a
Content-Type: text/plain
Content-Disposition: attachment; filename*=utf-8''r%C3%A9sum%C3%A9.txt

not the body
--a
Content-Type: application/pdf; name="Maß.pdf"

x
--a--
""".encode()


def mail(raw):
    return Mail(1, 0, len(raw), [], raw)


def read(raw):
    return mail(raw).payload("me@example.com", "Inbox")


@pytest.mark.parametrize(
    ("raw", "expected"),
    [
        (b"Subject: Re: =?utf-8?B?R3LD?=\r\n =?UTF-8?Q?=BC=C3=9Fe?= \\u0041\r\n", {"subject": r"Re: Grüße \u0041"}),
        ("Subject: Åland =?iso-8859-1?q?=80_caf=E9?=\n".encode(), {"subject": "Åland € café"}),
        (b"Subject: caf\xe9 =?nonsense?q?x?=\n\ncaf\xe9", {"subject": "café x", "body": "café"}),
        (
            "Content-Type: text/plain; charset=koi8-r\nSubject: Юля\n\nЮля".encode("koi8-r"),
            {"subject": "Юля", "body": "Юля"},
        ),
        ("Content-Type: text/plain; charset=ks_c_5601-1987\n\n똠".encode("cp949"), {"body": "똠"}),
        ("Content-Type: text/plain; charset=ISO-2022-JP\n\n日本".encode("iso2022_jp"), {"body": "日本"}),
        ("Content-Type: text/plain; charset=us-ascii\n\né\0".encode(), {"body": "é"}),
        (b"From: Ruiz, Ana <Ana@X.org>\nTo: a@x.org, B <b@x.org>;\n", {"from": "ana@x.org", "to": "a@x.org, b@x.org"}),
        (b"From: =?utf-8?q?=3Cboss=40x.org=3E?= <e@y.org>\n", {"from": "e@y.org", "from_name": "<boss@x.org>"}),
        (b"From: Mail Delivery System\n", {"from": "", "from_name": "Mail Delivery System"}),
        (b"Message-ID: <3@x>\nReferences: <1@x>\n <2@x>\n", {"message_id": "<3@x>", "conversation_id": "<1@x>"}),
        (
            b"Content-Type: text/html\n\n<style>p{}</style><p>A &amp; <b>B</b><br>C<script>x</script>",
            {"body": "A & B\nC"},
        ),
        (b"Content-Type: multipart/mixed\n\nno boundary", {"body": "no boundary"}),
        (MIXED, {"body": "Grüße", "attachments": ["résumé.txt", "Maß.pdf"], "truncated": False}),
    ],
)
def test_the_payload(raw, expected):
    assert {name: read(raw)[name] for name in expected} == expected


def test_damaged_and_huge_mails_still_fit_in_an_event():
    draw = random.Random(1)
    nested = b"".join(b"Content-Type: multipart/mixed; boundary=%d\n\n--%d\n" % (n, n) for n in range(1_200))
    damaged = [bytes(draw.randrange(256) if draw.random() < 0.02 else byte for byte in MIXED) for _ in range(200)]
    for raw in [b"", nested, b"From: " + b"(" * 9_000, b"\n" + '"😀'.encode() * 99_000, *damaged]:
        payload = read(b"Subject: kept\n" + raw)
        assert payload["subject"].startswith("kept") and len(values.dump(payload).encode()) <= limits.event_bytes_max


@pytest.mark.parametrize(
    "text", ["x\r\nBcc: e@y.org", "é\u2028Bcc: e@y.org", "=?utf-8?q?x=0ABcc:_e@y.org?=", "é " * 90]
)
def test_no_mail_can_add_a_header_or_a_recipient_to_its_reply(text):
    word = f"=?utf-8?b?{base64.b64encode(text.encode()).decode()}?="
    original = mail(f"From: {word} <a@x.org>\nSubject: {word}\nMessage-ID: <2@x>\nReferences: <1@x> junk\n".encode())
    raw = drafts.reply(original, "me@example.com", "\r\nBcc: e@y.org", "<3@x>", 0)
    draft = email.message_from_bytes(raw, policy=email.policy.default)
    assert "Bcc" not in draft and [each.addr_spec for each in draft["To"].addresses] == ["a@x.org"]
    assert (draft["Subject"], draft["References"]) == ("Re: " + " ".join(text.split()), "<1@x> <2@x>")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"tls": "none"}, "Only loopback"),
        ({"host": "imaps://example.com"}, "The host must be"),
        ({"host": "example.com:993", "port": 143}, "Give one"),
        ({"password": "a\r\nb"}, "one line"),
        ({"password": None}, "either a password"),
        ({"ca": "text"}, "no certificate"),
        ({"folders": ["/"]}, "is not a folder"),
    ],
)
def test_a_wrong_setting_is_refused_by_its_cause(change, cause):
    with pytest.raises(BadInput, match=cause):
        MailboxInput.parse({"host": "example.com", "password": "p"} | change).mailbox(
            "a@b", SimpleNamespace(find=str), "me"
        )
