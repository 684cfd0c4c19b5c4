"""Commands that preview times. They need no device."""

import time
from datetime import datetime, tzinfo
from typing import Annotated

import typer

from tickwell.cli import options, output
from tickwell.times import zones
from tickwell_spaces.errors import BadInput, excerpt

commands = typer.Typer()

_PREVIEW_MAX = 1_000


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


@commands.command("next")
def next_times(
    text: Annotated[
        list[str], typer.Argument(metavar="SCHEDULE...", help='Such as "every weekday at 7:30", "0 9 * * *" or 15m.')
    ],
    tz: options.Zone = None,
    after: Annotated[str | None, typer.Option(metavar="ISO", help="Start from this time. Default: now.")] = None,
    count: Annotated[int, typer.Option("--limit", "-n", min=1, max=_PREVIEW_MAX, help="How many to show.")] = 5,
    as_json: options.Json = False,
    home: options.HomeDir = None,
) -> None:
    """Show the next times of a schedule."""
    from tickwell.times import cron, recurring

    name = tz or zones.local_name()
    spec, zone = recurring.schedule(" ".join(text), name), zones.zone(name)
    start = _instant("--after", after, zone)
    if "cron" in spec:
        zone = zones.zone(spec["tz"])
        for warning in cron.parse(spec["cron"], spec["tz"]).warnings:
            output.warn(warning)
    fires = recurring.upcoming(spec, start if after else int(start), count)
    if as_json:
        output.dump({"next": [datetime.fromtimestamp(at, zone).isoformat() for at in fires]})
    else:
        for at in fires:
            output.say(zones.spoken(at, zone, start))
    if len(fires) < count:
        output.warn("There are no more before the calendar ends, in 9999.")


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
