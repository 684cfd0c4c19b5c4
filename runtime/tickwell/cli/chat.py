"""Commands for the chat."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, tzinfo
from typing import Any

import click

from tickwell import limits
from tickwell.cli import files, options, output, typed
from tickwell.cli.client import Client
from tickwell.cli.wording import WRITERS
from tickwell.times import zones

words = click.argument("text", nargs=-1, required=True, help="The message, or - to read standard input.")


@options.family
@options.limit(20)
@options.tz
@options.as_json
@options.in_space
def chat(client: Client, limit: int, tz: str | None, as_json: bool) -> None:
    """Read the chat, where reminders arrive."""
    messages = _latest(client, limit)
    if as_json:
        output.dump({"messages": messages})
    else:
        output.say("\n".join(_line(message, typed.zone(tz)) for message in messages) or "The chat is empty.")


@chat.command()
@words
@options.tz
@options.as_json
@options.in_space
def send(client: Client, text: Sequence[str], tz: str | None, as_json: bool) -> None:
    """Post a message."""
    reply = post(client, text, tz)
    if as_json:
        output.dump(reply)


@chat.command()
@options.limit(20)
@options.tz
@options.as_json
@options.in_space
def follow(client: Client, limit: int, tz: str | None, as_json: bool) -> None:
    """Show the latest messages, then each new one as it arrives. With --json, one object a line."""
    zone = typed.zone(tz)
    latest = _latest(client, limit)
    since = {"createdAt": {"$gte": latest[0]["createdAt"]}} if len(latest) == limit else {}
    for message in arriving(client, since):
        if as_json:
            output.dump(message, indent=None)
        else:
            output.say(_line(message, zone))


def post(client: Client, given: Sequence[str], tz: str | None) -> Any:
    text = " ".join(given)
    if text == "-":
        text = files.read_text("-", limits.record_bytes_max, "Send less at once.").rstrip()
    body = {"text": text, "tz": tz or zones.local_name()}
    return client.in_space(f"objects/{client.env['chat']}/chat/messages", body)


def arriving(client: Client, wanted: Mapping[str, object]) -> Iterator[dict[str, Any]]:
    """The messages that match, then each new one that does."""
    for messages in client.arriving("chat_messages", "chat", filter=wanted, includeOrigin=True):
        yield from sorted(messages, key=lambda message: message["createdAt"]["$date"])


def _latest(client: Client, limit: int) -> list[dict[str, Any]]:
    page = client.query("chat_messages", "chat", sort=["-createdAt"], limit=limit, includeOrigin=True)
    return list(reversed(page["records"]))


def _line(message: dict[str, Any], zone: tzinfo) -> str:
    """Later lines are indented, so that a message cannot pass for two."""
    moment = datetime.fromisoformat(message["createdAt"]["$date"]).astimezone(zone)
    writer = WRITERS.get(message["$origin"]["kind"], "a program")
    who = output.one_line(message["agent"].get("name", "agent"), 30) if "agent" in message else writer
    return f"{moment:%Y-%m-%d %H:%M:%S}  {who}: " + str(message["text"]).replace("\n", "\n    ")
