import asyncio
import textwrap

import pytest

from tests.spaces.opening import BOUNDS
from tests.spaces.sync.nodes import direct, limit_pages
from tests.support.rest import rest
from tickwell_spaces.catalog import DEVICES
from tickwell_spaces.errors import BadInput, Denied
from tickwell_spaces.sync import envelope, handshake
from tickwell_spaces.sync.handshake import Invite
from tickwell_spaces.sync.messages import Welcome

INVITE = Invite(bytes(range(16)), b"sixteen byte key", ["127.0.0.1:7002", "laptop:7002"])
TEXT = str(INVITE)


@pytest.fixture
async def invite(laptop):
    return (await laptop.mesh.invite())[0]


@pytest.mark.parametrize(
    "text", [TEXT, TEXT.upper(), f"  '{TEXT}'\n", f"“{TEXT}”.", f"`{TEXT}`", "\r\n> ".join(textwrap.wrap(TEXT, 7))]
)
def test_an_invite_survives_what_mail_and_chat_do_to_it(text):
    assert Invite.read(text) == INVITE


def test_an_invite_that_is_cut_short_or_mistyped_says_so():
    for place in range(len("tickwell1"), len(TEXT) - 1):
        for text in (
            TEXT[:place],
            *(TEXT[:place] + typo + TEXT[place + 1 :] for typo in {"a", "0", "é"} - {TEXT[place]}),
        ):
            with pytest.raises(BadInput, match="cut short or mistyped"):
                Invite.read(text)


@pytest.mark.parametrize("text", ["", "hello", TEXT[1:], "\ud800"], ids=ascii)
def test_other_text_is_not_an_invite(text):
    with pytest.raises(BadInput, match="not an invite"):
        Invite.read(text)


async def test_an_invite_works_once(house, laptop, invite):
    first, second = house.node("first"), house.node("second")
    assert isinstance(await first.send_hello(invite), Welcome)
    for node in (second, first):
        with pytest.raises(Denied, match="has been used"):
            await node.send_hello(invite)
    assert await laptop.members() == {laptop.id, first.id}


async def test_of_devices_that_race_for_an_invite_one_gets_in(house, laptop, invite):
    racers = [house.node(f"racer{i}") for i in range(5)]
    answers = await asyncio.gather(*(node.send_hello(invite) for node in racers), return_exceptions=True)
    (winner,) = [node for node, answer in zip(racers, answers, strict=True) if isinstance(answer, Welcome)]
    assert [answer.code for answer in answers if isinstance(answer, Denied)] == ["invite.spent"] * 4
    assert await laptop.members() == {laptop.id, winner.id}


@pytest.mark.limit("invite_seconds")
@pytest.mark.parametrize("how", ["running", "asleep", "with the clock set back"])
async def test_an_invite_expires(house, how):
    laptop = await house.node("laptop").start(listen=True)
    invite, expires_at = await laptop.mesh.invite()
    assert expires_at == house.clock.now() + BOUNDS.invite_seconds
    await (house.clock.step if how == "asleep" else house.clock.advance)(BOUNDS.invite_seconds)
    await house.clock.step(-3_600 if how == "with the clock set back" else 0)
    with pytest.raises(Denied, match="has expired"):
        await house.node("late").send_hello(invite)


async def test_the_secret_is_never_sent_and_its_proof_serves_no_other_key(house, laptop, invite):
    class Recorded:
        def __init__(self, link):
            self._link, self.close = link, link.close

        async def send(self, frame):
            crossed.append(frame)
            await self._link.send(frame)

        async def receive(self):
            crossed.append(frame := await self._link.receive())
            return frame

    async def show_the_guests_proof(node):
        transport = direct(node.key)
        link = await transport.dial(laptop.id, invite.addresses, as_stranger=True)
        hello = handshake.Hello(laptop.id, transport.credential, [], invite.proof(guest.key.public))
        return await handshake.send_hello_on(Recorded(link), node.key, hello)

    crossed, guest = [], house.node("guest")
    with pytest.raises(Denied):
        await show_the_guests_proof(house.node("watcher"))
    assert isinstance(await show_the_guests_proof(guest), Welcome)
    assert len(crossed) == 4
    assert not any(invite.secret in frame for frame in crossed)


