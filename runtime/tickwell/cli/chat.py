"""Commands for the chat."""

from collections.abc import Iterator, Mapping
from datetime import datetime, tzinfo
from typing import Annotated, Any

import typer

from tickwell import limits
from tickwell.cli import files, options, output
from tickwell.cli.client import Client
from tickwell.cli.wording import WRITERS
from tickwell.times import zones
from tickwell_spaces.errors import Refusal

commands = typer.Typer()

Words = Annotated[list[str], typer.Argument(metavar="TEXT...", help="The message, or - to read standard input.")]


@commands.callback(invoke_without_command=True)
def chat(
    context: typer.Context,
    limit: options.Count = 20,
    tz: options.Zone = None,
    space: options.Space = None,
    as_json: options.Json = False,
    home: options.HomeDir = None,
) -> None:
    """Read the chat, where reminders arrive."""
    if command := context.invoked_subcommand:
        context.default_map = {command: context.params}  # These options mean the same before `send` or `follow`.
        return
    messages = _latest(Client(home, space), limit)
    if as_json:
        output.dump({"messages": messages})
    else:
        output.say("\n".join(_line(message, options.zone(tz)) for message in messages) or "The chat is empty.")


@commands.command()
def send(
    text: Words,
    tz: options.Zone = None,
    space: options.Space = None,
    as_json: options.Json = False,
    home: options.HomeDir = None,
) -> None:
    """Post a message."""
    reply = post(Client(home, space), text, tz)
    if as_json:
        output.dump(reply)


@commands.command()
def follow(
    limit: options.Count = 20,
    tz: options.Zone = None,
    space: options.Space = None,
    as_json: options.Json = False,
    home: options.HomeDir = None,
) -> None:
    """Show the latest messages, then each new one as it arrives. With --json, one object a line."""
    client, zone = Client(home, space), options.zone(tz)
    latest = _latest(client, limit)
    since = {"createdAt": {"$gte": latest[0]["createdAt"]}} if len(latest) == limit else {}
    for message in arriving(client, since):
        if as_json:
            output.dump(message, indent=None)
        else:
            output.say(_line(message, zone))


def post(client: Client, words: list[str], tz: str | None) -> Any:
    text = " ".join(words)
    if words == ["-"]:
        text = files.read_text("-", limits.record_bytes_max, "Send less at once.").rstrip()
    body = {"text": text, "tz": tz or zones.local_name()}
    return client.in_space(f"objects/{client.env['chat']}/chat/messages", body)


def arriving(client: Client, wanted: Mapping[str, object]) -> Iterator[dict[str, Any]]:
    """The messages that match, then each new one that does."""
    for event, data in client.subscribe("chat_messages", "chat", filter=wanted, includeOrigin=True):
        if event == "snapshot":
            messages = data["records"]
        else:
            messages = [added["doc"] for change in data for added in change["added"]] if event == "changes" else []
        yield from sorted(messages, key=lambda message: message["createdAt"]["$date"])
    raise Refusal("device.unreachable", "The device ended the stream. Run this again once it is up.")


def _latest(client: Client, limit: int) -> list[dict[str, Any]]:
    page = client.query("chat_messages", "chat", sort=["-createdAt"], limit=limit, includeOrigin=True)
    return list(reversed(page["records"]))


def _line(message: dict[str, Any], zone: tzinfo) -> str:
    """Later lines are indented, so that a message cannot pass for two."""
    moment = datetime.fromisoformat(message["createdAt"]["$date"]).astimezone(zone)
    writer = WRITERS.get(message["$origin"]["kind"], "a program")
    who = output.one_line(message["agent"].get("name", "agent"), 30) if "agent" in message else writer
    return f"{moment:%Y-%m-%d %H:%M:%S}  {who}: " + str(message["text"]).replace("\n", "\n    ")
