"""Commands for notifications: where they go, and what became of each."""

import sys
from typing import Annotated

import typer

from tickwell.cli import options, output
from tickwell.cli.client import Client, segment
from tickwell.times import zones
from tickwell_spaces.errors import Refusal

commands = typer.Typer()


@commands.callback(invoke_without_command=True)
def notify(context: typer.Context, as_json: options.Json = False, home: options.HomeDir = None) -> None:
    """List where reminders, approval requests and failures are sent, or manage that."""
    if command := context.invoked_subcommand:
        context.default_map = {command: context.params}  # These options mean the same before a subcommand.
        return
    reply = Client(home).call("GET", "/v1/notify/targets")
    if as_json:
        output.dump(reply)
    elif reply["targets"]:
        rows = [(t["name"], t["url"], "a nudge" if t["nudge"] else "the text") for t in reply["targets"]]
        output.table(("NAME", "URL", "GETS"), rows)
    else:
        output.say("There is no target yet. Try: tickwell notify add ntfys://HOST/TOPIC")


@commands.command()
def add(
    url: Annotated[str, typer.Argument(metavar="URL", help="An Apprise URL, or - for stdin, which no history keeps.")],
    name: Annotated[str | None, typer.Option(help="What to call it. Default: the URL's scheme.")] = None,
    nudge: Annotated[bool, typer.Option("--nudge", help="Say only that there is something to see.")] = False,
    as_json: options.Json = False,
    home: options.HomeDir = None,
) -> None:
    """Add a target, for all devices. Unless it is a nudge, the service sees the text."""
    body = {
        "url": sys.stdin.readline(10_000).removeprefix("\ufeff") if url == "-" else url,
        "name": name,
        "nudge": nudge,
    }
    reply = Client(home).call("POST", "/v1/notify/targets", body)
    sees = "no text" if nudge else "the text of each notice"
    text = f"Added {reply['name']}. The service will see {sees}. Try it: tickwell notify test {reply['name']}"
    output.done(reply, text, as_json)


@commands.command()
def remove(
    name: Annotated[str, typer.Argument(metavar="NAME")], as_json: options.Json = False, home: options.HomeDir = None
) -> None:
    """Remove a target. What has yet to reach it is dropped."""
    reply = Client(home).call("POST", "/v1/notify/targets/remove", {"target": name})
    output.done(reply, f"Removed {reply['name']}.", as_json)


@commands.command("test")
def try_out(
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", help="Default: every target.")] = None,
    as_json: options.Json = False,
    home: options.HomeDir = None,
) -> None:
    """Send a line from this device now, and say how the service answered."""
    reply = Client(home).call("POST", "/v1/notify/test", {"target": name})
    output.done(reply, "\n".join(f"{r['name']}: {r['error'] or 'sent.'}" for r in reply["results"]), as_json)
    if not reply["ok"]:
        raise Refusal("notify.failed", "The test did not reach every target.")


@commands.command()
def log(
    problems: Annotated[bool, typer.Option("--problems", help="Only those that are failing or have failed.")] = False,
    limit: options.Count = 20,
    tz: options.Zone = None,
    as_json: options.Json = False,
    home: options.HomeDir = None,
) -> None:
    """List deliveries, newest first, each with its own status."""
    reply = Client(home).call("GET", f"/v1/notify/deliveries?limit={limit}&problems={problems}")
    if as_json:
        output.dump(reply)
    elif reply["deliveries"]:
        zone = options.zone(tz)
        rows = [
            (
                *(d["id"], zones.spoken(d["ts"], zone), d["target"] or "(removed)", d["kind"], d["status"]),
                *(str(d["attempts"]), output.one_line(d["error"] or "", 200)),
            )
            for d in reply["deliveries"]
        ]
        output.table(("ID", "WHEN", "TARGET", "KIND", "STATUS", "ATTEMPTS", "LAST ERROR"), rows)
    else:
        output.say("No delivery is failing." if problems else "Nothing has been sent.")


@commands.command()
def resend(
    delivery: Annotated[str, typer.Argument(metavar="ID", help="As `tickwell notify log` shows it.")],
    as_json: options.Json = False,
    home: options.HomeDir = None,
) -> None:
    """Send a notice again, from this device. The program behind it does not run again."""
    reply = Client(home).call("POST", f"/v1/notify/deliveries/{segment(delivery)}/resend")
    output.done(reply, f"Sending it again, as {reply['id']}. See: tickwell notify log", as_json)


def warn_of_failures(client: Client) -> None:
    if client.call("GET", "/v1/notify/deliveries?limit=1&problems=true")["deliveries"]:
        output.warn("A notification has not been delivered. See `tickwell notify log --problems`.")