async def test_a_hello_with_a_bad_certificate_admits_nobody_and_spends_nothing(house, laptop, invite):
    guest = house.node("guest")
    with pytest.raises(Denied, match="certificate"):
        await guest.send_hello(invite, credential=b"junk")
    assert await laptop.members() == {laptop.id}
    assert isinstance(await guest.send_hello(invite), Welcome)


async def test_an_invite_outlasts_a_full_disk(house, laptop, invite):
    guest = house.node("guest")
    await laptop.store.write(lambda tx: tx.sql.execute("CREATE TABLE ballast (weight)"))
    trigger = "CREATE TRIGGER heavy AFTER INSERT ON records BEGIN INSERT INTO ballast VALUES (zeroblob(200000)); END"
    await laptop.store.write(lambda tx: tx.sql.execute(trigger))
    await limit_pages(laptop.store, 1)
    with pytest.raises(Denied, match="disk is full"):
        await guest.send_hello(invite)
    await limit_pages(laptop.store, 1_000_000)
    assert isinstance(await guest.send_hello(invite), Welcome)


async def test_the_listener_stays_open_while_the_first_device_is_being_admitted(house, laptop, invite, monkeypatch):
    async def rename_first(work):
        monkeypatch.undo()
        # Any change of the account's records makes the mesh decide again whether to listen.
        await laptop.store.write(lambda tx: tx.set(DEVICES, laptop.id, {"name": "renamed"}))
        await rest()
        assert laptop.bound
        return await laptop.store.write(work)

    monkeypatch.setattr(laptop.store, "write", rename_first)
    assert isinstance(await house.node("guest").send_hello(invite), Welcome)


async def test_a_revoked_key_gets_nothing_even_with_an_invite(laptop, server, invite):
    await server.stop()
    await laptop.revoke(server)
    with pytest.raises(Denied, match="was removed"):
        await server.send_hello(invite)


async def test_an_invite_dies_with_the_device_that_gave_it(house, laptop, server):
    await laptop.stop()
    invite, _ = await (await laptop.start(listen=True)).mesh.invite()
    await house.settle(laptop, server)
    await server.revoke(laptop)
    await house.eventually(laptop.is_out)
    with pytest.raises(Denied, match="was removed"):
        await house.node("guest").send_hello(invite)


async def test_an_account_takes_no_more_devices_than_its_limit(house, laptop):
    invites = [(await laptop.mesh.invite())[0] for _ in range(BOUNDS.devices_max)]
    for i, invite in enumerate(invites[1:]):
        await house.node(f"guest{i}").send_hello(invite)
    with pytest.raises(Denied, match="devices at most"):
        await house.node("one more").send_hello(invites[0])
    with pytest.raises(BadInput, match="devices at most"):
        await laptop.mesh.invite()


async def test_a_hello_that_cannot_be_read_is_answered_with_the_version_alone(house, laptop, invite):
    guest = house.node("guest")
    transport = direct(guest.key)
    hello = handshake.Hello(laptop.id, transport.credential, [], invite.proof(guest.key.public))
    good = envelope.sign(guest.key, "knock", envelope.pack(hello))
    oversized = envelope.sign(guest.key, "knock", envelope.pack(hello._replace(admissions=[bytes(40_000)])))
    for frame in (b"", good[:-1], b"\x02" + good[1:], oversized, envelope.sign(guest.key, "knock", b"junk")):
        link = await transport.dial(laptop.id, invite.addresses, as_stranger=True)
        await link.send(frame)
        assert await link.receive() == bytes([envelope.VERSION])
        await link.close()
    assert await laptop.members() == {laptop.id}
