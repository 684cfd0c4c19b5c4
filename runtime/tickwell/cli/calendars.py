"""Commands for calendars. A feed's URL opens the calendar, so it need not be an argument, and is never printed."""

import sys
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import unquote, urlsplit

import typer

from tickwell import limits
from tickwell.cli import options, output
from tickwell.cli.client import Client, segment
from tickwell.times import zones
from tickwell_spaces.errors import BadInput

commands = typer.Typer(no_args_is_help=True, help="Read calendars, for reminders and for the rota.")

Name = Annotated[str, typer.Argument(metavar="NAME")]


@commands.command()
def add(
    name: Name,
    location: Annotated[
        str | None, typer.Argument(metavar="[FILE|URL]", help="Default: ask, which keeps a URL out of the history.")
    ] = None,
    on: Annotated[
        list[str] | None, typer.Option(metavar="DEVICE", help="Who reads it. May be repeated. Default: this device.")
    ] = None,
    lead: Annotated[
        str, typer.Option(metavar="10m|none", help="How long before an event with no alarm its reminder comes.")
    ] = "10m",
    tz: options.Zone = None,
    as_json: options.Json = False,
    home: options.HomeDir = None,
) -> None:
    """Add or replace an ICS file or feed."""
    if "/" in name:
        raise BadInput("request.invalid", "The name comes first: tickwell calendar add work FILE.")
    if lead.strip().isdigit() and int(lead):
        raise BadInput("request.invalid", f"--lead needs a unit. Write {int(lead)}m for minutes.")
    lead_s = None if lead.strip().lower() in ("none", "off") else options.seconds(lead)
    client = Client(home)
    where = _located((location or _ask()).strip(), must_exist=not on)
    body = {"location": where, "devices": on or [], "leadS": lead_s, "tz": str(options.zone(tz))}
    reply = client.call("PUT", f"/v1/calendars/{segment(name)}", body)
    text = f"Added {reply['name']}: {reply['location']}, on {', '.join(reply['devices'])}."
    output.done(reply, f"{text} `tickwell calendar list` says whether it can be read.", as_json)


@commands.command("list")
def list_calendars(as_json: options.Json = False, home: options.HomeDir = None) -> None:
    """List the calendars, and how this device fares with its own."""
    client = Client(home)
    found = client.call("GET", "/v1/calendars")["calendars"]
    sources = client.call("GET", "/v1/sources")["sources"]
    here = {each.get("name"): each for each in sources if each["source"] == "calendar"}
    if as_json:
        output.dump({"calendars": [each | {"status": here.get(each["name"])} for each in found]})
    elif not found:
        output.say("There is no calendar. Add one with `tickwell calendar add NAME FILE`.")
    else:
        output.table(["NAME", "FROM", "ON", "LEAD", "HERE"], [_row(each, here.get(each["name"])) for each in found])
        for name, status in here.items():
            if name and status.get("reason"):
                output.say(f"{name}: {status['reason']}")


@commands.command()
def remove(name: Name, home: options.HomeDir = None) -> None:
    """Forget a calendar, on every device."""
    Client(home).call("DELETE", f"/v1/calendars/{segment(name)}")
    output.say(f"Removed {name}.")


def _row(calendar: dict[str, Any], status: dict[str, Any] | None) -> list[str]:
    lead = "none" if calendar.get("leadS") is None else zones.length(calendar["leadS"])
    here = "-" if not status else "ok" if status["available"] else "unavailable"
    return [calendar["name"], calendar["location"], ", ".join(calendar["devices"]), lead, here]


def _ask() -> str:
    if sys.stdin.isatty():
        return str(typer.prompt("URL or file", hide_input=True, err=True))
    return sys.stdin.buffer.read(limits.http_url_chars_max + 4).decode("utf-8-sig", errors="replace")


def _located(text: str, must_exist: bool) -> str:
    if text.lower().startswith("file://"):
        text = unquote(urlsplit(text).path)
    elif "://" in text:
        return text
    path = Path(text).expanduser().absolute()
    if not text or (must_exist and not path.is_file()):  # It may be a URL without its start, so it is not quoted.
        raise BadInput("calendar.invalid", "There is no such file. Give an ICS file, or a URL with its https://.")
    return str(path)
