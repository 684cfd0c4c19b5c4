"""The command that gives the address of the calendar feed."""

import click

from tickwell.cli import options, output
from tickwell.cli.client import Client


@click.command()
@click.option("--reset", is_flag=True, help="Replace the URL. The old one stops working.")
@click.option("--off", is_flag=True, help="Turn the feed off.")
@options.as_json
@options.in_space
def feed(client: Client, reset: bool, off: bool, as_json: bool) -> None:
    """Print a URL at which a calendar app on this machine can subscribe to your reminders."""
    if reset and off:
        raise click.UsageError("Give --reset or --off, not both.")
    if off:
        client.in_space("feed", None, "DELETE")
        output.done({"url": None}, "The feed is off.", as_json)
        return
    url = client.address.url + client.in_space("feed", {"reset": reset})["path"]
    output.done({"url": url}, url, as_json)
    if not as_json:
        output.warn(
            "Any earlier URL has stopped working. "
            * reset
            + "Subscribe to this in a calendar app on this machine. Whoever has it here can read your reminders.\n"
            "A phone or a hosted calendar cannot reach it: for those, use `tickwell export --ics`."
        )
