"""Commands that show and remove triggers."""

from typing import Annotated

import typer

from tickwell.cli import notify, options, output
from tickwell.cli.client import Client
from tickwell.cli.wording import is_instant, is_once, status, summary, when
from tickwell.times import zones

commands = typer.Typer()


@commands.command("list")
def list_triggers(
    everything: Annotated[bool, typer.Option("--all", "-a", help="Include the ones that have fired.")] = False,
    problems: Annotated[bool, typer.Option("--problems", help="Only those that need a person.")] = False,
    limit: options.Count = 200,
    tz: options.Zone = None,
    space: options.Space = None,
    as_json: options.Json = False,
    home: options.HomeDir = None,
) -> None:
    """List the live triggers, soonest first."""
    client = Client(home, space)
    show = "problems" if problems else "all" if everything else "live"
    page = client.in_space("triggers/list", {"show": show, "limit": limit})
    if problems:
        notify.warn_of_failures(client)
    if as_json:
        output.dump(page)
        return
    if page["triggers"]:
        zone = options.zone(tz)
        rows = [(output.one_line(t["id"], 256), status(t), when(t, zone), summary(t)) for t in page["triggers"]]
        output.table(("ID", "STATUS", "WHEN", "NAME"), rows)
    else:
        output.say(
            "No problems." if problems else 'Nothing is scheduled. Try: tickwell remind "in 20 minutes" "stand up"'
        )
    if page["total"] > limit:
        output.say(f"… and {page['total'] - limit:,} more. Raise --limit to see them.")
    troubled = [] if problems else client.in_space("triggers/list", {"show": "problems"})["triggers"]
    if hidden := {t["id"] for t in troubled} - {t["id"] for t in page["triggers"]}:
        output.warn(
            f"Not shown: {output.counted(len(hidden), 'trigger')} with a problem. See `tickwell list --problems`."
        )


@commands.command()
def show(
    trigger_id: options.TriggerId,
    tz: options.Zone = None,
    space: options.Space = None,
    as_json: options.Json = False,
    home: options.HomeDir = None,
) -> None:
    """Show a trigger and, once it has fired, its receipt."""
    trigger = Client(home, space).trigger(trigger_id)
    if as_json:
        output.dump(trigger)
        return
    zone = options.zone(tz)
    head = {"id": trigger["id"], "name": trigger.get("name"), "status": status(trigger), "when": when(trigger, zone)}
    trigger.pop("nextRunAt", None)
    trigger |= {
        name: zones.spoken(trigger[name], zone) for name in ("lastRunAt", "until") if is_instant(trigger.get(name))
    }
    output.pairs([*head.items(), *(pair for pair in trigger.items() if pair[0] not in ("id", "name"))])


@commands.command()
def cancel(
    trigger_ids: Annotated[list[str], typer.Argument(metavar="ID...")],
    space: options.Space = None,
    as_json: options.Json = False,
    home: options.HomeDir = None,
) -> None:
    """Delete triggers, which stops their runs too, or stop runs. A trigger's id cannot be used again."""
    client, wanted = Client(home, space), list(dict.fromkeys(trigger_ids))
    runs = {
        run["id"]: run
        for dataset in ("agent_trigger_runs", "agent_runs")
        for run in client.query(dataset, filter={"id": {"$in": wanted}})["records"]
    }
    found = [client.trigger(trigger_id) for trigger_id in wanted if trigger_id not in runs]
    under_way = {"triggerId": {"$in": wanted}, "durationMs": {"$exists": False}}
    begun = {run["triggerId"] for run in client.query("agent_trigger_runs", filter=under_way)["records"]}
    body = {"objectId": client.env["anchor"], "dataset": "agent_triggers", "recordIds": [t["id"] for t in found]}
    reply = client.in_space("delete-records", body)
    results = {run_id: client.call("POST", f"/v1/runs/{run_id}/cancel")["result"] for run_id in runs}
    if as_json:
        output.dump(reply | ({"runs": results} if results else {}))
        return
    for trigger in found:
        if trigger["id"] in begun:
            output.say(f"Cancelled {trigger['id']}. Its run had begun, and is being stopped.")
        elif not (is_once(trigger) and "lastRunAt" in trigger):
            output.say(f"Cancelled {trigger['id']}.")
        else:
            output.say(f"Deleted {trigger['id']}, which had already fired.")
    for run_id, result in results.items():
        output.say(f"Stopping run {run_id}." if result == "requested" else f"Run {run_id} had already ended.")


@commands.command()
def prune(
    older_than: Annotated[str, typer.Option(metavar="AGE", help="Only those that fired this long ago: 7d.")] = "0s",
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only count them.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Go on although a device is away.")] = False,
    space: options.Space = None,
    as_json: options.Json = False,
    home: options.HomeDir = None,
) -> None:
    """Delete the once triggers that have fired, and all runs that have no trigger. Chat messages stay."""
    from tickwell.times import durations

    body = {"olderThanS": durations.seconds(older_than), "dryRun": dry_run, "force": force}
    reply = Client(home, space).in_space("triggers/prune", body)
    counts = f"{output.counted(len(reply['recordIds']), 'spent trigger')} and {output.counted(reply['runs'], 'run')}"
    if as_json:
        output.dump(reply)
    else:
        output.say(f"{'Would delete' if dry_run else 'Deleted'} {counts}.")
