"""Commands for reminders and other triggers."""

import time
from datetime import tzinfo
from typing import Annotated, Any, TypeGuard

import typer

from tickwell.cli import options, output
from tickwell.cli.client import Client
from tickwell.times import zones

commands = typer.Typer()

TriggerId = Annotated[str, typer.Argument(metavar="ID", help="A trigger's id, as `tickwell list` shows it.")]
_LIVE = {"$or": [{"enabled": True}, {"lastRunAt": {"$exists": False}}, {"lastStatus": "sleeping"}]}


@commands.command()
def remind(
    when: Annotated[
        str, typer.Argument(metavar="WHEN", help='In quotes, such as "in 20 minutes" or "friday at 14:30".')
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
def snooze(
    trigger_id: TriggerId,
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
    trigger_id: TriggerId,
    on: Annotated[str, typer.Argument(metavar="DEVICE", help="A device, any:GROUP or all:GROUP.")],
    failover: options.Failover = None,
    space: options.Space = None,
    as_json: options.Json = False,
    home: options.HomeDir = None,
) -> None:
    """Choose which device fires a trigger. Its failover list becomes the one given."""
    reply = Client(home, space).in_space("triggers/pin", {"id": trigger_id, "on": on, "failover": failover or []})
    if as_json:
        output.dump(reply)
    else:
        output.say(f"Pinned {trigger_id} to {on}.")
    for warning in reply["warnings"]:
        output.warn(f"Warning: {warning}")


@commands.command("list")
def list_triggers(
    everything: Annotated[bool, typer.Option("--all", "-a", help="Include the ones that have fired.")] = False,
    limit: options.Count = 200,
    tz: options.Zone = None,
    space: options.Space = None,
    as_json: options.Json = False,
    home: options.HomeDir = None,
) -> None:
    """List the triggers that have yet to fire, soonest first."""
    query = {
        "filter": {} if everything else _LIVE,
        "sort": ["-enabled", "spec.at"],
        "limit": limit,
        "includeTotal": True,
    }
    page = Client(home, space).query("agent_triggers", "anchor", **query)
    if as_json:
        output.dump({"triggers": page["records"], "total": page["total"]})
    elif not page["records"]:
        output.say('Nothing is scheduled. Try: tickwell remind "in 20 minutes" "stand up"')
    else:
        zone = options.zone(tz)
        rows = [(output.one_line(t["id"], 256), _status(t), _when(t, zone), _summary(t)) for t in page["records"]]
        output.table(("ID", "STATUS", "WHEN", "NAME"), rows)
        if page["hasNext"]:
            output.say(f"… and {page['total'] - limit:,} more. Raise --limit to see them.")


@commands.command()
def show(
    trigger_id: TriggerId,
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
    head = {"id": trigger["id"], "name": trigger.get("name"), "status": _status(trigger), "when": _when(trigger, zone)}
    if _is_instant(ran_at := trigger.get("lastRunAt")):
        trigger["lastRunAt"] = zones.spoken(ran_at, zone)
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
        elif _status(trigger) in ("pending", "paused", "invalid_spec"):
            output.say(f"Cancelled {trigger['id']}.")
        else:
            output.say(f"Deleted {trigger['id']}, which had already fired.")
    for run_id, result in results.items():
        output.say(f"Stopping run {run_id}." if result == "requested" else f"Run {run_id} had already ended.")


@commands.command()
def prune(
    older_than: Annotated[str, typer.Option(metavar="AGE", help="Only those that fired this long ago: 7d.")] = "0s",
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only count them.")] = False,
    space: options.Space = None,
    as_json: options.Json = False,
    home: options.HomeDir = None,
) -> None:
    """Delete the once triggers that have fired, and all runs that have no trigger. Chat messages stay."""
    from tickwell.times import durations

    body = {"olderThanS": durations.seconds(older_than), "dryRun": dry_run}
    reply = Client(home, space).in_space("triggers/prune", body)
    counts = f"{output.counted(len(reply['recordIds']), 'spent trigger')} and {output.counted(reply['runs'], 'run')}"
    if as_json:
        output.dump(reply)
    else:
        output.say(f"{'Would delete' if dry_run else 'Deleted'} {counts}.")


def _read_back(reply: dict[str, Any], wording: str, as_json: bool) -> None:
    if as_json:
        output.dump(
            {"id": reply["id"], "at": reply["at"]} | ({"warnings": reply["warnings"]} if reply["warnings"] else {})
        )
    else:
        output.say(wording.format_map(reply))
    for warning in reply["warnings"]:
        output.warn(f"Warning: {warning}")


def _status(trigger: dict[str, Any]) -> str:
    return output.one_line(trigger.get("lastStatus") or ("pending" if trigger["enabled"] else "paused"))


def _when(trigger: dict[str, Any], zone: tzinfo) -> str:
    at = trigger["spec"].get("at") if isinstance(trigger.get("spec"), dict) else None
    return zones.spoken(at, zone, time.time()) if _is_instant(at) else "-"


def _is_instant(value: object) -> TypeGuard[float]:
    return isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value < 10**11


def _summary(trigger: dict[str, Any]) -> str:
    name = output.one_line(trigger.get("name") or trigger.get("program") or "")
    trouble = trigger.get("lastError") or trigger.get("ownerNotice")
    return f"{name} ({output.one_line(trouble, 140)})".lstrip() if trouble else name
