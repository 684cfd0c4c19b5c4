"""Dialling a host that has several addresses."""

import asyncio
from ipaddress import ip_address

import pytest

from tickwell.features.http.messages import Request
from tickwell.features.http.transport import Transport
from tickwell.features.http.urls import Url
from tickwell_spaces.errors import Refusal


async def test_a_failed_handshake_is_not_hidden_by_a_later_address_that_is_silent():
    async def answer_once_in_plain_http(reader, writer):
        server.close()
        await reader.read(65536)
        writer.write(b"HTTP/1.1 400 Bad Request\r\n\r\n")
        writer.close()

    async with await asyncio.start_server(answer_once_in_plain_http, "127.0.0.1", 0) as server:
        url = Url.read(f"https://localhost:{server.sockets[0].getsockname()[1]}")
        with pytest.raises(Refusal, match="TLS handshake failed"):
            await Transport().send(Request("GET", url, {}, b""), [ip_address("127.0.0.1")] * 2)
