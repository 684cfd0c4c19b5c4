"""What is particular to the direct transport: TLS and ports."""

import asyncio
import contextlib
import socket
import ssl
from http import HTTPStatus

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding
from websockets.asyncio.server import serve

from tests.spaces.opening import BOUNDS
from tests.spaces.sync.ends import End
from tests.spaces.sync.nodes import LOOPBACK, key_of
from tests.spaces.sync.proxy import Proxy
from tests.support.waiting import PATIENCE_S, until
from tickwell_spaces.errors import Unavailable
from tickwell_spaces.sync import direct
from tickwell_spaces.sync.direct import Direct
from tickwell_spaces.sync.transport import Address, LinkDown


@pytest.fixture
async def listener():
    async with End("listener") as end:
        await end.listen()
        yield end


@pytest.fixture
async def caller():
    async with End("caller") as end:
        yield end


def connect(end, context=None):
    return asyncio.open_connection(*Address.read(end.addresses[0]), ssl=context)


def with_ports(listen=None, advertise=()):
    return lambda key: Direct(key, BOUNDS.sync_frame_bytes_max, listen, advertise)


@pytest.mark.filterwarnings("ignore:Parsed a serial number")
def test_a_certificate_is_the_same_each_time_and_any_damage_makes_it_nobodys():
    key = key_of("a")
    der = direct.certificate(key)
    assert (direct.certificate(key_of("a")), direct.certificate_owner(der)) == (der, key.peer_id)
    for place in range(len(der)):
        assert direct.certificate_owner(der[:place]) is None
        for bits in (0x04, 0x80):
            assert direct.certificate_owner(der[:place] + bytes([der[place] ^ bits]) + der[place + 1 :]) is None


def test_a_certificate_that_bears_another_devices_name_is_nobodys():
    def signed_by_a(peer):
        name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, peer)])
        valid = own.not_valid_before_utc, own.not_valid_after_utc
        builder = x509.CertificateBuilder(name, name, own.public_key(), 1, *valid, list(own.extensions))
        return builder.sign(Ed25519PrivateKey.from_private_bytes(bytes(a.signing)), None).public_bytes(Encoding.DER)

    a, b = key_of("a"), key_of("b")
    own = x509.load_der_x509_certificate(direct.certificate(a))
    assert direct.certificate_owner(signed_by_a(a.peer_id)) == a.peer_id
    assert direct.certificate_owner(signed_by_a(b.peer_id)) is None


async def test_tls_before_1_3_is_refused(listener):
    context = direct.client_context(None)
    context.minimum_version = context.maximum_version = ssl.TLSVersion.TLSv1_2
    with pytest.raises((ssl.SSLError, ConnectionError)):
        await connect(listener, context)


@pytest.mark.parametrize("in_tls", [False, True], ids=["bare", "in TLS"])
@pytest.mark.parametrize("junk", [b"GET / HTTP/1.1\r\n\r\n", bytes(range(256)) * 64], ids=["http", "bytes"])
async def test_junk_is_hung_up_on_quietly_and_the_next_caller_gets_in(listener, caller, caplog, junk, in_tls):
    reader, writer = await connect(listener, direct.client_context(None) if in_tls else None)
    writer.write(junk)
    with contextlib.suppress(OSError):
        await reader.read()
    writer.transport.abort()
    assert listener.accepted.empty()
    assert (await caller.dial(listener, as_stranger=True)).peer == listener.id
    assert caplog.records == []


async def test_silent_callers_hold_up_neither_others_nor_closing(caller, monkeypatch):
    monkeypatch.setattr(direct, "CONNECT_S", 10 * PATIENCE_S)
    async with End("listener") as listener:
        await listener.listen()
        silent = [await connect(listener), await connect(listener, direct.client_context(None))]
        await caller.dial(listener, as_stranger=True)
        await asyncio.wait_for(listener.transport.close(), PATIENCE_S)
    for _, writer in silent:
        writer.transport.abort()


async def test_a_crowd_of_silent_strangers_makes_way_for_the_next_hello(listener, caller):
    crowd = [await caller.dial(listener, as_stranger=True) for _ in range(16)]  # As many as it keeps.
    await (await caller.dial(listener, as_stranger=True)).send(b"hello")
    async with asyncio.timeout(PATIENCE_S):
        accepted = [await listener.accepted.get() for _ in range(len(crowd) + 1)]
        assert await accepted[-1].receive() == b"hello"
        with pytest.raises(LinkDown):
            await crowd[0].receive()


async def test_the_bytes_of_a_frame_are_counted_before_it_is_whole(listener, caller):
    with contextlib.closing(Proxy(listener.addresses[0])) as proxy:
        link = await caller.transport.dial(listener.id, [proxy.address], as_stranger=True)
        accepted = await listener.accepted.get()
        before, proxy.bytes_per_s = accepted.received_bytes, 1 << 16
        crossing = asyncio.gather(link.send(frame := bytes(BOUNDS.sync_frame_bytes_max)), accepted.receive())
        assert await until(lambda: accepted.received_bytes - before) < len(frame)
        proxy.bytes_per_s = None
        assert (await crossing)[1] == frame
        await link.close()


async def test_whoever_answers_cannot_redirect_the_call(listener, caller):
    def redirect(connection, _):
        response = connection.respond(HTTPStatus.FOUND, "")
        response.headers["Location"] = f"wss://{listener.addresses[0]}/"
        return response

    async with serve(
        None, *LOOPBACK, ssl=direct.server_context(key_of("impostor")), process_request=redirect
    ) as impostor:
        with pytest.raises(LinkDown):
            await caller.transport.dial(listener.id, [f"127.0.0.1:{impostor.sockets[0].getsockname()[1]}"], True)
    assert listener.accepted.empty()


async def test_a_port_that_was_asked_for_and_is_taken_is_an_error(listener):
    async with End("second", with_ports(Address.read(listener.addresses[0]))) as second:
        with pytest.raises(Unavailable, match=r"already in use\. Choose another with --sync-listen"):
            await second.listen()


async def test_by_default_it_takes_any_port_if_the_usual_one_is_taken_and_then_keeps_it(listener, monkeypatch):
    monkeypatch.setattr(direct, "DEFAULT", Address.read(listener.addresses[0]))
    async with End("second", with_ports()) as second:
        first = await second.listen()
        await second.transport.close()
        assert listener.addresses != first == await second.listen()


async def test_an_advertised_port_is_not_the_one_to_listen_on_after_a_restart(monkeypatch):
    """The advertised port may be the outside of a forwarded one."""
    monkeypatch.setattr(direct, "DEFAULT", LOOPBACK)
    asked, create_server = [], socket.create_server
    monkeypatch.setattr(socket, "create_server", lambda address, **_: asked.append(address) or create_server(LOOPBACK))
    async with End("a", with_ports(advertise=[Address("home.example", 9000)])) as end:
        for _ in range(2):
            assert await end.listen() == ["home.example:9000"]
            await end.transport.close()
    assert asked == [LOOPBACK, LOOPBACK]
