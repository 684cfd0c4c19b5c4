"""Commands that preview times. They need no device."""

import time
from datetime import datetime, tzinfo
from typing import Annotated

import typer

from tickwell.cli import options, output
from tickwell.times import zones
from tickwell_spaces.errors import BadInput, excerpt

commands = typer.Typer()


@commands.command()
def when(
    text: Annotated[list[str], typer.Argument(metavar="WHEN...", help='Such as "tomorrow 9am".')],
    tz: options.Zone = None,
    now: Annotated[str | None, typer.Option(metavar="ISO", help="Pretend that it is this time.")] = None,
    as_json: options.Json = False,
    home: options.HomeDir = None,
) -> None:
    """Show the time that a phrase means."""
    from tickwell.times import phrases

    zone = options.zone(tz)
    present = _instant("--now", now, zone)
    at = phrases.resolve(" ".join(text), zone, present)
    if as_json:
        output.dump({"at": at})
    else:
        output.say(zones.spoken(at, zone, present))


def _instant(flag: str, text: str | None, zone: tzinfo) -> float:
    if text is None:
        return time.time()
    try:
        moment = datetime.fromisoformat(text.strip().upper())
        return (moment if moment.tzinfo else moment.replace(tzinfo=zone)).timestamp()
    except ValueError:
        raise BadInput(
            "time.unclear", f"{flag} takes a time like 2027-03-03T14:10:00-05:00, not {excerpt(text)}."
        ) from None
