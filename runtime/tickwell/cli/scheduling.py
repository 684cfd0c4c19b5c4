"""Commands that set triggers, or change when and where they fire."""

from typing import Annotated, Any

import typer

from tickwell.cli import options, output
from tickwell.cli.client import Client
from tickwell.times import zones

commands = typer.Typer()


@commands.command()
def remind(
    when: Annotated[
        str, typer.Argument(metavar="WHEN", help='In quotes, such as "in 20 minutes" or "every weekday at 7:30".')
    ],
    text: Annotated[str, typer.Argument(metavar="TEXT", help="In quotes: what to say then.")],
    on: options.On = None,
    failover: options.Failover = None,
    tz: options.Zone = None,
    space: options.Space = None,
    as_json: options.Json = False,
    home: options.HomeDir = None,
) -> None:
    """Set a reminder, and read its time back."""
    body = {"when": when, "text": text, "tz": tz or zones.local_name(), "on": on, "failover": failover}
    _read_back(Client(home, space).in_space("reminders", body), "Set {id} for {local}.", as_json)


@commands.command()
def schedule(
    when: Annotated[
        str, typer.Argument(metavar="WHEN", help='"every weekday at 7:30", "0 9 * * 1", 15m, one time, or manual.')
    ],
    program: Annotated[
        str | None, typer.Argument(metavar="[PROGRAM]", help="A deployed program, such as backup@v1.")
    ] = None,
    args: Annotated[str | None, typer.Option(metavar="JSON", help="What main is given, or --start's values.")] = None,
    prompt: Annotated[str | None, typer.Option(metavar="TEXT", help="Instead of a program: ask the model.")] = None,
    rules: Annotated[str | None, typer.Option(metavar="TEXT", help="Standing instructions for the prompt.")] = None,
    tool: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Allow the prompt only this tool. May be repeated.")
    ] = None,
    model: Annotated[str | None, typer.Option(metavar="NAME", help="The prompt's model.")] = None,
    start: Annotated[str | None, typer.Option(metavar="ID", help="Instead of a program: a manual trigger.")] = None,
    default: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE", help="For a manual trigger's {{ NAME }}. May be repeated.")
    ] = None,
    defaults: Annotated[str | None, typer.Option(metavar="JSON", help="Defaults that are not text.")] = None,
    autonomy: Annotated[str | None, typer.Option(help="confirm asks you before a change; autonomous does not.")] = None,
    trigger_id: Annotated[str | None, typer.Option("--id", help="Its id. One that exists is replaced.")] = None,
    name: Annotated[str | None, typer.Option(help="What to call it.")] = None,
    catch_up: Annotated[bool, typer.Option("--catch-up", help="Run once for fires that were missed.")] = False,
    ignore_rota: Annotated[bool, typer.Option("--ignore-rota", help="Fire outside working hours too.")] = False,
    window: Annotated[str | None, typer.Option(metavar="LENGTH", help="How late a catch-up may be.")] = None,
    grace: Annotated[str | None, typer.Option(metavar="LENGTH", help="How late a fire may start.")] = None,
    jitter: Annotated[str | None, typer.Option(metavar="LENGTH", help="Delay each fire by up to this.")] = None,
    overlap: Annotated[str | None, typer.Option(help="While a run is under way: skip, queue or allow.")] = None,
    until: Annotated[str | None, typer.Option(metavar="WHEN", help="Fire no later than this.")] = None,
    max_runs: Annotated[int | None, typer.Option(min=1, help="Finish after this many runs.")] = None,
    attempts: Annotated[int | None, typer.Option(min=1, help="Try a failing run this often in all.")] = None,
    timeout: Annotated[str | None, typer.Option(metavar="LENGTH", help="Each run's deadline.")] = None,
    grant: Annotated[list[str] | None, typer.Option(help="A grant beyond the defaults. May be repeated.")] = None,
    on: options.On = None,
    failover: options.Failover = None,
    tz: options.Zone = None,
    space: options.Space = None,
    as_json: options.Json = False,
    home: options.HomeDir = None,
) -> None:
    """Run a program, a prompt or a manual trigger on a schedule, and read the next times back."""
    if [program, prompt, start].count(None) != 2:
        raise typer.BadParameter("give one of PROGRAM, --prompt and --start.")
    body = {
        "when": when,
        "tz": tz or zones.local_name(),
        "program": program,
        "args": args and options.json_value("--args", args),
        "prompt": prompt,
        "rules": rules,
        "tools": tool,
        "model": model,
        "start": start,
        "defaults": options.named_values("--default", default, defaults),
        "autonomy": autonomy and autonomy.strip().lower(),
        "id": trigger_id,
        "name": name,
        "catchUp": catch_up or bool(window) or None,
        "catchUpWindowS": window and options.seconds(window),
        "ignoreRota": ignore_rota or None,
        "graceS": grace and options.seconds(grace),
        "jitterS": jitter and options.seconds(jitter),
        "overlap": overlap and overlap.strip().lower(),
        "until": until,
        "maxRuns": max_runs,
        "retry": attempts and {"attempts": attempts},
        "limits": timeout and {"timeoutS": options.seconds(timeout)},
        "grants": grant,
        "on": on,
        "failover": failover,
    }
    reply = Client(home, space).in_space("schedules", body)
    manual = "Saved {id}. It runs when it is started, as by `tickwell run-now`."
    _read_back(reply, manual if reply["at"] is None else "Scheduled {id} for {local}.", as_json)


