"""Commands for agents: ask the one in the chat, or serve one outside."""

import signal
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

import click

from tickwell.cli import chat, options, output, typed
from tickwell.cli.client import Client
from tickwell.home import Home
from tickwell.times import zones
from tickwell_spaces.errors import BadInput, Refusal

_WAIT_MAX_S = 86_400


@click.command()
@chat.words
@click.option("--timeout", type=typed.LENGTH, default="10m", help="How long to wait for the answer.")
@options.tz
@options.as_json
@options.in_space
def ask(client: Client, text: Sequence[str], timeout: float, tz: str | None, as_json: bool) -> None:
    """Post a message, and print bao's answer."""
    if not 0 < timeout <= _WAIT_MAX_S:
        raise BadInput("request.invalid", "--timeout is more than nothing, and at most a day.")
    late = _why_late(client)
    [sent] = chat.post(client, text, tz)["recordIds"]
    if late:
        output.done({"id": sent, "reply": None, "warnings": [late]}, "Sent.", as_json)
        return
    reply = _await_reply(client, sent, timeout)
    output.done({"id": sent, "reply": reply}, str(reply["text"]), as_json)


@click.command()
@options.tz
@options.home
def mcp(tz: str | None, home: Path | None) -> None:
    """Serve the device's tools to an MCP client, on standard input and output."""
    zone_name = zones.canonical(tz or zones.local_name())
    from tickwell.mcp import server  # The SDK is slow to import, and no other command needs it.

    server.serve(Home(home), zone_name)


def _why_late(client: Client) -> str | None:
    """Refuses if nobody would ever answer."""
    fleet = client.call("GET", "/v1/devices")
    active = next((device for device in fleet["devices"] if device["peerId"] == fleet["active"].get("bao")), None)
    if not client.in_space("settings", None, "GET")["answerChat"]:
        raise Refusal(
            "chat.not_answered", "bao does not answer this chat. Run `tickwell settings answer-chat on` first."
        )
    if active and active["connected"]:
        return None
    who = f"{active['name']}, which answers the chat, is away" if active else "No device answers the chat"
    return (
        f"{who}, so the answer will come late, in `tickwell chat`. `tickwell devices activate` makes this one answer."
    )


def _await_reply(client: Client, sent: str, patience_s: float) -> dict[str, Any]:
    def give_up(*_: object) -> NoReturn:
        message = (
            f"The message was sent, and has no answer after {zones.length(patience_s)}. See `tickwell chat` later."
        )
        raise Refusal("chat.no_answer", message)

    signal.signal(signal.SIGALRM, give_up)
    signal.setitimer(signal.ITIMER_REAL, patience_s)
    try:
        replies = chat.arriving(client, {"replyToMessageId": sent})
        return next(reply for reply in replies if "agent" in reply and reply["$origin"]["kind"] == "run")
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