@commands.command()
def snooze(
    trigger_id: options.TriggerId,
    when: Annotated[str, typer.Argument(metavar="[WHEN]", help="A time, or a length of time from now.")] = "10m",
    tz: options.Zone = None,
    space: options.Space = None,
    as_json: options.Json = False,
    home: options.HomeDir = None,
) -> None:
    """Give a reminder a new time, whether it has fired or not."""
    body = {"id": trigger_id, "when": when, "tz": tz or zones.local_name()}
    _read_back(Client(home, space).in_space("triggers/snooze", body), "Moved {id} to {local}.", as_json)


@commands.command()
def pin(
    trigger_id: options.TriggerId,
    on: Annotated[str, typer.Argument(metavar="DEVICE", help="A device, any:GROUP or all:GROUP.")],
    failover: options.Failover = None,
    space: options.Space = None,
    as_json: options.Json = False,
    home: options.HomeDir = None,
) -> None:
    """Choose which device fires a trigger. Its failover list becomes the one given."""
    reply = Client(home, space).in_space("triggers/pin", {"id": trigger_id, "on": on, "failover": failover or []})
    output.done(reply, f"Pinned {trigger_id} to {on}.", as_json)


@commands.command()
def pause(
    trigger_id: options.TriggerId,
    space: options.Space = None,
    as_json: options.Json = False,
    home: options.HomeDir = None,
) -> None:
    """Keep a trigger from firing. A run that is under way goes on."""
    output.done(Client(home, space).in_space("triggers/pause", {"id": trigger_id}), f"Paused {trigger_id}.", as_json)


@commands.command()
def resume(
    trigger_id: options.TriggerId,
    space: options.Space = None,
    as_json: options.Json = False,
    home: options.HomeDir = None,
) -> None:
    """Switch a trigger on again, after a pause or after its failures switched it off."""
    output.done(Client(home, space).in_space("triggers/resume", {"id": trigger_id}), f"Resumed {trigger_id}.", as_json)


def _read_back(reply: dict[str, Any], wording: str, as_json: bool) -> None:
    later = reply["next"][1:]
    shown = {"id": reply["id"], "at": reply["at"]} | ({"next": reply["next"]} if later else {})
    text = "\n".join([wording.format_map(reply), *(f"Then {local}." for local in later)])
    output.done(shown | ({"warnings": reply["warnings"]} if reply["warnings"] else {}), text, as_json)
